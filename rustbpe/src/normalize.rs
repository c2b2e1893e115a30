//! Unicode normalisation that costs next to nothing where the text is normal already.
//!
//! The crate is the one that Hugging Face's `tokenizers` uses, so the tables are Unicode 9's and
//! newer characters stay as they are. It sees only the few characters around a possible change.

use std::borrow::Cow;
use std::iter::once;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use unicode_normalization_alignments::char::{canonical_combining_class, compose};
use unicode_normalization_alignments::{
    IsNormalized, UnicodeNormalization, is_nfc_quick, is_nfkc_quick,
};

use crate::split::class::{CODE_POINTS, decode};
use crate::split::starts_character;

/// A normal form of Unicode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Normalization {
    /// Composes letters with their accents.
    Nfc,
    /// Also replaces ligatures, full-width forms and the like.
    Nfkc,
}

/// What normalising may do to a character. Values from 1 to 240 are marks that stay as they are
/// if they come in that order.
type QuickCheck = u8;

const NOT_LOOKED_UP: QuickCheck = 0;
/// The character may change together with the characters before it.
const UNSETTLED: QuickCheck = 252;
/// The character changes only by composing with the one right before it.
const COMPOSING: QuickCheck = 253;
/// The character changes, whatever came before it.
const REPLACED: QuickCheck = 254;
/// The character changes only if a later one composes with it.
const STABLE: QuickCheck = 255;

/// Each character's `QuickCheck`, filled on demand, since filling it all would slow every start.
static QUICK_CHECKS: [[AtomicU8; CODE_POINTS]; 2] =
    [const { [const { AtomicU8::new(NOT_LOOKED_UP) }; CODE_POINTS] }; 2];

const BLOCK: usize = 64;

impl Normalization {
    /// The normal form of valid UTF-8, which is borrowed if nothing changes.
    pub(crate) fn apply(self, text: &[u8]) -> Cow<'_, [u8]> {
        let mut changes = self.changes(text).peekable();
        if changes.peek().is_none() {
            return Cow::Borrowed(text);
        }
        let (mut normal, mut copied) = (Vec::with_capacity(text.len()), 0);
        for (range, replacement) in changes {
            normal.extend_from_slice(&text[copied..range.start]);
            normal.extend_from_slice(replacement.as_bytes());
            copied = range.end;
        }
        normal.extend_from_slice(&text[copied..]);
        Cow::Owned(normal)
    }

    /// Each stretch of valid UTF-8 that normalising changes, in order, and what it becomes.
    pub(crate) fn changes(
        self,
        text: &(impl AsRef<[u8]> + ?Sized),
    ) -> impl Iterator<Item = (Range<usize>, String)> {
        let (text, mut at) = (text.as_ref(), 0);
        std::iter::from_fn(move || {
            loop {
                let range = self.stretch_around(text, self.next_doubt(text, at)?);
                at = range.end;
                let stretch = String::from_utf8_lossy(&text[range.clone()]);
                let normal: String = match self {
                    Self::Nfc => stretch.nfc().map(|(each, _)| each).collect(),
                    Self::Nfkc => stretch.nfkc().map(|(each, _)| each).collect(),
                };
                if normal != stretch {
                    return Some((range, normal));
                }
            }
        })
    }

    /// Whether a character keeps its place and its class, whatever comes before and after it.
    pub(crate) fn is_stable(self, character: char) -> bool {
        self.kind(character) == STABLE
    }

    /// The first character from `start` on that a quick look cannot prove to be normal.
    fn next_doubt(self, text: &[u8], start: usize) -> Option<usize> {
        // The end and the kind of the last character that was not stable.
        let mut unstable = (0, NOT_LOOKED_UP);
        for (index, block) in text[start..].chunks(BLOCK).enumerate() {
            let mut suspects = self.suspects(block);
            while suspects != 0 {
                let at = start + index * BLOCK + suspects.trailing_zeros() as usize;
                suspects &= suspects - 1;
                let (character, len) = character_at(text, at);
                let kind = self.kind(character);
                let follows_stable = at > unstable.0;
                let is_normal = match kind {
                    STABLE => continue,
                    REPLACED | UNSETTLED => false,
                    COMPOSING => {
                        let before = || character_at(text, start_before(text, at)).0;
                        follows_stable && compose(before(), character).is_none()
                    }
                    _ => follows_stable || unstable.1 <= kind,
                };
                if !is_normal {
                    return Some(at);
                }
                unstable = (at + len, kind);
            }
        }
        None
    }

    /// A bit for each byte that may begin a character that is not stable. ASCII, basic Cyrillic
    /// and most of Chinese and Korean are ruled out by their first bytes.
    #[inline]
    fn suspects(self, block: &[u8]) -> u64 {
        let lowest = if self == Self::Nfc { 0xCC } else { 0xC2 };
        let mut flags = [0_u8; BLOCK];
        // This loop has no branch, so the compiler turns it into vector instructions.
        for (flag, &byte) in flags.iter_mut().zip(block) {
            let within = |low: u8, high: u8| byte.wrapping_sub(low) <= high - low;
            let ruled_out = within(0xD0, 0xD1) | within(0xE4, 0xE9) | within(0xEB, 0xEC);
            *flag = u8::from((byte >= lowest) & !ruled_out);
        }
        let eights: [u64; 8] = bytemuck::cast(flags);
        if eights.iter().fold(0, |any, eight| any | eight) == 0 {
            return 0;
        }
        // The product gathers the low bits of eight bytes in its top byte.
        let gather = |eight: &u64| eight.wrapping_mul(0x0102_0408_1020_4080) >> 56;
        eights.iter().rev().fold(0, |mask, eight| mask << 8 | gather(eight))
    }

    /// The shortest stretch that holds the character at `at` and is normalised apart from the rest.
    fn stretch_around(self, text: &[u8], at: usize) -> Range<usize> {
        let begins_one = |at| matches!(self.kind(character_at(text, at).0), STABLE | REPLACED);
        let is_edge = |&at: &usize| starts_character(text[at]) && begins_one(at);
        (0..=at).rfind(is_edge).unwrap_or(0)
            ..(at + 1..text.len()).find(is_edge).unwrap_or(text.len())
    }

    #[inline]
    fn kind(self, character: char) -> QuickCheck {
        let known = &QUICK_CHECKS[self as usize][character as usize];
        if known.load(Relaxed) == NOT_LOOKED_UP {
            known.store(self.look_up(character), Relaxed);
        }
        known.load(Relaxed)
    }

    #[cold]
    fn look_up(self, character: char) -> QuickCheck {
        let (check, first) = match self {
            Self::Nfc => (is_nfc_quick(once(character)), once(character).nfd().next()),
            Self::Nfkc => (is_nfkc_quick(once(character)), once(character).nfkd().next()),
        };
        match (check, canonical_combining_class(character)) {
            (IsNormalized::Yes, 0) => STABLE,
            (IsNormalized::Yes, order) => order,
            (IsNormalized::Maybe, 0) => COMPOSING,
            (IsNormalized::No, _) if first.is_some_and(|(first, _)| self.is_stable(first)) => {
                REPLACED
            }
            _ => UNSETTLED,
        }
    }
}

