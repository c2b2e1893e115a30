//! Chooses several merges at once, and exactly those that one at a time would choose.
//!
//! Merging `a b` lowers the counts of only the pairs `x a` and `b y`, and each pair that it makes
//! ranks after the one of those that it came from. So the next pairs in order still win in turn,
//! up to the first that ends in an earlier one's left token or begins with an earlier one's right.

use super::Merge;
use super::corpus::{Corpus, Place};
use super::pairs::Pairs;
use super::tokens::Tokens;
use crate::{Pair, TokenId};

/// Longer rounds are rare, and looking for a conflict takes time that grows with the round.
const MOST_MERGES: usize = 128;

/// A round ends once it has this many places, since what it finds there is held until its end.
const ENOUGH_PLACES: usize = 1 << 18;

/// A merge that has been chosen and not yet carried out.
pub(super) struct Chosen {
    pub merge: Merge,
    /// The new token.
    pub id: TokenId,
    pub places: Box<[Place]>,
}

/// Chooses the merges of each round.
pub(super) struct Chooser<F> {
    min_occurrences: u64,
    /// Whether a pair that wins must be passed over.
    is_refused: F,
    /// A refused pair is no longer there to end a round, so after one the merges go singly.
    any_refused: bool,
}

impl<F: Fn(Pair, &Tokens) -> bool> Chooser<F> {
    pub fn new(min_occurrences: u64, is_refused: F) -> Self {
        Self { min_occurrences, is_refused, any_refused: false }
    }

    /// Takes up to `most` merges out of `pairs`, and adds their tokens. None only if none is left.
    pub fn next_round(
        &mut self,
        pairs: &mut Pairs,
        corpus: &mut Corpus,
        most: usize,
    ) -> Vec<Chosen> {
        let (mut round, mut places_in_all) = (Vec::<Chosen>::new(), 0);
        while let Some(merge @ Merge { pair: (left, right), .. }) = pairs.most_frequent() {
            let conflicts = |Chosen { merge: earlier, .. }: &Chosen| {
                earlier.pair.0 == right || earlier.pair.1 == left
            };
            if round.iter().any(conflicts) {
                break;
            }
            let places = pairs.pop(merge.pair);
            // This pair need not stay to end a round: the pairs made from it are no less rare.
            if !corpus.occurs_at_least(self.min_occurrences, merge, &places) {
                continue;
            }
            let tokens = &mut corpus.tokens;
            if (self.is_refused)(merge.pair, tokens) {
                self.any_refused = true;
                if round.is_empty() {
                    continue;
                }
                break;
            }
            places_in_all += places.len();
            round.push(Chosen { merge, id: tokens.add(merge.pair), places });

            // The pairs that `a a` makes come from itself. Those that half a character or an ASCII
            // token makes may come from pairs that could not merge. Neither kind has a pair in line
            // to end the round.
            let is_limited =
                tokens.is_partial(left) || tokens.is_ascii(left) || tokens.is_ascii(right);
            let stands_last = left == right || is_limited || self.any_refused;
            if stands_last || round.len() == most.min(MOST_MERGES) || places_in_all > ENOUGH_PLACES
            {
                break;
            }
        }
        round
    }
}
