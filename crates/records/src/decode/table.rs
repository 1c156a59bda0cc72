//! Reads a table's export as one record a row, each on the line that its row starts on.

use std::{
    collections::VecDeque,
    io::{self, Read, Write},
    sync::LazyLock,
};

use dlqx_model::format::plural;
use regex::{Regex, bytes};
use serde_json::Value;

use super::{Record, pointer::Entry};

/// Marks a row's record, in which a payload is the cell's text. It holds the delimiter.
const ROW_KEY: &str = "dlqx_table_row";
/// As the databases' own tools write a cell without a value.
const NULLS: [&str; 3] = ["", "NULL", r"\N"];
/// Excel writes semicolons where a comma is the decimal sign.
const DELIMITERS: [u8; 3] = [b'\t', b',', b';'];

const MOST_ROWS_ABOVE: usize = 10;

static COLUMN_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\A[\p{L}_@$#][\w @$.:/()#-]{0,100}\z").expect("a valid constant"));

#[inline]
pub(crate) fn is_row(entries: &[Entry]) -> bool {
    entries.first().is_some_and(|(key, _)| key == ROW_KEY)
}

/// The tools that separate by tabs mostly write `\\` for a backslash, and nothing in a file says whether one did.
pub(super) fn notice_of_escapes(entries: &[Entry], payload: &str) -> Option<&'static str> {
    (is_row(entries) && entries[0].1 == r#""\t""# && payload.contains(r"\\")).then_some(
        "Payloads with backslashes are read and sent as they stand in a tab-separated file. `mysql --batch` without `--raw` \
         and PostgreSQL's text `COPY` add backslashes: if one of those wrote the file, export it as CSV",
    )
}

/// The bytes of a cell that PostgreSQL has written from a `bytea`.
pub(super) fn bytea(cell: &str) -> Option<Vec<u8>> {
    hex::decode(cell.strip_prefix(r"\x")?).ok()
}

/// How a table is laid out.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    delimiter: u8,
    /// Titles and the like.
    rows_above_heading: usize,
}

impl Dialect {
    /// That of the text which starts so, if one of its first rows names columns and no line is a record of JSON.
    pub fn of(start: &[u8]) -> Option<Self> {
        let is_record = |line: &[u8]| line.starts_with(b"{\"") && line.ends_with(b"}") && !line.contains(&b'\t');
        let mut lines = start.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end);
        if matches!(start.trim_ascii_start(), [b'{' | b'[', ..]) || lines.any(is_record) {
            return None;
        }
        let mut widest = (1, None);
        for delimiter in DELIMITERS {
            for (rows_above_heading, row) in reader(start, delimiter).into_records().take(MOST_ROWS_ABOVE).enumerate() {
                let row = row.unwrap_or_default();
                let names = Vec::from_iter(row.iter().map(str::trim).filter(|name| !name.is_empty()));
                if names.len() > widest.0 && names.iter().all(|name| COLUMN_NAME.is_match(name)) {
                    widest = (names.len(), Some(Self { delimiter, rows_above_heading }));
                }
            }
        }
        widest.1
    }
}

fn reader<R: Read>(text: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new().delimiter(delimiter).has_headers(false).flexible(true).from_reader(text)
}

/// Keeps what is read, since the reader of CSV silently makes the best of wrong quotes.
struct Recorded<R> {
    text: R,
    unchecked: Vec<u8>,
}

impl<R: Read> Read for Recorded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.text.read(buffer)?;
        self.unchecked.extend(&buffer[..length]);
        Ok(length)
    }
}

pub(super) struct Rows<R> {
    reader: csv::Reader<Recorded<R>>,
    /// As JSON text.
    delimiter: String,
    well_quoted: bytes::Regex,
    /// As JSON text.
    columns: Vec<String>,
    /// A space follows each delimiter, and is no part of the cell.
    is_padded: bool,
    unread: VecDeque<u8>,
    line: u64,
}

impl<R: Read> Rows<R> {
    pub fn new(text: R, dialect: Dialect) -> Self {
        let mut reader = reader(Recorded { text, unchecked: Vec::new() }, dialect.delimiter);
        let names = reader.records().nth(dialect.rows_above_heading).and_then(Result::ok).unwrap_or_default();
        let is_padded = names.iter().skip(1).all(|name| name.starts_with(' '));
        let columns = names.iter().map(|name| Value::from(name.trim()).to_string()).collect();
        let heading_end = reader.position().byte() as usize;
        reader.get_mut().unchecked.drain(..heading_end);
        let delimiter = char::from(dialect.delimiter);
        let cell = format!(r#"(?:"(?:[^"]|"")*"|[^"{delimiter}\r\n][^{delimiter}\r\n]*|)"#);
        let row = format!(r"(?-u)\A[\r\n]*{cell}(?:{delimiter}{cell})*[\r\n]*\z");
        let well_quoted = bytes::Regex::new(&row).expect("it is valid for each delimiter");
        let delimiter = Value::from(delimiter.to_string()).to_string();
        Self { reader, delimiter, well_quoted, columns, is_padded, unread: VecDeque::new(), line: 1 }
    }

    fn record(&self, row: csv::ByteRecord, written: &[u8]) -> Result<String, String> {
        if !self.well_quoted.is_match(written) {
            return Err("A cell is cut off, or not quoted as in CSV, where a quote inside one is written twice.".into());
        }
        if row.len() != self.columns.len() {
            return Err(format!(
                "It has {}, and the heading has {}.",
                plural(row.len() as u64, "cell"),
                self.columns.len()
            ));
        }
        let row = csv::StringRecord::from_byte_record(row).map_err(|_| "It is not valid UTF-8. Export it as that.")?;
        let cells = row.iter().map(|cell| cell.strip_prefix(' ').filter(|_| self.is_padded).unwrap_or(cell));
        let cells = self.columns.iter().zip(cells).filter(|(_, cell)| !NULLS.contains(cell));
        let text = |cell: &str| bytea(cell).and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or(cell.into());
        let members: String = cells.map(|(column, cell)| format!(",{column}:{}", Value::from(text(cell)))).collect();
        Ok(format!(r#"{{"{ROW_KEY}":{}{members}}}"#, self.delimiter))
    }
}

impl<R: Read> Read for Rows<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut row = csv::ByteRecord::new();
        while self.unread.is_empty() && self.reader.read_byte_record(&mut row)? {
            let length = self.reader.position().byte() - row.position().map_or(0, csv::Position::byte);
            let written = Vec::from_iter(self.reader.get_mut().unchecked.drain(..length as usize));
            if row.iter().all(<[u8]>::is_empty) {
                continue;
            }
            let line = row.position().map_or(0, csv::Position::line).max(self.line + 1);
            self.unread.extend((self.line..line).map(|_| b'\n'));
            self.line = line;
            let record = self.record(std::mem::take(&mut row), &written);
            let unreadable = |cause| serde_json::json!({Record::UNREADABLE: cause}).to_string();
            self.unread.write_all(record.unwrap_or_else(unreadable).as_bytes())?;
        }
        self.unread.read(buffer)
    }
}
