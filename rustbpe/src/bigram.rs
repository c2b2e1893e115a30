//! A bigram model over token ids, whose bits on held-out text are a second opinion on a tokenizer.
//!
//! The model is Chen and Goodman's interpolated modified Kneser-Ney of order 2. Its lower order
//! uses continuation counts, and below that lies a uniform distribution over every id.

use foldhash::fast::FixedState;
use hashbrown::HashMap;

use crate::{Error, Pair, Result, TokenId};

/// How often a pair of tokens occurs in the documents that fit the model, and in those it scores.
#[derive(Clone, Copy, Default)]
struct Occurrences {
    fitted: u32,
    scored: u32,
}

/// Counts of neighbouring tokens. They are enough both to fit the model and to score it.
pub struct Bigrams {
    vocab_size: TokenId,
    /// The hasher is fixed so that the bits are always added up in the same order.
    pairs: HashMap<Pair, Occurrences, FixedState>,
}

impl Bigrams {
    /// Empty counts for the ids below `vocab_size`.
    pub fn new(vocab_size: TokenId) -> Self {
        Self { vocab_size, pairs: HashMap::default() }
    }

    /// Counts one document, which is either scored or used to fit the model.
    pub fn add(
        &mut self,
        document: impl IntoIterator<Item = TokenId>,
        is_scored: bool,
    ) -> Result<()> {
        // A document starts from a context of its own, which is the first number that is no id.
        let mut context = self.vocab_size;
        for id in document {
            if id >= self.vocab_size {
                return Err(Error::UnknownId(id));
            }
            let occurrences = self.pairs.entry((context, id)).or_default();
            let count = if is_scored { &mut occurrences.scored } else { &mut occurrences.fitted };
            *count = count.saturating_add(1);
            context = id;
        }
        Ok(())
    }

    /// How often each id occurs in all the documents.
    pub fn uses(&self) -> Vec<u64> {
        let mut uses = vec![0; self.vocab_size as usize];
        for (&(_, id), each) in &self.pairs {
            uses[id as usize] += u64::from(each.fitted) + u64::from(each.scored);
        }
        uses
    }

    /// The bits that the fitted model needs for the scored documents.
    pub fn bits(&self) -> f64 {
        let size = self.vocab_size as usize;
        let fitted = || self.pairs.iter().filter(|(_, each)| each.fitted > 0);

        let pair_discounts = Discounts::of(fitted().map(|(_, each)| each.fitted));
        let mut contexts = vec![Distribution::default(); size + 1];
        let mut continuations = vec![0; size];
        for (&(context, id), each) in fitted() {
            contexts[context as usize].add(each.fitted, &pair_discounts);
            continuations[id as usize] += 1;
        }

        let single_discounts = Discounts::of(continuations.iter().copied());
        let mut singles = Distribution::default();
        continuations.iter().for_each(|&count| singles.add(count, &single_discounts));

        let uniform = 1.0 / size as f64;
        let scored = self.pairs.iter().filter(|(_, each)| each.scored > 0);
        scored
            .map(|(&(context, id), each)| {
                let single =
                    singles.probability(continuations[id as usize], &single_discounts, uniform);
                let pair =
                    contexts[context as usize].probability(each.fitted, &pair_discounts, single);
                -f64::from(each.scored) * pair.log2()
            })
            .sum()
    }
}

/// What is taken from a count of one, of two, and of three or more.
struct Discounts([f64; 3]);

impl Discounts {
    /// For text so small or so regular that the estimates are out of range.
    const FALLBACK: Self = Self([0.5, 1.0, 1.5]);

    /// Estimates the discounts from how many of the counts are 1, 2, 3 and 4.
    fn of(counts: impl Iterator<Item = u32>) -> Self {
        let mut having = [0.0; 5];
        counts.filter(|&count| count <= 4).for_each(|count| having[count as usize] += 1.0);
        let scale = having[1] / (having[1] + 2.0 * having[2]);
        let estimate = |count: usize| {
            let whole = count as f64;
            let discount = whole - (whole + 1.0) * scale * having[count + 1] / having[count];
            (discount > 0.0 && discount <= whole).then_some(discount)
        };
        match [1, 2, 3].map(estimate) {
            [Some(one), Some(two), Some(more)] => Self([one, two, more]),
            _ => Self::FALLBACK,
        }
    }

    fn for_count(&self, count: u32) -> f64 {
        if count == 0 { 0.0 } else { self.0[count.min(3) as usize - 1] }
    }
}

/// The sums over all the tokens that follow one context.
#[derive(Clone, Copy, Default)]
struct Distribution {
    total: f64,
    /// The sum of the discounts, which the lower order shares out.
    discounted: f64,
}

impl Distribution {
    fn add(&mut self, count: u32, discounts: &Discounts) {
        self.total += f64::from(count);
        self.discounted += discounts.for_count(count);
    }

    /// The probability of a token that has this count here, and `lower` in the order below.
    fn probability(&self, count: u32, discounts: &Discounts, lower: f64) -> f64 {
        if self.total == 0.0 {
            return lower;
        }
        (f64::from(count) - discounts.for_count(count) + self.discounted * lower) / self.total
    }
}
