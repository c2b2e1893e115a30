//! Encodes phrases, which seldom repeat, by way of their words, which do.
//!
//! The merges are divided at the first that joins one word to the next. The early ones all come
//! before the late ones, so a phrase can be cut wherever no early merge has a bridge, and each word
//! encoded alone and cached. The late merges then run over the tokens of the whole phrase. This
//! gives the same ids wherever the merges are divided: the place only decides the speed.

use super::Unit;
use super::merges::{Merges, NO_RANK};
use super::model::Model;
use crate::Pair;

pub(super) struct Phrases {
    /// The model with only its early merges.
    pub words: Model,
    /// The merges that join words, or None if there are none.
    pub late: Option<Merges>,
}

impl Phrases {
    /// Returns None unless the model encodes by merging, and has a token for every byte.
    pub fn new(model: &Model) -> Option<Self> {
        let spells_all = (0..=u8::MAX).all(|byte| model.unit_id(&[byte]) != crate::NO_TOKEN);
        if model.unit != Unit::Byte || model.trie.is_some() || !spells_all {
            return None;
        }
        let joins_words = |&(_, pair): &(_, Pair)| matches!(model.junction(pair), Some((last, b' ')) if last.is_ascii_alphabetic());
        let mut merges: Vec<_> = model.merges.iter().collect();
        let ranks_between_words = merges.iter().copied().filter(joins_words).map(|(rank, _)| rank);
        let first_late = ranks_between_words.min().unwrap_or(NO_RANK);

        // A merge must also wait if it needs a token that a late one makes. Halves are shorter.
        let made_by = |rank| model.merges.made_by(rank);
        merges.sort_by_cached_key(|&(rank, _)| model.spellings.get(made_by(rank)).map(<[u8]>::len));
        let mut is_late = vec![false; model.spellings.len()];
        for &(rank, (left, right)) in &merges {
            is_late[made_by(rank) as usize] =
                rank >= first_late || is_late[left as usize] || is_late[right as usize];
        }
        let only = |late| model.merges.subset(|rank| is_late[made_by(rank) as usize] == late);
        Some(Self {
            words: model.merging_only(only(false)),
            late: (first_late != NO_RANK).then(|| only(true)),
        })
    }
}
