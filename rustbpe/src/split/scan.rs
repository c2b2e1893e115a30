//! Lists word boundaries a few hundred at a time, by blocks where the processor can.

use super::block;
use super::masks::{BLOCK, Masks};
use super::rules::Family;
use super::scalar::{Piece, Scalar};
use crate::Result;

/// A scan pauses once it has this many words. Enough to hide a trip to memory behind the rest.
const ENOUGH_WORDS: usize = 192;

/// The most words that one scan lists.
pub const MOST_WORDS: usize = ENOUGH_WORDS + BLOCK;

/// Room for the offsets that bound the words of one scan.
pub type Edges = [usize; MOST_WORDS + 1];

/// Looks at some words, each of which lies between two adjacent offsets.
pub(crate) type Visit<'a> = dyn FnMut(&[usize]) -> Result<()> + 'a;

/// Gathers words that are found one at a time, because they are looked up faster in hundreds.
pub(crate) struct Gatherer<'a> {
    edges: &'a mut Edges,
    words: usize,
    visit: &'a mut Visit<'a>,
}

impl<'a> Gatherer<'a> {
    pub fn new(edges: &'a mut Edges, visit: &'a mut Visit<'a>) -> Self {
        edges[0] = 0;
        Self { edges, words: 0, visit }
    }

    #[inline]
    pub fn push(&mut self, start: usize, end: usize) -> Result<()> {
        if self.words == ENOUGH_WORDS || self.edges[self.words] != start {
            self.flush()?;
            self.edges[0] = start;
        }
        self.words += 1;
        self.edges[self.words] = end;
        Ok(())
    }

    /// Shows the words so far, even if there are none: `visit` is also what looks for a stop.
    pub fn flush(&mut self) -> Result<()> {
        let words = std::mem::take(&mut self.words);
        (self.visit)(&self.edges[..=words])?;
        self.edges[0] = self.edges[words];
        Ok(())
    }
}

/// Lists the ends of the words from `edges[0]` on, and returns how many there are.
pub(super) fn scan(scalar: &Scalar, edges: &mut Edges) -> usize {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if crate::vectors::has_vectors() {
        // SAFETY: the processor was just found to have every feature that the function enables.
        return unsafe { scan_with_vectors(scalar, edges) };
    }
    scan_words(scalar, edges)
}

fn scan_words(scalar: &Scalar, edges: &mut Edges) -> usize {
    let mut words = 0;
    while words < ENOUGH_WORDS && edges[words] < scalar.text.len() {
        edges[words + 1] = scalar.word_end(edges[words]);
        words += 1;
    }
    words
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,bmi1,bmi2,lzcnt,popcnt"))]
#[cfg_attr(target_arch = "aarch64", target_feature(enable = "neon"))]
fn scan_with_vectors(scalar: &Scalar, edges: &mut Edges) -> usize {
    let classify = |block: &[u8; BLOCK]| super::masks::classify(block);
    // Each arm gets its own copy of the loop, with only the masks and shifts that it needs.
    match scalar.rules.family {
        Family::Gpt2 => scan_blocks(scalar, Family::Gpt2, edges, classify),
        Family::DigitsThenGpt2 => scan_blocks(scalar, Family::DigitsThenGpt2, edges, classify),
        Family::Falcon => scan_blocks(scalar, Family::Falcon, edges, classify),
        family @ Family::Gpt4 { .. } => scan_blocks(scalar, family, edges, classify),
        family @ Family::O200k { .. } => scan_blocks(scalar, family, edges, classify),
        Family::Clean => scan_blocks(scalar, Family::Clean, edges, classify),
        Family::DeepSeek => scan_blocks(scalar, Family::DeepSeek, edges, classify),
        Family::Runs => scan_blocks(scalar, Family::Runs, edges, classify),
    }
}

#[inline(always)]
fn scan_blocks(
    scalar: &Scalar,
    family: Family,
    edges: &mut Edges,
    classify: impl Fn(&[u8; BLOCK]) -> Masks,
) -> usize {
    // Offsets are gathered in 16 bits, so that a vector writes eight at once.
    let (first, mut found) = (edges[0], [0_u16; MOST_WORDS]);
    let (mut at, mut words) = (first, 0);
    let end = scalar.text.len().min(first + usize::from(u16::MAX) - BLOCK);
    while words < ENOUGH_WORDS && at < end {
        let rest = &scalar.text[at..];
        let bytes = match rest.first_chunk() {
            Some(bytes) => bytes,
            None => &padded(rest),
        };
        let masks = classify(bytes);
        let starts = if scalar.rules.phrases {
            block::starts_before_a_phrase(scalar, family, at, masks)
        } else {
            block::starts(scalar, family, at, masks)
        };
        if starts == 0 {
            at = match scalar.piece(at) {
                Piece::Word(end) if scalar.rules.phrases => {
                    block::phrase_end(scalar, family, end, &classify)
                }
                Piece::Word(end) | Piece::Other(end) => end,
            };
            found[words] = (at - first) as u16;
            words += 1;
        } else {
            write_offsets(starts, (at - first) as u16, &mut found[words..][..BLOCK]);
            words += starts.count_ones() as usize;
            at += starts.ilog2() as usize;
        }
    }
    for (edge, &offset) in edges[1..].iter_mut().zip(&found[..words]) {
        *edge = first + usize::from(offset);
    }
    edges[words] = at; // only the last can be too far for 16 bits
    words
}

/// The end of a text as a block. No start after the first byte of whitespace that ends a block is
/// certain, so blanks add no word.
#[cold]
fn padded(tail: &[u8]) -> [u8; BLOCK] {
    let mut bytes = [b' '; BLOCK];
    bytes[..tail.len()].copy_from_slice(tail);
    bytes
}

/// For each byte, the positions of its bits.
static POSITIONS: [[u16; 8]; 256] = {
    let (mut table, mut byte) = ([[0; 8]; 256], 0);
    while byte < table.len() {
        let (mut bits, mut index) = (byte, 0);
        while bits != 0 {
            table[byte][index] = bits.trailing_zeros() as u16;
            (bits, index) = (bits & (bits - 1), index + 1);
        }
        byte += 1;
    }
    table
};

/// Writes the offset of each bit. Eight are written for each byte of the mask, and the next byte's
/// overwrite those that were too many, which needs no branch.
#[inline(always)]
fn write_offsets(mask: u64, base: u16, offsets: &mut [u16]) {
    let (mut written, mut bases) = (0, [base; 8]);
    for index in 0..8 {
        let byte = (mask >> (8 * index) & 0xFF) as usize;
        let (room, positions) = (&mut offsets[written..][..8], &POSITIONS[byte]);
        for lane in 0..8 {
            room[lane] = bases[lane] + positions[lane];
            bases[lane] += 8;
        }
        written += byte.count_ones() as usize;
    }
}
