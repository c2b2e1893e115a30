//! The reference splitter: the regexes' alternatives tried in order, a character at a time.

use self::Piece::{Other, Word};
use super::class::{
    CASELESS, CJK, CLASSES, CONTROL, Class, Classes, LETTER, LOWER, MARK, NEW_NUMBER, NUMBER,
    PUNCTUATION, SIGN, SPACE, SYMBOL, UPPER, starts_character,
};
use super::pattern::{LONGEST_RUN, MORE_WORDS};
use super::rules::{Digits, Family, Rules};

/// Finds where words end in valid UTF-8.
#[derive(Clone, Copy)]
pub(super) struct Scalar<'a> {
    pub text: &'a [u8],
    pub rules: Rules,
    pub classes: &'static Classes,
}

/// What the first alternative to match has found, and where it ends.
pub(super) enum Piece {
    /// Letters, which may begin a phrase.
    Word(usize),
    Other(usize),
}

impl<'a> Scalar<'a> {
    pub fn new(text: &'a [u8], rules: Rules) -> Self {
        Self { text, rules, classes: &CLASSES }
    }

    /// The end of the word or the phrase that begins at `start`.
    pub fn word_end(&self, start: usize) -> usize {
        match self.piece(start) {
            Word(end) if self.rules.phrases => self.phrase_end(end),
            Word(end) | Other(end) => end,
        }
    }

    /// What begins at `start`, leaving phrases aside.
    pub fn piece(&self, start: usize) -> Piece {
        match self.rules.family {
            Family::Gpt2 => self.gpt2(start),
            Family::DigitsThenGpt2 => self.digits_then_gpt2(start),
            Family::Falcon => self.falcon(start),
            Family::Gpt4 { whole_tail } => self.gpt4(start, whole_tail),
            Family::O200k { contractions } => self.o200k(start, contractions),
            Family::Clean => self.clean(start),
            Family::DeepSeek => self.deepseek(start),
            Family::Runs => self.runs(start),
        }
    }

    fn gpt2(&self, start: usize) -> Piece {
        let body = self.skip_blank(start);
        (self.contraction(start).map(Other))
            .or_else(|| self.run(body, self.rules.letters).map(Word))
            .or_else(|| self.run(body, NUMBER).map(Other))
            .or_else(|| self.run(body, self.rules.others()).map(Other))
            .unwrap_or_else(|| Other(self.gpt2_whitespace(start, 0)))
    }

    fn digits_then_gpt2(&self, start: usize) -> Piece {
        let body = self.skip_blank(start);
        (self.contraction(start).map(Other))
            .or_else(|| self.run(body, self.rules.letters).map(Word))
            .or_else(|| self.digits(start).map(Other))
            .or_else(|| self.run(body, self.rules.others()).map(Other))
            .unwrap_or_else(|| Other(self.gpt2_whitespace(start, self.rules.numbers)))
    }

    fn falcon(&self, start: usize) -> Piece {
        let body = self.skip_blank(start);
        (self.run(start, PUNCTUATION).map(Other))
            .or_else(|| self.run(body, LETTER).map(Word))
            .or_else(|| self.run(body, NUMBER).map(Other))
            .or_else(|| self.run_where(body, self.rules.others(), PUNCTUATION, 0).map(Other))
            .unwrap_or_else(|| Other(self.gpt2_whitespace(start, PUNCTUATION)))
    }

    fn gpt4(&self, start: usize, whole_tail: bool) -> Piece {
        let body = self.skip_prefix(start, self.rules.others());
        (self.contraction(start).map(Other))
            .or_else(|| self.run(body, self.rules.letters).map(Word))
            .or_else(|| self.digits(start).map(Other))
            .or_else(|| self.punctuation(start, self.rules.others(), b"\r\n").map(Other))
            .unwrap_or_else(|| Other(self.whitespace(start, whole_tail, 0)))
    }

    fn o200k(&self, start: usize, contractions: bool) -> Piece {
        // A mark is both a prefix and a letter, so the regex backtracks into the second reading.
        let body = self.skip_prefix(start, SYMBOL | MARK);
        (self.ending_in_lower(body))
            .or_else(|| self.ending_in_lower(start))
            .or_else(|| self.run(body, UPPER))
            .map(|end| Word(self.contraction(end).filter(|_| contractions).unwrap_or(end)))
            .or_else(|| self.digits(start).map(Other))
            .or_else(|| self.punctuation(start, SYMBOL | MARK, b"\r\n/").map(Other))
            .unwrap_or_else(|| Other(self.whitespace(start, false, 0)))
    }

