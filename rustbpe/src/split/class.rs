//! The Unicode classes that the patterns mention, as flags for each code point.

use std::sync::LazyLock;

use regex_syntax::hir::{self, HirKind};

pub type Class = u16;

pub const UPPER: Class = 1;
pub const LOWER: Class = 1 << 1;
pub const CASELESS: Class = 1 << 2;
pub const MARK: Class = 1 << 3;
pub const NUMBER: Class = 1 << 4;
pub const SPACE: Class = 1 << 5;
/// Punctuation and symbols.
pub const SIGN: Class = 1 << 6;
/// The numbers that Unicode 17 added. The `Digits` step of `tokenizers` knows them; regexes do not.
pub const NEW_NUMBER: Class = 1 << 7;
/// None of the above: control, format, private and unassigned characters.
pub const CONTROL: Class = 1 << 8;

pub const LETTER: Class = UPPER | LOWER | CASELESS;
/// `[^\s\p{L}\p{M}\p{N}]`
pub const SYMBOL: Class = SIGN | NEW_NUMBER | CONTROL;

// Each of the next three cuts across the classes above.
/// `\w`
pub const WORD: Class = 1 << 9;
/// The ideographs and kana that DeepSeek sets apart.
pub const CJK: Class = 1 << 10;
/// What the `Punctuation` step of `tokenizers` takes for punctuation.
pub const PUNCTUATION: Class = 1 << 11;

/// Punctuation as `tokenizers` has it, from Unicode 8. The two single characters have left `\p{P}`.
pub const PUNCTUATION_REGEX: &str = r"[[\p{P}&&\p{Age=8.0}][:punct:]\x{166D}\x{111C9}]";

/// The ranges of [`NEW_NUMBER`], for use inside brackets.
pub const NEW_NUMBERS: &str = r"\x{11DE0}-\x{11DE9}\x{16FF4}-\x{16FF6}";

pub const CODE_POINTS: usize = char::MAX as usize + 1;

pub struct Classes(Box<[Class]>);

/// Each code point's class. It is built from the regex engine's tables, so the two cannot disagree.
pub static CLASSES: LazyLock<Classes> = LazyLock::new(|| {
    let mut table = vec![CONTROL; CODE_POINTS];
    let disjoint = [
        (r"[\p{Lu}\p{Lt}]", UPPER),
        (r"\p{Ll}", LOWER),
        (r"[\p{Lm}\p{Lo}]", CASELESS),
        (r"\p{M}", MARK),
        (r"\p{N}", NUMBER),
        (r"\s", SPACE),
        (r"[\p{P}\p{S}]", SIGN),
        (&format!("[{NEW_NUMBERS}]"), NEW_NUMBER),
    ];
    for (regex, class) in disjoint {
        for_each_range(regex, &mut table, |range| range.fill(class));
    }
    let crossing = [
        (r"\w", WORD),
        (r"[\x{4E00}-\x{9FA5}\x{3040}-\x{30FF}]", CJK),
        (PUNCTUATION_REGEX, PUNCTUATION),
    ];
    for (regex, flag) in crossing {
        for_each_range(regex, &mut table, |range| {
            range.iter_mut().for_each(|class| *class |= flag)
        });
    }
    Classes(table.into())
});

fn for_each_range(regex: &str, table: &mut [Class], visit: impl Fn(&mut [Class])) {
    let parsed = regex_syntax::parse(regex).map(hir::Hir::into_kind);
    let Ok(HirKind::Class(hir::Class::Unicode(set))) = parsed else {
        unreachable!("{regex} is a character class");
    };
    for range in set.ranges() {
        visit(&mut table[range.start() as usize..=range.end() as usize]);
    }
}

impl Classes {
    #[inline]
    pub fn of(&self, character: char) -> Class {
        self.0[character as usize]
    }

    /// The class and byte length of the character at `at` in valid UTF-8; zeros past the end.
    #[inline(always)]
    pub fn at(&self, text: &[u8], at: usize) -> (Class, usize) {
        match decode(text, at) {
            (_, 0) => (0, 0),
            (code, len) => (self.0.get(code).copied().unwrap_or(CONTROL), len),
        }
    }
}

/// The code point and byte length of the character at `at` in valid UTF-8; zeros past the end.
#[inline(always)]
pub fn decode(text: &[u8], at: usize) -> (usize, usize) {
    let payload = |byte: u8| usize::from(byte & 0x3F);
    match *text.get(at..).unwrap_or_default() {
        [a @ ..0x80, ..] => (usize::from(a), 1),
        [a @ ..0xE0, b, ..] => (usize::from(a & 0x1F) << 6 | payload(b), 2),
        [a @ ..0xF0, b, c, ..] => (usize::from(a & 0xF) << 12 | payload(b) << 6 | payload(c), 3),
        [a, b, c, d, ..] => {
            (usize::from(a & 7) << 18 | payload(b) << 12 | payload(c) << 6 | payload(d), 4)
        }
        _ => (0, 0),
    }
}

#[inline]
pub fn starts_character(byte: u8) -> bool {
    byte & 0xC0 != 0x80
}
