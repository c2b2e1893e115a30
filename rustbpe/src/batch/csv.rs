//! Takes the cells out of CSV and TSV, with the parser of the `csv` crate.
//!
//! Parsing is much of the cost of counting a CSV file, so it is done here, without the GIL. The
//! crate never fails: it drops the quotes of `"Hi," she said` in silence. Each quoted cell is
//! therefore checked against the bytes that it came from.

use std::ops::Range;

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use super::{Batch, Document, OnError};
use crate::{Error, Result};

/// How a CSV file is written.
#[derive(Clone, Copy, Debug)]
pub struct CsvDialect {
    /// What divides the cells of a row.
    pub delimiter: u8,
    /// Whether a quote at the start of a cell encloses it, rather than being text.
    pub quoting: bool,
    /// Whether the spaces at the start of a cell are padding, rather than text.
    pub padded: bool,
}

/// The rows of some bytes, one at a time.
pub struct CsvRows<'a> {
    parser: Reader,
    dialect: CsvDialect,
    data: &'a [u8],
    is_end_of_file: bool,
    /// Where the next row begins.
    pub at: usize,
    /// Room for the current row's cells without their quotes.
    text: Vec<u8>,
    /// Where each of the current row's cells lies in `text`.
    cells: Vec<Range<usize>>,
    /// Whether the current row has a quoted cell that is not closed where it ends.
    pub has_bad_quote: bool,
}

/// What [`Batch::from_csv`] did, apart from finding documents.
#[derive(Debug, Default)]
pub struct CsvProgress {
    /// The bytes that it went through. The rest begins with a cut-off row, or with the fault.
    pub bytes: usize,
    /// The line ends in those bytes.
    pub lines: usize,
    /// The rows in those bytes, other than blank and malformed ones.
    pub rows: usize,
    /// The rows with a quoted cell that, without its quotes, would be whole rows.
    pub swallowing: Vec<usize>,
    /// The malformed row that it stopped at: whether a quote is bad, and how many cells it has.
    pub fault: Option<(bool, usize)>,
}

impl<'a> CsvRows<'a> {
    /// Unless `is_end_of_file`, a row that reaches the end of `data` is taken to be cut off.
    pub fn new(data: &'a [u8], dialect: CsvDialect, is_end_of_file: bool) -> Self {
        let parser =
            ReaderBuilder::new().delimiter(dialect.delimiter).quoting(dialect.quoting).build();
        let (text, cells) = (vec![0; data.len() + 1], Vec::new());
        Self { parser, dialect, data, is_end_of_file, at: 0, text, cells, has_bad_quote: false }
    }

    /// Moves to the next row. False if no whole row is left.
    pub fn advance(&mut self) -> bool {
        self.cells.clear();
        self.has_bad_quote = false;
        let mut rest = &self.data[self.at..];
        if rest.is_empty() {
            return false;
        }
        // At the start of a row the parser would skip blank lines and a BOM. After a made-up
        // delimiter it skips neither, so rows keep their places, wherever `data` was cut.
        self.parser.reset();
        self.parser.read_record(&[self.dialect.delimiter], &mut [0], &mut [0]);
        while !self.read_cell(&mut rest) {}
        let last = self.data[self.data.len() - rest.len() - 1];
        if rest.is_empty() && !self.is_end_of_file {
            return false;
        }
        if last == b'\r' {
            rest = rest.strip_prefix(b"\n").unwrap_or(rest);
        }
        self.at = self.data.len() - rest.len();
        true
    }

    /// The current row's cells.
    pub fn cells(&self) -> impl Iterator<Item = &[u8]> {
        self.cells.iter().map(|cell| &self.text[cell.clone()])
    }

    /// Whether the current row holds nothing but white space.
    pub fn is_blank(&self) -> bool {
        self.cells().all(|cell| cell.trim_ascii().is_empty())
    }

    /// Takes one cell from the start of `rest`. True if it is the last of its row.
    fn read_cell(&mut self, rest: &mut &'a [u8]) -> bool {
        if self.dialect.padded {
            *rest = &rest[rest.iter().take_while(|&&byte| byte == b' ').count()..];
        }
        let start = self.cells.last().map_or(0, |cell| cell.end);
        // With room for one cell's end, this stops after each cell. It is faster than `read_field`.
        let (result, read, written, ended) =
            self.parser.read_record(rest, &mut self.text[start..], &mut [0]);
        let cell = start..start + written;
        if let [b'"', after_quote @ ..] = &rest[..read.saturating_sub(ended)] {
            // A sound cell is stored with each of its quotes doubled, and then the closing quote.
            let quotes = bytecount::count(&self.text[cell.clone()], b'"');
            let is_sound =
                after_quote.ends_with(b"\"") && after_quote.len() == written + quotes + 1;
            self.has_bad_quote |= self.dialect.quoting && !is_sound;
        }
        self.cells.push(cell);
        *rest = &rest[read..];
        result == ReadRecordResult::Record || ended == 0
    }

