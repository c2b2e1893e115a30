//! Exact, fast byte-pair encoding.
//!
//! A [`Splitter`] cuts each document of a [`Batch`] into words, a [`Counter`] counts them on any
//! number of threads, a [`Trainer`] learns merges from the counts, and an [`Encoder`] applies
//! them. The merges equal those of a naive trainer that recounts every pair at every step.
//!
//! ```
//! use rustbpe::{Batch, Counter, Encoder, Options, Splitter, Stop, Trainer};
//!
//! let splitter = Splitter::named("nanochat").expect("a built-in pattern");
//! let stop = Stop::default();
//!
//! let counter = Counter::new(splitter.clone(), 1, Counter::DEFAULT_CACHE_BYTES);
//! counter.add(&Batch::from_strings(["aaabdaaabac"]), &stop)?;
//! let merges = Trainer::default().train(&[(&counter, 1)], &Options::new(3), &stop)?;
//!
//! let encoder = Encoder::from_merges(&merges, splitter)?;
//! let ids = encoder.encode("aaabdaaabac")?;
//! assert_eq!(ids, [258, 100, 258, 97, 99]);
//! assert_eq!(encoder.decode(ids)?, b"aaabdaaabac");
//! # Ok::<(), rustbpe::Error>(())
//! ```

#[cfg(target_endian = "big")]
compile_error!("word keys are laid out for little-endian processors");

mod audit;
mod batch;
mod bigram;
mod count;
mod encode;
mod error;
mod key;
mod memory;
mod normalize;
#[cfg(feature = "python")]
mod python;
mod seen;
mod split;
mod threads;
mod train;
mod vectors;

pub use audit::{Auditor, FEW_DOCUMENTS, Holder, Measurement, Mentions, Origin, Usage, script_of};
pub use batch::{
    ArrowStrings, Batch, Budget, CsvDialect, CsvProgress, CsvRows, Faults, Limits, OnError, Totals,
};
pub use bigram::Bigrams;
pub use count::{Counter, CounterSize, LeadIn, LeftOut, LongestWord, WINDOW_BYTES};
pub use encode::{
    AddedToken, CorpusEncoder, Delimiter, Encoder, Fallback, MAX_VOCAB_SIZE, Marked, Matching,
    Metaspace, PrefixSpace, Stages, Tokens, Unit, Unknown, Vocabulary, files,
};
pub use error::{Error, Place, Result, TextFault};
pub use normalize::Normalization;
pub use seen::Seen;
pub use split::{Behavior, Digits, PATTERNS, Pattern, Splitter, Step, joining_marks};
pub use threads::Stop;
pub use train::{Merge, Options, Phase, Trainer, training_memory};

/// A token's number, which is also its priority in merging unless merges are [listed](Vocabulary::listed).
pub type TokenId = u32;

/// Two adjacent tokens, left and right.
pub type Pair = (TokenId, TokenId);

/// Marks a place that holds no token.
const NO_TOKEN: TokenId = TokenId::MAX;
