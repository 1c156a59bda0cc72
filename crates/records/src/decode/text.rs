//! Inflates an object a window at a time, so that its size decides neither the memory nor the processor's cache misses.

use std::{
    io::{self, Cursor, Read},
    ops::{ControlFlow, Range},
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::memchr_iter;

use super::{Broken, Mapping, Record, Records, framing::Progress, table};

/// Offsets into an object are 32 bits.
pub const LARGEST_TEXT: u64 = 2 << 30;
const WINDOW: usize = 256 << 10;
/// For an object's first window, since many hold one small record.
const FIRST_WINDOW: usize = 16 << 10;
const BYTE_ORDER_MARKS: [&[u8]; 3] = [b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"];
/// So much of a text's start tells whether it is a table.
const HEADING: usize = 4096;

/// How reading an object went.
pub struct Outcome {
    pub text_bytes: u64,
    /// Why it could not be read to its end.
    pub problem: Option<String>,
    /// Whether offsets into the text are offsets into the stored object too.
    pub stored_as_is: bool,
}

/// The text, and whether that is the stored bytes.
fn open<'a>(mut stored: impl Read + 'a) -> Result<(Box<dyn Read + 'a>, bool), String> {
    let mut head = Vec::new();
    let failure = stored.by_ref().take(8).read_to_end(&mut head).err();
    let is_plain = !BYTE_ORDER_MARKS.iter().any(|mark| head.starts_with(mark));
    let is_too_short = matches!(niffler::sniff(Box::new(&head[..])), Err(niffler::Error::FileTooShort));
    let stored: Box<dyn Read> = Box::new(Cursor::new(head).chain(Rest { text: stored, failure }));
    let opened = if is_too_short { Ok((stored, niffler::Format::No)) } else { niffler::get_reader(stored) };
    let (reader, format) = opened.map_err(|_| "Its compression is not supported. Use gzip, zstd or none.")?;
    let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader);
    let mut start = Vec::new();
    let failure = text.by_ref().take(HEADING as u64).read_to_end(&mut start).err();
    let dialect = table::Dialect::of(&start);
    let text = Cursor::new(start).chain(Rest { text, failure });
    match dialect {
        Some(dialect) => Ok((Box::new(table::Rows::new(text, dialect)), false)),
        None => Ok((Box::new(text), is_plain && format == niffler::Format::No)),
    }
}

/// What follows a text's start, which may be the failure that was met in reading that.
struct Rest<R> {
    text: R,
    failure: Option<io::Error>,
}

impl<R: Read> Read for Rest<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.failure.take().map_or_else(|| self.text.read(buffer), Err)
    }
}

/// As much of the start of the text as can be read.
pub fn text_up_to(stored: impl Read, length: u64) -> Vec<u8> {
    let mut text = Vec::new();
    _ = open(stored).map(|(reader, _)| reader.take(length).read_to_end(&mut text));
    text
}

/// Parts of the text that do not overlap, in any order. One that cannot be read comes back short.
pub fn text_in(stored: impl Read, ranges: &[Range<u64>]) -> Vec<Vec<u8>> {
    let mut parts = vec![Vec::new(); ranges.len()];
    let Ok((mut reader, _)) = open(stored) else { return parts };
    let mut in_order = Vec::from_iter(ranges.iter().zip(&mut parts));
    in_order.sort_by_key(|(range, _)| range.start);
    let mut done = 0;
    for (range, part) in in_order {
        _ = io::copy(&mut reader.by_ref().take(range.start.saturating_sub(done)), &mut io::sink());
        _ = reader.by_ref().take(range.end - range.start).read_to_end(part);
        done = range.end;
    }
    parts
}

/// `take` gets each record with its offset, or a broken one with its line. It can stop, by naming the problem.
pub fn read_records(
    stored: impl Read,
    mapping: &Mapping,
    mut take: impl FnMut(Result<(usize, Record), (&dyn Fn() -> u64, Broken)>) -> ControlFlow<String>,
) -> Outcome {
    let (reader, stored_as_is) = match open(stored) {
        Ok(opened) => opened,
        Err(problem) => return Outcome { text_bytes: 0, problem: Some(problem), stored_as_is: false },
    };
    let mut reader = reader.take(LARGEST_TEXT);
    let mut outcome = Outcome { text_bytes: 0, problem: None, stored_as_is };
    let mut window = Vec::new();
    let mut filled = 0;
    let mut offset = 0;
    let mut lines = 0;
    let mut progress = Progress::default();
    loop {
        // What is left over did not fit, so the window grows with it.
        let least = if window.is_empty() { FIRST_WINDOW } else { WINDOW };
        window.resize(window.len().max(least).max(filled * 2), 0);
        let is_last = fill(&mut reader, &mut window, &mut filled).unwrap_or_else(|error| {
            outcome.problem = Some(format!("It is cut short or corrupt ({error}). The records before that are shown."));
            true
        });
        let text = &window[..filled];
        outcome.text_bytes = (offset + filled) as u64;

        let mut records = Records::resume(text, mapping, progress, is_last);
        let flow = records.try_for_each(|found| match found {
            Ok((at, record)) => take(Ok((offset + at, record))),
            Err(broken) => {
                let at = broken.at;
                take(Err((&|| (lines + memchr_iter(b'\n', &text[..at]).count() + 1) as u64, broken)))
            }
        });
        if flow.is_break() || is_last {
            let too_long = || (reader.limit() == 0).then(|| "Only its first 2 GiB were read. Split it.".to_owned());
            return Outcome { problem: flow.break_value().or(outcome.problem).or_else(too_long), ..outcome };
        }
        let used;
        (used, progress) = records.pause();
        lines += memchr_iter(b'\n', &text[..used]).count();
        window.copy_within(used..filled, 0);
        offset += used;
        filled -= used;
    }
}

/// Returns whether the text has ended.
fn fill(reader: &mut impl Read, window: &mut [u8], filled: &mut usize) -> io::Result<bool> {
    while *filled < window.len() {
        match reader.read(&mut window[*filled..])? {
            0 => return Ok(true),
            more => *filled += more,
        }
    }
    Ok(false)
}
