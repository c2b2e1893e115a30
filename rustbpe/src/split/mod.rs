//! Cuts text into words, the pieces that no token crosses.

mod automaton;
mod block;
mod chain;
pub(crate) mod class;
mod cut;
mod falcon;
pub(crate) mod masks;
mod matcher;
mod pattern;
mod rules;
mod scalar;
pub(crate) mod scan;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use block::bits;
use chain::Link;
pub use chain::{Behavior, Step};
pub(crate) use class::starts_character;
pub(crate) use cut::char_at;
use matcher::Matcher;
pub(crate) use matcher::compile;
use pattern::Spelling;
pub use pattern::{PATTERNS, Pattern, joining_marks};
pub use rules::Digits;
use rules::{Family, Rules};
use scalar::Scalar;
pub(crate) use scan::{Edges, MOST_WORDS};
use scan::{Gatherer, Visit};

use crate::encode::Divider;
use crate::{Batch, Error, Normalization, Result, TextFault};

/// How many characters of unmatched text an error shows.
const EXCERPT: usize = 40;

/// Normalises text and cuts it into words. A [`Pattern`] needs no regex engine for it.
#[derive(Clone, Debug)]
pub struct Splitter {
    pattern: Arc<str>,
    engine: Engine,
    normalization: Option<Normalization>,
    /// The added tokens and the prefix space of the encoder that this came from, if it has any.
    divider: Option<Arc<Divider>>,
}

#[derive(Clone, Debug)]
enum Engine {
    HandWritten(Rules),
    Regex { matcher: Arc<Matcher>, drop_unmatched: bool },
    Chain(Arc<[Link]>),
}

impl Splitter {
    /// A splitter into the matches of any regex. Text that it leaves unmatched is an error.
    pub fn new(pattern: &str) -> Result<Self> {
        let engine = match Spelling::of(pattern) {
            Some(known) => Engine::HandWritten(known.rules),
            None => Engine::Regex { matcher: Matcher::new(pattern)?.into(), drop_unmatched: false },
        };
        Ok(Self::with_engine(pattern, engine))
    }

    /// The splitter for one of [`Pattern::all`].
    pub fn named(name: &str) -> Option<Self> {
        let pattern = Pattern::all().find(|pattern| pattern.name == name)?;
        Some(Self::with_engine(pattern.regex, Engine::HandWritten(pattern.rules)))
    }

    /// A splitter that applies each step to the pieces of the one before. With no steps, a text
    /// is one word. The chains of well-known models need no regex engine.
    pub fn chain(steps: &[Step]) -> Result<Self> {
        let steps = steps.strip_suffix(&[Step::Bytes]).unwrap_or(steps);
        match chain::recognize(steps) {
            Some((regex, rules)) => Ok(Self::with_engine(&regex, Engine::HandWritten(rules))),
            None => Self::step_by_step(steps),
        }
    }

    fn step_by_step(steps: &[Step]) -> Result<Self> {
        let links = steps.iter().map(Link::new).collect::<Result<_>>()?;
        Ok(Self::with_engine("", Engine::Chain(links)))
    }

    fn with_engine(pattern: &str, engine: Engine) -> Self {
        Self { pattern: pattern.into(), engine, normalization: None, divider: None }
    }

    /// Passes over unmatched text in silence, as tiktoken and rustbpe do.
    pub fn dropping_unmatched(mut self) -> Self {
        if let Engine::Regex { drop_unmatched, .. } = &mut self.engine {
            *drop_unmatched = true;
        }
        self
    }

    /// Has text brought into a normal form before it is counted or encoded.
    pub fn normalizing(self, normalization: Option<Normalization>) -> Self {
        Self { normalization, ..self }
    }

    /// Has documents cut and counted as an encoder with this `divider` would read them.
    pub(crate) fn dividing(self, divider: &Arc<Divider>) -> Self {
        Self { divider: (!divider.is_idle()).then(|| divider.clone()), ..self }
    }

    /// The regex. For a chain, the one regex that splits the same, or "" if none is known.
    pub fn pattern(&self) -> &str {
        &self.pattern
    }

    /// The normal form that text is brought into.
    pub fn normalization(&self) -> Option<Normalization> {
        self.normalization
    }

    /// Whether it works without a regex engine.
    pub fn is_hand_written(&self) -> bool {
        matches!(self.engine, Engine::HandWritten(_))
    }

    /// Whether it is the result of [`phrases`](Self::phrases).
    pub(crate) fn has_phrases(&self) -> bool {
        matches!(self.engine, Engine::HandWritten(rules) if rules.phrases)
    }

    /// The splitter whose words span several of these words. Only hand-written ones have one.
    pub fn phrases(&self) -> Option<Self> {
        let words = Spelling::of(&self.pattern).filter(|known| !known.rules.phrases)?;
        let Spelling { regex, rules, .. } = words.clone().with_phrases();
        Some(Self { pattern: regex.into(), engine: Engine::HandWritten(rules), ..self.clone() })
    }

