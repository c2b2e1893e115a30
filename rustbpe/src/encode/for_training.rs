//! Encodes the phrases that superwords are learned from.

use std::iter::once;
use std::sync::Arc;

use super::Encoder;
use super::cache::Cache;
use super::phrases::Phrases;
use super::text::{Session, Workspace};
use crate::count::WordList;
use crate::{Result, Stop, TokenId};

/// The size of the cache for the words of the phrases.
const CACHE_BYTES: usize = 96 << 20;

/// Phrases are encoded in groups, because one has too few words to overlap their cache misses.
const PHRASES_AT_ONCE: usize = 256;

/// Gives the ids that [`Encoder::encode_word`] gives, by way of a cache of the words in a phrase.
pub(crate) struct PhraseEncoder {
    base: Encoder,
    phrases: Arc<Phrases>,
}

impl PhraseEncoder {
    /// Returns None unless the model encodes by merging, and has a token for every byte.
    pub fn new(base: &Encoder) -> Option<Self> {
        let phrases = Arc::new(Phrases::new(&base.model)?);
        let cache = Cache::new(CACHE_BYTES).into();
        Some(Self {
            base: Encoder { phrases: Some(phrases.clone()), cache, ..base.clone() },
            phrases,
        })
    }

    /// Shows `visit` the ids and the count of each phrase.
    pub fn encode_each(
        &self,
        list: &WordList,
        stop: &Stop,
        mut visit: impl FnMut(&[TokenId], u64) -> Result<()>,
    ) -> Result<()> {
        let mut session = Session::new(&self.base, &self.base.cache, stop)?;
        let (mut words, mut ids) = (Workspace::new().words, Vec::new());
        let edges: Vec<_> = once(0).chain(list.iter().map(|(phrase, _)| phrase.end)).collect();
        let mut counts = list.iter().map(|(_, count)| count);
        for first in (0..list.len()).step_by(PHRASES_AT_ONCE) {
            let edges = &edges[first..=list.len().min(first + PHRASES_AT_ONCE)];
            ids.clear();
            let runs =
                session.encode_phrases(&self.phrases, &list.text, edges, &mut words, &mut ids)?;
            runs.iter()
                .zip(&mut counts)
                .try_for_each(|(run, count)| visit(&ids[run.clone()], count))?;
        }
        Ok(())
    }
}
