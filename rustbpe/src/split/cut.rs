//! Places where a document can be cut in two without changing its words.

use super::class::{CLASSES, LETTER, MARK, NUMBER, SPACE, SYMBOL};
use super::pattern::{Family, Rules};
use super::scalar::is_newline;

/// Whether the halves of a text cut between these characters split as the whole would.
///
/// Not after any space or newline: whitespace splits according to what follows it.
pub(super) fn is_safe(rules: Rules, before: char, after: char) -> bool {
    let (left, right) = (CLASSES.of(before), CLASSES.of(after));
    if rules.phrases && (before == ' ' || after == ' ') {
        return false;
    }
    if rules.family == Family::Runs {
        let run = |class| (class & rules.letters != 0, class & SPACE != 0);
        return run(left) != run(right);
    }
    let inline_space = right & SPACE != 0 && !u8::try_from(after).is_ok_and(is_newline);
    (left & LETTER != 0 && right & (LETTER | MARK) == 0 && after != '\'')
        || (left & NUMBER != 0 && right & NUMBER == 0)
        || (left & SYMBOL != 0 && inline_space)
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
