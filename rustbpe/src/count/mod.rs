//! Counts words on any number of threads.
//!
//! Each thread counts into a table of its own, whose size is bounded. When that fills, its totals
//! move to shared tables, one for each range of hashes. So threads seldom meet, and a word is
//! stored once however many threads see it.

mod local;
mod records;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard};

use local::Local;
use rayon::prelude::*;

use crate::split::class::{CLASSES, LETTER, MARK};
use crate::threads::{Spares, in_parallel, lock, or_all_cores};
use crate::words::{Probe, WordTable};
use crate::{Batch, Error, Result, Splitter, Stop};

pub(crate) type Counts = WordTable<u64>;

/// Below this, a thread would spend its time moving totals.
const SMALLEST_CACHE: usize = 1 << 20;

/// How many words wait for one shared table before its lock is taken.
const GROUP: usize = 256;

/// How often each word occurs.
pub struct Counter {
    splitter: Splitter,
    /// Each is None until it has a word.
    shards: Vec<Mutex<Option<Counts>>>,
    locals: Spares<Local>,
    threads: usize,
    cache_bytes: usize,
    pooled: Gauge,
    pending: Gauge,
}

/// How much a [`Counter`] holds. A pending word may also be pooled, or pending in another thread.
#[derive(Clone, Copy, Debug)]
pub struct CounterSize {
    /// Distinct words in the shared tables.
    pub words: usize,
    /// Their total length.
    pub word_bytes: usize,
    /// Words in the threads' own tables.
    pub pending_words: usize,
    /// Their total length.
    pub pending_bytes: usize,
    /// The best lower bound on the distinct words.
    pub words_seen: usize,
    /// Bytes of memory in all the tables.
    pub memory: usize,
}

/// The longest word of a batch, if it has one of over 15 bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LongestWord {
    /// Its length.
    pub bytes: usize,
    /// The index of its document.
    pub document: usize,
}

impl Counter {
    /// Room for the threads' own tables. More is no faster.
    pub const DEFAULT_CACHE_BYTES: usize = 64 << 20;

    /// A counter for `threads` callers of [`add`](Self::add), or one a core if that is 0. Their
    /// own tables share `cache_bytes`.
    pub fn new(splitter: Splitter, threads: usize, cache_bytes: usize) -> Self {
        let threads = or_all_cores(threads);
        let shards = (threads * 4).next_power_of_two().clamp(8, 256);
        Self {
            splitter,
            shards: (0..shards).map(|_| Mutex::default()).collect(),
            locals: Spares::default(),
            threads,
            cache_bytes: (cache_bytes / threads).max(SMALLEST_CACHE),
            pooled: Gauge::default(),
            pending: Gauge::default(),
        }
    }

    /// Counts the words of a batch. After an error, part of it may have been counted.
    pub fn add(&self, batch: &Batch, stop: &Stop) -> Result<LongestWord> {
        self.locals.lend(Local::new, |local| local.count(self, batch, stop))
    }

