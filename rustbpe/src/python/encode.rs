use std::borrow::Cow;
use std::sync::Arc;

use pyo3::exceptions::{PyKeyError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyByteArray, PyBytes, PyDict, PyList, PyString};

use super::batch::{PyBatch, detach_if_large, utf8_of};
use super::id_lists::{id_list, id_lists};
use super::tokens::PyTokenTable;
use super::{PySplitter, PyStop};

use crate::{CorpusEncoder, Delimiter, Encoder, Marked, Result, Stages, TokenId, Vocabulary};

/// A start and an end.
type Span = (usize, usize);

#[pyclass(name = "Encoder", module = "toktui.rustbpe._core", frozen)]
pub(super) struct PyEncoder(pub Arc<Encoder>);

impl PyEncoder {
    fn ids_of(&self, text: &Bound<PyString>) -> PyResult<Vec<TokenId>> {
        let valid = without_surrogates(text)?;
        Ok(detach_if_large(text.py(), valid.len(), || self.0.encode(&valid))?)
    }

    fn bytes_of(&self, ids: &Bound<PyList>) -> PyResult<Vec<u8>> {
        let mut narrow = Vec::with_capacity(ids.len());
        for item in ids {
            let id: i64 = item.extract()?;
            narrow.push(TokenId::try_from(id).map_err(|_| PyKeyError::new_err(id))?);
        }
        Ok(self.0.decode(narrow)?)
    }
}

#[pymethods]
impl PyEncoder {
    #[new]
    fn new(py: Python, model: Vocabulary, stages: Stages, splitter: &PySplitter) -> Result<Self> {
        Ok(Self(py.detach(|| Encoder::new(&model, &stages, splitter.0.clone()))?.into()))
    }

    fn allow(&self, specials: Vec<String>) -> Result<Self> {
        Ok(Self(self.0.allow(&specials)?.into()))
    }

    #[getter]
    fn splitter(&self) -> PySplitter {
        PySplitter(self.0.splitter().clone())
    }

