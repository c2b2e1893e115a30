//! One round of merges: rewrites each pair wherever it stands, then brings the others up to date.
//!
//! Replacing `a b` by `n` in `x a b y` takes from `(x, a)` and `(b, y)` what it gives to `(x, n)`
//! and `(n, y)`. So the changes are summed by neighbour in plain arrays, and the table of pairs is
//! touched once for each distinct neighbour. A new pair holds the newest token, so all its places
//! are found in this one sweep, in order.
//!
//! For the rewriting each thread has a lane of the slots, and for the updating a partition of the
//! pairs ([`super::settle`]).

use rayon::prelude::*;

use super::corpus::{Corpus, Weights};
use super::neighbours::Neighbours;
use super::pairs::Pairs;
use super::round::Chosen;
use super::settle::Settler;
use super::tokens::Tokens;
use crate::memory::prefetch;
use crate::{NO_TOKEN, TokenId};

/// With fewer places than this in a round, waking other threads costs more than it saves.
const FEWEST_FOR_THREADS: usize = 256;

/// How many places ahead the slots are requested from memory.
const LOOKAHEAD: usize = 32;

pub(super) struct Sweeper {
    lanes: Vec<Lane>,
    /// One for each partition of the pairs.
    settlers: Vec<Settler>,
}

/// A stretch of the slots, and what was found there: the tokens before the merged pairs, and after.
#[derive(Default)]
#[repr(align(128))] // so that two threads never write to one cache line
struct Lane {
    start: usize,
    sides: [Neighbours; 2],
}

impl Sweeper {
    pub fn new(corpus: &Corpus) -> Self {
        let lane = |segments: &[std::ops::Range<usize>]| Lane {
            start: segments[0].start,
            ..Lane::default()
        };
        Self {
            lanes: corpus.lanes(rayon::current_num_threads()).map(lane).collect(),
            settlers: Vec::new(),
        }
    }

    pub fn merge(&mut self, corpus: &mut Corpus, pairs: &mut Pairs, round: &[Chosen]) {
        let Corpus { slots, tokens, weights, .. } = corpus;
        let places: usize = round.iter().map(|chosen| chosen.places.len()).sum();
        let tasks_for_a_thread = if places < FEWEST_FOR_THREADS { usize::MAX } else { 1 };

        let (mut slots, mut tasks) = (&mut **slots, Vec::new());
        for lane in self.lanes.iter_mut().rev() {
            let its_slots;
            (slots, its_slots) = slots.split_at_mut(lane.start);
            tasks.push((lane, its_slots));
        }
        tasks.reverse();
        (tasks.into_par_iter().with_min_len(tasks_for_a_thread))
            .for_each(|(lane, slots)| lane.rewrite(slots, round, tokens, weights));

        self.settlers.resize_with(pairs.partitions.len(), Settler::default);
        let partitions = pairs.partitions.par_iter_mut().zip(&mut self.settlers);
        let found: Vec<_> = self.lanes.iter().map(|lane| &lane.sides).collect();
        (partitions.with_min_len(tasks_for_a_thread))
            .for_each(|(partition, settler)| settler.settle(partition, round, &found, tokens));
    }
}

impl Lane {
    /// Carries out the merges of a round, in order, in the lane's own `slots`.
    fn rewrite(
        &mut self,
        slots: &mut [TokenId],
        round: &[Chosen],
        tokens: &Tokens,
        weights: &Weights,
    ) {
        let (start, spans) = (self.start, &tokens.spans[..]);
        let [before, after] = &mut self.sides;
        before.begin_round(spans.len());
        after.begin_round(spans.len());

        round.iter().for_each(|chosen| prefetch(chosen.places.as_ptr()));
        let lists: Vec<_> = (round.iter())
            .map(|Chosen { places, id, .. }| {
                let index_of = |slot| places.partition_point(|&place| (place as usize) < slot);
                (&places[index_of(start)..index_of(start + slots.len())], spans[*id as usize])
            })
            .collect();
        // The requests run ahead of the work, into the later merges' places too.
        let base = slots.as_ptr().wrapping_sub(start);
        let mut ahead =
            lists.iter().flat_map(|&(places, span)| places.iter().map(move |&at| (at, span)));
        let mut request = || {
            if let Some((place, span)) = ahead.next() {
                // The two neighbours are often on different cache lines.
                prefetch(base.wrapping_add(place as usize - 1));
                prefetch(base.wrapping_add((place + span) as usize));
            }
        };
        (0..LOOKAHEAD).for_each(|_| request());

        for (&Chosen { merge, id, .. }, &(places, span)) in round.iter().zip(&lists) {
            let ((left, right), span) = (merge.pair, span as usize);
            let left_span = spans[left as usize] as usize;
            let mut weight_at = weights.ascending();
            for &place in places {
                request();
                let at = place as usize - start;
                // Going left to right, this also passes over the second `aa` of `aaa`.
                if slots[at] != left || slots[at + left_span] != right {
                    continue;
                }
                slots[at + left_span] = NO_TOKEN;
                slots[at] = id;
                slots[at + span - 1] = id;

                let weight = weight_at(place);
                let (previous, next) = (slots[at - 1], slots[at + span]);
                if previous != NO_TOKEN {
                    before.add(previous, weight, place - spans[previous as usize]);
                }
                if next != NO_TOKEN {
                    after.add(next, weight, place);
                }
            }
            before.end_merge();
            after.end_merge();
        }
    }
}
