//! Cuts phrases where no merge can join them, which leaves a small part of them to train on.
//!
//! A pair's count bounds the count of every later pair across the same gap. So while the merges
//! are at least as frequent as some floor, cutting at every pair below it changes none of them.
//! The fragments repeat far more than the phrases did, and single tokens drop out altogether.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;

use super::corpus::Segment;
use crate::count::{Page, Spill, WordList};
use crate::encode::PhraseEncoder;
use crate::memory::{Pages, prefetch};
use crate::threads::lock;
use crate::{Counter, Result, Splitter, Stop, TokenId};

/// Encoded phrases and their fragments are kept as words that have this many bytes for each id.
const ID_BYTES: usize = 3;
const _: () = assert!(crate::MAX_VOCAB_SIZE <= 1 << (8 * ID_BYTES));

/// Pairs are counted by their hashes, which can only overestimate and so only spare a cut. With
/// this many buckets for each merge, few rare pairs share theirs with a frequent one.
const BUCKETS_FOR_A_MERGE: usize = 64;

/// How many bytes ahead in a list of phrases a pair's bucket is requested from memory.
const LOOKAHEAD: usize = 32 * ID_BYTES;

/// Encoded phrases, and the counts of their pairs.
pub(super) struct Phrases {
    /// By their counter's weight. It stays apart from the counts, which say what really occurs.
    pages: BTreeMap<u64, Vec<Page>>,
    pair_counts: Pages<u64>,
}

impl Phrases {
    /// Encodes pages of phrases, each of which comes with its counter's weight.
    pub fn new(
        pages: Vec<(Page, u64)>,
        encoder: PhraseEncoder,
        merges: usize,
        stop: &Stop,
    ) -> Result<Self> {
        let buckets = merges.saturating_mul(BUCKETS_FOR_A_MERGE).clamp(1 << 10, 1 << 22);
        let buckets = buckets.next_power_of_two();
        let spills = Mutex::new(BTreeMap::<u64, Spill>::new());
        let mut pair_counts = Pages::zeroed(buckets)?;
        let (unread, totals) = (Mutex::new(pages.into_iter()), Mutex::new(&mut *pair_counts));
        let next_page = || lock(&unread).next();
        (0..rayon::current_num_threads()).into_par_iter().try_for_each(|_| {
            let mut counts = Pages::zeroed(buckets)?;
            while let Some((page, weight)) = next_page() {
                let list = encode(&*page.read()?, &encoder, stop)?;
                count_pairs(&list, weight, &mut counts);
                // The ids take about as much room as the text did, and so they go where it was.
                let mut spills = lock(&spills);
                let spill = spills.entry(weight).or_default();
                if matches!(page, Page::InMemory(_)) || spill.write(&list).is_err() {
                    spill.pages.push(Page::InMemory(list.into()));
                }
            }
            let add = |(total, count): (&mut u64, &u64)| *total = total.saturating_add(*count);
            lock(&totals).iter_mut().zip(&*counts).for_each(add);
            Result::<()>::Ok(())
        })?;
        let pages = (lock(&spills).iter_mut())
            .map(|(&weight, spill)| (weight, std::mem::take(&mut spill.pages)))
            .collect();
        Ok(Self { pages, pair_counts })
    }

    /// A count that the last of `merges` merges will probably reach.
    pub fn likely_floor(&self, merges: usize) -> u64 {
        let mut counts = self.pair_counts.to_vec();
        let Some(rank) = counts.len().checked_sub(merges.max(1)) else { return 0 };
        // Merges take occurrences from the pairs beside them, so these counts will fall.
        *counts.select_nth_unstable(rank).1 / 2
    }

    /// Counts what is left of the phrases after cutting them at the pairs below `floor`.
    pub fn fragments(&self, floor: u64, stop: &Stop) -> Result<Vec<Segment<'static>>> {
        let as_bits = |counts: &[u64]| {
            counts.iter().rev().fold(0, |bits, &count| bits << 1 | u64::from(count >= floor))
        };
        let frequent: Vec<_> = self.pair_counts.chunks(64).map(as_bits).collect();
        let mut segments = Vec::new();
        for (&weight, pages) in &self.pages {
            let counter = Counter::new(Splitter::chain(&[])?, rayon::current_num_threads(), 0);
            pages.par_iter().try_for_each(|page| {
                stop.check()?;
                let list = page.read()?;
                let found = cut(&list, &frequent).into_iter();
                counter.add_words(found.map(|(fragment, count)| (&list.text[fragment], count)))
            })?;
            let tables = counter.take_all()?.into_iter();
            segments.extend(tables.map(|table| Segment::owning(table, weight)));
        }
        Ok(segments)
    }
}

/// The phrases that have a pair, as ids and with their counts.
fn encode(texts: &WordList, encoder: &PhraseEncoder, stop: &Stop) -> Result<WordList> {
    let mut list = WordList::with_capacity(texts.len(), texts.text.len());
    encoder.encode_each(texts, stop, |ids, count| {
        if ids.len() > 1 {
            ids.iter().for_each(|id| list.text.extend_from_slice(&id.to_le_bytes()[..ID_BYTES]));
            list.end_word(ids.len() * ID_BYTES, count);
        }
        Ok(())
    })?;
    Ok(list)
}

