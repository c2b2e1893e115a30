//! Reads a tokenizer's stages and its model from the Python values of `engine/tokenizer/`.

use std::borrow::Cow;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyMapping;

use super::tokens::PyTokenTable;
use crate::{Fallback, Matching, Metaspace, PrefixSpace, Stages, Unit, Unknown, Vocabulary};

impl FromPyObject<'_, '_> for Stages {
    type Error = PyErr;

    fn extract(stages: Borrowed<PyAny>) -> PyResult<Self> {
        let prefixes = [
            ("never", PrefixSpace::Never),
            ("missing", PrefixSpace::Missing),
            ("first", PrefixSpace::First),
            ("always", PrefixSpace::Always),
            ("sentencepiece", PrefixSpace::SentencePiece),
        ];
        let metaspaces =
            [("normalizer", Metaspace::Normalizer), ("pre_tokenizer", Metaspace::PreTokenizer)];
        let has_metaspace = !stages.getattr("metaspace")?.is_none();
        let steps = stages.getattr("steps")?;
        Ok(Self {
            specials: stages.getattr("specials")?.cast::<PyMapping>()?.items()?.extract()?,
            added: stages.getattr("added")?.extract()?,
            prefix_space: choice(&stages, "prefix_space", &prefixes)?,
            metaspace: has_metaspace
                .then(|| choice(&stages, "metaspace", &metaspaces))
                .transpose()?,
            unsplit: !steps.is_none() && steps.is_empty()?,
        })
    }
}

impl FromPyObject<'_, '_> for Vocabulary {
    type Error = PyErr;

    fn extract(model: Borrowed<PyAny>) -> PyResult<Self> {
        let table = model.getattr("table")?.cast_into::<PyTokenTable>()?;
        let matchings = [("merges", Matching::Merges), ("longest", Matching::Longest)];
        Ok(Self {
            tokens: table.get().tokens.clone(),
            listed: table.get().listed.clone(),
            unit: choice(&model, "alphabet", &[("bytes", Unit::Byte), ("chars", Unit::Char)])?,
            matching: choice(&model, "matching", &matchings)?,
            whole_words: model.getattr("whole_words")?.extract()?,
            fallback: model.getattr("fallback")?.extract()?,
        })
    }
}

impl FromPyObject<'_, '_> for Fallback {
    type Error = PyErr;

    fn extract(fallback: Borrowed<PyAny>) -> PyResult<Self> {
        let unknown = match fallback.getattr("unknown_id")?.extract()? {
            Some(id) if fallback.getattr("fuse_unknown")?.extract()? => Unknown::Fused(id),
            Some(id) => Unknown::Each(id),
            None => Unknown::Fail,
        };
        Ok(Self { bytes: fallback.getattr("byte_ids")?.extract()?, unknown })
    }
}

/// The value that an attribute names.
fn choice<T: Copy>(owner: &Bound<PyAny>, attribute: &str, choices: &[(&str, T)]) -> PyResult<T> {
    let value = owner.getattr(attribute)?;
    let name: Cow<str> = value.extract()?;
    let found = choices.iter().find(|(each, _)| *each == name).map(|&(_, value)| value);
    found.ok_or_else(|| PyValueError::new_err(format!("{attribute} cannot be {name:?}")))
}
