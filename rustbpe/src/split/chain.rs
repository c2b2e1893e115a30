//! Splits that are applied in turn, each to the pieces of the one before, as in `tokenizers`.

use std::ops::Range;

use super::class::{LETTER, NEW_NUMBERS, PUNCTUATION_REGEX};
use super::matcher::Matcher;
use super::pattern::{SPELLINGS, Spelling, after_digits_step};
use super::rules::{Digits, Family, Rules};
use super::scalar::Scalar;
use crate::{Error, Result};

/// One of the splits in a chain.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step {
    /// Cuts at the matches of a regex.
    Regex {
        /// The regex, in this crate's dialect, which is tiktoken's.
        regex: String,
        /// What becomes of the matches.
        behavior: Behavior,
        /// Treats the text between the matches as the matches.
        invert: bool,
    },
    /// Cuts at each character of punctuation.
    Punctuation(Behavior),
    /// Cuts at each digit.
    Digits(Behavior),
    /// Makes the later steps see each byte as the character that GPT-2's files write for it.
    Bytes,
}

/// What a [`Step`] does with a match.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Behavior {
    /// The match is a piece.
    Isolated,
    /// The match is dropped.
    Removed,
    /// The match ends the piece before it.
    MergedWithPrevious,
    /// The match begins the piece after it.
    MergedWithNext,
    /// Adjacent matches form one piece.
    Contiguous,
}

/// DeepSeek's three splits. Its file has the characters themselves where these have escapes.
pub(super) const DEEPSEEK: [&str; 3] = [
    r"\p{N}{1,3}",
    "[\u{4E00}-\u{9FA5}\u{3040}-\u{309F}\u{30A0}-\u{30FF}]+",
    concat!(
        r##"[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|"##,
        r"[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    ),
];

/// The rules that split as `steps` do, and the one regex that does so, or "" if there is none.
pub(super) fn recognize(steps: &[Step]) -> Option<(String, Rules)> {
    use Behavior::{Contiguous, Isolated};
    let is_gpt2 = |step| step_spelling(step).is_some_and(|known| is_gpt2(known.rules));
    let first_with = |wanted: fn(Rules) -> bool| SPELLINGS.iter().find(|known| wanted(known.rules));
    let known = match steps {
        [only] if is_gpt2(only) => first_with(self::is_gpt2)?,
        [only] => step_spelling(only)?,
        [Step::Digits(Isolated), last] if is_gpt2(last) => &after_digits_step(Digits::One),
        [Step::Digits(Contiguous), last] if is_gpt2(last) => &after_digits_step(Digits::Whole),
        [_, _, _] if steps.iter().zip(DEEPSEEK).all(|(step, regex)| isolates(step, regex)) => {
            first_with(|rules| rules.family == Family::DeepSeek)?
        }
        [Step::Punctuation(Contiguous), words, Step::Bytes, Step::Digits(Contiguous), threes]
            if is_gpt2(words) && isolates(threes, "[0-9][0-9][0-9]") =>
        {
            return Some((String::new(), Rules::new(Family::Falcon, LETTER, Digits::Whole)));
        }
        _ => return None,
    };
    Some((known.regex.clone(), known.rules))
}

fn is_gpt2(rules: Rules) -> bool {
    rules.family == Family::Gpt2 && rules.letters == LETTER && !rules.phrases
}

/// A known regex leaves no gaps, so it makes no difference whether a step keeps them.
fn step_spelling(step: &Step) -> Option<&'static Spelling> {
    match step {
        Step::Regex { regex, behavior: Behavior::Isolated, .. }
        | Step::Regex { regex, behavior: Behavior::Removed, invert: true } => Spelling::of(regex),
        _ => None,
    }
}

fn isolates(step: &Step, wanted: &str) -> bool {
    let escaped = |regex: &str| regex.replace('\r', r"\r").replace('\n', r"\n");
    matches!(step, Step::Regex { regex, behavior: Behavior::Isolated, .. } if escaped(regex) == wanted)
}

/// A [`Step`] that is ready to run.
#[derive(Debug)]
pub(super) enum Link {
    Split { finder: Finder, behavior: Behavior, invert: bool },
    Bytes,
}

