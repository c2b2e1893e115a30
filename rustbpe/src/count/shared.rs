//! The tables that hold every distinct word once, one for each range of hashes.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use super::Counts;
use super::spill::{Page, Spill, WordList};
use crate::key::Probe;
use crate::threads::lock;
use crate::{Error, Result};

/// How many totals wait for a table before its lock is taken.
const GROUP: usize = 256;

/// How many totals ahead a long word's bytes are requested from memory. Its slot, which says where
/// they are, is requested twice as far ahead.
const AHEAD: usize = 12;

pub(super) struct Shared {
    /// One table for each range of hashes. Each is None until it has a word.
    partitions: Vec<Mutex<Option<Counts>>>,
    /// The sums of [`size_of_table`], readable while the tables are locked.
    size: [AtomicUsize; 3],
    /// A table that takes more bytes than this goes to the spill.
    most_bytes: AtomicUsize,
    /// Locked before any table, and for as long as one is on its way in or out.
    spill: Mutex<Spill>,
}

/// What a word costs in a table, beside its own bytes.
const BYTES_FOR_A_SLOT: usize = 48;

/// A table's words, their bytes, and its memory.
fn size_of_table(table: Option<&Counts>) -> [usize; 3] {
    table.map_or([0; 3], |table| [table.len(), table.word_bytes(), table.memory()])
}

impl Shared {
    /// Makes enough tables that `threads` seldom want the same one. They share `most_bytes`.
    pub fn new(threads: usize, most_bytes: usize) -> Self {
        let partitions = (threads * 4).next_power_of_two().clamp(8, 256);
        Self {
            partitions: (0..partitions).map(|_| Mutex::default()).collect(),
            size: Default::default(),
            most_bytes: (most_bytes / partitions).into(),
            spill: Mutex::default(),
        }
    }

    /// The distinct words, their bytes, and the tables' memory.
    pub fn size(&self) -> [usize; 3] {
        self.size.each_ref().map(|total| total.load(Relaxed))
    }

    /// Every table, with each word in just one of them. What was spilled comes back for that.
    pub fn lock_all(&self) -> Result<Vec<MutexGuard<'_, Option<Counts>>>> {
        let mut spill = lock(&self.spill);
        while let Some(page) = spill.pages.last() {
            self.put_back(&*page.read()?)?;
            spill.pages.pop();
        }
        *spill = Spill::default();
        Ok(self.partitions.iter().map(lock).collect())
    }

    pub fn take_all(&self) -> Result<Vec<Counts>> {
        Ok(self.lock_all()?.iter_mut().filter_map(|partition| self.take(partition)).collect())
    }

    /// Everything that has been counted. With `release`, the tables give it up.
    pub fn pages(&self, release: bool) -> Vec<Page> {
        let mut spill = lock(&self.spill);
        let mut pages =
            if release { std::mem::take(&mut *spill).pages } else { spill.pages.clone() };
        for mut partition in self.partitions.iter().map(lock) {
            pages
                .extend(partition.as_ref().map(|table| Page::InMemory(WordList::of(table).into())));
            if release {
                self.take(&mut partition);
            }
        }
        pages
    }

    fn take(&self, partition: &mut Option<Counts>) -> Option<Counts> {
        self.resized(size_of_table(partition.as_ref()), [0; 3]);
        partition.take()
    }

    fn is_full(&self, table: &Counts) -> bool {
        table.word_bytes() + table.len() * BYTES_FOR_A_SLOT > self.most_bytes.load(Relaxed)
    }

    #[cold]
    fn spill(&self, partition: usize) -> Result<()> {
        // While another thread writes, this one counts on. It will find the table full again.
        let Ok(mut spill) = self.spill.try_lock() else { return Ok(()) };
        let mut partition = lock(&self.partitions[partition]);
        let is_full = partition.as_ref().is_some_and(|table| self.is_full(table));
        let Some(table) = is_full.then(|| self.take(&mut partition)).flatten() else {
            return Ok(());
        };
        drop(partition);
        let list = WordList::of(&table);
        if spill.write(&list).is_err() {
            // Without room for a file, memory has to do.
            self.most_bytes.store(usize::MAX, Relaxed);
            self.put_back(&list)?;
        }
        Ok(())
    }

    /// The caller holds the spill, so nothing is spilled meanwhile.
    fn put_back(&self, list: &WordList) -> Result<()> {
        let mut outbox = Outbox::new(self);
        for (word, count) in list.iter().map(|(range, count)| (&list.text[range], count)) {
            outbox.send(Probe::of(word), word, count)?;
        }
        outbox.finish()
    }

    #[inline(never)]
    fn add(&self, index: usize, totals: &[Total]) -> Result<()> {
        let mut partition = lock(&self.partitions[index]);
        let before = size_of_table(partition.as_ref());
        let table = match &mut *partition {
            Some(table) => table,
            empty => empty.insert(Counts::new()?),
        };
        let mut entries = table.entries(totals.len())?;
        totals.iter().take(2 * AHEAD).for_each(|total| entries.prefetch(total.probe.hash));
        let added = totals.iter().enumerate().try_for_each(|(index, total)| {
            if let Some(later) = totals.get(index + 2 * AHEAD) {
                entries.prefetch(later.probe.hash);
            }
            if let Some(soon) = totals.get(index + AHEAD).filter(|soon| soon.probe.key.is_long()) {
                entries.prefetch_long(&soon.probe);
            }
            let count = entries.count(&total.probe, total.long_word);
            *count = count.checked_add(total.count)?;
            Some(())
        });
        self.resized(before, size_of_table(Some(table)));
        added.ok_or_else(|| Error::Invalid("a word's count does not fit in 64 bits".into()))?;
        let is_full = self.is_full(table);
        drop(partition);
        if is_full { self.spill(index) } else { Ok(()) }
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

/// Totals on their way to the shared tables. They go in groups, so their cache misses overlap.
pub(super) struct Outbox<'a> {
    shared: &'a Shared,
    groups: Vec<Vec<Total<'a>>>,
}

impl<'a> Outbox<'a> {
    pub fn new(shared: &'a Shared) -> Self {
        Self { shared, groups: vec![Vec::new(); shared.partitions.len()] }
    }

    /// Queues a word's total. `long_word` is read only if the word does not fit in its key.
    #[inline(always)]
    pub fn send(&mut self, probe: Probe, long_word: &'a [u8], count: u64) -> Result<()> {
        // The tables index by the low bits. Multiplying gives top bits that depend on them all.
        let mixed = probe.hash.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let partition = (mixed >> 56) as usize & (self.groups.len() - 1);
        let group = &mut self.groups[partition];
        group.push(Total { probe, long_word, count });
        if group.len() == GROUP {
            self.shared.add(partition, group)?;
            group.clear();
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        let mut rest = self.groups.iter().enumerate().filter(|(_, group)| !group.is_empty());
        rest.try_for_each(|(partition, group)| self.shared.add(partition, group))
    }
}
