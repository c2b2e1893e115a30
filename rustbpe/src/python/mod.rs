//! The Python bindings, which only convert, call and map errors. `_core.pyi` documents them.

mod audit;
mod batch;
mod bigram;
mod count;
mod encode;
mod id_lists;
mod seen;
mod split;
mod stages;
mod tokenizer;
mod tokens;
mod train;

use pyo3::exceptions::{PyException, PyKeyError, PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

use split::PySplitter;

use crate::{Error, Pattern, Place, Stop, TextFault};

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

#[pyfunction]
fn default_threads() -> usize {
    crate::threads::or_all_cores(0)
}

#[pymodule]
fn _core(module: &Bound<PyModule>) -> PyResult<()> {
    let py = module.py();
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module
        .add("PATTERNS", Pattern::all().map(|named| (named.name, named.regex)).into_py_dict(py)?)?;
    module.add("MAX_VOCAB_SIZE", crate::MAX_VOCAB_SIZE)?;
    module.add("Stopped", py.get_type::<Stopped>())?;
    module.add("TextError", py.get_type::<TextError>())?;
    module.add_function(wrap_pyfunction!(default_threads, module)?)?;
    module.add_function(wrap_pyfunction!(split::digits_pattern, module)?)?;
    module.add_function(wrap_pyfunction!(split::phrase_pattern, module)?)?;
    module.add_function(wrap_pyfunction!(split::joining_marks, module)?)?;
    module.add_function(wrap_pyfunction!(train::training_memory, module)?)?;
    module.add_function(wrap_pyfunction!(train::table_memory, module)?)?;
    module.add_function(wrap_pyfunction!(audit::script_name, module)?)?;
    module.add_function(wrap_pyfunction!(tokens::json_fields, module)?)?;
    module.add_class::<PyStop>()?;
    module.add_class::<PySplitter>()?;
    module.add_class::<audit::PyAuditor>()?;
    module.add_class::<audit::PyMentions>()?;
    module.add_class::<audit::PyMeasurement>()?;
    module.add_class::<batch::PyBatch>()?;
    module.add_class::<batch::PyBudget>()?;
    module.add_class::<batch::PyCsvProgress>()?;
    module.add_function(wrap_pyfunction!(batch::csv_rows, module)?)?;
    module.add_class::<bigram::PyBigrams>()?;
    module.add_class::<count::PyCounter>()?;
    module.add_class::<count::PyCounterSize>()?;
    module.add_class::<count::PyLeadIn>()?;
    module.add_class::<encode::PyCorpusEncoder>()?;
    module.add_class::<encode::PyEncoder>()?;
    module.add_class::<seen::PySeen>()?;
    module.add_class::<tokenizer::Tokenizer>()?;
    module.add_class::<tokens::PySpelledTokens>()?;
    module.add_class::<tokens::PyTokenTable>()?;
    module.add_class::<train::PyTrainer>()
}
