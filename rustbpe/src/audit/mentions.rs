//! Finds the documents that contain some texts, however they are cut into words and tokens.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use foldhash::quality::FixedState;

use super::FEW_DOCUMENTS;
use crate::{Batch, Error, Result, Splitter, Stop};

/// A DFA searches several times as fast as the default automaton, but takes up to 1 kB for each byte
/// of the texts. So it is used only for this many bytes.
const MOST_BYTES_FOR_DFA: usize = 1 << 16;

/// Looks for many texts at once, without regard to the case of ASCII letters.
pub struct Mentions {
    texts: AhoCorasick,
    splitter: Splitter,
}

impl Mentions {
    /// Documents are normalised as `splitter` does it before they are searched.
    pub fn new(texts: &[impl AsRef<[u8]>], splitter: Splitter) -> Result<Self> {
        let bytes: usize = texts.iter().map(|text| text.as_ref().len()).sum();
        let kind = (bytes <= MOST_BYTES_FOR_DFA).then_some(AhoCorasickKind::DFA);
        let built = AhoCorasick::builder().kind(kind).ascii_case_insensitive(true).build(texts);
        Ok(Self { texts: built.map_err(|error| Error::Invalid(error.to_string()))?, splitter })
    }

    /// For each text, the hashes of the documents that contain it, up to one more than
    /// [`FEW_DOCUMENTS`]. Copies have one hash. A document that is not whole in the batch has None.
    pub fn find(&self, batch: &Batch, stop: &Stop) -> Result<Vec<BTreeSet<Option<u64>>>> {
        let mut found = vec![BTreeSet::new(); self.texts.patterns_len()];
        for (index, text) in batch.documents().enumerate() {
            stop.check()?;
            let is_cut =
                index == 0 && batch.continues || index + 1 == batch.len() && batch.unfinished;
            let hash = std::cell::LazyCell::new(|| FixedState::default().hash_one(text));
            for each in self.texts.find_overlapping_iter(&*self.splitter.normalize(text)) {
                let documents = &mut found[each.pattern().as_usize()];
                if documents.len() <= FEW_DOCUMENTS {
                    documents.insert((!is_cut).then(|| *hash));
                }
            }
        }
        Ok(found)
    }
}
