//! Takes the texts out of JSON records.

use super::cursor::{CUT_OFF, Cursor, Parse};
use super::{Batch, Document, Faults, OnError};
use crate::{Error, Place, Result, TextFault};

const NOT_A_RECORD: &str = "the record is neither a JSON object nor a string";
const NOT_TEXT: &str = "the record's text is not a string, or a list of strings or messages";
const TOO_DEEP: &str = "the record is nested too deeply";

/// The pieces of a message, in the order in which a model writes them. A piece is the first of
/// its keys that has text. `sources/kinds/conversations.py` has the same rules, and a test holds
/// the two together.
const PIECES: [(Piece, &[&str]); 7] = [
    (Piece::Text, &["reasoning_content", "reasoning", "thinking"]),
    (Piece::Text, &["content", "value", "text", "parts"]),
    (Piece::Text, &["refusal"]),
    (Piece::Calls, &["tool_calls", "function_call", "functionCall", "function", "tool_use"]),
    (Piece::ToolName, &["name"]),
    (Piece::Arguments, &["arguments", "input", "args"]),
    (Piece::Text, &["output"]),
];
const MOST_KEYS: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Piece {
    /// A string, or a list of strings and parts. Any other value is written as JSON.
    Text,
    /// Tool calls, which are read as messages are, even from a string of JSON.
    Calls,
    /// It is read only beside arguments, since elsewhere it names the speaker.
    ToolName,
    /// A string, or any other value written as JSON.
    Arguments,
}

/// Lists are read by recursion, so a hostile record could otherwise overflow the stack.
const DEEPEST_LIST: usize = 32;

impl Batch {
    /// A document for each of `paths` in each line, or the line itself if it is a string.
    ///
    /// A path is the keys that lead to a field. The texts in a list are joined by newlines.
    /// If the only path has no keys, a document is a record's JSON as it stands.
    pub fn from_json_lines(data: &[u8], paths: &[&[&str]], on_error: OnError) -> Result<Self> {
        let mut reader = Reader::new(data, paths);
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', data).chain([data.len()]) {
            match reader.line(Cursor { data: &data[..end], at: start }) {
                Ok(()) => {}
                Err(_) if on_error == OnError::Skip => reader.faults.malformed += 1,
                Err(cause) => return Err(reader.error(cause, start)),
            }
            start = end + 1;
        }
        reader.finish(on_error)
    }

    /// The whole records at the start of `data`, divided by commas or whitespace, and the bytes
    /// that they took. Stops before a `]` or a cut-off record.
    pub fn from_json(data: &[u8], paths: &[&[&str]], on_error: OnError) -> Result<(Self, usize)> {
        let mut reader = Reader::new(data, paths);
        let mut cursor = Cursor { data, at: 0 };
        let taken = loop {
            while cursor.take(b',') {}
            let start = cursor.at;
            if matches!(cursor.peek(), Ok(b']') | Err(_)) {
                break start;
            }
            match reader.record(&mut cursor) {
                Ok(()) => reader.keep(start),
                Err(CUT_OFF) => break start,
                Err(cause) => return Err(reader.error(cause, start)),
            }
        };
        Ok((reader.finish(on_error)?, taken))
    }
}

struct Reader<'a> {
    paths: &'a [&'a [&'a str]],
    /// The documents so far, then the texts of the record being read.
    text: Vec<u8>,
    kept: usize,
    key: Vec<u8>,
    /// What the record being read has at each path.
    found: Vec<Option<Document>>,
    documents: Vec<Document>,
    faults: Faults,
}

