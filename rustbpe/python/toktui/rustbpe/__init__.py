"""The Rust core, behind the API of the `rustbpe` package."""
