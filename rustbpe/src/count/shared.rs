//! The tables that hold every distinct word once, one for each range of hashes.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use super::Counts;
use crate::key::Probe;
use crate::threads::lock;
use crate::{Error, Result};

/// How many totals wait for a table before its lock is taken.
const GROUP: usize = 256;

pub(super) struct Shared {
    /// Each is None until it has a word.
    shards: Vec<Mutex<Option<Counts>>>,
    /// The sums of [`size_of_table`], readable while the tables are locked.
    size: [AtomicUsize; 3],
}

/// A table's words, their bytes, and its memory.
fn size_of_table(table: Option<&Counts>) -> [usize; 3] {
    table.map_or([0; 3], |table| [table.len(), table.word_bytes(), table.memory()])
}

impl Shared {
    /// With enough tables that `threads` seldom want the same one.
    pub fn new(threads: usize) -> Self {
        let shards = (threads * 4).next_power_of_two().clamp(8, 256);
        Self { shards: (0..shards).map(|_| Mutex::default()).collect(), size: Default::default() }
    }

    /// The distinct words, their bytes, and the tables' memory.
    pub fn size(&self) -> [usize; 3] {
        self.size.each_ref().map(|total| total.load(Relaxed))
    }

    pub fn lock_all(&self) -> Vec<MutexGuard<'_, Option<Counts>>> {
        self.shards.iter().map(lock).collect()
    }

    pub fn take_all(&self) -> Vec<Counts> {
        let tables: Vec<_> = self.shards.iter().filter_map(|shard| lock(shard).take()).collect();
        tables.iter().for_each(|table| self.resized(size_of_table(Some(table)), [0; 3]));
        tables
    }

    #[inline(never)]
    fn add(&self, shard: usize, totals: &[Total]) -> Result<()> {
        let mut shard = lock(&self.shards[shard]);
        let before = size_of_table(shard.as_ref());
        let table = match &mut *shard {
            Some(table) => table,
            empty => empty.insert(Counts::new()?),
        };
        let mut entries = table.entries(totals.len())?;
        totals.iter().for_each(|total| entries.prefetch(total.probe.hash));
        let added = totals.iter().try_for_each(|total| {
            let count = entries.count(&total.probe, total.long_word);
            *count = count.checked_add(total.count)?;
            Some(())
        });
        self.resized(before, size_of_table(Some(table)));
        added.ok_or_else(|| Error::Invalid("a word's count does not fit in 64 bits".into()))
    }

    fn resized(&self, before: [usize; 3], after: [usize; 3]) {
        for ((total, before), after) in self.size.iter().zip(before).zip(after) {
            total.fetch_add(after.wrapping_sub(before), Relaxed);
        }
    }
}

#[derive(Clone)]
struct Total<'a> {
    probe: Probe,
    long_word: &'a [u8],
    count: u64,
}

/// Totals on their way to the shared tables. In groups, their cache misses overlap.
pub(super) struct Outbox<'a> {
    shared: &'a Shared,
    groups: Vec<Vec<Total<'a>>>,
}

impl<'a> Outbox<'a> {
    pub fn new(shared: &'a Shared) -> Self {
        Self { shared, groups: vec![Vec::new(); shared.shards.len()] }
    }

    /// `long_word` is read only if the word does not fit in its key.
    #[inline(always)]
    pub fn send(&mut self, probe: Probe, long_word: &'a [u8], count: u64) -> Result<()> {
        // The top bits, because the tables index by the low ones.
        let shard = (probe.hash >> 56) as usize & (self.groups.len() - 1);
        let group = &mut self.groups[shard];
        group.push(Total { probe, long_word, count });
        if group.len() == GROUP {
            self.shared.add(shard, group)?;
            group.clear();
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        let mut rest = self.groups.iter().enumerate().filter(|(_, group)| !group.is_empty());
        rest.try_for_each(|(shard, group)| self.shared.add(shard, group))
    }
}