    /// The words of `text`, which is taken to be normal already. Where a step after
    /// [`Step::Bytes`] cuts a character apart, the word that has its first byte gets all of it.
    pub fn split<'a>(&self, text: &'a str) -> Result<Vec<&'a str>> {
        let whole = |at: usize| (at..).find(|&at| text.is_char_boundary(at)).unwrap_or(at);
        let word = |range: Range<usize>| &text[whole(range.start)..whole(range.end)];
        let words = self.ranges(text.as_bytes())?.into_iter().map(word);
        Ok(words.filter(|word| !word.is_empty()).collect())
    }

    /// Where the words of valid and normal UTF-8 lie.
    pub(crate) fn ranges(&self, text: &[u8]) -> Result<Vec<Range<usize>>> {
        let mut words = Vec::new();
        self.scan(text, &mut [0; _], |edges| {
            words.extend(edges.windows(2).map(|word| word[0]..word[1]));
            Ok(())
        })?;
        Ok(words)
    }

    /// The normal form of valid UTF-8, which is borrowed if nothing changes.
    #[inline]
    pub(crate) fn normalize<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        self.normalization.map_or(Cow::Borrowed(text), |form| form.apply(text))
    }

    /// The texts of a batch that are ready to be scanned, each with the index of its document.
    pub(crate) fn prepare<'a>(&self, batch: &'a Batch) -> Result<Vec<(usize, Cow<'a, [u8]>)>> {
        let documents = batch.documents().enumerate();
        let Some(divider) = &self.divider else {
            return Ok(documents.map(|(index, text)| (index, self.normalize(text))).collect());
        };
        let mut texts = Vec::new();
        for (index, text) in documents {
            divider.divide(self, text, index == 0 && batch.continues, |piece| {
                texts.extend(piece.id.is_none().then(|| (index, piece.text.to_vec().into())));
                Ok(())
            })?;
        }
        Ok(texts)
    }

    /// The first offset where the document around `window` can be cut without changing its
    /// words. The bytes need not be valid UTF-8. Only hand-written splitters know such places.
    pub fn safe_cut(&self, window: &[u8]) -> Option<usize> {
        let margin = self.divider.as_deref().map_or(0, Divider::reach);
        let mut places = margin.max(1)..window.len().saturating_sub(margin);
        self.is_hand_written().then(|| places.find(|&at| self.cuts_at(window, at)))?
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
        let Some((before, after)) = cut::neighbours(bytes, at) else { return false };
        let is_stable = |each| self.normalization.is_none_or(|form| form.is_stable(each));
        let ends_word = match self.engine {
            Engine::HandWritten(rules) => cut::is_safe(rules, before, after),
            _ => !before.is_whitespace() && after.is_whitespace(),
        };
        let allowed = |divider: &Divider| divider.allows_cut(self, bytes, at);
        ends_word
            && is_stable(before)
            && is_stable(after)
            && self.divider.as_deref().is_none_or(allowed)
    }

    /// Shows `visit` the words of valid and normal UTF-8, at most [`MOST_WORDS`] at a time. Each
    /// word lies between two adjacent offsets.
    pub(crate) fn scan(
        &self,
        text: &[u8],
        edges: &mut Edges,
        mut visit: impl FnMut(&[usize]) -> Result<()>,
    ) -> Result<()> {
        match self.engine {
            Engine::HandWritten(rules) if rules.family != Family::Falcon => {
                scan_by_rules(rules, text, edges, visit)
            }
            _ => self.gather(text, edges, &mut visit),
        }
    }

    /// Scans with an engine that finds one word at a time.
    fn gather<'a>(
        &self,
        text: &[u8],
        edges: &'a mut Edges,
        visit: &'a mut Visit<'a>,
    ) -> Result<()> {
        let mut words = Gatherer::new(edges, visit);
        let as_str =
            || simdutf8::basic::from_utf8(text).map_err(|_| Error::text(TextFault::Utf8, 0));
        match &self.engine {
            Engine::HandWritten(rules) => scan_by_rules(*rules, text, &mut [0; _], |edges| {
                falcon::cut_digits(text, edges, &mut words)
            })?,
            Engine::Regex { matcher, drop_unmatched } => {
                gather_matches(matcher, *drop_unmatched, as_str()?, &mut words)?;
            }
            Engine::Chain(links) => chain::run(links, as_str()?, &mut |piece| {
                if piece.is_empty() { words.flush() } else { words.push(piece.start, piece.end) }
            })?,
        }
        words.flush()
    }
}

#[inline]
fn scan_by_rules(
    rules: Rules,
    text: &[u8],
    edges: &mut Edges,
    mut visit: impl FnMut(&[usize]) -> Result<()>,
) -> Result<()> {
    let scalar = Scalar::new(text, rules);
    edges[0] = 0;
    while edges[0] < text.len() {
        let words = scan::scan(&scalar, edges);
        visit(&edges[..=words])?;
        edges[0] = edges[words];
    }
    Ok(())
}

fn gather_matches(
    matcher: &Matcher,
    drop_unmatched: bool,
    text: &str,
    words: &mut Gatherer,
) -> Result<()> {
    let check_gap = |start: usize, end: usize| {
        if start == end || drop_unmatched {
            return Ok(());
        }
        let excerpt = text[start..end].chars().take(EXCERPT).collect();
        Err(Error::text(TextFault::Unmatched(excerpt), start))
    };
    let mut at = 0;
    matcher.for_each_match(text, |word| {
        if !word.is_empty() {
            check_gap(at, word.start)?;
            words.push(word.start, word.end)?;
            at = word.end;
        }
        // With backtracking any match can be slow, so a stop is looked for after each.
        if matches!(matcher, Matcher::Backtracking(_)) { words.flush() } else { Ok(()) }
    })?;
    check_gap(at, text.len())
}