#[inline]
fn character_at(text: &[u8], at: usize) -> (char, usize) {
    let (code, len) = decode(text, at);
    (char::from_u32(code as u32).unwrap_or(char::REPLACEMENT_CHARACTER), len)
}

fn start_before(text: &[u8], at: usize) -> usize {
    (0..at).rfind(|&start| starts_character(text[start])).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::split::class::{CJK, CLASSES, LETTER, MARK, NUMBER, SPACE, SYMBOL, WORD};

    const FORMS: [Normalization; 2] = [Normalization::Nfc, Normalization::Nfkc];

    fn assert_as_the_crate(form: Normalization, text: &str) {
        let expected: String = match form {
            Normalization::Nfc => text.nfc().map(|(each, _)| each).collect(),
            Normalization::Nfkc => text.nfkc().map(|(each, _)| each).collect(),
        };
        let normal = form.apply(text.as_bytes());
        assert_eq!(String::from_utf8_lossy(&normal), expected, "{form:?} of {text:?}");
        assert_eq!(matches!(normal, Cow::Borrowed(_)), expected == text);
    }

    #[test]
    fn every_code_point_is_normalised_as_the_crate_does_it() {
        for form in FORMS {
            for each in '\0'..='\u{2FFFF}' {
                assert_as_the_crate(form, &format!("{each}e{each}\u{323}"));
            }
        }
    }

    #[test]
    fn random_text_is_normalised_as_the_crate_does_it() {
        let pool: Vec<_> = "ae =é\u{301}\u{323}\u{338}\u{316}\u{305}\u{344}ḍ\u{307}\u{212B}ﬁ，\u{A0}¨и\u{306}一\
                            \u{1100}\u{1161}\u{11A8}가각ㄱㅏか\u{3099}ｶ\u{FF9E}न\u{93C}\u{94D}\u{958}\
                            \u{9C7}\u{9BE}\u{995}\u{CC6}\u{CC2}\u{CD5}\u{F73}\u{F71}\u{1D15E}"
            .chars()
            .collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut text = "x".repeat(random.usize(..3) * random.usize(..BLOCK));
            text.extend((0..random.usize(..8)).map(|_| pool[random.usize(..pool.len())]));
            FORMS.into_iter().for_each(|form| assert_as_the_crate(form, &text));
        }
    }

    /// A safe cut is judged by the characters beside it, before a later one composes with them.
    #[test]
    fn composing_keeps_a_characters_class() {
        let classes = |each| {
            [LETTER, MARK, NUMBER, SPACE, SYMBOL, WORD, CJK].map(|set| CLASSES.of(each) & set != 0)
        };
        for composed in ('\0'..='\u{2FFFF}').filter(|&each| Normalization::Nfc.is_stable(each)) {
            let (base, _) = once(composed).nfd().next().unwrap();
            assert_eq!(classes(base), classes(composed), "{composed:?}");
        }
    }
}
