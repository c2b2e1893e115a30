//! Turns text into ids, and ids into bytes.
//!
//! Merging gives tiktoken's ids for any byte-level vocabulary. tiktoken joins the two neighbours
//! that spell the lowest id. But the parts inside a token's span merge just as they would alone, so each
//! token can only ever be made from one pair: the last two parts of its own encoding. A table of
//! those pairs gives the same ids without hashing any bytes.

mod cache;
mod corpus;
mod long_word;
mod longest;
mod merges;
mod pair_table;
mod text;

use std::cell::RefCell;

use cache::Cache;
pub use corpus::{CorpusEncoder, Delimiter};
use foldhash::{HashMap, HashSet};
pub(crate) use long_word::Scratch;
use longest::Trie;
use merges::Merges;
use pair_table::MOST_IDS;
use rayon::prelude::*;
use text::{Session, Workspace};

use crate::threads::{in_parallel, or_all_cores};
use crate::{Error, Merge, NO_TOKEN, Pair, Result, Splitter, Stop, TokenId};

/// The most that the cache of [`Encoder::encode`] grows to.
const CACHE_BYTES: usize = 24 << 20;

/// For a token longer than this, recorded halves are trusted instead of being worked out.
const LONGEST_DERIVED: usize = 1024;

/// A word up to this long is not worth trying to cut before it is merged.
const LONGEST_WHOLE: usize = 16;

/// A batch with less text than this is encoded sooner than threads start.
const FEWEST_BYTES_FOR_THREADS: usize = 1 << 16;

thread_local! {
 static WORKSPACE: RefCell<Workspace> = RefCell::new(Workspace::new());
}

/// The smallest pieces of a text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unit {
    /// Bytes of UTF-8.
    #[default]
    Byte,
    /// Code points.
    Char,
}

/// How a word is spelled in tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Matching {
    /// By merging its units, lowest id first.
    #[default]
    Merges,
    /// By taking the longest token that begins the rest.
    Longest,
}

/// What an [`Encoder`] is made from.
#[derive(Debug, Default)]
pub struct Vocabulary<'a> {
    /// Ordinary tokens by id, with None for a gap or a special.
    pub tokens: Vec<Option<&'a [u8]>>,
    /// Tokens that are only ever decoded.
    pub specials: Vec<(&'a str, TokenId)>,
    /// Halves that are known, which spares working them out for huge tokens.
    pub halves: std::collections::HashMap<TokenId, Pair>,
    /// What words start as.
    pub unit: Unit,
    /// How they become tokens.
    pub matching: Matching,
}

/// Encodes and decodes. Any number of threads may use one.
pub struct Encoder {
    splitter: Splitter,
    /// Every id's bytes, end to end; an unused id has none.
    spellings: Vec<u8>,
    ends: Vec<usize>,
    ordinary_ids: usize,
    unit: Unit,
    byte_ids: [TokenId; 256],
    char_ids: HashMap<char, TokenId>,
    merges: Merges,
    /// For each pair of bytes, whether some token has them side by side.
    bridged: Vec<bool>,
    /// Tokens that no merge makes. Like tiktoken, we use one only where it is a whole word.
    unreachable: HashMap<Box<[u8]>, TokenId>,
    longest_unreachable: usize,
    trie: Option<Trie>,
    cache: Cache,
}

impl Encoder {
    /// Fails if a token is empty, or if a token or an id is given twice.
    pub fn new(vocabulary: &Vocabulary, splitter: Splitter) -> Result<Self> {
        let (spellings, ends) = spell_out(vocabulary)?;
        let ordinary =
            || (0..).zip(&vocabulary.tokens).filter_map(|(id, token)| Some((id, (*token)?)));
        let mut encoder = Self {
            splitter,
            spellings,
            ends,
            ordinary_ids: vocabulary.tokens.len(),
            unit: vocabulary.unit,
            byte_ids: [NO_TOKEN; 256],
            char_ids: HashMap::default(),
            merges: Merges::new(),
            bridged: vec![false; 1 << 16],
            unreachable: HashMap::default(),
            longest_unreachable: 0,
            trie: (vocabulary.matching == Matching::Longest).then(|| Trie::new(ordinary())),
            cache: Cache::new(CACHE_BYTES),
        };
        for pair in ordinary().flat_map(|(_, token)| token.windows(2)) {
            encoder.bridged[byte_pair(pair[0], pair[1])] = true;
        }
        // A token is made of shorter ones, whatever their ids.
        let mut shortest_first: Vec<_> = ordinary().collect();
        shortest_first.sort_by_key(|(_, token)| token.len());
        let (mut scratch, mut parts) = (Scratch::default(), Vec::new());
        for (id, token) in shortest_first {
            let recorded =
                (token.len() > LONGEST_DERIVED).then(|| vocabulary.halves.get(&id)).flatten();
            match recorded
                .filter(|&&pair| encoder.decode([pair.0, pair.1]).is_ok_and(|both| both == token))
            {
                Some(&pair) => encoder.merges.insert(pair, id),
                None => encoder.add_token(id, token, &mut scratch, &mut parts)?,
            }
        }
        Ok(encoder)
    }

