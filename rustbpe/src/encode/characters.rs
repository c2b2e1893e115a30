//! Starts a word of a byte-level vocabulary from whole characters, where that gives the same ids.
//!
//! Outside English, most merges only join the bytes of one character. Take a character whose bytes
//! alone merge into one token, and call the highest rank among those merges the character's rank.
//! Until the character is whole, one of its own merges is always waiting, so no merge of a higher
//! rank can happen anywhere in the word. The word may therefore start with the character's token
//! if every merge that could join the character, or a part of it, to a neighbour ranks higher.

use super::merges::{NO_RANK, Rank};
use crate::split::starts_character;
use crate::{NO_TOKEN, TokenId};

/// The characters of two or three bytes that are tokens, and the merges that could break them up.
pub(super) struct Characters {
    /// Each character's token and rank, by code point. [`NO_RANK`] marks one that must be merged.
    tokens: Vec<(TokenId, Rank)>,
    /// The lowest rank that joins a character's first bytes to the byte before. See [`edge`].
    takes_start: Vec<Rank>,
    /// The lowest rank that joins a character's last bytes to the byte after.
    takes_end: Vec<Rank>,
}

impl Characters {
    pub fn new() -> Self {
        Self {
            tokens: vec![(NO_TOKEN, NO_RANK); 1 << 16],
            takes_start: vec![NO_RANK; 1 << 14],
            takes_end: vec![NO_RANK; 1 << 14],
        }
    }

    /// Records the merge that joins two tokens, neither empty, into the token `id`. Shorter tokens
    /// must come first. `rank_of_bytes` gives the rank of the merge of two single bytes.
    pub fn add_merge(
        &mut self,
        [left, right]: [&[u8]; 2],
        rank: Rank,
        id: TokenId,
        rank_of_bytes: impl Fn(u8, u8) -> Rank,
    ) {
        let made = match (left, right) {
            (&[one], &[two]) => only_character(&[one, two]).zip(Some(rank)),
            (&[one, two], &[three]) => {
                only_character(&[one, two, three]).zip(Some(rank_of_bytes(one, two)))
            }
            (&[one], &[two, three]) => {
                only_character(&[one, two, three]).zip(Some(rank_of_bytes(two, three)))
            }
            _ => None,
        };
        if let Some((code, first_rank)) = made {
            self.tokens[code] = (id, rank.max(first_rank));
        }
        for code in [left, right].into_iter().filter_map(only_character) {
            if rank <= self.tokens[code].1 {
                self.tokens[code].1 = NO_RANK;
            }
        }
        let (last, first) = (left[left.len() - 1], right[0]);
        // The first byte of a character has as many leading ones as the character has bytes.
        if right.len() < first.leading_ones() as usize {
            let lowest = &mut self.takes_start[edge(first, last)];
            *lowest = rank.min(*lowest);
        }
        if !left.iter().copied().any(starts_character) {
            let lowest = &mut self.takes_end[edge(last, first)];
            *lowest = rank.min(*lowest);
        }
    }

    /// Appends the symbols from which to merge `word`, which need not be UTF-8.
    pub fn spell(&self, word: &[u8], byte_ids: &[TokenId; 256], ids: &mut Vec<TokenId>) {
        ids.reserve(word.len());
        let mut at = 0;
        while at < word.len() {
            let whole = self.whole_character(word, at);
            let (id, len) = whole.unwrap_or((byte_ids[usize::from(word[at])], 1));
            ids.push(id);
            at += len;
        }
    }

    /// The token and the length of the character at `at`, if no neighbour can break it up.
    #[inline(always)]
    fn whole_character(&self, word: &[u8], at: usize) -> Option<(TokenId, usize)> {
        let (code, len) = first_character(&word[at..])?;
        let (id, rank) = self.tokens[code];
        let before = word[..at].last().map(|&byte| self.takes_start[edge(word[at], byte)]);
        let after = word.get(at + len).map(|&byte| self.takes_end[edge(word[at + len - 1], byte)]);
        (rank < before.unwrap_or(NO_RANK).min(after.unwrap_or(NO_RANK))).then_some((id, len))
    }
}

/// The index for a character's first or last byte, and the byte beside it outside the character.
#[inline(always)]
fn edge(inside: u8, outside: u8) -> usize {
    usize::from(inside & 0x3F) << 8 | usize::from(outside)
}

/// The code point and the length of a character of two or three bytes at the start of `bytes`.
#[inline(always)]
fn first_character(bytes: &[u8]) -> Option<(usize, usize)> {
    let bits = |byte: u8| usize::from(byte & 0x3F);
    match *bytes {
        [first @ 0xC2..=0xDF, second @ 0x80..=0xBF, ..] => {
            Some((bits(first) << 6 | bits(second), 2))
        }
        [first @ 0xE0..=0xEF, second @ 0x80..=0xBF, third @ 0x80..=0xBF, ..] => {
            let code = bits(first & 0x0F) << 12 | bits(second) << 6 | bits(third);
            // A smaller code is an overlong form, which must not pass for the real character.
            (code >= 0x800).then_some((code, 3))
        }
        _ => None,
    }
}

