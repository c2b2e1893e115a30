//! Limits on how much is read, applied so that the result does not depend on where batches end.

use super::{Batch, Document};
use crate::Splitter;
use crate::split::starts_character;

/// How much to read. 0 means no limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// Stop after the document that takes the total past this many code points, as nanochat does.
    pub max_chars: u64,
    /// Keep only this many code points of each document.
    pub doc_cap: u64,
    /// Stop after this many documents.
    pub max_docs: u64,
    /// Stop at the last word boundary within this many bytes.
    pub max_bytes: u64,
}

/// What a [`Budget`] has let in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    /// Documents, each counted where it begins.
    pub documents: u64,
    /// Their code points, after cropping.
    pub chars: u64,
    /// Their bytes, after cropping.
    pub bytes: u64,
    /// Documents that were longer than the cap.
    pub cropped_documents: u64,
    /// Code points that the cap removed.
    pub cropped_chars: u64,
    /// Whether nothing more will be let in.
    pub exhausted: bool,
}

/// Applies [`Limits`] to batches, which must come in reading order.
pub struct Budget {
    limits: Limits,
    splitter: Splitter,
    totals: Totals,
    /// Code points so far in the document being read, before cropping.
    document_chars: u64,
}

impl Budget {
    /// A budget with nothing used yet. `splitter` says where words end.
    pub fn new(limits: Limits, splitter: Splitter) -> Self {
        let or_endless = |limit| if limit == 0 { u64::MAX } else { limit };
        let limits = Limits {
            max_chars: or_endless(limits.max_chars),
            doc_cap: or_endless(limits.doc_cap),
            max_docs: or_endless(limits.max_docs),
            max_bytes: or_endless(limits.max_bytes),
        };
        Self { limits, splitter, totals: Totals::default(), document_chars: 0 }
    }

    /// What has been let in so far.
    pub fn totals(&self) -> Totals {
        self.totals
    }

    /// The part of `batch` that the limits let in. Documents keep their indices.
    pub fn admit(&mut self, batch: &Batch) -> Batch {
        let mut admitted = Batch { faults: batch.faults, ..batch.emptied() };
        for (index, document) in batch.documents.iter().enumerate() {
            if self.totals.exhausted {
                break;
            }
            let continues = index == 0 && batch.continues;
            let ends = index + 1 < batch.len() || !batch.unfinished;
            admitted.documents.extend(self.admit_document(batch, document, continues));
            let Totals { chars, documents, .. } = self.totals;
            let enough = chars > self.limits.max_chars || documents >= self.limits.max_docs;
            self.totals.exhausted |= ends && enough;
        }
        admitted.continues = batch.continues && !admitted.is_empty();
        admitted.unfinished = batch.unfinished && !self.totals.exhausted;
        admitted
    }

    fn admit_document(
        &mut self,
        batch: &Batch,
        whole: &Document,
        continues: bool,
    ) -> Option<Document> {
        let before = if continues { self.document_chars } else { 0 };
        self.document_chars = before + whole.chars as u64;

        let mut kept = whole.clone();
        let char_room = self.limits.doc_cap.saturating_sub(before);
        if whole.chars as u64 > char_room {
            let len = char_offset(&batch.buffer()[whole.range.clone()], char_room as usize);
            kept = batch.prefix(whole, len);
        }
        let byte_room = self.limits.max_bytes - self.totals.bytes;
        if kept.range.len() as u64 > byte_room {
            self.totals.exhausted = true;
            let len = batch.fitting_prefix(&kept, byte_room as usize, continues, &self.splitter);
            if len == 0 && !continues {
                return None;
            }
            kept = batch.prefix(&kept, len);
        } else if kept.chars < whole.chars {
            self.totals.cropped_documents += u64::from(before <= self.limits.doc_cap);
            self.totals.cropped_chars += (whole.chars - kept.chars) as u64;
        }
        self.totals.documents += u64::from(!continues);
        self.totals.chars += kept.chars as u64;
        self.totals.bytes += kept.range.len() as u64;
        Some(kept)
    }
}

/// Where the character with this index begins. `text` must have it.
fn char_offset(text: &[u8], mut index: usize) -> usize {
    let mut at = 0;
    // The next `index` bytes cannot pass it, and they can be counted many at a time.
    while index > 0 {
        let step = index;
        index -= bytecount::num_chars(&text[at..at + step]);
        at += step;
    }
    at + text[at..].iter().take_while(|&&byte| !starts_character(byte)).count()
}
