//! Turns text into ids, and ids into bytes.
//!
//! A document is divided at its added tokens ([`pieces`]), and the text between them is split into
//! words. Most words are in a cache ([`text`]); the rest are merged ([`model`]).

mod added;
mod batch;
mod bridges;
mod cache;
mod characters;
mod corpus;
mod fallback;
pub mod files;
mod for_training;
mod long_word;
mod longest;
mod masked;
mod merges;
mod model;
mod offsets;
mod pair_table;
mod phrases;
mod pieces;
mod queue;
mod short_word;
mod spellings;
mod stages;
#[cfg(test)]
mod tests;
mod text;
mod tokens;
mod vocabulary;

use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;

use cache::Cache;
pub use corpus::{CorpusEncoder, Delimiter};
use foldhash::HashSet;
pub(crate) use for_training::PhraseEncoder;
pub(crate) use long_word::Scratch;
pub use masked::Marked;
use model::Model;
use offsets::OffsetMap;
pub use pair_table::MAX_VOCAB_SIZE;
use phrases::Phrases;
pub(crate) use pieces::Divider;
pub use stages::{AddedToken, Metaspace, PrefixSpace, Stages};
use text::{Session, Workspace};
pub use tokens::Tokens;
pub use vocabulary::{Fallback, Matching, Unit, Unknown, Vocabulary};

use crate::{Error, Merge, NO_TOKEN, Pair, Result, Splitter, Stop, TokenId};

/// The most that the cache of [`Encoder::encode`] grows to.
const CACHE_BYTES: usize = 24 << 20;

/// A little more than a token's mean length, so that a decoded text seldom has to be moved.
const USUAL_TOKEN_BYTES: usize = 5;

thread_local! {
    static WORKSPACE: RefCell<Workspace> = RefCell::new(Workspace::new());
}

/// Encodes and decodes. Any number of threads may use one, and clones share their tables.
#[derive(Clone)]
pub struct Encoder {
    splitter: Splitter,
    divider: Arc<Divider>,
    model: Arc<Model>,
    /// Set if the splitter gives phrases. The cache then holds words after the early merges only.
    phrases: Option<Arc<Phrases>>,
    /// The added tokens and the specials, each with whether it is special.
    named: Arc<[(AddedToken, bool)]>,
    ordinary_ids: usize,
    cache: Arc<Cache>,
}

impl Encoder {
    /// An encoder that gives the ids of tiktoken or, with stages, those of the `tokenizers`
    /// library without its post-processor. Fails if the tokens and the stages do not fit together.
    pub fn new(vocabulary: &Vocabulary, stages: &Stages, splitter: Splitter) -> Result<Self> {
        let model = Model::new(vocabulary, stages)?;
        let bridges = stages.unsplit.then(|| model.bridges.clone());
        let named: Arc<[_]> = named_tokens(stages).into();
        let tokens = named.iter().map(|(token, special)| (token, !special));
        let divider = Divider::new(stages.prefix_space, stages.metaspace, bridges);
        let divider = Arc::new(divider.finding(tokens, &splitter)?);
        let has_phrases = splitter.has_phrases() && !stages.unsplit;
        Ok(Self {
            phrases: has_phrases.then(|| Phrases::new(&model)).flatten().map(Arc::new),
            splitter: splitter.dividing(&divider),
            divider,
            model: model.into(),
            named,
            ordinary_ids: vocabulary.tokens.len(),
            cache: Cache::new(CACHE_BYTES).into(),
        })
    }

    /// The byte-level encoder for merges that a [`Trainer`](crate::Trainer) learned.
    pub fn from_merges(merges: &[Merge], splitter: Splitter) -> Result<Self> {
        let mut tokens = Tokens::default();
        (0..=u8::MAX).for_each(|byte| tokens.push(Some(&[byte])));
        for &Merge { pair, .. } in merges {
            tokens.push_merge(pair).ok_or(Error::UnknownId(pair.0.max(pair.1)))?;
        }
        Self::new(&Vocabulary::new(tokens), &Stages::default(), splitter)
    }

    /// An encoder like this one, for which text that spells one of `specials` is that token.
    ///
    /// The two share their tables and their cache.
    pub fn allow(&self, specials: &[impl AsRef<str>]) -> Result<Self> {
        let allowed: HashSet<&str> = specials.iter().map(AsRef::as_ref).collect();
        let known: HashSet<&str> = self.named.iter().map(|(token, _)| &*token.text).collect();
        if let Some(text) = allowed.difference(&known).min() {
            return Err(Error::Invalid(format!("there is no special token {text:?}")));
        }
        let tokens = (self.named.iter())
            .filter(|(token, special)| !special || allowed.contains(&*token.text))
            .map(|(token, _)| (token, true));
        let divider = Arc::new(self.divider.finding(tokens, &self.splitter)?);
        Ok(Self { splitter: self.splitter.clone().dividing(&divider), divider, ..self.clone() })
    }

    /// The splitter for cutting and counting the documents of this tokenizer. Unlike the one that
    /// it was made with, it knows of the added tokens and the prefix space.
    pub fn splitter(&self) -> &Splitter {
        &self.splitter
    }

    /// The highest id plus one.
    pub fn size(&self) -> usize {
        self.model.spellings.len()
    }

    /// The bytes of a token, or the text of a special.
    #[inline]
    pub fn token(&self, id: TokenId) -> Option<&[u8]> {
        self.model.spellings.get(id)
    }

    /// Each token that merging can reach, with its halves, in no order.
    pub fn merges(&self) -> impl Iterator<Item = (TokenId, Pair)> {
        self.model.merges.iter().map(|(rank, pair)| (self.model.merges.made_by(rank), pair))
    }

