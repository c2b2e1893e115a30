//! Applies merges to one word: always the pair with the lowest rank, and of equals the leftmost.

use super::long_word::{self, Scratch};
use super::pair_table::PairTable;
use crate::{NO_TOKEN, Pair, Result, Stop, TokenId};

/// A merge's place in the order of merging. Unless merges are listed, it is the id that it makes.
pub(super) type Rank = u32;

/// The rank of a pair that does not merge, which comes after every real one.
pub(super) const NO_RANK: Rank = NO_TOKEN;

/// The pairs that merge.
pub(super) struct Merges {
    /// A shortcut for ids below 256, which is how the words of a byte-level vocabulary start.
    small: Vec<Rank>,
    all: PairTable,
    /// The token that each rank makes. Empty unless merges are listed.
    made: Vec<TokenId>,
}

impl Merges {
    /// Room for a merge for each of so many `tokens`, out of so many that are `listed`.
    pub fn new(tokens: usize, listed: usize) -> Self {
        let all = PairTable::with_capacity(tokens);
        Self { small: vec![NO_RANK; 1 << 16], all, made: vec![NO_TOKEN; listed] }
    }

    pub fn insert(&mut self, pair: Pair, rank: Rank, merged: TokenId) {
        if (pair.0 | pair.1) < 256 {
            self.small[(pair.0 << 8 | pair.1) as usize] = rank;
        }
        self.all.insert(pair, rank);
        if let Some(made) = self.made.get_mut(rank as usize) {
            *made = merged;
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Rank, Pair)> {
        self.all.iter()
    }

    /// The merges whose ranks `keep` accepts.
    pub fn subset(&self, keep: impl Fn(Rank) -> bool) -> Self {
        let kept: Vec<_> = self.iter().filter(|&(rank, _)| keep(rank)).collect();
        let mut subset = Self::new(kept.len(), self.made.len());
        kept.into_iter().for_each(|(rank, pair)| subset.insert(pair, rank, self.made_by(rank)));
        subset
    }

    #[inline(always)]
    pub fn rank(&self, left: TokenId, right: TokenId) -> Rank {
        if (left | right) < 256 {
            self.small[(left << 8 | right) as usize]
        } else {
            self.all.get(left, right)
        }
    }

    #[inline(always)]
    pub fn made_by(&self, rank: Rank) -> TokenId {
        self.made.get(rank as usize).copied().unwrap_or(rank)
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
        // A candidate is its rank and then its index, so the minimum is the one to apply.
        // Signed numbers compare fastest, and the shifts turn `NO_RANK` into `NONE`.
        const NONE: i32 = i32::MAX & !0xFF;
        let ranked = |rank: Rank, at: usize| (rank << 9 >> 1).cast_signed() | at as i32;
        let candidate = |left, right, at| ranked(self.all.get(left, right), at);
        let mut candidates = [NONE; MOST];
        for at in 0..symbols.len() - 1 {
            candidates[at] = ranked(self.rank(symbols[at], symbols[at + 1]), at);
        }
        let mut alive = (1_u64 << symbols.len()) - 1;
        loop {
            let best = candidates.iter().fold(NONE, |best, &each| best.min(each));
            if best == NONE {
                break;
            }
            let (merged, at) = (self.made_by((best >> 8).cast_unsigned()), best as usize & 0xFF);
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
