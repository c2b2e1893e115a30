//! Encodes a text word by word, merging only the words that the cache lacks: the hot loop.

use std::ops::Range;
use std::sync::Arc;

use super::cache::{Cache, Table, View};
use super::model::Model;
use super::phrases::Phrases;
use super::pieces::Piece;
use super::{Encoder, Scratch};
use crate::key::{Probe, Probes};
use crate::split::{Edges, char_at, starts_character};
use crate::{Error, NO_TOKEN, Result, Stop, TextFault, TokenId};

/// One thread's working memory.
pub(super) struct Workspace {
    edges: Box<Edges>,
    /// The words of one phrase.
    inner_edges: Box<Edges>,
    lookup: Lookup,
}

/// What it takes to find or work out the ids of words.
struct Lookup {
    probes: Box<Probes>,
    scratch: Scratch,
}

impl Workspace {
    pub fn new() -> Self {
        let lookup = Lookup { probes: Probes::new(), scratch: Scratch::default() };
        Self { edges: Box::new([0; _]), inner_edges: Box::new([0; _]), lookup }
    }
}

/// One thread's encoding of some texts.
pub(super) struct Session<'a> {
    encoder: &'a Encoder,
    /// What encodes the words that the cache lacks.
    model: &'a Model,
    cache: &'a Cache,
    table: Arc<Table>,
    stop: &'a Stop,
    /// Drop a character that no token spells, rather than fail.
    pub skip_unknown: bool,
    /// How many such characters were dropped.
    pub dropped: usize,
}

impl<'a> Session<'a> {
    pub fn new(encoder: &'a Encoder, cache: &'a Cache, stop: &'a Stop) -> Result<Self> {
        let model = encoder.phrases.as_ref().map_or(&*encoder.model, |phrases| &phrases.words);
        Ok(Self {
            encoder,
            model,
            cache,
            table: cache.table()?,
            stop,
            skip_unknown: false,
            dropped: 0,
        })
    }

    /// Appends the ids of a document of valid UTF-8, or of the rest of one that `continues`.
    pub fn encode_document(
        &mut self,
        text: &[u8],
        continues: bool,
        workspace: &mut Workspace,
        ids: &mut Vec<TokenId>,
    ) -> Result<()> {
        let Encoder { divider, splitter, .. } = self.encoder;
        divider.divide(splitter, text, continues, |piece| self.encode(piece, workspace, ids))
    }

    /// Appends the ids of a piece of a document.
    pub fn encode(
        &mut self,
        piece: &Piece,
        workspace: &mut Workspace,
        ids: &mut Vec<TokenId>,
    ) -> Result<()> {
        if let Some(id) = piece.id {
            ids.push(id);
            return Ok(());
        }
        let Workspace { edges, inner_edges, lookup } = workspace;
        let (encoder, text) = (self.encoder, piece.text);
        if let Some(phrases) = &encoder.phrases {
            return encoder.splitter.scan(text, edges, |edges| {
                edges.windows(2).try_for_each(|phrase| {
                    self.encode_phrase(
                        phrases,
                        text,
                        phrase[0]..phrase[1],
                        inner_edges,
                        lookup,
                        ids,
                    )
                })
            });
        }
        let encode = |edges: &[usize]| self.encode_words(text, edges, lookup, ids);
        match &encoder.divider.bridges {
            Some(bridges) => bridges.scan(text, 0..text.len(), edges, encode),
            None => encoder.splitter.scan(text, edges, encode),
        }
    }

    /// Appends the ids of the words between `edges`.
    pub fn encode_between(
        &mut self,
        text: &[u8],
        edges: &[usize],
        workspace: &mut Workspace,
        ids: &mut Vec<TokenId>,
    ) -> Result<()> {
        self.encode_words(text, edges, &mut workspace.lookup, ids)
    }

    fn encode_phrase(
        &mut self,
        phrases: &Phrases,
        text: &[u8],
        phrase: Range<usize>,
        edges: &mut Edges,
        lookup: &mut Lookup,
        ids: &mut Vec<TokenId>,
    ) -> Result<()> {
        if let Some(id) = self.encoder.model.whole_word(&text[phrase.clone()]) {
            ids.push(id);
            return Ok(());
        }
        let start = ids.len();
        let encode = |edges: &[usize]| self.encode_words(text, edges, lookup, ids);
        phrases.words.bridges.scan(text, phrase, edges, encode)?;
        let len = phrases.late.apply(&mut ids[start..], &mut lookup.scratch, self.stop)?;
        ids.truncate(start + len);
        Ok(())
    }

    fn encode_words(
        &mut self,
        text: &[u8],
        edges: &[usize],
        Lookup { probes, scratch }: &mut Lookup,
        ids: &mut Vec<TokenId>,
    ) -> Result<()> {
        self.stop.check()?;
        if self.table.is_full() {
            self.table = self.cache.table()?;
        }
        let table = self.table.view();
        for (index, probe) in
            probes.fill(text, edges, |hash| table.prefetch(hash)).iter().enumerate()
        {
            if let Some((held, len)) = table.at_home(probe) {
                // Copying a fixed number and taking some back needs no branch.
                let end = ids.len() + len;
                ids.extend_from_slice(&held);
                ids.truncate(end);
            } else {
                let so_far = &text[..edges[index + 1]];
                self.dropped +=
                    self.encode_last_word(table, probe, so_far, edges[index], scratch, ids)?;
            }
        }
        Ok(())
    }

    /// Encodes `text[offset..]`, a word that needs more than one look at the cache. Returns how
    /// many unknown characters were dropped.
    #[inline(never)]
    fn encode_last_word(
        &self,
        table: View,
        probe: &Probe,
        text: &[u8],
        offset: usize,
        scratch: &mut Scratch,
        ids: &mut Vec<TokenId>,
    ) -> Result<usize> {
        let (word, start) = (&text[offset..], ids.len());
        let probe = &if probe.key.is_long() { Probe::of(word) } else { *probe };
        if table.find(probe, word, ids) {
            return Ok(0);
        }
        let dropped =
            self.model.encode_with_fallback(word, self.skip_unknown, scratch, ids, self.stop)?;
        if dropped > 0 {
            return Ok(dropped);
        }
        if !ids[start..].contains(&NO_TOKEN) {
            table.insert(probe, word, &ids[start..]);
            return Ok(0);
        }

        let with_gaps = ids.split_off(start);
        if self.skip_unknown {
            ids.extend(with_gaps.iter().filter(|&&id| id != NO_TOKEN));
            return Ok(start + with_gaps.len() - ids.len());
        }
        let known = with_gaps.iter().map_while(|&id| self.encoder.token(id));
        let gap = offset + known.map(<[u8]>::len).sum::<usize>();
        let at = (0..=gap).rfind(|&at| starts_character(text[at])).unwrap_or(0);
        let character = char_at(text, at).unwrap_or(char::REPLACEMENT_CHARACTER);
        Err(Error::text(TextFault::Unknown(character), at))
    }
}
