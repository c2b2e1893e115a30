//! Counts words on any number of threads.
//!
//! Each thread keeps the totals of the words that it saw last ([`local`]), and hands the others
//! in groups to tables that all threads share ([`shared`]). So threads seldom meet, and a word is
//! stored once however many threads see it.

mod cap;
mod forbid;
mod local;
mod records;
mod shared;
mod spill;
mod table;
mod usage;

use std::sync::MutexGuard;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use cap::{LeadIn, WINDOW_BYTES};
pub use forbid::LeftOut;
use local::Local;
use rayon::prelude::*;
use shared::{Outbox, Shared};
pub(crate) use spill::{Page, Spill, WordList};
pub(crate) use table::Counts;
#[cfg(feature = "python")]
pub(crate) use usage::Usage;

use crate::key::Probe;
use crate::split::class::{CLASSES, LETTER, MARK};
use crate::threads::{Spares, in_parallel, or_all_cores};
use crate::{Batch, Result, Splitter, Stop};

/// How much memory phrases may take before they go to a temporary file.
const PHRASE_BYTES: usize = 64 << 20;

/// How often each word occurs.
pub struct Counter {
    splitter: Splitter,
    /// The most times that a word counts in one window of a document, or 0 for no limit.
    word_cap: u32,
    shared: Shared,
    locals: Spares<Local>,
    threads: usize,
    /// The most memory that each thread's own table may take.
    cache_bytes: usize,
    local_memory: AtomicUsize,
    /// The words that the threads hold, and their bytes.
    pending: [AtomicUsize; 2],
    /// The most words that one thread has held.
    most_pending: AtomicUsize,
}

