//! A tokenizer's ordinary tokens: the bytes of each id.

use crate::{Pair, TokenId};

/// Ordinary tokens by id. An id may have none, because it is unused or belongs to an added token.
///
/// Files are read straight into this table, and an [`Encoder`](super::Encoder) shares it.
#[derive(Clone, Debug)]
pub struct Tokens {
    /// Every token's bytes, end to end.
    bytes: Vec<u8>,
    /// Where each id's bytes start, and then where the last one's end.
    edges: Vec<usize>,
    /// The ids whose token has no bytes, ascending. Whisper has one.
    empty: Vec<TokenId>,
    /// The two tokens that a token was merged from, where that is recorded, by ascending id.
    halves: Vec<(TokenId, Pair)>,
}

impl Default for Tokens {
    fn default() -> Self {
        Self { bytes: Vec::new(), edges: vec![0], empty: Vec::new(), halves: Vec::new() }
    }
}

impl Tokens {
    /// Gives the next id a token, or leaves it without one.
    pub fn push(&mut self, token: Option<&[u8]>) {
        if token.is_some_and(<[u8]>::is_empty) {
            self.empty.push(self.len() as TokenId);
        }
        self.bytes.extend_from_slice(token.unwrap_or_default());
        self.edges.push(self.bytes.len());
    }

    /// Gives the next id the token that joins two earlier ones. None if one of them is missing.
    pub fn push_merge(&mut self, pair: Pair) -> Option<()> {
        let id = self.len() as TokenId;
        if self.get(pair.0)?.len() + self.get(pair.1)?.len() == 0 {
            self.empty.push(id);
        }
        for half in [pair.0 as usize, pair.1 as usize] {
            self.bytes.extend_from_within(self.edges[half]..self.edges[half + 1]);
        }
        self.edges.push(self.bytes.len());
        self.halves.push((id, pair));
        Some(())
    }

    /// Records which two tokens each of these ids was merged from.
    pub fn with_halves(mut self, halves: impl IntoIterator<Item = (TokenId, Pair)>) -> Self {
        self.halves = halves.into_iter().collect();
        self.halves.sort_unstable();
        self
    }

    /// Makes room for tokens with so many bytes in all. False if there is no memory for them.
    pub(super) fn try_reserve(&mut self, bytes: usize) -> bool {
        self.bytes.try_reserve_exact(bytes).is_ok()
    }

    /// How many ids there are, with or without a token.
    pub fn len(&self) -> usize {
        self.edges.len() - 1
    }

    /// Whether there are no ids.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The token with this id.
    #[inline]
    pub fn get(&self, id: TokenId) -> Option<&[u8]> {
        let &[start, end] = self.edges.get(id as usize..)?.first_chunk()?;
        (start < end || self.empty.binary_search(&id).is_ok()).then(|| &self.bytes[start..end])
    }

    /// Sixteen bytes that begin with this id's token, and the token's length. None if the token is
    /// missing, empty or longer, or if it lies too near the end of the table.
    #[inline]
    pub(super) fn padded(&self, id: TokenId) -> Option<(&[u8; 16], usize)> {
        let &[start, end] = self.edges.get(id as usize..)?.first_chunk()?;
        let padded = self.bytes[start..].first_chunk()?;
        (1..=padded.len()).contains(&(end - start)).then_some((padded, end - start))
    }

    /// The token of each id in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Option<&[u8]>> {
        (0..self.len() as TokenId).map(|id| self.get(id))
    }

    /// Each id whose halves are recorded, with those halves, ascending.
    pub fn halves(&self) -> &[(TokenId, Pair)] {
        &self.halves
    }

    /// The recorded halves of a token, if they do spell it and neither is empty.
    pub(super) fn halves_of(&self, id: TokenId) -> Option<Pair> {
        let (_, pair) = self.halves[self.halves.binary_search_by_key(&id, |each| each.0).ok()?];
        let (left, right) = (self.get(pair.0)?, self.get(pair.1)?);
        let spell_it = self.get(id)?.strip_prefix(left) == Some(right);
        (spell_it && !left.is_empty() && !right.is_empty()).then_some(pair)
    }
}

/// Recorded halves only save work, so they do not make two tables differ.
impl PartialEq for Tokens {
    fn eq(&self, other: &Self) -> bool {
        (&self.edges, &self.bytes, &self.empty) == (&other.edges, &other.bytes, &other.empty)
    }
}

impl<'a> FromIterator<Option<&'a [u8]>> for Tokens {
    fn from_iter<I: IntoIterator<Item = Option<&'a [u8]>>>(by_id: I) -> Self {
        let mut tokens = Self::default();
        by_id.into_iter().for_each(|token| tokens.push(token));
        tokens
    }
}
