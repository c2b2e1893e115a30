use pyo3::prelude::*;

use super::batch::PyBatch;
use super::encode::PyEncoder;
use super::seen::PySeen;
use super::{PySplitter, PyStop};
use crate::count::Usage;
use crate::{Counter, CounterSize, LeadIn, Result, Unit};

#[pyclass(name = "Counter", module = "toktui.rustbpe._core", frozen)]
pub(super) struct PyCounter(pub Counter);

#[pyclass(name = "LeadIn", module = "toktui.rustbpe._core", frozen)]
pub(super) struct PyLeadIn(LeadIn);

#[pyclass(name = "CounterSize", module = "toktui.rustbpe._core", frozen, get_all)]
pub(super) struct PyCounterSize {
    words: usize,
    word_bytes: usize,
    pending_words: usize,
    pending_bytes: usize,
    words_seen: usize,
    memory: usize,
}

#[pymethods]
impl PyCounter {
    #[new]
    #[pyo3(signature = (splitter, threads = 1, cache_bytes = Counter::DEFAULT_CACHE_BYTES, word_cap = 0))]
    fn new(splitter: &PySplitter, threads: usize, cache_bytes: usize, word_cap: u64) -> Self {
        let word_cap = word_cap.try_into().unwrap_or(u32::MAX);
        Self(Counter::new(splitter.0.clone(), threads, cache_bytes).capped(word_cap))
    }

    #[pyo3(signature = (batch, stop, seen = None, lead_in = None))]
    fn add(
        &self,
        py: Python,
        batch: &PyBatch,
        stop: &PyStop,
        seen: Option<&PySeen>,
        lead_in: Option<&PyLeadIn>,
    ) -> Result<(usize, usize)> {
        let longest = py.detach(|| {
            if let Some(seen) = seen {
                seen.0.add(&batch.0);
            }
            self.0.add_after(
                lead_in.map_or(&LeadIn::default(), |given| &given.0),
                &batch.0,
                &stop.0,
            )
        })?;
        Ok((longest.bytes, longest.document))
    }

    fn next_lead_in(
        &self,
        py: Python,
        lead_in: Option<&PyLeadIn>,
        batch: &PyBatch,
    ) -> Result<PyLeadIn> {
        let none = LeadIn::default();
        let lead_in = lead_in.map_or(&none, |given| &given.0);
        py.detach(|| self.0.next_lead_in(lead_in, &batch.0)).map(PyLeadIn)
    }

    fn flush(&self, py: Python) -> Result<()> {
        py.detach(|| self.0.flush())
    }

    fn size(&self) -> PyCounterSize {
        let CounterSize { words, word_bytes, pending_words, pending_bytes, words_seen, memory } =
            self.0.size();
        PyCounterSize { words, word_bytes, pending_words, pending_bytes, words_seen, memory }
    }

    fn words(&self, py: Python) -> Result<Vec<(Vec<u8>, u64)>> {
        py.detach(|| {
            let mut words = Vec::new();
            self.0.for_each(|word, count| words.push((word.to_vec(), count)))?;
            words.sort_unstable();
            Ok(words)
        })
    }

    fn without(
        &self,
        py: Python,
        texts: Vec<String>,
        regexes: Vec<String>,
        stop: &PyStop,
    ) -> Result<(Self, usize, u128, u128)> {
        let (kept, left_out) = py.detach(|| self.0.without(&texts, &regexes, &stop.0))?;
        Ok((Self(kept), left_out.words, left_out.occurrences, left_out.bytes))
    }

    fn text_bytes(&self, py: Python) -> Result<u128> {
        py.detach(|| self.0.text_bytes())
    }

    fn mark_share(&self, py: Python) -> Result<f64> {
        py.detach(|| self.0.mark_share())
    }

    fn letters(&self, py: Python) -> Result<(f64, f64, f64, f64)> {
        py.detach(|| self.0.letters()).map(Into::into)
    }

    fn usage(&self, py: Python, encoder: &PyEncoder, chars: bool, stop: &PyStop) -> Result<Usage> {
        let unit = if chars { Unit::Char } else { Unit::Byte };
        py.detach(|| self.0.usage(&encoder.0, unit, &stop.0))
    }

    fn to_records(&self, py: Python, partitions: usize, stop: &PyStop) -> Result<Vec<Vec<u8>>> {
        py.detach(|| self.0.to_records(partitions, &stop.0))
    }

    fn add_records(&self, py: Python, block: &[u8], stop: &PyStop) -> Result<()> {
        py.detach(|| self.0.add_records(block, &stop.0))
    }
}
