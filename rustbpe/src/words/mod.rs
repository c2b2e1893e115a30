//! A hash table from words to small values, built to be probed a few hundred words at a time.
//!
//! Almost every word fits in its slot, so a hit is one cache line and one comparison. All the
//! lines of a scan are requested before the first is needed.

mod key;

use bytemuck::{Pod, Zeroable};
use key::Key;
pub(crate) use key::{Probe, Probes};

use crate::Result;
use crate::memory::{Pages, prefetch};

const FEWEST_SLOTS: usize = 1 << 10;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)] // so that no `V` can bring padding
pub(crate) struct Slot<V> {
    key: Key,
    pub value: V,
}

/// Open addressing with linear probing. A word's value starts as zeros.
pub(crate) struct WordTable<V> {
    slots: Pages<Slot<V>>,
    contents: Contents,
    /// Eighths of the slots that may be filled: fewer is faster, more is smaller.
    load_eighths: usize,
}

#[derive(Default)]
struct Contents {
    /// The long words, each after its length.
    arena: Vec<u8>,
    words: usize,
    word_bytes: usize,
}

impl<V: Pod> WordTable<V> {
    /// For a table that is probed for every word of the text.
    pub fn sparse() -> Result<Self> {
        Self::new(4)
    }

    /// For a table that has to hold every distinct word.
    pub fn dense() -> Result<Self> {
        Self::new(6)
    }

    fn new(load_eighths: usize) -> Result<Self> {
        Ok(Self {
            slots: Pages::zeroed(FEWEST_SLOTS)?,
            contents: Contents::default(),
            load_eighths,
        })
    }

    pub fn len(&self) -> usize {
        self.contents.words
    }

    /// The total length of the words.
    pub fn word_bytes(&self) -> usize {
        self.contents.word_bytes
    }

    pub fn memory(&self) -> usize {
        size_of_val(&*self.slots) + self.contents.arena.len()
    }

    /// Whether taking `more` words might need over `budget` bytes.
    pub fn would_outgrow(&self, more: usize, budget: usize) -> bool {
        let slot_bytes = self.slots_for(self.len() + more) * size_of::<Slot<V>>();
        self.len() > 0 && slot_bytes + self.contents.arena.len() > budget
    }

    pub fn clear(&mut self) {
        self.slots.fill(Slot::zeroed());
        self.contents.arena.clear();
        (self.contents.words, self.contents.word_bytes) = (0, 0);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], V)> {
        self.filled().map(|slot| (self.word(slot), slot.value))
    }

    pub fn filled(&self) -> impl Iterator<Item = &Slot<V>> {
        self.slots.iter().filter(|slot| !{ slot.key }.is_empty())
    }

    #[inline]
    pub fn word<'a>(&'a self, slot: &'a Slot<V>) -> &'a [u8] {
        let key = slot.key;
        if key.is_long() {
            self.contents.long_word(key)
        } else {
            &bytemuck::bytes_of(slot)[..key.len()]
        }
    }

    /// Makes room for `more` words, and opens the table for looking up that many.
    #[inline]
    pub fn entries(&mut self, more: usize) -> Result<Entries<'_, V>> {
        let needed = self.slots_for(self.len() + more);
        if needed > self.slots.len() {
            self.grow(needed)?;
        }
        Ok(Entries { slots: &mut self.slots, contents: &mut self.contents })
    }

    fn slots_for(&self, words: usize) -> usize {
        (words * 8 / self.load_eighths).next_power_of_two().max(self.slots.len())
    }

    #[cold]
    fn grow(&mut self, len: usize) -> Result<()> {
        let mut grown = Pages::<Slot<V>>::zeroed(len)?;
        let slots = &mut *grown;
        for slot in self.filled() {
            let mut index = slot.probe().hash as usize & (len - 1);
            while !{ slots[index].key }.is_empty() {
                index = (index + 1) & (len - 1);
            }
            slots[index] = *slot;
        }
        self.slots = grown;
        Ok(())
    }
}

impl<V: Pod> Slot<V> {
    #[inline]
    pub fn probe(&self) -> Probe {
        { self.key }.probe()
    }
}

/// A table with room for the words about to be looked up.
pub(crate) struct Entries<'a, V> {
    slots: &'a mut [Slot<V>],
    contents: &'a mut Contents,
}

impl<V: Pod> Entries<'_, V> {
    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        let slot = self.slots.as_ptr().wrapping_add(hash as usize & (self.slots.len() - 1));
        prefetch(slot);
    }

    /// The slot of a word, which is added if it is new.
    #[inline(always)]
    pub fn slot<'w>(&mut self, probe: &Probe, word: impl FnOnce() -> &'w [u8]) -> &mut Slot<V> {
        let mut index = probe.hash as usize & (self.slots.len() - 1);
        if { self.slots[index].key } != probe.key {
            index = self.contents.search(self.slots, index, probe.key, word());
        }
        &mut self.slots[index]
    }
}

impl Contents {
    #[inline(never)]
    fn search<V: Pod>(
        &mut self,
        slots: &mut [Slot<V>],
        home: usize,
        key: Key,
        word: &[u8],
    ) -> usize {
        let mut index = home;
        loop {
            let held = slots[index].key;
            if held == key {
                // Frequent words end up at home, where the branch predictor expects them.
                slots.swap(home, index);
                return home;
            } else if held.is_empty() {
                slots[index].key = self.store(key, word);
                return index;
            } else if key.has_long_hash_of(held) && self.long_word(held) == word {
                return index;
            }
            index = (index + 1) & (slots.len() - 1);
        }
    }

    #[inline]
    fn store(&mut self, key: Key, word: &[u8]) -> Key {
        self.words += 1;
        self.word_bytes += word.len();
        if !key.is_long() {
            return key;
        }
        let offset = self.arena.len();
        self.arena.extend_from_slice(&word.len().to_le_bytes());
        self.arena.extend_from_slice(word);
        key.in_arena(offset)
    }

    #[inline]
    fn long_word(&self, key: Key) -> &[u8] {
        let (len, rest) = self.arena[key.arena_offset()..].split_at(size_of::<usize>());
        &rest[..bytemuck::pod_read_unaligned::<usize>(len)]
    }
}
