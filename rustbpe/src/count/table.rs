//! A hash table from words to counts. Almost every word fits in its slot.

use crate::key::{Key, Probe};
use bytemuck::{Pod, Zeroable};

use crate::Result;
use crate::memory::{CACHE_LINE, Pages, prefetch};

const FEWEST_SLOTS: usize = 1 << 10;
const MOST_EIGHTHS_FILLED: usize = 5;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Slot {
    key: Key,
    count: u64,
}

/// Word counts, in a table with open addressing and linear probing.
pub(crate) struct Counts {
    slots: Pages<Slot>,
    contents: Contents,
}

#[derive(Default)]
struct Contents {
    /// The long words, each after its length.
    arena: Vec<u8>,
    words: usize,
    word_bytes: usize,
}

impl Counts {
    pub fn new() -> Result<Self> {
        Ok(Self { slots: Pages::zeroed(FEWEST_SLOTS)?, contents: Contents::default() })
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

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], u64)> {
        self.filled().map(|slot| (self.word(slot), slot.count))
    }

    fn filled(&self) -> impl Iterator<Item = &Slot> {
        self.slots.iter().filter(|slot| !slot.key.is_empty())
    }

    #[inline]
    fn word<'a>(&'a self, slot: &'a Slot) -> &'a [u8] {
        let key = slot.key;
        if key.is_long() {
            self.contents.long_word(key)
        } else {
            &bytemuck::bytes_of(slot)[..key.len()]
        }
    }

    /// Makes room for `more` words, and opens the table for looking up that many.
    #[inline]
    pub fn entries(&mut self, more: usize) -> Result<Entries<'_>> {
        let needed = Self::slots_for(self.len() + more);
        if needed > self.slots.len() {
            self.grow(needed)?;
        }
        Ok(Entries { slots: &mut self.slots, contents: &mut self.contents })
    }

    /// The bytes of the slots in a table of so many words.
    #[cfg(feature = "python")]
    pub fn slot_bytes(words: usize) -> usize {
        Self::slots_for(words) * size_of::<Slot>()
    }

    fn slots_for(words: usize) -> usize {
        (words * 8 / MOST_EIGHTHS_FILLED).next_power_of_two()
    }

    #[cold]
    fn grow(&mut self, len: usize) -> Result<()> {
        let mut grown = Pages::<Slot>::populated(len)?;
        let slots = &mut *grown;
        for slot in self.filled() {
            let mut index = slot.key.probe().hash as usize & (len - 1);
            while !slots[index].key.is_empty() {
                index = (index + 1) & (len - 1);
            }
            slots[index] = *slot;
        }
        self.slots = grown;
        Ok(())
    }
}

/// A table with room for the words about to be looked up.
pub(crate) struct Entries<'a> {
    slots: &'a mut [Slot],
    contents: &'a mut Contents,
}

impl Entries<'_> {
    /// Starts to load the slots where a word is most likely to be.
    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        prefetch_two_lines(self.slots.as_ptr().wrapping_add(self.home(hash)));
    }

    /// Starts to load the bytes of a long word, if one of those slots seems to have it.
    #[inline]
    pub fn prefetch_long(&self, probe: &Probe) {
        let mut likely = self.slots[self.home(probe.hash)..].iter().take(3);
        if let Some(slot) = likely.find(|slot| probe.key.has_long_hash_of(slot.key)) {
            prefetch_two_lines(self.contents.arena.as_ptr().wrapping_add(slot.key.arena_offset()));
        }
    }

    /// The count of a word, which is added if it is new. `word` is read only if it is long.
    #[inline(always)]
    pub fn count(&mut self, probe: &Probe, word: &[u8]) -> &mut u64 {
        let mut index = self.home(probe.hash);
        if self.slots[index].key != probe.key {
            index = self.contents.search(self.slots, index, probe.key, word);
        }
        &mut self.slots[index].count
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        hash as usize & (self.slots.len() - 1)
    }
}

#[inline(always)]
fn prefetch_two_lines<T>(address: *const T) {
    prefetch(address);
    prefetch(address.wrapping_byte_add(CACHE_LINE));
}

impl Contents {
    #[inline]
    fn search(&mut self, slots: &mut [Slot], home: usize, key: Key, word: &[u8]) -> usize {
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
        if !key.is_long() {
            self.word_bytes += key.len();
            return key;
        }
        self.word_bytes += word.len();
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
