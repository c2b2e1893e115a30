//! Encodes the phrases that superwords are learned from.

use std::sync::Arc;

use super::cache::Cache;
use super::phrases::Phrases;
use super::text::{Session, Workspace};
use super::{Encoder, Scratch};
use crate::count::WordList;
use crate::split::scan::Gatherer;
use crate::{Result, Stop, TokenId};

/// Room for the words of the phrases.
const CACHE_BYTES: usize = 96 << 20;

/// Gives the ids that [`Encoder::encode_word`] gives, by way of a cache of the words in a phrase.
pub(crate) struct PhraseEncoder {
    base: Encoder,
    phrases: Arc<Phrases>,
}

impl PhraseEncoder {
    /// None unless every byte is a token and words are merged.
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
        let (mut ids, mut scratch) = (self.encode_words(list, stop)?, Scratch::default());
        let has_late_merges = self.phrases.late.iter().next().is_some();
        let mut rest = &mut ids[..];
        for (phrase, count) in list.iter() {
            let mut unspelled = phrase.len();
            let spells_more = |&&id: &&TokenId| {
                unspelled -= self.base.token(id).map_or(0, <[u8]>::len);
                unspelled > 0
            };
            let ids;
            (ids, rest) = rest.split_at_mut(rest.iter().take_while(spells_more).count() + 1);
            if let Some(id) = self.base.model.whole_word(&list.text[phrase]) {
                visit(&[id], count)?;
            } else if has_late_merges {
                let len = self.phrases.late.apply(ids, &mut scratch, stop)?;
                visit(&ids[..len], count)?;
            } else {
                visit(ids, count)?;
            }
        }
        Ok(())
    }

    /// The ids of all the phrases' words, end to end. One phrase has too few words to hide the
    /// cache's misses behind each other.
    fn encode_words(&self, list: &WordList, stop: &Stop) -> Result<Vec<TokenId>> {
        let mut session = Session::new(&self.base, &self.base.cache, stop)?;
        let (mut workspace, mut ids) = (Workspace::new(), Vec::with_capacity(list.text.len() / 3));
        let mut encode =
            |edges: &[usize]| session.encode_between(&list.text, edges, &mut workspace, &mut ids);
        let (mut gathered, mut edges) = ([0; _], [0; _]);
        let mut words = Gatherer::new(&mut gathered, &mut encode);
        for (phrase, _) in list.iter() {
            self.phrases.words.bridges.scan(&list.text, phrase, &mut edges, |edges| {
                edges.windows(2).try_for_each(|word| words.push(word[0], word[1]))
            })?;
        }
        words.flush()?;
        Ok(ids)
    }
}