/// The ids of a fragment.
pub(super) fn ids_of(word: &[u8]) -> impl Iterator<Item = TokenId> {
    let id = |&[low, middle, high]: &[u8; ID_BYTES]| TokenId::from_le_bytes([low, middle, high, 0]);
    word.as_chunks().0.iter().map(id)
}

fn count_pairs(list: &WordList, weight: u64, counts: &mut [u64]) {
    for (phrase, count) in list.iter() {
        let weight = count.saturating_mul(weight);
        for at in pair_starts(phrase) {
            prefetch(&counts[bucket(&list.text, at + LOOKAHEAD, counts.len())]);
            let count = &mut counts[bucket(&list.text, at, counts.len())];
            *count = count.saturating_add(weight);
        }
    }
}

/// The fragments that have a pair, and their counts. `frequent` has a bit for each bucket.
fn cut(list: &WordList, frequent: &[u64]) -> Vec<(Range<usize>, u64)> {
    let (mut fragments, mut found) = (Vec::new(), 0);
    for (phrase, count) in list.iter() {
        fragments.resize(fragments.len().max(found + phrase.len() / ID_BYTES), (0..0, 0));
        let mut start = phrase.start;
        // Every fragment so far is written and only some are kept, which needs no branch.
        for at in pair_starts(phrase.clone()) {
            let bucket = bucket(&list.text, at, frequent.len() * 64);
            let (is_cut, end) = (frequent[bucket / 64] >> (bucket % 64) & 1 == 0, at + ID_BYTES);
            fragments[found] = (start..end, count);
            found += usize::from(is_cut & (start < at));
            start = std::hint::select_unpredictable(is_cut, end, start);
        }
        fragments[found] = (start..phrase.end, count);
        found += usize::from(start + ID_BYTES < phrase.end);
    }
    fragments.truncate(found);
    fragments
}

fn pair_starts(phrase: Range<usize>) -> impl Iterator<Item = usize> {
    (phrase.start..phrase.end - ID_BYTES).step_by(ID_BYTES)
}

/// The bucket of the pair that begins at `at`, out of a power of two.
#[inline(always)]
fn bucket(ids: &[u8], at: usize, buckets: usize) -> usize {
    let Some(&[a, b, c, d, e, f]) = ids.get(at..at + 2 * ID_BYTES) else { return 0 };
    let mixed = u64::from_le_bytes([a, b, c, d, e, f, 0, 0]).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (mixed >> (u64::BITS - buckets.trailing_zeros())) as usize
}

#[cfg(test)]
mod tests {
    use crate::{Batch, Counter, Encoder, Options, Splitter, Stop, TokenId, Trainer};

    fn random_text(random: &mut fastrand::Rng) -> String {
        let words = [" a", " of", " the", " sea", " été", " ab", "a", ",", "\n", " 7", " zebra"];
        // Squaring makes some words far more frequent than others.
        let word = |_| words[(random.f32().powi(2) * words.len() as f32) as usize];
        (0..3000).map(word).collect()
    }

    /// The same phrases under a splitter of words are laid out whole, and are never spilled.
    #[test]
    fn cutting_and_spilling_change_no_merge() {
        let (mut random, stop) = (fastrand::Rng::with_seed(1), Stop::default());
        let words = Splitter::named("nanochat").unwrap();
        for round in 0..60 {
            let batch = Batch::from_strings([random_text(&mut random), random_text(&mut random)]);
            let most_bytes = random.choice([0, 4000, usize::MAX]).unwrap();
            let phrases = Counter::spilling(words.phrases().unwrap(), 2, 0, most_bytes);
            let (first_stage, whole) =
                (Counter::new(words.clone(), 1, 0), Counter::new(words.clone(), 1, 0));
            first_stage.add(&batch, &stop).unwrap();
            for _ in 0..2 {
                phrases.add(&batch, &stop).unwrap();
                phrases.flush().unwrap();
            }
            assert_eq!(phrases.text_bytes().unwrap(), 2 * batch.bytes() as u128);
            assert!(most_bytes > 0 || phrases.size().words == 0);

            let train = |counter, options: &Options| {
                Trainer::default().train(&[(counter, 3)], options, &stop).unwrap()
            };
            let base = train(&first_stage, &Options::new(random.usize(..30)));
            let base = Encoder::from_merges(&base, words.clone()).unwrap();
            let options = Options {
                base: Some(&base),
                first_id: base.size() as TokenId,
                min_frequency: random.choice([1, 1, 40]).unwrap(),
                max_token_bytes: random.choice([usize::MAX, 4, 9]).unwrap(),
                ..Options::new(random.choice([0, 3, 20, 60, 400]).unwrap())
            };
            let from_fragments = train(&phrases, &options);
            phrases.for_each(|phrase, count| whole.add_words([(phrase, count)]).unwrap()).unwrap();
            assert_eq!(phrases.size().words, whole.size().words);
            assert_eq!(from_fragments, train(&whole, &options), "round {round}");
        }
    }
}
