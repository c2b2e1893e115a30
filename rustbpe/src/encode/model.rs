//! Spells one word in tokens.
//!
//! tiktoken joins the two neighbours that spell the lowest id, and `tokenizers` joins those that
//! come first in a list. Either way, the parts inside a token's span merge just as they would
//! alone. So each token can only ever be made from one pair: the last two parts of its own
//! encoding. A table of those pairs gives the same ids without hashing any bytes.

use std::ops::Range;

use foldhash::HashMap;

use super::bridges::Bridges;
use super::characters::Characters;
use super::longest::Trie;
use super::merges::{Group, Merges, Rank};
use super::spellings::Spellings;
use super::{Fallback, MAX_VOCAB_SIZE, Matching, Scratch, Stages, Unit, Vocabulary};
use crate::split::{char_at, starts_character};
use crate::threads::both;
use crate::{Error, NO_TOKEN, Pair, Result, Stop, TokenId};

/// For a token longer than this, recorded halves are trusted instead of being worked out.
const LONGEST_DERIVED: usize = 1024;

/// A word up to this long is not worth trying to cut before it is merged.
const LONGEST_WHOLE: usize = 16;

/// How many tokens have their halves worked out together.
const TOKENS_AT_ONCE: usize = 256;

/// With fewer tokens than this, checking them takes less time than starting a thread.
const FEWEST_TOKENS_FOR_THREADS: usize = 1 << 13;

pub(super) struct Model {
    pub spellings: Spellings,
    pub merges: Merges,
    pub bridges: Bridges,
    pub fallback: Fallback,
    pub unit: Unit,
    byte_ids: [TokenId; 256],
    char_ids: HashMap<char, TokenId>,
    /// A shortcut for a byte-level model, which has no `char_ids`.
    characters: Characters,
    /// Tokens that no merge makes. With `whole_words`, one is used where it is a whole word.
    unreachable: HashMap<Box<[u8]>, TokenId>,
    pub longest_unreachable: usize,
    whole_words: bool,
    pub trie: Option<Trie>,
}

impl Model {
    pub fn new(vocabulary: &Vocabulary, stages: &Stages) -> Result<Self> {
        let listed = vocabulary.listed.as_ref().map_or(0, |listed| listed.len());
        let mut model = Self {
            merges: Merges::new(vocabulary.tokens.len(), listed),
            fallback: vocabulary.fallback.clone(),
            unit: vocabulary.unit,
            whole_words: vocabulary.whole_words,
            trie: (vocabulary.matching == Matching::Longest)
                .then(|| Trie::new(vocabulary.ordinary())),
            ..Self::empty(Spellings::new(vocabulary.tokens.clone(), stages)?)
        };
        let in_parallel = vocabulary.tokens.len() >= FEWEST_TOKENS_FOR_THREADS;
        let (added, checked) =
            both(in_parallel, || model.add_tokens(vocabulary), || vocabulary.check_tokens());
        checked.and(added)?;
        if model.unit == Unit::Char {
            model.bridges.insert_all(|_, right| !starts_character(right));
        }
        model.check_fallback(vocabulary, stages)?;
        if stages.unsplit
            && (model.whole_words && !model.unreachable.is_empty() || model.trie.is_some())
        {
            return Err(Error::Invalid(
                "a model without a split cannot look up whole words".into(),
            ));
        }
        Ok(model)
    }

    fn empty(spellings: Spellings) -> Self {
        Self {
            spellings,
            merges: Merges::new(0, 0),
            bridges: Bridges::new(),
            fallback: Fallback::default(),
            unit: Unit::Byte,
            byte_ids: [NO_TOKEN; 256],
            char_ids: HashMap::default(),
            characters: Characters::new(),
            unreachable: HashMap::default(),
            longest_unreachable: 0,
            whole_words: false,
            trie: None,
        }
    }

    fn add_tokens(&mut self, vocabulary: &Vocabulary) -> Result<()> {
        let ranks = vocabulary.listed.as_deref().map(ranks_of).transpose()?;
        // A token is made of shorter ones, whatever their ids.
        let mut shortest_first: Vec<_> = vocabulary.ordinary().collect();
        shortest_first.sort_by_key(|(_, token)| token.len());
        let (mut group, mut scratch) = (Group::default(), Scratch::default());
        let equally_long = shortest_first.chunk_by(|one, other| one.1.len() == other.1.len());
        for tokens in equally_long.flat_map(|tokens| tokens.chunks(TOKENS_AT_ONCE)) {
            group.clear();
            for &(id, token) in tokens {
                let is_long = token.len() > LONGEST_DERIVED;
                let recorded = is_long.then(|| vocabulary.tokens.halves_of(id)).flatten();
                group.push_run(|symbols| match recorded {
                    Some(pair) => symbols.extend([pair.0, pair.1]),
                    None => self.spell(token, symbols),
                });
            }
            group.merge(&self.merges, &mut scratch, &Stop::default())?;
            for (&(id, token), run) in tokens.iter().zip(&group.runs) {
                self.add_token(id, token, &group.symbols[run.clone()], ranks.as_ref());
            }
        }
        Ok(())
    }

    /// Records a token whose bytes the shorter tokens spell as `parts`.
    fn add_token(
        &mut self,
        id: TokenId,
        token: &[u8],
        parts: &[TokenId],
        ranks: Option<&HashMap<Pair, Rank>>,
    ) {
        let as_char = (self.unit == Unit::Char).then(|| char_at(token, 0)).flatten();
        if let &[byte] = token {
            self.byte_ids[usize::from(byte)] = id;
        } else if let Some(character) = as_char.filter(|only| only.len_utf8() == token.len()) {
            self.char_ids.insert(character, id);
        } else if let &[left, right] = parts
            && self.junction((left, right)).is_some()
            && let Some(rank) = ranks.map_or(Some(id), |ranks| ranks.get(&(left, right)).copied())
        {
            self.merges.insert((left, right), rank, id);
            self.add_shortcuts((left, right), rank);
        } else {
            self.unreachable.insert(token.into(), id);
            self.longest_unreachable = token.len();
        }
    }

