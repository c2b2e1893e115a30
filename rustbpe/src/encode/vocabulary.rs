//! A tokenizer's tokens, and the rules by which a word is spelled in them.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};

use super::Tokens;
use crate::{Error, Pair, Result, TokenId};

/// The model of a tokenizer. The default rules are tiktoken's.
#[derive(Clone, Debug)]
pub struct Vocabulary {
    /// The ordinary tokens.
    pub tokens: Arc<Tokens>,
    /// The only pairs that merge, in the order of merging. Without a list, any two tokens merge
    /// that spell a third, and the lowest id goes first.
    pub listed: Option<Arc<[Pair]>>,
    /// What a word is made of before any merge.
    pub unit: Unit,
    /// How a word becomes tokens.
    pub matching: Matching,
    /// A word that is a token becomes that token, even if no merges lead to it.
    pub whole_words: bool,
    /// What becomes of text that no token spells.
    pub fallback: Fallback,
}

impl Vocabulary {
    /// Byte-level tokens that merge in the order of their ids, as in tiktoken.
    pub fn new(tokens: impl Into<Arc<Tokens>>) -> Self {
        Self {
            tokens: tokens.into(),
            listed: None,
            unit: Unit::Byte,
            matching: Matching::Merges,
            whole_words: true,
            fallback: Fallback::default(),
        }
    }

    /// The tokens that words are made of: not the empty ones, nor the fallback bytes.
    pub(super) fn ordinary(&self) -> impl Iterator<Item = (TokenId, &[u8])> {
        let fallback = |byte: u8| self.fallback.bytes.get(usize::from(byte)).copied().flatten();
        (0..).zip(self.tokens.iter()).filter_map(move |(id, token)| match token? {
            [] => None,
            &[byte] if fallback(byte) == Some(id) => None,
            token => Some((id, token)),
        })
    }

    /// Fails if a token is given twice or, where the unit is a character, is a part of one.
    pub(super) fn check_tokens(&self) -> Result<()> {
        let mut ids = HashMap::with_capacity(self.tokens.len());
        for (id, token) in self.ordinary() {
            if let Some(first) = ids.insert(token, id) {
                return Err(Error::Invalid(format!("ids {first} and {id} are the same token")));
            }
            if self.unit == Unit::Char && str::from_utf8(token).is_err() {
                return Err(Error::Invalid(format!("token {id} is not whole characters")));
            }
        }
        Ok(())
    }
}

/// The smallest pieces of a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// Bytes of UTF-8.
    Byte,
    /// Code points.
    Char,
}

/// How a word is spelled in tokens.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Matching {
    /// By merging its units.
    Merges,
    /// By taking the longest token that begins the rest.
    Longest,
}

/// What stands in for a byte or a character that no token spells. None of it is ever merged.
#[derive(Clone, Debug, Default)]
pub struct Fallback {
    /// The first choice: for each value of a byte, a token that is used only here.
    pub bytes: Vec<Option<TokenId>>,
    /// The last resort, for text that has no token and no stand-in for each of its bytes.
    pub unknown: Unknown,
}

/// What to do with text that cannot be spelled at all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unknown {
    /// Return an error.
    #[default]
    Fail,
    /// Give this token for each byte or character.
    Each(TokenId),
    /// Give this token once for a run of them.
    Fused(TokenId),
}