impl<'a> Reader<'a> {
    fn new(data: &[u8], paths: &'a [&'a [&'a str]]) -> Self {
        Self {
            paths,
            text: Vec::with_capacity(data.len()),
            kept: 0,
            key: Vec::new(),
            found: Vec::new(),
            documents: Vec::new(),
            faults: Faults::default(),
        }
    }

    fn line(&mut self, mut cursor: Cursor) -> Parse<()> {
        // Files joined with `cat` have their byte-order marks in the middle.
        if cursor.data[cursor.at..].starts_with("\u{FEFF}".as_bytes()) {
            cursor.at += '\u{FEFF}'.len_utf8();
        }
        let start = cursor.at;
        if cursor.peek().is_ok() {
            self.record(&mut cursor)?;
            cursor.take(b',');
            if cursor.peek().is_ok() {
                return Err("there is more on the line after its JSON record");
            }
            self.keep(start);
        }
        Ok(())
    }

    /// Reads a record's texts into `found`.
    fn record(&mut self, cursor: &mut Cursor) -> Parse<()> {
        self.text.truncate(self.kept);
        self.found.clear();
        if let [[]] = self.paths {
            return self.whole_record(cursor);
        }
        match cursor.peek()? {
            b'{' => self.found.resize(self.paths.len(), None),
            b'"' | b'n' | b'N' => {
                return self.document(cursor, &[]).map(|found| self.found.push(found));
            }
            _ => return Err(NOT_A_RECORD),
        }
        self.each_field(cursor, |this, cursor| {
            let (value, mut is_wanted) = (*cursor, false);
            // Reading a nested object overwrites `key`, so the first match stands in for it.
            let mut firsts = this.paths.iter().filter_map(|path| path.first());
            let key = firsts.find(|first| first.as_bytes() == this.key);
            for (index, path) in this.paths.iter().enumerate() {
                if key.is_some() && path.first() == key {
                    (*cursor, is_wanted) = (value, true);
                    this.found[index] = this.document(cursor, &path[1..])?;
                }
            }
            if is_wanted { Ok(()) } else { cursor.skip_value() }
        })
    }

    /// Takes a record's JSON as its text.
    fn whole_record(&mut self, cursor: &mut Cursor) -> Parse<()> {
        cursor.peek()?;
        let start = cursor.at;
        cursor.skip_value()?;
        self.text.extend_from_slice(&cursor.data[start..cursor.at]);
        self.found.push(Some(Document::new(self.kept..self.text.len())));
        Ok(())
    }

    /// Goes through an object. `read` finds each key in `key`, and must pass over its value.
    fn each_field<'d>(
        &mut self,
        cursor: &mut Cursor<'d>,
        mut read: impl FnMut(&mut Self, &mut Cursor<'d>) -> Parse<()>,
    ) -> Parse<()> {
        cursor.expect(b'{')?;
        if cursor.take(b'}') {
            return Ok(());
        }
        loop {
            self.key.clear();
            cursor.string(&mut self.key)?;
            cursor.expect(b':')?;
            read(self, cursor)?;
            if !cursor.take(b',') {
                return cursor.expect(b'}');
            }
        }
    }

    fn document(&mut self, cursor: &mut Cursor, path: &[&str]) -> Parse<Option<Document>> {
        let start = self.text.len();
        Ok(self.value(cursor, path, 0)?.then(|| Document::new(start..self.text.len())))
    }

    /// Appends the text at `path` in a value that is `depth` lists deep. False if it has none.
    fn value(&mut self, cursor: &mut Cursor, path: &[&str], depth: usize) -> Parse<bool> {
        match (cursor.peek()?, path) {
            (b'"', []) => cursor.string(&mut self.text).map(|()| true),
            (b'[', _) if depth < DEEPEST_LIST => self.list(cursor, path, depth + 1),
            (b'{', [key, rest @ ..]) => self.field(cursor, key, rest, depth),
            (b'{', []) if depth > 0 && depth < DEEPEST_LIST => self.message(cursor, depth + 1),
            (_, [_, ..]) => cursor.skip_value().map(|()| false),
            // pandas writes a missing value as NaN.
            (b'n' | b'N', []) => match cursor.literal() {
                b"null" | b"NaN" => Ok(false),
                _ => cursor.peek().and(Err(NOT_TEXT)),
            },
            _ => Err(NOT_TEXT),
        }
    }

    fn list(&mut self, cursor: &mut Cursor, path: &[&str], depth: usize) -> Parse<bool> {
        cursor.expect(b'[')?;
        let mut found = false;
        if cursor.take(b']') {
            return Ok(found);
        }
        loop {
            let before = self.text.len();
            if found {
                self.text.push(b'\n');
            }
            if self.value(cursor, path, depth)? {
                found = true;
            } else {
                self.text.truncate(before);
            }
            if !cursor.take(b',') {
                return cursor.expect(b']').map(|()| found);
            }
        }
    }

    /// Appends the text at `rest` in an object's field `key`.
    fn field(
        &mut self,
        cursor: &mut Cursor,
        key: &str,
        rest: &[&str],
        depth: usize,
    ) -> Parse<bool> {
        let mut value = None;
        self.each_field(cursor, |this, cursor| {
            if key.as_bytes() == this.key && cursor.peek()? != b'n' {
                value = Some(*cursor);
            }
            cursor.skip_value()
        })?;
        value.map_or(Ok(false), |mut value| self.value(&mut value, rest, depth))
    }

    /// Appends the pieces of a message, or of a part of one, on lines of their own.
    fn message(&mut self, cursor: &mut Cursor, depth: usize) -> Parse<bool> {
        let mut starts = [[None; MOST_KEYS]; PIECES.len()];
        let mut has_arguments = false;
        self.each_field(cursor, |this, cursor| {
            let known = PIECES.iter().enumerate().find_map(|(piece, (_, keys))| {
                Some((piece, keys.iter().position(|key| key.as_bytes() == this.key)?))
            });
            if let Some((piece, key)) = known
                && !matches!(cursor.peek()?, b'n' | b'N')
            {
                starts[piece][key] = Some(cursor.at);
                has_arguments |= PIECES[piece].0 == Piece::Arguments;
            }
            cursor.skip_value()
        })?;
        let (start, mut found) = (self.text.len(), false);
        for ((piece, _), starts) in PIECES.iter().zip(&starts) {
            if *piece == Piece::ToolName && !has_arguments {
                continue;
            }
            for &at in starts.iter().flatten() {
                let before = self.text.len();
                if before > start {
                    self.text.push(b'\n');
                }
                let piece_start = self.text.len();
                found |= self.piece(*piece, &mut Cursor { at, ..*cursor }, depth)?;
                if self.text.len() > piece_start {
                    break;
                }
                self.text.truncate(before);
            }
        }
        Ok(found)
    }

    fn piece(&mut self, piece: Piece, cursor: &mut Cursor, depth: usize) -> Parse<bool> {
        match (piece, cursor.peek()?) {
            (Piece::Calls, b'"') => self.calls_in_string(cursor, depth),
            (_, b'"') | (Piece::Calls, b'[' | b'{') => self.value(cursor, &[], depth),
            (Piece::Text, b'[') => {
                let before = self.text.len();
                self.value(&mut { *cursor }, &[], depth).or_else(|_| {
                    self.text.truncate(before);
                    self.write_json(cursor, depth).map(|()| true)
                })
            }
            _ => self.write_json(cursor, depth).map(|()| true),
        }
    }

    /// A table's column has one type, so datasets often store tool calls as a string of JSON.
    fn calls_in_string(&mut self, cursor: &mut Cursor, depth: usize) -> Parse<bool> {
        let (mut json, before) = (Vec::new(), self.text.len());
        cursor.string(&mut json)?;
        let mut inner = Cursor { data: &json, at: 0 };
        if let Ok(found) = self.value(&mut inner, &[], depth)
            && inner.peek().is_err()
        {
            return Ok(found);
        }
        self.text.truncate(before);
        self.text.extend_from_slice(&json);
        Ok(true)
    }

    /// Appends a value as chat templates write JSON: on one line, and with letters unescaped.
    /// Null fields are left out, because Parquet adds one for each key that any other row has.
    fn write_json(&mut self, cursor: &mut Cursor, depth: usize) -> Parse<()> {
        let first_item = self.text.len() + 1;
        let separate = |text: &mut Vec<u8>| {
            if text.len() > first_item {
                text.extend_from_slice(b", ");
            }
        };
        match cursor.peek()? {
            b'"' => {
                self.key.clear();
                cursor.string(&mut self.key)?;
                write_quoted(&self.key, &mut self.text);
            }
            b'{' | b'[' if depth >= DEEPEST_LIST => return Err(TOO_DEEP),
            b'{' => {
                self.text.push(b'{');
                self.each_field(cursor, |this, cursor| {
                    if cursor.peek()? == b'n' {
                        return cursor.skip_value();
                    }
                    separate(&mut this.text);
                    write_quoted(&this.key, &mut this.text);
                    this.text.extend_from_slice(b": ");
                    this.write_json(cursor, depth + 1)
                })?;
                self.text.push(b'}');
            }
            b'[' => {
                cursor.expect(b'[')?;
                self.text.push(b'[');
                while !cursor.take(b']') {
                    separate(&mut self.text);
                    self.write_json(cursor, depth + 1)?;
                    cursor.take(b',');
                }
                self.text.push(b']');
            }
            _ => {
                let start = cursor.at;
                cursor.skip_value()?;
                self.text.extend_from_slice(&cursor.data[start..cursor.at]);
            }
        }
        Ok(())
    }

    fn keep(&mut self, record_start: usize) {
        for found in self.found.drain(..) {
            match found {
                Some(document) => {
                    self.documents.push(Document { origin: record_start, ..document })
                }
                None => self.faults.nulls += 1,
            }
        }
        self.kept = self.text.len();
    }

    fn error(&self, cause: &'static str, offset: usize) -> Error {
        Error::Text(TextFault::Json(cause), Place { document: self.documents.len(), offset })
    }

    fn finish(self, on_error: OnError) -> Result<Batch> {
        let starts: Vec<_> = self.documents.iter().map(|document| document.origin).collect();
        let mut batch = Batch::checked(self.text, self.documents, on_error);
        Batch::move_fault(&mut batch, |place| starts[place.document]);
        let mut batch = batch?;
        (batch.faults.nulls, batch.faults.malformed) = (self.faults.nulls, self.faults.malformed);
        Ok(batch)
    }
}

fn write_quoted(string: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    for &byte in string {
        match b"\"\\\x08\x0C\n\r\t".iter().position(|&special| special == byte) {
            Some(index) => out.extend_from_slice(&[b'\\', b"\"\\bfnrt"[index]]),
            None if byte < b' ' => out.extend_from_slice(format!("\\u{byte:04x}").as_bytes()),
            None => out.push(byte),
        }
    }
    out.push(b'"');
}
