//! One thread's share of the counting: the hot loop.
//!
//! Each hash has one slot in a table small enough for the processor's caches. A word keeps its
//! slot while it outnumbers the others that come for it, which go to the shared tables instead.
//! Frequent words thus cost a comparison and an addition.

use std::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};

use super::shared::Outbox;
use super::{Counter, LongestWord};
use crate::key::{Key, Probe, Probes};
use crate::memory::{Pages, prefetch};
use crate::split::{Edges, MOST_WORDS};
use crate::vectors::with_vectors;
use crate::{Batch, Result, Stop};

/// The largest table. Twice as many slots gain under 3%, which is not worth their memory.
const MOST_SLOTS: usize = 1 << 18;
const FEWEST_SLOTS: usize = 1 << 15;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Slot {
    key: Key,
    count: u64,
    /// How often another word has come for the slot.
    challenges: u64,
}

pub(super) struct Local {
    recent: Recent,
    edges: Box<Edges>,
}

struct Recent {
    slots: Pages<Slot>,
    probes: Box<Probes>,
    misses: [u8; MOST_WORDS],
    /// The words and bytes in the slots now, and when they were last reported to the counter.
    held: [usize; 2],
    reported: [usize; 2],
}

impl Local {
    pub fn new(counter: &Counter) -> Result<Self> {
        let fitting = (counter.cache_bytes / size_of::<Slot>()).clamp(FEWEST_SLOTS, MOST_SLOTS);
        let slots = Pages::zeroed(1 << fitting.ilog2())?;
        counter.local_memory.fetch_add(size_of_val(&*slots), Relaxed);
        let recent =
            Recent { slots, probes: Probes::new(), misses: [0; _], held: [0; 2], reported: [0; 2] };
        Ok(Self { recent, edges: Box::new([0; _]) })
    }

    pub fn count(&mut self, counter: &Counter, batch: &Batch, stop: &Stop) -> Result<LongestWord> {
        let Self { recent, edges } = self;
        let texts = counter.splitter.prepare(batch)?;
        let mut outbox = Outbox::new(&counter.shared);
        let mut longest = LongestWord::default();
        let counted = texts.iter().try_for_each(|&(document, ref text)| {
            let scanned = counter.splitter.scan(text, edges, |edges| {
                stop.check()?;
                let bytes = recent.count(text, edges, &mut outbox)?;
                if bytes > longest.bytes {
                    longest = LongestWord { bytes, document };
                }
                Ok(())
            });
            scanned.map_err(|error| error.in_document(document))
        });
        outbox.finish()?;
        recent.report(counter);
        counted.map(|()| longest)
    }

    /// Sends every total to the shared tables.
    pub fn retire(self, counter: &Counter) -> Result<()> {
        let (mut recent, mut outbox) = (self.recent, Outbox::new(&counter.shared));
        for slot in recent.slots.iter().filter(|slot| slot.count > 0) {
            outbox.send(slot.key.probe(), &[], slot.count)?;
        }
        outbox.finish()?;
        recent.held = [0; 2];
        recent.report(counter);
        counter.local_memory.fetch_sub(size_of_val(&*recent.slots), Relaxed);
        Ok(())
    }
}

impl Recent {
    /// Counts the words between `edges`, and returns the length of the longest long one.
    fn count<'a>(
        &mut self,
        text: &'a [u8],
        edges: &[usize],
        outbox: &mut Outbox<'a>,
    ) -> Result<usize> {
        let slots = &mut *self.slots;
        let mask = slots.len() - 1;
        let (probes, misses) = (&mut *self.probes, &mut self.misses);
        let missed = with_vectors(
            #[inline(always)]
            || count_hits(slots, text, edges, probes, misses),
        );

        let mut longest = 0;
        for index in self.misses[..missed].iter().map(|&index| usize::from(index)) {
            let probe = probes.get(index);
            if probe.key.is_long() {
                let word = &text[edges[index]..edges[index + 1]];
                longest = longest.max(word.len());
                outbox.send(Probe::of(word), word, 1)?;
                continue;
            }
            let slot = &mut slots[probe.hash as usize & mask];
            slot.challenges += 1;
            if slot.challenges < slot.count {
                outbox.send(probe, &[], 1)?;
                continue;
            }
            let newcomer = Slot { key: probe.key, count: 1, challenges: 0 };
            let evicted = std::mem::replace(slot, newcomer);
            self.held[1] = self.held[1] + probe.key.len() - evicted.key.len();
            match evicted.count {
                0 => self.held[0] += 1,
                count => outbox.send(evicted.key.probe(), &[], count)?,
            }
        }
        Ok(longest)
    }

    fn report(&mut self, counter: &Counter) {
        for ((total, held), reported) in counter.pending.iter().zip(self.held).zip(self.reported) {
            total.fetch_add(held.wrapping_sub(reported), Relaxed);
        }
        self.reported = self.held;
        counter.most_pending.fetch_max(self.held[0], Relaxed);
    }
}

/// Counts the words that are in their slots. Lists the others in `misses`, and returns how many.
#[inline(always)]
fn count_hits(
    slots: &mut [Slot],
    text: &[u8],
    edges: &[usize],
    probes: &mut Probes,
    misses: &mut [u8; MOST_WORDS],
) -> usize {
    let (first, mask) = (slots.as_ptr(), slots.len() - 1);
    let words = probes.fill(text, edges, |hash| prefetch(first.wrapping_add(hash as usize & mask)));
    let mut missed = 0;
    for index in 0..words {
        let probe = probes.get(index);
        let slot = &mut slots[probe.hash as usize & mask];
        if slot.key == probe.key {
            slot.count += 1;
        } else {
            misses[missed % MOST_WORDS] = index as u8;
            missed += 1;
        }
    }
    missed
}
