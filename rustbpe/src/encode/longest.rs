//! Greedy longest-match encoding, which the TinyStories tool uses in place of merges.

use foldhash::HashMap;

use crate::split::starts_character;
use crate::{NO_TOKEN, TokenId};

type Node = u32;

/// A trie of the tokens.
pub(super) struct Trie {
    children: HashMap<(Node, u8), Node>,
    /// The token that ends at each node, or [`NO_TOKEN`]. Node 0 is the root.
    tokens: Vec<TokenId>,
}

impl Trie {
    pub fn new<'a>(tokens: impl Iterator<Item = (TokenId, &'a [u8])>) -> Self {
        let mut trie = Self { children: HashMap::default(), tokens: vec![NO_TOKEN] };
        for (id, token) in tokens {
            let node = token.iter().fold(0, |node, &byte| {
                *trie.children.entry((node, byte)).or_insert_with(|| {
                    trie.tokens.push(NO_TOKEN);
                    trie.tokens.len() as Node - 1
                })
            });
            trie.tokens[node as usize] = id;
        }
        trie
    }

    /// Appends the tokens of `word`, with [`NO_TOKEN`] for each character that begins none.
    pub fn encode(&self, mut word: &[u8], ids: &mut Vec<TokenId>) {
        while !word.is_empty() {
            let (id, len) = self.longest_prefix(word).unwrap_or_else(|| {
                (
                    NO_TOKEN,
                    1 + word[1..].iter().take_while(|&&byte| !starts_character(byte)).count(),
                )
            });
            ids.push(id);
            word = &word[len..];
        }
    }

    fn longest_prefix(&self, word: &[u8]) -> Option<(TokenId, usize)> {
        let path = word.iter().scan(0, |node, &byte| {
            *node = *self.children.get(&(*node, byte))?;
            Some(self.tokens[*node as usize])
        });
        path.zip(1..).filter(|&(id, _)| id != NO_TOKEN).last()
    }
}
