//! The API of the `rustbpe` package, on this crate's engine.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use pyo3::exceptions::{PyUnicodeDecodeError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyIterator;
use pyo3::types::PyList;

use super::batch::detach_if_large;
use super::id_lists::id_lists;
use crate::threads::{lock, or_all_cores};
use crate::{
    Batch, Counter, Encoder, Error, Merge, Options, PATTERNS, Splitter, Stop, TokenId, Trainer,
};

/// A batch is handed to the workers once it has this much text.
const BATCH_BYTES: usize = 1 << 20;

/// How often Ctrl-C is looked for while Rust works.
const SIGNAL_POLL: Duration = Duration::from_millis(50);

/// A byte-level BPE tokenizer with the API of the `rustbpe` package.
#[pyclass(module = "toktui.rustbpe")]
pub(super) struct Tokenizer {
    encoder: Encoder,
}

#[pymethods]
impl Tokenizer {
    #[new]
    fn new() -> PyResult<Self> {
        // The empty pattern matches nothing, so an untrained tokenizer encodes to nothing.
        Ok(Self { encoder: Encoder::from_merges(&[], Splitter::new("")?.dropping_unmatched())? })
    }

    /// Learn `vocab_size - 256` merges, or as many as there are. Ctrl-C interrupts it.
    #[pyo3(signature = (iterator, vocab_size, buffer_size = 8192, pattern = None))]
    fn train_from_iterator(
        slf: &Bound<Self>,
        iterator: &Bound<PyAny>,
        vocab_size: u32,
        buffer_size: usize,
        pattern: Option<&str>,
    ) -> PyResult<()> {
        let merges = (vocab_size as usize).checked_sub(256).ok_or_else(|| {
            PyValueError::new_err(format!(
                "vocab_size is {vocab_size}, but the bytes alone take 256"
            ))
        })?;
        let rustbpes =
            PATTERNS.iter().find(|named| named.name == "rustbpe").map(|named| named.regex);
        let splitter =
            Splitter::new(pattern.or(rustbpes).unwrap_or_default())?.dropping_unmatched();

        let counter = Counter::new(splitter.clone(), 0, Counter::DEFAULT_CACHE_BYTES);
        count(&counter, iterator.try_iter()?, buffer_size.max(1))?;
        let merges = learn(slf.py(), &counter, merges)?;
        let encoder = slf.py().detach(|| Encoder::from_merges(&merges, splitter))?;
        slf.try_borrow_mut()?.encoder = encoder;
        Ok(())
    }

    /// 256 plus the number of merges.
    #[getter]
    fn vocab_size(&self) -> usize {
        self.encoder.size()
    }

    /// The regex that splits text into words.
    fn get_pattern(&self) -> &str {
        self.encoder.splitter().pattern()
    }

    /// Each token's bytes and id, by ascending id.
    fn get_mergeable_ranks(&self) -> Vec<(&[u8], TokenId)> {
        (0..).map_while(|id| Some((self.encoder.token(id)?, id))).collect()
    }

    /// The ids of a text.
    fn encode(&self, py: Python, text: &str) -> PyResult<Vec<TokenId>> {
        Ok(detach_if_large(py, text.len(), || self.encoder.encode(text))?)
    }

    /// The ids of each text, on all cores.
    fn batch_encode(&self, py: Python, texts: Vec<PyBackedStr>) -> PyResult<Vec<Py<PyList>>> {
        id_lists(py, &self.encoder, &texts, 0)
    }

    /// Raises ValueError for an unknown id, UnicodeDecodeError for invalid UTF-8.
    fn decode(&self, py: Python, ids: Vec<TokenId>) -> PyResult<String> {
        let bytes = self.encoder.decode(ids).map_err(|error| match error {
            Error::UnknownId(id) => PyValueError::new_err(format!("Unknown token id: {id}")),
            other => other.into(),
        })?;
        String::from_utf8(bytes).map_err(|error| {
            match PyUnicodeDecodeError::new_utf8(py, error.as_bytes(), error.utf8_error()) {
                Ok(value) => PyErr::from_value(value.into_any()),
                Err(error) => error,
            }
        })
    }
}

/// Pulls documents on this thread while the others count those before.
fn count(counter: &Counter, mut documents: Bound<PyIterator>, buffer_size: usize) -> PyResult<()> {
    let (py, threads, stop) = (documents.py(), or_all_cores(0), Stop::default());
    let (sender, receiver) = mpsc::sync_channel::<Batch>(threads);
    let (receiver, failure) = (Mutex::new(receiver), Mutex::<Option<Error>>::default());
    let next = || lock(&receiver).recv().ok();
    let pulled = std::thread::scope(|scope| {
        let work = || {
            // A failed worker goes on receiving, so that the sender is never stuck.
            for error in
                std::iter::from_fn(next).filter_map(|batch| counter.add(&batch, &stop).err())
            {
                lock(&failure).get_or_insert(error);
                stop.set();
            }
        };
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        let mut pull = || {
            while let Some(batch) =
                next_batch(&mut documents, buffer_size)?.filter(|_| !stop.is_set())
            {
                let _ = py.detach(|| sender.send(batch)); // the receiver outlives this
                py.check_signals()?;
            }
            Ok(())
        };
        let pulled: PyResult<()> = pull().inspect_err(|_| stop.set());
        drop(sender);
        py.detach(|| workers.into_iter().try_for_each(|worker| worker.join()))
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        pulled
    });
    pulled?;
    lock(&failure).take().map_or(Ok(()), |error| Err(error.into()))
}

fn next_batch(documents: &mut Bound<PyIterator>, most: usize) -> PyResult<Option<Batch>> {
    let (mut texts, mut bytes) = (Vec::new(), 0);
    while texts.len() < most && bytes < BATCH_BYTES {
        let Some(document) = documents.next() else { break };
        let text: PyBackedStr = document?.extract()?;
        bytes += text.len();
        texts.push(text);
    }
    Ok((!texts.is_empty()).then(|| Batch::from_strings(&texts)))
}

/// Merges on another thread, while this one looks out for Ctrl-C.
fn learn(py: Python, counter: &Counter, merges: usize) -> PyResult<Vec<Merge>> {
    let (options, stop) = (Options { release: true, ..Options::new(merges) }, Stop::default());
    let (sender, receiver) = mpsc::channel();
    py.detach(|| {
        let (receiver, stop) = (receiver, &stop);
        std::thread::scope(|scope| {
            scope.spawn(move || {
                sender.send(Trainer::default().train(&[(counter, 1)], &options, stop))
            });
            loop {
                match receiver.recv_timeout(SIGNAL_POLL) {
                    Ok(merges) => return Ok(merges?),
                    Err(mpsc::RecvTimeoutError::Disconnected) => return Err(Error::Stopped.into()),
                    Err(_) => {
                        Python::attach(|py| py.check_signals()).inspect_err(|_| stop.set())?
                    }
                }
            }
        })
    })
}
