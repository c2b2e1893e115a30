//! Finds the documents in plain text and in Arrow arrays, without copying them.

use memchr::memmem;

use super::{Batch, Document, OnError, append};
use crate::{Error, Result};

/// The parts of an Arrow array of strings, other than its text.
#[derive(Clone, Copy, Debug)]
pub struct ArrowStrings<'a> {
    /// One bit a row, clear for a null. None if no row is null.
    pub validity: Option<&'a [u8]>,
    /// Where each row starts, in little-endian order.
    pub offsets: &'a [u8],
    /// Whether an offset takes eight bytes rather than four.
    pub large: bool,
    /// The first row of a sliced array.
    pub first_row: usize,
    /// How many rows it has.
    pub rows: usize,
}

impl Batch {
    /// The documents between separators. An empty tail after the last is no document, unless
    /// it is a part of one: see [`continues`](Self::continues) and [`unfinished`](Self::unfinished).
    pub fn from_text(
        data: impl AsRef<[u8]> + Send + Sync + 'static,
        separator: &[u8],
        on_error: OnError,
        continues: bool,
        unfinished: bool,
    ) -> Result<Self> {
        let text = data.as_ref();
        let (mut documents, mut start) = (Vec::new(), 0);
        if !separator.is_empty() {
            for end in memmem::find_iter(text, separator) {
                documents.push(Document { before_separator: true, ..Document::new(start..end) });
                start = end + separator.len();
            }
        }
        if start < text.len() || unfinished || (continues && documents.is_empty()) {
            documents.push(Document::new(start..text.len()));
        }
        Ok(Self { continues, unfinished, ..Self::checked(data, documents, on_error)? })
    }

    /// The rows of an Arrow array that are not null.
    pub fn from_arrow(
        data: impl AsRef<[u8]> + Send + Sync + 'static,
        array: ArrowStrings,
        on_error: OnError,
    ) -> Result<Self> {
        let documents = (array.documents(data.as_ref().len()))
            .ok_or_else(|| Error::Invalid("the Arrow array's offsets are damaged".into()))?;
        let nulls = array.rows - documents.len();
        let mut batch = Self::of_rows(data, documents, on_error)?;
        batch.faults.nulls = nulls;
        Ok(batch)
    }

    /// A batch of copies of `texts`, which need not be valid.
    pub fn from_bytes(
        texts: impl IntoIterator<Item = impl AsRef<[u8]>>,
        on_error: OnError,
    ) -> Result<Self> {
        let mut buffer = Vec::new();
        let documents = texts
            .into_iter()
            .map(|text| Document::new(append(&mut buffer, text.as_ref())))
            .collect();
        Self::of_rows(buffer, documents, on_error)
    }

    /// Like `checked`, but places a fault within its document.
    pub(super) fn of_rows(
        data: impl AsRef<[u8]> + Send + Sync + 'static,
        documents: Vec<Document>,
        on_error: OnError,
    ) -> Result<Self> {
        let starts: Vec<_> = documents.iter().map(|document| document.range.start).collect();
        let mut batch = Self::checked(data, documents, on_error);
        Self::move_fault(&mut batch, |place| place.offset - starts[place.document]);
        batch
    }

    /// Restates the offset of a batch's first invalid sequence, be it an error or repaired.
    pub(super) fn move_fault(batch: &mut Result<Self>, offset: impl Fn(crate::Place) -> usize) {
        let place = match batch {
            Ok(batch) => batch.faults.first_repair.as_mut(),
            Err(Error::Text(_, place)) => Some(place),
            Err(_) => None,
        };
        if let Some(place) = place {
            place.offset = offset(*place);
        }
    }
}

impl ArrowStrings<'_> {
    fn documents(&self, text_len: usize) -> Option<Vec<Document>> {
        let mut documents = Vec::new();
        for row in self.first_row..self.first_row.checked_add(self.rows)? {
            if self.is_valid(row)? {
                let (start, end) = (self.offset(row)?, self.offset(row + 1)?);
                let range = (start <= end && end <= text_len).then_some(start..end)?;
                documents.push(Document { origin: row - self.first_row, ..Document::new(range) });
            }
        }
        Some(documents)
    }

    fn is_valid(&self, row: usize) -> Option<bool> {
        self.validity.map_or(Some(true), |bits| Some(bits.get(row / 8)? >> (row % 8) & 1 == 1))
    }

    fn offset(&self, row: usize) -> Option<usize> {
        if self.large {
            i64::from_le_bytes(*self.offsets.as_chunks().0.get(row)?).try_into().ok()
        } else {
            i32::from_le_bytes(*self.offsets.as_chunks().0.get(row)?).try_into().ok()
        }
    }
}