    /// The byte-level encoder for merges that a [`Trainer`](crate::Trainer) learned.
    pub fn from_merges(merges: &[Merge], splitter: Splitter) -> Result<Self> {
        let mut tokens: Vec<Vec<u8>> = (0..=u8::MAX).map(|byte| vec![byte]).collect();
        for &Merge { pair, .. } in merges {
            let half = |id| tokens.get(id as usize).map(Vec::as_slice).ok_or(Error::UnknownId(id));
            tokens.push([half(pair.0)?, half(pair.1)?].concat());
        }
        let vocabulary = Vocabulary {
            tokens: tokens.iter().map(|token| Some(&token[..])).collect(),
            halves: (256..).zip(merges.iter().map(|merge| merge.pair)).collect(),
            ..Vocabulary::default()
        };
        Self::new(&vocabulary, splitter)
    }

    fn add_token(
        &mut self,
        id: TokenId,
        token: &[u8],
        scratch: &mut Scratch,
        parts: &mut Vec<TokenId>,
    ) -> Result<()> {
        parts.clear();
        self.merge_word(token, scratch, parts, &Stop::default())?;
        let as_char =
            || crate::split::char_at(token, 0).filter(|only| only.len_utf8() == token.len());
        match (token, &parts[..]) {
            (&[byte], _) => self.byte_ids[usize::from(byte)] = id,
            (_, &[left, right]) if left != NO_TOKEN && right != NO_TOKEN => {
                self.merges.insert((left, right), id)
            }
            _ => match as_char().filter(|_| self.unit == Unit::Char) {
                Some(character) => drop(self.char_ids.insert(character, id)),
                None => {
                    self.unreachable.insert(token.into(), id);
                    self.longest_unreachable = token.len();
                }
            },
        }
        Ok(())
    }

    /// The splitter that it uses.
    pub fn splitter(&self) -> &Splitter {
        &self.splitter
    }

    /// The highest id plus one.
    pub fn size(&self) -> usize {
        self.ends.len() - 1
    }

    /// The bytes of a token, or the text of a special.
    #[inline]
    pub fn token(&self, id: TokenId) -> Option<&[u8]> {
        let &[start, end] = self.ends.get(id as usize..)?.first_chunk()?;
        (start < end).then(|| &self.spellings[start..end])
    }

    /// Each token that merging can reach, with its halves, in no order.
    pub fn merges(&self) -> impl Iterator<Item = (TokenId, Pair)> {
        self.merges.iter()
    }

    /// The ids of `text`. A special token's spelling is text like any other.
    pub fn encode(&self, text: &str) -> Result<Vec<TokenId>> {
        let never = Stop::default();
        let mut session = Session::new(self, &self.cache, &never)?;
        let mut ids = Vec::with_capacity(text.len() / 3 + 4);
        WORKSPACE
            .with_borrow_mut(|workspace| session.encode(text.as_bytes(), workspace, &mut ids))?;
        Ok(ids)
    }

    /// The ids of each text, on up to `threads` threads, or one a core if that is 0.
    pub fn encode_batch(
        &self,
        texts: &[impl AsRef<str> + Sync],
        threads: usize,
    ) -> Result<Vec<Vec<TokenId>>> {
        let encode = |index: usize| {
            self.encode(texts[index].as_ref()).map_err(|error| error.in_document(index))
        };
        let bytes: usize = texts.iter().map(|text| text.as_ref().len()).sum();
        let threads = or_all_cores(threads).min(texts.len()).min(bytes / FEWEST_BYTES_FOR_THREADS);
        if threads <= 1 {
            return (0..texts.len()).map(encode).collect();
        }
        in_parallel(threads, || (0..texts.len()).into_par_iter().map(encode).collect())
    }

