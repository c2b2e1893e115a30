//! Finds all the word starts in 64 bytes with shifts and adds, without a branch for each word.
//!
//! A block always begins at a word start, so no state carries over from the block before. It
//! reports only the starts that are certain; the next block begins at the last of them. In the
//! masks, `x << 1` reads "follows an x" and `x >> 1` "precedes an x".

use super::class::{
    CASELESS, CJK, CONTROL, MARK, NEW_NUMBER, NUMBER, PUNCTUATION, SIGN, SPACE, SYMBOL, UPPER, WORD,
};
use super::masks::{BLOCK, Masks};
use super::pattern::{LONGEST_RUN, MORE_WORDS};
use super::rules::{Digits, Family};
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
    let (mut awkward, [flagged, caseless, mark]) = add_multibyte(scalar, family, at, &mut masks);
    let block = Block { scalar, at, masks };
    let starts = match family {
        Family::Gpt2 => block.gpt2(),
        Family::DigitsThenGpt2 => block.digits_then_gpt2(),
        Family::Falcon => block.falcon(flagged | masks.visible & block.other()),
        Family::Gpt4 { .. } => block.with_contractions(block.gpt4()),
        Family::O200k { contractions } => {
            awkward |= masks.slash & masks.newline << 1; // it may prolong punctuation's newlines
            block.o200k(masks.upper | flagged, contractions)
        }
        Family::Clean => {
            let (starts, undecided) = block.clean(masks.upper | flagged, caseless, mark);
            awkward |= undecided;
            starts
        }
        Family::DeepSeek => {
            awkward |= !(masks.visible | masks.space | masks.lead | masks.trail); // control codes
            block.deepseek(flagged)
        }
        Family::Runs => firsts(masks.letter) | firsts(masks.space) | firsts(block.other()),
    };
    // Whitespace splits according to what ends it, so stop at the last other byte understood.
    // The same goes for digits that are counted from the right.
    let from_right = scalar.rules.digits == Digits::ThreeFromRight;
    // In `clean` nothing takes the whitespace after it, so a run's first byte is always a start.
    let spaces = if family == Family::Clean { masks.space & masks.space << 1 } else { masks.space };
    let open = spaces | if from_right { masks.digit } else { 0 };
    let understood = !awkward & awkward.wrapping_sub(1);
    let certain = u64::MAX.unbounded_shr((understood & !open).leading_zeros());
    starts & certain & !1
}

/// Like [`starts`], up to the first piece that may have a letter and so may begin a phrase.
#[inline(always)]
pub(super) fn starts_before_a_phrase(
    scalar: &Scalar,
    family: Family,
    at: usize,
    masks: Masks,
) -> u64 {
    let first_letter = (masks.letter | masks.lead).trailing_zeros() as usize;
    if first_letter < 2 || family == Family::Runs {
        return 0;
    }
    starts(scalar, family, at, masks) & span(0, first_letter + 1)
}

