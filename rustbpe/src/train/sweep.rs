//! One merge: rewrites the pair wherever it stands, and brings the other pairs up to date.
//!
//! Replacing `a b` by `n` in `x a b y` takes from `(x, a)` and `(b, y)` what it gives to `(x, n)`
//! and `(n, y)`. So the changes are summed by neighbour in plain arrays, and the table of pairs is
//! touched once for each distinct neighbour. A new pair holds the newest token, so all its places
//! are found in this one sweep, in order.

use rayon::prelude::*;

use super::corpus::{Corpus, Place, Weights};
use super::pairs::Pairs;
use super::tokens::Tokens;
use crate::memory::prefetch;
use crate::{NO_TOKEN, Pair, TokenId};

/// With fewer places than this, waking other threads costs more than it saves.
const FEWEST_FOR_THREADS: usize = 4096;

/// How many places ahead the slots are requested from memory.
const LOOKAHEAD: usize = 16;

pub(super) struct Sweeper {
    lanes: Vec<Lane>,
    /// The first slot of each lane.
    starts: Vec<usize>,
}

/// What one thread found: the tokens before the merged pairs, and those after.
#[derive(Default)]
struct Lane {
    sides: [Neighbours; 2],
}

const BEFORE: usize = 0;
const AFTER: usize = 1;

struct Sweep<'a> {
    pair: Pair,
    merged: TokenId,
    tokens: &'a Tokens,
    weights: &'a Weights,
}

impl Sweeper {
    pub fn new(corpus: &Corpus) -> Self {
        let starts: Vec<_> =
            corpus.lanes(rayon::current_num_threads()).map(|lane| lane[0].start).collect();
        Self { lanes: starts.iter().map(|_| Lane::default()).collect(), starts }
    }

    pub fn merge(&mut self, corpus: &mut Corpus, pairs: &mut Pairs, pair: Pair, places: &[Place]) {
        let merged = corpus.tokens.add(pair);
        let sweep = Sweep { pair, merged, tokens: &corpus.tokens, weights: &corpus.weights };
        if places.len() < FEWEST_FOR_THREADS || self.lanes.len() == 1 {
            sweep.rewrite(&mut corpus.slots, 0, places, &mut self.lanes[0]);
            return sweep.settle(&mut self.lanes[..1], pairs);
        }
        let (mut slots, mut places, mut tasks) = (&mut *corpus.slots, places, Vec::new());
        for (lane, &start) in self.lanes.iter_mut().zip(&self.starts).rev() {
            let (its_slots, its_places);
            (slots, its_slots) = slots.split_at_mut(start);
            (places, its_places) =
                places.split_at(places.partition_point(|&at| (at as usize) < start));
            tasks.push((its_slots, start, its_places, lane));
        }
        tasks
            .into_par_iter()
            .for_each(|(slots, start, places, lane)| sweep.rewrite(slots, start, places, lane));
        sweep.settle(&mut self.lanes, pairs);
    }
}

