use pyo3::prelude::*;

use super::PyStop;
use super::count::PyCounter;
use super::encode::PyEncoder;
use crate::{Merge, Options, Phase, Result, TokenId, Trainer};

#[pyfunction]
pub(super) fn training_memory(words: usize, word_bytes: usize, merges: usize) -> usize {
    crate::training_memory(words, word_bytes, merges)
}

#[pyfunction]
pub(super) fn table_memory(words: usize) -> usize {
    crate::count::Counts::slot_bytes(words)
}

#[pyclass(name = "Trainer", module = "toktui.rustbpe._core", frozen)]
#[derive(Default)]
pub(super) struct PyTrainer(Trainer);

#[pymethods]
impl PyTrainer {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    #[pyo3(signature = (
        counts, merges, stop, *,
        min_frequency = 1, max_token_bytes = 0, base = None, first_id = 256, threads = 0, release = false,
        whole_characters = false, min_occurrences = 1, ascii_tokens = true,
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are keywords in Python")]
    fn train(
        &self,
        py: Python,
        counts: Vec<(Py<PyCounter>, u64)>,
        merges: usize,
        stop: &PyStop,
        min_frequency: u64,
        max_token_bytes: usize,
        base: Option<&PyEncoder>,
        first_id: TokenId,
        threads: usize,
        release: bool,
        whole_characters: bool,
        min_occurrences: u64,
        ascii_tokens: bool,
    ) -> Result<()> {
        let counts: Vec<_> =
            counts.iter().map(|(counter, weight)| (&counter.get().0, *weight)).collect();
        let max_token_bytes = if max_token_bytes == 0 { usize::MAX } else { max_token_bytes };
        let base = base.map(|encoder| &*encoder.0);
        let options = Options {
            merges,
            min_frequency,
            min_occurrences,
            max_token_bytes,
            whole_characters,
            ascii_tokens,
            base,
            first_id,
            threads,
            release,
        };
        py.detach(|| self.0.train(&counts, &options, &stop.0)).map(drop)
    }

    #[getter]
    fn phase(&self) -> &'static str {
        match self.0.phase() {
            Phase::Waiting => "waiting",
            Phase::Indexing => "indexing",
            Phase::Merging => "merging",
            Phase::Done => "done",
        }
    }

    #[getter]
    fn merges_done(&self) -> usize {
        self.0.merges_done()
    }

    #[getter]
    fn seconds(&self) -> (f64, f64) {
        let (indexing, merging) = self.0.durations();
        (indexing.as_secs_f64(), merging.as_secs_f64())
    }

    #[pyo3(signature = (start = 0))]
    fn merges(&self, start: usize) -> Vec<(TokenId, TokenId, u64)> {
        let flatten = |Merge { pair, frequency }| (pair.0, pair.1, frequency);
        self.0.merges_from(start).into_iter().map(flatten).collect()
    }
}
