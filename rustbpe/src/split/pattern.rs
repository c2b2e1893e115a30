//! The patterns that have a hand-written splitter.

use super::class::{Class, LETTER, MARK, NUMBER, SYMBOL, WORD};

/// A phrase is a word and at most this many more. The bound keeps regex engines' stacks small.
pub const MORE_WORDS: usize = 15;

/// A split regex with a name.
#[derive(Debug)]
pub struct Pattern {
    /// What users call it.
    pub name: &'static str,
    /// The regex, spelled as its home library spells it.
    pub regex: &'static str,
    /// How the alternatives of `regex` that match a word end.
    word_end: &'static str,
    pub(super) rules: Rules,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Rules {
    pub family: Family,
    /// The characters that words are made of.
    pub letters: Class,
    /// Whether a word takes in the words and punctuation after it, up to the line's end.
    pub phrases: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    Gpt2,
    /// With `whole_tail`, whitespace that ends the text is one piece.
    Gpt4 {
        digits: usize,
        whole_tail: bool,
    },
    O200k,
    /// Runs of letters, of whitespace, and of everything else.
    Runs,
}

impl Rules {
    const fn new(family: Family, letters: Class) -> Self {
        Self { family, letters, phrases: false }
    }

    /// The class `[^\s\p{L}\p{N}]`.
    pub fn others(self) -> Class {
        (SYMBOL | MARK) & !self.letters
    }
}

impl Pattern {
    /// This pattern with each word grown into a phrase. It still matches every character.
    pub fn phrase_regex(&self) -> String {
        // Grouping the alternatives instead would let some engines factor out their common
        // prefix, which changes what o200k makes of a combining mark.
        let phrase = format!(r"{}(?: ?[^\s\p{{N}}]++){{0,{MORE_WORDS}}}[\r\n]*", self.word_end);
        self.regex.replace(self.word_end, &phrase)
    }
}

/// Every pattern that is split without a regex engine.
pub static PATTERNS: [Pattern; 8] = [
    Pattern {
        name: "nanochat",
        regex: concat!(
            r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,2}|",
            r" ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+",
        ),
        word_end: r"\p{L}+",
        rules: Rules::new(Family::Gpt4 { digits: 2, whole_tail: false }, LETTER),
    },
    Pattern {
        name: "rustbpe",
        regex: concat!(
            r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,3}|",
            r" ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+",
        ),
        word_end: r"\p{L}+",
        rules: Rules::new(Family::Gpt4 { digits: 3, whole_tail: false }, LETTER),
    },
    Pattern {
        name: "multilingual",
        regex: concat!(
            r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{M}\p{N}]?+[\p{L}\p{M}]+|\p{N}{1,2}|",
            r" ?[^\s\p{L}\p{M}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+",
        ),
        word_end: r"[\p{L}\p{M}]+",
        rules: Rules::new(Family::Gpt4 { digits: 2, whole_tail: false }, LETTER | MARK),
    },
    Pattern {
        name: "gpt2",
        regex: r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s",
        word_end: r"\p{L}++",
        rules: Rules::new(Family::Gpt2, LETTER),
    },
    Pattern {
        name: "gpt4",
        regex: concat!(
            r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+|",
            r" ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
        ),
        word_end: r"\p{L}++",
        rules: Rules::new(Family::Gpt4 { digits: 3, whole_tail: true }, LETTER),
    },
    Pattern {
        name: "o200k",
        regex: concat!(
            r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+",
            r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?|",
            r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*",
            r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?|",
            r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
        ),
        word_end: r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
        rules: Rules::new(Family::O200k, LETTER | MARK),
    },
    Pattern {
        name: "whitespace",
        regex: r"\S+|\s+",
        word_end: r"\S+",
        rules: Rules::new(Family::Runs, LETTER | MARK | NUMBER | SYMBOL),
    },
    Pattern {
        name: "words",
        regex: r"\w+|[^\w\s]+|\s+",
        word_end: r"\w+",
        rules: Rules::new(Family::Runs, WORD),
    },
];

/// The rules that split as `regex` does, if it is a named pattern or the phrase form of one.
pub(super) fn rules_for(regex: &str) -> Option<Rules> {
    PATTERNS.iter().find_map(|pattern| {
        let phrases = pattern.regex != regex;
        (!phrases || pattern.phrase_regex() == regex).then_some(Rules { phrases, ..pattern.rules })
    })
}
