//! Counts the words that contain a traced token.

use std::collections::BTreeMap;

use memchr::memmem::Finder;

use crate::{Batch, Result, Splitter};

/// Beyond this many words, new ones are passed over. The frequent ones have come by then.
const MOST_WORDS: usize = 100_000;

/// A longer word is not kept, so that the words' memory has a bound.
const LONGEST_WORD: usize = 1024;

pub(super) struct Tracer(Vec<Finder<'static>>);

/// The words are sorted, so that the same ones are kept on every run.
#[derive(Default)]
pub(super) struct Words(BTreeMap<Vec<u8>, u64>);

impl Tracer {
    pub fn new(traced: &[impl AsRef<[u8]>]) -> Self {
        Self(traced.iter().map(|bytes| Finder::new(bytes).into_owned()).collect())
    }

    pub fn words_of(&self, batch: &Batch, splitter: &Splitter) -> Result<Words> {
        let mut words = Words::default();
        if self.0.is_empty() {
            return Ok(words);
        }
        let is_traced = |text: &[u8]| self.0.iter().any(|finder| finder.find(text).is_some());
        let edges = &mut [0; _];
        let documents = batch.documents().map(|text| splitter.normalize(text));
        for text in documents.filter(|text| is_traced(text)) {
            splitter.scan(&text, edges, |edges| {
                let found = edges.windows(2).map(|word| &text[word[0]..word[1]]);
                found.filter(|word| is_traced(word)).for_each(|word| words.count(word, 1));
                Ok(())
            })?;
        }
        Ok(words)
    }
}

impl Words {
    pub fn add(&mut self, other: &Self) {
        other.iter().for_each(|(word, count)| self.count(word, count));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], u64)> {
        self.0.iter().map(|(word, &count)| (word.as_slice(), count))
    }

    fn count(&mut self, word: &[u8], count: u64) {
        if let Some(total) = self.0.get_mut(word) {
            *total += count;
        } else if self.0.len() < MOST_WORDS && word.len() <= LONGEST_WORD {
            self.0.insert(word.to_vec(), count);
        }
    }
}
