//! The patterns that have a hand-written splitter.

use std::sync::LazyLock;

use super::class::{LETTER, MARK, NEW_NUMBER, NEW_NUMBERS, NUMBER, SYMBOL, WORD};
use super::rules::{Digits, Family, Rules};

/// A phrase is a word and at most this many more. The bound keeps regex engines' stacks small.
pub const MORE_WORDS: usize = 15;

/// In `clean`, a run of punctuation or of whitespace is cut after this many characters.
pub const LONGEST_RUN: usize = 16;

/// A split regex with a name.
#[derive(Debug)]
pub struct Pattern {
    /// What users call it.
    pub name: &'static str,
    /// The regex, spelled as its home library spells it.
    pub regex: &'static str,
    /// How the alternatives of `regex` that match a word end.
    word_ends: &'static [&'static str],
    pub(super) rules: Rules,
}

impl Pattern {
    /// Every pattern with a name: [`PATTERNS`], and then the later ones.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        PATTERNS.iter().chain(&LATER_PATTERNS)
    }

    /// This pattern with each word grown into a phrase. It still matches every character.
    pub fn phrase_regex(&self) -> String {
        self.spelling().with_phrases().regex
    }

    /// This pattern with other groups of digits. None if it does not set digits apart.
    pub fn regex_with(&self, digits: Digits) -> Option<String> {
        Some(self.spelling().with_digits(digits)?.regex)
    }

    fn spelling(&self) -> Spelling {
        Spelling { regex: self.regex.into(), word_ends: self.word_ends, rules: self.rules }
    }
}

/// The first eight patterns with a name. [`Pattern::all`] has the rest too.
pub static PATTERNS: [Pattern; 8] = [
    Pattern {
        name: "nanochat",
        regex: concat!(
            r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,2}|",
            r" ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+",
        ),
        word_ends: &[r"\p{L}+"],
        rules: Rules::new(Family::Gpt4 { whole_tail: false }, LETTER, Digits::Two),
    },
    Pattern {
        name: "rustbpe",
        regex: concat!(
            r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,3}|",
            r" ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+",
        ),
        word_ends: &[r"\p{L}+"],
        rules: Rules::new(Family::Gpt4 { whole_tail: false }, LETTER, Digits::Three),
    },
    Pattern {
        name: "multilingual",
        regex: concat!(
            r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{M}\p{N}]?+[\p{L}\p{M}]+|\p{N}{1,2}|",
            r" ?[^\s\p{L}\p{M}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+",
        ),
        word_ends: &[r"[\p{L}\p{M}]+"],
        rules: Rules::new(Family::Gpt4 { whole_tail: false }, LETTER | MARK, Digits::Two),
    },
    Pattern {
        name: "gpt2",
        regex: r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s",
        word_ends: &[r"\p{L}++"],
        rules: Rules::new(Family::Gpt2, LETTER, Digits::Whole),
    },
    Pattern {
        name: "gpt4",
        regex: concat!(
            r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+|",
            r" ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
        ),
        word_ends: &[r"\p{L}++"],
        rules: Rules::new(Family::Gpt4 { whole_tail: true }, LETTER, Digits::Three),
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
        word_ends: &[r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"],
        rules: Rules::new(Family::O200k { contractions: true }, LETTER | MARK, Digits::Three),
    },
    Pattern {
        name: "whitespace",
        regex: r"\S+|\s+",
        word_ends: &[r"\S+"],
        rules: Rules::new(Family::Runs, LETTER | MARK | NUMBER | SYMBOL, Digits::Whole),
    },
    Pattern {
        name: "words",
        regex: r"\w+|[^\w\s]+|\s+",
        word_ends: &[r"\w+"],
        rules: Rules::new(Family::Runs, WORD, Digits::Whole),
    },
];

