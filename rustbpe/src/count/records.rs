//! Word counts as bytes, for files and for other machines.
//!
//! A record is: how many bytes the word shares with the one before, how many follow, those bytes,
//! and the count. Numbers are LEB128.

use rayon::prelude::*;

use super::Counter;
use crate::threads::in_parallel;
use crate::{Error, Result, Stop};

/// How many records are decoded before they are added.
const RECORDS_AT_ONCE: usize = 1 << 16;

impl Counter {
    /// The counts as `partitions` blocks of sorted records. A word's block is its FNV-1a hash
    /// modulo `partitions`, so equal counts give equal bytes on every machine.
    pub fn to_records(&self, partitions: usize, stop: &Stop) -> Result<Vec<Vec<u8>>> {
        if partitions == 0 {
            return Err(Error::Invalid("there must be at least one partition".into()));
        }
        let locked = self.lock_all()?;
        let mut blocks = vec![Vec::new(); partitions];
        for (word, count) in locked.iter().flat_map(|table| &**table).flat_map(|table| table.iter())
        {
            stop.check()?;
            blocks[(fnv1a(word) % partitions as u64) as usize].push((word, count));
        }
        let write = |words| stop.check().map(|()| write_block(words));
        in_parallel(self.threads, || blocks.into_par_iter().map(write).collect())
    }

    /// Adds a block from [`to_records`](Self::to_records).
    pub fn add_records(&self, mut block: &[u8], stop: &Stop) -> Result<()> {
        let (mut word, mut words, mut records) = (Vec::new(), Vec::new(), Vec::new());
        while !block.is_empty() {
            stop.check()?;
            words.clear();
            while !block.is_empty() && records.len() < RECORDS_AT_ONCE && words.len() < 1 << 24 {
                let count = read_record(&mut block, &mut word)
                    .ok_or_else(|| Error::Invalid("a record of word counts is damaged".into()))?;
                records.push((words.len()..words.len() + word.len(), count));
                words.extend_from_slice(&word);
            }
            self.add_words(records.drain(..).map(|(range, count)| (&words[range], count)))?;
        }
        Ok(())
    }
}

fn write_block(mut words: Vec<(&[u8], u64)>) -> Vec<u8> {
    words.par_sort_unstable();
    let (mut block, mut previous) = (Vec::new(), &[][..]);
    for (word, count) in words {
        let shared = word.iter().zip(previous).take_while(|(ours, theirs)| ours == theirs).count();
        write_number(&mut block, shared as u64);
        write_number(&mut block, (word.len() - shared) as u64);
        block.extend_from_slice(&word[shared..]);
        write_number(&mut block, count);
        previous = word;
    }
    block
}

/// Turns `word` from the word before into this record's, and returns its count.
fn read_record(block: &mut &[u8], word: &mut Vec<u8>) -> Option<u64> {
    let shared = usize::try_from(read_number(block)?).ok().filter(|&len| len <= word.len())?;
    let more = usize::try_from(read_number(block)?).ok()?;
    word.truncate(shared);
    word.extend_from_slice(block.split_off(..more)?);
    read_number(block)
}

fn write_number(block: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        block.push(number as u8 | 0x80);
        number >>= 7;
    }
    block.push(number as u8);
}

fn read_number(block: &mut &[u8]) -> Option<u64> {
    let mut number = 0_u128;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = *block.split_off_first()?;
        number |= u128::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return number.try_into().ok();
        }
    }
    None
}

fn fnv1a(word: &[u8]) -> u64 {
    let step = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01B3);
    word.iter().fold(0xCBF2_9CE4_8422_2325, step)
}
