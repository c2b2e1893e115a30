//! Applies merges to one word: always the pair with the lowest rank, and of equals the leftmost.

use std::ops::Range;

use super::long_word::{self, Scratch};
use super::pair_table::PairTable;
use super::short_word;
use crate::vectors::with_vectors;
use crate::{NO_TOKEN, Pair, Result, Stop, TokenId};

/// A merge's place in the order of merging. Unless merges are listed, it is the id that it makes.
pub(super) type Rank = u32;

/// The rank of a pair that does not merge, which comes after every real one.
pub(super) const NO_RANK: Rank = NO_TOKEN;

/// Runs of symbols that are merged together, which is faster than one by one.
#[derive(Default)]
pub(super) struct Group {
    pub symbols: Vec<TokenId>,
    pub runs: Vec<Range<usize>>,
}

impl Group {
    pub fn clear(&mut self) {
        self.symbols.clear();
        self.runs.clear();
    }

    /// Makes a run of the symbols that `append` appends.
    pub fn push_run(&mut self, append: impl FnOnce(&mut Vec<TokenId>)) {
        let start = self.symbols.len();
        append(&mut self.symbols);
        self.runs.push(start..self.symbols.len());
    }

    pub fn merge(&mut self, merges: &Merges, scratch: &mut Scratch, stop: &Stop) -> Result<()> {
        merges.apply_all(&mut self.symbols, &mut self.runs, scratch, stop)
    }
}

/// The pairs that merge.
pub(super) struct Merges {
    /// A shortcut for ids below 256, which is how the words of a byte-level vocabulary start.
    small: Vec<Rank>,
    all: PairTable,
    /// The token that each rank makes. Empty unless merges are listed.
    made: Vec<TokenId>,
}

impl Merges {
    /// An empty table with room for a merge for each of `tokens`. `listed` is the list's length.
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

    /// How many merges were listed, which is 0 if ids are ranks.
    pub fn listed(&self) -> usize {
        self.made.len()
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
        self.all.get(left, right)
    }

    /// The table, for callers that start a look-up early and finish it later.
    #[inline(always)]
    pub fn table(&self) -> &PairTable {
        &self.all
    }

    /// Like [`rank`](Self::rank), but faster for the pairs that a word starts with.
    #[inline(always)]
    pub fn first_rank(&self, left: TokenId, right: TokenId) -> Rank {
        if (left | right) < 256 {
            self.small[(left << 8 | right) as usize]
        } else {
            self.rank(left, right)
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
            2..16 => Ok(short_word::merge::<16>(self, symbols)),
            16..32 => Ok(short_word::merge::<32>(self, symbols)),
            32..64 => Ok(short_word::merge::<64>(self, symbols)),
            _ => long_word::merge(self, symbols, scratch, stop),
        }
    }

    /// Merges each of the `runs` of `symbols` in place, and shortens its range.
    pub fn apply_all(
        &self,
        symbols: &mut [TokenId],
        runs: &mut [Range<usize>],
        scratch: &mut Scratch,
        stop: &Stop,
    ) -> Result<()> {
        // Shortest first, so that no run is met again once it has shrunk.
        let within =
            |lengths: Range<usize>| move |run: &&mut Range<usize>| lengths.contains(&run.len());
        with_vectors(
            #[inline(always)]
            || {
                short_word::merge_all::<16>(self, symbols, runs.iter_mut().filter(within(2..16)));
                short_word::merge_all::<32>(self, symbols, runs.iter_mut().filter(within(16..32)));
                short_word::merge_all::<64>(self, symbols, runs.iter_mut().filter(within(32..64)));
            },
        );
        for run in runs.iter_mut().filter(within(64..usize::MAX)) {
            run.end = run.start + long_word::merge(self, &mut symbols[run.clone()], scratch, stop)?;
        }
        Ok(())
    }
}
