//! The distinct words, end to end in one array.
//!
//! Each starting symbol has a slot, and [`NO_TOKEN`] parts the words. A token keeps its id in its
//! first and last slots, so both of its neighbours are one read away and nothing ever moves.

use std::cmp::Reverse;
use std::ops::Range;

use rayon::prelude::*;

use super::tokens::Tokens;
use super::{Merge, fragments};
use crate::count::Counts;
use crate::encode::Scratch;
use crate::memory::{Pages, prefetch};
use crate::{Encoder, Error, NO_TOKEN, Result, Stop, TokenId};

/// An index into the slots. Half the size of `usize`, since lists of them are most of the memory.
pub(super) type Place = u32;

pub(super) struct Corpus {
    pub slots: Pages<TokenId>,
    /// The stretches that hold words. Each begins and ends with [`NO_TOKEN`].
    pub segments: Vec<Range<usize>>,
    pub weights: Weights,
    pub tokens: Tokens,
    /// The most that one occurrence adds to a pair's weighted count.
    heaviest: u64,
}

/// How the words of a table become their starting symbols.
#[derive(Clone, Copy)]
pub(super) enum Symbols<'a> {
    Bytes,
    EncodedBy(&'a Encoder),
    /// The words are [`fragments`], which are made of ids already.
    Fragments,
}

/// One table of words to lay out.
pub(super) struct Segment<'a> {
    table: Table<'a>,
    weight: u64,
}

enum Table<'a> {
    Owned(Counts),
    Borrowed(&'a Counts),
}

impl<'a> Segment<'a> {
    pub fn owning(table: Counts, weight: u64) -> Self {
        Self { table: Table::Owned(table), weight }
    }

    pub fn borrowing(table: &'a Counts, weight: u64) -> Self {
        Self { table: Table::Borrowed(table), weight }
    }

    fn table(&self) -> &Counts {
        match &self.table {
            Table::Owned(table) => table,
            Table::Borrowed(table) => table,
        }
    }

    fn most_slots(&self) -> usize {
        1 + self.table().word_bytes() + self.table().len()
    }

    /// Writes the words, most frequent first, and returns their runs of equal weight.
    fn write(
        self,
        slots: &mut [TokenId],
        start: usize,
        kind: Symbols,
        stop: &Stop,
    ) -> Result<Vec<Run>> {
        let mut words: Vec<_> = self.table().iter().filter(|(word, _)| word.len() > 1).collect();
        words.sort_unstable_by_key(|&(_, count)| Reverse(count));

        let (mut runs, mut at) = (Vec::<Run>::new(), 1);
        let (mut scratch, mut symbols) = (Scratch::default(), Vec::new());
        slots[0] = NO_TOKEN;
        for (index, &(word, count)) in words.iter().enumerate() {
            stop.check()?;
            prefetch(words.get(index + 8).map_or(word, |next| next.0).as_ptr());
            symbols.clear();
            match kind {
                Symbols::EncodedBy(base) => {
                    base.encode_word(word, &mut scratch, &mut symbols, stop)?
                }
                Symbols::Fragments => symbols.extend(fragments::ids_of(word)),
                Symbols::Bytes => symbols.extend(word.iter().map(|&byte| TokenId::from(byte))),
            }
            if symbols.len() < 2 {
                continue;
            }
            symbols.push(NO_TOKEN);
            slots[at..at + symbols.len()].copy_from_slice(&symbols);
            at += symbols.len();

            let (weight, end) =
                (count.checked_mul(self.weight).ok_or_else(too_heavy)?, (start + at) as Place);
            match runs.last_mut() {
                Some(run) if run.weight == weight => (run.end, run.words) = (end, run.words + 1),
                _ => runs.push(Run { weight, count, end, words: 1 }),
            }
        }
        Ok(runs)
    }
}

