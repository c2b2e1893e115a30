//! The `vocab` and `merges` of a `tokenizer.json`, which give each token as text.

use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::HashSet;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::json::{ListFault, Text, TextOrPair, for_each_entry, for_each_member};
use super::{FileFault, MAX_VOCAB_SIZE, Result, Tokens, Unordered, checked_id, damaged};
use crate::encode::pieces::METASPACE;
use crate::threads::both;
use crate::{Pair, TokenId};

/// With less JSON than this, reading a vocabulary takes less time than starting a thread.
const FEWEST_BYTES_FOR_THREADS: usize = 1 << 16;

/// How a file writes a token's bytes as text.
#[derive(Clone, Copy, Debug)]
pub enum Spelling<'a> {
    /// GPT-2's way, with a printable character for each byte.
    ByteLevel,
    /// SentencePiece's way, with `▁` for a space.
    Metaspace {
        /// For each value of a byte, the id of the token that stands in for it.
        byte_ids: &'a [Option<TokenId>],
    },
}

/// A file's tokens and merges, before it is known which of them are added tokens.
pub struct SpelledTokens {
    vocab: Vocab,
    /// The halves of each merge and the token that it makes, in the file's order.
    merges: Vec<(Pair, TokenId)>,
}

impl SpelledTokens {
    /// `vocab` is a JSON object of ids. `merges` is a list of `"left right"` or `[left, right]`.
    pub fn read(vocab: &[u8], merges: &[u8]) -> Result<Self> {
        if vocab.len().max(merges.len()) > u32::MAX as usize {
            return damaged("its tokens add up to more than 4 GiB");
        }
        let in_parallel = vocab.len() >= FEWEST_BYTES_FOR_THREADS;
        let (vocab, texts) = both(in_parallel, || Vocab::read(vocab), || MergeTexts::read(merges));
        let (vocab, texts) = (vocab?, texts?);
        let (first, second) = texts.edges.split_at(texts.edges.len() / 2);
        let ids_of = |edges| vocab.merge_ids(&texts.joined, edges);
        let (first, second) = both(in_parallel, || ids_of(first), || ids_of(second));
        Ok(Self { merges: [first?, second?].concat(), vocab })
    }

    /// How many entries the vocabulary has.
    pub fn count(&self) -> usize {
        self.vocab.entries.len()
    }

    /// The id of the entry with this text.
    pub fn id(&self, text: &str) -> Option<TokenId> {
        self.vocab.id(text)
    }

    /// The text of the entry with this id. It searches them all.
    pub fn text(&self, id: TokenId) -> Option<&str> {
        let entry = self.vocab.entries.iter().find(|entry| entry.id == id)?;
        Some(&self.vocab.texts[entry.place()])
    }

    /// Whether a merge makes the token with this id.
    pub fn is_merged(&self, id: TokenId) -> bool {
        self.merges.iter().any(|&(_, made)| made == id)
    }

    /// The ordinary tokens, and the pairs that merge in their order.
    ///
    /// No special token is ordinary, and no merge makes one, so text that spells it stays text.
    /// One of the other `added` tokens is ordinary too if words may be made of it.
    pub fn ordinary(
        &self,
        spelling: Spelling,
        specials: &[(String, TokenId)],
        added: &[(String, TokenId)],
    ) -> Result<(Tokens, Vec<Pair>)> {
        let special_ids: HashSet<_> = specials.iter().map(|&(_, id)| id).collect();
        let mut merges = self.merges.clone();
        merges.retain(|(_, made)| !special_ids.contains(made));

        let ids = self.vocab.entries.iter().map(|entry| entry.id as usize + 1).max();
        let mut in_a_merge = vec![false; ids.unwrap_or(0)];
        for &((left, right), made) in &merges {
            [left, right, made].into_iter().for_each(|id| in_a_merge[id as usize] = true);
        }
        let in_a_merge = |id: TokenId| in_a_merge.get(id as usize) == Some(&true);
        if let Some((text, _)) = specials.iter().find(|&&(_, id)| in_a_merge(id)) {
            let feature = format!("a merge that involves the special token {}", quoted(text));
            return Err(FileFault::Unsupported(feature));
        }

        let only_added =
            added.iter().filter(|(text, id)| !in_a_merge(*id) && text.chars().count() != 1);
        let left_out: HashSet<&str> =
            specials.iter().chain(only_added).map(|(text, _)| &**text).collect();
        let mut tokens = Unordered::default();
        for entry in &self.vocab.entries {
            let text = &self.vocab.texts[entry.place()];
            if !left_out.contains(text) && !is_placeholder(text) {
                tokens.insert(entry.id, |bytes| spelling.write_bytes(text, entry.id, bytes))?;
            }
        }
        Ok((tokens.in_order(), last_of_each(merges)))
    }
}

