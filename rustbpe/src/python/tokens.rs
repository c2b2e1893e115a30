//! The table of a tokenizer's tokens, and the readers of files that fill one.

use std::sync::Arc;

use pyo3::exceptions::{PyNotImplementedError, PyOverflowError, PyValueError};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{IntoPyDict, PyBytes, PyDict, PyMapping, PyString, PyTuple, PyType};

use crate::files::{self, FileFault, SpelledTokens, Spelling};
use crate::{Error, MAX_VOCAB_SIZE, Pair, Result, TokenId, Tokens};

impl From<FileFault> for PyErr {
    fn from(fault: FileFault) -> Self {
        match fault {
            FileFault::Damaged(fault) => PyValueError::new_err(fault),
            FileFault::Unsupported(feature) => PyNotImplementedError::new_err(feature),
            FileFault::IdTooHigh(id) => PyOverflowError::new_err(id),
        }
    }
}

#[pyfunction]
pub(super) fn json_fields<'py>(
    py: Python<'py>,
    json: &[u8],
) -> PyResult<Option<Bound<'py, PyDict>>> {
    py.detach(|| files::json_fields(json)).map(|fields| fields.into_py_dict(py)).transpose()
}

#[pyclass(name = "TokenTable", module = "toktui.rustbpe._core", frozen, eq)]
pub(super) struct PyTokenTable {
    pub tokens: Arc<Tokens>,
    pub listed: Option<Arc<[Pair]>>,
    // Python's views, each made when it is first asked for.
    tokens_view: PyOnceLock<Py<PyTuple>>,
    halves_view: PyOnceLock<Py<PyDict>>,
    listed_view: PyOnceLock<Py<PyTuple>>,
}

impl PyTokenTable {
    fn of(tokens: impl Into<Arc<Tokens>>, listed: Option<Vec<Pair>>) -> Self {
        Self {
            tokens: tokens.into(),
            listed: listed.map(Arc::from),
            tokens_view: PyOnceLock::new(),
            halves_view: PyOnceLock::new(),
            listed_view: PyOnceLock::new(),
        }
    }
}

impl PartialEq for PyTokenTable {
    fn eq(&self, other: &Self) -> bool {
        self.tokens == other.tokens && self.listed == other.listed
    }
}

#[pymethods]
impl PyTokenTable {
    #[new]
    #[pyo3(signature = (tokens = Vec::new(), halves = None, listed = None))]
    fn new(
        tokens: Vec<Option<Bound<PyBytes>>>,
        halves: Option<Bound<PyAny>>,
        listed: Option<Vec<Pair>>,
    ) -> PyResult<Self> {
        let mut pairs = Vec::<(TokenId, Pair)>::new();
        if let Some(halves) = halves {
            for item in halves.call_method0("items")?.try_iter()? {
                pairs.push(item?.extract()?);
            }
        }
        let by_id = tokens.iter().map(|token| token.as_ref().map(|bytes| bytes.as_bytes()));
        Ok(Self::of(by_id.collect::<Tokens>().with_halves(pairs), listed))
    }

    #[staticmethod]
    fn from_ranks(py: Python, file: &[u8]) -> PyResult<Self> {
        Ok(Self::of(py.detach(|| files::read_ranks(file))?, None))
    }

    #[staticmethod]
    fn from_entries(py: Python, tokens: &[u8], listed: Option<&[u8]>) -> PyResult<Self> {
        py.detach(|| {
            let tokens = files::read_entries(tokens)?;
            let listed = listed.map(|json| files::read_pairs(json, &tokens)).transpose()?;
            Ok(Self::of(tokens, listed))
        })
    }

    fn to_entries(&self, py: Python) -> Vec<u8> {
        py.detach(|| files::write_entries(&self.tokens).into_bytes())
    }

    fn __len__(&self) -> usize {
        self.tokens.len()
    }

