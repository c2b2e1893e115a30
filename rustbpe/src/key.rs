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
    /// Compares two keys without a branch between their halves.
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        (self.0[0] ^ other.0[0]) | (self.0[1] ^ other.0[1]) == 0
    }
}

/// The seeds of the hash. They are random for each process, so no text can be made to collide.
static HASHER: LazyLock<(RandomState, Seeds)> = LazyLock::new(|| {
    let state = RandomState::default();
    let seeds = Seeds([state.hash_one(0_u8), state.hash_one(1_u8)]);
    (state, seeds)
});

#[derive(Clone, Copy)]
struct Seeds([u64; 2]);

impl Key {
    /// The key of the first `len` of 16 bytes. The empty word and the long ones get a key that no
    /// slot holds, not even an empty one.
    ///
    /// It has only shifts and masks, so that the compiler can make four keys at once.
    #[inline(always)]
    fn inline([front, back]: [u64; 2], len: usize) -> Self {
        let bits = (len as u64).wrapping_mul(8);
        let lowest = |bits: u64| if bits < 64 { !(u64::MAX << bits) } else { u64::MAX };
        let front = front & lowest(bits);
        let back = if bits > 64 { back & lowest(bits - 64) } else { 0 };
        let unfit = if (1..=LONGEST_INLINE).contains(&len) { 0 } else { u64::MAX };
        Self([front & !unfit, back | (len as u64) << TAG_SHIFT | unfit])
    }

    /// The key to look up a long word with. It equals no stored key: no word lies at its offset.
    fn long(word: &[u8]) -> Self {
        Self([HASHER.0.hash_one(word), u64::MAX])
    }

    fn of(word: &[u8]) -> Self {
        if word.len() > LONGEST_INLINE {
            return Self::long(word);
        }
        let mut bytes = [0; size_of::<Self>()];
        bytes[..word.len()].copy_from_slice(word);
        Self::inline(halves(&bytes), word.len())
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

    /// Multiplies 32 bits by 32, which vectors can do too. The top bits are the least mixed.
    #[inline(always)]
    fn hash_inline(self, Seeds(seeds): Seeds) -> u64 {
        let product = |half: u64| (half >> 32) * (half & u64::from(u32::MAX));
        let sum = product(self.0[0] ^ seeds[0]).wrapping_add(product(self.0[1] ^ seeds[1]));
        sum ^ sum >> 32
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

/// The first 16 of `bytes`.
#[inline(always)]
fn halves(bytes: &[u8]) -> [u64; 2] {
    let eights = bytes.as_chunks().0;
    [u64::from_le_bytes(eights[0]), u64::from_le_bytes(eights[1])]
}

/// What a look-up needs to know of a word, in any table.
#[derive(Clone, Copy, Zeroable)]
pub(crate) struct Probe {
    pub key: Key,
    pub hash: u64,
}

impl Probe {
    /// The probe for a word, which must not be empty.
    pub fn of(word: &[u8]) -> Self {
        Key::of(word).probe()
    }
}

/// How much text is copied at once. A scan seldom covers more.
const WINDOW: usize = 1 << 13;

/// The probes for the words of one scan, with an array for each part so that vectors can fill them.
#[derive(Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Probes {
    fronts: [u64; MOST_WORDS],
    backs: [u64; MOST_WORDS],
    hashes: [u64; MOST_WORDS],
    /// A copy of the text, from which 16 bytes can be loaded at any word without a check.
    window: [u8; WINDOW + size_of::<Key>()],
}

impl Probes {
    pub fn new() -> Box<Self> {
        Box::new(Self::zeroed())
    }

    /// Makes a probe for each word between `edges`, shows `prefetch` each hash, and returns how
    /// many there are.
    ///
    /// The probe of a long word misses in every table. [`Probe::of`] makes the one that finds it.
    #[inline(always)]
    pub fn fill(&mut self, text: &[u8], edges: &[usize], prefetch: impl Fn(u64)) -> usize {
        let words = (edges.len() - 1).min(MOST_WORDS);
        let (starts, ends, seeds) = (&edges[..words], &edges[1..][..words], HASHER.1);
        self.load(text, starts);
        for index in 0..words {
            let len = ends[index] - starts[index];
            let key = Key::inline([self.fronts[index], self.backs[index]], len);
            [self.fronts[index], self.backs[index]] = key.0;
            self.hashes[index] = key.hash_inline(seeds);
        }
        // In fours, to spare the loop's own cost. A stale hash at the end does no harm.
        for four in self.hashes[..words.next_multiple_of(4)].as_chunks::<4>().0 {
            four.iter().for_each(|&hash| prefetch(hash));
        }
        words
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Probe {
        Probe { key: Key([self.fronts[index], self.backs[index]]), hash: self.hashes[index] }
    }

    /// Loads the 16 bytes at each of `starts`, with anything at all for those past the text's end.
    #[inline(always)]
    fn load(&mut self, text: &[u8], mut starts: &[usize]) {
        let (mut fronts, mut backs) = (&mut self.fronts[..], &mut self.backs[..]);
        while let (Some(&first), Some(&last)) = (starts.first(), starts.last()) {
            let fits = |&start: &usize| start - first < WINDOW;
            let words = if fits(&last) { starts.len() } else { starts.partition_point(fits) };
            let copied = &text[first..text.len().min(starts[words - 1] + size_of::<Key>())];
            self.window[..copied.len()].copy_from_slice(copied);
            for ((front, back), start) in fronts.iter_mut().zip(&mut *backs).zip(&starts[..words]) {
                [*front, *back] = halves(&self.window[(start - first) % WINDOW..]);
            }
            (starts, fronts, backs) = (&starts[words..], &mut fronts[words..], &mut backs[words..]);
        }
    }
}