/// As in `tokenizers`, a pair that is listed twice merges in its later place.
fn last_of_each(merges: Vec<(Pair, TokenId)>) -> Vec<Pair> {
    let has_no_repeats = merges.is_sorted_by(|earlier, later| earlier.1 < later.1);
    let mut seen = HashSet::default();
    let backwards = merges.into_iter().rev().map(|(pair, _)| pair);
    let mut pairs: Vec<_> = backwards.filter(|&pair| has_no_repeats || seen.insert(pair)).collect();
    pairs.reverse();
    pairs
}

/// Whether this is `<|unused 7|>`, which toktui writes for an id without a token.
fn is_placeholder(text: &str) -> bool {
    let number = text.strip_prefix("<|unused ").and_then(|rest| rest.strip_suffix("|>"));
    number.is_some_and(|number| number.parse::<TokenId>().is_ok())
}

/// The start of a token's text, for a message.
fn quoted(text: &str) -> String {
    format!("'{}'", text.chars().take(60).collect::<String>().escape_debug())
}

impl Spelling<'_> {
    /// Appends the bytes of the token that has this text and id.
    fn write_bytes(self, text: &str, id: TokenId, bytes: &mut Vec<u8>) -> Result<()> {
        let unsupported = |feature: String| Err(FileFault::Unsupported(feature));
        if text.bytes().any(|byte| byte == b' ') {
            return unsupported(format!("a token with a bare space in it ({})", quoted(text)));
        }
        match self {
            Self::ByteLevel => {
                for character in text.chars() {
                    let Some(byte) = byte_spelled_as(character) else {
                        return unsupported("tokens that are not byte-level".into());
                    };
                    bytes.push(byte);
                }
            }
            Self::Metaspace { byte_ids } => {
                let byte = || byte_ids.iter().position(|&each| each == Some(id));
                match text.starts_with("<0x").then(byte).flatten() {
                    Some(byte) => bytes.push(byte as u8),
                    None => bytes.extend_from_slice(text.replace(METASPACE, " ").as_bytes()),
                }
            }
        }
        Ok(())
    }
}

/// GPT-2 spells a printable byte as itself, and the 68 others in their order from U+0100.
fn byte_spelled_as(character: char) -> Option<u8> {
    let byte = match u32::from(character) {
        code @ (0x21..=0x7E | 0xA1..=0xAC | 0xAE..=0xFF) => code,
        code @ 0x100..=0x120 => code - 0x100,
        code @ 0x121..=0x142 => code - 0x121 + 0x7F,
        0x143 => 0xAD,
        _ => return None,
    };
    Some(byte as u8)
}

/// The entries of `vocab`, and an index of them by text.
#[derive(Default)]
struct Vocab {
    /// Every entry's text, end to end.
    texts: String,
    entries: Vec<VocabEntry>,
    /// The index in `entries` of each text.
    index: HashTable<u32>,
    hasher: RandomState,
}

struct VocabEntry {
    start: u32,
    end: u32,
    id: TokenId,
}

