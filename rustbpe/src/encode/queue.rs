//! Looks words up in the cache, and merges those that it lacks: the hot loop.
//!
//! Nearly every word is found with one look. The others need several trips to memory, each of which
//! depends on the last. They wait here until there are enough of them to make those trips together.

use std::ops::Range;

use super::Scratch;
use super::cache::{Entry, INLINE_IDS, LONGEST_WORD, View};
use super::merges::Group;
use super::model::Model;
use crate::key::{Probe, Probes};
use crate::split::{MOST_WORDS, char_at, starts_character};
use crate::vectors::with_vectors;
use crate::{Error, NO_TOKEN, Result, Stop, TextFault, TokenId};

/// The most ids and the most words that wait.
const MOST_IDS: usize = 1 << 12;
const MOST_WAITING: usize = 64;

/// The words of a text that have been looked up, but whose ids have not been handed over.
pub(super) struct Queue {
    probes: Box<Probes>,
    /// The ids of the words that one look found. The spare room takes the last word's overshoot.
    found: Box<[TokenId; MOST_IDS + INLINE_IDS]>,
    found_len: usize,
    /// The index of each word of one scan that was not found, and its place in `found`.
    missed: Box<[[u16; 2]; MOST_WORDS]>,
    waiting: Vec<Waiting>,
    group: Group,
    pub scratch: Scratch,
}

struct Waiting {
    word: Range<usize>,
    probe: Probe,
    /// How many of the found ids come before its own.
    place: usize,
    source: Source,
}

/// Where a waiting word's ids come from.
enum Source {
    Cache(Entry),
    /// The word is merged with the group, as these of its runs.
    Group(Range<usize>),
    /// The word is encoded by itself.
    Alone,
}

/// What it takes to encode the words that wait.
pub(super) struct Resolver<'a> {
    pub model: &'a Model,
    pub table: View<'a>,
    pub stop: &'a Stop,
    /// Drop a character that no token spells, rather than fail.
    pub skip_unknown: bool,
}

impl Queue {
    pub fn new() -> Self {
        Self {
            probes: Probes::new(),
            found: Box::new([0; _]),
            found_len: 0,
            missed: Box::new([[0; 2]; _]),
            waiting: Vec::new(),
            group: Group::default(),
            scratch: Scratch::default(),
        }
    }

    pub fn clear(&mut self) {
        self.found_len = 0;
        self.waiting.clear();
    }

    /// Whether the queue must be drained before it takes another scan.
    pub fn is_full(&self) -> bool {
        self.found_len + MOST_WORDS * INLINE_IDS >= MOST_IDS || self.waiting.len() >= MOST_WAITING
    }

    /// Takes the words between `edges`. An empty word gives [`NO_TOKEN`], as a marker.
    pub fn push(&mut self, table: View, text: &[u8], edges: &[usize]) {
        let misses = with_vectors(
            #[inline(always)]
            || self.take_hits(table, text, edges),
        );
        for [index, place] in self.missed[..misses].iter().map(|miss| miss.map(usize::from)) {
            let (word, mut probe) = (edges[index]..edges[index + 1], self.probes.get(index));
            if probe.key.is_long() {
                probe = Probe::of(&text[word.clone()]);
                table.prefetch(probe.hash);
            }
            table.prefetch(probe.hash.wrapping_add(1));
            self.waiting.push(Waiting { word, probe, place, source: Source::Alone });
        }
    }

    /// Takes the words that one look finds. Lists the others in `missed`, and returns how many.
    #[inline(always)]
    fn take_hits(&mut self, table: View, text: &[u8], edges: &[usize]) -> usize {
        let (probes, found, missed) = (&mut *self.probes, &mut *self.found, &mut *self.missed);
        let words = probes.fill(text, edges, |hash| table.prefetch(hash));
        let (mut len, mut misses) = (self.found_len, 0);
        for index in 0..words {
            if let Some((held, count)) = table.at_home(&probes.get(index)) {
                // All four are written and only some kept, which needs no branch.
                found[len % MOST_IDS..][..held.len()].copy_from_slice(&held);
                len += count;
            } else {
                missed[misses % MOST_WORDS] = [index as u16, len as u16];
                misses += 1;
            }
        }
        self.found_len = len;
        misses
    }

