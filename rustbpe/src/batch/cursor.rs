//! Steps through JSON.
//!
//! Hand-written because unescaping is on the hot path, and because a lone surrogate or a stray
//! byte must be repaired and counted rather than end the parse. Values other than the text are
//! only passed over, so Python's `NaN` in a neighbouring field does no harm.

/// Stands for a lone surrogate until the batch is checked. No UTF-8 has this byte.
const INVALID: u8 = 0xFF;

pub(super) const CUT_OFF: &str = "the JSON record is cut off";
const MALFORMED: &str = "the record is not valid JSON";
const BAD_ESCAPE: &str = "a JSON string has an invalid escape";

pub(super) type Parse<T> = std::result::Result<T, &'static str>;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    pub data: &'a [u8],
    pub at: usize,
}

impl Cursor<'_> {
    /// The next byte that is not whitespace.
    pub fn peek(&mut self) -> Parse<u8> {
        while self.data.get(self.at).is_some_and(u8::is_ascii_whitespace) {
            self.at += 1;
        }
        self.data.get(self.at).copied().ok_or(CUT_OFF)
    }

    pub fn take(&mut self, byte: u8) -> bool {
        let found = self.peek() == Ok(byte);
        self.at += usize::from(found);
        found
    }

    pub fn expect(&mut self, byte: u8) -> Parse<()> {
        if self.take(byte) { Ok(()) } else { self.peek().and(Err(MALFORMED)) }
    }

    /// A number, or a word such as `true`.
    pub fn literal(&mut self) -> &[u8] {
        let rest = &self.data[self.at..];
        let belongs = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
        let len = rest.iter().take_while(belongs).count();
        self.at += len;
        &rest[..len]
    }

    pub fn skip_value(&mut self) -> Parse<()> {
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

    pub fn string(&mut self, out: &mut Vec<u8>) -> Parse<()> {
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