fn only_character(bytes: &[u8]) -> Option<usize> {
    first_character(bytes).filter(|&(_, len)| len == bytes.len()).map(|(code, _)| code)
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::{Encoder, Pair, Result, Splitter, Stages, Tokens, Vocabulary};

    /// Characters of each length that share bytes, then an overlong "é", and bytes out of place.
    const PIECES: [&[u8]; 11] = [
        b"a",
        b"\xC3\xA9",
        b"\xC3\xA4",
        b"\xD0\xA9",
        b"\xE0\xA4\xA9",
        b"\xE0\xA4\xA4",
        b"\xE4\xA9\xA4",
        b"\xF0\xA4\xA9\xA4",
        b"\xE0\x83\xA9",
        b"\xA9",
        b"\xE4",
    ];

    fn random_word(random: &mut Rng, longest: usize) -> Vec<u8> {
        let pieces = if random.bool() { &PIECES[..] } else { &PIECES[..7] };
        let count = random.usize(1..=longest);
        (0..count).flat_map(|_| pieces[random.usize(..pieces.len())]).copied().collect()
    }

    /// Every byte, most characters with their parts, and stretches of words cut anywhere.
    fn random_tokens(random: &mut Rng) -> Vec<Vec<u8>> {
        let parts = PIECES.iter().flat_map(|piece| piece.windows(2).chain([*piece]));
        let mut tokens: Vec<_> = parts.filter(|_| random.u8(..6) > 0).map(Vec::from).collect();
        for _ in 0..random.usize(..80) {
            let word = random_word(random, 3);
            let start = random.usize(..word.len());
            tokens.push(word[start..random.usize(start + 1..=word.len())].into());
            tokens.push(word);
        }
        tokens.extend(PIECES.concat().into_iter().map(|byte| vec![byte]));
        tokens.sort();
        tokens.dedup();
        random.shuffle(&mut tokens);
        tokens
    }

    /// Joins the two neighbours of lowest rank, the leftmost of equals, from single bytes on.
    fn merge_bytes(word: &[u8], rank: impl Fn(&[u8], &[u8]) -> Option<usize>) -> Vec<Vec<u8>> {
        let mut parts: Vec<_> = word.iter().map(|&byte| vec![byte]).collect();
        while let Some((_, at)) =
            (1..parts.len()).filter_map(|at| Some((rank(&parts[at - 1], &parts[at])?, at))).min()
        {
            let right = parts.remove(at);
            parts[at - 1].extend(right);
        }
        parts
    }

    #[test]
    fn whole_characters_give_the_ids_that_bytes_give() -> Result<()> {
        let mut random = Rng::with_seed(8);
        for round in 0..500 {
            let mut tokens = random_tokens(&mut random);
            if random.bool() {
                // As in a trained vocabulary, shorter tokens mostly come first.
                tokens.sort_by_cached_key(|token| token.len() + random.usize(..3));
            }
            let id_of = |token: &[u8]| tokens.iter().position(|each| each == token);
            let pair_of = |left: &[u8], right: &[u8]| -> Option<Pair> {
                Some((id_of(left)? as TokenId, id_of(right)? as TokenId))
            };
            let cuts = tokens.iter().flat_map(|each| (1..each.len()).map(|at| each.split_at(at)));
            let mut pairs: Vec<_> = cuts.filter_map(|(left, right)| pair_of(left, right)).collect();
            pairs.retain(|_| random.u8(..8) > 0);
            let is_listed = round % 2 == 0;
            let rank = |left: &[u8], right: &[u8]| match is_listed {
                true => pair_of(left, right).and_then(|pair| pairs.iter().position(|&p| p == pair)),
                false => id_of(&[left, right].concat()),
            };
            let vocabulary = Vocabulary {
                listed: is_listed.then(|| pairs[..].into()),
                whole_words: false,
                ..Vocabulary::new(tokens.iter().map(|token| Some(&token[..])).collect::<Tokens>())
            };
            let encoder = Encoder::new(&vocabulary, &Stages::default(), Splitter::new(".+")?)?;
            for longest in [2, 2, 3, 3, 3, 4, 4, 6, 6, 12] {
                let word = random_word(&mut random, longest);
                let parts = merge_bytes(&word, rank);
                let expected = parts.iter().map(|part| Some(id_of(part)? as TokenId)).collect();
                assert_eq!(encoder.encode_unsplit(&word), expected, "round {round}, {word:X?}");
            }
        }
        Ok(())
    }

    #[test]
    fn a_character_starts_whole_unless_a_neighbour_could_take_a_part_first() {
        let mut characters = Characters::new();
        for (rank, token) in [(300, &b" \xC3"[..]), (301, b"\xC3\xA9"), (302, b"a\xC3")] {
            characters.add_merge([&token[..1], &token[1..]], rank, rank, |_, _| NO_RANK);
        }
        let mut ids = Vec::new();
        characters.spell("aé é".as_bytes(), &std::array::from_fn(|byte| byte as TokenId), &mut ids);
        assert_eq!(ids, [0x61, 301, 0x20, 0xC3, 0xA9]);
    }
}
