//! The stages that a text passes through before its words are spelled in tokens.

use crate::TokenId;

/// The stages that a [`Splitter`](crate::Splitter) does not hold. The default has none.
#[derive(Clone, Debug, Default)]
pub struct Stages {
    /// Tokens that text never spells unless they are [allowed](super::Encoder::allow). Of several
    /// names for one id, the first is the one that is decoded.
    pub specials: Vec<(String, TokenId)>,
    /// Tokens that are taken out of the text before it is split. An entry for a special token
    /// only says how that token matches once it is allowed.
    pub added: Vec<AddedToken>,
    /// Where a space is put before the text.
    pub prefix_space: PrefixSpace,
    /// For SentencePiece's models, whose tokens are given with a space for each `▁`.
    pub metaspace: Option<Metaspace>,
    /// Merges run over the whole text. The splitter's words then only serve counting.
    pub unsplit: bool,
}

/// A token that is found in the text as it stands, rather than made by merging.
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "python", derive(pyo3::FromPyObject))]
pub struct AddedToken {
    /// What it matches.
    pub text: String,
    /// Its id, which an ordinary token may have too.
    pub id: TokenId,
    /// It swallows the whitespace before it.
    pub lstrip: bool,
    /// It swallows the whitespace after it.
    pub rstrip: bool,
    /// It does not match next to a letter, a digit or an underscore.
    pub single_word: bool,
    /// It is looked for after the text has been normalised, not before.
    pub normalized: bool,
}

/// Which stretches of text between added tokens begin with an extra space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PrefixSpace {
    /// None.
    #[default]
    Never,
    /// Those that do not begin with a space.
    Missing,
    /// The one at the start of the document, unless it begins with a space.
    First,
    /// All. This is a part of normalising, so normalised added tokens get the space too.
    Always,
}

/// When a space and `▁` become the same character. Only normalised added tokens can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metaspace {
    /// Before those tokens are looked for.
    Normalizer,
    /// After that.
    PreTokenizer,
}
