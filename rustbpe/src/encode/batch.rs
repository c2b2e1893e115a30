//! Encodes a list of texts on several threads.
//!
//! Turning ids into Python's lists takes about as long as finding them, and only the calling thread
//! can do it. So that thread converts the groups of texts that are ready while the others encode,
//! and encodes a group itself only when none is waiting.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use super::Encoder;
use crate::threads::{MOST_THREADS, or_all_cores};
use crate::{Result, TokenId};

/// With less text than this for each thread, encoding takes less time than starting the threads.
const FEWEST_BYTES_A_THREAD: usize = 1 << 14;

/// More groups share the work more evenly, but Python's lock is taken anew for each.
const GROUPS_A_THREAD: usize = 6;

impl Encoder {
    /// Encodes the texts on up to `threads` threads, or one a core if that is 0.
    ///
    /// `convert` gets the ids of a group of neighbouring texts, on the calling thread. What it
    /// returns for the groups comes back in the order of the texts.
    pub fn encode_batch<T>(
        &self,
        texts: &[impl AsRef<str> + Sync],
        threads: usize,
        mut convert: impl FnMut(Vec<Vec<TokenId>>) -> T,
    ) -> Result<Vec<T>> {
        let bytes: usize = texts.iter().map(|text| text.as_ref().len()).sum();
        let threads = match texts.len().min(bytes / FEWEST_BYTES_A_THREAD) {
            0 | 1 => 1,
            useful => useful.min(or_all_cores(threads)).min(MOST_THREADS),
        };
        let groups = if threads == 1 { 1 } else { threads * GROUPS_A_THREAD };
        let edges = edges_of_groups(texts, bytes.div_ceil(groups));

        let next_group = AtomicUsize::new(0);
        let encode_next = || {
            let group = next_group.fetch_add(1, Ordering::Relaxed);
            let &[start, end] = edges.get(group..)?.first_chunk()?;
            let encode = |index: usize| {
                self.encode(texts[index].as_ref()).map_err(|error| error.in_document(index))
            };
            Some((group, (start..end).map(encode).collect::<Result<_>>()))
        };
        let mut converted = Vec::new();
        thread::scope(|scope| {
            let (sender, ready) = mpsc::channel();
            for sender in vec![sender; threads - 1] {
                let work = move || std::iter::from_fn(encode_next).all(|e| sender.send(e).is_ok());
                // If a thread cannot be started, the others do its share.
                thread::Builder::new().spawn_scoped(scope, work).ok();
            }
            let next = || ready.try_recv().ok().or_else(encode_next).or_else(|| ready.recv().ok());
            while let Some((group, rows)) = next() {
                converted.push((group, rows.map(&mut convert)));
            }
        });
        converted.sort_unstable_by_key(|&(group, _)| group);
        converted.into_iter().map(|(_, result)| result).collect()
    }
}

/// Where each group of about `group_bytes` starts among the texts, and then where the last ends.
fn edges_of_groups(texts: &[impl AsRef<str>], group_bytes: usize) -> Vec<usize> {
    let (mut edges, mut bytes) = (vec![0], 0);
    for (end, text) in (1..).zip(texts) {
        bytes += text.as_ref().len();
        if bytes > group_bytes || end == texts.len() {
            edges.push(end);
            bytes = 0;
        }
    }
    edges
}
