//! Sets a share of the documents aside, chosen by their text alone.

use super::Batch;

impl Batch {
    /// How much of its beginning decides whether a document is held out. A limit lets a reader
    /// decide on a long document without holding all of it.
    pub const DECIDING_BYTES: usize = 1 << 14;

    /// For each document, whether it is among the `share` (0 to 1) that is held out.
    ///
    /// For a document that [`continues`](Self::continues), the answer that counts is the one
    /// in the batch where it began.
    pub fn held_out(&self, share: f64) -> impl Iterator<Item = bool> {
        let below = (share * u64::MAX as f64) as u64;
        self.documents()
            .map(move |text| stable_hash(&text[..text.len().min(Self::DECIDING_BYTES)]) < below)
    }
}

/// Recipes depend on this hash, so it must never change. The hash maps' one differs between
/// versions and platforms.
fn stable_hash(text: &[u8]) -> u64 {
    const ODD: u64 = 0x9E37_79B9_7F4A_7C15;
    let mix = |state: u64, word: u64| {
        let product = u128::from(state ^ word) * u128::from(ODD);
        product as u64 ^ (product >> 64) as u64
    };
    let (words, tail) = text.as_chunks();
    let state = words.iter().map(|&word| u64::from_le_bytes(word)).fold(ODD, mix);
    let tail = tail.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    [tail, text.len() as u64, ODD].into_iter().fold(state, mix)
}
