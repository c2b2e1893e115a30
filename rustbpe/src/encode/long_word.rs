//! Merges a word of any length in close to linear time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::merges::{Merges, NO_RANK, Rank};
use crate::memory::prefetch;
use crate::{NO_TOKEN, Result, Stop, TokenId};

/// Past this many symbols a heap of them all falls out of the cache, so candidates wait in one
/// list for each rank instead.
const LONGEST_IN_HEAP: usize = 1 << 15;

/// Working memory for encoding words.
#[derive(Default)]
pub(crate) struct Scratch {
    /// The candidates up to `Word::turn`, each as its rank and then its index.
    heap: BinaryHeap<Reverse<u64>>,
    links: Vec<Link>,
}

#[derive(Clone, Copy)]
struct Link {
    previous: u32,
    next: u32,
}

struct Word<'a> {
    merges: &'a Merges,
    /// The word's symbols. One that a merge has absorbed becomes [`NO_TOKEN`].
    symbols: &'a mut [TokenId],
    scratch: &'a mut Scratch,
    /// The highest rank whose merges are being applied.
    turn: Rank,
    /// For each later rank, where its pair stands or once stood.
    waiting: Vec<Vec<u32>>,
}

/// Merges `symbols` in place, and returns how many are left at its start.
pub(super) fn merge(
    merges: &Merges,
    symbols: &mut [TokenId],
    scratch: &mut Scratch,
    stop: &Stop,
) -> Result<usize> {
    let len = symbols.len() as u32;
    let turn = if symbols.len() > LONGEST_IN_HEAP { 0 } else { NO_RANK };
    scratch.heap.clear();
    scratch.links.clear();
    scratch.links.extend((0..len).map(|at| Link { previous: at.wrapping_sub(1), next: at + 1 }));

    let mut word = Word { merges, symbols, scratch, turn, waiting: Vec::new() };
    (0..len).for_each(|at| word.propose(at));
    word.drain_heap(stop)?;
    while let Some(mut places) = word.waiting.get_mut(word.turn as usize).map(std::mem::take) {
        places.sort(); // a few ascending runs
        for (index, &at) in places.iter().enumerate() {
            word.request(places.get(index + 8).copied().unwrap_or(at));
            word.apply(word.turn, at);
            // In a foreign vocabulary, a merge can make way for one of a lower rank.
            word.drain_heap(stop)?;
        }
        word.turn += 1;
    }
    let kept = word.close_up();
    scratch.links.shrink_to(LONGEST_IN_HEAP);
    Ok(kept)
}

impl Word<'_> {
    /// The rank of the symbol at `at` with the next one.
    fn rank_at(&self, at: u32) -> Option<Rank> {
        let next = self.scratch.links.get(at as usize)?.next;
        let rank =
            self.merges.first_rank(self.symbols[at as usize], *self.symbols.get(next as usize)?);
        (rank != NO_RANK).then_some(rank)
    }

    fn propose(&mut self, at: u32) {
        let Some(rank) = self.rank_at(at) else { return };
        if rank <= self.turn {
            return self.scratch.heap.push(Reverse(u64::from(rank) << 32 | u64::from(at)));
        }
        if self.waiting.len() <= rank as usize {
            self.waiting.resize_with(rank as usize + 1, Vec::new);
        }
        self.waiting[rank as usize].push(at);
    }

    fn drain_heap(&mut self, stop: &Stop) -> Result<()> {
        stop.check()?;
        while let Some(Reverse(best)) = self.scratch.heap.pop() {
            self.apply((best >> 32) as Rank, best as u32);
        }
        Ok(())
    }

    /// Applies a candidate merge, unless an earlier merge has changed its pair.
    fn apply(&mut self, rank: Rank, at: u32) {
        if self.rank_at(at) != Some(rank) {
            return;
        }
        let links = &mut self.scratch.links;
        let Link { previous, next: absorbed } = links[at as usize];
        let next = links[absorbed as usize].next;
        (self.symbols[at as usize], self.symbols[absorbed as usize]) =
            (self.merges.made_by(rank), NO_TOKEN);
        links[at as usize].next = next;
        if let Some(link) = links.get_mut(next as usize) {
            link.previous = at;
        }
        self.propose(previous);
        self.propose(at);
    }

    fn request(&self, at: u32) {
        prefetch(self.symbols.as_ptr().wrapping_add(at as usize));
        prefetch(self.scratch.links.as_ptr().wrapping_add(at as usize));
    }

    fn close_up(self) -> usize {
        let (mut at, mut kept) = (0, 0);
        while let Some(link) = self.scratch.links.get(at) {
            self.symbols[kept] = self.symbols[at];
            (at, kept) = (link.next as usize, kept + 1);
        }
        kept
    }
}
