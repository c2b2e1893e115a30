//! Divides a document into added tokens and the stretches of text that are split into words.
//!
//! The order is that of `tokenizers`: find the tokens that match raw text, normalise what lies
//! between them, find the tokens that match normalised text, and put a space before what is left.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;

use memchr::memmem;

use super::added::{Finder, Sought};
use super::bridges::Bridges;
use super::{AddedToken, Metaspace, PrefixSpace};
use crate::{Error, Result, Splitter, TokenId};

/// What SentencePiece writes for a space.
pub(super) const METASPACE: &str = "\u{2581}";

/// The largest factor by which normalising can shrink a text.
const MOST_SHRINKAGE: usize = 4;

/// An added token or a stretch of text, and where it came from.
pub(crate) struct Piece<'a> {
    /// The added token, if it is one.
    pub id: Option<TokenId>,
    /// The text, ready to be split.
    pub text: &'a [u8],
    /// How many bytes at the start of `text` the document does not have.
    pub(super) padding: usize,
    /// The part of the document that was normalised as one, to make this piece and perhaps others.
    pub(super) source: Range<usize>,
    /// Where the piece lies in the normal form of `source`. None for a token in raw text.
    pub(super) span: Option<Range<usize>>,
}

/// Everything that happens to a document before it is split.
pub(crate) struct Divider {
    raw: Option<Finder>,
    normalized: Option<Finder>,
    pub(super) prefix_space: PrefixSpace,
    pub(super) metaspace: Option<Metaspace>,
    /// Set for a model without a split. Its text is cut wherever no merge joins two bytes.
    pub(super) bridges: Option<Bridges>,
}

impl Divider {
    pub(super) fn new(
        prefix_space: PrefixSpace,
        metaspace: Option<Metaspace>,
        bridges: Option<Bridges>,
    ) -> Self {
        Self { raw: None, normalized: None, prefix_space, metaspace, bridges }
    }

    /// A divider like this one that looks for `tokens`, and takes those that are marked true.
    pub(super) fn finding<'a>(
        &self,
        tokens: impl Iterator<Item = (&'a AddedToken, bool)>,
        splitter: &Splitter,
    ) -> Result<Self> {
        let (mut raw, mut normalized) = (Vec::new(), Vec::new());
        for (token, taken) in tokens.filter(|(token, _)| !token.text.is_empty()) {
            let (list, spelling) = match token.text.as_bytes() {
                text if token.normalized => (&mut normalized, self.normalize(splitter, text)),
                text => (&mut raw, text.into()),
            };
            list.push(Sought { token: token.clone(), spelling: spelling.into(), taken });
        }
        let prefix: &[u8] = if self.prefix_space == PrefixSpace::Always { b" " } else { b"" };
        let strips_spaces = self.metaspace != Some(Metaspace::Normalizer);
        Ok(Self {
            raw: Finder::new(raw, b"", true)?,
            normalized: Finder::new(normalized, prefix, strips_spaces)?,
            ..Self::new(self.prefix_space, self.metaspace, self.bridges.clone())
        })
    }

    /// Whether the splitter alone decides the words and the cuts.
    pub fn is_idle(&self) -> bool {
        (self.raw.is_none() && self.normalized.is_none() && self.bridges.is_none())
            && (self.prefix_space, self.metaspace) == (PrefixSpace::Never, None)
    }

    /// Shows `visit` the pieces of a document, or of the rest of one that `continues`.
    ///
    /// The offset in an error from `visit` is moved from the piece to the document.
    pub fn divide(
        &self,
        splitter: &Splitter,
        document: &[u8],
        continues: bool,
        mut visit: impl FnMut(&Piece) -> Result<()>,
    ) -> Result<()> {
        let mut visit = |piece: &Piece| {
            visit(piece).map_err(|error| self.locate(error, splitter, document, piece))
        };
        Finder::divide(self.raw.as_ref(), document, |id, source| {
            if id.is_some() {
                return visit(&Piece { id, text: &[], padding: 0, source, span: None });
            }
            let mut normal = self.normalize(splitter, &document[source.clone()]);
            let goes_on = continues && source.start == 0;
            let is_prefixed =
                matches!(self.prefix_space, PrefixSpace::Always | PrefixSpace::SentencePiece);
            let early = usize::from(is_prefixed && !goes_on);
            if early > 0 {
                normal = [b" ", &*normal].concat().into();
            }
            Finder::divide(self.normalized.as_ref(), &normal, |id, range| {
                let mut text = Cow::from(&normal[range.clone()]);
                let mut padding = early.saturating_sub(range.start);
                if self.metaspace == Some(Metaspace::PreTokenizer) {
                    text = with_spaces(text);
                }
                let is_first = source.start == 0 && range.start == 0;
                if self.wants_space(is_first, continues) && !text.starts_with(b" ") {
                    (text, padding) = ([b" ", &*text].concat().into(), 1);
                }
                let span = Some(range.start.saturating_sub(early)..range.end - early);
                visit(&Piece { id, text: &text, padding, source: source.clone(), span })
            })
        })
    }

