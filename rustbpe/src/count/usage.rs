//! Works out from word counts how a text uses a tokenizer, without reading the text again.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::{Counter, Counts};
use crate::encode::Scratch;
use crate::split::char_at;
use crate::threads::in_parallel;
use crate::{Encoder, Result, Stop, Unit};

/// How often each id occurs, and how often each byte or character that has no token of its own.
pub type Usage = (Vec<u64>, BTreeMap<Vec<u8>, u64>);

impl Counter {
    /// Encodes each distinct word once. Returns the uses of each id, and of each `unit` that the
    /// encoder lacks. The ids that would stand in for those are not counted.
    pub fn usage(&self, encoder: &Encoder, unit: Unit, stop: &Stop) -> Result<Usage> {
        let partitions = self.lock_all()?;
        let tables: Vec<&Counts> = partitions.iter().flat_map(|partition| &**partition).collect();
        let unused = || (vec![0; encoder.size()], BTreeMap::new());
        in_parallel(self.threads, || {
            (tables.par_iter())
                .try_fold(unused, |usage, table| with_table(usage, table, encoder, unit, stop))
                .try_reduce(unused, |left, right| Ok(merged(left, right)))
        })
    }
}

fn with_table(
    (mut uses, mut missing): Usage,
    table: &Counts,
    encoder: &Encoder,
    unit: Unit,
    stop: &Stop,
) -> Result<Usage> {
    let (mut scratch, mut ids) = (Scratch::default(), Vec::new());
    for (mut word, count) in table.iter() {
        stop.check()?;
        ids.clear();
        encoder.encode_word(word, &mut scratch, &mut ids, stop)?;
        for &id in &ids {
            let token = encoder.token(id);
            let character = || char_at(word, 0).filter(|_| unit == Unit::Char);
            let len = token.map_or_else(|| character().map_or(1, char::len_utf8), <[u8]>::len);
            let (spelled, rest) = word.split_at(len.min(word.len()));
            match token {
                Some(_) => add(&mut uses[id as usize], count),
                None => add(missing.entry(spelled.to_vec()).or_default(), count),
            }
            word = rest;
        }
    }
    Ok((uses, missing))
}

fn merged((mut uses, mut missing): Usage, other: Usage) -> Usage {
    uses.iter_mut().zip(other.0).for_each(|(total, count)| add(total, count));
    for (unit, count) in other.1 {
        add(missing.entry(unit).or_default(), count);
    }
    (uses, missing)
}

fn add(total: &mut u64, count: u64) {
    *total = total.saturating_add(count);
}
