//! What the merge loop knows of each token, and which pairs it may merge.

use super::Options;
use crate::{Encoder, Error, Pair, Result, TokenId};

#[derive(Clone)]
pub(super) struct Tokens {
    /// Each token's length in slots.
    pub spans: Vec<u32>,
    bytes: Vec<usize>,
    max_bytes: usize,
    /// Where tokens must be whole characters, the bytes of each token that is not.
    partial: Option<Vec<Option<Box<[u8]>>>>,
    /// Where no new token may be all ASCII, whether each starting token is.
    ascii: Vec<bool>,
    pub learned: Vec<Pair>,
}

impl Tokens {
    pub fn new(options: &Options) -> Result<Self> {
        let ids = options.base.map_or(256, Encoder::ordinary_ids);
        let first_id = options.first_id as usize;
        if first_id < ids {
            return Err(Error::Invalid(format!("the id {first_id} is taken")));
        }
        let every_byte: Vec<_> = (0..=u8::MAX).collect();
        let spellings = (0..first_id).map(|id| match options.base {
            Some(base) => base.token(id as TokenId).unwrap_or_default(),
            None => every_byte.get(id..=id).unwrap_or_default(),
        });
        let ascii = spellings.clone().map(<[u8]>::is_ascii);
        Ok(Self {
            ascii: if options.ascii_tokens { Vec::new() } else { ascii.collect() },
            spans: vec![1; first_id],
            bytes: spellings.clone().map(<[u8]>::len).collect(),
            max_bytes: options.max_token_bytes,
            partial: options.whole_characters.then(|| spellings.map(if_partial).collect()),
            learned: Vec::new(),
        })
    }

    pub fn add(&mut self, pair: Pair) -> TokenId {
        let (left, right) = (pair.0 as usize, pair.1 as usize);
        self.spans.push(self.spans[left] + self.spans[right]);
        self.bytes.push(self.pair_bytes(pair));
        if let Some(partial) = &mut self.partial {
            let halves = [left, right].map(|half| partial[half].as_deref().unwrap_or_default());
            partial.push(if_partial(&halves.concat()));
        }
        self.learned.push(pair);
        self.spans.len() as TokenId - 1
    }

    pub fn pair_bytes(&self, (left, right): Pair) -> usize {
        self.bytes[left as usize] + self.bytes[right as usize]
    }

    pub fn may_merge(&self, pair: Pair) -> bool {
        self.pair_bytes(pair) <= self.max_bytes
            && self.keeps_characters_whole(pair)
            && !(self.is_ascii(pair.0) && self.is_ascii(pair.1))
    }

    /// Whether no new token may be all ASCII, and this token is.
    pub fn is_ascii(&self, id: TokenId) -> bool {
        self.ascii.get(id as usize) == Some(&true)
    }

    /// Whether tokens must be whole characters, and this one is not.
    pub fn is_partial(&self, id: TokenId) -> bool {
        self.partial.as_ref().is_some_and(|partial| partial[id as usize].is_some())
    }

    /// The halves of a token that was learned.
    pub fn halves(&self, id: TokenId) -> Option<Pair> {
        let first_learned = self.spans.len() - self.learned.len();
        Some(self.learned[(id as usize).checked_sub(first_learned)?])
    }

    fn keeps_characters_whole(&self, (left, right): Pair) -> bool {
        let Some(partial) = &self.partial else { return true };
        match (&partial[left as usize], &partial[right as usize]) {
            (None, None) => true,
            (Some(left), Some(right)) => match str::from_utf8(&[&**left, right].concat()) {
                Ok(_) => true,
                // The bytes end inside their first character.
                Err(error) => error.valid_up_to() == 0 && error.error_len().is_none(),
            },
            _ => false,
        }
    }
}

fn if_partial(token: &[u8]) -> Option<Box<[u8]>> {
    str::from_utf8(token).is_err().then(|| token.into())
}
