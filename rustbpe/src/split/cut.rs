//! Places where a document can be cut in two without changing its words.

use super::class::{CLASSES, LETTER, MARK, NUMBER, SPACE, SYMBOL};
use super::rules::{Family, Rules};
use super::scalar::is_newline;

/// Whether the halves of a text cut between these characters split as the whole would.
///
/// Not after just any space or newline: whitespace splits according to what follows it. A place
/// that is safe for phrases is safe for their words too.
pub(super) fn is_safe(rules: Rules, before: char, after: char) -> bool {
    let (left, right) = (CLASSES.of(before), CLASSES.of(after));
    let is_newline = |character| u8::try_from(character).is_ok_and(is_newline);
    let line_begins = is_newline(before) && right & SPACE == 0;
    let number_ends = left & NUMBER != 0 && right & rules.numbers == 0;
    let word_ends = left & LETTER != 0 && right & (LETTER | MARK) == 0 && after != '\'';
    let punctuation_ends = left & SYMBOL != 0 && right & SPACE != 0 && !is_newline(after);
    let run = |class| (class & rules.letters != 0, class & SPACE != 0);

    let between_phrases = match rules.family {
        Family::Gpt2 | Family::DigitsThenGpt2 | Family::Falcon => number_ends,
        Family::Gpt4 { .. } | Family::DeepSeek => number_ends || line_begins,
        Family::O200k { .. } => number_ends || line_begins && after != '/',
        Family::Clean => number_ends || line_begins || punctuation_ends,
        Family::Runs => line_begins,
    };
    let between_words = match rules.family {
        Family::Runs => run(left) != run(right),
        _ => word_ends || punctuation_ends,
    };
    between_phrases || between_words && !rules.phrases
}

/// The character that begins at `at`, if a valid one does.
pub(crate) fn char_at(bytes: &[u8], at: usize) -> Option<char> {
    let window = &bytes[at..bytes.len().min(at + 4)];
    window.utf8_chunks().next()?.valid().chars().next()
}

/// The characters on both sides of `at`, if both are valid.
pub(super) fn neighbours(bytes: &[u8], at: usize) -> Option<(char, char)> {
    let after = char_at(bytes, at)?;
    let start = (at.saturating_sub(4)..at).rfind(|&start| super::starts_character(bytes[start]))?;
    let before = char_at(bytes, start).filter(|before| start + before.len_utf8() == at)?;
    Some((before, after))
}