    /// Whether merging only the `listed` pairs, in their order, would give this encoder's merges.
    pub fn merges_as(&self, listed: &[Pair]) -> bool {
        let merges = &self.model.merges;
        let mut positions = vec![None; merges.listed().max(self.size())];
        for (position, &(left, right)) in listed.iter().enumerate() {
            let is_known = left.max(right) < self.size() as TokenId;
            if let Some(slot) =
                positions.get_mut(merges.rank(left, right) as usize).filter(|_| is_known)
            {
                *slot = Some(position);
            }
        }
        let found = positions.iter().flatten();
        found.clone().count() == merges.iter().count() && found.is_sorted()
    }

    /// The ordinary tokens of several units that no merge makes, ascending.
    pub fn unreachable(&self) -> Vec<TokenId> {
        let mut ids: Vec<_> = self.model.unreachable_ids().collect();
        ids.sort_unstable();
        ids
    }

    /// The ids of `text`. A special token's spelling is text like any other.
    pub fn encode(&self, text: &str) -> Result<Vec<TokenId>> {
        let never = Stop::default();
        let mut session = Session::new(self, &self.cache, &never)?;
        let mut ids = Vec::with_capacity(text.len() / 3 + 4);
        WORKSPACE.with_borrow_mut(|workspace| {
            session.encode_document(text.as_bytes(), false, workspace, &mut ids)
        })?;
        Ok(ids)
    }

    /// The ids of `text`, and for each the characters of `text` that it came from.
    ///
    /// Tokens that share a character each have all of it. A prefix space has no characters.
    pub fn encode_with_offsets(&self, text: &str) -> Result<(Vec<TokenId>, Vec<Range<usize>>)> {
        let (text, never) = (text.as_bytes(), Stop::default());
        let mut session = Session::new(self, &self.cache, &never)?;
        let mut offset_map = OffsetMap::new(&self.divider, &self.splitter, text);
        let (mut ids, mut offsets) = (Vec::new(), Vec::new());
        self.divider.divide(&self.splitter, text, false, |piece| {
            WORKSPACE.with_borrow_mut(|workspace| session.encode(piece, workspace, &mut ids))?;
            let whole = offset_map.enter(piece);
            let new_ids = &ids[offsets.len()..];
            let word_ends = self.ends_between_unknowns(piece.text, new_ids)?;
            let spans = self.model.spans(piece.text, new_ids, &word_ends);
            match piece.id {
                Some(_) => offsets.push(whole),
                None => offsets.extend(spans.map(|span| offset_map.of(span))),
            }
            Ok(())
        })?;
        offsets::in_characters(text, &mut offsets);
        Ok((ids, offsets))
    }

    /// Where the words of `text` end, if that is needed to tell two fused unknown tokens apart.
    /// They are seldom neighbours, so the text is seldom split a second time.
    fn ends_between_unknowns(&self, text: &[u8], ids: &[TokenId]) -> Result<Vec<usize>> {
        match self.model.fallback.unknown {
            Unknown::Fused(id) if ids.windows(2).any(|pair| pair == [id, id]) => {
                Ok(self.splitter.ranges(text)?.into_iter().map(|word| word.end).collect())
            }
            _ => Ok(Vec::new()),
        }
    }

    /// The ids of any bytes, taken as one word. None if no tokens spell them.
    pub fn encode_unsplit(&self, word: &[u8]) -> Option<Vec<TokenId>> {
        let (mut ids, never) = (Vec::new(), Stop::default());
        self.model.encode_word(word, &mut Scratch::default(), &mut ids, &never).ok()?;
        let dropped = self.model.fall_back(word, false, &mut ids, 0, &never).ok()?;
        (dropped == 0 && !ids.contains(&NO_TOKEN)).then_some(ids)
    }

    /// The bytes that `ids` spell, which need not be UTF-8.
    pub fn decode(&self, ids: impl IntoIterator<Item = TokenId>) -> Result<Vec<u8>> {
        let ids = ids.into_iter();
        let mut bytes = Vec::with_capacity(ids.size_hint().0 * USUAL_TOKEN_BYTES + 32);
        for id in ids {
            self.model.spellings.append(id, &mut bytes).ok_or(Error::UnknownId(id))?;
        }
        Ok(bytes)
    }

    /// Appends the ids of a word, with [`NO_TOKEN`] for each unit that has no token of its own.
    /// Training therefore never joins a fallback byte to anything.
    pub(crate) fn encode_word(
        &self,
        word: &[u8],
        scratch: &mut Scratch,
        ids: &mut Vec<TokenId>,
        stop: &Stop,
    ) -> Result<()> {
        self.model.encode_word(word, scratch, ids, stop)
    }

    pub(crate) fn unreachable_token(&self, word: &[u8]) -> Option<TokenId> {
        self.model.unreachable_token(word)
    }

    pub(crate) fn longest_unreachable(&self) -> usize {
        self.model.longest_unreachable
    }

    /// The highest id of an ordinary token, plus one.
    pub(crate) fn ordinary_ids(&self) -> usize {
        self.ordinary_ids
    }
}

/// The added tokens and the specials, each once, and whether it is special.
fn named_tokens(stages: &Stages) -> Vec<(AddedToken, bool)> {
    let special: HashSet<_> = stages.specials.iter().map(|(text, _)| text).collect();
    let described: HashSet<_> = stages.added.iter().map(|token| &token.text).collect();
    let plain =
        (stages.specials.iter().filter(|(text, _)| !described.contains(text))).map(|(text, id)| {
            (AddedToken { text: text.clone(), id: *id, ..AddedToken::default() }, true)
        });
    let added = stages.added.iter().map(|token| (token.clone(), special.contains(&token.text)));
    added.chain(plain).collect()
}
