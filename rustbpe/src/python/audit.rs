use std::collections::{BTreeSet, HashMap};

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use super::batch::PyBatch;
use super::encode::PyEncoder;
use super::{PySplitter, PyStop};
use crate::{
    Auditor, CorpusEncoder, Delimiter, Holder, Measurement, Mentions, Origin, Result, TokenId,
    script_of,
};

#[pyclass(name = "Auditor", module = "toktui.rustbpe._core", frozen)]
pub(super) struct PyAuditor(Auditor);

#[pyclass(name = "Measurement", module = "toktui.rustbpe._core", frozen)]
pub(super) struct PyMeasurement(Measurement);

type HolderTuple = (u64, Origin, u64, u64, Vec<u8>, Vec<u8>);

#[pymethods]
impl PyAuditor {
    #[new]
    fn new(encoder: &PyEncoder, sources: usize, traced: Vec<PyBackedBytes>) -> Self {
        let cache_bytes = CorpusEncoder::DEFAULT_CACHE_BYTES;
        let encoder = CorpusEncoder::new(encoder.0.clone(), Delimiter::None, true, cache_bytes);
        Self(Auditor::new(encoder, sources, &traced))
    }

    fn measure(&self, py: Python, batch: &PyBatch, stop: &PyStop) -> Result<PyMeasurement> {
        py.detach(|| self.0.measure(&batch.0, &stop.0)).map(PyMeasurement)
    }

    fn add(&self, measured: &PyMeasurement, source: usize, locate: &Bound<PyAny>) -> PyResult<()> {
        let mut outcome = Ok(());
        self.0.add(&measured.0, source, |index| {
            let origin = locate.call1((index,)).and_then(|origin| origin.extract());
            origin.map_err(|error| outcome = Err(error)).unwrap_or_default()
        })?;
        outcome
    }

    fn uses(&self) -> Vec<Vec<u64>> {
        self.0.usage(|usage| usage.uses.clone())
    }

    fn documents(&self) -> Vec<u64> {
        self.0.usage(|usage| usage.documents.clone())
    }

    fn dropped(&self) -> u64 {
        self.0.usage(|usage| usage.dropped)
    }

    fn held(&self, scales: Vec<f64>) -> Vec<(f64, u64)> {
        let add = |(uses, copies), holder: &Holder| {
            let scale = scales.get(holder.origin[0] as usize).unwrap_or(&1.0);
            (uses + scale * holder.uses as f64, copies + holder.copies)
        };
        self.0.usage(|usage| {
            let tokens = 0..usage.documents.len() as TokenId;
            tokens.map(|token| usage.holders(token).into_iter().fold((0.0, 0), add)).collect()
        })
    }

    fn holders(&self, token: TokenId) -> Result<Vec<HolderTuple>> {
        let as_tuple = |holder: &Holder| {
            let (before, after) = self.0.snippet(holder)?;
            Ok((holder.hash, holder.origin, holder.uses, holder.copies, before, after))
        };
        self.0.usage(|usage| usage.holders(token).into_iter().map(as_tuple).collect())
    }

    fn scripts(&self) -> HashMap<&'static str, u64> {
        self.0.usage(|usage| usage.scripts().collect())
    }

    fn words(&self) -> Vec<(Vec<u8>, u64)> {
        self.0.usage(|usage| usage.words().map(|(word, count)| (word.to_vec(), count)).collect())
    }
}

#[pyclass(name = "Mentions", module = "toktui.rustbpe._core", frozen)]
pub(super) struct PyMentions(Mentions);

#[pymethods]
impl PyMentions {
    #[new]
    fn new(texts: Vec<PyBackedBytes>, splitter: &PySplitter) -> Result<Self> {
        Mentions::new(&texts, splitter.0.clone()).map(Self)
    }

    fn find(
        &self,
        py: Python,
        batch: &PyBatch,
        stop: &PyStop,
    ) -> Result<Vec<BTreeSet<Option<u64>>>> {
        py.detach(|| self.0.find(&batch.0, &stop.0))
    }
}

#[pyfunction]
pub(super) fn script_name(token: &[u8]) -> &'static str {
    script_of(token)
}
