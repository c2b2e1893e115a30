//! The pairs that could still win, with the most frequent first.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::Merge;
use super::corpus::Place;
use crate::Pair;

pub(super) struct Pairs {
    /// A pair below this count is forgotten.
    pub floor: u64,
    tracked: HashMap<Pair, Tracked>,
    /// Each pair under a count that it once had. A count that has fallen is mended on reaching
    /// the top.
    queue: BinaryHeap<(u64, Reverse<Pair>)>,
}

struct Tracked {
    count: u64,
    /// Ascending. Places where the pair no longer stands are left in.
    places: Box<[Place]>,
}

impl Pairs {
    pub fn new(floor: u64) -> Self {
        Self { floor, tracked: HashMap::default(), queue: BinaryHeap::new() }
    }

    pub fn insert(&mut self, pair: Pair, count: u64, places: Box<[Place]>) {
        self.tracked.insert(pair, Tracked { count, places });
        self.queue.push((count, Reverse(pair)));
    }

    #[inline]
    pub fn subtract(&mut self, pair: Pair, amount: u64) {
        if let Some(tracked) = self.tracked.get_mut(&pair) {
            tracked.count -= amount;
            if tracked.count < self.floor {
                self.tracked.remove(&pair);
            }
        }
    }

    pub fn pop_most_frequent(&mut self) -> Option<(Merge, Box<[Place]>)> {
        loop {
            let (queued, Reverse(pair)) = self.queue.pop()?;
            let Entry::Occupied(entry) = self.tracked.entry(pair) else { continue };
            let frequency = entry.get().count;
            if frequency == queued {
                return Some((Merge { pair, frequency }, entry.remove().places));
            }
            self.queue.push((frequency, Reverse(pair)));
        }
    }
}
