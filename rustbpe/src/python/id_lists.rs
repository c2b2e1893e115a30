//! Makes Python lists of ids.
//!
//! Allocating an int for each id takes longer than finding the ids, and four times the memory of
//! the list itself. So each int is made once, and shared by all lists and all tokenizers.

use std::sync::Mutex;

use pyo3::prelude::*;
use pyo3::types::{PyInt, PyList};

use crate::{Encoder, TokenId};

/// The int of each id that has been in a list.
static INTS: Mutex<Vec<Option<Py<PyInt>>>> = Mutex::new(Vec::new());

/// A list of `ids`, which are all below `size`.
pub(super) fn id_list<'py>(
    py: Python<'py>,
    ids: &[TokenId],
    size: usize,
) -> PyResult<Bound<'py, PyList>> {
    // Making a list can start the garbage collector, and so run any code. If that code encodes, or
    // lets another thread do so, waiting for the lock would never end.
    let Ok(mut ints) = INTS.try_lock() else { return PyList::new(py, ids) };
    if ints.len() < size {
        ints.resize_with(size, || None);
    }
    let shared = |&id: &TokenId| {
        ints[id as usize].get_or_insert_with(|| PyInt::new(py, id).unbind()).clone_ref(py)
    };
    PyList::new(py, ids.iter().map(shared))
}

/// A list of ids for each text, found on up to `threads` threads without Python's lock.
pub(super) fn id_lists(
    py: Python,
    encoder: &Encoder,
    texts: &[impl AsRef<str> + Sync],
    threads: usize,
) -> PyResult<Vec<Py<PyList>>> {
    let to_lists = |rows: Vec<Vec<TokenId>>| -> Vec<_> {
        Python::attach(|py| {
            rows.iter().map(|ids| id_list(py, ids, encoder.size()).map(Bound::unbind)).collect()
        })
    };
    py.detach(|| encoder.encode_batch(texts, threads, to_lists))?.into_iter().flatten().collect()
}
