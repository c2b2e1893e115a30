//! Refuses to build a Python extension whose wheel would lack the app.

use std::{env, path::Path};

fn main() {
    let engine = "python/toktui/engine";
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_PYTHON").is_some() && !Path::new(engine).is_dir() {
        println!(
            "cargo::error=rustbpe/{engine} is missing, because bare maturin skips toktui's build \
             backend. Run `uv sync` or `pip install -e .` once, or build with `uv build`."
        );
    }
}
