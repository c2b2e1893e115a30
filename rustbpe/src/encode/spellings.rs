//! The bytes of every id.

use foldhash::HashSet;

use super::{MAX_VOCAB_SIZE, Stages, Vocabulary};
use crate::{Error, Result, TokenId};

#[derive(Clone)]
pub(super) struct Spellings {
    /// Every id's bytes, end to end.
    bytes: Vec<u8>,
    ends: Vec<usize>,
    /// The ids that have no bytes and yet are in use, ascending.
    empty: Vec<TokenId>,
}

impl Spellings {
    /// Fails if an id is too high, or if two tokens have the same id or the same bytes.
    pub fn new(vocabulary: &Vocabulary, stages: &Stages) -> Result<Self> {
        let invalid = |cause: String| Err(Error::Invalid(cause));
        let special_ids = vocabulary.specials.iter().map(|&(_, id)| id);
        let named_ids = special_ids.chain(stages.added.iter().map(|added| added.id));
        let size = named_ids.map(|id| id as usize + 1).fold(vocabulary.tokens.len(), usize::max);
        if size > MAX_VOCAB_SIZE {
            let id = size - 1;
            return invalid(format!("the id {id} is too high: ids must be below {MAX_VOCAB_SIZE}"));
        }
        let mut seen = HashSet::with_capacity_and_hasher(size, Default::default());
        if let Some((id, _)) = vocabulary.ordinary(stages).find(|(_, token)| !seen.insert(*token)) {
            return invalid(format!("token {id} repeats an earlier one"));
        }

        let mut by_id = vocabulary.tokens.clone();
        by_id.resize(size, None);
        for &(text, id) in &vocabulary.specials {
            let ordinary = vocabulary.tokens.get(id as usize).copied().flatten();
            if ordinary.is_some_and(|token| token != text.as_bytes()) {
                return invalid(format!("two tokens have the id {id}"));
            }
            by_id[id as usize].get_or_insert(text.as_bytes());
        }
        let decoded = |text: &str| match stages.metaspace {
            Some(_) => text.replace(super::pieces::METASPACE, " "),
            None => text.to_owned(),
        };
        let added: Vec<_> =
            stages.added.iter().map(|each| (each.id, decoded(&each.text))).collect();
        for (id, text) in &added {
            by_id[*id as usize].get_or_insert(text.as_bytes());
        }

        let mut spellings = Self { bytes: Vec::new(), ends: vec![0], empty: Vec::new() };
        for (id, token) in (0..).zip(by_id) {
            spellings.bytes.extend_from_slice(token.unwrap_or_default());
            spellings.ends.push(spellings.bytes.len());
            spellings.empty.extend(token.is_some_and(<[u8]>::is_empty).then_some(id));
        }
        Ok(spellings)
    }

    /// The highest id plus one.
    pub fn len(&self) -> usize {
        self.ends.len() - 1
    }

    #[inline]
    pub fn get(&self, id: TokenId) -> Option<&[u8]> {
        let &[start, end] = self.ends.get(id as usize..)?.first_chunk()?;
        (start < end || self.empty.binary_search(&id).is_ok()).then(|| &self.bytes[start..end])
    }
}
