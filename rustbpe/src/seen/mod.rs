//! A record of the text that a training read, which can later say whether it met a document.
//!
//! A document is known by a hash of its first 16 KiB. A longer one may arrive in pieces, or be read
//! only in part, so it is also known by its *excerpts*: stretches of 128 bytes, about one to a
//! kilobyte, which the text alone chooses, wherever it was cut. Both leave out carriage returns,
//! because git and editors change a file's line ends.
//!
//! Records are stored, so the hash and the choice of excerpts must never change.

mod set;

use std::borrow::Cow;
use std::sync::Mutex;

use set::Hashes;
use xxhash_rust::xxh3::xxh3_64;

use crate::threads::lock;
use crate::vectors::with_vectors;
use crate::{Batch, Result};

/// The bytes hashed. A holdout hashes as many, so documents that look alike fall on the same side.
const HEAD_BYTES: usize = Batch::DECIDING_BYTES;
const EXCERPT_BYTES: usize = 128;
/// This many known excerpts in a row mark a document as seen. Fewer may be a licence or a quote.
const SHORTEST_RUN: usize = 4;

/// The documents that have been added. It errs only by taking a new document for one of them.
#[derive(Default)]
pub struct Seen(Mutex<Hashes>);

impl Seen {
    /// Records the documents of a batch. One that a limit has cropped is known as it was before.
    pub fn add(&self, batch: &Batch) {
        let mut hashes = Vec::with_capacity(batch.len());
        for (index, (uncropped, kept)) in batch.uncropped_documents().enumerate() {
            let continues = index == 0 && batch.continues;
            if !continues {
                hashes.extend(head_hash(uncropped));
            }
            let is_piece = continues || (batch.unfinished && index + 1 == batch.len());
            if is_piece || kept < uncropped.len() || kept >= HEAD_BYTES {
                let read = kept.max(HEAD_BYTES).min(uncropped.len());
                hash_excerpts(&uncropped[..read], &mut hashes);
            }
        }
        lock(&self.0).add(&hashes);
    }

    /// Records all that `other` has recorded.
    pub fn add_all(&self, other: &Self) {
        if !std::ptr::eq(self, other) {
            lock(&self.0).add_all(&lock(&other.0));
        }
    }

    /// For each document of a batch, whether it was added, or some kilobytes of it were.
    pub fn find(&self, batch: &Batch) -> Vec<bool> {
        let mut known = lock(&self.0);
        known.sort();
        // In a crowded filter, a run must be longer before chance cannot explain it.
        let run = SHORTEST_RUN.max((1e-8_f64.ln() / known.error_rate().min(0.99).ln()) as usize);
        let mut excerpts = Vec::new();
        let is_seen = |(uncropped, kept): (&[u8], usize)| {
            if head_hash(uncropped).is_some_and(|hash| known.contains(hash)) {
                return true;
            }
            excerpts.clear();
            hash_excerpts(&uncropped[..kept], &mut excerpts);
            let needed = run.min(excerpts.len()).max(2);
            excerpts.split(|&hash| !known.contains(hash)).any(|found| found.len() >= needed)
        };
        batch.uncropped_documents().map(is_seen).collect()
    }

    /// About what share of new documents [`find`](Self::find) takes for seen ones.
    pub fn error_rate(&self) -> f64 {
        lock(&self.0).error_rate()
    }

    /// Makes the stored form independent of the order in which batches were added.
    pub fn sort(&self) {
        lock(&self.0).sort();
    }

    /// Passes the stored form to `write`, as bytes and the last byte that follows them.
    pub fn store<T>(&self, write: impl FnOnce(&[u8], u8) -> T) -> T {
        let hashes = lock(&self.0);
        let (bytes, last) = hashes.stored();
        write(bytes, last)
    }

    /// The record that [`store`](Self::store) gave these bytes for.
    pub fn from_stored(bytes: &[u8]) -> Result<Self> {
        Ok(Self(Mutex::new(Hashes::from_stored(bytes)?)))
    }
}

/// A document's hash, or None if it is blank. Space at its ends is ignored: formats differ there.
fn head_hash(text: &[u8]) -> Option<u64> {
    let text = text.trim_ascii_start();
    (!text.is_empty()).then(|| xxh3_64(without_returns(text, HEAD_BYTES).trim_ascii_end()))
}

/// The first `most` bytes of `text` that are not carriage returns.
fn without_returns(text: &[u8], most: usize) -> Cow<'_, [u8]> {
    let start = &text[..text.len().min(most)];
    if memchr::memchr(b'\r', start).is_none() {
        return start.into();
    }
    let (mut kept, mut from) = (Vec::with_capacity(start.len()), 0);
    for end in memchr::memchr_iter(b'\r', text).chain([text.len()]) {
        let line = &text[from..end];
        kept.extend_from_slice(&line[..line.len().min(most - kept.len())]);
        if kept.len() == most {
            break;
        }
        from = end + 1;
    }
    kept.into()
}

/// Zero at one place in about 1,024, in any script: the low bits of a sum of bytes vary evenly.
#[inline(always)]
fn excerpt_test(text: &[u8], at: usize) -> u8 {
    let sum = |a: usize, b: usize, c: usize| {
        text[at + a].wrapping_add(text[at + b]).wrapping_add(text[at + c])
    };
    ((sum(0, 4, 11) ^ 13) | (sum(1, 8, 15) ^ 22)) & 31
}

/// Appends the hash of each excerpt, in order.
fn hash_excerpts(text: &[u8], hashes: &mut Vec<u64>) {
    const BLOCK: usize = 64;
    let (text, first) = (&*without_returns(text, usize::MAX), hashes.len());
    let mut take = |at: usize| {
        let hash = xxh3_64(&text[at..at + EXCERPT_BYTES]);
        // A pattern that repeats, such as a ruled line, is one excerpt.
        if hashes[first..].last() != Some(&hash) {
            hashes.push(hash);
        }
    };
    let places = (text.len() + 1).saturating_sub(EXCERPT_BYTES);
    let in_blocks = places - places % BLOCK;
    with_vectors(
        #[inline(always)]
        || {
            for start in (0..in_blocks).step_by(BLOCK) {
                let block = &text[start..start + 2 * BLOCK];
                // These two loops compile to a few vector instructions.
                let mut tests = [0; BLOCK];
                for (at, test) in tests.iter_mut().enumerate() {
                    *test = excerpt_test(block, at);
                }
                if tests.iter().fold(false, |any, &test| any | (test == 0)) {
                    memchr::memchr_iter(0, &tests).for_each(|at| take(start + at));
                }
            }
        },
    );
    (in_blocks..places).filter(|&at| excerpt_test(text, at) == 0).for_each(take);
}
