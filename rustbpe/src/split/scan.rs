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
    if has_vectors() {
        // SAFETY: the processor was just found to have every feature that the function enables.
        return unsafe { scan_with_vectors(scalar, edges) };
    }
    scan_words(scalar, edges)
}

#[cfg(target_arch = "x86_64")]
fn has_vectors() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("popcnt")
}

#[cfg(target_arch = "aarch64")]
fn has_vectors() -> bool {
    std::arch::is_aarch64_feature_detected!("neon")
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
    let (mut at, mut words) = (edges[0], 0);
    while words < ENOUGH_WORDS && at < scalar.text.len() {
        let starts = match scalar.text[at..].first_chunk() {
            Some(bytes) if scalar.rules.phrases => {
                block::starts_before_a_phrase(scalar, family, at, classify(bytes))
            }
            Some(bytes) => block::starts(scalar, family, at, classify(bytes)),
            None => 0,
        };
        if starts == 0 {
            at = match scalar.piece(at) {
                Piece::Word(end) if scalar.rules.phrases => {
                    block::phrase_end(scalar, end, &classify)
                }
                Piece::Word(end) | Piece::Other(end) => end,
            };
            words += 1;
            edges[words] = at;
        } else {
            write_offsets(starts, at, &mut edges[words + 1..][..BLOCK]);
            words += starts.count_ones() as usize;
            at += starts.ilog2() as usize;
        }
    }
    words
}

/// Writes the offset of each bit. Overshooting is cheaper than a loop whose end is mispredicted.
#[inline(always)]
fn write_offsets(mut mask: u64, base: usize, offsets: &mut [usize]) {
    const STRIDE: usize = 20;
    for group in offsets.chunks_mut(STRIDE) {
        for offset in group {
            *offset = base + mask.trailing_zeros() as usize;
            mask &= mask.wrapping_sub(1);
        }
        if mask == 0 {
            break;
        }
    }
}
