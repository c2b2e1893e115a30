//! A record of the text that a training read, which can later say whether it met a document.
//!
//! It has a hash of the start of every document, which finds whole copies in a corpus of any size.
//! It also has a sample of the text's excerpts, which finds text that was divided in another way.
//!
//! Records are stored, so the hashes and the choice of excerpts must never change.

mod excerpts;
mod judging;
mod set;

use std::ops::Range;
use std::sync::Mutex;

use excerpts::{Finder, Sample};
use set::Hashes;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::threads::lock;
use crate::vectors::with_vectors;
use crate::{Batch, Error, Result};

/// A document is known by its *head*, which is this many bytes at its start.
const HEAD_BYTES: usize = Batch::DECIDING_BYTES;
/// A document is short up to this many bytes.
const SHORT_BYTES: usize = 256;
/// Fewer excerpts than this say little about a text.
const FEWEST_EXCERPTS: usize = 3;
/// After this much text, a thread hands in its excerpts and learns whether the sample's rank rose.
const STEP_BYTES: usize = 1 << 18;

/// The text that has been added. It does not depend on the order or the size of the batches.
#[derive(Default)]
pub struct Seen(Mutex<Record>);

#[derive(Default)]
struct Record {
    documents: Hashes,
    excerpts: Sample,
}

impl Seen {
    /// Records the documents of a batch. One that a limit has cropped is known as it was before.
    pub fn add(&self, batch: &Batch) {
        let mut hashes = Vec::with_capacity(batch.len());
        let (buffer, mut sampler) = (batch.buffer(), Sampler::new(self));
        let mut finder = Finder::new(buffer, sampler.rank);
        for (index, (mut kept, end)) in batch.uncropped_places().enumerate() {
            let mut text = &buffer[kept.start..end];
            let seam;
            if batch.unfinished && index + 1 == batch.len() {
                // The end of a piece is read with the text that follows, as if there were no cut.
                let seam_at = end - text.len().min(2 * HEAD_BYTES);
                seam = [&buffer[seam_at..end], &batch.following].concat();
                let starts = 0..kept.end.saturating_sub(seam_at);
                sampler.collect(&mut Finder::new(&seam, sampler.rank), starts, seam.len());
                kept.end = kept.end.min(seam_at);
                text = if seam_at == kept.start { &seam } else { text };
            }
            sampler.collect(&mut finder, kept, end);
            if index > 0 || !batch.continues {
                hashes.extend(head_hash(text));
            }
        }
        sampler.hand_in();
        lock(&self.0).documents.add(&hashes);
    }

    /// Records all that `other` has recorded.
    pub fn add_all(&self, other: &Self) {
        if !std::ptr::eq(self, other) {
            let (mut ours, theirs) = (lock(&self.0), lock(&other.0));
            ours.documents.add_all(&theirs.documents);
            ours.excerpts.add_all(&theirs.excerpts);
        }
    }

    /// For each document of a batch, whether its text was added, or a large part of it was.
    ///
    /// A short document is judged with those around it, so the batch should have one source's
    /// documents in their order.
    pub fn find(&self, batch: &Batch) -> Vec<bool> {
        let mut record = lock(&self.0);
        record.sort();
        record.judge(batch)
    }

    /// Whether a batch's documents have enough excerpts for [`find`](Self::find) to recognise them
    /// as parts of other documents. Whole copies are always recognised.
    pub fn can_judge(&self, batch: &Batch) -> bool {
        let mut finder = Finder::new(batch.buffer(), lock(&self.0).excerpts.rank());
        let mut excerpts = 0;
        batch.uncropped_places().any(|(kept, end)| {
            finder.for_each(kept, end, |each| excerpts += usize::from(each.is_full()));
            excerpts >= FEWEST_EXCERPTS
        })
    }

    /// About what share of new documents [`find`](Self::find) takes for seen ones by chance.
    pub fn error_rate(&self) -> f64 {
        lock(&self.0).documents.error_rate()
    }

    /// Makes the stored form independent of the order in which batches were added.
    pub fn sort(&self) {
        lock(&self.0).sort();
    }

