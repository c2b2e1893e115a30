use std::borrow::Cow;
use std::sync::Mutex;

use pyo3::buffer::PyUntypedBuffer;
use pyo3::exceptions::{PyIndexError, PyValueError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyString};

use super::PySplitter;
use crate::threads::lock;
use crate::{
    ArrowStrings, Batch, Budget, CsvDialect, CsvProgress, CsvRows, Limits, OnError, Totals,
};

impl FromPyObject<'_, '_> for OnError {
    type Error = PyErr;

    fn extract(name: Borrowed<PyAny>) -> PyResult<Self> {
        match &*name.extract::<Cow<str>>()? {
            "replace" => Ok(Self::Replace),
            "skip" => Ok(Self::Skip),
            "fail" => Ok(Self::Fail),
            other => Err(PyValueError::new_err(format!("on_error cannot be {other:?}"))),
        }
    }
}

/// A string's UTF-8, with an invalid byte for each lone surrogate.
pub(super) fn utf8_of<'a>(text: &'a Bound<PyString>) -> PyResult<Cow<'a, [u8]>> {
    if let Ok(valid) = text.to_str() {
        return Ok(valid.as_bytes().into());
    }
    let encoded = text.call_method1("encode", ("utf-16-le", "surrogatepass"))?;
    let units = encoded.cast::<PyBytes>()?.as_bytes().as_chunks().0;
    let mut bytes = Vec::new();
    for decoded in char::decode_utf16(units.iter().copied().map(u16::from_le_bytes)) {
        match decoded {
            Ok(character) => bytes.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes()),
            Err(_) => bytes.push(0xFF),
        }
    }
    Ok(bytes.into())
}

/// The memory of a `pyarrow.Buffer`. Copying it would add a tenth to the cost of counting it.
struct ArrowBuffer(Option<PyUntypedBuffer>);

impl ArrowBuffer {
    fn new(object: Option<&Bound<PyAny>>) -> PyResult<Self> {
        let buffer = object.map(PyUntypedBuffer::get).transpose()?;
        if buffer.as_ref().is_some_and(|buffer| !buffer.is_c_contiguous()) {
            return Err(PyValueError::new_err("the buffer is not contiguous"));
        }
        Ok(Self(buffer.filter(|buffer| buffer.len_bytes() > 0)))
    }
}

impl AsRef<[u8]> for ArrowBuffer {
    fn as_ref(&self) -> &[u8] {
        let Some(buffer) = &self.0 else { return &[] };
        // SAFETY: the export keeps this many contiguous bytes alive for as long as we hold it,
        // and the engine passes only the buffers of finished arrays, which nothing writes to.
        unsafe { std::slice::from_raw_parts(buffer.buf_ptr().cast(), buffer.len_bytes()) }
    }
}

/// Calls `read` with the keys that lead to each of several fields of a JSON record.
fn with_paths<T>(paths: &[Vec<String>], read: impl FnOnce(&[&[&str]]) -> T) -> T {
    let paths: Vec<Vec<&str>> =
        paths.iter().map(|path| path.iter().map(String::as_str).collect()).collect();
    read(&paths.iter().map(Vec::as_slice).collect::<Vec<_>>())
}

impl FromPyObject<'_, '_> for CsvDialect {
    type Error = PyErr;

    fn extract(dialect: Borrowed<PyAny>) -> PyResult<Self> {
        let (delimiter, quoting, padded): (char, _, _) = dialect.extract()?;
        Ok(Self {
            delimiter: delimiter.try_into().map_err(|_| PyValueError::new_err(delimiter))?,
            quoting,
            padded,
        })
    }
}

#[pyclass(name = "CsvProgress", module = "toktui.rustbpe._core", frozen, get_all)]
pub(super) struct PyCsvProgress {
    used_bytes: usize,
    lines: usize,
    rows: usize,
    swallowing: Vec<usize>,
    fault: Option<(bool, usize)>,
}