/// How much a [`Counter`] holds in memory. A pending word may also be pooled, or pending in another
/// thread.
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
    /// Room for the threads' own tables. Each takes from 1 to 8 MiB.
    pub const DEFAULT_CACHE_BYTES: usize = 64 << 20;

    /// A counter for `threads` callers of [`add`](Self::add), or one a core if that is 0. Their
    /// own tables share `cache_bytes`.
    pub fn new(splitter: Splitter, threads: usize, cache_bytes: usize) -> Self {
        let most_bytes = if splitter.has_phrases() { PHRASE_BYTES } else { usize::MAX };
        Self::spilling(splitter, threads, cache_bytes, most_bytes)
    }

    /// Like [`new`](Self::new), with shared tables that go to a file beyond `most_bytes`.
    pub(crate) fn spilling(
        splitter: Splitter,
        threads: usize,
        cache_bytes: usize,
        most_bytes: usize,
    ) -> Self {
        let threads = or_all_cores(threads);
        Self {
            splitter,
            word_cap: 0,
            shared: Shared::new(threads, most_bytes),
            locals: Spares::default(),
            threads,
            cache_bytes: cache_bytes / threads,
            local_memory: AtomicUsize::new(0),
            pending: Default::default(),
            most_pending: AtomicUsize::new(0),
        }
    }

    /// Has a word count at most `word_cap` times in each [`WINDOW_BYTES`] of a document. 0 means
    /// no limit. It must be set before anything is counted.
    pub fn capped(self, word_cap: u32) -> Self {
        Self { word_cap, ..self }
    }

    /// Counts the words of a batch. After an error, part of it may have been counted.
    pub fn add(&self, batch: &Batch, stop: &Stop) -> Result<LongestWord> {
        self.add_after(&LeadIn::default(), batch, stop)
    }

    /// Like [`add`](Self::add), for a [`capped`](Self::capped) counter and a batch that may
    /// continue a document. With their lead-ins, batches can be counted in any order.
    pub fn add_after(&self, lead_in: &LeadIn, batch: &Batch, stop: &Stop) -> Result<LongestWord> {
        self.locals.lend(|| Local::new(self), |local| local.count(self, batch, lead_in, stop))
    }

    /// The lead-in of the batch that follows `batch`, given that of `batch` itself.
    pub fn next_lead_in(&self, lead_in: &LeadIn, batch: &Batch) -> Result<LeadIn> {
        lead_in.after(batch, &self.splitter)
    }

    /// Adds words that were counted elsewhere.
    pub fn add_words<'a>(&self, words: impl IntoIterator<Item = (&'a [u8], u64)>) -> Result<()> {
        let mut outbox = Outbox::new(&self.shared);
        for (word, count) in
            words.into_iter().filter(|&(word, count)| !word.is_empty() && count > 0)
        {
            outbox.send(Probe::of(word), word, count)?;
        }
        outbox.finish()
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
        let [words, word_bytes, memory] = self.shared.size();
        let [pending_words, pending_bytes] =
            self.pending.each_ref().map(|total| total.load(Relaxed));
        CounterSize {
            words,
            word_bytes,
            pending_words,
            pending_bytes,
            words_seen: words.max(self.most_pending.load(Relaxed)),
            memory: memory + self.local_memory.load(Relaxed),
        }
    }

    /// Shows `visit` every word and its count, in no order.
    pub fn for_each(&self, mut visit: impl FnMut(&[u8], u64)) -> Result<()> {
        for table in self.lock_all()?.iter().flat_map(|partition| &**partition) {
            table.iter().for_each(|(word, count)| visit(word, count));
        }
        Ok(())
    }

    /// The sum of each word's length times its count.
    pub fn text_bytes(&self) -> Result<u128> {
        let mut bytes = 0;
        let mut add = |len: usize, count: u64| bytes += len as u128 * u128::from(count);
        if self.splitter.has_phrases() {
            for page in self.pages(false)? {
                page.read()?.iter().for_each(|(phrase, count)| add(phrase.len(), count));
            }
        } else {
            self.for_each(|word, count| add(word.len(), count))?;
        }
        Ok(bytes)
    }

    /// Combining marks, as a share of the letters and marks counted.
    pub fn mark_share(&self) -> Result<f64> {
        let [ascii, others, marks, _] = self.letters()?;
        Ok(if marks > 0.0 { marks / (ascii + others + marks) } else { 0.0 })
    }

    /// How many ASCII letters, other letters and combining marks were counted, and how many of
    /// those other letters are East Asian, and so stand for a whole syllable.
    pub fn letters(&self) -> Result<[f64; 4]> {
        let partitions = self.lock_all()?;
        let tables: Vec<&Counts> = partitions.iter().flat_map(|partition| &**partition).collect();
        let weigh = |table: &&Counts| table.iter().map(letters_and_marks).fold([0.0; 4], add);
        in_parallel(self.threads, || Ok(tables.par_iter().map(weigh).reduce(|| [0.0; 4], add)))
    }

    /// Flushes, and holds every shared table.
    pub(crate) fn lock_all(&self) -> Result<Vec<MutexGuard<'_, Option<Counts>>>> {
        self.flush().and_then(|()| self.shared.lock_all())
    }

    /// Flushes, and gives up every shared table.
    pub(crate) fn take_all(&self) -> Result<Vec<Counts>> {
        self.flush().and_then(|()| self.shared.take_all())
    }

    /// Flushes, and lists all the counts without bringing spilled ones back to memory.
    pub(crate) fn pages(&self, release: bool) -> Result<Vec<Page>> {
        self.flush().map(|()| self.shared.pages(release))
    }

    pub(crate) fn splitter(&self) -> &Splitter {
        &self.splitter
    }
}

fn letters_and_marks((word, count): (&[u8], u64)) -> [f64; 4] {
    const EAST_ASIAN_LEAD: u8 = 0xE3; // the first byte of U+3000
    let (mut ascii, mut letters, mut marks, mut syllables, mut at) = (0, 0, 0, 0, 0);
    while let (class, len @ 1..) = CLASSES.at(word, at) {
        ascii += u32::from(word[at].is_ascii_alphabetic());
        letters += u32::from(class & LETTER != 0);
        marks += u32::from(class & MARK != 0);
        syllables += u32::from(class & LETTER != 0 && len == 3 && word[at] >= EAST_ASIAN_LEAD);
        at += len;
    }
    [ascii, letters - ascii, marks, syllables].map(|found| f64::from(found) * count as f64)
}

fn add(left: [f64; 4], right: [f64; 4]) -> [f64; 4] {
    std::array::from_fn(|kind| left[kind] + right[kind])
}