/// `clean`, and the patterns of open models as their files spell them.
static LATER_PATTERNS: [Pattern; 6] = [
    Pattern {
        name: "clean",
        regex: concat!(
            r" ?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|",
            r" ?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|",
            r"\p{N}| ?[^\s\p{L}\p{N}]{1,16}|\s{0,15}[\r\n]|\s{1,16}(?!\S)|\s",
        ),
        word_ends: &[r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]+", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"],
        rules: Rules::new(Family::Clean, LETTER | MARK, Digits::One),
    },
    Pattern {
        name: "llama3",
        regex: concat!(
            r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|",
            r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
        ),
        word_ends: &[r"\p{L}+"],
        rules: Rules::new(Family::Gpt4 { whole_tail: false }, LETTER, Digits::Three),
    },
    Pattern {
        name: "qwen2",
        regex: concat!(
            r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}|",
            r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
        ),
        word_ends: &[r"\p{L}+"],
        rules: Rules::new(Family::Gpt4 { whole_tail: false }, LETTER, Digits::One),
    },
    Pattern {
        name: "qwen35",
        regex: concat!(
            r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}|",
            r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
        ),
        word_ends: &[r"[\p{L}\p{M}]+"],
        rules: Rules::new(Family::Gpt4 { whole_tail: false }, LETTER | MARK, Digits::One),
    },
    Pattern {
        name: "tekken",
        regex: concat!(
            r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|",
            r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|",
            r"\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
        ),
        word_ends: &[r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]+", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"],
        rules: Rules::new(Family::O200k { contractions: false }, LETTER | MARK, Digits::One),
    },
    // DeepSeek's file has three splits in turn: digits, then ideographs and kana, then words. This
    // one regex gives the same pieces, and so it can be exported to tiktoken too.
    Pattern {
        name: "deepseek",
        regex: concat!(
            r"[!-/:-@\[-`{-~][A-Za-z]+|\p{N}{1,3}|",
            // Words and signs outside the ranges of ideographs and kana.
            r"[^\r\n\p{L}\p{P}\p{S}\p{N}\x{3040}-\x{30FF}]?",
            r"[\p{L}\p{M}&&[^\x{4E00}-\x{9FA5}\x{3040}-\x{30FF}]]+|",
            r" ?[\p{P}\p{S}&&[^\x{3040}-\x{30FF}]]+[\r\n]*|",
            // The same inside them, where three code points are unassigned.
            r"[\x{3040}\x{3097}\x{3098}]?[\p{L}\p{M}&&[\x{4E00}-\x{9FA5}\x{3040}-\x{30FF}]]+|",
            r"[\x{309B}\x{309C}\x{30A0}\x{30FB}]+|",
            r"\s*[\r\n]+|\s+(?![^\s\p{N}\x{4E00}-\x{9FA5}\x{3040}-\x{30FF}])|\s+|",
            // What the last split leaves unmatched.
            r"[^\s\p{L}\p{M}\p{N}\p{P}\p{S}\x{3040}-\x{30FF}]+",
            r"(?![\p{L}\p{M}&&[^\x{4E00}-\x{9FA5}\x{3040}-\x{30FF}]])|",
            r"[\x{3040}\x{3097}\x{3098}]+(?![\p{L}\p{M}&&[\x{4E00}-\x{9FA5}\x{3040}-\x{30FF}]])",
        ),
        word_ends: &["[A-Za-z]+", r"\x{9FA5}\x{3040}-\x{30FF}]]+"],
        rules: Rules::new(Family::DeepSeek, LETTER | MARK, Digits::Three),
    },
];

/// GPT-2's pattern as OpenAI published it, and as `tokenizers` has it.
const GPT2_AS_PUBLISHED: Pattern = Pattern {
    name: "gpt2",
    regex: r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    word_ends: &[r"\p{L}+"],
    rules: Rules::new(Family::Gpt2, LETTER, Digits::Whole),
};

/// Digits, then GPT-2's split, in one pass. A space no longer joins the number after it, and
/// whitespace before a number stays whole, as at the end of a text.
const DIGITS_THEN_GPT2: Pattern = Pattern {
    name: "gpt2",
    regex: r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+|\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?![^\s\p{N}])|\s+",
    word_ends: &[r"\p{L}+"],
    rules: Rules::new(Family::DigitsThenGpt2, LETTER, Digits::Whole),
};

/// A regex that has a hand-written splitter.
#[derive(Clone)]
pub(super) struct Spelling {
    pub regex: String,
    word_ends: &'static [&'static str],
    pub rules: Rules,
}

