//! Takes one string from each JSON record.
//!
//! Hand-written because unescaping is on the hot path, and because a lone surrogate or a stray
//! byte must be repaired and counted rather than end the parse. Other values are only passed
//! over, so Python's `NaN` in a neighbouring field does no harm.

use super::{Batch, Document, Faults, OnError};
use crate::{Error, Place, Result, TextFault};

/// Stands for a lone surrogate until the batch is checked. No UTF-8 has this byte.
const INVALID: u8 = 0xFF;

const CUT_OFF: &str = "the JSON record is cut off";
const MALFORMED: &str = "the record is not valid JSON";
const NOT_A_RECORD: &str = "the record is neither a JSON object nor a string";
const NOT_A_STRING: &str = "the record's text is not a string";
const BAD_ESCAPE: &str = "a JSON string has an invalid escape";

type Parse<T> = std::result::Result<T, &'static str>;

impl Batch {
    /// The `column` of each line, or the line itself if it is a string.
    pub fn from_json_lines(data: &[u8], column: &str, on_error: OnError) -> Result<Self> {
        let mut reader = Reader::new(data, column);
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', data).chain([data.len()]) {
            match reader.line(Cursor { data: &data[..end], at: start }) {
                Ok(()) => {}
                Err(_) if on_error == OnError::Skip => reader.faults.malformed += 1,
                Err(cause) => return Err(reader.error(cause, start)),
            }
            start = end + 1;
        }
        reader.finish(on_error)
    }

    /// The whole records at the start of `data`, apart by commas or whitespace, and the bytes
    /// that they took. Stops before a `]` or a cut-off record.
    pub fn from_json(data: &[u8], column: &str, on_error: OnError) -> Result<(Self, usize)> {
        let mut reader = Reader::new(data, column);
        let mut cursor = Cursor { data, at: 0 };
        let taken = loop {
            while cursor.take(b',') {}
            let start = cursor.at;
            if matches!(cursor.peek(), Ok(b']') | Err(_)) {
                break start;
            }
            match reader.record(&mut cursor) {
                Ok(found) => reader.keep(found, start),
                Err(CUT_OFF) => break start,
                Err(cause) => return Err(reader.error(cause, start)),
            }
        };
        Ok((reader.finish(on_error)?, taken))
    }
}

struct Reader<'a> {
    column: &'a [u8],
    /// The documents so far, then the text of the record being read.
    text: Vec<u8>,
    kept: usize,
    key: Vec<u8>,
    documents: Vec<Document>,
    record_starts: Vec<usize>,
    faults: Faults,
}

impl<'a> Reader<'a> {
    fn new(data: &[u8], column: &'a str) -> Self {
        Self {
            column: column.as_bytes(),
            text: Vec::with_capacity(data.len() + CHUNK),
            kept: 0,
            key: Vec::new(),
            documents: Vec::new(),
            record_starts: Vec::new(),
            faults: Faults::default(),
        }
    }

    fn line(&mut self, mut cursor: Cursor) -> Parse<()> {
        // Files joined with `cat` have their byte-order marks in the middle.
        if cursor.data[cursor.at..].starts_with("\u{FEFF}".as_bytes()) {
            cursor.at += '\u{FEFF}'.len_utf8();
        }
        let start = cursor.at;
        if cursor.peek().is_ok() {
            let found = self.record(&mut cursor)?;
            cursor.take(b',');
            if cursor.peek().is_ok() {
                return Err("there is more on the line after its JSON record");
            }
            self.keep(found, start);
        }
        Ok(())
    }

    /// Reads a record's text, and returns whether it has one.
    fn record(&mut self, cursor: &mut Cursor) -> Parse<bool> {
        if !cursor.take(b'{') {
            return self.text_value(cursor, NOT_A_RECORD);
        }
        let mut found = false;
        if cursor.take(b'}') {
            return Ok(found);
        }
        loop {
            self.key.clear();
            cursor.string(&mut self.key)?;
            cursor.expect(b':')?;
            if self.key == self.column {
                found = self.text_value(cursor, NOT_A_STRING)?;
            } else {
                cursor.skip_value()?;
            }
            if !cursor.take(b',') {
                return cursor.expect(b'}').map(|()| found);
            }
        }
    }

    fn text_value(&mut self, cursor: &mut Cursor, otherwise: &'static str) -> Parse<bool> {
        self.text.truncate(self.kept);
        match cursor.peek()? {
            b'"' => cursor.string(&mut self.text).map(|()| true),
            // pandas writes a missing value as NaN.
            b'n' | b'N' => match cursor.literal() {
                b"null" | b"NaN" => Ok(false),
                _ => cursor.peek().and(Err(otherwise)),
            },
            _ => Err(otherwise),
        }
    }

    fn keep(&mut self, found: bool, record_start: usize) {
        if found {
            self.documents.push(Document::new(self.kept..self.text.len()));
            self.record_starts.push(record_start);
            self.kept = self.text.len();
        } else {
            self.faults.nulls += 1;
        }
    }

    fn error(&self, cause: &'static str, offset: usize) -> Error {
        Error::Text(TextFault::Json(cause), Place { document: self.documents.len(), offset })
    }

    fn finish(self, on_error: OnError) -> Result<Batch> {
        let mut batch = Batch::checked(self.text, self.documents, on_error);
        Batch::move_fault(&mut batch, |place| self.record_starts[place.document]);
        let mut batch = batch?;
        (batch.faults.nulls, batch.faults.malformed) = (self.faults.nulls, self.faults.malformed);
        Ok(batch)
    }
}

