//! The word cap: only a word's first few occurrences in each window of a document count.
//!
//! Window `k` holds the words that begin from byte `k * WINDOW_BYTES` of the document, after
//! normalising. That depends on the document alone. Where a batch begins inside a window, the
//! window's earlier words are gone through again without being counted: they are its [`LeadIn`].

use std::collections::HashMap;
use std::hash::{Hash, Hasher};

use foldhash::fast::FixedState;

use super::local::{Gate, Slot};
use crate::key::Probe;
use crate::{Batch, Result, Splitter};

/// The length of a window. Recipes depend on it, so it must never change.
pub const WINDOW_BYTES: u64 = 1 << 16;

/// Emptying a map takes time in proportion to its room, so one with more room than this shrinks.
const USUAL_ROOM: usize = 1 << 10;

/// What a batch needs to know of the document that it continues.
#[derive(Clone, Debug, Default)]
pub struct LeadIn {
    /// The bytes of the document so far.
    pub(super) offset: u64,
    /// The last of those bytes, from a word's start at or before the start of their window.
    /// Added tokens and the ends of batches divide them into texts that are split separately.
    pub(super) texts: Vec<Vec<u8>>,
}

impl LeadIn {
    /// The lead-in of the batch after `batch`, whose own lead-in this is.
    pub(super) fn after(&self, batch: &Batch, splitter: &Splitter) -> Result<Self> {
        let last = batch.len().checked_sub(1).filter(|_| batch.unfinished);
        let Some(last) = last.and_then(|index| batch.select(&[index])) else {
            return Ok(Self::default());
        };
        let before = if last.continues { self } else { &Self::default() };
        let prepared = splitter.prepare(&last)?;
        let new = prepared.iter().map(|(_, text)| &**text);
        let offset = before.offset + new.clone().map(|text| text.len() as u64).sum::<u64>();

        let (mut texts, mut wanted) = (Vec::new(), (offset % WINDOW_BYTES) as usize);
        for text in before.texts.iter().map(Vec::as_slice).chain(new).rev() {
            if wanted == 0 {
                break;
            }
            let spare = text.len().saturating_sub(wanted);
            let cut = splitter.is_hand_written().then(|| splitter.last_cut(text, spare)).flatten();
            texts.push(text[cut.unwrap_or(0)..].to_vec());
            wanted -= text.len() - spare;
        }
        texts.reverse();
        Ok(Self { offset, texts })
    }

    /// Where in the document the first of `texts` begins.
    pub(super) fn start(&self) -> u64 {
        self.offset - self.texts.iter().map(|text| text.len() as u64).sum::<u64>()
    }
}

/// How often each word has occurred in the present window.
///
/// A word with a slot keeps that number in [`Slot::tally`], as an excess over `floor`. Each window
/// raises the floor by the cap, which resets all the slots without touching them.
pub(super) struct Window<'a> {
    cap: u32,
    floor: u32,
    /// The same numbers for the words that have no slot.
    others: HashMap<Word<'a>, u32, FixedState>,
    /// The offset in the document at which the next window begins.
    end: u64,
    /// False during a lead-in, whose words use up the cap but were counted with an earlier batch.
    pub is_counting: bool,
}

impl<'a> Window<'a> {
    /// `floor` is that of the last window that used the same slots.
    pub fn new(cap: u32, floor: u32) -> Self {
        let cap = cap.min(WINDOW_BYTES as u32);
        Self { cap, floor, others: HashMap::default(), end: 0, is_counting: true }
    }

    pub fn floor(&self) -> u32 {
        self.floor
    }

    /// Makes the next word open a window, as the first of a document must.
    pub fn close(&mut self) {
        self.end = 0;
    }

    /// Moves to the window of the first word between `edges`, and returns how many of the words
    /// are in it. The edges are offsets from byte `start` of the document.
    pub fn enter(&mut self, start: u64, edges: &[usize], slots: &mut [Slot]) -> usize {
        let first = start + edges[0] as u64;
        if first >= self.end {
            self.end = (first / WINDOW_BYTES + 1) * WINDOW_BYTES;
            self.forget_words(slots);
        }
        let is_inside = |&edge: &usize| start + (edge as u64) < self.end;
        let starts = &edges[..edges.len() - 1];
        if starts.last().is_some_and(is_inside) {
            starts.len()
        } else {
            starts.partition_point(is_inside)
        }
    }

    fn forget_words(&mut self, slots: &mut [Slot]) {
        if self.floor.checked_add(2 * self.cap).is_some() {
            self.floor += self.cap;
        } else {
            slots.iter_mut().for_each(|slot| slot.tally = 0);
            self.floor = 0;
        }
        let used = self.others.len();
        self.others.clear();
        self.others.shrink_to(USUAL_ROOM.max(16 * used));
    }
}

impl<'a> Gate<'a> for Window<'a> {
    #[inline(always)]
    fn hit_counter(&self) -> impl Fn(&mut Slot) {
        let (floor, ceiling, is_counting) = (self.floor, self.floor + self.cap, self.is_counting);
        #[inline(always)]
        move |slot| {
            let tally = slot.tally.max(floor);
            let is_admitted = tally < ceiling;
            slot.tally = tally + u32::from(is_admitted);
            slot.count += u64::from(is_admitted & is_counting);
        }
    }

    #[inline(always)]
    fn admit(&mut self, probe: Probe, long_word: &'a [u8]) -> Option<u32> {
        let times = self.others.entry(Word { probe, long_word }).or_insert(0);
        *times += 1;
        (*times <= self.cap && self.is_counting).then(|| self.floor + *times)
    }

    #[inline(always)]
    fn needs(&self, slot: &Slot) -> bool {
        slot.tally > self.floor
    }
}

/// A word as the key of a map. A short word is all in its probe, and has no bytes here.
struct Word<'a> {
    probe: Probe,
    long_word: &'a [u8],
}

impl Hash for Word<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.probe.hash);
    }
}

impl PartialEq for Word<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.probe.key == other.probe.key
            && (self.long_word.is_empty() || self.long_word == other.long_word)
    }
}

impl Eq for Word<'_> {}