/// Gives every byte of a multi-byte letter its bit in `masks.letter`. Returns the bit of the first
/// character that is left to the scalar splitter, and the bits of each further class that the
/// family tells apart.
#[inline(always)]
fn add_multibyte(scalar: &Scalar, family: Family, at: usize, masks: &mut Masks) -> (u64, [u64; 3]) {
    let (awkward, flags) = match family {
        Family::Gpt2 | Family::Gpt4 { .. } => (SPACE | NUMBER, [0; 3]),
        Family::DigitsThenGpt2 => (SPACE | NUMBER | NEW_NUMBER, [0; 3]),
        Family::Falcon => (SPACE | NUMBER, [PUNCTUATION, 0, 0]),
        Family::O200k { .. } => (SPACE | NUMBER | CASELESS | MARK, [UPPER, 0, 0]),
        Family::Clean => (SPACE | NUMBER, [UPPER, CASELESS | MARK, MARK]),
        Family::DeepSeek => (SPACE | NUMBER | NEW_NUMBER | CONTROL, [CJK, 0, 0]),
        Family::Runs => (SPACE, [0; 3]),
    };
    let (mut letters, mut flagged) = (0, [0; 3]);
    let mut first_awkward = 0;
    for offset in bits(masks.lead) {
        let (class, _) = scalar.classes.at(scalar.text, at + offset);
        let is_kana_sign = family == Family::DeepSeek && class & (CJK | SIGN) == CJK | SIGN;
        if class & awkward != 0 || is_kana_sign {
            first_awkward = 1 << offset;
            break;
        }
        letters |= u64::from(class & scalar.rules.letters != 0) << offset;
        for (mask, flag) in flagged.iter_mut().zip(flags) {
            *mask |= u64::from(class & flag != 0) << offset;
        }
    }
    masks.letter |= whole_characters(letters, masks.trail);
    for mask in &mut flagged {
        *mask = whole_characters(*mask, masks.trail);
    }
    (first_awkward, flagged)
}

