//! Sums up the ids of one batch, token by token: the hot loop of an audit.

use std::ops::Range;

use foldhash::HashMap;

use super::holders::{FEW_DOCUMENTS, Snippet};
use super::scripts::ScriptBytes;
use super::words::Words;
use crate::{Batch, Error, Result, TokenId};

/// What one batch adds to an audit.
#[derive(Default)]
pub struct Measurement {
    pub(super) ids: Vec<TokenId>,
    /// How many documents the batch has, whole or in part.
    pub(super) documents: usize,
    /// More of the document that the batch before left unfinished.
    pub(super) continuation: Option<Fragment>,
    /// The start of a document that goes on in the next batch.
    pub(super) beginning: Option<Fragment>,
    /// The whole documents, without their repeats.
    pub(super) distinct: Vec<Distinct>,
    /// The tokens of the whole documents.
    pub(super) rows: Vec<Row>,
    /// The candidates of each row in turn.
    pub(super) candidates: Vec<Candidate>,
    pub(super) dropped: u64,
    pub(super) scripts: ScriptBytes,
    pub(super) words: Words,
}

/// The part of a document that lies in one batch.
pub(super) struct Fragment {
    pub hash: u64,
    pub tokens: Vec<(TokenId, u64, Snippet)>,
}

pub(super) struct Distinct {
    pub hash: u64,
    pub copies: u64,
    /// The index in the batch of the document's first copy.
    pub index: usize,
    pub ids: Range<usize>,
}

pub(super) struct Row {
    pub token: TokenId,
    pub uses: u32,
    pub documents: u32,
    pub candidates: u8,
}

/// One of the batch's documents that use a token most.
#[derive(Clone, Copy, Default)]
pub(super) struct Candidate {
    /// The uses of the token in all copies of the document.
    pub uses: u32,
    /// An index into [`Measurement::distinct`].
    pub document: u32,
    /// The token's first place in the document.
    pub at: u32,
}

#[derive(Clone, Copy, Default)]
struct Totals {
    uses: u32,
    documents: u32,
    /// The uses that a document must exceed to become a candidate.
    threshold: u32,
    /// How many candidates it has.
    filled: u32,
}

/// One thread's tables, by id. The counts are all zero between batches.
pub(super) struct Scratch {
    document: DocumentCounts,
    totals: Vec<Totals>,
    /// The candidates, in descending order of uses.
    candidates: Vec<[Candidate; FEW_DOCUMENTS]>,
}

impl Scratch {
    pub fn new(size: usize) -> Self {
        Self {
            document: DocumentCounts { uses: vec![0; size], firsts: vec![(0, 0); size + 1] },
            totals: vec![Totals::default(); size],
            candidates: vec![Default::default(); size],
        }
    }

    /// Measures a batch. `lengths` says how many of the `ids` each document has.
    pub fn measure(
        &mut self,
        batch: &Batch,
        ids: &[TokenId],
        lengths: &[u64],
    ) -> Result<Measurement> {
        if u32::try_from(ids.len().max(lengths.len())).is_err() {
            return Err(Error::Invalid("a batch of 4 billion tokens cannot be audited".into()));
        }
        let mut measured =
            Measurement { ids: ids.to_vec(), documents: lengths.len(), ..Measurement::default() };
        let mut by_hash = HashMap::default();
        let mut range = 0..0;
        for (index, &length) in lengths.iter().enumerate() {
            range = range.end..range.end + length as usize;
            let document = &ids[range.clone()];
            if index == 0 && batch.continues {
                measured.continuation = Some(self.fragment(document));
            } else if index + 1 == lengths.len() && batch.unfinished {
                measured.beginning = Some(self.fragment(document));
            } else {
                let hash = hash_of(document);
                let first = *by_hash.entry(hash).or_insert(measured.distinct.len());
                match measured.distinct.get_mut(first) {
                    Some(distinct) => distinct.copies += 1,
                    None => measured.distinct.push(Distinct {
                        hash,
                        copies: 1,
                        index,
                        ids: range.clone(),
                    }),
                }
            }
        }
        for (index, distinct) in (0..).zip(&measured.distinct) {
            self.count(&ids[distinct.ids.clone()], index, distinct.copies as u32);
        }
        self.drain_into(&mut measured);
        Ok(measured)
    }

    fn fragment(&mut self, ids: &[TokenId]) -> Fragment {
        let mut tokens = Vec::new();
        self.document.visit(ids, |token, uses, at| {
            tokens.push((token, uses.into(), Snippet::new(ids, at as usize)));
        });
        Fragment { hash: hash_of(ids), tokens }
    }

    fn count(&mut self, ids: &[TokenId], document: u32, copies: u32) {
        self.document.visit(ids, |token, uses, at| {
            let (totals, uses) = (&mut self.totals[token as usize], uses * copies);
            totals.uses += uses;
            totals.documents += copies;
            if uses > totals.threshold {
                let candidates = &mut self.candidates[token as usize];
                // Most candidates have one use and go last, so this memory is seldom waited for.
                let mut place = totals.filled.min(FEW_DOCUMENTS as u32 - 1) as usize;
                totals.filled = place as u32 + 1;
                candidates[place] = Candidate { uses, document, at };
                while uses > 1 && place > 0 && candidates[place - 1].uses < uses {
                    candidates.swap(place - 1, place);
                    place -= 1;
                }
                if totals.filled as usize == FEW_DOCUMENTS {
                    totals.threshold = candidates[FEW_DOCUMENTS - 1].uses;
                }
            }
        });
    }

    fn drain_into(&mut self, measured: &mut Measurement) {
        let tables = (0..).zip(self.totals.iter_mut().zip(&self.candidates));
        for (token, (totals, candidates)) in tables.filter(|(_, (totals, _))| totals.uses > 0) {
            let Totals { uses, documents, filled, .. } = std::mem::take(totals);
            // Copying a fixed number and taking some back needs no call.
            let end = measured.candidates.len() + filled as usize;
            measured.candidates.extend_from_slice(candidates);
            measured.candidates.truncate(end);
            measured.rows.push(Row { token, uses, documents, candidates: filled as u8 });
        }
    }
}

/// Counts the tokens of one document at a time.
struct DocumentCounts {
    uses: Vec<u32>,
    /// Each distinct token and its first place. It has room for one more than there are ids.
    firsts: Vec<(TokenId, u32)>,
}

impl DocumentCounts {
    /// Shows `visit` each distinct token, its uses and its first place.
    #[inline]
    fn visit(&mut self, ids: &[TokenId], mut visit: impl FnMut(TokenId, u32, u32)) {
        let mut distinct = 0;
        for (at, &token) in (0..).zip(ids) {
            // Whether a token is new is a coin toss, so it is always written and sometimes kept.
            let uses = &mut self.uses[token as usize];
            self.firsts[distinct] = (token, at);
            distinct += usize::from(*uses == 0);
            *uses += 1;
        }
        for &(token, at) in &self.firsts[..distinct] {
            visit(token, std::mem::take(&mut self.uses[token as usize]), at);
        }
    }
}

/// A sum over the tokens, so that the hashes of a document's fragments add up to its own.
fn hash_of(ids: &[TokenId]) -> u64 {
    let mix = |&token: &TokenId| {
        let spread = (u64::from(token) + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        (spread ^ spread >> 29).wrapping_mul(0xBF58_476D_1CE4_E5B9).rotate_left(32)
    };
    ids.iter().map(mix).fold(0, u64::wrapping_add)
}
