//! One thread's share of the counting: the hot loop.
//!
//! Each hash has one slot in a table small enough for the processor's caches. A word keeps its
//! slot while it outnumbers the others that come for it, which go to the shared tables instead.
//! Frequent words thus cost a comparison and an addition.

use std::borrow::Cow;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};

use super::cap::{LeadIn, Window};
use super::shared::Outbox;
use super::{Counter, LongestWord};
use crate::key::{Key, Probe, Probes};
use crate::memory::{Pages, prefetch};
use crate::split::{Edges, MOST_WORDS};
use crate::vectors::with_vectors;
use crate::{Batch, Result, Splitter, Stop};

/// The largest table. Twice as many slots gain under 3%, which is not worth their memory.
const MOST_SLOTS: usize = 1 << 18;
const FEWEST_SLOTS: usize = 1 << 15;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Slot {
    key: Key,
    pub count: u64,
    /// How often another word has come for the slot.
    challenges: u32,
    /// With a word cap, how often the word has occurred lately. [`Window`] explains it.
    pub tally: u32,
}

/// Decides which occurrences of a word count. Each kind of gate gets its own copy of the hot loop.
pub(super) trait Gate<'a> {
    /// The function that takes note of an occurrence of the word in a slot.
    fn hit_counter(&self) -> impl Fn(&mut Slot);

    /// Takes note of an occurrence of a word that has no slot. If it counts, returns the tally
    /// for a slot that the word may take. `long_word` is empty for a short word.
    fn admit(&mut self, probe: Probe, long_word: &'a [u8]) -> Option<u32>;

    /// Whether a slot must keep its word for now.
    fn needs(&self, slot: &Slot) -> bool;
}

/// The gate that lets every occurrence count.
struct NoCap;

impl<'a> Gate<'a> for NoCap {
    #[inline(always)]
    fn hit_counter(&self) -> impl Fn(&mut Slot) {
        |slot| slot.count += 1
    }

    #[inline(always)]
    fn admit(&mut self, _: Probe, _: &'a [u8]) -> Option<u32> {
        Some(0)
    }

    #[inline(always)]
    fn needs(&self, _: &Slot) -> bool {
        false
    }
}