struct Cursor<'a> {
    data: &'a [u8],
    at: usize,
}

impl Cursor<'_> {
    /// The next byte that is not whitespace.
    fn peek(&mut self) -> Parse<u8> {
        while self.data.get(self.at).is_some_and(u8::is_ascii_whitespace) {
            self.at += 1;
        }
        self.data.get(self.at).copied().ok_or(CUT_OFF)
    }

    fn take(&mut self, byte: u8) -> bool {
        let found = self.peek() == Ok(byte);
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, byte: u8) -> Parse<()> {
        if self.take(byte) { Ok(()) } else { self.peek().and(Err(MALFORMED)) }
    }

    /// A number, or a word such as `true`.
    fn literal(&mut self) -> &[u8] {
        let rest = &self.data[self.at..];
        let belongs = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
        let len = rest.iter().take_while(belongs).count();
        self.at += len;
        &rest[..len]
    }

    fn skip_value(&mut self) -> Parse<()> {
        let mut depth = 0_usize;
        loop {
            match self.peek()? {
                b'"' => self.skip_string()?,
                b'{' | b'[' => (depth, self.at) = (depth + 1, self.at + 1),
                b'}' | b']' if depth > 0 => (depth, self.at) = (depth - 1, self.at + 1),
                b',' | b':' if depth > 0 => self.at += 1,
                _ if self.literal().is_empty() => return Err(MALFORMED),
                _ => {}
            }
            if depth == 0 {
                return Ok(());
            }
        }
    }

    fn skip_string(&mut self) -> Parse<()> {
        self.at += 1;
        loop {
            let rest = self.data.get(self.at..).ok_or(CUT_OFF)?;
            let len = memchr::memchr2(b'"', b'\\', rest).ok_or(CUT_OFF)?;
            self.at += len + 1;
            if rest[len] == b'"' {
                return Ok(());
            }
            self.at += 1;
        }
    }

    fn string(&mut self, out: &mut Vec<u8>) -> Parse<()> {
        self.expect(b'"')?;
        let mut rest = &self.data[self.at..];
        loop {
            copy_plain(&mut rest, out);
            match rest {
                [b'"', ..] => break,
                [b'\\', b'u', ..] => unescape_code(&mut rest, out)?,
                [b'\\', letter, after @ ..] => {
                    out.push(
                        Some(ESCAPED[usize::from(*letter)])
                            .filter(|&byte| byte != 0)
                            .ok_or(BAD_ESCAPE)?,
                    );
                    rest = after;
                }
                _ => return Err(CUT_OFF),
            }
        }
        self.at = self.data.len() - rest.len() + 1;
        Ok(())
    }
}

/// What each one-letter escape stands for, or 0.
const ESCAPED: [u8; 256] = {
    let (letters, meanings) = (b"\"\\/bfnrt", b"\"\\/\x08\x0C\n\r\t");
    let (mut table, mut index) = ([0; 256], 0);
    while index < letters.len() {
        table[letters[index] as usize] = meanings[index];
        index += 1;
    }
    table
};

const CHUNK: usize = 16;

/// Moves the bytes before the next quote or backslash. Escapes come every line or so, too often
/// for a call to `memchr` and another to `memcpy`.
#[inline(always)]
fn copy_plain(rest: &mut &[u8], out: &mut Vec<u8>) {
    const ONES: u128 = u128::MAX / 0xFF;
    let zero_bytes = |bytes: u128| bytes.wrapping_sub(ONES) & !bytes & ONES << 7;
    while let Some(chunk) = rest.first_chunk::<CHUNK>() {
        let bytes = u128::from_le_bytes(*chunk);
        let equal = |byte: u8| zero_bytes(bytes ^ (ONES * u128::from(byte)));
        let special = equal(b'"') | equal(b'\\');
        out.extend_from_slice(chunk);
        if special != 0 {
            let plain = special.trailing_zeros() as usize / 8;
            out.truncate(out.len() - CHUNK + plain);
            *rest = &rest[plain..];
            return;
        }
        *rest = &rest[CHUNK..];
    }
    let plain = rest.iter().take_while(|byte| !b"\"\\".contains(byte)).count();
    out.extend_from_slice(&rest[..plain]);
    *rest = &rest[plain..];
}

/// Moves a run of `\uXXXX`, which is how most writers spell everything but ASCII.
fn unescape_code(rest: &mut &[u8], out: &mut Vec<u8>) -> Parse<()> {
    while rest.starts_with(b"\\u") {
        let mut code = code_unit(rest)?;
        *rest = &rest[6..];
        if (0xD800..0xDC00).contains(&code)
            && rest.starts_with(b"\\u")
            && let low @ 0xDC00..0xE000 = code_unit(rest)?
        {
            code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
            *rest = &rest[6..];
        }
        let mut bytes = [INVALID; 4];
        let len = char::from_u32(code).map_or(1, |valid| valid.encode_utf8(&mut bytes).len());
        out.extend_from_slice(&bytes);
        out.truncate(out.len() - bytes.len() + len);
    }
    Ok(())
}

#[inline(always)]
fn code_unit(escape: &[u8]) -> Parse<u32> {
    let digits = escape.get(2..6).ok_or(CUT_OFF)?;
    let add = |code, &digit: &u8| Some(code << 4 | char::from(digit).to_digit(16)?);
    digits.iter().try_fold(0, add).ok_or(BAD_ESCAPE)
}
