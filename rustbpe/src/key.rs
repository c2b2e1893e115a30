//! Words as fixed-size keys, made and hashed without a branch that depends on the word.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};
use foldhash::quality::RandomState;

use crate::split::MOST_WORDS;

const LONGEST_INLINE: usize = 15;
const TAG_SHIFT: u32 = 56;
const LONG_TAG: u64 = 0xFF << TAG_SHIFT;

/// A short word, padded with zeros, with its length in the last byte. For a long word: its hash,
/// then its offset in the arena under [`LONG_TAG`]. All zeros in an empty slot.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Key([u64; 2]);

impl PartialEq for Key {
    /// Without a branch between the halves.
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        (self.0[0] ^ other.0[0]) | (self.0[1] ^ other.0[1]) == 0
    }
}

/// For each length, the bits of a key that the word fills and the bits that tag it. The empty word
/// and the long ones get keys that no slot holds, not even an empty one.
static SHAPES: [[u128; 2]; LONGEST_INLINE + 2] = {
    let mut shapes = [[0, (u64::MAX as u128) << 64]; _];
    shapes[0] = [0, (LONGEST_INLINE as u128 + 1) << (64 + TAG_SHIFT)];
    let mut len = 1;
    while len <= LONGEST_INLINE {
        shapes[len] = [(1 << (8 * len)) - 1, (len as u128) << (64 + TAG_SHIFT)];
        len += 1;
    }
    shapes
};

/// Random for each process, so that no text can be made to collide.
static HASHER: LazyLock<(RandomState, Seeds)> = LazyLock::new(|| {
    let state = RandomState::default();
    let seeds = Seeds([state.hash_one(0_u8), state.hash_one(1_u8)]);
    (state, seeds)
});

#[derive(Clone, Copy)]
struct Seeds([u64; 2]);

impl Key {
    /// The key of the `len` bytes at `start`. For a long word, it lacks the hash.
    #[inline(always)]
    fn inline(text: &[u8], start: usize, len: usize) -> Self {
        // One comparison, which the optimiser can tell covers the slicing too.
        let bytes = match text.len().checked_sub(size_of::<Self>()) {
            Some(last) if start <= last => {
                bytemuck::pod_read_unaligned(&text[start..][..size_of::<Self>()])
            }
            _ => padded(&text[start..]),
        };
        let [kept, tag] = SHAPES[len.min(LONGEST_INLINE + 1)];
        bytemuck::cast(bytes & kept | tag)
    }

    /// Equal to no stored key, because no word lies at that offset.
    fn long(word: &[u8]) -> Self {
        Self([HASHER.0.hash_one(word), u64::MAX])
    }

    fn of(word: &[u8]) -> Self {
        if word.len() > LONGEST_INLINE {
            Self::long(word)
        } else {
            Self::inline(word, 0, word.len())
        }
    }

    /// The key under which a long word is stored.
    pub fn in_arena(self, offset: usize) -> Self {
        Self([self.0[0], LONG_TAG | offset as u64])
    }

    pub fn arena_offset(self) -> usize {
        (self.0[1] & !LONG_TAG) as usize
    }

    /// The length of a short word.
    pub fn len(self) -> usize {
        (self.0[1] >> TAG_SHIFT) as usize
    }

    pub fn has_long_hash_of(self, other: Self) -> bool {
        self.0[0] == other.0[0] && self.is_long() && other.is_long()
    }

    pub fn is_empty(self) -> bool {
        self.0[1] == 0
    }

    pub fn is_long(self) -> bool {
        self.0[1] >= LONG_TAG
    }

    #[inline(always)]
    fn hash_inline(self, Seeds(seeds): Seeds) -> u64 {
        let product = u128::from(self.0[0] ^ seeds[0]) * u128::from(self.0[1] ^ seeds[1]);
        product as u64 ^ (product >> 64) as u64
    }

    #[inline]
    pub fn probe(self) -> Probe {
        if self.is_long() {
            Probe { key: Self([self.0[0], u64::MAX]), hash: self.0[0] }
        } else {
            Probe { key: self, hash: self.hash_inline(HASHER.1) }
        }
    }
}

#[cold]
fn padded(tail: &[u8]) -> u128 {
    let mut bytes = [0; 16];
    bytes[..tail.len()].copy_from_slice(tail);
    u128::from_le_bytes(bytes)
}

/// What a look-up needs to know of a word, in any table.
#[derive(Clone, Copy, Zeroable)]
pub(crate) struct Probe {
    pub key: Key,
    pub hash: u64,
}

impl Probe {
    /// `word` must not be empty.
    pub fn of(word: &[u8]) -> Self {
        Key::of(word).probe()
    }
}

/// The probes for the words of one scan.
pub(crate) struct Probes([Probe; MOST_WORDS]);

impl Probes {
    pub fn new() -> Box<Self> {
        Box::new(Self([Probe::zeroed(); _]))
    }

    /// Makes a probe for each word between `edges`, and shows `prefetch` each hash.
    ///
    /// The probe of a long word misses in every table. [`Probe::of`] makes the one that finds it.
    #[inline(always)]
    pub fn fill(&mut self, text: &[u8], edges: &[usize], prefetch: impl Fn(u64)) -> &[Probe] {
        let (seeds, mut start) = (HASHER.1, edges[0]);
        for (probe, &end) in self.0.iter_mut().zip(&edges[1..]) {
            let key = Key::inline(text, start, end - start);
            *probe = Probe { key, hash: key.hash_inline(seeds) };
            prefetch(probe.hash);
            start = end;
        }
        &self.0[..edges.len() - 1]
    }
}
