//! Encodes batches of documents on many threads, each with a large cache.

use std::sync::Arc;

use super::Encoder;
use super::cache::{Cache, Request};
use crate::threads::{Spares, or_all_cores};
use crate::{Batch, Result, Stop, TokenId};

const SMALLEST_CACHE: usize = 3 << 20;

/// Where a token goes to mark documents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delimiter {
    /// Nowhere.
    None,
    /// Before each.
    Before(TokenId),
    /// After each.
    After(TokenId),
    /// Where [`Batch::from_text`] found a separator.
    AtSeparator(TokenId),
}

/// An [`Encoder`] set up for a corpus. Any number of threads may call it.
pub struct CorpusEncoder {
    encoder: Arc<Encoder>,
    delimiter: Delimiter,
    skip_unknown: bool,
    cache_bytes: usize,
    workers: Spares<(Cache, Vec<TokenId>)>,
}

impl CorpusEncoder {
    /// Room for the threads' caches. More is no faster.
    pub const DEFAULT_CACHE_BYTES: usize = 192 << 20;

    /// For `threads` callers, or one a core if that is 0, whose caches share `cache_bytes`. With
    /// `skip_unknown`, a character that no token spells is dropped instead of being an error.
    pub fn new(
        encoder: Arc<Encoder>,
        delimiter: Delimiter,
        skip_unknown: bool,
        threads: usize,
        cache_bytes: usize,
    ) -> Self {
        let cache_bytes = (cache_bytes / or_all_cores(threads)).max(SMALLEST_CACHE);
        Self { encoder, delimiter, skip_unknown, cache_bytes, workers: Spares::default() }
    }

    /// The encoder that it uses.
    pub fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    /// Shows `consume` the ids of a batch. Returns its result and how many characters were dropped.
    pub fn encode<R>(
        &self,
        batch: &Batch,
        stop: &Stop,
        consume: impl FnOnce(&[TokenId]) -> R,
    ) -> Result<(R, usize)> {
        let request = Request { encoder: &self.encoder, skip_unknown: self.skip_unknown, stop };
        let create = || Ok((Cache::new(self.cache_bytes)?, Vec::new()));
        self.workers.lend(create, |(cache, ids)| {
            ids.clear();
            let mut dropped = 0;
            for (index, text) in batch.documents().enumerate() {
                let begins = index > 0 || !batch.continues;
                let ends = index + 1 < batch.len() || !batch.unfinished;
                let (before, after) = match self.delimiter {
                    Delimiter::Before(id) if begins => (Some(id), None),
                    Delimiter::After(id) if ends => (None, Some(id)),
                    Delimiter::AtSeparator(id) if batch.is_before_separator(index) => {
                        (None, Some(id))
                    }
                    _ => (None, None),
                };
                ids.extend(before);
                dropped +=
                    cache.encode(request, text, ids).map_err(|error| error.in_document(index))?;
                ids.extend(after);
            }
            Ok((consume(ids), dropped))
        })
    }
}