/// Every such regex. Of those with the same rules, a named pattern comes first.
pub(super) static SPELLINGS: LazyLock<Vec<Spelling>> = LazyLock::new(|| {
    let unnamed = [&GPT2_AS_PUBLISHED, &DIGITS_THEN_GPT2];
    let mut all: Vec<_> = Pattern::all().chain(unnamed).map(Pattern::spelling).collect();
    for pattern in Pattern::all() {
        let groups = [Digits::One, Digits::Two, Digits::Three, Digits::ThreeFromRight];
        all.extend(groups.into_iter().filter_map(|digits| pattern.spelling().with_digits(digits)));
    }
    all.extend([Digits::One, Digits::Whole].map(after_digits_step));
    let joined: Vec<_> = all.iter().filter_map(Spelling::with_marks).collect();
    all.extend(joined);
    let phrases: Vec<_> = all.iter().cloned().map(Spelling::with_phrases).collect();
    [all, phrases].concat()
});

impl Spelling {
    pub fn of(regex: &str) -> Option<&'static Self> {
        SPELLINGS.iter().find(|known| known.regex == regex)
    }

    pub fn with_phrases(mut self) -> Self {
        // Grouping the alternatives instead would let some engines factor out their common
        // prefix, which changes what o200k makes of a combining mark.
        let more = match self.rules.family {
            Family::Clean => format!(r"(?: ?[\p{{L}}\p{{M}}]+){{0,{MORE_WORDS}}}"),
            _ => format!(r"(?: ?[^\s\p{{N}}]++){{0,{MORE_WORDS}}}[\r\n]*"),
        };
        for end in self.word_ends {
            self.regex = self.regex.replace(end, &format!("{end}{more}"));
        }
        self.rules.phrases = true;
        self
    }

    /// None if its words have their combining marks already.
    fn with_marks(&self) -> Option<Self> {
        (self.rules.letters == LETTER).then(|| Self {
            regex: joining_marks(&self.regex),
            word_ends: match self.word_ends {
                [r"\p{L}++"] => &[r"[\p{L}\p{M}]++"],
                _ => &[r"[\p{L}\p{M}]+"],
            },
            rules: Rules { letters: LETTER | MARK, ..self.rules },
        })
    }

    fn with_digits(mut self, digits: Digits) -> Option<Self> {
        match self.rules.family {
            Family::Runs => return None,
            Family::Gpt2 => return DIGITS_THEN_GPT2.spelling().with_digits(digits),
            _ if digits == self.rules.digits => return Some(self),
            _ => {}
        }
        let mut alternatives: Vec<_> = self.regex.split('|').collect();
        *alternatives.iter_mut().find(|each| each.starts_with(r"\p{N}"))? = digits.regex();
        self.regex = alternatives.join("|");
        self.rules.digits = digits;
        Some(self)
    }
}

/// `regex` with combining marks taken for letters. It splits text without marks as before.
pub fn joining_marks(regex: &str) -> String {
    let (mut joined, mut open_classes) = (String::new(), 0_usize);
    let mut rest = regex.chars();
    while let Some(next) = rest.next() {
        match (next, rest.as_str().strip_prefix("p{L}")) {
            ('\\', Some(after)) => {
                joined += if open_classes > 0 { r"\p{L}\p{M}" } else { r"[\p{L}\p{M}]" };
                rest = after.chars();
            }
            ('\\', None) => joined.extend([next].into_iter().chain(rest.next())),
            _ => {
                open_classes += usize::from(next == '[');
                open_classes = open_classes.saturating_sub(usize::from(next == ']'));
                joined.push(next);
            }
        }
    }
    // The character that may lead a word needs no change. Without one, Qwen 2's becomes Qwen 3.5's.
    joined.replace(r"[^\r\n\p{L}\p{M}\p{N}]?[\p{L}\p{M}]+", r"[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+")
}

/// The `Digits` step of `tokenizers` and then GPT-2's split, as in SmolLM2 and StarCoder.
pub(super) fn after_digits_step(digits: Digits) -> Spelling {
    let Spelling { regex, word_ends, rules } = DIGITS_THEN_GPT2.spelling();
    // To GPT-2's regex the new numbers are signs, so it parts them from the older ones.
    let more = if digits == Digits::Whole { "+" } else { "" };
    let regex = regex
        .replace(r"|\p{N}+|", &format!(r"|\p{{N}}{more}|[{NEW_NUMBERS}]{more}|"))
        .replace(r"\p{N}]", &format!(r"\p{{N}}{NEW_NUMBERS}]"));
    Spelling { regex, word_ends, rules: Rules { digits, numbers: NUMBER | NEW_NUMBER, ..rules } }
}