    /// Whether a cell of the current row would be rows of the full width, but for its quotes.
    ///
    /// That is what becomes of a file without quoting in which one row's text opens a quotation
    /// and a later row's closes it.
    fn swallows_rows(&self, is_numeric: &[bool]) -> bool {
        let fits = |column: usize, cell: &[u8]| match (is_numeric[column], column) {
            (true, _) => {
                !cell.is_empty() && cell.iter().all(|byte| b"+-.0123456789".contains(byte))
            }
            (false, 0) => !cell.is_empty(), // in code, a tab begins the line
            (false, _) => !cell.starts_with(b" "), // in prose, a space follows a comma
        };
        let spans = |line: &[u8], columns: Range<usize>, unchecked: usize| {
            let cells = || line.split(|&byte| byte == self.dialect.delimiter);
            bytecount::count(line, self.dialect.delimiter) + 1 == columns.len()
                && columns.zip(cells()).skip(unchecked).all(|(column, cell)| fits(column, cell))
        };
        let (width, is_line_end) = (is_numeric.len(), |byte: &u8| b"\r\n".contains(byte));
        self.cells().enumerate().any(|(column, cell)| {
            let Some(first) = memchr::memchr2(b'\r', b'\n', cell) else { return false };
            let last = memchr::memrchr2(b'\r', b'\n', cell).unwrap_or(first);
            let mut between = cell[first..last].split(is_line_end).filter(|line| !line.is_empty());
            width > 1
                && !is_numeric[column]
                && spans(&cell[..first], column..width, 1)
                && spans(&cell[last + 1..], 0..column + 1, 0)
                && between.all(|line| spans(line, 0..width, 0))
        })
    }
}

impl Batch {
    /// The cells in `columns` of each whole row. An empty cell counts as a null.
    ///
    /// `is_numeric` has an entry for each column of the header. A document's origin is its row,
    /// and so is the `document` of an error.
    pub fn from_csv(
        mut rows: CsvRows,
        is_numeric: &[bool],
        columns: &[usize],
        on_error: OnError,
    ) -> Result<(Self, CsvProgress)> {
        if columns.iter().any(|&column| column >= is_numeric.len()) {
            return Err(Error::Invalid("the table has no such column".into()));
        }
        let (data, mut progress) = (rows.data, CsvProgress::default());
        let (mut text, mut documents) = (Vec::with_capacity(data.len()), Vec::new());
        let (mut nulls, mut malformed) = (0, 0);
        while rows.advance() {
            let stored = &data[progress.bytes..rows.at];
            let fits = !rows.has_bad_quote && rows.cells.len() == is_numeric.len();
            if fits && (is_numeric.len() > 1 || !stored.trim_ascii().is_empty()) {
                for &column in columns {
                    let range = super::append(&mut text, &rows.text[rows.cells[column].clone()]);
                    if range.is_empty() {
                        nulls += 1;
                    } else {
                        documents.push(Document { origin: progress.rows, ..Document::new(range) });
                    }
                }
                if rows.dialect.quoting && rows.swallows_rows(is_numeric) {
                    progress.swallowing.push(progress.rows);
                }
                progress.rows += 1;
            } else if rows.has_bad_quote || !rows.is_blank() {
                if on_error != OnError::Skip {
                    progress.fault = Some((rows.has_bad_quote, rows.cells.len()));
                    break;
                }
                malformed += 1;
                if rows.has_bad_quote {
                    // Only its first line is lost: the quote may have swallowed sound rows.
                    let line = memchr::memchr2(b'\r', b'\n', stored);
                    rows.at = progress.bytes + line.map_or(stored.len(), |end| end + 1);
                }
            }
            progress.bytes = rows.at;
        }
        progress.lines = count_lines(&data[..progress.bytes]);
        let origins: Vec<_> = documents.iter().map(|document| document.origin).collect();
        let mut batch = Self::of_rows(text, documents, on_error).map_err(|error| match error {
            Error::Text(_, place) => error.in_document(origins[place.document]),
            _ => error,
        })?;
        (batch.faults.nulls, batch.faults.malformed) = (nulls, malformed);
        Ok((batch, progress))
    }
}

/// Lines end in "\n" or "\r\n", or else all of them end in "\r".
fn count_lines(data: &[u8]) -> usize {
    match bytecount::count(data, b'\n') {
        0 => bytecount::count(data, b'\r'),
        lines => lines,
    }
}
