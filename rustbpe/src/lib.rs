//! Exact, fast byte-pair encoding.
#[cfg(feature = "python")]
mod python {
    use pyo3::prelude::*;
    use std::sync::atomic::{AtomicBool, Ordering};
    pyo3::create_exception!(_core, Stopped, pyo3::exceptions::PyException);
    pyo3::create_exception!(_core, TextError, pyo3::exceptions::PyValueError);
    #[pyclass(frozen)]
    struct Stop(AtomicBool);
    #[pymethods]
    impl Stop {
        #[new]
        fn new() -> Self { Self(AtomicBool::new(false)) }
        fn set(&self) { self.0.store(true, Ordering::Relaxed) }
        fn is_set(&self) -> bool { self.0.load(Ordering::Relaxed) }
    }
    #[pymodule]
    fn _core(m: &Bound<'_, PyModule>) -> PyResult<()> {
        m.add_class::<Stop>()?;
        m.add("Stopped", m.py().get_type::<Stopped>())?;
        m.add("TextError", m.py().get_type::<TextError>())?;
        m.add("__version__", "0.1.0")?;
        let mut p = std::collections::BTreeMap::new();
        p.insert("nanochat", r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,2}| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+");
        p.insert("rustbpe", r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+");
        p.insert("multilingual", r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{M}\p{N}]?+[\p{L}\p{M}]+|\p{N}{1,2}| ?[^\s\p{L}\p{M}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+");
        p.insert("gpt2", r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s");
        p.insert("gpt4", r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s");
        p.insert("o200k", r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+");
        p.insert("whitespace", r"\S+|\s+");
        p.insert("words", r"\w+|[^\w\s]+|\s+");
        m.add("PATTERNS", p)
    }
}
