//! Documents in bulk: one buffer and a list of ranges, checked to be UTF-8.

mod budget;
mod csv;
mod cursor;
mod holdout;
mod json;
mod read;

use std::ops::Range;
use std::sync::Arc;

pub use budget::{Budget, Limits, Totals};
pub use csv::{CsvDialect, CsvProgress, CsvRows};
pub use read::ArrowStrings;

use crate::split::starts_character;
use crate::{Error, Place, Result, Splitter, TextFault};

/// A word longer than this is cut inside when nothing else of its document fits a limit.
const LONGEST_UNCUT_WORD: usize = 1024;

/// What to do with invalid UTF-8 and lone surrogates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnError {
    /// Put U+FFFD in their place.
    Replace,
    /// Drop them, and drop malformed JSON lines and CSV rows too.
    Skip,
    /// Return an error.
    Fail,
}

/// What had to be repaired or left out in reading a batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Faults {
    /// Invalid sequences that were replaced or dropped.
    pub repaired: usize,
    /// Where the first one was.
    pub first_repair: Option<Place>,
    /// Rows whose text is null or absent.
    pub nulls: usize,
    /// JSON lines or CSV rows that could not be parsed.
    pub malformed: usize,
}

/// Documents, of which the first and last may be parts of longer ones. Clones share the text.
#[derive(Clone)]
pub struct Batch {
    buffer: Arc<dyn AsRef<[u8]> + Send + Sync>,
    documents: Vec<Document>,
    /// The first document began in the batch before.
    pub continues: bool,
    /// The last document goes on in the next batch.
    pub unfinished: bool,
    /// The next few kilobytes of an unfinished document, if the reader has them. They are not
    /// checked, and serve only the [record of seen text](crate::Seen).
    pub following: Vec<u8>,
    /// What was wrong with the input.
    pub faults: Faults,
}

#[derive(Clone)]
struct Document {
    range: Range<usize>,
    chars: usize,
    before_separator: bool,
    /// See [`Batch::origin_of`].
    origin: usize,
    /// The bytes that were cut from its end. They still follow `range` in the buffer.
    cropped: usize,
}

impl Document {
    fn new(range: Range<usize>) -> Self {
        Self { origin: range.start, range, chars: 0, before_separator: false, cropped: 0 }
    }
}

impl Batch {
    /// A batch of copies of `texts`.
    pub fn from_strings(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let (mut buffer, mut documents) = (Vec::new(), Vec::new());
        for text in texts {
            let text = text.as_ref().as_bytes();
            let range = append(&mut buffer, text);
            documents.push(Document { chars: bytecount::num_chars(text), ..Document::new(range) });
        }
        Self::of_valid(buffer, documents)
    }

