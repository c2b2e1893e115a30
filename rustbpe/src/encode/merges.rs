//! Applies merges to one word: always the pair with the lowest id, and of equals the leftmost.

use super::long_word::{self, Scratch};
use super::pair_table::PairTable;
use crate::{NO_TOKEN, Pair, Result, Stop, TokenId};

/// The token that each pair merges into.
pub(super) struct Merges {
    /// A shortcut for ids below 256, which is how the words of a byte-level vocabulary start.
    small: Vec<TokenId>,
    all: PairTable,
}

impl Merges {
    pub fn new() -> Self {
        Self { small: vec![NO_TOKEN; 1 << 16], all: PairTable::new() }
    }

    pub fn insert(&mut self, pair: Pair, merged: TokenId) {
        if (pair.0 | pair.1) < 256 {
            self.small[(pair.0 << 8 | pair.1) as usize] = merged;
        }
        self.all.insert(pair, merged);
    }

    pub fn iter(&self) -> impl Iterator<Item = (TokenId, Pair)> {
        self.all.iter()
    }

    /// The merged token, or [`NO_TOKEN`], which ranks after every real one.
    #[inline(always)]
    pub fn get(&self, left: TokenId, right: TokenId) -> TokenId {
        if (left | right) < 256 {
            self.small[(left << 8 | right) as usize]
        } else {
            self.all.get(left, right)
        }
    }

    /// Merges `symbols` in place, and returns how many are left at its start.
    pub fn apply(
        &self,
        symbols: &mut [TokenId],
        scratch: &mut Scratch,
        stop: &Stop,
    ) -> Result<usize> {
        // While a bit mask can hold the symbols, scanning for the best pair beats a heap.
        match symbols.len() {
            0..2 => Ok(symbols.len()),
            2..16 => Ok(self.apply_by_scanning::<16>(symbols)),
            16..32 => Ok(self.apply_by_scanning::<32>(symbols)),
            32..64 => Ok(self.apply_by_scanning::<64>(symbols)),
            _ => long_word::merge(self, symbols, scratch, stop),
        }
    }

    fn apply_by_scanning<const MOST: usize>(&self, symbols: &mut [TokenId]) -> usize {
        // A candidate is its merged id and then its index, so the minimum is the one to apply.
        // Signed numbers compare fastest, and the shifts turn `NO_TOKEN` into `NONE`.
        const NONE: i32 = i32::MAX & !0xFF;
        let ranked = |merged: TokenId, at: usize| (merged << 9 >> 1).cast_signed() | at as i32;
        let candidate = |left, right, at| ranked(self.all.get(left, right), at);
        let mut candidates = [NONE; MOST];
        for at in 0..symbols.len() - 1 {
            candidates[at] = ranked(self.get(symbols[at], symbols[at + 1]), at);
        }
        let mut alive = (1_u64 << symbols.len()) - 1;
        loop {
            let best = candidates.iter().fold(NONE, |best, &each| best.min(each));
            if best == NONE {
                break;
            }
            let (merged, at) = ((best >> 8).cast_unsigned(), best as usize & 0xFF);
            let after = |alive: u64| at + 1 + (alive >> (at + 1)).trailing_zeros() as usize;
            let absorbed = after(alive);
            alive ^= 1 << absorbed;
            symbols[at] = merged;
            candidates[absorbed] = NONE;
            candidates[at] =
                symbols.get(after(alive)).map_or(NONE, |&next| candidate(merged, next, at));
            if let Some(previous) =
                (alive & ((1 << at) - 1)).checked_ilog2().map(|bit| bit as usize)
            {
                candidates[previous] = candidate(symbols[previous], merged, previous);
            }
        }
        let len = alive.count_ones() as usize;
        for at in 0..len {
            symbols[at] = symbols[alive.trailing_zeros() as usize];
            alive &= alive - 1;
        }
        len
    }
}
