//! The Python bindings, which only convert, call and map errors. `_core.pyi` documents them.

mod batch;
mod count;
mod encode;
mod tokenizer;
mod train;

use pyo3::exceptions::{PyException, PyKeyError, PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

use crate::{Error, PATTERNS, Place, Splitter, Stop, TextFault};

pyo3::create_exception!(toktui.rustbpe._core, Stopped, PyException, "The stop flag was set.");
pyo3::create_exception!(
    toktui.rustbpe._core,
    TextError,
    PyValueError,
    "Text that cannot be read, split or encoded."
);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Stopped => Stopped::new_err(()),
            Error::Text(fault, place) => {
                Python::attach(|py| text_error(py, &fault, place)).unwrap_or_else(|error| error)
            }
            Error::Invalid(cause) => PyValueError::new_err(cause),
            Error::UnknownId(id) => PyKeyError::new_err(id),
            Error::Resources(_) => PyMemoryError::new_err(error.to_string()),
        }
    }
}

fn text_error(py: Python, fault: &TextFault, place: Place) -> PyResult<PyErr> {
    let kind = match fault {
        TextFault::Utf8 => "utf8",
        TextFault::Json(_) => "json",
        TextFault::Unmatched(_) => "unmatched",
        TextFault::Regex(_) => "regex",
        TextFault::Unknown(_) => "unknown",
    };
    let error = TextError::new_err(fault.to_string());
    error.value(py).setattr("kind", kind)?;
    error.value(py).setattr("document", place.document)?;
    error.value(py).setattr("offset", place.offset)?;
    Ok(error)
}

#[pyclass(name = "Stop", module = "toktui.rustbpe._core", frozen)]
#[derive(Default)]
struct PyStop(Stop);

#[pymethods]
impl PyStop {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn set(&self) {
        self.0.set();
    }

    fn is_set(&self) -> bool {
        self.0.is_set()
    }
}

#[pyclass(name = "Splitter", module = "toktui.rustbpe._core", frozen)]
struct PySplitter(Splitter);

#[pymethods]
impl PySplitter {
    #[new]
    fn new(pattern: &str) -> PyResult<Self> {
        Ok(Self(Splitter::new(pattern)?))
    }

    #[getter]
    fn pattern(&self) -> &str {
        self.0.pattern()
    }

    #[getter]
    fn hand_written(&self) -> bool {
        self.0.is_hand_written()
    }

    fn split<'a>(&self, py: Python, text: &'a str) -> PyResult<Vec<&'a str>> {
        Ok(py.detach(|| self.0.split(text))?)
    }

    fn safe_cut(&self, py: Python, data: &[u8]) -> Option<usize> {
        py.detach(|| self.0.safe_cut(data))
    }
}

#[pyfunction]
fn phrase_pattern(pattern: &str) -> Option<String> {
    PATTERNS.iter().find(|named| named.regex == pattern).map(crate::Pattern::phrase_regex)
}

#[pymodule]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    let py = module.py();
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add(
        "PATTERNS",
        PATTERNS.iter().map(|named| (named.name, named.regex)).into_py_dict(py)?,
    )?;
    module.add("Stopped", py.get_type::<Stopped>())?;
    module.add("TextError", py.get_type::<TextError>())?;
    module.add_function(wrap_pyfunction!(phrase_pattern, module)?)?;
    module.add_function(wrap_pyfunction!(train::training_memory, module)?)?;
    module.add_class::<PyStop>()?;
    module.add_class::<PySplitter>()?;
    module.add_class::<batch::PyBatch>()?;
    module.add_class::<batch::PyBudget>()?;
    module.add_class::<count::PyCounter>()?;
    module.add_class::<count::PyCounterSize>()?;
    module.add_class::<encode::PyCorpusEncoder>()?;
    module.add_class::<encode::PyEncoder>()?;
    module.add_class::<tokenizer::Tokenizer>()?;
    module.add_class::<train::PyTrainer>()
}
