//! What tells one hand-written splitter from another.

use super::class::{Class, MARK, NUMBER, SYMBOL};

/// How a run of digits is cut into words.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Digits {
    /// `1 2 3 4`
    One,
    /// `12 34`
    Two,
    /// `123 4`
    Three,
    /// `1 234`
    ThreeFromRight,
    /// `1234`
    Whole,
}

impl Digits {
    pub(super) fn regex(self) -> &'static str {
        match self {
            Self::One => r"\p{N}",
            Self::Two => r"\p{N}{1,2}",
            Self::Three => r"\p{N}{1,3}",
            Self::ThreeFromRight => r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))",
            Self::Whole => r"\p{N}+",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Rules {
    pub family: Family,
    /// The characters that words are made of.
    pub letters: Class,
    /// The characters that numbers are made of.
    pub numbers: Class,
    pub digits: Digits,
    /// Whether a word takes in the words and punctuation after it, up to the line's end. In
    /// [`Family::Clean`] it takes in only words.
    pub phrases: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    Gpt2,
    /// GPT-2's split of the text between numbers.
    DigitsThenGpt2,
    /// GPT-2's split of the text between runs of punctuation. [`super::falcon`] cuts it further.
    Falcon,
    /// With `whole_tail`, whitespace that ends the text is one piece.
    Gpt4 {
        whole_tail: bool,
    },
    /// With `contractions`, a word takes in the `'s` or `'ll` after it.
    O200k {
        contractions: bool,
    },
    /// The words of `O200k`, with punctuation and line breaks apart from them and from each other.
    Clean,
    DeepSeek,
    /// Runs of letters, of whitespace, and of everything else.
    Runs,
}

impl Rules {
    pub const fn new(family: Family, letters: Class, digits: Digits) -> Self {
        Self { family, letters, numbers: NUMBER, digits, phrases: false }
    }

    /// The class `[^\s\p{L}\p{N}]`.
    pub fn others(self) -> Class {
        (SYMBOL | MARK) & !self.letters & !self.numbers
    }
}
