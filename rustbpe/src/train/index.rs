//! Finds every pair in the corpus: one pass to count them, and one to list where they stand.

use std::ops::Range;

use foldhash::HashMap;
use rayon::prelude::*;

use super::corpus::{Corpus, Place};
use super::pairs::Pairs;
use crate::memory::{CACHE_LINE, prefetch};
use crate::{NO_TOKEN, Pair, Result, Stop};

/// How many slots are walked between looks at the stop flag.
const STRIDE: usize = 1 << 16;

#[derive(Clone, Copy, Default)]
struct Tally {
    count: u64,
    places: usize,
}

/// The pairs that occur at least `floor` times.
pub(super) fn find_pairs(corpus: &Corpus, floor: u64, stop: &Stop) -> Result<Pairs> {
    let lanes: Vec<_> = corpus.lanes(rayon::current_num_threads()).collect();
    let tallies: Vec<_> =
        lanes.par_iter().map(|lane| tally(corpus, lane, stop)).collect::<Result<_>>()?;

    let mut found = Vec::new();
    for (pair, total) in totals_from(&tallies, floor, stop)? {
        if corpus.tokens.may_merge(pair) {
            found.push((pair, total.count, vec![0; total.places].into_boxed_slice()));
        }
    }

    // Each lane fills its own stretch of each list, so the lists come out in order.
    let mut blanks: Vec<PairMap<&mut [Place]>> = lanes.iter().map(|_| PairMap::new()).collect();
    for (pair, _, places) in &mut found {
        let mut rest = &mut **places;
        for (blanks, tally) in blanks.iter_mut().zip(&tallies) {
            (*blanks.entry(*pair), rest) = rest.split_at_mut(tally.value(*pair).places);
        }
    }
    drop(tallies);
    lanes.par_iter().zip(blanks).try_for_each(|(lane, mut blanks)| {
        walk(corpus, lane, stop, |pair, place| {
            if let Some(blank) = blanks.get_mut(pair).and_then(<[_]>::split_off_first_mut) {
                *blank = place;
                // Thousands of lists fill at once, too many for the processor to follow.
                prefetch(std::ptr::from_ref(blank).wrapping_byte_add(CACHE_LINE));
            }
        })
    })?;

    let mut pairs = Pairs::new(floor);
    found.into_iter().for_each(|(pair, count, places)| pairs.insert(pair, count, places));
    Ok(pairs)
}

fn tally(corpus: &Corpus, lane: &[Range<usize>], stop: &Stop) -> Result<PairMap<Tally>> {
    let mut tallies = PairMap::<Tally>::new();
    let mut weight = corpus.weights.ascending();
    walk(corpus, lane, stop, |pair, place| {
        let tally = tallies.entry(pair);
        tally.count += weight(place);
        tally.places += 1;
    })?;
    Ok(tallies)
}

/// The totals over all lanes that reach `floor`.
fn totals_from(
    tallies: &[PairMap<Tally>],
    floor: u64,
    stop: &Stop,
) -> Result<HashMap<Pair, Tally>> {
    // Such a pair has at least its share of the floor in one lane.
    let share = floor.div_ceil(tallies.len().max(1) as u64);
    let mut totals = HashMap::default();
    for (pair, _) in
        tallies.iter().flat_map(PairMap::iter).filter(|(_, tally)| tally.count >= share)
    {
        stop.check()?;
        totals.entry(pair).or_insert_with(|| {
            let each = || tallies.iter().map(|lane| lane.value(pair));
            Tally {
                count: each().map(|lane| lane.count).sum(),
                places: each().map(|lane| lane.places).sum(),
            }
        });
    }
    totals.retain(|_, total: &mut Tally| total.count >= floor);
    Ok(totals)
}

#[inline(always)]
fn walk(
    corpus: &Corpus,
    lane: &[Range<usize>],
    stop: &Stop,
    mut visit: impl FnMut(Pair, Place),
) -> Result<()> {
    let (slots, spans) = (&*corpus.slots, &corpus.tokens.spans);
    let any_merged = !corpus.tokens.learned.is_empty();
    for segment in lane {
        let mut at = segment.start + 1;
        while at < segment.end - 1 {
            stop.check()?;
            let pause = (at + STRIDE).min(segment.end - 1);
            while at < pause {
                let left = slots[at];
                // Before the first merge every span is 1, and knowing so keeps loads independent.
                let next = at
                    + if any_merged {
                        spans.get(left as usize).map_or(1, |&span| span as usize)
                    } else {
                        1
                    };
                if left != NO_TOKEN && slots[next] != NO_TOKEN {
                    visit((left, slots[next]), at as Place);
                }
                at = next;
            }
        }
    }
    Ok(())
}

/// A map that needs no hashing for pairs of bytes.
struct PairMap<T> {
    of_bytes: Vec<T>,
    others: HashMap<Pair, T>,
}

impl<T: Default> PairMap<T> {
    fn new() -> Self {
        Self { of_bytes: (0..1 << 16).map(|_| T::default()).collect(), others: HashMap::default() }
    }

    #[inline(always)]
    fn entry(&mut self, pair: Pair) -> &mut T {
        match byte_index(pair) {
            Some(index) => &mut self.of_bytes[index],
            None => self.others.entry(pair).or_default(),
        }
    }

    #[inline(always)]
    fn get_mut(&mut self, pair: Pair) -> Option<&mut T> {
        match byte_index(pair) {
            Some(index) => Some(&mut self.of_bytes[index]),
            None => self.others.get_mut(&pair),
        }
    }
}

impl PairMap<Tally> {
    fn value(&self, pair: Pair) -> Tally {
        byte_index(pair).map_or_else(
            || self.others.get(&pair).copied().unwrap_or_default(),
            |index| self.of_bytes[index],
        )
    }

    fn iter(&self) -> impl Iterator<Item = (Pair, &Tally)> {
        let of_bytes =
            (0..).zip(&self.of_bytes).map(|(index, tally)| ((index >> 8, index & 0xFF), tally));
        of_bytes.chain(self.others.iter().map(|(&pair, tally)| (pair, tally)))
    }
}

#[inline(always)]
fn byte_index((left, right): Pair) -> Option<usize> {
    ((left | right) < 256).then_some((left as usize) << 8 | right as usize)
}
