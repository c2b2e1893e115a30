//! What each id decodes to: an ordinary token's bytes, or an added token's text.

use std::sync::Arc;

use foldhash::HashMap;

use super::{MAX_VOCAB_SIZE, Stages, Tokens};
use crate::{Error, Result, TokenId};

#[derive(Clone)]
pub(super) struct Spellings {
    ordinary: Arc<Tokens>,
    /// The text of the added tokens, special or not. An ordinary token with the same id wins.
    added: HashMap<TokenId, Box<[u8]>>,
    len: usize,
}

impl Spellings {
    /// Fails if an id is too high, or if a special token has the id of another token.
    pub fn new(ordinary: Arc<Tokens>, stages: &Stages) -> Result<Self> {
        let invalid = |cause: String| Err(Error::Invalid(cause));
        let mut added = HashMap::default();
        for (text, id) in &stages.specials {
            if ordinary.get(*id).is_some_and(|token| token != text.as_bytes()) {
                return invalid(format!("two tokens have the id {id}"));
            }
            added.entry(*id).or_insert_with(|| text.as_bytes().into());
        }
        for token in &stages.added {
            let text = match stages.metaspace {
                Some(_) => token.text.replace(super::pieces::METASPACE, " "),
                None => token.text.clone(),
            };
            added.entry(token.id).or_insert_with(|| text.into_bytes().into());
        }
        let len = added.keys().map(|&id| id as usize + 1).fold(ordinary.len(), usize::max);
        if len > MAX_VOCAB_SIZE {
            let id = len - 1;
            return invalid(format!("the id {id} is too high: ids must be below {MAX_VOCAB_SIZE}"));
        }
        Ok(Self { ordinary, added, len })
    }

    /// The highest id plus one.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Appends what `id` decodes to. None if it is not in use.
    #[inline]
    pub fn append(&self, id: TokenId, bytes: &mut Vec<u8>) -> Option<()> {
        // A copy of a fixed size is one instruction, and needs no branch on the token's length.
        if let Some((padded, len)) = self.ordinary.padded(id) {
            let end = bytes.len() + len;
            bytes.extend_from_slice(padded);
            bytes.truncate(end);
        } else {
            bytes.extend_from_slice(self.get(id)?);
        }
        Some(())
    }

    #[inline]
    pub fn get(&self, id: TokenId) -> Option<&[u8]> {
        self.ordinary.get(id).or_else(|| self.added.get(&id).map(|text| &**text))
    }
}