    /// Passes the stored form to `write`, in pieces that belong end to end.
    pub fn store<T>(&self, write: impl FnOnce(&[&[u8]]) -> T) -> T {
        let record = lock(&self.0);
        let (documents, kind) = record.documents.stored();
        let (excerpts, rank) = record.excerpts.stored();
        write(&[&(documents.len() as u64).to_le_bytes(), documents, excerpts, &[kind, rank]])
    }

    /// The record that [`store`](Self::store) gave these bytes for.
    pub fn from_stored(bytes: &[u8]) -> Result<Self> {
        let record = Record::from_stored(bytes)
            .ok_or_else(|| Error::Invalid("the record of seen text is damaged".into()))?;
        Ok(Self(Mutex::new(record)))
    }
}

impl Record {
    fn sort(&mut self) {
        self.documents.sort();
        self.excerpts.sort();
    }

    fn from_stored(bytes: &[u8]) -> Option<Self> {
        let (&length, rest) = bytes.split_first_chunk()?;
        let (lists, &[kind, rank]) = rest.split_last_chunk()?;
        let length = u64::from_le_bytes(length).try_into().ok()?;
        let (documents, excerpts) = lists.split_at_checked(length)?;
        Some(Self {
            documents: Hashes::from_stored(documents, kind)?,
            excerpts: Sample::from_stored(excerpts, rank)?,
        })
    }
}

/// Collects excerpts on one thread, so that the record is locked only briefly.
struct Sampler<'a> {
    seen: &'a Seen,
    rank: u32,
    excerpts: Vec<u64>,
    scanned_bytes: usize,
}

impl<'a> Sampler<'a> {
    fn new(seen: &'a Seen) -> Self {
        Self { seen, rank: lock(&seen.0).excerpts.rank(), excerpts: Vec::new(), scanned_bytes: 0 }
    }

    /// Collects the excerpts that start within `starts`, in a document that ends at `end`.
    fn collect(&mut self, finder: &mut Finder, starts: Range<usize>, end: usize) {
        for start in starts.clone().step_by(STEP_BYTES) {
            let step = start..starts.end.min(start + STEP_BYTES);
            self.scanned_bytes += step.len();
            finder.rank = self.rank;
            finder.for_each(step, end, |each| self.excerpts.push(each.stored()));
            if self.scanned_bytes >= STEP_BYTES {
                self.hand_in();
            }
        }
    }

    fn hand_in(&mut self) {
        let sample = &mut lock(&self.seen.0).excerpts;
        sample.add(&self.excerpts);
        self.excerpts.clear();
        (self.rank, self.scanned_bytes) = (sample.rank(), 0);
    }
}

/// A document's hash, or None if it is blank. Space at its ends is ignored: formats differ there.
///
/// A short document has few excerpts to fall back on, so its hash is also made the same for both
/// kinds of line end.
fn head_hash(text: &[u8]) -> Option<u64> {
    let text = text.trim_ascii_start();
    let head = text[..text.len().min(HEAD_BYTES)].trim_ascii_end();
    if head.len() > SHORT_BYTES {
        Some(with_vectors(
            #[inline(always)]
            || hash_of_sums(head),
        ))
    } else if memchr::memchr(b'\r', head).is_some() {
        Some(xxh3_64(&head.iter().copied().filter(|&byte| byte != b'\r').collect::<Vec<_>>()))
    } else {
        (!head.is_empty()).then(|| xxh3_64(head))
    }
}

/// Adds up a text's blocks and hashes the sum, which is several times as fast as hashing the text.
///
/// Of a long text it takes about 16 blocks, evenly spread. So texts of one length may have the same
/// hash if they differ only within a sixteenth of it, and such near copies count as seen anyway.
#[inline(always)]
fn hash_of_sums(text: &[u8]) -> u64 {
    let (blocks, rest) = text.as_chunks::<64>();
    let mut sums = [0_u64; 8];
    for block in blocks.iter().step_by((blocks.len() / 16).max(1)) {
        for (sum, &word) in sums.iter_mut().zip(block.as_chunks().0) {
            *sum = sum.wrapping_add(u64::from_le_bytes(word));
        }
    }
    let seed = xxh3_64_with_seed(rest, text.len() as u64);
    xxh3_64_with_seed(sums.map(u64::to_le_bytes).as_flattened(), seed)
}
