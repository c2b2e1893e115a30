//! The ids of words already encoded, in one table that all threads read without locks.
//!
//! A slot is written once and never again, so frequent words sit undisturbed in every core's
//! cache, and a word is merged once however many threads meet it. A full table is not tidied but
//! replaced.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use arc_swap::ArcSwapOption;

use crate::key::{Key, Probe};
use crate::memory::{SharedPages, prefetch};
use crate::{Result, TokenId};

/// The size of the first table. It is small, since most encoders only ever see a little text.
const FIRST_TABLE_BYTES: usize = 6 << 20;

/// How many times larger each table is than the last, up to the budget. A new table starts empty,
/// so the steps are few. But clearing one of the full size would add 5% to encoding 100 MB.
const GROWTH: usize = 16;

/// The longest word that is cached. Longer ones are too rare to be worth their memory.
pub(super) const LONGEST_WORD: usize = 1024;

/// The two halves of a key, then four `u32`: up to [`INLINE_IDS`] ids and their number. For more
/// ids, the first says where they are in the arena.
type Slot = [AtomicU64; 4];
pub(super) const INLINE_IDS: usize = 3;

/// The second half of the key while a slot is being written. No word has it.
const CLAIMED: u64 = 1;

pub(super) struct Cache {
    /// The current table. It has no mutex, which a fork could copy while another thread holds it.
    table: ArcSwapOption<Table>,
    budget: usize,
}

impl Cache {
    pub fn new(budget: usize) -> Self {
        Self { table: ArcSwapOption::empty(), budget: budget.max(1 << 20) }
    }

    /// A table that is not full.
    pub fn table(&self) -> Result<Arc<Table>> {
        loop {
            let current = self.table.load_full();
            let bytes = match current {
                Some(table) if !table.is_full() => return Ok(table),
                Some(ref full) => self.budget.min(full.bytes() * GROWTH),
                None => self.budget.min(FIRST_TABLE_BYTES),
            };
            // A thread that loses the race has only mapped memory, not touched it.
            self.table.compare_and_swap(&current, Some(Table::new(bytes)?.into()));
        }
    }
}

pub(super) struct Table {
    slots: SharedPages,
    /// Long words, each after its length, and long lists of ids.
    arena: SharedPages,
    used: Used,
}

/// On a cache line of its own, because every insertion writes to it.
#[derive(Default)]
#[repr(align(128))]
struct Used {
    slots: AtomicUsize,
    arena: AtomicUsize,
}

impl Table {
    fn new(bytes: usize) -> Result<Self> {
        let cells = bytes / size_of::<u64>();
        let slot_cells = 1 << (cells * 3 / 4).ilog2();
        let (slots, arena) =
            (SharedPages::zeroed(slot_cells)?, SharedPages::zeroed(cells - slot_cells)?);
        Ok(Self { slots, arena, used: Used::default() })
    }

    #[inline(always)]
    pub fn view(&self) -> View<'_> {
        View { slots: self.slots.as_chunks().0, table: self }
    }

    fn bytes(&self) -> usize {
        size_of_val(&*self.slots) + size_of_val(&*self.arena)
    }

    pub fn is_full(&self) -> bool {
        self.used.slots.load(Relaxed) > self.view().slots.len() / 8 * 5
            || self.used.arena.load(Relaxed) > self.arena.len()
    }

    /// Copies `len` cells to the arena, and returns where they start.
    fn store(&self, len: usize, cells: impl Iterator<Item = u64>) -> Option<usize> {
        let start = self.used.arena.fetch_add(len, Relaxed);
        let room = self.arena.get(start..start + len)?;
        room.iter().zip(cells).for_each(|(cell, value)| cell.store(value, Relaxed));
        Some(start)
    }

    fn load(&self, start: usize) -> impl Iterator<Item = u64> {
        self.arena[start..].iter().map(|cell| cell.load(Relaxed))
    }
}

/// A copy of a slot.
#[derive(Clone, Copy)]
pub(super) struct Entry {
    key: Key,
    held: [TokenId; 4],
}

/// A table with its slots borrowed once, for many look-ups.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    slots: &'a [Slot],
    table: &'a Table,
}

impl<'a> View<'a> {
    #[inline(always)]
    pub fn prefetch(self, hash: u64) {
        prefetch(self.slot(hash));
    }

    /// The common case: a short word, in its first slot, with few ids. Gives them and their number.
    #[inline(always)]
    pub fn at_home(self, probe: &Probe) -> Option<([TokenId; 4], usize)> {
        let slot = self.slot(probe.hash);
        let (key, ids) = (key_of(slot), ids_of(slot));
        let len = ids[INLINE_IDS] as usize;
        (key == probe.key && len <= INLINE_IDS).then_some((ids, len))
    }

