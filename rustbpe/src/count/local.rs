//! One thread's share of the counting: the hot loop.

use super::{Counter, Counts, LongestWord, Reading};
use crate::split::Edges;
use crate::words::Probes;
use crate::{Batch, Result, Stop};

pub(super) struct Local {
    table: Table,
    edges: Box<Edges>,
}

struct Table {
    counts: Counts,
    probes: Box<Probes>,
    reported: Reading,
}

impl Local {
    pub fn new() -> Result<Self> {
        let table = Table {
            counts: Counts::sparse()?,
            probes: Probes::new(),
            reported: Reading::default(),
        };
        Ok(Self { table, edges: Box::new([0; _]) })
    }

    pub fn count(&mut self, counter: &Counter, batch: &Batch, stop: &Stop) -> Result<LongestWord> {
        let Self { table, edges } = self;
        let mut longest = LongestWord::default();
        for (document, text) in batch.documents().enumerate() {
            let scanned = counter.splitter.scan(text, edges, |edges| {
                stop.check()?;
                if table.counts.would_outgrow(edges.len(), counter.cache_bytes) {
                    table.spill(counter)?;
                    table.counts.clear();
                }
                let bytes = table.count(text, edges)?;
                if bytes > longest.bytes {
                    longest = LongestWord { bytes, document };
                }
                Ok(())
            });
            scanned.map_err(|error| error.in_document(document))?;
        }
        counter.pending.update(&mut table.reported, Reading::of(&table.counts));
        Ok(longest)
    }

    pub fn retire(mut self, counter: &Counter) -> Result<()> {
        self.table.spill(counter)?;
        counter.pending.update(&mut self.table.reported, Reading::default());
        Ok(())
    }
}

impl Table {
    /// Counts the words between `edges`, and returns the length of the longest long one.
    fn count(&mut self, text: &[u8], edges: &[usize]) -> Result<usize> {
        let mut entries = self.counts.entries(edges.len())?;
        let probes = self.probes.fill(text, edges, |hash| entries.prefetch(hash));
        for (index, probe) in probes.iter().enumerate() {
            entries.slot(probe, || &text[edges[index]..edges[index + 1]]).value += 1;
        }
        let lengths = self.probes.long_words().iter().map(|&index| edges[index + 1] - edges[index]);
        Ok(lengths.max().unwrap_or(0))
    }

    #[cold]
    fn spill(&self, counter: &Counter) -> Result<()> {
        let counts = &self.counts;
        counter.pool(counts.filled().map(|slot| (slot.probe(), counts.word(slot), slot.value)))
    }
}
