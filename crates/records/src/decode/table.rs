//! Reads a table's export as one record a row, each on the line that its row starts on.

use std::{
    collections::VecDeque,
    io::{self, Read, Write},
    sync::LazyLock,
};

use dlqx_model::format::plural;
use regex::Regex;
use serde_json::Value;

use super::{Record, pointer::Entry};

/// Marks a row's record, in which a payload is the cell's text.
const ROW_KEY: &str = "dlqx_table_row";
/// As the databases' own tools write a cell without a value.
const NULLS: [&str; 3] = ["", "NULL", r"\N"];
/// Excel writes semicolons where a comma is the decimal sign.
const DELIMITERS: [u8; 3] = [b'\t', b',', b';'];

static COLUMN_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\A[\w @$./()#-]{0,100}\z").expect("a valid constant"));

#[inline]
pub(crate) fn is_row(entries: &[Entry]) -> bool {
    entries.first().is_some_and(|(key, _)| key == ROW_KEY)
}

/// That of the text which starts so, if its first line names columns and no line is a record of JSON.
pub(super) fn delimiter_of(start: &[u8]) -> Option<u8> {
    let is_record = |line: &[u8]| line.starts_with(b"{\"") && line.ends_with(b"}") && !line.contains(&b'\t');
    let mut lines = start.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii_end);
    if start.trim_ascii_start().starts_with(b"{") || lines.any(is_record) {
        return None;
    }
    DELIMITERS.into_iter().find(|delimiter| {
        let mut reader = csv::ReaderBuilder::new().delimiter(*delimiter).from_reader(start);
        reader.headers().is_ok_and(|names| names.len() > 1 && names.iter().all(|name| COLUMN_NAME.is_match(name)))
    })
}

pub(super) struct Rows<R> {
    reader: csv::Reader<R>,
    /// As JSON text.
    columns: Vec<String>,
    unread: VecDeque<u8>,
    line: u64,
}

impl<R: Read> Rows<R> {
    pub fn new(text: R, delimiter: u8) -> Self {
        let mut reader = csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).from_reader(text);
        let names = reader.headers().into_iter().flatten();
        let columns = names.map(|name| Value::from(name.trim()).to_string()).collect();
        Self { reader, columns, unread: VecDeque::new(), line: 1 }
    }

    fn record(&self, row: csv::ByteRecord) -> Result<String, String> {
        if row.len() != self.columns.len() {
            return Err(format!(
                "It has {}, and the heading has {}.",
                plural(row.len() as u64, "cell"),
                self.columns.len()
            ));
        }
        let row = csv::StringRecord::from_byte_record(row).map_err(|_| "It is not valid UTF-8. Export it as that.")?;
        let cells = self.columns.iter().zip(&row).filter(|(_, cell)| !NULLS.contains(cell));
        let members: String = cells.map(|(column, cell)| format!(",{column}:{}", Value::from(cell))).collect();
        Ok(format!(r#"{{"{ROW_KEY}":true{members}}}"#))
    }
}

impl<R: Read> Read for Rows<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut row = csv::ByteRecord::new();
        while self.unread.is_empty() && self.reader.read_byte_record(&mut row)? {
            if row.iter().all(<[u8]>::is_empty) {
                continue;
            }
            let line = row.position().map_or(0, csv::Position::line).max(self.line + 1);
            self.unread.extend((self.line..line).map(|_| b'\n'));
            self.line = line;
            let record = self.record(std::mem::take(&mut row));
            let unreadable = |cause| serde_json::json!({Record::UNREADABLE: cause}).to_string();
            self.unread.write_all(record.unwrap_or_else(unreadable).as_bytes())?;
        }
        self.unread.read(buffer)
    }
}