    fn clean(&self, start: usize) -> Piece {
        let body = self.skip_blank(start);
        let punctuation = || Some(self.skip_short(body, SYMBOL | MARK)).filter(|&end| end > body);
        (self.ending_in_lower(body).or_else(|| self.run(body, UPPER)).map(Word))
            .or_else(|| self.digits(start).map(Other))
            .or_else(|| punctuation().map(Other))
            .unwrap_or_else(|| Other(self.short_whitespace(start)))
    }

    fn deepseek(&self, start: usize) -> Piece {
        const UNMATCHED: Class = CONTROL | NEW_NUMBER;
        let side = self.classes.at(self.text, start).0 & CJK;
        // No word has characters both inside and outside the ranges of ideographs and kana.
        let run = |at, wanted| self.run_where(at, wanted, CJK, side);
        let after_sign = || {
            let rest = self.text[start].is_ascii_punctuation().then(|| &self.text[start + 1..])?;
            let len = rest.iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
            (len > 0).then_some(start + 1 + len)
        };
        let newlines: &[u8] = if side == CJK { b"" } else { b"\r\n" };
        // The last unmatched character is the prefix of a word that follows.
        let spare_prefix = |end| run(end, LETTER | MARK).map_or(end, |_| self.start_before(end));
        (after_sign().map(Word))
            .or_else(|| run(self.skip_prefix(start, UNMATCHED), LETTER | MARK).map(Word))
            .or_else(|| Some(Other(self.skip_bytes(run(self.skip_blank(start), SIGN)?, newlines))))
            .or_else(|| run(start, UNMATCHED).map(spare_prefix).map(Other))
            .or_else(|| self.digits(start).map(Other))
            .unwrap_or_else(|| Other(self.whitespace(start, false, NUMBER | CJK)))
    }

    fn runs(&self, start: usize) -> Piece {
        let is_other = |class| class != 0 && class & (self.rules.letters | SPACE) == 0;
        (self.run(start, self.rules.letters).map(Word))
            .or_else(|| self.run(start, SPACE).map(Other))
            .unwrap_or_else(|| Other(self.skip_while(start, is_other)))
    }

    /// `upper* lower+`, where caseless letters and marks count as both.
    fn ending_in_lower(&self, start: usize) -> Option<usize> {
        const BOTH: Class = CASELESS | MARK;
        let (mut at, mut after_caseless) = (start, None);
        loop {
            let (class, len) = self.classes.at(self.text, at);
            if class & LOWER != 0 {
                return self.run(at, LOWER | BOTH);
            } else if class & (LETTER | MARK) == 0 {
                return after_caseless;
            }
            at += len;
            if class & BOTH != 0 {
                after_caseless = Some(at);
            }
        }
    }

    /// `'s`, `'ll` and the like. All but GPT-2 ignore case, and U+017F folds to `s`.
    #[inline]
    pub fn contraction(&self, start: usize) -> Option<usize> {
        let rest = self.text[start..].strip_prefix(b"'")?;
        let any_case = !matches!(self.rules.family, Family::Gpt2 | Family::DigitsThenGpt2);
        let fold = |byte: &u8| if any_case { byte.to_ascii_lowercase() } else { *byte };
        match (rest.first().map(fold)?, rest.get(1).map(fold)) {
            (b's' | b'd' | b'm' | b't', _) => Some(start + 2),
            (b'l', Some(b'l')) | (b'v' | b'r', Some(b'e')) => Some(start + 3),
            (0xC5, Some(0xBF)) if any_case => Some(start + 3),
            _ => None,
        }
    }

    /// `(?: ?[^\s\p{N}]++){0,MORE_WORDS}[\r\n]*`, or `(?: ?[\p{L}\p{M}]+){0,MORE_WORDS}` in `clean`.
    fn phrase_end(&self, mut end: usize) -> usize {
        let (joined, tail): (Class, &[u8]) = match self.rules.family {
            Family::Clean => (LETTER | MARK, b""),
            _ => (LETTER | MARK | SYMBOL, b"\r\n"),
        };
        for _ in 0..MORE_WORDS {
            let Some(next) = self.run(self.skip_blank(end), joined) else { break };
            end = next;
        }
        self.skip_bytes(end, tail)
    }

    /// One group of digits.
    fn digits(&self, start: usize) -> Option<usize> {
        let is_digit = |at| self.classes.at(self.text, at).0 & self.rules.numbers != 0;
        let most = match self.rules.digits {
            _ if !is_digit(start) => return None,
            Digits::One => 1,
            Digits::Two => 2,
            Digits::Three => 3,
            // Only a run's first group can be short, so a long run is measured once.
            Digits::ThreeFromRight if start > 0 && is_digit(self.start_before(start)) => 3,
            Digits::ThreeFromRight => {
                let run = &self.text[start..self.skip(start, self.rules.numbers)];
                (bytecount::num_chars(run) - 1) % 3 + 1
            }
            Digits::Whole => {
                return self.run(start, NUMBER).or_else(|| self.run(start, NEW_NUMBER));
            }
        };
        let step = |at| if is_digit(at) { at + self.classes.at(self.text, at).1 } else { at };
        Some((0..most).fold(start, |at, _| step(at)))
    }