/// Where the phrase ends whose first word ends at `at`.
#[inline(always)]
pub(super) fn phrase_end(
    scalar: &Scalar,
    family: Family,
    mut at: usize,
    classify: impl Fn(&[u8; BLOCK]) -> Masks,
) -> usize {
    let only_words = family == Family::Clean;
    let gap = SPACE | NUMBER | if only_words { SYMBOL } else { 0 };
    // What touches the first word counts as one of the further words.
    let touches = scalar.classes.at(scalar.text, at).0 & gap == 0;
    let mut blanks_left = (MORE_WORDS - usize::from(touches)) as u32;
    loop {
        let rest = &scalar.text[at..];
        let Masks { letter, space, digit, blank, lead, trail, .. } = match rest.first_chunk() {
            Some(bytes) => classify(bytes),
            None => classify(&std::array::from_fn(|offset| *rest.get(offset).unwrap_or(&b'0'))),
        };
        let mut gaps = if only_words { !(letter | lead | trail) } else { space | digit };
        let before_the_end = (gaps & !blank).wrapping_sub(1);
        for offset in bits(lead & before_the_end) {
            let (class, _) = scalar.classes.at(scalar.text, at + offset);
            gaps |= u64::from(class & gap != 0) << offset;
        }
        // The last byte serves only to tell whether a blank before it leads to a word.
        let joining = blank & !gaps >> 1;
        let mut end = (gaps & !joining | 1 << (BLOCK - 1)).trailing_zeros() as usize;
        let joined = joining & span(0, end);
        if joined.count_ones() > blanks_left {
            end = bits(joined).nth(blanks_left as usize).unwrap_or(end);
        }
        at += end;
        if end < BLOCK - 1 {
            return if only_words { at } else { scalar.skip_bytes(at, b"\r\n") };
        }
        blanks_left -= joined.count_ones();
    }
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
    fn digits_then_gpt2(&self) -> u64 {
        let Masks { letter, digit, space, blank, .. } = self.masks;
        let text = (firsts(letter) | firsts(self.other())) & !(blank << 1);
        let spaces = firsts(space) | lasts(space) & !(digit >> 1);
        self.with_contractions(text | self.digit_groups() | spaces)
    }

    #[inline(always)]
    fn falcon(&self, punctuation: u64) -> u64 {
        let Masks { letter, digit, space, blank, .. } = self.masks;
        let text = firsts(letter) | firsts(digit) | firsts(self.other() & !punctuation);
        let spaces = firsts(space) | lasts(space) & !(punctuation >> 1);
        text & !(blank << 1) | firsts(punctuation) | spaces
    }

    #[inline(always)]
    fn o200k(&self, upper: u64, contractions: bool) -> u64 {
        let Masks { letter, apostrophe, .. } = self.masks;
        let mut starts = self.gpt4() | upper & (letter & !upper) << 1;
        if !contractions {
            return starts;
        }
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

    /// Returns the starts, and the bytes from which the scalar splitter must decide. `caseless`
    /// includes the marks.
    #[inline(always)]
    fn clean(&self, upper: u64, caseless: u64, mark: u64) -> (u64, u64) {
        let Masks { letter, space, blank, newline, .. } = self.masks;
        let (other, inline_space) = (self.other(), space & !newline);
        let lower = letter & !upper & !caseless;
        let case_changes = upper & (lower | runs_from(lower << 1 & caseless, caseless)) << 1;
        let text = (firsts(letter) | firsts(other)) & !(blank << 1) | case_changes;
        let spaces = firsts(space) | lasts(space) & inline_space | indents(inline_space, newline);
        // Capitals after a caseless letter are a word of their own only if they end the letters.
        let capitals = upper & caseless << 1 & !case_changes;
        let marks_on_punctuation = mark & other << 1;
        let undecided = capitals | marks_on_punctuation | too_long(other) | too_long(space);
        (text | self.digit_groups() | spaces, undecided)
    }

    /// The rules that GPT-4 brought in, less its contractions.
    #[inline(always)]
    fn gpt4(&self) -> u64 {
        let Masks { letter, space, blank, newline, trail, .. } = self.masks;
        let others = firsts(self.other()) & !(blank << 1);
        let prefixes = space & !newline | whole_characters(others, trail);
        let letters = firsts(letter) & !(prefixes << 1);
        others | letters | self.digit_groups() | self.spaces(0)
    }

    #[inline(always)]
    fn deepseek(&self, cjk: u64) -> u64 {
        let Masks { letter, digit, space, blank, newline, visible, .. } = self.masks;
        let (letter, ascii_letter) = (letter & !cjk, letter & visible);
        let signs = firsts(self.other()) & !(blank << 1);
        // An ASCII sign takes the ASCII letters after it, and no others.
        let taken = runs_from((signs & visible) << 1 & ascii_letter, ascii_letter);
        let letters = firsts(letter & !taken) & !((space & !newline) << 1);
        signs | letters | firsts(cjk) | self.digit_groups() | self.spaces(digit | cjk)
    }

    /// The starts in whitespace, by GPT-4's rules. A run before `walls` keeps its last character.
    #[inline(always)]
    fn spaces(&self, walls: u64) -> u64 {
        let Masks { space, newline, .. } = self.masks;
        let inline_space = space & !newline;
        let punctuations_newlines = runs_from(self.other() << 1 & newline, newline);
        let spared = lasts(space) & inline_space & !(walls >> 1);
        firsts(space & !punctuations_newlines) | spared | indents(inline_space, newline)
    }

    #[inline(always)]
    fn digit_groups(&self) -> u64 {
        let digit = self.masks.digit;
        match self.scalar.rules.digits {
            Digits::One => digit,
            Digits::Two => every_nth(digit, 2),
            Digits::Three => every_nth(digit, 3),
            Digits::ThreeFromRight => {
                let group_ends = every_nth(digit.reverse_bits(), 3).reverse_bits();
                firsts(digit) | group_ends << 1 & digit
            }
            Digits::Whole => firsts(digit),
        }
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
fn every_nth(digit: u64, size: usize) -> u64 {
    let after_a_group = (1..=size).fold(digit, |mask, back| mask & digit << back);
    let mut starts = firsts(digit);
    let mut next = starts << size & after_a_group;
    while next != 0 {
        starts |= next;
        next = next << size & after_a_group;
    }
    starts
}

/// The bytes of each run that come after its first [`LONGEST_RUN`].
#[inline(always)]
fn too_long(mask: u64) -> u64 {
    let doubled = |ends: u64, step: u32| ends & ends << (1 << step);
    mask & (0..LONGEST_RUN.ilog2()).fold(mask, doubled) << 1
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
pub(crate) fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let offset = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        offset
    })
}
