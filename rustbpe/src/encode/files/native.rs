//! The two long lists of `toktui.json`: `tokens` and `listed_merges`.

use super::json::{ListFault, TextOrPair, for_each_entry};
use super::{FileFault, MAX_VOCAB_SIZE, Result, Tokens, damaged};
use crate::{Pair, TokenId};

/// A limit on the tokens' total length. Each entry can double a token, so forty could ask for 1 TB.
const MOST_BYTES: u64 = 1 << 32;

/// Reads `tokens`, which has for each id the token in hex, the ids of its two halves, or null.
pub fn read_entries(json: &[u8]) -> Result<Tokens> {
    let fault = |id| format!("token {id} is neither hex nor the ids of two earlier tokens");

    // The tokens are measured before any is spelled out, so that too large a file takes no memory.
    let (mut entries, mut lengths) = (Vec::new(), Vec::<Option<u64>>::new());
    for_each_entry(json, |entry: Option<TextOrPair<TokenId>>| {
        let length_of = |id: TokenId| *lengths.get(id as usize)?;
        lengths.push(match &entry {
            None => None,
            Some(TextOrPair::Text(hex)) => Some(hex.0.len() as u64 / 2),
            Some(TextOrPair::Pair(left, right)) => {
                Some(length_of(*left)?.saturating_add(length_of(*right)?))
            }
        });
        entries.push(entry);
        Some(())
    })
    .map_err(|error| match error {
        ListFault::NotAList => FileFault::Damaged("\"tokens\" is not a list".into()),
        ListFault::Entry(id) => FileFault::Damaged(fault(id)),
        ListFault::TooLong => FileFault::IdTooHigh(MAX_VOCAB_SIZE as u64),
    })?;
    let total = lengths.into_iter().flatten().fold(0, u64::saturating_add);
    if total > MOST_BYTES {
        return damaged("its tokens add up to more than 4 GiB");
    }
    let (mut tokens, mut bytes) = (Tokens::default(), Vec::new());
    if !tokens.try_reserve(total as usize) {
        return damaged(format!("its tokens add up to {total} bytes, and memory cannot hold them"));
    }

    entries.truncate(entries.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
    for (id, entry) in entries.into_iter().enumerate() {
        let pushed = match entry {
            None => {
                tokens.push(None);
                Some(())
            }
            Some(TextOrPair::Text(hex)) => {
                bytes.resize(hex.0.len() / 2, 0);
                hex::decode_to_slice(&*hex.0, &mut bytes).ok().map(|()| tokens.push(Some(&bytes)))
            }
            Some(TextOrPair::Pair(left, right)) => tokens.push_merge((left, right)),
        };
        pushed.ok_or_else(|| FileFault::Damaged(fault(id)))?;
    }
    Ok(tokens)
}

/// The JSON that [`read_entries`] reads. Halves keep it small however long the tokens are.
pub fn write_entries(tokens: &Tokens) -> String {
    let entry = |(id, token): (TokenId, Option<&[u8]>)| match (token, tokens.halves_of(id)) {
        (None, _) => "null".into(),
        (_, Some((left, right))) if left.max(right) < id => format!("[{left},{right}]"),
        (Some(token), _) => format!("\"{}\"", hex::encode(token)),
    };
    format!("[{}]", (0..).zip(tokens.iter()).map(entry).collect::<Vec<_>>().join(","))
}

/// Reads `listed_merges`, which has the ids of two of the `tokens` for each merge.
pub fn read_pairs(json: &[u8], tokens: &Tokens) -> Result<Vec<Pair>> {
    let mut pairs = Vec::new();
    let read = for_each_entry(json, |pair: Pair| {
        pairs.push(pair);
        Some(())
    });
    read.or_else(|_| damaged("\"listed_merges\" is invalid"))?;
    let mut halves = pairs.iter().flat_map(|&(left, right)| [left, right]);
    match halves.find(|&id| tokens.get(id).is_none()) {
        Some(id) => damaged(format!("a merge needs token {id}, which it does not have")),
        None => Ok(pairs),
    }
}
