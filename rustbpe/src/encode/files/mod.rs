//! Reads the large parts of tokenizers' files, the tokens and the merges, into [`Tokens`].
//!
//! Everything else in those files is small, and is left to Python. An id is checked before any
//! table is sized by it, so a damaged file takes memory only in proportion to its own size.

mod json;
mod native;
mod ranks;
mod spelled;

use std::ops::Range;

pub use json::json_fields;
pub use native::{read_entries, read_pairs, write_entries};
pub use ranks::read_ranks;
pub use spelled::{SpelledTokens, Spelling};

use super::{MAX_VOCAB_SIZE, Tokens};
use crate::TokenId;

/// Why a file's tokens cannot be used.
#[derive(Debug, PartialEq, Eq)]
pub enum FileFault {
    /// The file is not what its format requires. The text completes "Cannot read FILE: ".
    Damaged(String),
    /// The file is sound, but its ids cannot be reproduced. The text completes "It has ".
    Unsupported(String),
    /// An id that is not below [`MAX_VOCAB_SIZE`].
    IdTooHigh(u64),
}

type Result<T> = std::result::Result<T, FileFault>;

fn damaged<T>(fault: impl Into<String>) -> Result<T> {
    Err(FileFault::Damaged(fault.into()))
}

fn checked_id(number: i64) -> Result<TokenId> {
    match u64::try_from(number) {
        Ok(id) if id < MAX_VOCAB_SIZE as u64 => Ok(id as TokenId),
        Ok(id) => Err(FileFault::IdTooHigh(id)),
        Err(_) => damaged(format!("{number} is not an id")),
    }
}

/// Tokens as a file gives them, with their ids in any order.
#[derive(Default)]
struct Unordered {
    bytes: Vec<u8>,
    /// For each id, where its token is in `bytes`.
    places: Vec<Option<Range<usize>>>,
}

impl Unordered {
    /// Gives `id` the token that `write` appends.
    fn insert(
        &mut self,
        id: TokenId,
        write: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let start = self.bytes.len();
        write(&mut self.bytes)?;
        self.places.resize(self.places.len().max(id as usize + 1), None);
        match self.places[id as usize].replace(start..self.bytes.len()) {
            Some(_) => damaged(format!("two tokens have the id {id}")),
            None => Ok(()),
        }
    }

    fn in_order(self) -> Tokens {
        self.places.into_iter().map(|place| Some(&self.bytes[place?])).collect()
    }
}