    /// Adds words that were counted elsewhere.
    pub fn add_words<'a>(&self, words: impl IntoIterator<Item = (&'a [u8], u64)>) -> Result<()> {
        let real = words.into_iter().filter(|&(word, count)| !word.is_empty() && count > 0);
        self.pool(real.map(|(word, count)| (Probe::of(word), word, count)))
    }

    /// Moves the totals of the threads that are not counting to the shared tables.
    pub fn flush(&self) -> Result<()> {
        let mut idle = self.locals.take_idle();
        let retire = |local: Local| local.retire(self);
        if idle.len() > 1 {
            return in_parallel(idle.len(), || idle.into_par_iter().try_for_each(retire));
        }
        idle.pop().map_or(Ok(()), retire)
    }

    /// The present size. It never waits for a thread that is counting.
    pub fn size(&self) -> CounterSize {
        let (pooled, pending) = (self.pooled.read(), self.pending.read());
        CounterSize {
            words: pooled.words,
            word_bytes: pooled.word_bytes,
            pending_words: pending.words,
            pending_bytes: pending.word_bytes,
            words_seen: pooled.words.max(self.pending.most_words.load(Relaxed)),
            memory: pooled.memory + pending.memory,
        }
    }

    /// Shows `visit` every word and its count, in no order.
    pub fn for_each(&self, mut visit: impl FnMut(&[u8], u64)) -> Result<()> {
        for table in self.lock_all()?.iter().flat_map(|shard| &**shard) {
            table.iter().for_each(|(word, count)| visit(word, count));
        }
        Ok(())
    }

    /// Combining marks, as a share of the letters and marks counted.
    pub fn mark_share(&self) -> Result<f64> {
        let (mut letters, mut marks) = (0.0, 0.0);
        self.for_each(|word, count| {
            if word.is_ascii() {
                let found = word.iter().filter(|byte| byte.is_ascii_alphabetic()).count();
                letters += found as f64 * count as f64;
                return;
            }
            for class in String::from_utf8_lossy(word).chars().map(|each| CLASSES.of(each)) {
                letters += f64::from(class & LETTER != 0) * count as f64;
                marks += f64::from(class & MARK != 0) * count as f64;
            }
        })?;
        Ok(if marks > 0.0 { marks / (letters + marks) } else { 0.0 })
    }

    /// Flushes, and holds every shared table.
    pub(crate) fn lock_all(&self) -> Result<Vec<MutexGuard<'_, Option<Counts>>>> {
        self.flush()?;
        Ok(self.shards.iter().map(lock).collect())
    }

    /// Flushes, and gives up every shared table.
    pub(crate) fn take_all(&self) -> Result<Vec<Counts>> {
        let tables: Vec<_> = self.lock_all()?.iter_mut().filter_map(|shard| shard.take()).collect();
        for table in &tables {
            self.pooled.update(&mut Reading::of(table), Reading::default());
        }
        Ok(tables)
    }

    fn pool<'a>(&self, words: impl Iterator<Item = (Probe, &'a [u8], u64)>) -> Result<()> {
        let mut groups = vec![Vec::new(); self.shards.len()];
        for entry in words {
            // The tables index by a hash's low bits.
            let shard = (entry.0.hash >> 56) as usize & (self.shards.len() - 1);
            groups[shard].push(entry);
            if groups[shard].len() == GROUP {
                self.pool_group(shard, &groups[shard])?;
                groups[shard].clear();
            }
        }
        let mut rest = groups.iter().enumerate().filter(|(_, group)| !group.is_empty());
        rest.try_for_each(|(shard, group)| self.pool_group(shard, group))
    }

    fn pool_group(&self, shard: usize, group: &[(Probe, &[u8], u64)]) -> Result<()> {
        let mut shard = lock(&self.shards[shard]);
        let mut before = shard.as_ref().map(Reading::of).unwrap_or_default();
        let table = match &mut *shard {
            Some(table) => table,
            empty => empty.insert(Counts::dense()?),
        };
        let mut entries = table.entries(group.len())?;
        group.iter().for_each(|(probe, ..)| entries.prefetch(probe.hash));
        let added = group.iter().try_for_each(|&(probe, word, count)| {
            let slot = entries.slot(&probe, || word);
            slot.value = count.checked_add(slot.value)?;
            Some(())
        });
        self.pooled.update(&mut before, Reading::of(table));
        added.ok_or_else(|| Error::Invalid("a word's count does not fit in 64 bits".into()))
    }
}

/// The size of one table.
#[derive(Clone, Copy, Default)]
struct Reading {
    words: usize,
    word_bytes: usize,
    memory: usize,
}

impl Reading {
    fn of(table: &Counts) -> Self {
        Self { words: table.len(), word_bytes: table.word_bytes(), memory: table.memory() }
    }
}

/// The summed size of tables that other threads hold.
#[derive(Default)]
struct Gauge {
    words: AtomicUsize,
    word_bytes: AtomicUsize,
    memory: AtomicUsize,
    /// The most words that one of them has had.
    most_words: AtomicUsize,
}

impl Gauge {
    fn update(&self, last: &mut Reading, now: Reading) {
        self.words.fetch_add(now.words.wrapping_sub(last.words), Relaxed);
        self.word_bytes.fetch_add(now.word_bytes.wrapping_sub(last.word_bytes), Relaxed);
        self.memory.fetch_add(now.memory.wrapping_sub(last.memory), Relaxed);
        self.most_words.fetch_max(now.words, Relaxed);
        *last = now;
    }

    fn read(&self) -> Reading {
        Reading {
            words: self.words.load(Relaxed),
            word_bytes: self.word_bytes.load(Relaxed),
            memory: self.memory.load(Relaxed),
        }
    }
}
