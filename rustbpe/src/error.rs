//! Everything that can go wrong.

use crate::TokenId;

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The [`Stop`](crate::Stop) flag was set.
    #[error("stopped")]
    Stopped,
    /// Text that cannot be read, split or encoded, and where it is.
    #[error("{0}")]
    Text(TextFault, Place),
    /// An argument or a stored value that makes no sense.
    #[error("{0}")]
    Invalid(String),
    /// An id to decode that no token has.
    #[error("no token has the id {0}")]
    UnknownId(TokenId),
    /// The system refused memory or threads.
    #[error("the system is out of resources: {0}")]
    Resources(String),
}

/// What is wrong with a text.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum TextFault {
    /// Bytes that are not UTF-8, or half of a surrogate pair.
    #[error("invalid UTF-8 or a lone surrogate")]
    Utf8,
    /// A record that is not JSON, or whose text is not a string.
    #[error("{0}")]
    Json(&'static str),
    /// The start of some text that the pattern does not match.
    #[error("the pattern does not match the text {0:?}")]
    Unmatched(String),
    /// The regex engine gave up.
    #[error("the pattern cannot be run on this text ({0})")]
    Regex(String),
    /// A character that no token spells.
    #[error("no token spells the character {0:?} (U+{code:04X})", code = u32::from(*.0))]
    Unknown(char),
}

/// A place in a [`Batch`](crate::Batch).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Place {
    /// The document's index.
    pub document: usize,
    /// Bytes into that document or, while a batch is read from one buffer, into the buffer.
    pub offset: usize,
}

impl Error {
    pub(crate) fn text(fault: TextFault, offset: usize) -> Self {
        Self::Text(fault, Place { document: 0, offset })
    }

    pub(crate) fn in_document(mut self, document: usize) -> Self {
        if let Self::Text(_, place) = &mut self {
            place.document = document;
        }
        self
    }
}
