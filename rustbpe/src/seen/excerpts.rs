//! Short stretches of a text, and a sample of them whose size is bounded.
//!
//! The bytes at a place decide whether an excerpt starts there, so two copies of a text have the
//! same excerpts however they are divided into documents. Each place has a *rank*, and one place in
//! about 2^n has a rank of n or more. A sample keeps every excerpt from some rank up, and raises
//! that rank as it grows. So an excerpt of that rank that a sample lacks was never read.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use crate::memory::prefetch;
use crate::split::{bits, starts_character};
use crate::vectors::with_vectors;

/// An excerpt of ASCII has this many bytes besides white space, unless its document ends first.
const FULL_BYTES: usize = 48;
/// No excerpt is shorter. Excerpts that share this many first bytes sort next to each other.
const START_BYTES: usize = 16;
/// An excerpt depends on no more of the text than this, white space included.
const REACH: usize = 256;

const LOWEST_RANK: u32 = 5;
/// Ranks up to this one come from a scan of `SCANNED_BYTES`, and higher ones from a hash.
const SCANNED_RANKS: u32 = 11;
const SCANNED_BYTES: usize = 8;
/// This many places are scanned together.
const BLOCK: usize = 64;
/// This many places are scanned before their excerpts are gathered, which keeps the loop tight.
const STRETCH: usize = 64 * BLOCK;
/// A stored excerpt has its rank in 5 bits, a hash of its start in 27, and one of all of it in 32.
const RANK_SHIFT: u32 = 59;
const HIGHEST_RANK: u32 = 31;
/// The size of the largest sample (16 MiB).
const MOST_EXCERPTS: usize = 1 << 21;

/// Space for the longest excerpt.
type Room = [u8; FULL_BYTES + 2 * START_BYTES];

pub(super) struct Excerpt<'a> {
    /// Where it starts in the text.
    pub at: usize,
    bytes: &'a [u8],
    /// How many bytes it would have if its document went on.
    full_len: usize,
    /// The stored form without the hash of all the bytes.
    start: u64,
}

impl<'a> Excerpt<'a> {
    /// Gathers the excerpt at a place into `room`. None if there is too little text for one.
    fn new(text: &[u8], at: usize, room: &'a mut Room) -> Option<Self> {
        let ahead = text.get(at..text.len().min(at + REACH))?;
        if ahead.len() < START_BYTES || !is_visible(ahead[0]) {
            return None;
        }
        // Most excerpts lie in their first block, and a loop of fixed length is the fastest.
        let (mut len, mut rest) = (0, ahead.iter());
        if let Some((block, after)) = ahead.split_first_chunk::<BLOCK>() {
            for bytes in block.as_chunks::<8>().0 {
                let (free, mut kept) = (&mut room[len..][..8], 0);
                for &byte in bytes {
                    free[kept] = byte;
                    kept += usize::from(is_visible(byte));
                }
                len += kept;
            }
            rest = after.iter();
        }
        let mut gather = |wanted: usize, room: &mut Room| {
            while len < wanted
                && let Some(&byte) = rest.next()
            {
                room[len] = byte;
                len += usize::from(is_visible(byte));
            }
            len.min(wanted)
        };
        gather(START_BYTES, room);
        // Where a letter takes several bytes, so few letters would recur by chance.
        let later_bytes = room[..START_BYTES].iter().filter(|&&byte| !starts_character(byte));
        let full_len = FULL_BYTES + 2 * later_bytes.count();
        let len = gather(full_len, room);
        let bytes = &room[..len];
        let hash = xxh3_64(bytes.get(..START_BYTES)?);
        let [first, second] = sums(ahead).map(u8::trailing_zeros);
        let rank = match (2 * first).min(2 * second + 1) {
            SCANNED_RANKS.. => (SCANNED_RANKS + hash.trailing_zeros()).min(HIGHEST_RANK),
            rank => rank,
        };
        let start = u64::from(rank) << RANK_SHIFT | hash >> 37 << 32;
        Some(Self { at, bytes, full_len, start }).filter(|each| bytes.len() >= each.shortest())
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() == self.full_len
    }

