//! The merge loop.
//!
//! The words lie end to end in one array ([`corpus`]). Each pair has its count and the list of
//! places where it stands ([`pairs`]), so a merge visits those places only ([`sweep`]), and the
//! whole run is linear in the length of the distinct words. Merges that cannot affect each other
//! are carried out together ([`round`]), which gives the threads enough to share.
//!
//! A pair's count can only fall once the merge that created it is over. So pairs below a *floor*
//! are not tracked at all, which leaves out most of them. If the tracked pairs run out, the
//! array is indexed again with a lower floor: a wrong floor costs time, never exactness.
//!
//! Phrases are too many to lay out, so the same idea first cuts them into [`fragments`].

mod corpus;
mod fragments;
mod index;
mod neighbours;
mod pairs;
mod round;
mod settle;
mod sweep;
mod tokens;

use std::sync::Mutex;
use std::time::{Duration, Instant};

use corpus::{Corpus, Segment, Symbols};
use fragments::Phrases;
use round::Chooser;
use sweep::Sweeper;
use tokens::Tokens;

use crate::encode::PhraseEncoder;
use crate::threads::{in_parallel, lock, or_all_cores};
use crate::{Counter, Encoder, Error, Pair, Result, Stop, TokenId};

/// Indexing and sweeping wait on memory, and gain nothing from more threads than this.
const MOST_LANES: usize = 16;

/// A new token: the pair that it replaces, and how often that pair occurred.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Merge {
    /// The ids of its two halves.
    pub pair: Pair,
    /// Overlapping occurrences count: `aaa` holds `aa` twice.
    pub frequency: u64,
}

/// What to learn.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    /// The most merges to learn.
    pub merges: usize,
    /// Stop when no pair is this frequent, with the counters' weights applied.
    pub min_frequency: u64,
    /// Merge no pair that occurs less often than this, whatever the counters' weights.
    pub min_occurrences: u64,
    /// Make no token longer than this.
    pub max_token_bytes: usize,
    /// Make only tokens that are whole characters or the beginning of one character, so that a
    /// space never joins half a character.
    pub whole_characters: bool,
    /// Whether a new token may be all ASCII. If not, ASCII text keeps the ids that `base` gives.
    pub ascii_tokens: bool,
    /// Start from the words as this encodes them, rather than from bytes.
    pub base: Option<&'a Encoder>,
    /// The id of the first new token.
    pub first_id: TokenId,
    /// 0 for one a core. The result does not depend on it.
    pub threads: usize,
    /// Empty the counters as they are read, to save memory.
    pub release: bool,
}

impl Options<'_> {
    /// Plain byte-level training of `merges` merges.
    pub fn new(merges: usize) -> Self {
        Self {
            merges,
            min_frequency: 1,
            min_occurrences: 1,
            max_token_bytes: usize::MAX,
            whole_characters: false,
            ascii_tokens: true,
            base: None,
            first_id: 256,
            threads: 0,
            release: false,
        }
    }
}

/// What a [`Trainer`] is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    /// It has not begun.
    #[default]
    Waiting,
    /// It is laying out the words and finding their pairs.
    Indexing,
    /// It is learning merges.
    Merging,
    /// It has learned all that it will.
    Done,
}

/// Runs the merge loop, while other threads watch.
#[derive(Default)]
pub struct Trainer(Mutex<Progress>);

#[derive(Default)]
struct Progress {
    phase: Phase,
    merges: Vec<Merge>,
    indexing: Duration,
    merging: Duration,
}

impl Trainer {
    /// Learns merges from counters, each multiplied by its weight. The most frequent pair wins,
    /// and of equals the one with the smallest ids. Returns fewer if the pairs run out.
    pub fn train(
        &self,
        counts: &[(&Counter, u64)],
        options: &Options,
        stop: &Stop,
    ) -> Result<Vec<Merge>> {
        let tokens = Tokens::new(options)?;
        let began = Instant::now();
        *lock(&self.0) = Progress { phase: Phase::Indexing, ..Progress::default() };
        let lanes = or_all_cores(options.threads).min(MOST_LANES);
        let counts = in_locking_order(counts)?;
        // A pair that occurs often enough has at least this weighted count.
        let lightest = counts.iter().map(|&(_, weight)| weight).min().unwrap_or(1);
        let least = options.min_occurrences.saturating_mul(lightest);
        let options = &Options { min_frequency: options.min_frequency.max(least), ..*options };
        let has_phrases = counts.iter().all(|(counter, _)| counter.splitter().has_phrases());
        if let Some(encoder) = options.base.filter(|_| has_phrases).and_then(PhraseEncoder::new) {
            let mut pages = Vec::new();
            for (counter, weight) in counts {
                pages
                    .extend(counter.pages(options.release)?.into_iter().map(|page| (page, weight)));
            }
            in_parallel(lanes, || {
                let phrases = Phrases::new(pages, encoder, options.merges, stop)?;
                self.learn_from_phrases(&phrases, options, &tokens, began, stop)
            })?;
        } else {
            let corpus = lay_out(&counts, options, tokens, stop)?;
            in_parallel(lanes, || self.learn(corpus, options, began, stop))?;
        }

        let mut progress = lock(&self.0);
        (progress.phase, progress.merging) = (Phase::Done, began.elapsed() - progress.indexing);
        Ok(progress.merges.clone())
    }

    /// What it is doing now.
    pub fn phase(&self) -> Phase {
        lock(&self.0).phase
    }

    /// How many merges it has learned so far.
    pub fn merges_done(&self) -> usize {
        lock(&self.0).merges.len()
    }