pub(super) struct Local {
    recent: Recent,
    edges: Box<Edges>,
    /// The floor of the last [`Window`], which no slot's tally exceeds by more than the cap.
    floor: u32,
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
        Ok(Self { recent, edges: Box::new([0; _]), floor: 0 })
    }

    pub fn count(
        &mut self,
        counter: &Counter,
        batch: &Batch,
        lead_in: &LeadIn,
        stop: &Stop,
    ) -> Result<LongestWord> {
        let texts = counter.splitter.prepare(batch)?;
        let mut scan = Scan {
            splitter: &counter.splitter,
            recent: &mut self.recent,
            edges: &mut self.edges,
            outbox: Outbox::new(&counter.shared),
            longest: LongestWord::default(),
            stop,
        };
        let counted = if counter.word_cap == 0 {
            texts.iter().try_for_each(|(document, text)| scan.count_all(text, *document))
        } else {
            let mut window = Window::new(counter.word_cap, self.floor);
            let lead_in = batch.continues.then_some(lead_in);
            let counted = scan.count_capped(&texts, lead_in, &mut window);
            self.floor = window.floor();
            counted
        };
        let Scan { outbox, longest, .. } = scan;
        outbox.finish()?;
        self.recent.report(counter);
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

/// The counting of one batch.
struct Scan<'a, 'local> {
    splitter: &'a Splitter,
    recent: &'local mut Recent,
    edges: &'local mut Edges,
    outbox: Outbox<'a>,
    longest: LongestWord,
    stop: &'a Stop,
}

impl<'a> Scan<'a, '_> {
    fn count_all(&mut self, text: &'a [u8], document: usize) -> Result<()> {
        self.split(text, document, |recent, edges, outbox| {
            recent.count(text, edges, &mut NoCap, outbox)
        })
    }

    /// `texts` have the index of their document. `lead_in` belongs to document 0.
    fn count_capped(
        &mut self,
        texts: &'a [(usize, Cow<[u8]>)],
        lead_in: Option<&'a LeadIn>,
        window: &mut Window<'a>,
    ) -> Result<()> {
        let earlier = lead_in.iter().flat_map(|lead_in| &lead_in.texts);
        let earlier = earlier.map(|text| (0, &text[..], false));
        let own = texts.iter().map(|(document, text)| (*document, &text[..], true));
        let (mut previous, mut start) = (0, lead_in.map_or(0, LeadIn::start));
        for (document, text, is_counting) in earlier.chain(own) {
            if document != previous {
                (previous, start) = (document, 0);
                window.close();
            }
            window.is_counting = is_counting;
            self.split(text, document, |recent, mut edges, outbox| {
                let mut longest = 0;
                while edges.len() > 1 {
                    let words = window.enter(start, edges, &mut recent.slots);
                    longest = longest.max(recent.count(text, &edges[..=words], window, outbox)?);
                    edges = &edges[words..];
                }
                Ok(longest)
            })?;
            start += text.len() as u64;
        }
        Ok(())
    }

    /// Has `count` count the words of a text. It returns the length of the longest long one.
    #[inline(always)]
    fn split(
        &mut self,
        text: &[u8],
        document: usize,
        mut count: impl FnMut(&mut Recent, &[usize], &mut Outbox<'a>) -> Result<usize>,
    ) -> Result<()> {
        let scanned = self.splitter.scan(text, self.edges, |edges| {
            self.stop.check()?;
            let bytes = count(self.recent, edges, &mut self.outbox)?;
            if bytes > self.longest.bytes {
                self.longest = LongestWord { bytes, document };
            }
            Ok(())
        });
        scanned.map_err(|error| error.in_document(document))
    }
}

impl Recent {
    /// Counts the words between `edges`, and returns the length of the longest long one.
    fn count<'a>(
        &mut self,
        text: &'a [u8],
        edges: &[usize],
        gate: &mut impl Gate<'a>,
        outbox: &mut Outbox<'a>,
    ) -> Result<usize> {
        let slots = &mut *self.slots;
        let mask = slots.len() - 1;
        let (probes, misses) = (&mut *self.probes, &mut self.misses);
        let missed = with_vectors(
            #[inline(always)]
            || count_hits(slots, text, edges, probes, misses, gate.hit_counter()),
        );

        let mut longest = 0;
        for index in self.misses[..missed].iter().map(|&index| usize::from(index)) {
            let probe = probes.get(index);
            if probe.key.is_long() {
                let word = &text[edges[index]..edges[index + 1]];
                let probe = Probe::of(word);
                if gate.admit(probe, word).is_some() {
                    longest = longest.max(word.len());
                    outbox.send(probe, word, 1)?;
                }
                continue;
            }
            let slot = &mut slots[probe.hash as usize & mask];
            if slot.key == probe.key {
                gate.hit_counter()(slot); // an earlier miss of this scan has taken the slot
                continue;
            }
            let Some(tally) = gate.admit(probe, &[]) else { continue };
            slot.challenges = slot.challenges.saturating_add(1);
            if u64::from(slot.challenges) < slot.count || gate.needs(slot) {
                outbox.send(probe, &[], 1)?;
                continue;
            }
            let newcomer = Slot { key: probe.key, count: 1, challenges: 0, tally };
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
    count_hit: impl Fn(&mut Slot),
) -> usize {
    let (first, mask) = (slots.as_ptr(), slots.len() - 1);
    let words = probes.fill(text, edges, |hash| prefetch(first.wrapping_add(hash as usize & mask)));
    let mut missed = 0;
    for index in 0..words {
        let probe = probes.get(index);
        let slot = &mut slots[probe.hash as usize & mask];
        if slot.key == probe.key {
            count_hit(slot);
        } else {
            misses[missed % MOST_WORDS] = index as u8;
            missed += 1;
        }
    }
    missed
}
