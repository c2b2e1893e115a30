//! The Unicode classes that the patterns mention, as one byte of flags for each code point.

use std::sync::LazyLock;

use regex_syntax::hir::{self, HirKind};

pub type Class = u8;

pub const UPPER: Class = 1;
pub const LOWER: Class = 1 << 1;
pub const CASELESS: Class = 1 << 2;
pub const MARK: Class = 1 << 3;
pub const NUMBER: Class = 1 << 4;
pub const SPACE: Class = 1 << 5;
/// None of the above.
pub const SYMBOL: Class = 1 << 6;
/// `\w`, which cuts across the others.
pub const WORD: Class = 1 << 7;
pub const LETTER: Class = UPPER | LOWER | CASELESS;

const CODE_POINTS: usize = char::MAX as usize + 1;

pub struct Classes(Box<[Class]>);

/// Built from the regex engine's own tables, so that the two cannot disagree.
pub static CLASSES: LazyLock<Classes> = LazyLock::new(|| {
    let mut table = vec![SYMBOL; CODE_POINTS];
    let disjoint = [
        (r"[\p{Lu}\p{Lt}]", UPPER),
        (r"\p{Ll}", LOWER),
        (r"[\p{Lm}\p{Lo}]", CASELESS),
        (r"\p{M}", MARK),
        (r"\p{N}", NUMBER),
        (r"\s", SPACE),
    ];
    for (regex, class) in disjoint {
        for_each_range(regex, &mut table, |range| range.fill(class));
    }
    for_each_range(r"\w", &mut table, |range| range.iter_mut().for_each(|class| *class |= WORD));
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
        let payload = |byte: u8| usize::from(byte & 0x3F);
        let (code, len) = match *text.get(at..).unwrap_or_default() {
            [a @ ..0x80, ..] => (usize::from(a), 1),
            [a @ ..0xE0, b, ..] => (usize::from(a & 0x1F) << 6 | payload(b), 2),
            [a @ ..0xF0, b, c, ..] => {
                (usize::from(a & 0xF) << 12 | payload(b) << 6 | payload(c), 3)
            }
            [a, b, c, d, ..] => {
                (usize::from(a & 7) << 18 | payload(b) << 12 | payload(c) << 6 | payload(d), 4)
            }
            _ => return (0, 0),
        };
        (self.0.get(code).copied().unwrap_or(SYMBOL), len)
    }
}

#[inline]
pub fn starts_character(byte: u8) -> bool {
    byte & 0xC0 != 0x80
}
