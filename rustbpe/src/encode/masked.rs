//! Encodes a rendered conversation, and marks the tokens that a model should learn.

use std::ops::Range;

use memchr::memmem;

use super::offsets::OffsetMap;
use super::pieces::Piece;
use super::text::Session;
use super::{Encoder, WORKSPACE};
use crate::{Result, Stop, TokenId};

/// A text, and which of it is learned.
pub struct Marked<'a> {
    /// The text, with its escapes.
    pub text: &'a str,
    /// Ranges of characters, ascending. A token that overlaps one is learned.
    pub learned: &'a [(usize, usize)],
    /// A character that stands inside added tokens' spellings so that they stay text. It is taken
    /// out once the added tokens have been found.
    pub escape: Option<char>,
}

impl Encoder {
    /// Appends the ids of a text to `ids`, and a 1 or a 0 for each of them to `mask`.
    pub fn encode_masked(
        &self,
        marked: &Marked,
        ids: &mut Vec<TokenId>,
        mask: &mut Vec<u8>,
    ) -> Result<()> {
        let (text, never) = (marked.text.as_bytes(), Stop::default());
        let learned = in_bytes(marked.text, marked.learned);
        let is_learned = |range: Range<usize>| {
            let next = learned.get(learned.partition_point(|span| span.end <= range.start));
            // A prefix space has no bytes of its own, and goes with the byte after it.
            u8::from(next.is_some_and(|span| span.start < range.end.max(range.start + 1)))
        };
        let escape = marked.escape.map(String::from).unwrap_or_default();
        let mut session = Session::new(self, &self.cache, &never)?;
        let mut offset_map = OffsetMap::new(&self.divider, &self.splitter, text);
        let mut encode = |piece: &Piece, ids: &mut Vec<TokenId>| {
            WORKSPACE.with_borrow_mut(|workspace| session.encode(piece, workspace, ids))
        };
        self.divider.divide(&self.splitter, text, false, |piece| {
            let whole = offset_map.enter(piece);
            if let Some(id) = piece.id {
                ids.push(id);
                mask.push(is_learned(without_outer_spaces(text, whole)));
                return Ok(());
            }
            let (clean, escapes) = without(piece.text, escape.as_bytes());
            let clean = if escapes.is_empty() { piece.text } else { &clean };
            let (source, span, first) = (piece.source.clone(), piece.span.clone(), ids.len());
            encode(&Piece { text: clean, source, span, ..*piece }, ids)?;
            let in_piece = |at| at + escape.len() * escapes.partition_point(|&place| place < at);
            let word_ends = self.ends_between_unknowns(clean, &ids[first..])?;
            let spans = self.model.spans(clean, &ids[first..], &word_ends);
            mask.extend(
                spans.map(|span| {
                    is_learned(offset_map.of(in_piece(span.start)..in_piece(span.end)))
                }),
            );
            Ok(())
        })
    }
}

/// Ascending ranges of characters as ranges of bytes, without the empty ones.
fn in_bytes(text: &str, ranges: &[(usize, usize)]) -> Vec<Range<usize>> {
    let (mut rest, mut passed) = (text.chars(), 0);
    let mut byte_of = |character: usize| {
        if character > passed {
            rest.nth(character - passed - 1);
            passed = character;
        }
        text.len() - rest.as_str().len()
    };
    let ranges = ranges.iter().map(|&(start, end)| byte_of(start)..byte_of(end));
    ranges.filter(|range| !range.is_empty()).collect()
}

/// An added token's own place. The whitespace that it swallows does not make it learned.
fn without_outer_spaces(text: &[u8], range: Range<usize>) -> Range<usize> {
    let spelled = &text[range.clone()];
    match spelled.trim_ascii().len() {
        0 => range,
        len => {
            let start = range.end - spelled.trim_ascii_start().len();
            start..start + len
        }
    }
}

/// `text` without `escape`, and where in that each one stood. Both are empty if it has none.
fn without(text: &[u8], escape: &[u8]) -> (Vec<u8>, Vec<usize>) {
    let (mut clean, mut places, mut done) = (Vec::new(), Vec::new(), 0);
    if !escape.is_empty() {
        for at in memmem::find_iter(text, escape) {
            clean.extend_from_slice(&text[done..at]);
            places.push(clean.len());
            done = at + escape.len();
        }
    }
    if done > 0 {
        clean.extend_from_slice(&text[done..]);
    }
    (clean, places)
}