impl Corpus {
    pub fn new(
        segments: Vec<Segment>,
        tokens: Tokens,
        symbols: Symbols,
        stop: &Stop,
    ) -> Result<Self> {
        let len: usize = segments.iter().map(Segment::most_slots).sum();
        if len >= Place::MAX as usize {
            return Err(Error::Invalid(
                "the distinct words take over 4 GB, which is the most that can be merged".into(),
            ));
        }
        let heaviest = segments.iter().map(|segment| segment.weight).max().unwrap_or(1);
        let mut slots = Pages::zeroed(len)?;
        let (mut free, mut start, mut tasks) = (&mut *slots, 0, Vec::new());
        for segment in segments {
            let room;
            (room, free) = free.split_at_mut(segment.most_slots());
            start += room.len();
            tasks.push((start - room.len(), room, segment));
        }
        let write = |(start, room, segment): (usize, _, Segment)| {
            Ok((start, segment.write(room, start, symbols, stop)?))
        };
        let written: Vec<(usize, Vec<Run>)> =
            tasks.into_par_iter().map(write).collect::<Result<_>>()?;

        let (mut segments, mut runs, mut mass) = (Vec::new(), Vec::new(), 0_u128);
        for (start, its_runs) in written {
            let mut end = start;
            for run in &its_runs {
                mass += u128::from(run.weight) * (run.end as usize - end) as u128;
                end = run.end as usize;
            }
            segments.extend((end > start).then_some(start..end));
            runs.extend(its_runs);
        }
        // No pair's count can exceed the weight of all the slots.
        u64::try_from(mass).map_err(|_| too_heavy())?;
        Ok(Self { slots, segments, weights: Weights::new(runs), tokens, heaviest })
    }

    /// Whether the text holds a pair `times` times, without the weights of a mixture. `places`
    /// may include some where the pair no longer stands.
    pub fn occurs_at_least(&self, times: u64, merge: Merge, places: &[Place]) -> bool {
        if merge.frequency.div_ceil(self.heaviest) >= times {
            return true;
        }
        let (left, right) = merge.pair;
        let span = self.tokens.spans[left as usize] as usize;
        let stands_at = |at: usize| self.slots[at] == left && self.slots[at + span] == right;
        let mut found = 0;
        places.iter().filter(|&&place| stands_at(place as usize)).any(|&place| {
            found += self.weights.run_at(place).count;
            found >= times
        })
    }

    /// A count that the last of `merges` merges will probably reach.
    pub fn likely_floor(&self, merges: usize) -> u64 {
        let mut runs = self.weights.runs.clone();
        runs.sort_unstable_by_key(|run| Reverse(run.weight));
        // A merge turns at most one word into a single token. So to the end, one of the `merges`
        // most frequent words still holds a pair.
        let mut words = 0;
        let by_words = runs.iter().find(|run| {
            words += run.words as usize;
            words >= merges
        });
        // That says little of unspaced text, whose words are all rare. But a long text cannot be
        // spelled in few kinds of token without repeating their pairs.
        let slots: usize = self.segments.iter().map(Range::len).sum();
        let lightest = runs.last().map_or(1, |run| run.weight);
        let by_length = (slots / merges.max(1) / 32) as u64 * lightest;
        by_words.map_or(0, |run| run.weight).max(by_length)
    }

    /// Divides the slots into at most `lanes` stretches of whole segments, about equally full.
    pub fn lanes(&self, lanes: usize) -> impl Iterator<Item = &[Range<usize>]> {
        self.segments.chunks(self.segments.len().div_ceil(lanes).max(1))
    }
}

fn too_heavy() -> Error {
    Error::Invalid("the weighted counts do not fit in 64 bits".into())
}

/// Adjacent words of one weight.
#[derive(Clone, Copy, Default)]
struct Run {
    /// `count` times the weight of the words' counter.
    weight: u64,
    /// How often each of the words occurs.
    count: u64,
    end: Place,
    words: u32,
}

/// How often the word at each place occurs. Small enough to stay in the cache.
pub(super) struct Weights {
    runs: Vec<Run>,
    /// The first run that reaches into each block of places.
    first_runs: Vec<u32>,
}

const BLOCK_BITS: u32 = 8;

impl Weights {
    fn new(runs: Vec<Run>) -> Self {
        let mut first_runs = Vec::new();
        for (index, run) in runs.iter().enumerate() {
            first_runs.resize(((run.end - 1) >> BLOCK_BITS) as usize + 1, index as u32);
        }
        Self { runs, first_runs }
    }

    /// Looks up the weights of ascending places.
    #[inline]
    pub fn ascending(&self) -> impl FnMut(Place) -> u64 {
        let mut run = Run::default();
        move |place| {
            if place >= run.end {
                run = self.run_at(place);
            }
            run.weight
        }
    }

    #[inline]
    fn run_at(&self, place: Place) -> Run {
        let mut index = self.first_runs[(place >> BLOCK_BITS) as usize] as usize;
        while self.runs[index].end <= place {
            index += 1;
        }
        self.runs[index]
    }
}
