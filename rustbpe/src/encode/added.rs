//! Finds added tokens in a text, as the `tokenizers` library does.

use std::ops::Range;

use aho_corasick::{AhoCorasick, MatchKind};
use memchr::memmem;

use super::AddedToken;
use crate::split::class::{CLASSES, WORD};
use crate::split::{char_at, starts_character};
use crate::{Error, Result, TokenId};

/// An added token, as it is looked for.
pub(super) struct Sought {
    pub token: AddedToken,
    /// Its text, normalised if the text that is searched will be.
    pub spelling: Vec<u8>,
    /// False for a special that is not allowed. That stays text, and hides any token inside it.
    pub taken: bool,
}

/// Finds added tokens. The leftmost match wins, and of those the longest.
pub(super) struct Finder {
    sought: Vec<Sought>,
    automaton: AhoCorasick,
    /// False where a space stands for `▁`, which is not whitespace.
    strips_spaces: bool,
}

impl Finder {
    /// Returns None if no token is to be taken. Each token matches only after `prefix`.
    pub fn new(sought: Vec<Sought>, prefix: &[u8], strips_spaces: bool) -> Result<Option<Self>> {
        if !sought.iter().any(|each| each.taken) {
            return Ok(None);
        }
        let automaton = (AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest))
            .build(sought.iter().map(|each| [prefix, &each.spelling].concat()))
            .map_err(|error| Error::Invalid(format!("too many added tokens: {error}")))?;
        Ok(Some(Self { sought, automaton, strips_spaces }))
    }

    /// Shows `visit` each token in `text` and each stretch between them, in order.
    pub fn divide(
        finder: Option<&Self>,
        text: &[u8],
        mut visit: impl FnMut(Option<TokenId>, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let mut done = 0;
        if let Some(finder) = finder {
            for found in finder.automaton.find_iter(text) {
                let sought = &finder.sought[found.pattern()];
                let Some(span) = finder.span(sought, text, found.range(), done) else { continue };
                if done < span.start {
                    visit(None, done..span.start)?;
                }
                done = span.end;
                visit(Some(sought.token.id), span)?;
            }
        }
        if done < text.len() { visit(None, done..text.len()) } else { Ok(()) }
    }

    /// A match with the whitespace that it swallows, or None if it does not count.
    fn span(
        &self,
        Sought { token, taken, .. }: &Sought,
        text: &[u8],
        Range { mut start, mut end }: Range<usize>,
        done: usize,
    ) -> Option<Range<usize>> {
        let in_word = |each: Option<char>| each.is_some_and(|each| CLASSES.of(each) & WORD != 0);
        let touches_a_word = || in_word(char_before(text, start)) || in_word(char_at(text, end));
        if !taken || token.single_word && touches_a_word() {
            return None;
        }
        let stripped = |each: Option<char>| each.filter(|&each| self.strips(each));
        while token.lstrip
            && start > done
            && let Some(space) = stripped(char_before(text, start))
        {
            start -= space.len_utf8();
        }
        while token.rstrip
            && let Some(space) = stripped(char_at(text, end))
        {
            end += space.len_utf8();
        }
        // The token before may have swallowed whitespace that this one would, or all of it.
        start = if token.lstrip { start.max(done) } else { start };
        (start < end).then_some(start..end)
    }

    fn strips(&self, character: char) -> bool {
        character.is_whitespace() && (self.strips_spaces || character != ' ')
    }

    /// Whether a token, or whitespace that one swallows, may reach up to `at` from either side.
    pub fn may_touch(&self, text: &[u8], at: usize) -> bool {
        let after_whitespace = char_before(text, at).is_some_and(|each| self.strips(each));
        self.sought.iter().any(|Sought { token, spelling, taken }| {
            // One byte more, for a prefix.
            let near = at.saturating_sub(spelling.len())..text.len().min(at + spelling.len() + 1);
            *taken && after_whitespace && (token.lstrip || token.rstrip)
                || memmem::find(&text[near], spelling).is_some()
        })
    }

    /// The length in bytes of the longest match.
    pub fn longest(&self) -> usize {
        self.automaton.max_pattern_len()
    }
}

fn char_before(text: &[u8], at: usize) -> Option<char> {
    char_at(text, (at.saturating_sub(4)..at).rfind(|&start| starts_character(text[start]))?)
}
