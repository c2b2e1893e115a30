//! Fills the gaps that merging leaves where no token spells a byte or a character.

use super::model::Model;
use super::{Scratch, Stages, Unit, Unknown, Vocabulary};
use crate::{Error, NO_TOKEN, Result, Stop, TokenId};

impl Model {
    /// Completes `ids[start..]`, which [`encode_word`](Self::encode_word) gave for `word`, and
    /// returns how many units were dropped. [`NO_TOKEN`] is left only under [`Unknown::Fail`].
    ///
    /// With `skip_unknown`, a byte-level model drops what it would fail on, as `tokenizers` does.
    pub fn fall_back(
        &self,
        word: &[u8],
        skip_unknown: bool,
        ids: &mut Vec<TokenId>,
        start: usize,
        stop: &Stop,
    ) -> Result<usize> {
        if !ids[start..].contains(&NO_TOKEN) {
            return Ok(0);
        }
        let is_byte_level = self.unit == Unit::Byte && self.trie.is_none();
        let drops = skip_unknown && is_byte_level && self.fallback.unknown == Unknown::Fail;
        if !drops {
            self.fill_gaps(word, ids, start);
            return Ok(0);
        }
        let (kept, dropped): (Vec<_>, Vec<_>) =
            self.units(word).partition(|unit| self.can_spell(unit));
        let kept = kept.concat();
        ids.truncate(start);
        self.merge(&kept, &mut Scratch::default(), ids, stop)?;
        self.fill_gaps(&kept, ids, start);
        Ok(dropped.len())
    }

    /// Replaces each [`NO_TOKEN`] in `ids[start..]`, which spell `word`.
    fn fill_gaps(&self, mut word: &[u8], ids: &mut Vec<TokenId>, start: usize) {
        for id in ids.split_off(start) {
            if let Some(token) = self.spellings.get(id) {
                ids.push(id);
                word = &word[token.len()..];
                continue;
            }
            let unit = self.units(word).next().unwrap_or_default();
            word = &word[unit.len()..];
            match self.fallback.unknown {
                _ if self.falls_back(unit) => {
                    ids.extend(unit.iter().filter_map(|&byte| self.fallback_id(byte)));
                }
                Unknown::Fused(id) if ids[start..].last() == Some(&id) => {}
                Unknown::Fused(id) | Unknown::Each(id) => ids.push(id),
                Unknown::Fail => ids.push(NO_TOKEN),
            }
        }
    }

    /// Whether a byte or a character has a token, or a token for each of its bytes.
    pub fn can_spell(&self, unit: &[u8]) -> bool {
        self.unit_id(unit) != NO_TOKEN || self.falls_back(unit)
    }

    fn falls_back(&self, unit: &[u8]) -> bool {
        unit.iter().all(|&byte| self.fallback_id(byte).is_some())
    }

    fn fallback_id(&self, byte: u8) -> Option<TokenId> {
        *self.fallback.bytes.get(usize::from(byte))?
    }

    /// Checks the stand-ins, and keeps the text from being cut where that would change them.
    pub(super) fn check_fallback(
        &mut self,
        vocabulary: &Vocabulary,
        stages: &Stages,
    ) -> Result<()> {
        let invalid = |cause: String| Err(Error::Invalid(cause));
        for (byte, &id) in (0..=u8::MAX).zip(&self.fallback.bytes) {
            if let Some(id) = id.filter(|&id| self.spellings.get(id) != Some(&[byte])) {
                return invalid(format!(
                    "token {id} is not the byte {byte:#04X} that it stands for"
                ));
            }
        }
        let unknown = self.fallback.unknown;
        let unknown_id = unknown.token();
        if let Some(id) = unknown_id.filter(|&id| self.spellings.get(id).is_none()) {
            return invalid(format!("no token has the unknown token's id, {id}"));
        }
        let stands_in = |id| unknown_id == Some(id) || self.is_fallback(id);
        let mut listed = vocabulary.listed.as_deref().unwrap_or_default().iter();
        if let Some(rank) = listed.position(|pair| stands_in(pair.0) || stands_in(pair.1)) {
            return invalid(format!("merge {rank} joins a fallback byte or the unknown token"));
        }
        if stages.metaspace.is_some() && self.unit_id(b" ") == NO_TOKEN {
            return invalid("no token is a lone \u{2581}".into());
        }

        let mut utf8_bytes = (0..0xC0).chain(0xC2..=0xF4);
        if stages.unsplit && !utf8_bytes.all(|byte| self.can_spell(&[byte])) {
            let space_is_known = self.can_spell(b" ");
            self.bridges.insert_all(|_, right| match unknown {
                Unknown::Fail | Unknown::Each(_) => false,
                Unknown::Fused(_) => right != b' ' || !space_is_known,
            });
        }
        Ok(())
    }

    fn is_fallback(&self, id: TokenId) -> bool {
        matches!(self.spellings.get(id), Some(&[byte]) if self.fallback_id(byte) == Some(id))
    }
}

impl Unknown {
    pub(super) fn token(self) -> Option<TokenId> {
        match self {
            Self::Each(id) | Self::Fused(id) => Some(id),
            Self::Fail => None,
        }
    }

    pub(super) fn is_fused(self) -> bool {
        matches!(self, Self::Fused(_))
    }
}