impl VocabEntry {
    fn place(&self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

impl Vocab {
    fn read(json: &[u8]) -> Result<Self> {
        // An entry takes about 16 bytes of JSON, and growing the index would hash them all again.
        let index = HashTable::with_capacity((json.len() / 16).min(MAX_VOCAB_SIZE));
        let (mut vocab, mut outcome) = (Self { index, ..Self::default() }, Ok(()));
        let is_whole = for_each_member(json, |text, id| {
            outcome = checked_id(id).and_then(|id| vocab.insert(&text, id));
            outcome.is_ok()
        });
        outcome?;
        if is_whole { Ok(vocab) } else { damaged("\"vocab\" does not map text to ids") }
    }

    /// As in `tokenizers`, a text that is given twice keeps its later id.
    fn insert(&mut self, text: &str, id: TokenId) -> Result<()> {
        let Self { texts, entries, index, hasher } = self;
        if entries.len() >= MAX_VOCAB_SIZE {
            return Err(FileFault::IdTooHigh(MAX_VOCAB_SIZE as u64));
        }
        let text_at = |&at: &u32| &texts[entries[at as usize].place()];
        let is_it = |at: &u32| text_at(at) == text;
        match index.entry(hasher.hash_one(text), is_it, |at| hasher.hash_one(text_at(at))) {
            Entry::Occupied(known) => entries[*known.get() as usize].id = id,
            Entry::Vacant(slot) => {
                slot.insert(entries.len() as u32);
                let start = texts.len() as u32;
                texts.push_str(text);
                entries.push(VocabEntry { start, end: texts.len() as u32, id });
            }
        }
        Ok(())
    }

    fn id(&self, text: &str) -> Option<TokenId> {
        let entry = |&at: &u32| &self.entries[at as usize];
        let is_it = |at: &u32| &self.texts.as_bytes()[entry(at).place()] == text.as_bytes();
        self.index.find(self.hasher.hash_one(text), is_it).map(|at| entry(at).id)
    }

    /// The ids of each merge's halves and of the token that it makes.
    fn merge_ids(&self, joined: &str, edges: &[[u32; 3]]) -> Result<Vec<(Pair, TokenId)>> {
        let id_of = |start: u32, end: u32| {
            let text = &joined[start as usize..end as usize];
            let fault =
                || format!("a merge needs {}, which is not in the vocabulary", quoted(text));
            self.id(text).ok_or_else(|| FileFault::Damaged(fault()))
        };
        let ids = edges.iter().map(|&[start, middle, end]| {
            Ok(((id_of(start, middle)?, id_of(middle, end)?), id_of(start, end)?))
        });
        ids.collect()
    }
}

/// The entries of `merges`, as text.
#[derive(Default)]
struct MergeTexts {
    /// Both halves of every merge, end to end.
    joined: String,
    /// For each merge, where it starts, where its right half starts, and where it ends.
    edges: Vec<[u32; 3]>,
}

impl MergeTexts {
    fn read(json: &[u8]) -> Result<Self> {
        let mut texts = Self::default();
        let read = for_each_entry(json, |entry: TextOrPair<Text>| {
            let (left, right) = match &entry {
                TextOrPair::Pair(Text(left), Text(right)) => (&**left, &**right),
                TextOrPair::Text(Text(line)) => {
                    line.split_once(' ').filter(|(_, right)| !right.contains(' '))?
                }
            };
            texts.edges.push(["", left, right].map(|part| {
                texts.joined.push_str(part);
                texts.joined.len() as u32
            }));
            Some(())
        });
        match read {
            Ok(()) => Ok(texts),
            Err(ListFault::NotAList) => damaged("it has no list of merges"),
            Err(ListFault::Entry(at)) => {
                damaged(format!("merge {} is not a pair of tokens", at + 1))
            }
            Err(ListFault::TooLong) => damaged(format!("it has over {MAX_VOCAB_SIZE} merges")),
        }
    }
}