    /// ` ?other+[tail]*`
    fn punctuation(&self, start: usize, others: Class, tail: &[u8]) -> Option<usize> {
        let end = self.run(self.skip_blank(start), others)?;
        Some(self.skip_bytes(end, tail))
    }

    /// `\s+(?!\S)|\s+`
    fn gpt2_whitespace(&self, start: usize, walls: Class) -> usize {
        self.spare_last_space(start, self.skip(start, SPACE), walls)
    }

    /// `\s*[\r\n]|\s+(?!\S)|\s+`, after `\s++$` if `whole_tail`.
    fn whitespace(&self, start: usize, whole_tail: bool, walls: Class) -> usize {
        // Aligned columns in source code have more blanks than a block holds.
        let eights = self.text[start..].as_chunks().0.iter();
        let blanks_end = start + 8 * eights.take_while(|&eight| eight == &[b' '; 8]).count();
        let end = self.skip(blanks_end, SPACE);
        if whole_tail && end == self.text.len() {
            return end;
        }
        match self.text[blanks_end..end].iter().rposition(|&byte| is_newline(byte)) {
            Some(newline) => blanks_end + newline + 1,
            None => self.spare_last_space(start, end, walls),
        }
    }

    /// `\s{0,15}[\r\n]|\s{1,16}(?!\S)|\s`
    fn short_whitespace(&self, start: usize) -> usize {
        // Aligned columns in source code are mostly this case.
        if self.text[start..].starts_with(&[b' '; LONGEST_RUN + 1]) {
            return start + LONGEST_RUN;
        }
        let end = self.skip_short(start, SPACE);
        match self.text[start..end].iter().rposition(|&byte| is_newline(byte)) {
            Some(newline) => start + newline + 1,
            None => self.spare_last_space(start, end, SPACE),
        }
    }

    /// `\s+(?!\S)|\s+` on a run of whitespace: leaves its last character to the text after it.
    /// An earlier split has cut before `walls`, so for this purpose the text ends there.
    fn spare_last_space(&self, start: usize, end: usize, walls: Class) -> usize {
        if end == self.text.len() || self.classes.at(self.text, end).0 & walls != 0 {
            return end;
        }
        Some(self.start_before(end)).filter(|&last| last > start).unwrap_or(end)
    }

    /// Where the character that ends at `end` begins.
    fn start_before(&self, end: usize) -> usize {
        (0..end).rfind(|&at| starts_character(self.text[at])).unwrap_or(0)
    }

    /// `[^\r\n\p{L}\p{N}]?`
    #[inline]
    fn skip_prefix(&self, at: usize, others: Class) -> usize {
        let (class, len) = self.classes.at(self.text, at);
        if class & (others | SPACE) != 0 && !is_newline(self.text[at]) { at + len } else { at }
    }

    /// ` ?`
    fn skip_blank(&self, at: usize) -> usize {
        at + usize::from(self.text.get(at) == Some(&b' '))
    }

    /// `[bytes]*`
    #[inline]
    pub fn skip_bytes(&self, at: usize, bytes: &[u8]) -> usize {
        at + self.text[at..].iter().take_while(|byte| bytes.contains(byte)).count()
    }

    /// `class+`
    #[inline]
    fn run(&self, start: usize, wanted: Class) -> Option<usize> {
        Some(self.skip(start, wanted)).filter(|&end| end > start)
    }

    /// `class+`, of only the characters whose `flag` is `value`.
    #[inline]
    fn run_where(&self, start: usize, wanted: Class, flag: Class, value: Class) -> Option<usize> {
        let end = self.skip_while(start, |class| class & wanted != 0 && class & flag == value);
        (end > start).then_some(end)
    }

    /// `class*`
    #[inline]
    fn skip(&self, at: usize, wanted: Class) -> usize {
        self.skip_while(at, |class| class & wanted != 0)
    }

    /// `class{0,LONGEST_RUN}`
    #[inline]
    fn skip_short(&self, mut at: usize, wanted: Class) -> usize {
        for _ in 0..LONGEST_RUN {
            match self.classes.at(self.text, at) {
                (class, len) if class & wanted != 0 => at += len,
                _ => break,
            }
        }
        at
    }

    #[inline]
    fn skip_while(&self, mut at: usize, wanted: impl Fn(Class) -> bool) -> usize {
        loop {
            let (class, len) = self.classes.at(self.text, at);
            if !wanted(class) {
                return at;
            }
            at += len;
        }
    }
}

pub(super) fn is_newline(byte: u8) -> bool {
    matches!(byte, b'\r' | b'\n')
}
