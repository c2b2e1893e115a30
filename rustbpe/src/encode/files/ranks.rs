//! tiktoken's rank files, which have a token in base64 and its id on each line.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};

use super::{FileFault, Result, Tokens, Unordered, checked_id};

/// Like Python's decoder, which tiktoken uses, this ignores the unused bits of the last letter.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
);

/// The empty token, as Whisper's file spells it.
const EMPTY: &[u8] = b"=";

/// The tokens of a rank file. Blank lines, a byte-order mark and any kind of line end are allowed.
pub fn read_ranks(file: &[u8]) -> Result<Tokens> {
    let file = file.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(file);
    let lines = (file.split(|&byte| byte == b'\n'))
        .flat_map(|line| line.strip_suffix(b"\r").unwrap_or(line).split(|&byte| byte == b'\r'));
    let mut tokens = Unordered::default();
    for (number, line) in (1_u64..).zip(lines) {
        let fault =
            || FileFault::Damaged(format!("line {number} is not a token in base64 and an id"));
        let mut words = line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let (token, id) = match [words.next(), words.next(), words.next()] {
            [None, ..] => continue,
            [Some(token), Some(id), None] => (token, id),
            _ => return Err(fault()),
        };
        let id = str::from_utf8(id).ok().and_then(|id| id.parse().ok()).ok_or_else(fault)?;
        tokens.insert(checked_id(id)?, |bytes| match token {
            EMPTY => Ok(()),
            _ => BASE64.decode_vec(token, bytes).map_err(|_| fault()),
        })?;
    }
    Ok(tokens.in_order())
}
