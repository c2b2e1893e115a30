//! The reference splitter: the regexes' alternatives tried in order, a character at a time.

use super::class::{
    CASELESS, CLASSES, Class, Classes, LETTER, LOWER, MARK, NUMBER, SPACE, SYMBOL, UPPER,
};
use super::pattern::{Family, MORE_WORDS, Rules};

/// Finds where words end in valid UTF-8.
#[derive(Clone, Copy)]
pub(super) struct Scalar<'a> {
    pub text: &'a [u8],
    pub rules: Rules,
    pub classes: &'static Classes,
}

impl<'a> Scalar<'a> {
    pub fn new(text: &'a [u8], rules: Rules) -> Self {
        Self { text, rules, classes: &CLASSES }
    }

    /// The end of the word that begins at `start`.
    pub fn word_end(&self, start: usize) -> usize {
        match self.rules.family {
            Family::Gpt2 => self.gpt2(start),
            Family::Gpt4 { digits, whole_tail } => self.gpt4(start, digits, whole_tail),
            Family::O200k => self.o200k(start),
            Family::Runs => self.runs(start),
        }
    }

    fn gpt2(&self, start: usize) -> usize {
        if let Some(end) = self.contraction(start) {
            return end;
        }
        let body = self.skip_blank(start);
        if let Some(end) = self.run(body, self.rules.letters) {
            return self.phrase(end);
        }
        self.run(body, NUMBER)
            .or_else(|| self.run(body, self.rules.others()))
            .unwrap_or_else(|| self.spare_last_space(start, self.skip(start, SPACE)))
    }

    fn gpt4(&self, start: usize, digits: usize, whole_tail: bool) -> usize {
        if let Some(end) = self.contraction(start) {
            return end;
        }
        let body = self.skip_prefix(start, self.rules.others());
        if let Some(end) = self.run(body, self.rules.letters) {
            return self.phrase(end);
        }
        self.digits(start, digits)
            .or_else(|| self.punctuation(start, self.rules.others(), b"\r\n"))
            .unwrap_or_else(|| self.whitespace(start, whole_tail))
    }

    fn o200k(&self, start: usize) -> usize {
        // A mark is both a prefix and a letter, so the regex backtracks into the second reading.
        let body = self.skip_prefix(start, SYMBOL | MARK);
        let word = (self.ending_in_lower(body))
            .or_else(|| self.ending_in_lower(start))
            .or_else(|| self.run(body, UPPER));
        if let Some(end) = word {
            return self.phrase(self.contraction(end).unwrap_or(end));
        }
        self.digits(start, 3)
            .or_else(|| self.punctuation(start, SYMBOL | MARK, b"\r\n/"))
            .unwrap_or_else(|| self.whitespace(start, false))
    }

    fn runs(&self, start: usize) -> usize {
        if let Some(end) = self.run(start, self.rules.letters) {
            return self.phrase(end);
        }
        self.run(start, SPACE).unwrap_or_else(|| {
            self.skip_while(start, |class| class != 0 && class & (self.rules.letters | SPACE) == 0)
        })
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
        let any_case = self.rules.family != Family::Gpt2;
        let fold = |byte: &u8| if any_case { byte.to_ascii_lowercase() } else { *byte };
        match (rest.first().map(fold)?, rest.get(1).map(fold)) {
            (b's' | b'd' | b'm' | b't', _) => Some(start + 2),
            (b'l', Some(b'l')) | (b'v' | b'r', Some(b'e')) => Some(start + 3),
            (0xC5, Some(0xBF)) if any_case => Some(start + 3),
            _ => None,
        }
    }

    /// `(?: ?[^\s\p{N}]++){0,MORE_WORDS}[\r\n]*`, if phrases are wanted.
    fn phrase(&self, mut end: usize) -> usize {
        if !self.rules.phrases {
            return end;
        }
        for _ in 0..MORE_WORDS {
            let Some(next) = self.run(self.skip_blank(end), LETTER | MARK | SYMBOL) else { break };
            end = next;
        }
        self.skip_bytes(end, b"\r\n")
    }

    /// `\p{N}{1,most}`
    fn digits(&self, start: usize, most: usize) -> Option<usize> {
        let mut end = start;
        for _ in 0..most {
            match self.classes.at(self.text, end) {
                (class, len) if class & NUMBER != 0 => end += len,
                _ => break,
            }
        }
        (end > start).then_some(end)
    }

    /// ` ?other+[tail]*`
    fn punctuation(&self, start: usize, others: Class, tail: &[u8]) -> Option<usize> {
        let end = self.run(self.skip_blank(start), others)?;
        Some(self.skip_bytes(end, tail))
    }

    /// `\s*[\r\n]|\s+(?!\S)|\s+`, after `\s++$` if `whole_tail`.
    fn whitespace(&self, start: usize, whole_tail: bool) -> usize {
        let end = self.skip(start, SPACE);
        if whole_tail && end == self.text.len() {
            return end;
        }
        match self.text[start..end].iter().rposition(|&byte| is_newline(byte)) {
            Some(newline) => start + newline + 1,
            None => self.spare_last_space(start, end),
        }
    }

    /// `\s+(?!\S)|\s+` on a run of whitespace: leaves its last character to the text after it.
    fn spare_last_space(&self, start: usize, end: usize) -> usize {
        if end == self.text.len() {
            return end;
        }
        (start + 1..end).rfind(|&at| super::starts_character(self.text[at])).unwrap_or(end)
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
    fn skip_bytes(&self, at: usize, bytes: &[u8]) -> usize {
        at + self.text[at..].iter().take_while(|byte| bytes.contains(byte)).count()
    }

    /// `class+`
    #[inline]
    fn run(&self, start: usize, wanted: Class) -> Option<usize> {
        Some(self.skip(start, wanted)).filter(|&end| end > start)
    }

    /// `class*`
    #[inline]
    fn skip(&self, at: usize, wanted: Class) -> usize {
        self.skip_while(at, |class| class & wanted != 0)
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