    /// Whether it lies within `text`, and any copy of that has it too, whatever its line ends.
    pub fn is_firm(&self, text: &[u8]) -> bool {
        let ahead = &text[self.at..];
        ahead.iter().filter(|&&byte| is_visible(byte)).nth(self.full_len - 1).is_some()
            && !ahead[..SCANNED_BYTES].iter().any(|byte| b"\r\n".contains(byte))
    }

    pub fn stored(&self) -> u64 {
        self.stored_if_cut_to(self.bytes.len())
    }

    /// The fewest bytes to which the end of a document may cut it.
    fn shortest(&self) -> usize {
        self.full_len / (FULL_BYTES / START_BYTES)
    }

    fn stored_if_cut_to(&self, len: usize) -> u64 {
        self.start | xxh3_64(&self.bytes[..len]) >> 32
    }
}

/// Finds the excerpts of the documents in a buffer. One scan serves several short documents.
pub(super) struct Finder<'a> {
    buffer: &'a [u8],
    /// Excerpts of a lower rank are passed over. It may be raised at any time.
    pub rank: u32,
    /// The part of the buffer that was scanned last.
    scanned: Range<usize>,
    /// The places in it that may have the rank.
    places: Vec<usize>,
}

impl<'a> Finder<'a> {
    pub fn new(buffer: &'a [u8], rank: u32) -> Self {
        Self { buffer, rank, scanned: 0..0, places: Vec::new() }
    }

    /// Visits in order the excerpts that start within `starts`, in a document that ends at `end`.
    pub fn for_each(&mut self, starts: Range<usize>, end: usize, mut visit: impl FnMut(Excerpt)) {
        let mut from = starts.start;
        while from < starts.end {
            if !self.scanned.contains(&from) {
                self.scan(from);
            }
            for &at in self.places.iter().skip_while(|&&at| at < from) {
                if at >= starts.end {
                    break;
                }
                if let Some(excerpt) = Excerpt::new(&self.buffer[..end], at, &mut [0; _])
                    && rank_of(excerpt.start) >= self.rank
                {
                    visit(excerpt);
                }
            }
            from = self.scanned.end;
        }
    }

    fn scan(&mut self, from: usize) {
        self.scanned = from..self.buffer.len().min(from + STRETCH);
        self.places.clear();
        let mut text = &self.buffer[from..];
        let padded;
        if text.len() < STRETCH + SCANNED_BYTES {
            padded = [text, &[0; STRETCH + SCANNED_BYTES][text.len()..]].concat();
            text = &padded;
        }
        let (places, rank) = (&mut self.places, self.rank.min(SCANNED_RANKS));
        with_vectors(
            #[inline(always)]
            move || {
                let masks = [(1 << rank.div_ceil(2)) - 1, (1 << (rank / 2)) - 1];
                let text = &text[..STRETCH + SCANNED_BYTES];
                // Few blocks have a place, so they are first picked out without any branch.
                let blocks = (0..STRETCH / BLOCK).fold(0, |blocks, index| {
                    let block = &text[index * BLOCK..][..BLOCK + SCANNED_BYTES];
                    prefetch(block.as_ptr().wrapping_add(STRETCH));
                    let any = (0..BLOCK).fold(false, |any, at| any | (test(masks, block, at) == 0));
                    blocks | u64::from(any) << index
                });
                for start in bits(blocks).map(|index| index * BLOCK) {
                    let block = &text[start..][..BLOCK + SCANNED_BYTES];
                    let tests = std::array::from_fn(|at| test(masks, block, at));
                    places.extend(bits(zeros(tests)).map(|at| from + start + at));
                }
            },
        );
    }
}

/// Two sums whose low bits vary evenly in any script. A run of one byte cannot make both end in 00.
#[inline(always)]
fn sums(bytes: &[u8]) -> [u8; 2] {
    let sum = |a: usize, b: usize, c: usize| bytes[a].wrapping_add(bytes[b]).wrapping_add(bytes[c]);
    [sum(0, 2, 7) ^ 13, sum(1, 5, 6) ^ 22]
}

/// Zero if the sums at a place have none of the `masks`' bits. Loops over this use vectors.
#[inline(always)]
fn test(masks: [u8; 2], text: &[u8], at: usize) -> u8 {
    let [first, second] = sums(&text[at..]);
    (first & masks[0]) | (second & masks[1])
}

