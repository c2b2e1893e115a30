//! Finds out how a corpus uses each token, in one pass and in memory that does not grow with it.
//!
//! Any number of threads [`measure`](Auditor::measure) batches. The measurements are then
//! [`add`](Auditor::add)ed in reading order, which joins the documents that span batches and makes
//! the result the same at any thread count.

mod holders;
mod measure;
mod mentions;
mod scripts;
mod words;

use std::sync::Mutex;

use foldhash::HashMap;
pub use holders::{FEW_DOCUMENTS, Holder, Origin};
use holders::{Holders, Snippet};
pub use measure::Measurement;
use measure::{Fragment, Scratch};
pub use mentions::Mentions;
use scripts::ScriptBytes;
pub use scripts::script_of;
use words::{Tracer, Words};

use crate::threads::{Spares, lock};
use crate::{Batch, CorpusEncoder, Error, Result, Stop, TokenId};

/// Gathers the [`Usage`] of a vocabulary.
pub struct Auditor {
    encoder: CorpusEncoder,
    tracer: Tracer,
    scratch: Spares<Scratch>,
    usage: Mutex<Usage>,
}

/// How the documents so far use each token. Its vectors are indexed by id.
pub struct Usage {
    /// For each source, how often each token occurs in it.
    pub uses: Vec<Vec<u64>>,
    /// How many documents use each token. Every copy of a document counts.
    pub documents: Vec<u64>,
    /// Characters that no token spells.
    pub dropped: u64,
    holders: Vec<Holders>,
    scripts: ScriptBytes,
    words: Words,
    open: OpenDocument,
}

/// The document that the last batch left unfinished.
#[derive(Default)]
struct OpenDocument {
    origin: Origin,
    hash: u64,
    tokens: HashMap<TokenId, (u64, Snippet)>,
}

impl Auditor {
    /// It also counts the words that contain any of the `traced` bytes. `encoder` should add no
    /// delimiter.
    pub fn new(encoder: CorpusEncoder, sources: usize, traced: &[impl AsRef<[u8]>]) -> Self {
        let size = encoder.encoder().size();
        let usage = Usage {
            uses: vec![vec![0; size]; sources],
            documents: vec![0; size],
            dropped: 0,
            holders: vec![Holders::default(); size],
            scripts: ScriptBytes::default(),
            words: Words::default(),
            open: OpenDocument::default(),
        };
        let tracer = Tracer::new(traced);
        Self { encoder, tracer, scratch: Spares::default(), usage: Mutex::new(usage) }
    }

    /// Encodes a batch and sums it up.
    pub fn measure(&self, batch: &Batch, stop: &Stop) -> Result<Measurement> {
        let encoder = self.encoder.encoder();
        let create = || Ok(Scratch::new(encoder.size()));
        let (measured, dropped) = self.encoder.encode_documents(batch, stop, |ids, lengths| {
            self.scratch.lend(create, |scratch| scratch.measure(batch, ids, lengths))
        })?;
        Ok(Measurement {
            dropped: dropped as u64,
            scripts: ScriptBytes::of(batch),
            words: self.tracer.words_of(batch, encoder.splitter())?,
            ..measured?
        })
    }

    /// Adds the measurement of the next batch in reading order. `locate` takes the index of one of
    /// its documents, and is asked only about those that are kept.
    pub fn add(
        &self,
        measured: &Measurement,
        source: usize,
        locate: impl FnMut(usize) -> Origin,
    ) -> Result<()> {
        let mut usage = lock(&self.usage);
        if source >= usage.uses.len() {
            return Err(Error::Invalid(format!("there is no source {source}")));
        }
        usage.add(measured, source, locate);
        Ok(())
    }

    /// Shows `read` the usage. A document that is still unfinished is taken to end here.
    pub fn usage<R>(&self, read: impl FnOnce(&Usage) -> R) -> R {
        let mut usage = lock(&self.usage);
        usage.close_document();
        read(&usage)
    }

    /// The bytes before and after one of the uses of a holder's token.
    pub fn snippet(&self, holder: &Holder) -> Result<(Vec<u8>, Vec<u8>)> {
        let decode = |ids: &[TokenId]| self.encoder.encoder().decode(ids.iter().copied());
        let (before, after) = holder.snippet.sides();
        Ok((decode(before)?, decode(after)?))
    }
}

impl Usage {
    /// The few documents that use a token most, in descending order.
    pub fn holders(&self, token: TokenId) -> Vec<&Holder> {
        self.holders.get(token as usize).map(Holders::largest).unwrap_or_default()
    }

    /// The bytes of text in each script that occurs, by the names of [`script_of`].
    pub fn scripts(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.scripts.named()
    }

    /// The words that contain traced bytes, with their counts, sorted.
    pub fn words(&self) -> impl Iterator<Item = (&[u8], u64)> {
        self.words.iter()
    }

    fn add(
        &mut self,
        measured: &Measurement,
        source: usize,
        mut locate: impl FnMut(usize) -> Origin,
    ) {
        if let Some(fragment) = &measured.continuation {
            self.extend_document(fragment, source);
        }
        if measured.documents > usize::from(measured.continuation.is_some()) {
            self.close_document();
        }
        let mut origins = vec![None; measured.distinct.len()];
        let mut candidates = measured.candidates.iter();
        for row in &measured.rows {
            let token = row.token as usize;
            self.uses[source][token] += u64::from(row.uses);
            self.documents[token] += u64::from(row.documents);
            self.holders[token].count(row.uses.into());
            for candidate in candidates.by_ref().take(row.candidates.into()) {
                let document = &measured.distinct[candidate.document as usize];
                self.holders[token].offer(
                    document.hash,
                    candidate.uses.into(),
                    document.copies,
                    || {
                        let ids = &measured.ids[document.ids.clone()];
                        let origin = &mut origins[candidate.document as usize];
                        (
                            *origin.get_or_insert_with(|| locate(document.index)),
                            Snippet::new(ids, candidate.at as usize),
                        )
                    },
                );
            }
        }
        if let Some(fragment) = &measured.beginning {
            self.open.origin = locate(measured.documents - 1);
            self.extend_document(fragment, source);
        }
        self.dropped += measured.dropped;
        self.scripts.add(&measured.scripts);
        self.words.add(&measured.words);
    }

    fn extend_document(&mut self, fragment: &Fragment, source: usize) {
        self.open.hash = self.open.hash.wrapping_add(fragment.hash);
        for &(token, uses, snippet) in &fragment.tokens {
            self.uses[source][token as usize] += uses;
            self.open.tokens.entry(token).or_insert((0, snippet)).0 += uses;
        }
    }

    fn close_document(&mut self) {
        let OpenDocument { origin, hash, tokens } = std::mem::take(&mut self.open);
        for (token, (uses, snippet)) in tokens {
            self.documents[token as usize] += 1;
            self.holders[token as usize].count(uses);
            self.holders[token as usize].offer(hash, uses, 1, || (origin, snippet));
        }
    }
}