    fn __reduce__<'py>(
        slf: &Bound<'py, Self>,
    ) -> PyResult<(Bound<'py, PyType>, Bound<'py, PyTuple>)> {
        let (py, table) = (slf.py(), slf.get());
        let arguments = (table.tokens(py)?, table.halves(py)?, table.listed(py)?);
        Ok((slf.get_type(), arguments.into_pyobject(py)?))
    }

    fn get(&self, id: i64) -> Option<&[u8]> {
        self.tokens.get(id.try_into().ok()?)
    }

    #[getter]
    fn tokens(&self, py: Python) -> PyResult<&Py<PyTuple>> {
        let make = || PyTuple::new(py, self.tokens.iter()).map(Bound::unbind);
        self.tokens_view.get_or_try_init(py, make)
    }

    #[getter]
    fn halves(&self, py: Python) -> PyResult<&Py<PyDict>> {
        let make = || self.tokens.halves().iter().copied().into_py_dict(py).map(Bound::unbind);
        self.halves_view.get_or_try_init(py, make)
    }

    #[getter]
    fn listed(&self, py: Python) -> PyResult<Option<&Py<PyTuple>>> {
        let Some(listed) = &self.listed else { return Ok(None) };
        let make = || PyTuple::new(py, listed.iter().copied()).map(Bound::unbind);
        self.listed_view.get_or_try_init(py, make).map(Some)
    }

    #[getter]
    fn has_list(&self) -> bool {
        self.listed.is_some()
    }

    fn without_list(&self) -> Self {
        Self::of(self.tokens.clone(), None)
    }

    fn with_merges(&self, pairs: Vec<Pair>, first_id: usize) -> Result<Self> {
        let mut tokens = Tokens::clone(&self.tokens);
        (tokens.len()..first_id.min(MAX_VOCAB_SIZE)).for_each(|_| tokens.push(None));
        for &pair in &pairs {
            tokens.push_merge(pair).ok_or(Error::UnknownId(pair.0.max(pair.1)))?;
        }
        Ok(Self::of(tokens, self.listed.as_deref().map(|listed| [listed, &pairs].concat())))
    }

    fn missing_bytes(&self) -> Vec<u8> {
        let mut has_token = [false; 256];
        for token in self.tokens.iter() {
            if let Some(&[byte]) = token {
                has_token[usize::from(byte)] = true;
            }
        }
        (0..=u8::MAX).filter(|&byte| !has_token[usize::from(byte)]).collect()
    }

    fn packed(&self) -> Vec<u8> {
        let mut packed = Vec::new();
        for token in self.tokens.iter().map(Option::unwrap_or_default) {
            packed.extend((token.len() as u32).to_le_bytes());
            packed.extend_from_slice(token);
        }
        packed
    }
}

#[pyclass(name = "SpelledTokens", module = "toktui.rustbpe._core", frozen)]
pub(super) struct PySpelledTokens(SpelledTokens);

#[pymethods]
impl PySpelledTokens {
    #[new]
    fn new(py: Python, vocab: &[u8], merges: &[u8]) -> PyResult<Self> {
        Ok(Self(py.detach(|| SpelledTokens::read(vocab, merges))?))
    }

    fn __len__(&self) -> usize {
        self.0.count()
    }

    fn __contains__(&self, text: &Bound<PyString>) -> bool {
        self.get(text).is_some()
    }

    /// No entry has a lone surrogate, so such a text is simply not found.
    fn get(&self, text: &Bound<PyString>) -> Option<TokenId> {
        self.0.id(text.to_str().ok()?)
    }

    fn text(&self, id: i64) -> Option<&str> {
        self.0.text(id.try_into().ok()?)
    }

    fn is_merged(&self, text: &Bound<PyString>) -> bool {
        self.get(text).is_some_and(|id| self.0.is_merged(id))
    }

    fn ordinary(
        &self,
        specials: &Bound<PyMapping>,
        added: &Bound<PyMapping>,
        metaspace: bool,
        byte_ids: Vec<Option<TokenId>>,
    ) -> PyResult<PyTokenTable> {
        let py = specials.py();
        let specials: Vec<_> = specials.items()?.extract()?;
        let added: Vec<_> = added.items()?.extract()?;
        let spelling = if metaspace {
            Spelling::Metaspace { byte_ids: &byte_ids }
        } else {
            Spelling::ByteLevel
        };
        let (tokens, listed) = py.detach(|| self.0.ordinary(spelling, &specials, &added))?;
        Ok(PyTokenTable::of(tokens, Some(listed)))
    }
}
