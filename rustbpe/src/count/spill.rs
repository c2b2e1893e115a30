//! Phrases seldom repeat, so their tables would grow with the text. A table of phrases that is
//! full goes to a temporary file instead, which has no name and ends with the process.
//!
//! A phrase may then be in the file several times. Counts add up, so that changes no merge.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::Counts;
use crate::threads::lock;
use crate::{Error, Result};

/// Words end to end, with their counts.
pub(crate) struct WordList {
    pub text: Vec<u8>,
    /// The length and the count of each word.
    entries: Vec<[u64; 2]>,
}

impl WordList {
    pub fn with_capacity(words: usize, bytes: usize) -> Self {
        Self { text: Vec::with_capacity(bytes), entries: Vec::with_capacity(words) }
    }

    pub fn of(table: &Counts) -> Self {
        let mut list = Self::with_capacity(table.len(), table.word_bytes());
        for (word, count) in table.iter() {
            list.text.extend_from_slice(word);
            list.end_word(word.len(), count);
        }
        list
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Makes a word of the last `len` bytes of `text`.
    pub fn end_word(&mut self, len: usize, count: u64) {
        self.entries.push([len as u64, count]);
    }

    /// Where each word lies in `text`, and its count.
    pub fn iter(&self) -> impl Iterator<Item = (Range<usize>, u64)> {
        self.entries.iter().scan(0, |end, &[len, count]| {
            *end += len as usize;
            Some((*end - len as usize..*end, count))
        })
    }
}

/// What one table held at some moment. It does not change when the counter does.
#[derive(Clone)]
pub(crate) enum Page {
    InMemory(Arc<WordList>),
    InFile { file: Arc<Mutex<File>>, offset: u64, bytes: usize, words: usize },
}

impl Page {
    pub fn read(&self) -> Result<Arc<WordList>> {
        let (file, offset, bytes, words) = match self {
            Self::InMemory(list) => return Ok(list.clone()),
            Self::InFile { file, offset, bytes, words } => (file, *offset, *bytes, *words),
        };
        let mut list = WordList { text: vec![0; bytes], entries: vec![[0; 2]; words] };
        let mut file = lock(file);
        file.seek(SeekFrom::Start(offset))
            .and_then(|_| file.read_exact(&mut list.text))
            .and_then(|()| file.read_exact(bytemuck::cast_slice_mut(&mut list.entries)))
            .map_err(|error| Error::Resources(format!("a temporary file failed: {error}")))?;
        Ok(list.into())
    }
}

/// Lists of words that have left memory.
#[derive(Default)]
pub(crate) struct Spill {
    file: Option<Arc<Mutex<File>>>,
    pub pages: Vec<Page>,
}

impl Spill {
    pub fn write(&mut self, list: &WordList) -> io::Result<()> {
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(Arc::new(tempfile::tempfile()?.into())),
        };
        let mut open = lock(file);
        let offset = open.seek(SeekFrom::End(0))?;
        open.write_all(&list.text)?;
        open.write_all(bytemuck::cast_slice(&list.entries))?;
        let (bytes, words) = (list.text.len(), list.entries.len());
        self.pages.push(Page::InFile { file: file.clone(), offset, bytes, words });
        Ok(())
    }
}
