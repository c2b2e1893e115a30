//! Decides from a record which documents of a batch were read, whole or in large part.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::excerpts::Finder;
use super::{Record, head_hash};
use crate::Batch;

/// A document is seen if this share of its excerpts is known.
const SEEN_SHARE: f64 = 0.6;
/// The neighbours are judged by this many excerpts on each side of a document.
const NEAREST: usize = 32;
/// Neighbours that are wholly known count as this many known excerpts of the document, and wholly
/// unknown ones as one unknown excerpt. To drop new text does less harm than to score seen text.
const KNOWN_NEIGHBOURS: f64 = 3.0;

/// An excerpt is boilerplate if training met it this many times as often as the average one, or if
/// this many of the documents that are judged have it.
const BOILERPLATE_TIMES: usize = 4;
/// All the documents that share a boilerplate excerpt divide this weight among them. So a system
/// prompt counts for almost nothing, however long it is.
const BOILERPLATE_WEIGHT: f64 = 0.5;

/// A document is also seen if it has a known passage this long. A shorter one may be a quotation.
const PASSAGE_BYTES: usize = 4096;
/// A passage must have at least this many known excerpts.
const PASSAGE_EXCERPTS: usize = 8;
/// Within a passage, this many known excerpts make up for an unknown one.
const KNOWN_FOR_UNKNOWN: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Finding {
    Unknown,
    Known,
    /// Known from many places, as a licence or a menu is.
    Boilerplate {
        documents: usize,
    },
}

/// What the record says about the excerpt at one place.
struct Clue {
    at: usize,
    excerpt: u64,
    finding: Finding,
}

/// The clues of some documents that were joined into one text, in order.
#[derive(Default)]
struct Clues {
    /// Those of the excerpts that any training which read their document must have met.
    firm: Vec<Clue>,
    /// Those of the excerpts that run on into the next document, or depend on the kind of line end.
    /// They are all that very short documents have.
    loose: Vec<Clue>,
}

impl Record {
    /// For each document, whether it was read. The record must be sorted.
    pub(super) fn judge(&self, batch: &Batch) -> Vec<bool> {
        // A whole copy says nothing about the documents around it, so it is left out of `joined`.
        let (buffer, mut joined) = (batch.buffer(), Vec::new());
        let place_in_joined = |(kept, end): (Range<usize>, usize)| {
            (!self.has_document(&buffer[kept.start..end])).then(|| {
                let start = joined.len();
                joined.extend_from_slice(&buffer[kept]);
                joined.push(b'\n');
                start..joined.len()
            })
        };
        let places: Vec<_> = batch.uncropped_places().map(place_in_joined).collect();
        let clues = self.clues(&joined, places.iter().flatten());
        let is_seen = |place: Range<usize>| {
            let text = joined[place.clone()].trim_ascii();
            !text.is_empty() && (clues.show_seen(&place) || self.has_most_lines(text))
        };
        places.into_iter().map(|place| place.is_none_or(is_seen)).collect()
    }

    fn has_document(&self, text: &[u8]) -> bool {
        head_hash(text).is_some_and(|hash| self.documents.contains(hash))
    }

    /// Whether most of a text is lines that were documents, which may be too short for excerpts.
    fn has_most_lines(&self, text: &[u8]) -> bool {
        let lines = || text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        let known: usize = lines().filter(|line| self.has_document(line)).map(<[u8]>::len).sum();
        known > 0 && known as f64 >= SEEN_SHARE * lines().map(<[u8]>::len).sum::<usize>() as f64
    }

    fn clues<'a>(&self, joined: &[u8], places: impl Iterator<Item = &'a Range<usize>>) -> Clues {
        let often = BOILERPLATE_TIMES as f64 * self.excerpts.mean_times();
        let mut clues = Clues::default();
        let mut documents_with = HashMap::<u64, usize>::default();
        let mut finder = Finder::new(joined, self.excerpts.rank());
        for place in places {
            // A pattern that repeats within a document, such as a ruled line, is one clue.
            let mut met = HashSet::default();
            finder.for_each(place.clone(), joined.len(), |each| {
                let excerpt = each.stored();
                if !(each.is_full() && met.insert(excerpt)) {
                    return;
                }
                let finding = match self.excerpts.times(&each) {
                    0 => Finding::Unknown,
                    times if times as f64 >= often => {
                        Finding::Boilerplate { documents: BOILERPLATE_TIMES }
                    }
                    _ => Finding::Known,
                };
                if finding != Finding::Unknown {
                    *documents_with.entry(excerpt).or_default() += 1;
                }
                let is_firm = each.is_firm(&joined[..place.end]);
                let list = if is_firm { &mut clues.firm } else { &mut clues.loose };
                list.push(Clue { at: each.at, excerpt, finding });
            });
        }
        for clue in clues.firm.iter_mut().chain(&mut clues.loose) {
            if let Some(&documents @ BOILERPLATE_TIMES..) = documents_with.get(&clue.excerpt) {
                clue.finding = Finding::Boilerplate { documents };
            }
        }
        clues
    }
}

impl Clues {
    /// Judges the document at `place`. The fewer firm clues it has, the more its neighbours decide.
    fn show_seen(&self, place: &Range<usize>) -> bool {
        let [before, own, after] = around(&self.firm, place);
        let shares = [known_share(&[before, after]), known_share(&around(&self.loose, place))];
        let neighbours = shares.into_iter().flatten().reduce(f64::max);
        let neighbours = neighbours.or_else(|| known_share(&[own])).unwrap_or(0.0);
        let (known, unknown) = weigh(&[own]);
        let (known, unknown) = (known + KNOWN_NEIGHBOURS * neighbours, unknown + 1.0 - neighbours);
        known / (known + unknown) >= SEEN_SHARE || has_known_passage(own)
    }
}

/// The nearest clues before a place, those within it, and the nearest after it.
fn around<'a>(clues: &'a [Clue], place: &Range<usize>) -> [&'a [Clue]; 3] {
    let first_from = |at| clues.partition_point(|clue| clue.at < at);
    let (start, end) = (first_from(place.start), first_from(place.end));
    let after = end..clues.len().min(end + NEAREST);
    [&clues[start.saturating_sub(NEAREST)..start], &clues[start..end], &clues[after]]
}

/// None if there are no clues.
fn known_share(lists: &[&[Clue]]) -> Option<f64> {
    let (known, unknown) = weigh(lists);
    (known + unknown > 0.0).then(|| known / (known + unknown))
}

/// The weight of the known clues, and that of the unknown ones.
fn weigh(lists: &[&[Clue]]) -> (f64, f64) {
    let (mut known, mut unknown) = (0.0, 0.0);
    for clue in lists.iter().copied().flatten() {
        match clue.finding {
            Finding::Unknown => unknown += 1.0,
            Finding::Known => known += 1.0,
            Finding::Boilerplate { documents } => known += BOILERPLATE_WEIGHT / documents as f64,
        }
    }
    (known, unknown)
}

fn has_known_passage(clues: &[Clue]) -> bool {
    let (mut start, mut surplus) = (0, 0);
    clues.iter().any(|clue| {
        if surplus == 0 {
            start = clue.at;
        }
        surplus = match clue.finding {
            Finding::Unknown => usize::saturating_sub(surplus, KNOWN_FOR_UNKNOWN),
            Finding::Known => surplus + 1,
            Finding::Boilerplate { .. } => surplus,
        };
        let is_long = surplus >= PASSAGE_EXCERPTS && clue.at - start >= PASSAGE_BYTES;
        is_long && clue.finding == Finding::Known
    })
}
