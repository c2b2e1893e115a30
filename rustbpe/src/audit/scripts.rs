//! Which writing systems a text and a token are in.

use std::sync::LazyLock;

use unicode_script::{Script, UnicodeScript};

use crate::Batch;

/// ASCII is passed over in blocks of this many bytes.
const BLOCK: usize = 32;

/// The script of each character below U+10000, since the crate's own search is slow for a corpus.
static BASIC_PLANE: LazyLock<Vec<Script>> = LazyLock::new(|| {
    (0..1 << 16).map(|code| char::from_u32(code).map_or(Script::Common, look_up)).collect()
});

/// Unicode's name for the script of a token's first letter that is not Latin, or else "Latin".
/// Digits, signs and spaces are "Common", and so are bytes that are only part of a character.
pub fn script_of(token: &[u8]) -> &'static str {
    let scripts = || token.utf8_chunks().flat_map(|chunk| chunk.valid().chars()).map(look_up);
    let beyond_latin = scripts().find(|script| !matches!(script, Script::Latin | Script::Common));
    let script = beyond_latin.or_else(|| scripts().find(|&script| script == Script::Latin));
    script.unwrap_or(Script::Common).full_name()
}

fn look_up(character: char) -> Script {
    match character.script() {
        Script::Inherited | Script::Unknown => Script::Common,
        script => script,
    }
}

/// The bytes of text in each script, indexed by the script's number.
pub(super) struct ScriptBytes([(Script, u64); 256]);

impl Default for ScriptBytes {
    fn default() -> Self {
        Self([(Script::Common, 0); _])
    }
}

impl ScriptBytes {
    pub fn of(batch: &Batch) -> Self {
        let mut found = Self::default();
        let (mut ascii_letters, mut beyond_ascii) = (0, 0);
        for text in batch.documents() {
            for (index, block) in text.chunks(BLOCK).enumerate() {
                let letters = block.iter().map(|byte| u8::from(byte.is_ascii_alphabetic()));
                ascii_letters += usize::from(letters.sum::<u8>());
                if !block.is_ascii() {
                    beyond_ascii += found.add_beyond_ascii(&text[index * BLOCK..], block.len());
                }
            }
        }
        found.count(Script::Latin, ascii_letters as u64);
        found.count(Script::Common, (batch.bytes() - ascii_letters - beyond_ascii) as u64);
        found
    }

    /// Counts the characters of two bytes or more that begin before `end`, and returns their size.
    fn add_beyond_ascii(&mut self, text: &[u8], end: usize) -> usize {
        let (basic_plane, mut bytes) = (&*BASIC_PLANE, 0);
        let starts = (0..end).filter(|&at| text[at] >= 0xC0);
        for character in starts.filter_map(|at| crate::split::char_at(text, at)) {
            let known = basic_plane.get(character as usize).copied();
            self.count(known.unwrap_or_else(|| look_up(character)), character.len_utf8() as u64);
            bytes += character.len_utf8();
        }
        bytes
    }

    fn count(&mut self, script: Script, bytes: u64) {
        let entry = &mut self.0[usize::from(script as u8)];
        *entry = (script, entry.1 + bytes);
    }

    pub fn add(&mut self, other: &Self) {
        other.present().for_each(|(script, bytes)| self.count(script, bytes));
    }

    pub fn named(&self) -> impl Iterator<Item = (&'static str, u64)> {
        self.present().map(|(script, bytes)| (script.full_name(), bytes))
    }

    fn present(&self) -> impl Iterator<Item = (Script, u64)> {
        self.0.iter().copied().filter(|&(_, bytes)| bytes > 0)
    }
}