    fn wants_space(&self, is_first: bool, continues: bool) -> bool {
        match self.prefix_space {
            PrefixSpace::Missing => !(is_first && continues),
            PrefixSpace::First => is_first && !continues,
            PrefixSpace::Never | PrefixSpace::Always | PrefixSpace::SentencePiece => false,
        }
    }

    /// The text in which normalised tokens are looked for, but for its prefix.
    pub(super) fn normalize<'a>(&self, splitter: &Splitter, text: &'a [u8]) -> Cow<'a, [u8]> {
        let normal = splitter.normalize(text);
        if self.metaspace == Some(Metaspace::Normalizer) { with_spaces(normal) } else { normal }
    }

    fn locate(&self, error: Error, splitter: &Splitter, document: &[u8], piece: &Piece) -> Error {
        let Error::Text(fault, place) = error else { return error };
        let mut offset_map = super::offsets::OffsetMap::new(self, splitter, document);
        offset_map.enter(piece);
        Error::text(fault, offset_map.of(place.offset..place.offset + 1).start)
    }

    /// Whether a document may be cut at `at`, where the splitter allows it.
    ///
    /// `bytes` must reach to the document's ends or to safe cuts, or [`reach`](Self::reach) bytes.
    pub fn allows_cut(&self, splitter: &Splitter, bytes: &[u8], at: usize) -> bool {
        let reach = self.reach();
        let sides = [&bytes[at.saturating_sub(reach)..at], &bytes[at..bytes.len().min(at + reach)]];
        let sides = sides.map(String::from_utf8_lossy);
        let [before, after] =
            sides.each_ref().map(|side| self.normalize(splitter, side.as_bytes()));
        let touches_normalized =
            |finder: &Finder| finder.may_touch(&[&*before, &*after].concat(), before.len());
        let is_bridged = |bridges: &Bridges| {
            let [before, after] = [&before, &after].map(|side| self.as_merged(side));
            bridges.joins(before[before.len() - 1], after[0])
        };
        !(self.bridges.as_ref().is_some_and(is_bridged)
            || self.raw.as_ref().is_some_and(|finder| finder.may_touch(bytes, at))
            || self.normalized.as_ref().is_some_and(touches_normalized))
    }

    /// How many bytes on each side of a cut can bear on it.
    pub fn reach(&self) -> usize {
        let longest =
            [&self.raw, &self.normalized].into_iter().flatten().map(Finder::longest).max();
        (longest.unwrap_or(0) + 2 * size_of::<char>()) * MOST_SHRINKAGE
    }

    fn as_merged<'a>(&self, normal: &'a [u8]) -> Cow<'a, [u8]> {
        if self.metaspace.is_some() { with_spaces(normal.into()) } else { normal.into() }
    }
}

impl fmt::Debug for Divider {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Divider").finish_non_exhaustive()
    }
}

/// Reads each `▁` as a space. Hardly any text has one, so hardly any is copied.
pub(super) fn with_spaces(text: Cow<[u8]>) -> Cow<[u8]> {
    static FINDER: std::sync::LazyLock<memmem::Finder> =
        std::sync::LazyLock::new(|| memmem::Finder::new(METASPACE));
    match FINDER.find(&text) {
        Some(_) => String::from_utf8_lossy(&text).replace(METASPACE, " ").into_bytes().into(),
        None => text,
    }
}