    fn encode<'py>(&self, text: &Bound<'py, PyString>) -> PyResult<Bound<'py, PyList>> {
        id_list(text.py(), &self.ids_of(text)?, self.0.size())
    }

    fn encode_to_buffer<'py>(
        &self,
        text: &Bound<'py, PyString>,
    ) -> PyResult<Bound<'py, PyByteArray>> {
        let ids = self.ids_of(text)?;
        Ok(PyByteArray::new(text.py(), bytemuck::cast_slice(&ids)))
    }

    fn encode_with_offsets(&self, text: &Bound<PyString>) -> PyResult<(Vec<TokenId>, Vec<Span>)> {
        let valid = without_surrogates(text)?;
        let (ids, offsets) =
            detach_if_large(text.py(), valid.len(), || self.0.encode_with_offsets(&valid))?;
        let mut spans: Vec<_> = offsets.into_iter().map(|range| (range.start, range.end)).collect();
        if let Cow::Owned(_) = valid {
            let places = places_in_python(text)?;
            spans.iter_mut().for_each(|span| *span = (places[span.0], places[span.1]));
        }
        Ok((ids, spans))
    }

    fn encode_masked(
        &self,
        py: Python,
        texts: Vec<(String, Vec<Span>, Option<char>)>,
        width: usize,
    ) -> PyResult<Vec<(Vec<u8>, Vec<u8>)>> {
        require_width(&self.0, width)?;
        let encode = |(index, (text, learned, escape)): (usize, &(String, Vec<Span>, _))| {
            let (mut ids, mut mask) = (Vec::new(), Vec::new());
            (self.0.encode_masked(&Marked { text, learned, escape: *escape }, &mut ids, &mut mask))
                .map_err(|error| error.in_document(index))?;
            let packed = match width {
                2 => ids.iter().flat_map(|&id| (id as u16).to_le_bytes()).collect(),
                _ => ids.iter().flat_map(|id| id.to_le_bytes()).collect(),
            };
            Ok((packed, mask))
        };
        Ok(py.detach(|| texts.iter().enumerate().map(encode).collect::<Result<_>>())?)
    }

    #[pyo3(signature = (texts, threads = 0))]
    fn encode_batch(
        &self,
        py: Python,
        texts: Vec<Bound<PyString>>,
        threads: usize,
    ) -> PyResult<Vec<Py<PyList>>> {
        let texts: Vec<_> = texts.iter().map(without_surrogates).collect::<PyResult<_>>()?;
        id_lists(py, &self.0, &texts, threads)
    }

    fn encode_word(&self, word: &[u8]) -> PyResult<Vec<TokenId>> {
        self.0
            .encode_unsplit(word)
            .ok_or_else(|| PyValueError::new_err("no tokens spell this word"))
    }

    fn decode(&self, ids: Vec<i64>) -> PyResult<Vec<u8>> {
        let narrow = |id: i64| TokenId::try_from(id).map_err(|_| PyKeyError::new_err(id));
        let ids: Vec<_> = ids.into_iter().map(narrow).collect::<PyResult<_>>()?;
        Ok(self.0.decode(ids)?)
    }

    fn decode_text<'py>(
        &self,
        ids: &Bound<'py, PyList>,
        has_prefix: bool,
    ) -> PyResult<Bound<'py, PyString>> {
        let (py, bytes) = (ids.py(), self.bytes_of(ids)?);
        let text = bytes.strip_prefix(b" ").filter(|_| has_prefix).unwrap_or(&bytes);
        let replacing = |_| PyString::new(py, &String::from_utf8_lossy(text));
        Ok(PyString::from_bytes(py, text).unwrap_or_else(replacing))
    }

    fn decode_array(&self, py: Python, data: &[u8], width: usize) -> PyResult<Vec<u8>> {
        Ok(match (width, data.as_chunks(), data.as_chunks()) {
            (2, (ids, []), _) => {
                py.detach(|| self.0.decode(ids.iter().map(|&id| u16::from_le_bytes(id).into())))
            }
            (4, _, (ids, [])) => {
                py.detach(|| self.0.decode(ids.iter().map(|&id| u32::from_le_bytes(id))))
            }
            _ => return Err(PyValueError::new_err("the data is not whole ids of 2 or 4 bytes")),
        }?)
    }

    fn merges<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let mut merges: Vec<_> = self.0.merges().collect();
        merges.sort_unstable_by_key(|&(id, _)| id);
        merges.into_py_dict(py)
    }

    fn merges_as(&self, table: &PyTokenTable) -> bool {
        self.0.merges_as(table.listed.as_deref().unwrap_or_default())
    }

    fn unreachable(&self) -> Vec<TokenId> {
        self.0.unreachable()
    }
}

/// The ids in `width` bytes each. They go straight into the result: with a buffer in between, the
/// allocator gives a batch's memory back to the system, and every batch pays for fresh pages.
fn packed_ids<'py>(
    py: Python<'py>,
    ids: &[TokenId],
    width: usize,
) -> PyResult<Bound<'py, PyBytes>> {
    if width == size_of::<TokenId>() {
        return Ok(PyBytes::new(py, bytemuck::cast_slice(ids)));
    }
    PyBytes::new_with(py, ids.len() * width, |bytes| {
        for (place, &id) in bytes.as_chunks_mut().0.iter_mut().zip(ids) {
            *place = (id as u16).to_le_bytes();
        }
        Ok(())
    })
}

fn require_width(encoder: &Encoder, width: usize) -> PyResult<()> {
    if width == 4 || width == 2 && encoder.size() <= 1 << 16 {
        return Ok(());
    }
    Err(PyValueError::new_err(format!("the ids do not fit in {width} bytes")))
}