    /// One batch with the documents of many.
    pub fn concat<'a>(batches: impl IntoIterator<Item = &'a Self>) -> Self {
        let (mut buffer, mut documents, mut faults) = (Vec::new(), Vec::new(), Faults::default());
        let (mut continues, mut unfinished) = (None, false);
        for batch in batches {
            let moved =
                |place: Place| Place { document: documents.len() + place.document, ..place };
            faults.first_repair = faults.first_repair.or(batch.faults.first_repair.map(moved));
            faults.repaired += batch.faults.repaired;
            faults.nulls += batch.faults.nulls;
            faults.malformed += batch.faults.malformed;
            continues.get_or_insert(batch.continues);
            unfinished = batch.unfinished;
            for (document, text) in batch.documents.iter().zip(batch.documents()) {
                let range = append(&mut buffer, text);
                documents.push(Document { range, cropped: 0, ..*document });
            }
        }
        Self {
            continues: continues == Some(true),
            unfinished,
            faults,
            ..Self::of_valid(buffer, documents)
        }
    }

    fn of_valid(
        buffer: impl AsRef<[u8]> + Send + Sync + 'static,
        documents: Vec<Document>,
    ) -> Self {
        let buffer = Arc::new(buffer);
        let (following, faults) = (Vec::new(), Faults::default());
        Self { buffer, documents, continues: false, unfinished: false, following, faults }
    }

    /// Validates the documents and counts their characters. Only a faulty batch is copied.
    fn checked(
        buffer: impl AsRef<[u8]> + Send + Sync + 'static,
        mut documents: Vec<Document>,
        on_error: OnError,
    ) -> Result<Self> {
        let bytes = buffer.as_ref();
        let mut first_repair = None;
        for (index, document) in documents.iter_mut().enumerate() {
            let text = &bytes[document.range.clone()];
            if let Err(error) = simdutf8::compat::from_utf8(text) {
                let offset = document.range.start + error.valid_up_to();
                first_repair = Some(Place { document: index, offset });
                break;
            }
            document.chars = bytecount::num_chars(text);
        }
        let replacement = match (first_repair, on_error) {
            (None, _) => return Ok(Self::of_valid(buffer, documents)),
            (Some(place), OnError::Fail) => return Err(Error::Text(TextFault::Utf8, place)),
            (Some(_), OnError::Replace) => "\u{FFFD}",
            (Some(_), OnError::Skip) => "",
        };
        let mut mended = Vec::with_capacity(bytes.len());
        let mut faults = Faults { first_repair, ..Faults::default() };
        for document in &mut documents {
            let start = mended.len();
            faults.repaired += mend(&bytes[document.range.clone()], replacement, &mut mended);
            document.range = start..mended.len();
            document.chars = bytecount::num_chars(&mended[start..]);
        }
        Ok(Self { faults, ..Self::of_valid(mended, documents) })
    }

    /// How many documents it has, whole or in part.
    pub fn len(&self) -> usize {
        self.documents.len()
    }

    /// Whether it has no documents.
    pub fn is_empty(&self) -> bool {
        self.documents.is_empty()
    }

    /// The documents' total length in UTF-8.
    pub fn bytes(&self) -> usize {
        self.documents.iter().map(|document| document.range.len()).sum()
    }

    /// The documents' total length in code points.
    pub fn chars(&self) -> usize {
        self.documents.iter().map(|document| document.chars).sum()
    }

    /// How many separators [`from_text`](Self::from_text) found.
    pub fn separators(&self) -> usize {
        self.documents.iter().filter(|document| document.before_separator).count()
    }

    /// Each document, as valid UTF-8.
    pub fn documents(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        let buffer = self.buffer();
        self.documents.iter().map(move |document| &buffer[document.range.clone()])
    }

    /// Where each document lies in the buffer, and where it ended before a limit cut it short.
    pub(crate) fn uncropped_places(&self) -> impl Iterator<Item = (Range<usize>, usize)> {
        self.documents.iter().map(|each| (each.range.clone(), each.range.end + each.cropped))
    }

    /// Where a document came from: its offset in plain text, its record's offset in JSON, or its
    /// row in CSV or in an Arrow array.
    pub fn origin_of(&self, document: usize) -> Option<usize> {
        Some(self.documents.get(document)?.origin)
    }

    /// The distinct characters, ascending.
    pub fn alphabet(&self) -> String {
        let mut seen = vec![false; 0x100];
        for text in self.documents() {
            if text.is_ascii() {
                text.iter().for_each(|&byte| seen[usize::from(byte)] = true);
                continue;
            }
            for code in String::from_utf8_lossy(text).chars().map(|each| each as usize) {
                if code >= seen.len() {
                    seen.resize(code + 1, false);
                }
                seen[code] = true;
            }
        }
        ('\0'..=char::MAX)
            .take(seen.len())
            .filter(|&each| seen.get(each as usize) == Some(&true))
            .collect()
    }

    /// A batch of the documents at `indices`, or None if there is no such document.
    pub fn select(&self, indices: &[usize]) -> Option<Self> {
        let documents = indices.iter().map(|&index| self.documents.get(index).cloned());
        Some(Self {
            documents: documents.collect::<Option<_>>()?,
            continues: self.continues && indices.first() == Some(&0),
            unfinished: self.unfinished
                && indices.last().is_some_and(|last| last + 1 == self.len()),
            ..self.emptied()
        })
    }

    /// At most `max_bytes`, ending at a word boundary, and the rest.
    pub fn split_at(&self, max_bytes: usize, splitter: &Splitter) -> (Self, Self) {
        let mut room = max_bytes;
        let overflows = |document: &Document| match room.checked_sub(document.range.len()) {
            Some(left) => {
                room = left;
                false
            }
            None => true,
        };
        let Some(index) = self.documents.iter().position(overflows) else {
            return (self.clone(), self.emptied());
        };
        let (mut head, mut rest) = (self.clone(), self.emptied());
        rest.documents = head.documents.split_off(index);
        rest.unfinished = self.unfinished;
        rest.continues = index == 0 && self.continues;

        let crossing = &mut rest.documents[0];
        let len = self.fitting_prefix(crossing, room, rest.continues, splitter);
        if len > 0 {
            let prefix = self.prefix(crossing, len);
            crossing.range.start += len;
            crossing.chars -= prefix.chars;
            head.documents.push(Document { before_separator: false, ..prefix });
            rest.continues = true;
        }
        head.continues &= !head.is_empty();
        head.unfinished = len > 0;
        if index + 1 < self.len() {
            head.following.clear();
        }
        (head, rest)
    }

    /// Whether a separator followed the document in the text that it was read from.
    pub(crate) fn is_before_separator(&self, document: usize) -> bool {
        self.documents[document].before_separator
    }

    /// How much of a document that is longer than `room` to keep. A document that `continues` was
    /// cut at a word boundary already, so the answer does not depend on where batches end.
    fn fitting_prefix(
        &self,
        document: &Document,
        room: usize,
        continues: bool,
        splitter: &Splitter,
    ) -> usize {
        let text = &self.buffer()[document.range.clone()];
        let inside_a_word = || {
            let worth_it = !continues && room > LONGEST_UNCUT_WORD;
            (0..=room).rfind(|&at| worth_it && starts_character(text[at]))
        };
        splitter.last_cut(text, room).or_else(inside_a_word).unwrap_or(0)
    }

    fn prefix(&self, document: &Document, len: usize) -> Document {
        let range = document.range.start..document.range.start + len;
        let chars = bytecount::num_chars(&self.buffer()[range.clone()]);
        let cropped = document.cropped + document.range.len() - len;
        Document { range, chars, cropped, ..*document }
    }

    fn emptied(&self) -> Self {
        let (buffer, following) = (self.buffer.clone(), self.following.clone());
        Self { buffer, following, ..Self::of_valid([], Vec::new()) }
    }

    pub(crate) fn buffer(&self) -> &[u8] {
        (*self.buffer).as_ref()
    }
}

fn append(buffer: &mut Vec<u8>, text: &[u8]) -> Range<usize> {
    buffer.extend_from_slice(text);
    buffer.len() - text.len()..buffer.len()
}

/// Copies `text` with `replacement` for each invalid sequence, and returns how many there were.
fn mend(text: &[u8], replacement: &str, mended: &mut Vec<u8>) -> usize {
    let mut repaired = 0;
    for chunk in text.utf8_chunks() {
        mended.extend_from_slice(chunk.valid().as_bytes());
        if !chunk.invalid().is_empty() {
            mended.extend_from_slice(replacement.as_bytes());
            repaired += 1;
        }
    }
    repaired
}