    /// Appends the ids of all its words, and returns how many unknown characters were dropped.
    /// It must then be cleared.
    pub fn drain(
        &mut self,
        resolver: &Resolver,
        text: &[u8],
        ids: &mut Vec<TokenId>,
    ) -> Result<usize> {
        let Resolver { model, table, stop, .. } = *resolver;
        if !self.waiting.is_empty() {
            self.find_sources(resolver, text)?;
        }
        let (mut done, mut dropped) = (0, 0);
        for waiting in &self.waiting {
            ids.extend_from_slice(&self.found[done..waiting.place]);
            done = waiting.place;
            let (word, start) = (&text[waiting.word.clone()], ids.len());
            match &waiting.source {
                Source::Cache(entry) => table.append(entry, ids),
                Source::Alone if word.is_empty() => ids.push(NO_TOKEN),
                Source::Alone => {
                    model.encode_word(word, &mut self.scratch, ids, stop)?;
                    dropped += resolver.finish(waiting, text, ids, start)?;
                }
                Source::Group(runs) => {
                    for run in &self.group.runs[runs.clone()] {
                        ids.extend_from_slice(&self.group.symbols[run.clone()]);
                    }
                    dropped += resolver.finish(waiting, text, ids, start)?;
                }
            }
        }
        ids.extend_from_slice(&self.found[done..self.found_len]);
        Ok(dropped)
    }

    fn find_sources(&mut self, resolver: &Resolver, text: &[u8]) -> Result<()> {
        let Resolver { model, table, stop, .. } = *resolver;
        for waiting in self.waiting.iter_mut().filter(|waiting| !waiting.word.is_empty()) {
            waiting.source = table.find(&waiting.probe).map_or(Source::Alone, Source::Cache);
        }
        self.group.clear();
        for Waiting { word, source, .. } in &mut self.waiting {
            let word = &text[word.clone()];
            if !matches!(source, Source::Cache(entry) if table.is_of(entry, word)) {
                let fits = (1..=LONGEST_WORD).contains(&word.len()) && model.trie.is_none();
                *source = if fits {
                    Source::Group(model.lay_out(word, &mut self.group))
                } else {
                    Source::Alone
                };
            }
        }
        self.group.merge(&model.merges, &mut self.scratch, stop)
    }
}

impl Resolver<'_> {
    /// Fills the gaps in `ids[start..]`, which are those of a word that was merged, and caches
    /// them. Returns how many unknown characters were dropped.
    fn finish(
        &self,
        waiting: &Waiting,
        text: &[u8],
        ids: &mut Vec<TokenId>,
        start: usize,
    ) -> Result<usize> {
        let word = &text[waiting.word.clone()];
        let dropped = self.model.fall_back(word, self.skip_unknown, ids, start, self.stop)?;
        if dropped > 0 {
            return Ok(dropped);
        }
        if !ids[start..].contains(&NO_TOKEN) {
            self.table.insert(&waiting.probe, word, &ids[start..]);
            return Ok(0);
        }

        let with_gaps = ids.split_off(start);
        if self.skip_unknown {
            ids.extend(with_gaps.iter().filter(|&&id| id != NO_TOKEN));
            return Ok(start + with_gaps.len() - ids.len());
        }
        let known = with_gaps.iter().map_while(|&id| self.model.spellings.get(id));
        let gap = waiting.word.start + known.map(<[u8]>::len).sum::<usize>();
        let at = (0..=gap).rfind(|&at| starts_character(text[at])).unwrap_or(0);
        let character = char_at(text, at).unwrap_or(char::REPLACEMENT_CHARACTER);
        Err(Error::text(TextFault::Unknown(character), at))
    }
}