#[pyfunction]
pub(super) fn csv_rows(
    data: &[u8],
    dialect: CsvDialect,
    is_end_of_file: bool,
    most: usize,
) -> Vec<(Vec<String>, usize, usize, bool)> {
    let (mut rows, mut found, mut start) =
        (CsvRows::new(data, dialect, is_end_of_file), Vec::new(), 0);
    while found.len() < most && rows.advance() {
        if !rows.is_blank() {
            let cells = rows.cells().map(|cell| String::from_utf8_lossy(cell).into()).collect();
            found.push((cells, start, rows.at, rows.has_bad_quote));
        }
        start = rows.at;
    }
    found
}

#[pyclass(name = "Batch", module = "toktui.rustbpe._core", frozen)]
pub(super) struct PyBatch(pub Batch);

#[pymethods]
impl PyBatch {
    #[classattr]
    const DECIDING_BYTES: usize = Batch::DECIDING_BYTES;

    #[staticmethod]
    #[pyo3(signature = (data, separator, on_error, *, continues = false, unfinished = false, following = Vec::new()))]
    fn from_text(
        py: Python,
        data: PyBackedBytes,
        separator: &[u8],
        on_error: OnError,
        continues: bool,
        unfinished: bool,
        following: Vec<u8>,
    ) -> PyResult<Self> {
        let size = data.len();
        let read = || Batch::from_text(data, separator, on_error, continues, unfinished);
        let mut batch = detach_if_large(py, size, read)?;
        batch.following = following;
        Ok(Self(batch))
    }

    #[staticmethod]
    #[pyo3(signature = (texts, on_error = OnError::Replace))]
    fn from_strings(texts: Vec<Bound<PyString>>, on_error: OnError) -> PyResult<Self> {
        let texts: Vec<_> = texts.iter().map(utf8_of).collect::<PyResult<_>>()?;
        Ok(Self(Batch::from_bytes(texts, on_error)?))
    }

    #[staticmethod]
    fn from_arrow(
        py: Python,
        buffers: [Option<Bound<PyAny>>; 3],
        offset: usize,
        length: usize,
        large: bool,
        on_error: OnError,
    ) -> PyResult<Self> {
        let [validity, offsets, data] =
            buffers.each_ref().map(|each| ArrowBuffer::new(each.as_ref()));
        let (validity, offsets, data) = (validity?, offsets?, data?);
        let array = ArrowStrings {
            validity: validity.0.is_some().then(|| validity.as_ref()),
            offsets: offsets.as_ref(),
            large,
            first_row: offset,
            rows: length,
        };
        Ok(Self(py.detach(|| Batch::from_arrow(data, array, on_error))?))
    }

    #[staticmethod]
    fn from_json_lines(
        py: Python,
        data: &[u8],
        paths: Vec<Vec<String>>,
        on_error: OnError,
    ) -> PyResult<Self> {
        let read = || with_paths(&paths, |paths| Batch::from_json_lines(data, paths, on_error));
        Ok(Self(detach_if_large(py, data.len(), read)?))
    }

    #[staticmethod]
    fn from_json(
        py: Python,
        data: &[u8],
        paths: Vec<Vec<String>>,
        on_error: OnError,
    ) -> PyResult<(Self, usize)> {
        let read = || with_paths(&paths, |paths| Batch::from_json(data, paths, on_error));
        let (batch, taken) = detach_if_large(py, data.len(), read)?;
        Ok((Self(batch), taken))
    }

    #[staticmethod]
    fn from_csv(
        py: Python,
        data: &[u8],
        dialect: CsvDialect,
        is_end_of_file: bool,
        is_numeric: Vec<bool>,
        columns: Vec<usize>,
        on_error: OnError,
    ) -> PyResult<(Self, PyCsvProgress)> {
        let rows = CsvRows::new(data, dialect, is_end_of_file);
        let read = || Batch::from_csv(rows, &is_numeric, &columns, on_error);
        let (batch, progress) = detach_if_large(py, data.len(), read)?;
        let CsvProgress { bytes: used_bytes, lines, rows, swallowing, fault } = progress;
        Ok((Self(batch), PyCsvProgress { used_bytes, lines, rows, swallowing, fault }))
    }

