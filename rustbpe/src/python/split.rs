use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::{Behavior, Digits, Error, Normalization, Pattern, Result, Splitter, Step};

const FORMS: [(&str, Normalization); 2] =
    [("nfc", Normalization::Nfc), ("nfkc", Normalization::Nfkc)];

const BEHAVIORS: [(&str, Behavior); 5] = [
    ("Isolated", Behavior::Isolated),
    ("Removed", Behavior::Removed),
    ("MergedWithPrevious", Behavior::MergedWithPrevious),
    ("MergedWithNext", Behavior::MergedWithNext),
    ("Contiguous", Behavior::Contiguous),
];

const DIGITS: [(&str, Digits); 4] =
    [("1", Digits::One), ("2", Digits::Two), ("3", Digits::Three), ("3r", Digits::ThreeFromRight)];

fn named<T: Copy>(choices: &[(&str, T)], name: &str, what: &str) -> Result<T> {
    let chosen = choices.iter().find(|choice| choice.0 == name);
    chosen.map(|choice| choice.1).ok_or_else(|| Error::Invalid(format!("{name:?} is no {what}")))
}

fn step((kind, regex, behavior, invert): (String, String, String, bool)) -> Result<Step> {
    let behavior = named(&BEHAVIORS, &behavior, "behavior of a split")?;
    match &*kind {
        "regex" => Ok(Step::Regex { regex, behavior, invert }),
        "punctuation" => Ok(Step::Punctuation(behavior)),
        "digits" => Ok(Step::Digits(behavior)),
        "bytes" => Ok(Step::Bytes),
        _ => Err(Error::Invalid(format!("{kind:?} is no kind of split"))),
    }
}

#[pyclass(name = "Splitter", module = "toktui.rustbpe._core", frozen)]
pub(super) struct PySplitter(pub Splitter);

#[pymethods]
impl PySplitter {
    #[new]
    #[pyo3(signature = (pattern, normalize = None))]
    fn new(pattern: &Bound<PyAny>, normalize: Option<&str>) -> PyResult<Self> {
        let splitter = match pattern.cast::<PyString>() {
            Ok(regex) => Splitter::new(regex.to_str()?)?,
            Err(_) => {
                let steps = pattern.extract::<Vec<_>>()?.into_iter().map(step);
                Splitter::chain(&steps.collect::<Result<Vec<_>>>()?)?
            }
        };
        let form = normalize.map(|name| named(&FORMS, name, "normal form")).transpose()?;
        Ok(Self(splitter.normalizing(form)))
    }

    #[getter]
    fn pattern(&self) -> &str {
        self.0.pattern()
    }

    #[getter]
    fn normalization(&self) -> Option<&'static str> {
        FORMS.iter().find(|form| Some(form.1) == self.0.normalization()).map(|form| form.0)
    }

    #[getter]
    fn hand_written(&self) -> bool {
        self.0.is_hand_written()
    }

    fn normalize(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.0.normalize(text.as_bytes())).into_owned()
    }

    fn split<'py>(&self, py: Python<'py>, text: &str) -> PyResult<Bound<'py, PyAny>> {
        let normal = self.normalize(text);
        py.detach(|| self.0.split(&normal))?.into_pyobject(py)
    }

    fn safe_cut(&self, py: Python, data: &[u8]) -> Option<usize> {
        py.detach(|| self.0.safe_cut(data))
    }
}

#[pyfunction]
pub(super) fn phrase_pattern(pattern: &str) -> Option<String> {
    Some(Splitter::new(pattern).ok()?.phrases()?.pattern().into())
}

#[pyfunction]
pub(super) fn joining_marks(regex: &str) -> String {
    crate::joining_marks(regex)
}

#[pyfunction]
pub(super) fn digits_pattern(name: &str, digits: &str) -> Result<Option<String>> {
    let digits = named(&DIGITS, digits, "grouping of digits")?;
    Ok(Pattern::all().find(|named| named.name == name).and_then(|named| named.regex_with(digits)))
}