    /// The ids of any bytes, taken as one word. None if no tokens spell them.
    pub fn encode_unsplit(&self, word: &[u8]) -> Option<Vec<TokenId>> {
        let mut ids = Vec::new();
        self.encode_word(word, &mut Scratch::default(), &mut ids, &Stop::default()).ok()?;
        (!ids.contains(&NO_TOKEN)).then_some(ids)
    }

    /// The bytes that `ids` spell, which need not be UTF-8.
    pub fn decode(&self, ids: impl IntoIterator<Item = TokenId>) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for id in ids {
            bytes.extend_from_slice(self.token(id).ok_or(Error::UnknownId(id))?);
        }
        Ok(bytes)
    }

    /// Appends the ids of a word, with [`NO_TOKEN`] for each unit that has none.
    pub(crate) fn encode_word(
        &self,
        word: &[u8],
        scratch: &mut Scratch,
        ids: &mut Vec<TokenId>,
        stop: &Stop,
    ) -> Result<()> {
        if let Some(trie) = &self.trie {
            trie.encode(word, ids);
        } else if let Some(id) = self.unreachable_token(word) {
            ids.push(id);
        } else if word.len() > LONGEST_WHOLE && self.unit == Unit::Byte {
            // No merge can cross a pair that no token holds, and short pieces merge faster.
            for piece in word.chunk_by(|&left, &right| self.bridged[byte_pair(left, right)]) {
                self.merge_word(piece, scratch, ids, stop)?;
            }
        } else {
            self.merge_word(word, scratch, ids, stop)?;
        }
        Ok(())
    }

    fn merge_word(
        &self,
        word: &[u8],
        scratch: &mut Scratch,
        ids: &mut Vec<TokenId>,
        stop: &Stop,
    ) -> Result<()> {
        if word.len() >= u32::MAX as usize {
            return Err(Error::Invalid("a word of 4 GB cannot be encoded".into()));
        }
        let start = ids.len();
        if self.unit == Unit::Byte || word.is_ascii() {
            ids.extend(word.iter().map(|&byte| self.byte_ids[usize::from(byte)]));
        } else {
            ids.extend(String::from_utf8_lossy(word).chars().map(|each| self.char_id(each)));
        }
        let len = self.merges.apply(&mut ids[start..], scratch, stop)?;
        ids.truncate(start + len);
        Ok(())
    }

    fn char_id(&self, character: char) -> TokenId {
        if character.is_ascii() {
            return self.byte_ids[character as usize];
        }
        self.char_ids.get(&character).copied().unwrap_or(NO_TOKEN)
    }

    pub(crate) fn unreachable_token(&self, word: &[u8]) -> Option<TokenId> {
        (word.len() <= self.longest_unreachable).then(|| self.unreachable.get(word).copied())?
    }

    pub(crate) fn longest_unreachable(&self) -> usize {
        self.longest_unreachable
    }

    /// The highest id of an ordinary token, plus one.
    pub(crate) fn ordinary_ids(&self) -> usize {
        self.ordinary_ids
    }
}

fn byte_pair(left: u8, right: u8) -> usize {
    usize::from(left) << 8 | usize::from(right)
}

/// Checks a vocabulary. Returns every id's bytes end to end, and the offsets around them.
fn spell_out(vocabulary: &Vocabulary) -> Result<(Vec<u8>, Vec<usize>)> {
    let invalid = |cause: String| Err(Error::Invalid(cause));
    let special_ids = vocabulary.specials.iter().map(|&(_, id)| id as usize + 1);
    let size = special_ids.fold(vocabulary.tokens.len(), usize::max);
    if size > MOST_IDS {
        return invalid(format!("the id {} is too high: ids must be below {MOST_IDS}", size - 1));
    }
    let mut by_id = vocabulary.tokens.clone();
    by_id.resize(size, None);
    for &(text, id) in &vocabulary.specials {
        if by_id[id as usize].replace(text.as_bytes()).is_some() {
            return invalid(format!("two tokens have the id {id}"));
        }
    }
    let mut seen = HashSet::with_capacity_and_hasher(size, Default::default());
    if let Some(id) =
        vocabulary.tokens.iter().position(|token| token.is_some_and(|token| !seen.insert(token)))
    {
        return invalid(format!("token {id} repeats an earlier one"));
    }
    if let Some(id) = by_id.iter().position(|token| token.is_some_and(<[u8]>::is_empty)) {
        return invalid(format!("token {id} is empty"));
    }
    let (mut spellings, mut ends) = (Vec::new(), vec![0]);
    for token in by_id {
        spellings.extend_from_slice(token.unwrap_or_default());
        ends.push(spellings.len());
    }
    Ok((spellings, ends))
}
