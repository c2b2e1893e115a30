//! A cuckoo hash table from pairs to their ranks.
//!
//! Whether a pair merges is a coin toss to the branch predictor. Here a pair is in one of two
//! slots or nowhere, so a look-up reads both and needs no branch.

use std::hash::BuildHasher;

use foldhash::quality::RandomState;

use super::merges::{NO_RANK, Rank};
use crate::{Pair, TokenId};

/// A slot packs three numbers: the left id, the right id and the rank.
const ID_BITS: u32 = 21;
const ID_MASK: u64 = (1 << ID_BITS) - 1;

/// Every id is below this, so that a pair and its rank fit in 64 bits.
pub const MAX_VOCAB_SIZE: usize = ID_MASK as usize;

/// Its top bit is one that no packed pair has.
const EMPTY: u64 = u64::MAX;

/// After this many evictions in a row, the hash functions are taken to be unlucky.
const MOST_EVICTIONS: usize = 200;

pub(super) struct PairTable {
    slots: Vec<u64>,
    len: usize,
    multipliers: [u64; 2],
}

impl PairTable {
    pub fn with_capacity(pairs: usize) -> Self {
        Self::with_slots((pairs * 5 / 2).next_power_of_two().max(1 << 8))
    }

    fn with_slots(slots: usize) -> Self {
        let random = RandomState::default();
        let multipliers = [0_u8, 1].map(|which| random.hash_one(which) | 1);
        Self { slots: vec![EMPTY; slots], len: 0, multipliers }
    }

    /// The rank, or [`NO_RANK`].
    #[inline(always)]
    pub fn get(&self, left: TokenId, right: TokenId) -> Rank {
        let key = pack(left, right);
        let [first, second] = self.homes(key).map(|home| self.slots[home]);
        let slot = std::hint::select_unpredictable(first >> ID_BITS == key, first, second);
        std::hint::select_unpredictable(slot >> ID_BITS == key, (slot & ID_MASK) as Rank, NO_RANK)
    }

    /// `pair` must be new.
    pub fn insert(&mut self, (left, right): Pair, rank: Rank) {
        let mut homeless = pack(left, right) << ID_BITS | u64::from(rank);
        while let Err(evicted) = self.place(homeless) {
            self.rebuild();
            homeless = evicted;
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Rank, Pair)> {
        let id = |slot: u64, index: u32| (slot >> (index * ID_BITS) & ID_MASK) as TokenId;
        self.filled().map(move |slot| (id(slot, 0), (id(slot, 2), id(slot, 1))))
    }

    #[inline(always)]
    fn homes(&self, key: u64) -> [usize; 2] {
        self.multipliers.map(|multiplier| {
            let product = u128::from(key) * u128::from(multiplier);
            ((product as u64 >> 32) ^ (product >> 64) as u64) as usize & (self.slots.len() - 1)
        })
    }

    /// Fails with the entry that is left without a slot.
    fn place(&mut self, mut entry: u64) -> Result<(), u64> {
        if self.is_crowded() {
            return Err(entry);
        }
        let mut came_from = usize::MAX;
        for _ in 0..MOST_EVICTIONS {
            let [first, second] = self.homes(entry >> ID_BITS);
            came_from = if came_from == first { second } else { first };
            entry = std::mem::replace(&mut self.slots[came_from], entry);
            if entry == EMPTY {
                self.len += 1;
                return Ok(());
            }
        }
        Err(entry)
    }

    /// Two choices suffice only below half full.
    fn is_crowded(&self) -> bool {
        self.len * 5 >= self.slots.len() * 2
    }

    fn rebuild(&mut self) {
        let slots = self.slots.len() << usize::from(self.is_crowded());
        loop {
            let mut table = Self::with_slots(slots);
            if self.filled().all(|entry| table.place(entry).is_ok()) {
                *self = table;
                return;
            }
        }
    }

    fn filled(&self) -> impl Iterator<Item = u64> {
        self.slots.iter().copied().filter(|&slot| slot != EMPTY)
    }
}

#[inline(always)]
fn pack(left: TokenId, right: TokenId) -> u64 {
    (u64::from(left) & ID_MASK) << ID_BITS | u64::from(right) & ID_MASK
}