/// A bit for each of `tests`, which is set if it is zero.
#[inline(always)]
fn zeros(tests: [u8; BLOCK]) -> u64 {
    // No test is above 0x7F, so adding 0x7F sets the top bit of all but the zeros. The product then
    // collects the eight top bits in one byte.
    let top_bits = |word: u64| !(word + 0x7F7F_7F7F_7F7F_7F7F) & 0x8080_8080_8080_8080;
    let words = tests.as_chunks().0.iter().map(|&word| top_bits(u64::from_le_bytes(word)));
    words.rfold(0, |zeros, word| zeros << 8 | word.wrapping_mul(0x0002_0408_1020_4081) >> 56)
}

fn is_visible(byte: u8) -> bool {
    byte > b' '
}

fn rank_of(stored: u64) -> u32 {
    (stored >> RANK_SHIFT) as u32
}

/// All the excerpts of some text that have at least a rank: the lowest at which they fit.
pub(super) struct Sample {
    rank: u32,
    /// Repeats are kept, so that adding needs no search, and boilerplate can be told from the rest.
    excerpts: Vec<u64>,
}

impl Default for Sample {
    fn default() -> Self {
        Self { rank: LOWEST_RANK, excerpts: Vec::new() }
    }
}

impl Sample {
    pub fn rank(&self) -> u32 {
        self.rank
    }

    /// Adds stored excerpts, which must have been chosen by this sample's rank or a lower one.
    pub fn add(&mut self, excerpts: &[u64]) {
        self.excerpts.extend(excerpts.iter().filter(|&&each| rank_of(each) >= self.rank));
        self.thin();
    }

    pub fn add_all(&mut self, other: &Self) {
        self.raise_rank(other.rank.max(self.rank));
        self.add(&other.excerpts);
    }

    /// The room doubles with each rank, so four times the text has its excerpts twice as far apart.
    /// That keeps the time for hashing small beside the time for training, at every size.
    fn thin(&mut self) {
        while self.excerpts.len() > MOST_EXCERPTS.min(512 << self.rank) {
            self.raise_rank(self.rank + 1);
        }
    }

    fn raise_rank(&mut self, rank: u32) {
        self.rank = rank;
        self.excerpts.retain(|&each| rank_of(each) >= rank);
    }

    /// Makes the sample independent of the order in which it was filled, and ready for `times`.
    pub fn sort(&mut self) {
        self.excerpts.sort_unstable();
    }

    /// How often the text had this excerpt, or a document that ended part of the way through it.
    pub fn times(&self, excerpt: &Excerpt) -> usize {
        let alike = within(&self.excerpts, excerpt.start, excerpt.start | u64::from(u32::MAX));
        if alike.is_empty() {
            return 0;
        }
        let forms = (excerpt.shortest()..=excerpt.bytes.len()).map(|n| excerpt.stored_if_cut_to(n));
        forms.map(|stored| within(alike, stored, stored).len()).sum()
    }

    /// How often the text had each of its excerpts, on average. The sample must be sorted.
    pub fn mean_times(&self) -> f64 {
        self.excerpts.len() as f64 / self.excerpts.chunk_by(u64::eq).count().max(1) as f64
    }

    /// The stored form: the excerpts in little-endian order, and the rank.
    pub fn stored(&self) -> (&[u8], u8) {
        (bytemuck::cast_slice(&self.excerpts), self.rank as u8)
    }

    pub fn from_stored(bytes: &[u8], rank: u8) -> Option<Self> {
        let (words, rest) = bytes.as_chunks();
        let excerpts = words.iter().copied().map(u64::from_le_bytes).collect();
        let is_sound = rest.is_empty() && (LOWEST_RANK..=HIGHEST_RANK + 1).contains(&rank.into());
        is_sound.then_some(Self { rank: rank.into(), excerpts })
    }
}

/// The part of a sorted list from `lowest` to `highest`, inclusive.
fn within(sorted: &[u64], lowest: u64, highest: u64) -> &[u64] {
    let later = &sorted[sorted.partition_point(|&each| each < lowest)..];
    &later[..later.partition_point(|&each| each <= highest)]
}
