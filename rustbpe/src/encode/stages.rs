//! What the tokenizers of open models do beyond splitting and merging.

use crate::{Pair, TokenId};

/// The rules of a `tokenizer.json` that a [`Vocabulary`](super::Vocabulary) and a
/// [`Splitter`](crate::Splitter) do not hold. The default is tiktoken's behaviour.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stages {
    /// Tokens that are taken out of the text before it is split. An entry for a special token
    /// only says how that token matches once it is [allowed](super::Encoder::allow).
    pub added: Vec<AddedToken>,
    /// Where a space is put before the text.
    pub prefix_space: PrefixSpace,
    /// For SentencePiece's models, whose tokens are given with a space for each `▁`.
    pub metaspace: Option<Metaspace>,
    /// Merges run over the whole text. The splitter's words then only serve counting.
    pub unsplit: bool,
    /// The only pairs that merge, the most urgent first. Without a list, any two tokens merge that
    /// spell a third, and the lowest id goes first.
    pub listed: Option<Vec<Pair>>,
    /// A word that is a token becomes that token, even if no merges lead to it.
    pub whole_words: bool,
    /// What becomes of text that no token spells.
    pub fallback: Fallback,
}

impl Default for Stages {
    fn default() -> Self {
        Self {
            added: Vec::new(),
            prefix_space: PrefixSpace::Never,
            metaspace: None,
            unsplit: false,
            listed: None,
            whole_words: true,
            fallback: Fallback::default(),
        }
    }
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrefixSpace {
    /// None.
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

/// What stands in for a byte or a character that no token spells. None of it is ever merged.
#[derive(Clone, Debug, Default)]
pub struct Fallback {
    /// The first choice: for each value of a byte, a token that is used only here.
    pub bytes: Vec<Option<TokenId>>,
    /// The last resort.
    pub unknown: Unknown,
}

/// What to do with text that cannot be spelled at all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unknown {
    /// Return an error.
    #[default]
    Fail,
    /// Leave it out, so that its neighbours may merge.
    Drop,
    /// Give this token for each byte or character.
    Each(TokenId),
    /// Give this token once for a run of them.
    Fused(TokenId),
}