    #[staticmethod]
    fn concat(py: Python, batches: Vec<Py<Self>>) -> Self {
        Self(py.detach(|| Batch::concat(batches.iter().map(|batch| &batch.get().0))))
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    #[getter]
    fn text_bytes(&self) -> usize {
        self.0.bytes()
    }

    #[getter]
    fn chars(&self) -> usize {
        self.0.chars()
    }

    #[getter]
    fn separators(&self) -> usize {
        self.0.separators()
    }

    #[getter]
    fn continues(&self) -> bool {
        self.0.continues
    }

    #[getter]
    fn unfinished(&self) -> bool {
        self.0.unfinished
    }

    #[getter]
    fn repaired(&self) -> usize {
        self.0.faults.repaired
    }

    #[getter]
    fn first_repair(&self) -> Option<(usize, usize)> {
        self.0.faults.first_repair.map(|place| (place.document, place.offset))
    }

    #[getter]
    fn nulls(&self) -> usize {
        self.0.faults.nulls
    }

    #[getter]
    fn malformed(&self) -> usize {
        self.0.faults.malformed
    }

    fn origin_of(&self, document: usize) -> PyResult<usize> {
        self.0.origin_of(document).ok_or_else(no_such_document)
    }

    fn held_out(&self, py: Python, share: f64) -> Vec<u8> {
        detach_if_large(py, self.0.bytes(), || self.0.held_out(share).map(u8::from).collect())
    }

    #[pyo3(signature = (limit = None))]
    fn texts(&self, limit: Option<usize>) -> Vec<Cow<'_, str>> {
        self.0.documents().take(limit.unwrap_or(usize::MAX)).map(String::from_utf8_lossy).collect()
    }

    fn select(&self, documents: Vec<usize>) -> PyResult<Self> {
        self.0.select(&documents).map(Self).ok_or_else(no_such_document)
    }

    fn split_at(&self, py: Python, max_bytes: usize, splitter: &PySplitter) -> (Self, Self) {
        let (head, rest) = py.detach(|| self.0.split_at(max_bytes, &splitter.0));
        (Self(head), Self(rest))
    }

    fn alphabet(&self, py: Python) -> String {
        py.detach(|| self.0.alphabet())
    }
}

fn no_such_document() -> PyErr {
    PyIndexError::new_err("the batch has no such document")
}

/// Taking the GIL back can cost milliseconds, far more than a small text does.
pub(super) fn detach_if_large<T: Send>(
    py: Python,
    bytes: usize,
    work: impl FnOnce() -> T + Send,
) -> T {
    if bytes < 1 << 12 { work() } else { py.detach(work) }
}

#[pyclass(name = "Budget", module = "toktui.rustbpe._core", frozen)]
pub(super) struct PyBudget(Mutex<Budget>);

impl PyBudget {
    fn totals(&self) -> Totals {
        lock(&self.0).totals()
    }
}

#[pymethods]
impl PyBudget {
    #[new]
    #[pyo3(signature = (splitter, *, max_chars = 0, doc_cap = 0, max_docs = 0, max_bytes = 0))]
    fn new(
        splitter: &PySplitter,
        max_chars: u64,
        doc_cap: u64,
        max_docs: u64,
        max_bytes: u64,
    ) -> Self {
        let limits = Limits { max_chars, doc_cap, max_docs, max_bytes };
        Self(Mutex::new(Budget::new(limits, splitter.0.clone())))
    }

    fn admit(&self, py: Python, batch: &PyBatch) -> PyBatch {
        PyBatch(py.detach(|| lock(&self.0).admit(&batch.0)))
    }

    #[getter]
    fn exhausted(&self) -> bool {
        self.totals().exhausted
    }

    #[getter]
    fn documents(&self) -> u64 {
        self.totals().documents
    }

    #[getter]
    fn chars(&self) -> u64 {
        self.totals().chars
    }

    #[getter]
    fn text_bytes(&self) -> u64 {
        self.totals().bytes
    }

    #[getter]
    fn cropped_documents(&self) -> u64 {
        self.totals().cropped_documents
    }

    #[getter]
    fn cropped_chars(&self) -> u64 {
        self.totals().cropped_chars
    }
}
