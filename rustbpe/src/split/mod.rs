//! Cuts text into words, the pieces that no token crosses.

mod block;
pub(crate) mod class;
mod cut;
mod masks;
mod pattern;
mod scalar;
mod scan;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use fancy_regex::{Regex, RegexBuilder};

pub(crate) use class::starts_character;
pub(crate) use cut::char_at;
use pattern::Rules;
pub use pattern::{PATTERNS, Pattern};
use scalar::Scalar;
pub(crate) use scan::{Edges, MOST_WORDS};

use crate::{Error, Result, TextFault};

/// Under a second of backtracking for one match. A regex that needs more is an error.
const BACKTRACK_LIMIT: usize = 20_000_000;

/// How many characters of unmatched text an error shows.
const EXCERPT: usize = 40;

/// Cuts text into the matches of a regex. [`PATTERNS`] need no regex engine for it.
#[derive(Clone, Debug)]
pub struct Splitter {
    pattern: Arc<str>,
    engine: Engine,
}

#[derive(Clone, Debug)]
enum Engine {
    HandWritten(Rules),
    Regex { regex: Arc<Regex>, drop_unmatched: bool },
}

impl Splitter {
    /// A splitter for any regex. Text that it leaves unmatched is an error.
    pub fn new(pattern: &str) -> Result<Self> {
        let engine = match pattern::rules_for(pattern) {
            Some(rules) => Engine::HandWritten(rules),
            None => Engine::Regex { regex: compile(pattern)?.into(), drop_unmatched: false },
        };
        Ok(Self { pattern: pattern.into(), engine })
    }

    /// The splitter for one of [`PATTERNS`].
    pub fn named(name: &str) -> Option<Self> {
        let pattern = PATTERNS.iter().find(|pattern| pattern.name == name)?;
        Some(Self { pattern: pattern.regex.into(), engine: Engine::HandWritten(pattern.rules) })
    }

    /// Passes over unmatched text in silence, as tiktoken and rustbpe do.
    pub fn dropping_unmatched(mut self) -> Self {
        if let Engine::Regex { drop_unmatched, .. } = &mut self.engine {
            *drop_unmatched = true;
        }
        self
    }

    /// The regex.
    pub fn pattern(&self) -> &str {
        &self.pattern
    }

    /// Whether it works without a regex engine.
    pub fn is_hand_written(&self) -> bool {
        matches!(self.engine, Engine::HandWritten(_))
    }

    /// The words of `text`.
    pub fn split<'a>(&self, text: &'a str) -> Result<Vec<&'a str>> {
        let mut words = Vec::new();
        self.scan(text.as_bytes(), &mut [0; _], |edges| {
            words.extend(edges.windows(2).map(|word| &text[word[0]..word[1]]));
            Ok(())
        })?;
        Ok(words)
    }

    /// The first offset where the document around `window` can be cut without changing its
    /// words. The bytes need not be valid UTF-8. Only hand-written splitters know such places.
    pub fn safe_cut(&self, window: &[u8]) -> Option<usize> {
        self.is_hand_written().then(|| (1..window.len()).find(|&at| self.cuts_at(window, at)))?
    }

    /// The last safe cut at or before `limit`; for a user's regex, the last start of whitespace.
    pub(crate) fn last_cut(&self, text: &[u8], limit: usize) -> Option<usize> {
        (1..=limit).rfind(|&at| self.cuts_at(text, at))
    }

    fn cuts_at(&self, bytes: &[u8], at: usize) -> bool {
        // Never a cut, and what most of a giant word is made of.
        if bytes[at - 1].is_ascii_alphabetic() && bytes[at].is_ascii_alphabetic() {
            return false;
        }
        cut::neighbours(bytes, at).is_some_and(|(before, after)| match self.engine {
            Engine::HandWritten(rules) => cut::is_safe(rules, before, after),
            Engine::Regex { .. } => !before.is_whitespace() && after.is_whitespace(),
        })
    }

    /// Shows `visit` the words of valid UTF-8, at most [`MOST_WORDS`] at a time. Each word lies
    /// between two adjacent offsets.
    pub(crate) fn scan(
        &self,
        text: &[u8],
        edges: &mut Edges,
        mut visit: impl FnMut(&[usize]) -> Result<()>,
    ) -> Result<()> {
        edges[0] = 0;
        match &self.engine {
            Engine::HandWritten(rules) => {
                let scalar = Scalar::new(text, *rules);
                while edges[0] < text.len() {
                    let words = scan::scan(&scalar, edges);
                    visit(&edges[..=words])?;
                    edges[0] = edges[words];
                }
                Ok(())
            }
            Engine::Regex { regex, drop_unmatched } => {
                scan_matches(regex, *drop_unmatched, text, &mut visit)
            }
        }
    }
}

fn compile(pattern: &str) -> Result<Regex> {
    let regex = RegexBuilder::new(pattern).backtrack_limit(BACKTRACK_LIMIT).build();
    regex.map_err(|error| Error::Invalid(format!("invalid regex: {error}")))
}

fn scan_matches(
    regex: &Regex,
    drop_unmatched: bool,
    text: &[u8],
    visit: &mut dyn FnMut(&[usize]) -> Result<()>,
) -> Result<()> {
    let text = simdutf8::basic::from_utf8(text).map_err(|_| Error::text(TextFault::Utf8, 0))?;
    let check_gap = |start: usize, end: usize| {
        if start == end || drop_unmatched {
            return Ok(());
        }
        let excerpt = text[start..end].chars().take(EXCERPT).collect();
        Err(Error::text(TextFault::Unmatched(excerpt), start))
    };
    let mut at = 0;
    // One word at a time, because any match can be slow and `visit` is what looks for a stop.
    for found in regex.find_iter(text) {
        let fault = |cause: String| Error::text(TextFault::Regex(cause), at);
        let word = found.map_err(|error| fault(error.to_string()))?.range();
        if word.is_empty() {
            visit(&[at])?;
        } else if word.start < at {
            return Err(fault("its matches overlap".into()));
        } else {
            check_gap(at, word.start)?;
            visit(&[word.start, word.end])?;
            at = word.end;
        }
    }
    check_gap(at, text.len())
}