impl Sweep<'_> {
    /// Merges at `places`, in `slots` that begin at place `start`.
    fn rewrite(&self, slots: &mut [TokenId], start: usize, places: &[Place], lane: &mut Lane) {
        let (spans, (left, right)) = (&self.tokens.spans[..], self.pair);
        let (left_span, span) =
            (spans[left as usize] as usize, spans[self.merged as usize] as usize);
        let [before, after] = &mut lane.sides;
        before.begin(spans.len());
        after.begin(spans.len());
        let mut weight_at = self.weights.ascending();

        let base = slots.as_ptr().wrapping_sub(start);
        // The two neighbours are often on different cache lines.
        let request = |&place: &Place| {
            prefetch(base.wrapping_add(place as usize - 1));
            prefetch(base.wrapping_add(place as usize + span));
        };
        places.iter().take(LOOKAHEAD).for_each(request);
        for (index, &place) in places.iter().enumerate() {
            places.get(index + LOOKAHEAD).map(request);
            let at = place as usize - start;
            // Going left to right, this also passes over the second `aa` of `aaa`.
            if slots[at] != left || slots[at + left_span] != right {
                continue;
            }
            slots[at + left_span] = NO_TOKEN;
            slots[at] = self.merged;
            slots[at + span - 1] = self.merged;

            let weight = weight_at(place);
            let (previous, next) = (slots[at - 1], slots[at + span]);
            if previous != NO_TOKEN {
                before.add(previous, weight, place - spans[previous as usize]);
            }
            if next != NO_TOKEN {
                after.add(next, weight, place);
            }
        }
        before.group();
        after.group();
    }

    fn settle(&self, lanes: &mut [Lane], pairs: &mut Pairs) {
        let ((left, right), merged) = (self.pair, self.merged);
        // In `abab`, the first merge is counted as making `(n, a)`, which the second unmakes.
        let doubled: u64 =
            lanes.iter().map(|lane| lane.sides[BEFORE].tallies[merged as usize].weight).sum();
        for side in [BEFORE, AFTER] {
            for first in 0..lanes.len() {
                while let Some(neighbour) = lanes[first].sides[side].seen.pop() {
                    let found = || lanes[first..].iter().map(|lane| &lane.sides[side]);
                    let weight: u64 =
                        found().map(|each| each.tallies[neighbour as usize].weight).sum();
                    if weight == 0 {
                        continue; // an earlier lane saw it too
                    }
                    let (lost, made, count) = match side {
                        BEFORE => ((neighbour, left), (neighbour, merged), weight),
                        _ if neighbour == left => ((right, left), (merged, left), weight - doubled),
                        _ => ((right, neighbour), (merged, neighbour), weight),
                    };
                    if neighbour != merged {
                        pairs.subtract(lost, weight);
                    }
                    if count >= pairs.floor && self.tokens.may_merge(made) {
                        let mut places = Vec::with_capacity(
                            found().map(|each| each.places(neighbour).len()).sum(),
                        );
                        found().for_each(|each| places.extend_from_slice(each.places(neighbour)));
                        pairs.insert(made, count, places.into());
                    }
                    for lane in &mut lanes[first..] {
                        lane.sides[side].tallies[neighbour as usize] = Tally::default();
                    }
                }
            }
        }
    }
}

/// The tokens on one side of the merged pairs, and the places of the new pairs that they form.
#[derive(Default)]
struct Neighbours {
    /// By id; all zero between merges.
    tallies: Vec<Tally>,
    seen: Vec<TokenId>,
    sightings: Vec<(TokenId, Place)>,
    grouped: Vec<Place>,
}

#[derive(Clone, Copy, Default)]
struct Tally {
    weight: u64,
    len: u32,
    /// Where its places end in `grouped`.
    end: u32,
}

impl Neighbours {
    fn begin(&mut self, ids: usize) {
        self.tallies.resize(ids, Tally::default());
        self.sightings.clear();
    }

    #[inline(always)]
    fn add(&mut self, neighbour: TokenId, weight: u64, place: Place) {
        let tally = &mut self.tallies[neighbour as usize];
        if tally.len == 0 {
            self.seen.push(neighbour);
        }
        tally.weight += weight;
        tally.len += 1;
        self.sightings.push((neighbour, place));
    }

    /// A counting sort of the places by neighbour.
    fn group(&mut self) {
        let mut len = 0;
        for &neighbour in &self.seen {
            let tally = &mut self.tallies[neighbour as usize];
            tally.end = len;
            len += tally.len;
        }
        self.grouped.resize(len as usize, 0);
        for &(neighbour, place) in &self.sightings {
            let tally = &mut self.tallies[neighbour as usize];
            self.grouped[tally.end as usize] = place;
            tally.end += 1;
        }
    }

    fn places(&self, neighbour: TokenId) -> &[Place] {
        let Tally { len, end, .. } = self.tallies[neighbour as usize];
        &self.grouped[(end - len) as usize..end as usize]
    }
}
