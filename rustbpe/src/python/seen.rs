use std::io::Write;

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::batch::{PyBatch, detach_if_large};
use crate::{Result, Seen};

#[pyclass(name = "Seen", module = "toktui.rustbpe._core", frozen)]
#[derive(Default)]
pub(super) struct PySeen(pub Seen);

#[pymethods]
impl PySeen {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    #[staticmethod]
    fn from_bytes(stored: &[u8]) -> Result<Self> {
        Seen::from_stored(stored).map(Self)
    }

    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        self.0.store(|pieces| {
            PyBytes::new_with(py, pieces.iter().map(|each| each.len()).sum(), |mut stored| {
                Ok(pieces.iter().try_for_each(|each| stored.write_all(each))?)
            })
        })
    }

    fn add(&self, py: Python, batch: &PyBatch) {
        detach_if_large(py, batch.0.bytes(), || self.0.add(&batch.0));
    }

    fn add_all(&self, py: Python, other: &Self) {
        py.detach(|| self.0.add_all(&other.0));
    }

    fn find(&self, py: Python, batch: &PyBatch) -> Vec<bool> {
        detach_if_large(py, batch.0.bytes(), || self.0.find(&batch.0))
    }

    fn can_judge(&self, py: Python, batch: &PyBatch) -> bool {
        detach_if_large(py, batch.0.bytes(), || self.0.can_judge(&batch.0))
    }

    fn sort(&self, py: Python) {
        py.detach(|| self.0.sort());
    }

    fn error_rate(&self) -> f64 {
        self.0.error_rate()
    }
}