    /// The merges so far, from the one with index `start`.
    pub fn merges_from(&self, start: usize) -> Vec<Merge> {
        lock(&self.0).merges.get(start..).unwrap_or_default().to_vec()
    }

    /// The time that it spent indexing and merging.
    pub fn durations(&self) -> (Duration, Duration) {
        let progress = lock(&self.0);
        (progress.indexing, progress.merging)
    }

    fn learn_from_phrases(
        &self,
        phrases: &Phrases,
        options: &Options,
        tokens: &Tokens,
        began: Instant,
        stop: &Stop,
    ) -> Result<()> {
        let lowest_floor = options.min_frequency.max(1);
        let mut floor = phrases.likely_floor(options.merges).max(lowest_floor);
        loop {
            let segments = phrases.fragments(floor, stop)?;
            let corpus = Corpus::new(segments, tokens.clone(), Symbols::Fragments, stop)?;
            self.learn(corpus, &Options { min_frequency: floor, ..*options }, began, stop)?;
            if self.merges_done() == options.merges || floor == lowest_floor {
                return Ok(());
            }
            floor = (floor / 4).max(lowest_floor);
        }
    }

    /// Learns from the first merge on. Those that an earlier attempt published come out the same.
    fn learn(
        &self,
        mut corpus: Corpus,
        options: &Options,
        began: Instant,
        stop: &Stop,
    ) -> Result<()> {
        let lowest_floor = options.min_frequency.max(1);
        let mut floor = corpus.likely_floor(options.merges).max(lowest_floor);
        let mut sweeper = Sweeper::new(&corpus);
        let mut pairs = index::find_pairs(&corpus, floor, stop)?;
        {
            let mut progress = lock(&self.0);
            (progress.phase, progress.indexing) = (Phase::Merging, began.elapsed());
        }
        let mut chooser = Chooser::new(options.min_occurrences, |pair, tokens: &Tokens| {
            options.base.is_some_and(|base| respells_a_base_token(pair, tokens, base))
        });
        while let left @ 1.. = options.merges - corpus.tokens.learned.len() {
            stop.check()?;
            let round = chooser.next_round(&mut pairs, &mut corpus, left);
            if round.is_empty() {
                if floor == lowest_floor {
                    break;
                }
                floor = (floor / 4).max(lowest_floor);
                pairs = index::find_pairs(&corpus, floor, stop)?;
                continue;
            }
            sweeper.merge(&mut corpus, &mut pairs, &round);
            let published = &mut lock(&self.0).merges;
            let known = published.len() - (options.merges - left);
            published.extend(round.iter().skip(known).map(|chosen| chosen.merge));
        }
        Ok(())
    }
}

/// The counters that have a weight, in one order for every caller, so that two trainings cannot
/// each hold what the other needs.
fn in_locking_order<'a>(counts: &[(&'a Counter, u64)]) -> Result<Vec<(&'a Counter, u64)>> {
    let mut counts = counts.to_vec();
    counts.sort_by_key(|&(counter, _)| std::ptr::from_ref(counter));
    if counts.windows(2).any(|both| std::ptr::eq(both[0].0, both[1].0)) {
        return Err(Error::Invalid("the same counter is given twice".into()));
    }
    counts.retain(|&(_, weight)| weight > 0);
    Ok(counts)
}

fn lay_out(
    counts: &[(&Counter, u64)],
    options: &Options,
    tokens: Tokens,
    stop: &Stop,
) -> Result<Corpus> {
    let (mut segments, mut held) = (Vec::new(), Vec::new());
    for &(counter, weight) in counts {
        if options.release {
            segments.extend(
                counter.take_all()?.into_iter().map(|table| Segment::owning(table, weight)),
            );
        } else {
            held.extend(counter.lock_all()?.into_iter().map(|partition| (partition, weight)));
        }
    }
    let borrowed = held
        .iter()
        .filter_map(|(partition, weight)| Some(Segment::borrowing(partition.as_ref()?, *weight)));
    segments.extend(borrowed);
    let symbols = options.base.map_or(Symbols::Bytes, Symbols::EncodedBy);
    in_parallel(options.threads, || Corpus::new(segments, tokens, symbols, stop))
}

/// A foreign vocabulary can hold a token that its merges never reach. Learning it again would
/// give two ids the same bytes.
fn respells_a_base_token(pair: Pair, tokens: &Tokens, base: &Encoder) -> bool {
    if tokens.pair_bytes(pair) > base.longest_unreachable() {
        return false;
    }
    let (mut word, mut unspelled) = (Vec::new(), vec![pair.1, pair.0]);
    while let Some(id) = unspelled.pop() {
        match tokens.halves(id) {
            Some((left, right)) => unspelled.extend([right, left]),
            None => word.extend_from_slice(base.token(id).unwrap_or_default()),
        }
    }
    base.unreachable_token(&word).is_some()
}

/// An estimate of the bytes that training holds at its peak, apart from the counters.
///
/// The factors are fitted to measurements on prose, code, 400 languages and DNA.
pub fn training_memory(words: usize, word_bytes: usize, merges: usize) -> usize {
    let slots = (word_bytes + words) * size_of::<TokenId>();
    // Very long words hardly ever repeat, so the floor is low and far more pairs are tracked.
    let unspaced = ((word_bytes as f64 / words.max(1) as f64 - 20.0) / 30.0).clamp(0.0, 1.0);
    let places = word_bytes as f64 * (5.0 + 9.0 * unspaced);
    slots + places as usize + merges.min(word_bytes) * 300
}
