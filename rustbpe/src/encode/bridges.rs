//! The places where a text can be cut because no merge joins the bytes on either side.

use std::ops::Range;

use crate::Result;
use crate::split::{Edges, MOST_WORDS};

/// How many places are looked at between two branches.
const STRIDE: usize = 16;

/// For each pair of bytes, whether a token may have them side by side.
#[derive(Clone)]
pub(super) struct Bridges(Box<[bool; 1 << 16]>);

impl Bridges {
    pub fn new() -> Self {
        Self(Box::new([false; _]))
    }

    pub fn insert(&mut self, left: u8, right: u8) {
        self.0[index([left, right])] = true;
    }

    /// Bridges every pair that `is_bridged` accepts.
    pub fn insert_all(&mut self, is_bridged: impl Fn(u8, u8) -> bool) {
        for (pair, bridged) in (0..=u16::MAX).zip(self.0.iter_mut()) {
            let [left, right] = pair.to_le_bytes();
            *bridged |= is_bridged(left, right);
        }
    }

    #[inline(always)]
    pub fn joins(&self, left: u8, right: u8) -> bool {
        self.0[index([left, right])]
    }

    /// Cuts a range of `text` wherever there is no bridge, and shows `visit` the words as a
    /// splitter would.
    #[inline(always)]
    pub fn scan(
        &self,
        text: &[u8],
        range: Range<usize>,
        edges: &mut Edges,
        mut visit: impl FnMut(&[usize]) -> Result<()>,
    ) -> Result<()> {
        let mut unseen = range.start + 1..range.end;
        edges[0] = range.start;
        while edges[0] < range.end {
            let words = self.list_ends(text, &mut unseen, edges);
            visit(&edges[..=words])?;
            edges[0] = edges[words];
        }
        Ok(())
    }

    /// Lists the ends of words at the first of the `unseen` places, and returns their number.
    fn list_ends(&self, text: &[u8], unseen: &mut Range<usize>, edges: &mut Edges) -> usize {
        let mut words = 0;
        while unseen.start < unseen.end {
            if words + STRIDE >= MOST_WORDS {
                return words;
            }
            let rest = &text[unseen.start - 1..];
            let block = match rest.first_chunk() {
                Some(block) => block,
                None => &padded(rest),
            };
            // Every offset is written and only some are kept, which needs no branch.
            let (room, mut kept) = (&mut edges[words + 1..][..STRIDE], 0);
            for step in 0..STRIDE {
                room[kept % STRIDE] = unseen.start + step;
                kept += usize::from(!self.joins(block[step], block[step + 1]));
            }
            words += kept;
            unseen.start += STRIDE;
        }
        words -= edges[1..=words].iter().rev().take_while(|&&end| end >= unseen.end).count();
        edges[words + 1] = unseen.end;
        words + 1
    }
}

#[cold]
fn padded(tail: &[u8]) -> [u8; STRIDE + 1] {
    std::array::from_fn(|at| tail.get(at).copied().unwrap_or(0))
}

/// The bytes as they lie in memory, so that one load makes the index.
#[inline(always)]
fn index(pair: [u8; 2]) -> usize {
    u16::from_le_bytes(pair).into()
}
