//! Merges short words, several at a time.
//!
//! Each merge must wait for the ranks of the pairs that the last one formed, and those mostly come
//! from main memory. So words take turns: all of them merge once, and then all look up their new
//! pairs, which the processor does side by side.

use std::ops::Range;

use super::merges::{Merges, Rank};
use super::pair_table::Request;
use crate::{NO_TOKEN, TokenId};

/// How many words take turns. Each has two look-ups under way.
const WORDS_AT_ONCE: usize = 12;

/// A pair's rank and then its index, so that the lowest is the one to merge. Signed numbers
/// compare fastest.
type Candidate = i32;

/// What [`candidate`] makes of a pair that does not merge, at index 0.
const NO_CANDIDATE: Candidate = i32::MAX & !0xFF;

/// Merges each run of fewer than `MOST` symbols in place, and shortens its range.
#[inline(always)]
pub(super) fn merge_all<'a, const MOST: usize>(
    merges: &Merges,
    symbols: &mut [TokenId],
    mut runs: impl Iterator<Item = &'a mut Range<usize>>,
) {
    let mut words = Vec::new();
    loop {
        while words.len() < WORDS_AT_ONCE
            && let Some(run) = runs.next()
        {
            words.push((Word::<MOST>::new(merges, &symbols[run.clone()]), run));
        }
        if words.is_empty() {
            return;
        }
        for index in (0..words.len()).rev() {
            let (word, run) = &mut words[index];
            if !word.merge_best(merges) {
                run.end = run.start + word.write(&mut symbols[run.start..]);
                words.swap_remove(index);
            }
        }
        for (word, _) in &mut words {
            word.rank_new_pairs(merges);
        }
    }
}

/// Merges fewer than `MOST` symbols in place, and returns how many are left at their start.
pub(super) fn merge<const MOST: usize>(merges: &Merges, symbols: &mut [TokenId]) -> usize {
    let mut word = Word::<MOST>::new(merges, symbols);
    while word.merge_best(merges) {
        word.rank_new_pairs(merges);
    }
    word.write(symbols)
}

struct Word<const MOST: usize> {
    /// Padded with [`NO_TOKEN`], which stands in for the neighbours that the word's ends lack.
    symbols: [TokenId; MOST],
    candidates: [Candidate; MOST],
    /// A bit for each symbol that has not been absorbed, and for the padding's first.
    alive: u64,
    /// The two pairs that the last merge formed, each after its index.
    new_pairs: [(usize, Request); 2],
}

impl<const MOST: usize> Word<MOST> {
    #[inline(always)]
    fn new(merges: &Merges, symbols: &[TokenId]) -> Self {
        let mut word = Self {
            symbols: [NO_TOKEN; MOST],
            candidates: [NO_CANDIDATE; MOST],
            alive: u64::MAX >> (63 - symbols.len()),
            new_pairs: Default::default(),
        };
        word.symbols[..symbols.len()].copy_from_slice(symbols);
        for (at, pair) in symbols.windows(2).enumerate() {
            word.candidates[at] = candidate(merges.first_rank(pair[0], pair[1]), at);
        }
        word
    }

    /// Merges once, and requests the ranks of the new pairs. Returns false if no pair merges.
    #[inline(always)]
    fn merge_best(&mut self, merges: &Merges) -> bool {
        let best = self.candidates.iter().fold(NO_CANDIDATE, |best, &each| best.min(each));
        if best == NO_CANDIDATE {
            return false;
        }
        let at = best as usize % MOST;
        let after = |alive: u64| (at + 1 + (alive >> (at + 1)).trailing_zeros() as usize) % MOST;
        let absorbed = after(self.alive);
        self.alive ^= 1 << absorbed;
        self.candidates[absorbed] = NO_CANDIDATE;
        self.symbols[at] = merges.made_by((best >> 8).cast_unsigned());
        // With nothing before it, this wraps around to the padding's last.
        let before = 63_usize.wrapping_sub((self.alive & ((1 << at) - 1)).leading_zeros() as usize);
        let (before, after, symbols) = (before % MOST, after(self.alive), &self.symbols);
        self.new_pairs = [
            (before, merges.table().request(symbols[before], symbols[at])),
            (at, merges.table().request(symbols[at], symbols[after])),
        ];
        true
    }

    #[inline(always)]
    fn rank_new_pairs(&mut self, merges: &Merges) {
        for (at, request) in self.new_pairs {
            self.candidates[at % MOST] = candidate(merges.table().answer(request), at);
        }
    }

    /// Writes the symbols that are left, and returns their number.
    #[inline(always)]
    fn write(&self, symbols: &mut [TokenId]) -> usize {
        let (len, mut alive) = (self.alive.count_ones() as usize - 1, self.alive);
        for symbol in &mut symbols[..len] {
            *symbol = self.symbols[alive.trailing_zeros() as usize % MOST];
            alive &= alive - 1;
        }
        len
    }
}

#[inline(always)]
fn candidate(rank: Rank, at: usize) -> Candidate {
    (rank << 9 >> 1).cast_signed() | at as i32
}
