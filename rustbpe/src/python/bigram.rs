use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::{Bigrams, TokenId};

#[pyclass(name = "Bigrams", module = "toktui.rustbpe._core")]
pub(super) struct PyBigrams(Bigrams);

#[pymethods]
impl PyBigrams {
    #[new]
    fn new(vocab_size: TokenId) -> Self {
        Self(Bigrams::new(vocab_size))
    }

    fn add(
        &mut self,
        py: Python,
        ids: &[u8],
        lengths: Vec<usize>,
        is_scored: Vec<bool>,
    ) -> PyResult<()> {
        let mut rest = ids.as_chunks().0;
        if lengths.iter().sum::<usize>() != rest.len() || lengths.len() != is_scored.len() {
            return Err(PyValueError::new_err("the ids and the documents do not match"));
        }
        Ok(py.detach(|| {
            lengths.into_iter().zip(is_scored).try_for_each(|(length, is_scored)| {
                let document;
                (document, rest) = rest.split_at(length);
                self.0.add(document.iter().map(|&id| TokenId::from_le_bytes(id)), is_scored)
            })
        })?)
    }

    fn uses(&self, py: Python) -> Vec<u64> {
        py.detach(|| self.0.uses())
    }

    fn bits(&self, py: Python) -> f64 {
        py.detach(|| self.0.bits())
    }
}
