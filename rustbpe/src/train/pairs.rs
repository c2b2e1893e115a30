//! The pairs that could still win, with the most frequent first.
//!
//! They are divided into partitions, so that each thread can bring one up to date.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use super::Merge;
use super::corpus::Place;
use crate::Pair;

/// Every partition reads all the changes that a merge makes, so more than this gain nothing.
const MOST_PARTITIONS: usize = 4;

/// How many of its best pairs a partition checks ahead of time, in parallel with the others.
const CHECKED_AHEAD: usize = 48;

pub(super) struct Pairs {
    pub partitions: Vec<Partition>,
}

#[repr(align(128))] // so that two threads never write to one cache line
pub(super) struct Partition {
    /// A pair below this count is forgotten.
    pub floor: u64,
    index: u32,
    /// The number of partitions, which is a power of two, less one.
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
        let mask = (1 << rayon::current_num_threads().min(MOST_PARTITIONS).ilog2()) - 1;
        let partition = |index| Partition {
            floor,
            index,
            mask,
            tracked: HashMap::default(),
            queue: BinaryHeap::new(),
            front: BinaryHeap::new(),
            waiting: vec![Vec::new(); band(u64::MAX) + 1],
            losses: Vec::new(),
        };
        Self { partitions: (0..=mask).map(partition).collect() }
    }

    pub fn insert(&mut self, pair: Pair, count: u64, places: Box<[Place]>) {
        self.partition_of(pair).insert(pair, count, places);
    }

    pub fn most_frequent(&mut self) -> Option<Merge> {
        let (frequency, Reverse(pair)) =
            self.partitions.iter_mut().filter_map(Partition::best).max()?;
        Some(Merge { pair, frequency })
    }

    /// Removes what [`most_frequent`](Self::most_frequent) has just returned, and gives its places.
    pub fn pop(&mut self, pair: Pair) -> Box<[Place]> {
        let partition = self.partition_of(pair);
        partition.front.pop();
        partition.tracked.remove(&pair).map(|tracked| tracked.places).unwrap_or_default()
    }

    fn partition_of(&mut self, pair: Pair) -> &mut Partition {
        let index = partition_index(pair, self.partitions[0].mask);
        &mut self.partitions[index as usize]
    }
}

#[inline]
fn partition_index((left, right): Pair, mask: u32) -> u32 {
    (left ^ right) & mask
}

/// Rises with the count, in eight steps for each doubling: the top bits of a float.
fn band(count: u64) -> usize {
    ((count as f32).to_bits() >> 20) as usize
}

impl Partition {
    #[inline]
    pub fn owns(&self, pair: Pair) -> bool {
        partition_index(pair, self.mask) == self.index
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

    /// Notes that a pair's count is to fall, if the pair is this partition's.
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