    /// The entry that is almost surely the word's. Starts to load what it has in the arena.
    pub fn find(self, probe: &Probe) -> Option<Entry> {
        let mut filled = (self.slots_from(probe.hash).map(|slot| (key_of(slot), slot)))
            .take_while(|(key, _)| !key.is_empty());
        let (key, slot) =
            filled.find(|&(key, _)| key == probe.key || probe.key.has_long_hash_of(key))?;
        let (held, arena) = (ids_of(slot), self.table.arena.as_ptr());
        if key.is_long() {
            prefetch(arena.wrapping_add(key.arena_offset()));
        }
        if held[INLINE_IDS] as usize > INLINE_IDS {
            prefetch(arena.wrapping_add(held[0] as usize));
        }
        Some(Entry { key, held })
    }

    /// Whether an entry that was found for `word` is its own, rather than one with the same hash.
    pub fn is_of(self, entry: &Entry, word: &[u8]) -> bool {
        let stored = || self.table.load(entry.key.arena_offset());
        !entry.key.is_long() || cells_of(word).zip(stored()).all(|(ours, stored)| ours == stored)
    }

    pub fn append(self, Entry { held, .. }: &Entry, ids: &mut Vec<TokenId>) {
        let (start, len) = (ids.len(), held[INLINE_IDS] as usize);
        if len <= INLINE_IDS {
            ids.extend_from_slice(held);
        } else {
            for cell in self.table.load(held[0] as usize).take(len.div_ceil(2)) {
                ids.extend_from_slice(&bytemuck::cast::<u64, [TokenId; 2]>(cell));
            }
        }
        ids.truncate(start + len);
    }

    /// Adds a word. Two threads may add the same one at once, which only wastes a slot.
    pub fn insert(self, probe: &Probe, word: &[u8], ids: &[TokenId]) -> Option<()> {
        if word.len() > LONGEST_WORD || self.table.is_full() || self.find(probe).is_some() {
            return None;
        }
        let mut held = [0, 0, 0, ids.len() as u32];
        if ids.len() <= INLINE_IDS {
            held[..ids.len()].copy_from_slice(ids);
        } else {
            let pairs = packed(bytemuck::cast_slice(ids));
            held[0] = self.table.store(ids.len().div_ceil(2), pairs)?.try_into().ok()?;
        }
        let mut key = probe.key;
        if key.is_long() {
            key = key.in_arena(self.table.store(1 + word.len().div_ceil(8), cells_of(word))?);
        }

        let claim = |slot: &&Slot| {
            slot[1].load(Relaxed) == 0
                && slot[1].compare_exchange(0, CLAIMED, Relaxed, Relaxed).is_ok()
        };
        let slot = self.slots_from(probe.hash).find(claim)?;
        self.table.used.slots.fetch_add(1, Relaxed);
        let ([front, back], [first, second]) = (bytemuck::cast(key), bytemuck::cast(held));
        slot[0].store(front, Relaxed);
        slot[2].store(first, Relaxed);
        slot[3].store(second, Relaxed);
        slot[1].store(back, Release); // publishes the rest, and the arena's cells
        Some(())
    }

    #[inline(always)]
    fn slot(self, hash: u64) -> &'a Slot {
        &self.slots[hash as usize & (self.slots.len() - 1)]
    }

    fn slots_from(self, hash: u64) -> impl Iterator<Item = &'a Slot> {
        (0..self.slots.len() as u64).map(move |step| self.slot(hash.wrapping_add(step)))
    }
}

#[inline(always)]
fn key_of(slot: &Slot) -> Key {
    let back = slot[1].load(Acquire);
    bytemuck::cast([slot[0].load(Relaxed), back])
}

#[inline(always)]
fn ids_of(slot: &Slot) -> [TokenId; 4] {
    bytemuck::cast([slot[2].load(Relaxed), slot[3].load(Relaxed)])
}

/// A long word as the arena holds it.
fn cells_of(word: &[u8]) -> impl Iterator<Item = u64> {
    std::iter::once(word.len() as u64).chain(packed(word))
}

fn packed(bytes: &[u8]) -> impl Iterator<Item = u64> {
    let (whole, rest) = bytes.as_chunks();
    let last = rest.iter().rev().fold(0, |cell, &byte| cell << 8 | u64::from(byte));
    whole.iter().copied().map(u64::from_le_bytes).chain((!rest.is_empty()).then_some(last))
}