fn without_surrogates<'a>(text: &'a Bound<PyString>) -> PyResult<Cow<'a, str>> {
    match text.to_str() {
        Ok(valid) => Ok(valid.into()),
        Err(_) => Ok(String::from_utf8_lossy(&utf8_of(text)?).into_owned().into()),
    }
}

/// The index in `text` of each character of [`without_surrogates`], and then of its end. They
/// differ because two surrogates in a row are two characters to Python and one to us.
fn places_in_python(text: &Bound<PyString>) -> PyResult<Vec<usize>> {
    let encoded = text.call_method1("encode", ("utf-32-le", "surrogatepass"))?;
    let codes = encoded.cast::<PyBytes>()?.as_bytes().as_chunks().0;
    let half = |at: usize| codes.get(at).map(|&code| u32::from_le_bytes(code) & !0x3FF);
    let ends_a_pair =
        |at: usize| at > 0 && (half(at - 1), half(at)) == (Some(0xD800), Some(0xDC00));
    Ok((0..=codes.len()).filter(|&at| !ends_a_pair(at)).collect())
}

#[pyclass(name = "CorpusEncoder", module = "toktui.rustbpe._core", frozen)]
pub(super) struct PyCorpusEncoder(CorpusEncoder);

#[pymethods]
impl PyCorpusEncoder {
    #[new]
    #[pyo3(signature = (
        encoder, *,
        delimiter = None, position = "before", end_delimiter = None, skip_unknown = false,
        cache_bytes = CorpusEncoder::DEFAULT_CACHE_BYTES,
    ))]
    fn new(
        encoder: &PyEncoder,
        delimiter: Option<TokenId>,
        position: &str,
        end_delimiter: Option<TokenId>,
        skip_unknown: bool,
        cache_bytes: usize,
    ) -> PyResult<Self> {
        let mut ids = delimiter.into_iter().chain(end_delimiter);
        if let Some(id) = ids.find(|&id| encoder.0.token(id).is_none()) {
            return Err(PyKeyError::new_err(id));
        }
        let delimiter = match (delimiter, position) {
            (None, _) => Delimiter::None,
            (Some(id), "before") => Delimiter::Before(id),
            (Some(id), "after") => Delimiter::After(id),
            (Some(id), "both") => Delimiter::Around(id, end_delimiter.unwrap_or(id)),
            (Some(id), "separator") => Delimiter::AtSeparator(id),
            _ => return Err(PyValueError::new_err(format!("position cannot be {position:?}"))),
        };
        Ok(Self(CorpusEncoder::new(encoder.0.clone(), delimiter, skip_unknown, cache_bytes)))
    }

    fn encode_documents<'py>(
        &self,
        py: Python<'py>,
        batch: &PyBatch,
        width: usize,
        stop: &PyStop,
    ) -> PyResult<(Bound<'py, PyBytes>, usize, Bound<'py, PyBytes>)> {
        require_width(self.0.encoder(), width)?;
        let to_bytes = |ids: &[TokenId], lengths: &[u64]| {
            Python::attach(|py| {
                let lengths = PyBytes::new(py, bytemuck::cast_slice(lengths));
                PyResult::Ok([packed_ids(py, ids, width)?, lengths].map(Bound::unbind))
            })
        };
        let (both, dropped) = py.detach(|| self.0.encode_documents(&batch.0, &stop.0, to_bytes))?;
        let [ids, lengths] = both?;
        Ok((ids.into_bound(py), dropped, lengths.into_bound(py)))
    }

    fn histogram(&self, py: Python, batch: &PyBatch, stop: &PyStop) -> Result<Vec<u64>> {
        let mut counts = vec![0; self.0.encoder().size()];
        let tally =
            |ids: &[TokenId], _: &[u64]| ids.iter().for_each(|&id| counts[id as usize] += 1);
        py.detach(|| self.0.encode_documents(&batch.0, &stop.0, tally))?;
        Ok(counts)
    }
}
