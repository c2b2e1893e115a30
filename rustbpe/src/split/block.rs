//! Finds all the word starts in 64 bytes with shifts and adds, without a branch for each word.
//!
//! A block always begins at a word start, so no state carries over from the block before. It
//! reports only the starts that are certain; the next block begins at the last of them. In the
//! masks, `x << 1` reads "follows an x" and `x >> 1` "precedes an x".

use super::class::{CASELESS, MARK, NUMBER, SPACE, UPPER, WORD};
use super::masks::{BLOCK, Masks};
use super::pattern::Family;
use super::scalar::Scalar;

/// The certain word starts in the block at `at`, other than its first byte.
#[inline(always)]
pub(super) fn starts(scalar: &Scalar, family: Family, at: usize, mut masks: Masks) -> u64 {
    if family == Family::Runs {
        masks.letter = match scalar.rules.letters {
            WORD => masks.letter | masks.digit | masks.underscore,
            _ => !(masks.space | masks.lead | masks.trail),
        };
        masks.digit = 0;
    }
    let mut awkward = add_multibyte(scalar, family, at, &mut masks);
    if family == Family::O200k {
        awkward |= masks.slash & masks.newline << 1; // it may prolong punctuation's newlines
    }
    let block = Block { scalar, at, masks };
    let starts = match family {
        Family::Gpt2 => block.gpt2(),
        Family::Gpt4 { digits, .. } => block.gpt4(digits),
        Family::O200k => block.o200k(),
        Family::Runs => firsts(masks.letter) | firsts(masks.space) | firsts(block.other()),
    };
    // Whitespace splits according to what ends it, so stop at the last other byte understood.
    let understood = !awkward & awkward.wrapping_sub(1);
    let certain = u64::MAX.unbounded_shr((understood & !masks.space).leading_zeros());
    starts & certain & !1
}

/// Gives every byte of a multi-byte character that character's class. Returns the bit of the
/// first one that the rules below cannot handle, which is left to the scalar splitter.
#[inline(always)]
fn add_multibyte(scalar: &Scalar, family: Family, at: usize, masks: &mut Masks) -> u64 {
    let awkward = match family {
        Family::O200k => SPACE | NUMBER | CASELESS | MARK,
        Family::Runs => SPACE,
        _ => SPACE | NUMBER,
    };
    let (mut letters, mut uppers) = (0, 0);
    let mut first_awkward = 0;
    for offset in bits(masks.lead) {
        let (class, _) = scalar.classes.at(scalar.text, at + offset);
        if class & awkward != 0 {
            first_awkward = 1 << offset;
            break;
        }
        letters |= u64::from(class & scalar.rules.letters != 0) << offset;
        uppers |= u64::from(class & UPPER != 0) << offset;
    }
    masks.letter |= whole_characters(letters, masks.trail);
    masks.upper |= whole_characters(uppers, masks.trail);
    first_awkward
}

struct Block<'a> {
    scalar: &'a Scalar<'a>,
    at: usize,
    masks: Masks,
}

impl Block<'_> {
    #[inline(always)]
    fn gpt2(&self) -> u64 {
        let Masks { letter, digit, space, blank, .. } = self.masks;
        let text = (firsts(letter) | firsts(digit) | firsts(self.other())) & !(blank << 1);
        self.with_contractions(text | firsts(space) | lasts(space))
    }

    #[inline(always)]
    fn gpt4(&self, digits: usize) -> u64 {
        self.with_contractions(self.modern(digits))
    }

    #[inline(always)]
    fn o200k(&self) -> u64 {
        let Masks { letter, upper, apostrophe, .. } = self.masks;
        let mut starts = self.modern(3) | upper & (letter & !upper) << 1;
        let mut word_over = 0;
        for offset in bits(apostrophe & letter << 1) {
            // Here a contraction ends the word before it, unless another just did.
            if let Some(end) = self.contraction_end(offset).filter(|_| offset != word_over) {
                starts = starts & !span(offset, end) | bit(end);
                word_over = end;
            }
        }
        starts
    }

    /// The rules that GPT-4 brought in, less its contractions.
    #[inline(always)]
    fn modern(&self, digits: usize) -> u64 {
        let Masks { letter, digit, space, blank, newline, trail, .. } = self.masks;
        let (other, inline_space) = (self.other(), space & !newline);

        let others = firsts(other) & !(blank << 1);
        let prefixes = inline_space | whole_characters(others, trail);
        let letters = firsts(letter) & !(prefixes << 1);

        let punctuations_newlines = runs_from(other << 1 & newline, newline);
        let spaces = firsts(space & !punctuations_newlines) | lasts(space) & inline_space;

        others | letters | digit_groups(digit, digits) | spaces | indents(inline_space, newline)
    }

    /// A contraction that begins a word is a word.
    #[inline(always)]
    fn with_contractions(&self, mut starts: u64) -> u64 {
        for offset in bits(starts & self.masks.apostrophe) {
            if let Some(end) = self.contraction_end(offset) {
                starts = starts & !span(offset + 1, end) | bit(end);
            }
        }
        starts
    }

    #[inline(always)]
    fn contraction_end(&self, offset: usize) -> Option<usize> {
        Some(self.scalar.contraction(self.at + offset)? - self.at)
    }

    #[inline(always)]
    fn other(&self) -> u64 {
        !(self.masks.letter | self.masks.digit | self.masks.space)
    }
}

/// Every `size`th digit of each run.
#[inline(always)]
fn digit_groups(digit: u64, size: usize) -> u64 {
    let after_a_group = (1..=size).fold(digit, |mask, back| mask & digit << back);
    let mut starts = firsts(digit);
    let mut next = starts << size & after_a_group;
    while next != 0 {
        starts |= next;
        next = next << size & after_a_group;
    }
    starts
}

/// The space that follows the last newline in each run of whitespace.
#[inline(always)]
fn indents(inline_space: u64, newline: u64) -> u64 {
    let mut starts = inline_space & newline << 1;
    for blank_line_end in bits(inline_space.wrapping_add(starts) & newline) {
        starts ^= 1 << (starts & span(0, blank_line_end)).ilog2();
    }
    starts
}

/// Spreads bits from the first bytes of characters over their other bytes.
#[inline(always)]
fn whole_characters(leads: u64, trail: u64) -> u64 {
    leads | runs_from(leads << 1 & trail, trail)
}

/// The runs of `mask` whose first bit is in `seeds`. Adding carries through exactly those.
#[inline(always)]
fn runs_from(seeds: u64, mask: u64) -> u64 {
    mask & !mask.wrapping_add(seeds)
}

fn firsts(mask: u64) -> u64 {
    mask & !(mask << 1)
}

fn lasts(mask: u64) -> u64 {
    mask & !(mask >> 1)
}

fn bit(offset: usize) -> u64 {
    if offset < BLOCK { 1 << offset } else { 0 }
}

/// The bits from `start` up to `end`.
fn span(start: usize, end: usize) -> u64 {
    bit(end).wrapping_sub(bit(start))
}

#[inline(always)]
fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let offset = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        offset
    })
}
