//! Encodes text through a cache of words, so that merges are applied once for each distinct one.

use super::{Encoder, Scratch};
use crate::split::Edges;
use crate::words::{Probes, WordTable};
use crate::{Error, NO_TOKEN, Result, Stop, TextFault, TokenId};

/// Up to three ids and how many there are; for more, where they start in `overflow`. A length of
/// 0 marks a word that is not yet encoded.
type Cached = [u32; 4];
const INLINE: usize = 3;

/// Longer words are too rare to repay their room.
const LONGEST_CACHED: usize = 1024;

/// One thread's cache. It starts again whenever it outgrows its budget.
pub(super) struct Cache {
    words: Words,
    edges: Box<Edges>,
}

struct Words {
    table: WordTable<Cached>,
    probes: Box<Probes>,
    overflow: Vec<TokenId>,
    scratch: Scratch,
    budget: usize,
}

/// How to encode.
#[derive(Clone, Copy)]
pub(super) struct Request<'a> {
    pub encoder: &'a Encoder,
    /// Drop a character that no token spells, rather than fail.
    pub skip_unknown: bool,
    pub stop: &'a Stop,
}

impl Cache {
    pub fn new(budget: usize) -> Result<Self> {
        let (table, probes) = (WordTable::sparse()?, Probes::new());
        let words =
            Words { table, probes, overflow: Vec::new(), scratch: Scratch::default(), budget };
        Ok(Self { words, edges: Box::new([0; _]) })
    }

    /// Appends the ids of valid UTF-8, and returns how many unknown characters were dropped.
    pub fn encode(
        &mut self,
        request: Request,
        text: &[u8],
        ids: &mut Vec<TokenId>,
    ) -> Result<usize> {
        let mut dropped = 0;
        request.encoder.splitter.scan(text, &mut self.edges, |edges| {
            request.stop.check()?;
            dropped += self.words.encode(request, text, edges, ids)?;
            Ok(())
        })?;
        Ok(dropped)
    }
}

impl Words {
    fn encode(
        &mut self,
        request: Request,
        text: &[u8],
        edges: &[usize],
        ids: &mut Vec<TokenId>,
    ) -> Result<usize> {
        let Self { table, probes, overflow, scratch, budget } = self;
        if table.would_outgrow(edges.len(), budget.saturating_sub(size_of_val(&overflow[..]))) {
            table.clear();
            overflow.clear();
        }
        let mut entries = table.entries(edges.len())?;
        let mut dropped = 0;
        for (index, probe) in
            probes.fill(text, edges, |hash| entries.prefetch(hash)).iter().enumerate()
        {
            let word = || &text[edges[index]..edges[index + 1]];
            let slot = entries.slot(probe, word);
            let cached = slot.value;
            let (start, len) = (ids.len(), cached[INLINE] as usize);
            match len {
                // Copying a fixed number and taking some back needs no branch.
                1..=INLINE => {
                    ids.extend_from_slice(&cached);
                    ids.truncate(start + len);
                }
                0 => {
                    request.encoder.encode_word(word(), scratch, ids, request.stop)?;
                    if ids[start..].contains(&NO_TOKEN) {
                        dropped += drop_unknown(request, text, edges[index], ids, start)?;
                    } else if word().len() <= LONGEST_CACHED {
                        slot.value = remember(&ids[start..], overflow);
                    }
                }
                _ => ids.extend_from_slice(&overflow[cached[0] as usize..][..len]),
            }
        }
        Ok(dropped)
    }
}

fn remember(ids: &[TokenId], overflow: &mut Vec<TokenId>) -> Cached {
    let mut cached = [overflow.len() as u32, 0, 0, ids.len() as u32];
    if ids.len() <= INLINE {
        cached[..ids.len()].copy_from_slice(ids);
    } else {
        overflow.extend_from_slice(ids);
    }
    cached
}

/// Deals with the gaps in `ids[start..]`, the encoding of the word at `offset`.
#[cold]
fn drop_unknown(
    request: Request,
    text: &[u8],
    offset: usize,
    ids: &mut Vec<TokenId>,
    start: usize,
) -> Result<usize> {
    let word_ids = ids.split_off(start);
    if request.skip_unknown {
        ids.extend(word_ids.iter().filter(|&&id| id != NO_TOKEN));
        return Ok(start + word_ids.len() - ids.len());
    }
    let known = word_ids.iter().map_while(|&id| request.encoder.token(id));
    let gap = offset + known.map(<[u8]>::len).sum::<usize>();
    let at = (0..=gap).rfind(|&at| crate::split::starts_character(text[at])).unwrap_or(0);
    let character = crate::split::char_at(text, at).unwrap_or(char::REPLACEMENT_CHARACTER);
    Err(Error::text(TextFault::Unknown(character), at))
}