    /// Tells the bridges and the characters of a merge. Those of shorter tokens must come first.
    fn add_shortcuts(&mut self, (left, right): Pair, rank: Rank) {
        let Self { spellings, merges, byte_ids, .. } = self;
        let (Some(left @ [.., last]), Some(right @ [first, ..])) =
            (spellings.get(left), spellings.get(right))
        else {
            return;
        };
        self.bridges.insert(*last, *first);
        if self.unit == Unit::Byte {
            let id_of = |byte: u8| byte_ids[usize::from(byte)];
            let rank_of_bytes = |first, second| merges.rank(id_of(first), id_of(second));
            self.characters.add_merge([left, right], rank, merges.made_by(rank), rank_of_bytes);
        }
    }

    /// The bytes that meet where two tokens are joined.
    pub fn junction(&self, (left, right): Pair) -> Option<(u8, u8)> {
        Some((*self.spellings.get(left)?.last()?, *self.spellings.get(right)?.first()?))
    }

    /// A byte-level model with the tokens of this one, which makes them only by `merges`.
    pub fn merging_only(&self, merges: Merges) -> Self {
        let mut shortest_first: Vec<_> = merges.iter().collect();
        let token = |rank| self.spellings.get(merges.made_by(rank));
        shortest_first.sort_by_cached_key(|&(rank, _)| token(rank).map(<[u8]>::len));
        let mut model =
            Self { merges, byte_ids: self.byte_ids, ..Self::empty(self.spellings.clone()) };
        shortest_first.into_iter().for_each(|(rank, pair)| model.add_shortcuts(pair, rank));
        model
    }

    /// Appends the ids of a word, with [`NO_TOKEN`] for each unit that has none.
    pub fn encode_word(
        &self,
        word: &[u8],
        scratch: &mut Scratch,
        ids: &mut Vec<TokenId>,
        stop: &Stop,
    ) -> Result<()> {
        if let Some(trie) = &self.trie {
            trie.encode(word, ids);
        } else if let Some(id) = self.whole_word(word) {
            ids.push(id);
        } else {
            self.runs(word).try_for_each(|run| self.merge(run, scratch, ids, stop))?;
        }
        Ok(())
    }

    /// Adds a word to a group, and returns which runs it takes. Once the group is merged, they
    /// hold what [`encode_word`](Self::encode_word) gives.
    pub fn lay_out(&self, word: &[u8], group: &mut Group) -> Range<usize> {
        let first = group.runs.len();
        if let Some(id) = self.whole_word(word) {
            group.push_run(|symbols| symbols.push(id));
        } else {
            self.runs(word).for_each(|run| group.push_run(|symbols| self.spell(run, symbols)));
        }
        first..group.runs.len()
    }

    /// Cuts a long word where no token has a bridge, because short runs merge faster.
    fn runs<'a>(&self, word: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let is_short = word.len() <= LONGEST_WHOLE;
        word.chunk_by(move |&left, &right| is_short || self.bridges.joins(left, right))
    }

    /// Like [`encode_word`](Self::encode_word), but by merging alone.
    pub fn merge(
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
        self.spell(word, ids);
        let len = self.merges.apply(&mut ids[start..], scratch, stop)?;
        ids.truncate(start + len);
        Ok(())
    }

    /// Appends the symbols from which a word is merged: its units, or whole characters for bytes.
    fn spell(&self, word: &[u8], ids: &mut Vec<TokenId>) {
        if word.is_ascii() {
            ids.extend(word.iter().map(|&byte| self.byte_ids[usize::from(byte)]));
        } else if self.unit == Unit::Byte {
            self.characters.spell(word, &self.byte_ids, ids);
        } else {
            ids.extend(self.units(word).map(|unit| self.unit_id(unit)));
        }
    }

    /// The bytes or the characters of a word.
    pub fn units<'a>(&self, word: &'a [u8]) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let chars = self.unit == Unit::Char || self.trie.is_some();
        word.chunk_by(move |_, &right| chars && !starts_character(right))
    }

    /// The token of a byte or a character, or [`NO_TOKEN`].
    pub fn unit_id(&self, unit: &[u8]) -> TokenId {
        let of_char = || self.char_ids.get(&str::from_utf8(unit).ok()?.chars().next()?).copied();
        match unit {
            &[byte] => self.byte_ids[usize::from(byte)],
            _ => of_char().unwrap_or(NO_TOKEN),
        }
    }

    /// The token for a word that is looked up rather than merged.
    pub fn whole_word(&self, word: &[u8]) -> Option<TokenId> {
        self.whole_words.then(|| self.unreachable_token(word))?
    }

    pub fn unreachable_ids(&self) -> impl Iterator<Item = TokenId> {
        self.unreachable.values().copied()
    }

    pub fn unreachable_token(&self, word: &[u8]) -> Option<TokenId> {
        (word.len() <= self.longest_unreachable).then(|| self.unreachable.get(word).copied())?
    }
}

/// As in `tokenizers`, a pair that is listed twice has the later rank.
fn ranks_of(listed: &[Pair]) -> Result<HashMap<Pair, Rank>> {
    if listed.len() > MAX_VOCAB_SIZE {
        return Err(Error::Invalid(format!("there are over {MAX_VOCAB_SIZE} merges")));
    }
    Ok(listed.iter().copied().zip(0..).collect())
}
