//! The pairs that could still win, with the most frequent first.
//!
//! They are divided into shards, so that each thread can bring one up to date.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use super::Merge;
use super::corpus::Place;
use crate::Pair;

/// Every shard reads all the changes that a merge makes, so more than this gain nothing.
const MOST_SHARDS: usize = 4;

/// How many of its best pairs a shard checks ahead of time, while the threads work side by side.
const CHECKED_AHEAD: usize = 48;

pub(super) struct Pairs {
    pub shards: Vec<Shard>,
}

#[repr(align(128))] // so that two threads never write to one cache line
pub(super) struct Shard {
    /// A pair below this count is forgotten.
    pub floor: u64,
    index: u32,
    /// The number of shards, which is a power of two, less one.
    mask: u32,
    tracked: HashMap<Pair, Tracked>,
    /// Each pair under a count that it once had. A count that has fallen is mended on reaching
    /// the top.
    queue: BinaryHeap<Rank>,
    /// Pairs that have reached the top of `queue` with the right count, and were moved here.
    front: BinaryHeap<Rank>,
    /// The pairs too rare for `queue` as yet, by their [`band`]. Most never get there, and a
    /// small heap stays in the cache.
    waiting: Vec<Vec<Pair>>,
    /// What the round under way takes from each pair.
    losses: Vec<(Pair, u64)>,
}

/// The greatest wins.
type Rank = (u64, Reverse<Pair>);

struct Tracked {
    count: u64,
    /// Ascending. Places where the pair no longer stands are left in.
    places: Box<[Place]>,
}

impl Pairs {
    pub fn new(floor: u64) -> Self {
        let mask = (1 << rayon::current_num_threads().min(MOST_SHARDS).ilog2()) - 1;
        let shard = |index| Shard {
            floor,
            index,
            mask,
            tracked: HashMap::default(),
            queue: BinaryHeap::new(),
            front: BinaryHeap::new(),
            waiting: vec![Vec::new(); band(u64::MAX) + 1],
            losses: Vec::new(),
        };
        Self { shards: (0..=mask).map(shard).collect() }
    }

    pub fn insert(&mut self, pair: Pair, count: u64, places: Box<[Place]>) {
        self.shard_of(pair).insert(pair, count, places);
    }

    pub fn most_frequent(&mut self) -> Option<Merge> {
        let (frequency, Reverse(pair)) = self.shards.iter_mut().filter_map(Shard::best).max()?;
        Some(Merge { pair, frequency })
    }

    /// Removes what [`most_frequent`](Self::most_frequent) has just returned, and gives its places.
    pub fn pop(&mut self, pair: Pair) -> Box<[Place]> {
        let shard = self.shard_of(pair);
        shard.front.pop();
        shard.tracked.remove(&pair).map(|tracked| tracked.places).unwrap_or_default()
    }

    fn shard_of(&mut self, pair: Pair) -> &mut Shard {
        let index = shard_index(pair, self.shards[0].mask);
        &mut self.shards[index as usize]
    }
}

#[inline]
fn shard_index((left, right): Pair, mask: u32) -> u32 {
    (left ^ right) & mask
}

/// Rises with the count, in eight steps for each doubling: the top bits of a float.
fn band(count: u64) -> usize {
    ((count as f32).to_bits() >> 20) as usize
}

impl Shard {
    #[inline]
    pub fn owns(&self, pair: Pair) -> bool {
        shard_index(pair, self.mask) == self.index
    }

    pub fn insert(&mut self, pair: Pair, count: u64, places: Box<[Place]>) {
        self.tracked.insert(pair, Tracked { count, places });
        self.enqueue(pair, count);
    }

    fn enqueue(&mut self, pair: Pair, count: u64) {
        match self.waiting.get_mut(band(count)) {
            Some(waiting) => waiting.push(pair),
            None => self.queue.push((count, Reverse(pair))),
        }
    }

    /// Notes that a pair's count is to fall, if the pair is this shard's.
    #[inline]
    pub fn note_loss(&mut self, pair: Pair, amount: u64) {
        // Whose it is would be a coin toss to the branch predictor.
        let kept = self.losses.len() + usize::from(self.owns(pair));
        self.losses.push((pair, amount));
        self.losses.truncate(kept);
    }

    /// Lowers the counts in one short loop, so that their trips to memory overlap.
    pub fn apply_losses(&mut self) {
        for (pair, amount) in self.losses.drain(..) {
            if let Some(tracked) = self.tracked.get_mut(&pair) {
                tracked.count -= amount;
                if tracked.count < self.floor {
                    self.tracked.remove(&pair);
                }
            }
        }
    }

    /// Does now the mending that choosing the next merges would otherwise do on one thread.
    pub fn check_ahead(&mut self) {
        while self.front.len() < CHECKED_AHEAD && self.advance() {}
    }

    /// The best pair, which is left at the top of `front`.
    fn best(&mut self) -> Option<Rank> {
        loop {
            let front = self.front.peek().copied();
            let Some((queued, Reverse(pair))) =
                front.filter(|_| front.as_ref() > self.queue.peek())
            else {
                self.advance().then_some(())?;
                continue;
            };
            let count = self.count(pair);
            if count == Some(queued) {
                return front;
            }
            self.front.pop();
            count.into_iter().for_each(|count| self.enqueue(pair, count));
        }
    }

    /// Mends the top of `queue`, or moves it to `front`, or lets the next band into `queue`.
    /// False if no pair is left for any of these.
    fn advance(&mut self) -> bool {
        if let Some((queued, Reverse(pair))) = self.queue.pop() {
            match self.count(pair) {
                Some(count) if count == queued => self.front.push((count, Reverse(pair))),
                Some(count) => self.enqueue(pair, count),
                None => {}
            }
            return true;
        }
        let Some(band) = self.waiting.pop() else { return false };
        for pair in band {
            self.count(pair).into_iter().for_each(|count| self.enqueue(pair, count));
        }
        true
    }

    fn count(&self, pair: Pair) -> Option<u64> {
        Some(self.tracked.get(&pair)?.count)
    }
}
