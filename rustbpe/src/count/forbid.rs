//! Leaves words out of counts, so that no token is learned from them.

use std::sync::Mutex;

use aho_corasick::AhoCorasick;
use fancy_regex::Regex;
use rayon::prelude::*;

use super::shared::Outbox;
use super::{Counter, Counts};
use crate::key::Probe;
use crate::split::compile;
use crate::threads::{in_parallel, lock};
use crate::{Error, Result, Stop};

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
}

impl Forbidden {
    fn is_in(&self, word: &[u8]) -> Result<bool> {
        if self.texts.is_match(word) {
            return Ok(true);
        }
        for regex in &self.regexes {
            let failed =
                |error| Error::Invalid(format!("{regex} cannot be run on a word: {error}"));
            if regex.is_match(&String::from_utf8_lossy(word)).map_err(failed)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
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
        let forbidden = Forbidden {
            texts: AhoCorasick::new(texts).map_err(|error| Error::Invalid(error.to_string()))?,
            regexes: regexes.iter().map(|regex| compile(regex.as_ref())).collect::<Result<_>>()?,
        };
        let kept = Self::new(self.splitter.clone(), self.threads, self.cache_bytes * self.threads);
        let left_out = Mutex::new(LeftOut::default());
        let sift = |table: &&Counts| {
            let mut outbox = Outbox::new(&kept.shared);
            for (word, count) in table.iter() {
                stop.check()?;
                if forbidden.is_in(word)? {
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
        let shards = self.lock_all()?;
        let tables: Vec<&Counts> = shards.iter().flat_map(|shard| &**shard).collect();
        in_parallel(self.threads, || tables.par_iter().try_for_each(sift))?;
        let left_out = *lock(&left_out);
        Ok((kept, left_out))
    }
}
