//! Traces tokens back to the characters that they came from.

use std::ops::Range;

use memchr::memmem;

use super::Metaspace;
use super::model::Model;
use super::pieces::{Divider, METASPACE, Piece};
use crate::split::starts_character;
use crate::{Splitter, TokenId};

/// Maps places in the pieces of a document to places in the document, in bytes.
pub(super) struct OffsetMap<'a> {
    divider: &'a Divider,
    splitter: &'a Splitter,
    document: &'a [u8],
    /// The part of the document that the edits were made in.
    source: Range<usize>,
    normalizing: Edits,
    /// Each `▁` that became a space, after normalising.
    spacing: Edits,
    /// Where the piece begins after both kinds of edit, and the length of its prefix space.
    start: usize,
    padding: usize,
}

impl<'a> OffsetMap<'a> {
    pub fn new(divider: &'a Divider, splitter: &'a Splitter, document: &'a [u8]) -> Self {
        let (normalizing, spacing) = Default::default();
        Self {
            divider,
            splitter,
            document,
            source: 0..0,
            normalizing,
            spacing,
            start: 0,
            padding: 0,
        }
    }

    /// Selects the piece for [`of`](Self::of), and returns its range in the document.
    pub fn enter(&mut self, piece: &Piece) -> Range<usize> {
        let Some(mut span) = piece.span.clone() else { return piece.source.clone() };
        if self.source != piece.source {
            self.find_edits(piece.source.clone());
        }
        if self.divider.metaspace == Some(Metaspace::PreTokenizer) {
            span = self.spacing.forward(span.start)..self.spacing.forward(span.end);
        }
        (self.start, self.padding) = (span.start, piece.padding);
        self.of(0..self.padding + span.len())
    }

    /// Where some bytes of the piece's text came from. Padding alone comes from an empty range.
    pub fn of(&self, range: Range<usize>) -> Range<usize> {
        let [start, end] =
            [range.start, range.end].map(|at| self.start + at.saturating_sub(self.padding));
        let origin = self.normalizing.back(self.spacing.back(start..end));
        self.source.start + origin.start..self.source.start + origin.end
    }

    fn find_edits(&mut self, source: Range<usize>) {
        let text = &self.document[source.clone()];
        (self.source, self.normalizing, self.spacing) =
            (source, Edits::default(), Edits::default());
        if let Some(normalization) = self.splitter.normalization() {
            for (range, replacement) in normalization.changes(text) {
                self.normalizing.push(range, replacement.len());
            }
        }
        if self.divider.metaspace.is_some() {
            for at in memmem::find_iter(&self.splitter.normalize(text), METASPACE) {
                self.spacing.push(at..at + METASPACE.len(), 1);
            }
        }
    }
}

/// The ranges of a text that were replaced, ascending, each with the range of its replacement.
#[derive(Default)]
struct Edits(Vec<(Range<usize>, Range<usize>)>);

impl Edits {
    fn push(&mut self, old: Range<usize>, new_len: usize) {
        let start = self.forward(old.start);
        self.0.push((old, start..start + new_len));
    }

    /// Where a place outside every edit has moved to.
    fn forward(&self, at: usize) -> usize {
        let earlier = &self.0[..self.0.partition_point(|(old, _)| old.end <= at)];
        earlier.last().map_or(at, |(old, new)| new.end + (at - old.end))
    }

    /// Where a range of the new text came from. A part of a replacement stands for all of it.
    fn back(&self, range: Range<usize>) -> Range<usize> {
        let origin = |byte: usize| {
            let begun = &self.0[..self.0.partition_point(|(_, new)| new.start <= byte)];
            match begun.last() {
                Some((old, new)) if byte < new.end => old.clone(),
                Some((old, new)) => old.end + (byte - new.end)..old.end + (byte - new.end) + 1,
                None => byte..byte + 1,
            }
        };
        let start = origin(range.start).start;
        start..if range.is_empty() { start } else { origin(range.end - 1).end }
    }
}

impl Model {
    /// The bytes of `text` that each of its `ids` stands for. A fused unknown token stops at the
    /// next of `word_ends`, since each word has its own.
    pub fn spans(
        &self,
        text: &[u8],
        ids: &[TokenId],
        word_ends: &[usize],
    ) -> impl Iterator<Item = Range<usize>> {
        let unknown = self.fallback.unknown;
        let unknown_len = move |at: usize| {
            self.units(&text[at..]).next().filter(|unit| !self.can_spell(unit)).map(<[u8]>::len)
        };
        let mut at = 0;
        ids.iter().map(move |&id| {
            let token = self.spellings.get(id).unwrap_or_default();
            let mut start = at;
            if unknown.token() == Some(id) && unknown_len(at).is_some() {
                let fuses_at = |at| unknown.is_fused() && word_ends.binary_search(&at).is_err();
                while let Some(len) = unknown_len(at).filter(|_| at == start || fuses_at(at)) {
                    at += len;
                }
            } else if text[at..].starts_with(token) {
                at += token.len();
            } else {
                // Some text before the token or inside it was dropped, or was in no word.
                for (index, &byte) in token.iter().enumerate() {
                    at = memchr::memchr(byte, &text[at..]).map_or(text.len(), |gap| at + gap + 1);
                    start = if index == 0 { at - 1 } else { start };
                }
            }
            start..at
        })
    }
}

/// Turns ranges of bytes, which mostly ascend, into the ranges of the characters that they touch.
pub(super) fn in_characters(text: &[u8], ranges: &mut [Range<usize>]) {
    let (mut byte, mut begun) = (0, 0);
    let mut begun_before = |at: usize| {
        let count = |bytes: &[u8]| bytes.iter().filter(|&&each| starts_character(each)).count();
        begun = begun + count(&text[byte.min(at)..at]) - count(&text[at..byte.max(at)]);
        byte = at;
        begun
    };
    for range in ranges {
        let inside = text.get(range.start).is_some_and(|&first| !starts_character(first));
        *range = begun_before(range.start) - usize::from(inside)..begun_before(range.end);
    }
}
