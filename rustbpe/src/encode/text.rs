//! Encodes documents: finds their words, and sends them through a [`Queue`].

use std::ops::Range;
use std::sync::Arc;

use super::Encoder;
use super::cache::{Cache, Table};
use super::model::Model;
use super::phrases::Phrases;
use super::pieces::Piece;
use super::queue::{Queue, Resolver};
use crate::split::{Edges, MOST_WORDS};
use crate::{NO_TOKEN, Result, Stop, TokenId};

/// One thread's working memory.
pub(super) struct Workspace {
    edges: Box<Edges>,
    pub words: Words,
}

/// The buffers that words pass through on their way to becoming ids.
pub(super) struct Words {
    queue: Queue,
    /// The edges within one phrase, and those of several phrases that wait to fill a scan.
    edges: Box<Edges>,
    gathered: Vec<usize>,
    /// Where each phrase lies among the ids.
    runs: Vec<Range<usize>>,
}

impl Workspace {
    pub fn new() -> Self {
        let (gathered, runs) = Default::default();
        let words = Words { queue: Queue::new(), edges: Box::new([0; _]), gathered, runs };
        Self { edges: Box::new([0; _]), words }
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
        Workspace { edges, words }: &mut Workspace,
        ids: &mut Vec<TokenId>,
    ) -> Result<()> {
        let (encoder, text) = (self.encoder, piece.text);
        if let Some(id) = piece.id {
            ids.push(id);
            return Ok(());
        }
        if let Some(phrases) = &encoder.phrases {
            return encoder.splitter.scan(text, edges, |edges| {
                self.encode_phrases(phrases, text, edges, words, ids).map(drop)
            });
        }
        words.queue.clear();
        let push = |edges: &[usize]| self.push(text, edges, &mut words.queue, ids);
        let scanned = match &encoder.divider.bridges {
            Some(bridges) => bridges.scan(text, 0..text.len(), edges, push),
            None => encoder.splitter.scan(text, edges, push),
        };
        // Of two faults, the one in a word that still waits is the earlier.
        self.drain(text, &mut words.queue, ids).and(scanned)
    }

    /// Appends the ids of the phrases between `edges`, and returns where each lies among them.
    pub fn encode_phrases<'w>(
        &mut self,
        phrases: &Phrases,
        text: &[u8],
        edges: &[usize],
        words: &'w mut Words,
        ids: &mut Vec<TokenId>,
    ) -> Result<&'w [Range<usize>]> {
        let start = ids.len();
        self.encode_words_of_phrases(phrases, text, edges, words, ids)?;
        let Words { queue, runs, .. } = words;
        runs.clear();
        let mut at = start;
        for run in ids[start..].split(|&id| id == NO_TOKEN).take(edges.len() - 1) {
            runs.push(at..at + run.len());
            at += run.len() + 1;
        }
        if let Some(late) = &phrases.late {
            late.apply_all(ids, runs, &mut queue.scratch, self.stop)?;
        }

        let mut end = start;
        for (run, phrase) in runs.iter_mut().zip(edges.windows(2)) {
            if let Some(id) = self.encoder.model.whole_word(&text[phrase[0]..phrase[1]]) {
                (ids[run.start], run.end) = (id, run.start + 1);
            }
            ids.copy_within(run.clone(), end);
            *run = end..end + run.len();
            end = run.end;
        }
        ids.truncate(end);
        Ok(runs)
    }

    /// Appends the ids that the early merges give, with [`NO_TOKEN`] after each phrase.
    fn encode_words_of_phrases(
        &mut self,
        phrases: &Phrases,
        text: &[u8],
        phrase_edges: &[usize],
        Words { queue, edges, gathered, .. }: &mut Words,
        ids: &mut Vec<TokenId>,
    ) -> Result<()> {
        queue.clear();
        gathered.clear();
        gathered.push(phrase_edges[0]);
        for phrase in phrase_edges.windows(2) {
            phrases.words.bridges.scan(text, phrase[0]..phrase[1], edges, |edges| {
                gathered.extend_from_slice(&edges[1..]);
                while gathered.len() > MOST_WORDS {
                    self.push(text, &gathered[..=MOST_WORDS], queue, ids)?;
                    gathered.drain(..MOST_WORDS);
                }
                Ok(())
            })?;
            gathered.push(phrase[1]); // an empty word
        }
        self.push(text, gathered, queue, ids)?;
        self.drain(text, queue, ids)
    }

    fn push(
        &mut self,
        text: &[u8],
        edges: &[usize],
        queue: &mut Queue,
        ids: &mut Vec<TokenId>,
    ) -> Result<()> {
        self.stop.check()?;
        if queue.is_full() {
            self.drain(text, queue, ids)?;
        }
        queue.push(self.table.view(), text, edges);
        Ok(())
    }

    fn drain(&mut self, text: &[u8], queue: &mut Queue, ids: &mut Vec<TokenId>) -> Result<()> {
        if self.table.is_full() {
            self.table = self.cache.table()?;
        }
        let Self { model, stop, skip_unknown, .. } = *self;
        let drained = queue.drain(
            &Resolver { model, table: self.table.view(), stop, skip_unknown },
            text,
            ids,
        );
        queue.clear();
        self.dropped += drained?;
        Ok(())
    }
}
