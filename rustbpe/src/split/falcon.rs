//! The last two of Falcon's splits: `Digits`, and then `[0-9][0-9][0-9]`.
//!
//! They come after its `ByteLevel` step, so they see each byte as a character of Latin-1. Six
//! bytes that continue a character look like `²` or `½` there, and so characters are cut apart.

use super::scan::Gatherer;
use crate::Result;

/// Cuts the words between `edges` further.
pub(super) fn cut_digits(text: &[u8], edges: &[usize], words: &mut Gatherer) -> Result<()> {
    let last = edges[edges.len() - 1];
    let find_numeric = |from: usize| (from..last).find(|&at| is_numeric(text[at])).unwrap_or(last);
    let mut next_numeric = find_numeric(edges[0]);
    for word in edges.windows(2) {
        let (mut start, end) = (word[0], word[1]);
        if next_numeric >= end {
            words.push(start, end)?;
            continue;
        }
        for run in text[start..end].chunk_by(|&left, &right| is_numeric(left) == is_numeric(right))
        {
            cut_threes(run, start, words)?;
            start += run.len();
        }
        next_numeric = find_numeric(end);
    }
    Ok(())
}

fn cut_threes(run: &[u8], offset: usize, words: &mut Gatherer) -> Result<()> {
    let (mut start, mut digits) = (offset, 0);
    for (end, byte) in (offset + 1..).zip(run) {
        digits = if byte.is_ascii_digit() { digits + 1 } else { 0 };
        if digits == 3 {
            if start < end - 3 {
                words.push(start, end - 3)?;
            }
            words.push(end - 3, end)?;
            (start, digits) = (end, 0);
        }
    }
    let end = offset + run.len();
    if start < end { words.push(start, end) } else { Ok(()) }
}

fn is_numeric(byte: u8) -> bool {
    matches!(byte, b'0'..=b'9' | 0xB2 | 0xB3 | 0xB9 | 0xBC..=0xBE)
}
