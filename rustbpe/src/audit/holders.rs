//! The documents that use a token most, found in a stream with a fixed number of slots.
//!
//! This is the Space-Saving sketch over documents' hashes, so the copies of a document add up in
//! one slot. A newcomer takes the weakest slot and inherits its score. That lets a document that is
//! repeated far and wide stay, although each copy has few uses.

use std::cmp::Reverse;

use crate::TokenId;

/// How many of a token's documents are reported.
pub const FEW_DOCUMENTS: usize = 5;

const SLOTS: usize = 8;

/// Once the slots are full, a newcomer needs one in this many of the token's uses so far. This
/// spares nearly all the work on common tokens.
const SMALLEST_SHARE: u64 = 256;

/// How many tokens a snippet has on each side.
const CONTEXT: usize = 6;

/// Where a document is, in numbers of the caller's choosing, such as a file and a row.
pub type Origin = [u64; 3];

/// A document that uses a token, with all its copies.
#[derive(Clone, Debug)]
pub struct Holder {
    /// A hash that is equal for documents that have the same tokens.
    pub hash: u64,
    /// The uses that were counted. It is never too high, and exact if few documents use the token.
    pub uses: u64,
    /// The copies in which those uses were counted.
    pub copies: u64,
    /// Where the first of those copies is.
    pub origin: Origin,
    pub(super) snippet: Snippet,
}

/// One token's sketch.
#[derive(Clone, Default)]
pub(super) struct Holders {
    token_uses: u64,
    /// The low bits of each slot's hash, so that a miss reads no slot.
    tags: [u32; SLOTS],
    /// Each slot's uses, plus the score that it inherited.
    scores: [u64; SLOTS],
    slots: Vec<Holder>,
}

impl Holders {
    /// Counts uses of the token, whether or not their documents are offered.
    pub fn count(&mut self, uses: u64) {
        self.token_uses += uses;
    }

    /// Takes note of the `uses` in `copies` of a document. `place` gives its origin and a snippet.
    #[inline]
    pub fn offer(
        &mut self,
        hash: u64,
        uses: u64,
        copies: u64,
        place: impl FnOnce() -> (Origin, Snippet),
    ) {
        let filled = self.slots.len();
        let is_same =
            |&slot: &usize| self.tags[slot] == hash as u32 && self.slots[slot].hash == hash;
        if let Some(slot) = (0..filled).find(is_same) {
            self.scores[slot] += uses;
            self.slots[slot].uses += uses;
            self.slots[slot].copies += copies;
            return;
        }
        if filled == SLOTS && uses * SMALLEST_SHARE < self.token_uses {
            return;
        }
        let (origin, snippet) = place();
        let newcomer = Holder { hash, uses, copies, origin, snippet };
        // An empty slot scores 0, so the first of those is the weakest.
        let weakest = (0..SLOTS).min_by_key(|&slot| self.scores[slot]).unwrap_or(0);
        self.tags[weakest] = hash as u32;
        self.scores[weakest] += uses;
        match self.slots.get_mut(weakest) {
            Some(slot) => *slot = newcomer,
            None => self.slots.push(newcomer),
        }
    }

    pub fn largest(&self) -> Vec<&Holder> {
        let mut holders: Vec<_> = self.slots.iter().collect();
        holders.sort_by_key(|holder| (Reverse(holder.uses), holder.origin));
        holders.truncate(FEW_DOCUMENTS);
        holders
    }
}

/// One use of a token, with the tokens around it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Snippet {
    ids: [TokenId; 2 * CONTEXT + 1],
    at: u8,
    len: u8,
}

impl Snippet {
    pub fn new(document: &[TokenId], at: usize) -> Self {
        let start = at.saturating_sub(CONTEXT);
        let window = &document[start..document.len().min(at + CONTEXT + 1)];
        let ids = window.try_into().unwrap_or_else(|_| {
            std::array::from_fn(|index| window.get(index).copied().unwrap_or(0))
        });
        Self { ids, at: (at - start) as u8, len: window.len() as u8 }
    }

    /// The tokens before it and after it.
    pub fn sides(&self) -> (&[TokenId], &[TokenId]) {
        let (at, len) = (usize::from(self.at), usize::from(self.len));
        (&self.ids[..at], &self.ids[at + 1..len])
    }
}
