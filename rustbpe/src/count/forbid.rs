//! Leaves words out of counts, so that no token is learned from them.

use std::sync::Mutex;

use aho_corasick::AhoCorasick;
use fancy_regex::{Assertion, Expr, Regex};
use rayon::prelude::*;
use regex_automata::nfa::thompson::WhichCaptures;
use regex_automata::{Input, MatchKind, PatternSet, meta};

use super::shared::Outbox;
use super::{Counter, Counts};
use crate::key::Probe;
use crate::split::compile;
use crate::threads::{in_parallel, lock};
use crate::{Error, Result, Stop};

/// The most that one thread's states of the automaton for all the regexes may take.
const AUTOMATON_BYTES: usize = 32 << 20;

/// What [`Counter::without`] left out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LeftOut {
    /// Distinct words.
    pub words: usize,
    /// The sum of their counts.
    pub occurrences: u128,
    /// The text that they made up.
    pub bytes: u128,
}

struct Forbidden {
    texts: AhoCorasick,
    regexes: Vec<Regex>,
    /// Finds in one pass which of `regexes` may match a word, so that only those are run.
    sieve: meta::Regex,
}

impl Forbidden {
    fn new(texts: AhoCorasick, patterns: &[impl AsRef<str>]) -> Result<Self> {
        let (mut regexes, mut widened) = (Vec::new(), Vec::new());
        for pattern in patterns.iter().map(AsRef::as_ref) {
            regexes.push(compile(pattern)?);
            let mut spelled = String::new();
            widen(Expr::parse_tree(pattern).map_err(invalid)?.expr).to_str(&mut spelled, 0);
            widened.push(spelled);
        }
        let config = meta::Config::new()
            .match_kind(MatchKind::All)
            .which_captures(WhichCaptures::None)
            .nfa_size_limit(None)
            .hybrid_cache_capacity(AUTOMATON_BYTES);
        let sieve = meta::Builder::new().configure(config).build_many(&widened).map_err(invalid)?;
        Ok(Self { texts, regexes, sieve })
    }

    /// `candidates` is working memory, with room for all the regexes.
    fn is_in(&self, word: &[u8], candidates: &mut PatternSet) -> Result<bool> {
        if self.texts.is_match(word) {
            return Ok(true);
        }
        if self.regexes.is_empty() {
            return Ok(false);
        }
        let word = String::from_utf8_lossy(word);
        self.sieve.which_overlapping_matches(&Input::new(&*word), candidates);
        if candidates.is_empty() {
            return Ok(false);
        }
        let found: Vec<_> = candidates.iter().map(|id| &self.regexes[id]).collect();
        candidates.clear();
        for regex in found {
            let failed =
                |error| Error::Invalid(format!("{regex} cannot be run on a word: {error}"));
            if regex.is_match(&word).map_err(failed)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// An expression that needs no backtracking, and matches wherever `expr` does, and perhaps elsewhere.
fn widen(expr: Expr) -> Expr {
    let each = |children: Vec<Expr>| children.into_iter().map(widen).collect();
    match expr {
        Expr::Empty | Expr::Any { .. } | Expr::Literal { .. } | Expr::Delegate { .. } => expr,
        Expr::Assertion(Assertion::StartText | Assertion::EndText) => expr,
        // A group, since a repeat needs something to stand before it.
        Expr::Assertion(_) | Expr::LookAround(..) => Expr::Group(Expr::Empty.into()),
        Expr::Concat(children) => Expr::Concat(each(children)),
        Expr::Alt(children) => Expr::Alt(each(children)),
        Expr::Group(child) | Expr::AtomicGroup(child) => Expr::Group(widen(*child).into()),
        Expr::Repeat { child, lo, hi, greedy } => {
            Expr::Repeat { child: widen(*child).into(), lo, hi, greedy }
        }
        _ => {
            let child = Expr::Any { newline: true }.into();
            Expr::Repeat { child, lo: 0, hi: usize::MAX, greedy: true }
        }
    }
}

fn invalid(error: impl ToString) -> Error {
    Error::Invalid(error.to_string())
}

impl Counter {
    /// A copy without the words that contain one of `texts`, or a match of one of `regexes`.
    /// The texts are normalised as the words were.
    pub fn without(
        &self,
        texts: &[impl AsRef<str>],
        regexes: &[impl AsRef<str>],
        stop: &Stop,
    ) -> Result<(Self, LeftOut)> {
        let texts = texts.iter().map(|text| self.splitter.normalize(text.as_ref().as_bytes()));
        let forbidden = Forbidden::new(AhoCorasick::new(texts).map_err(invalid)?, regexes)?;
        let kept = Self::new(self.splitter.clone(), self.threads, self.cache_bytes * self.threads);
        let left_out = Mutex::new(LeftOut::default());
        let sift = |table: &&Counts| {
            let mut outbox = Outbox::new(&kept.shared);
            let mut candidates = PatternSet::new(forbidden.regexes.len());
            for (word, count) in table.iter() {
                stop.check()?;
                if forbidden.is_in(word, &mut candidates)? {
                    let mut total = lock(&left_out);
                    total.words += 1;
                    total.occurrences += u128::from(count);
                    total.bytes += u128::from(count) * word.len() as u128;
                } else {
                    outbox.send(Probe::of(word), word, count)?;
                }
            }
            outbox.finish()
        };
        let partitions = self.lock_all()?;
        let tables: Vec<&Counts> = partitions.iter().flat_map(|partition| &**partition).collect();
        in_parallel(self.threads, || tables.par_iter().try_for_each(sift))?;
        let left_out = *lock(&left_out);
        Ok((kept, left_out))
    }
}
