use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use pyo3::exceptions::{PyKeyError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyString};

use super::batch::{PyBatch, detach_if_large, utf8_of};
use super::{PySplitter, PyStop};
use crate::{CorpusEncoder, Delimiter, Encoder, Matching, Pair, Result, TokenId, Unit, Vocabulary};

#[pyclass(name = "Encoder", module = "toktui.rustbpe._core", frozen)]
pub(super) struct PyEncoder(pub Arc<Encoder>);

#[pymethods]
impl PyEncoder {
    #[new]
    #[pyo3(signature = (
        tokens, splitter, *,
        specials = HashMap::new(), merges = HashMap::new(), chars = false, longest_match = false,
    ))]
    fn new(
        py: Python,
        tokens: Vec<Option<Bound<PyBytes>>>,
        splitter: &PySplitter,
        specials: HashMap<String, TokenId>,
        merges: HashMap<TokenId, Pair>,
        chars: bool,
        longest_match: bool,
    ) -> Result<Self> {
        let vocabulary = Vocabulary {
            tokens: tokens
                .iter()
                .map(|token| token.as_ref().map(|bytes| bytes.as_bytes()))
                .collect(),
            specials: specials.iter().map(|(text, &id)| (text.as_str(), id)).collect(),
            halves: merges,
            unit: if chars { Unit::Char } else { Unit::Byte },
            matching: if longest_match { Matching::Longest } else { Matching::Merges },
        };
        Ok(Self(py.detach(|| Encoder::new(&vocabulary, splitter.0.clone()))?.into()))
    }

    fn encode(&self, py: Python, text: &Bound<PyString>) -> PyResult<Vec<TokenId>> {
        let text = without_surrogates(text)?;
        Ok(detach_if_large(py, text.len(), || self.0.encode(&text))?)
    }

    #[pyo3(signature = (texts, threads = 0))]
    fn encode_batch(
        &self,
        py: Python,
        texts: Vec<Bound<PyString>>,
        threads: usize,
    ) -> PyResult<Vec<Vec<TokenId>>> {
        let texts: Vec<_> = texts.iter().map(without_surrogates).collect::<PyResult<_>>()?;
        Ok(py.detach(|| self.0.encode_batch(&texts, threads))?)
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

    fn merges(&self) -> HashMap<TokenId, Pair> {
        self.0.merges().collect()
    }
}

fn without_surrogates<'a>(text: &'a Bound<PyString>) -> PyResult<Cow<'a, str>> {
    match text.to_str() {
        Ok(valid) => Ok(valid.into()),
        Err(_) => Ok(String::from_utf8_lossy(&utf8_of(text)?).into_owned().into()),
    }
}

#[pyclass(name = "CorpusEncoder", module = "toktui.rustbpe._core", frozen)]
pub(super) struct PyCorpusEncoder(CorpusEncoder);

#[pymethods]
impl PyCorpusEncoder {
    #[new]
    #[pyo3(signature = (
        encoder, *,
        delimiter = None, position = "before", skip_unknown = false,
        cache_bytes = CorpusEncoder::DEFAULT_CACHE_BYTES,
    ))]
    fn new(
        encoder: &PyEncoder,
        delimiter: Option<TokenId>,
        position: &str,
        skip_unknown: bool,
        cache_bytes: usize,
    ) -> PyResult<Self> {
        let delimiter = match (delimiter, position) {
            (None, _) => Delimiter::None,
            (Some(id), _) if encoder.0.token(id).is_none() => return Err(PyKeyError::new_err(id)),
            (Some(id), "before") => Delimiter::Before(id),
            (Some(id), "after") => Delimiter::After(id),
            (Some(id), "separator") => Delimiter::AtSeparator(id),
            _ => return Err(PyValueError::new_err(format!("position cannot be {position:?}"))),
        };
        Ok(Self(CorpusEncoder::new(encoder.0.clone(), delimiter, skip_unknown, cache_bytes)))
    }

    fn encode<'py>(
        &self,
        py: Python<'py>,
        batch: &PyBatch,
        width: usize,
        stop: &PyStop,
    ) -> PyResult<(Bound<'py, PyBytes>, usize)> {
        if !(width == 4 || width == 2 && self.0.encoder().size() <= 1 << 16) {
            return Err(PyValueError::new_err(format!("the ids do not fit in {width} bytes")));
        }
        let to_bytes = |ids: &[TokenId]| {
            let narrow: Vec<u16> =
                if width == 2 { ids.iter().map(|&id| id as u16).collect() } else { Vec::new() };
            let bytes =
                if width == 2 { bytemuck::cast_slice(&narrow) } else { bytemuck::cast_slice(ids) };
            Python::attach(|py| PyBytes::new(py, bytes).unbind())
        };
        let (bytes, dropped) = py.detach(|| self.0.encode(&batch.0, &stop.0, to_bytes))?;
        Ok((bytes.into_bound(py), dropped))
    }

    fn histogram(&self, py: Python, batch: &PyBatch, stop: &PyStop) -> Result<Vec<u64>> {
        let mut counts = vec![0; self.0.encoder().size()];
        let tally = |ids: &[TokenId]| ids.iter().for_each(|&id| counts[id as usize] += 1);
        py.detach(|| self.0.encode(&batch.0, &stop.0, tally))?;
        Ok(counts)
    }
}
