//! A set of hashes whose size is bounded. It never loses a hash, but a large one may claim to hold
//! a hash that it was not given.

/// A set is a plain list up to this many hashes (16 MiB).
const MOST_LISTED: usize = 1 << 21;
/// A larger set is a Bloom filter of this many words (32 MiB).
const FILTER_WORDS: usize = 1 << 22;

const LIST_TAG: u8 = b'L';
const FILTER_TAG: u8 = b'F';

#[derive(Clone)]
pub(super) enum Hashes {
    /// A list of hashes. Repeats are kept, so that adding needs no search.
    List(Vec<u64>),
    /// A Bloom filter. A hash sets three bits of one word, so that it costs one trip to memory.
    Filter(Vec<u64>),
}

impl Default for Hashes {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

impl Hashes {
    pub fn add(&mut self, hashes: &[u64]) {
        match self {
            Self::List(list) if list.len() + hashes.len() <= MOST_LISTED => list.extend(hashes),
            Self::List(list) => {
                let mut filter = vec![0; FILTER_WORDS];
                set_bits(&mut filter, list);
                set_bits(&mut filter, hashes);
                *self = Self::Filter(filter);
            }
            Self::Filter(filter) => set_bits(filter, hashes),
        }
    }

    pub fn add_all(&mut self, other: &Self) {
        match (&mut *self, other) {
            (_, Self::List(theirs)) => self.add(theirs),
            (Self::List(ours), Self::Filter(theirs)) => {
                let mut filter = theirs.clone();
                set_bits(&mut filter, ours);
                *self = Self::Filter(filter);
            }
            (Self::Filter(ours), Self::Filter(theirs)) => {
                ours.iter_mut().zip(theirs).for_each(|(our, their)| *our |= their);
            }
        }
    }

    /// Makes the set independent of the order in which it was filled, and ready for `contains`.
    pub fn sort(&mut self) {
        if let Self::List(list) = self {
            list.sort_unstable();
        }
    }

    /// Whether the set may hold a hash. It must have been sorted since it was last added to.
    pub fn contains(&self, hash: u64) -> bool {
        match self {
            Self::List(list) => list.binary_search(&hash).is_ok(),
            Self::Filter(filter) => filter[word_of(hash)] & bits_of(hash) == bits_of(hash),
        }
    }

    /// The chance that `contains` is true of a hash that was never added.
    pub fn error_rate(&self) -> f64 {
        let Self::Filter(filter) = self else { return 0.0 };
        let sample = &filter[..1 << 12];
        let chances = sample.iter().map(|word| (f64::from(word.count_ones()) / 64.0).powi(3));
        chances.sum::<f64>() / sample.len() as f64
    }

    /// The stored form: the words in little-endian order, and a byte for the kind of set.
    pub fn stored(&self) -> (&[u8], u8) {
        match self {
            Self::List(list) => (bytemuck::cast_slice(list), LIST_TAG),
            Self::Filter(filter) => (bytemuck::cast_slice(filter), FILTER_TAG),
        }
    }

    pub fn from_stored(bytes: &[u8], tag: u8) -> Option<Self> {
        let (words, []) = bytes.as_chunks() else { return None };
        let read = || words.iter().copied().map(u64::from_le_bytes).collect();
        match tag {
            LIST_TAG if words.len() <= MOST_LISTED => Some(Self::List(read())),
            FILTER_TAG if words.len() == FILTER_WORDS => Some(Self::Filter(read())),
            _ => None,
        }
    }
}

fn set_bits(filter: &mut [u64], hashes: &[u64]) {
    for &hash in hashes {
        filter[word_of(hash)] |= bits_of(hash);
    }
}

fn word_of(hash: u64) -> usize {
    (hash >> 32) as usize % FILTER_WORDS
}

fn bits_of(hash: u64) -> u64 {
    1 << (hash & 63) | 1 << (hash >> 6 & 63) | 1 << (hash >> 12 & 63)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sum_of_lists_that_overflows_is_the_filter_of_all_their_hashes() {
        let mut random = fastrand::Rng::with_seed(1);
        let all: Vec<u64> = (0..3_000_000).map(|_| random.u64(..)).collect();
        let (mut whole, mut sum) = (Hashes::default(), Hashes::default());
        whole.add(&all);
        for part in all.chunks(1_000_000).rev() {
            sum.add_all(&Hashes::List(part.to_vec()));
        }
        assert!(sum.stored() == whole.stored() && sum.stored().1 == FILTER_TAG);
        assert!(all.iter().all(|&hash| sum.contains(hash)));
        let mistakes = (0..2_000_000).filter(|_| sum.contains(random.u64(..))).count();
        let ratio = mistakes as f64 / 2e6 / sum.error_rate();
        assert!((0.7..1.3).contains(&ratio) && sum.error_rate() < 0.001, "{ratio}");
    }
}
