//! Encodes batches of documents on many threads, which share a large cache.

use std::sync::Arc;

use super::Encoder;
use super::cache::Cache;
use super::text::{Session, Workspace};
use crate::threads::Spares;
use crate::{Batch, Result, Stop, TokenId};

/// Where a token goes to mark documents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delimiter {
    /// Documents are not marked.
    None,
    /// Before each document.
    Before(TokenId),
    /// After each document.
    After(TokenId),
    /// The first token before each document, and the second after it.
    Around(TokenId, TokenId),
    /// Where [`Batch::from_text`] found a separator.
    AtSeparator(TokenId),
}

/// An [`Encoder`] set up for a corpus. Any number of threads may call it.
pub struct CorpusEncoder {
    encoder: Arc<Encoder>,
    delimiter: Delimiter,
    skip_unknown: bool,
    cache: Cache,
    workers: Spares<(Workspace, Vec<TokenId>)>,
}

impl CorpusEncoder {
    /// The default size of the cache of words. A larger one is no faster.
    pub const DEFAULT_CACHE_BYTES: usize = 192 << 20;

    /// With `skip_unknown`, a character that no token spells is dropped instead of being an error.
    pub fn new(
        encoder: Arc<Encoder>,
        delimiter: Delimiter,
        skip_unknown: bool,
        cache_bytes: usize,
    ) -> Self {
        Self {
            encoder,
            delimiter,
            skip_unknown,
            cache: Cache::new(cache_bytes),
            workers: Spares::default(),
        }
    }

    /// The encoder that it uses.
    pub fn encoder(&self) -> &Encoder {
        &self.encoder
    }

    /// Shows `consume` the ids of a batch, and how many of them each document has, its delimiters
    /// included. Returns the result of `consume`, and how many characters were dropped.
    pub fn encode_documents<R>(
        &self,
        batch: &Batch,
        stop: &Stop,
        consume: impl FnOnce(&[TokenId], &[u64]) -> R,
    ) -> Result<(R, usize)> {
        let mut session = Session::new(&self.encoder, &self.cache, stop)?;
        session.skip_unknown = self.skip_unknown;
        let create = || Ok((Workspace::new(), Vec::new()));
        self.workers.lend(create, |(workspace, ids)| {
            ids.clear();
            let mut lengths = Vec::with_capacity(batch.len());
            for (index, text) in batch.documents().enumerate() {
                let begins = index > 0 || !batch.continues;
                let ends = index + 1 < batch.len() || !batch.unfinished;
                let (before, after) = match self.delimiter {
                    Delimiter::Before(id) if begins => (Some(id), None),
                    Delimiter::After(id) if ends => (None, Some(id)),
                    Delimiter::Around(first, last) => {
                        (begins.then_some(first), ends.then_some(last))
                    }
                    Delimiter::AtSeparator(id) if batch.is_before_separator(index) => {
                        (None, Some(id))
                    }
                    _ => (None, None),
                };
                let start = ids.len();
                ids.extend(before);
                session
                    .encode_document(text, !begins, workspace, ids)
                    .map_err(|error| error.in_document(index))?;
                ids.extend(after);
                lengths.push((ids.len() - start) as u64);
            }
            Ok((consume(ids, &lengths), session.dropped))
        })
    }
}