#[derive(Debug)]
pub(super) enum Finder {
    HandWritten(Rules),
    Regex(Box<Matcher>),
}

impl Link {
    pub fn new(step: &Step) -> Result<Self> {
        let (regex, behavior, invert) = match step {
            Step::Regex { regex, behavior, invert } => (regex.clone(), *behavior, *invert),
            Step::Punctuation(behavior) => (PUNCTUATION_REGEX.into(), *behavior, false),
            Step::Digits(behavior) => (format!(r"[\p{{N}}{NEW_NUMBERS}]"), *behavior, false),
            Step::Bytes => return Ok(Self::Bytes),
        };
        let finder = match Spelling::of(&regex) {
            Some(known) => Finder::HandWritten(known.rules),
            None => Finder::Regex(Matcher::new(&regex)?.into()),
        };
        Ok(Self::Split { finder, behavior, invert })
    }
}

type Emit<'a> = dyn FnMut(Range<usize>) -> Result<()> + 'a;

/// Shows `emit` the pieces that `links` cut `text` into. Some of them may be empty.
pub(super) fn run(links: &[Link], text: &str, emit: &mut Emit) -> Result<()> {
    match links {
        [Link::Split { finder, behavior, invert }, later @ ..] if !text.is_empty() => {
            split(finder, *behavior, *invert, text, &mut |piece| {
                let start = piece.start;
                let mut moved = |inner: Range<usize>| emit(start + inner.start..start + inner.end);
                run(later, &text[piece], &mut moved).map_err(|error| moved_by(error, start))
            })
        }
        [Link::Bytes, later @ ..] => {
            let shown: String = text.bytes().map(byte_as_character).collect();
            let (mut seen, mut bytes) = (0, 0);
            let mut original = |offset: usize| {
                bytes += bytecount::num_chars(&shown.as_bytes()[seen..offset]);
                seen = offset;
                bytes
            };
            run(later, &shown, &mut |piece| emit(original(piece.start)..original(piece.end)))
        }
        _ => emit(0..text.len()),
    }
}

/// Places a fault of the regex engine in the whole text. `emit` places its own faults.
fn moved_by(mut error: Error, start: usize) -> Error {
    if let Error::Text(crate::TextFault::Regex(_), place) = &mut error {
        place.offset += start;
    }
    error
}

fn split(
    finder: &Finder,
    behavior: Behavior,
    invert: bool,
    text: &str,
    emit: &mut Emit,
) -> Result<()> {
    // The piece so far, and whether its last stretch was a match.
    let (mut piece, mut after_match) = (0..0, false);
    let mut add = |stretch: Range<usize>, is_match: bool| {
        let joins = match behavior {
            Behavior::Isolated | Behavior::Removed => false,
            Behavior::MergedWithPrevious => is_match && !after_match,
            Behavior::MergedWithNext => after_match && !is_match,
            Behavior::Contiguous => is_match == after_match,
        };
        if !joins {
            emit(piece.clone())?;
            let is_dropped = is_match && behavior == Behavior::Removed;
            piece.start = if is_dropped { stretch.end } else { stretch.start };
        }
        (piece.end, after_match) = (stretch.end, is_match);
        Ok(())
    };
    let mut at = 0;
    let mut found = |range: Range<usize>| {
        if at < range.start {
            add(at..range.start, invert)?;
        }
        at = range.end;
        add(range, !invert)
    };
    match finder {
        Finder::Regex(matcher) => matcher.for_each_match(text, &mut found)?,
        Finder::HandWritten(rules) => {
            let (scalar, mut start) = (Scalar::new(text.as_bytes(), *rules), 0);
            while start < text.len() {
                let end = scalar.word_end(start);
                found(std::mem::replace(&mut start, end)..end)?;
            }
        }
    }
    if at < text.len() {
        add(at..text.len(), invert)?;
    }
    emit(piece)
}

/// GPT-2 writes the bytes that are not printable in Latin-1 as the characters from U+0100 on.
fn byte_as_character(byte: u8) -> char {
    let code = match u32::from(byte) {
        low @ ..=0x20 => 0x100 + low,
        middle @ 0x7F..=0xA0 => 0x121 + middle - 0x7F,
        0xAD => 0x143,
        inked => inked,
    };
    char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER)
}
