//! A hash table from pairs to their ranks.
//!
//! Look-ups wait on memory, so the table is dense and nearly every look-up reads one cache line.
//! Whether a pair merges is a coin toss to the branch predictor, so a line is searched without one.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;

use super::merges::{NO_RANK, Rank};
use crate::memory::prefetch;
use crate::{Pair, TokenId};

/// A slot packs three numbers: the left id, the right id and the rank.
const ID_BITS: u32 = 21;
const ID_MASK: u64 = (1 << ID_BITS) - 1;

/// Every id is below this, so that a pair and its rank fit in 64 bits.
pub const MAX_VOCAB_SIZE: usize = ID_MASK as usize;

/// Marks an empty slot. No packed pair has the top bit set.
const EMPTY: u64 = u64::MAX;

/// A cache line of slots, filled from the first. What does not fit goes to the next bucket.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Bucket([u64; SLOTS]);
const SLOTS: usize = 8;

pub(super) struct PairTable {
    buckets: Vec<Bucket>,
    multiplier: u64,
}

/// A look-up that has begun.
#[derive(Clone, Copy, Default)]
pub(super) struct Request {
    key: u64,
    bucket: usize,
}

impl PairTable {
    /// A table that never grows, so `pairs` is the most that may be inserted.
    pub fn with_capacity(pairs: usize) -> Self {
        Self {
            buckets: vec![Bucket([EMPTY; _]); pairs * 2 / SLOTS + 1],
            multiplier: RandomState::default().hash_one(0_u8) | 1,
        }
    }

    /// The rank, or [`NO_RANK`].
    #[inline(always)]
    pub fn get(&self, left: TokenId, right: TokenId) -> Rank {
        let key = pack(left, right);
        self.answer(Request { key, bucket: self.home(key) })
    }

    /// The first half of [`get`](Self::get), which starts to load what the second reads.
    #[inline(always)]
    pub fn request(&self, left: TokenId, right: TokenId) -> Request {
        let key = pack(left, right);
        let bucket = self.home(key);
        prefetch(self.buckets.as_ptr().wrapping_add(bucket));
        Request { key, bucket }
    }

    /// The second half of [`get`](Self::get).
    #[inline(always)]
    pub fn answer(&self, Request { key, mut bucket }: Request) -> Rank {
        loop {
            // The slot with this key is left with only its rank. Inverted, no rank is 0.
            let Bucket(slots) = &self.buckets[bucket];
            let inverted = |slot: u64| if (slot ^ key) >> ID_BITS == 0 { !(slot ^ key) } else { 0 };
            let rank = !slots.iter().fold(0, |found, &slot| found | inverted(slot)) as Rank;
            // The predictable test comes first.
            if slots[SLOTS - 1] == EMPTY || rank != NO_RANK {
                return rank;
            }
            bucket = self.next(bucket);
        }
    }

    /// Adds a pair, which must not be in the table yet.
    pub fn insert(&mut self, (left, right): Pair, rank: Rank) {
        let key = pack(left, right);
        let mut index = self.home(key);
        loop {
            match self.buckets[index].0.iter_mut().find(|slot| **slot == EMPTY) {
                Some(slot) => return *slot = key | u64::from(rank),
                None => index = self.next(index),
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Rank, Pair)> {
        let id = |slot: u64, index: u32| (slot >> (index * ID_BITS) & ID_MASK) as TokenId;
        let filled = self.buckets.iter().flat_map(|bucket| bucket.0).filter(|&slot| slot != EMPTY);
        filled.map(move |slot| (id(slot, 0), (id(slot, 2), id(slot, 1))))
    }

    #[inline(always)]
    fn home(&self, key: u64) -> usize {
        let product = u128::from(key) * u128::from(self.multiplier);
        let hash = (product as u64 >> 32 ^ (product >> 64) as u64) as u32;
        ((u64::from(hash) * self.buckets.len() as u64) >> 32) as usize
    }

    fn next(&self, index: usize) -> usize {
        (index + 1) % self.buckets.len()
    }
}

/// A slot with the rank 0.
#[inline(always)]
fn pack(left: TokenId, right: TokenId) -> u64 {
    ((u64::from(left) & ID_MASK) << ID_BITS | u64::from(right) & ID_MASK) << ID_BITS
}
