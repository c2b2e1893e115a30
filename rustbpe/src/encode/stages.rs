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
    /// The text that the token matches.
    pub text: String,
    /// Its id, which an ordinary token may have too.
    pub id: TokenId,
    /// Whether the token absorbs the whitespace before it.
    pub lstrip: bool,
    /// Whether the token absorbs the whitespace after it.
    pub rstrip: bool,
    /// If set, the token does not match next to a letter, a digit or an underscore.
    pub single_word: bool,
    /// Whether the token is matched in the normalised text instead of the raw text.
    pub normalized: bool,
}

/// Which stretches of text between added tokens begin with an extra space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PrefixSpace {
    /// No stretch gets a space.
    #[default]
    Never,
    /// Each stretch that does not begin with a space gets one.
    Missing,
    /// The stretch at the start of the document gets a space, unless it begins with one.
    First,
    /// Every stretch gets one. That is part of normalising, so normalised added tokens do too.
    Always,
    /// Like `Always`, but a normalised added token needs no space before it, and gets none after
    /// it. That is how SentencePiece finds its user-defined symbols.
    SentencePiece,
}

/// When a space and `▁` become the same character. Only normalised added tokens can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metaspace {
    /// Before normalised added tokens are looked for.
    Normalizer,
    /// After normalised added tokens are looked for.
    PreTokenizer,
}
