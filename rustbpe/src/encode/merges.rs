//! Applies merges to one word: always the pair with the lowest id, and of equals the leftmost.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;

use crate::{NO_TOKEN, Pair, Result, Stop, TokenId};

/// Up to this many symbols, scanning for the best pair beats a heap.
const LONGEST_SCANNED: usize = 48;

/// The token that each pair merges into.
pub(super) struct Merges {
    /// For ids below 256, which are most look-ups in a byte-level vocabulary.
    small: Vec<TokenId>,
    others: HashMap<Pair, TokenId>,
}

/// Working memory for encoding words.
#[derive(Default)]
pub(crate) struct Scratch {
    heap: BinaryHeap<Reverse<u64>>,
    links: Vec<Link>,
}

#[derive(Clone, Copy)]
struct Link {
    previous: u32,
    next: u32,
}

impl Merges {
    pub fn new() -> Self {
        Self { small: vec![NO_TOKEN; 1 << 16], others: HashMap::default() }
    }

    pub fn insert(&mut self, pair: Pair, merged: TokenId) {
        if (pair.0 | pair.1) < 256 {
            self.small[(pair.0 << 8 | pair.1) as usize] = merged;
        } else {
            self.others.insert(pair, merged);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (TokenId, Pair)> {
        let small =
            (0..).zip(&self.small).map(|(index, &merged)| (merged, (index >> 8, index & 0xFF)));
        let others = self.others.iter().map(|(&pair, &merged)| (merged, pair));
        small.filter(|&(merged, _)| merged != NO_TOKEN).chain(others)
    }

    /// The merged token, or [`NO_TOKEN`], which ranks after every real one.
    #[inline(always)]
    fn get(&self, left: TokenId, right: TokenId) -> TokenId {
        if (left | right) < 256 {
            self.small[(left << 8 | right) as usize]
        } else {
            self.others.get(&(left, right)).copied().unwrap_or(NO_TOKEN)
        }
    }

    /// Merges `symbols` in place, and returns how many are left at its start.
    pub fn apply(
        &self,
        symbols: &mut [TokenId],
        scratch: &mut Scratch,
        stop: &Stop,
    ) -> Result<usize> {
        match symbols.len() {
            0..2 => Ok(symbols.len()),
            2..=16 => Ok(self.apply_by_scanning::<16>(symbols)),
            17..=LONGEST_SCANNED => Ok(self.apply_by_scanning::<LONGEST_SCANNED>(symbols)),
            _ => self.apply_with_heap(symbols, scratch, stop),
        }
    }

    fn apply_by_scanning<const MOST: usize>(&self, symbols: &mut [TokenId]) -> usize {
        // A candidate is its merged id and then its index, so the minimum is the one to apply.
        // Ids are below 2^23, and signed numbers compare fastest.
        const NONE: i32 = i32::MAX & !0xFF;
        let candidate =
            |left, right, at: usize| (self.get(left, right) << 9 >> 1).cast_signed() | at as i32;
        let mut candidates = [NONE; MOST];
        for at in 0..symbols.len() - 1 {
            candidates[at] = candidate(symbols[at], symbols[at + 1], at);
        }
        let mut alive = (1_u64 << symbols.len()) - 1;
        loop {
            let best = candidates.iter().fold(NONE, |best, &each| best.min(each));
            if best == NONE {
                break;
            }
            let (merged, at) = ((best >> 8).cast_unsigned(), best as usize & 0xFF);
            let after = |alive: u64| at + 1 + (alive >> (at + 1)).trailing_zeros() as usize;
            let absorbed = after(alive);
            alive ^= 1 << absorbed;
            symbols[at] = merged;
            candidates[absorbed] = NONE;
            candidates[at] =
                symbols.get(after(alive)).map_or(NONE, |&next| candidate(merged, next, at));
            if let Some(previous) =
                (alive & ((1 << at) - 1)).checked_ilog2().map(|bit| bit as usize)
            {
                candidates[previous] = candidate(symbols[previous], merged, previous);
            }
        }
        let len = alive.count_ones() as usize;
        for at in 0..len {
            symbols[at] = symbols[alive.trailing_zeros() as usize];
            alive &= alive - 1;
        }
        len
    }

    fn apply_with_heap(
        &self,
        symbols: &mut [TokenId],
        scratch: &mut Scratch,
        stop: &Stop,
    ) -> Result<usize> {
        let Scratch { heap, links } = scratch;
        let len = symbols.len() as u32;
        links.clear();
        links.extend((0..len).map(|at| Link { previous: at.wrapping_sub(1), next: at + 1 }));
        let candidate = |symbols: &[TokenId], at: u32, next: u32| {
            let merged = self.get(*symbols.get(at as usize)?, *symbols.get(next as usize)?);
            (merged != NO_TOKEN).then_some(Reverse(u64::from(merged) << 32 | u64::from(at)))
        };
        heap.clear();
        heap.extend((0..len).filter_map(|at| candidate(symbols, at, at + 1)));

        while let Some(best) = heap.pop() {
            stop.check()?;
            let (merged, at) = ((best.0 >> 32) as TokenId, best.0 as u32);
            let Link { previous, next: absorbed } = links[at as usize];
            if symbols[at as usize] == NO_TOKEN || candidate(symbols, at, absorbed) != Some(best) {
                continue;
            }
            let next = links[absorbed as usize].next;
            (symbols[at as usize], symbols[absorbed as usize]) = (merged, NO_TOKEN);
            links[at as usize].next = next;
            if let Some(link) = links.get_mut(next as usize) {
                link.previous = at;
            }
            heap.extend(candidate(symbols, previous, at));
            heap.extend(candidate(symbols, at, next));
        }

        let (mut at, mut kept) = (0, 0);
        while at < len {
            symbols[kept] = symbols[at as usize];
            (at, kept) = (links[at as usize].next, kept + 1);
        }
        Ok(kept)
    }
}
