//! Inflates an object a window at a time, so that its size decides neither the memory nor the processor's cache misses.

use std::{
    io::{self, Cursor, Read},
    ops::ControlFlow,
};

use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::memchr_iter;

use super::{Broken, Mapping, Record, Records, framing::Progress, table};

/// Offsets into an object are 32 bits.
pub const LARGEST_TEXT: u64 = 2 << 30;
const WINDOW: usize = 256 << 10;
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

fn open(stored: &[u8]) -> Result<(Box<dyn Read + '_>, niffler::Format), String> {
    let (reader, format) = match niffler::get_reader(Box::new(stored)) {
        Ok(opened) => opened,
        Err(niffler::Error::FileTooShort) => (Box::new(stored) as Box<dyn Read>, niffler::Format::No),
        Err(_) => return Err("Its compression is not supported. Use gzip, zstd or none.".to_owned()),
    };
    let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader);
    let mut start = Vec::new();
    let failure = text.by_ref().take(HEADING as u64).read_to_end(&mut start).err();
    let dialect = table::Dialect::of(&start);
    let text = Cursor::new(start).chain(Rest { text, failure });
    match dialect {
        Some(dialect) => Ok((Box::new(table::Rows::new(text, dialect)), format)),
        None => Ok((Box::new(text), format)),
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
pub fn text_up_to(stored: &[u8], length: u64) -> Vec<u8> {
    let mut text = Vec::new();
    _ = open(stored).map(|(reader, _)| reader.take(length).read_to_end(&mut text));
    text
}

/// `take` gets each record with its offset, or a broken one with its line. It can stop, by naming the problem.
pub fn read_records(
    stored: &[u8],
    mapping: &Mapping,
    mut take: impl FnMut(Result<(usize, Record), (&dyn Fn() -> u64, Broken)>) -> ControlFlow<String>,
) -> Outcome {
    let (reader, format) = match open(stored) {
        Ok(opened) => opened,
        Err(problem) => return Outcome { text_bytes: 0, problem: Some(problem), stored_as_is: false },
    };
    let mut reader = reader.take(LARGEST_TEXT);
    let mut outcome = Outcome { text_bytes: 0, problem: None, stored_as_is: format == niffler::Format::No };
    let mut window = Vec::new();
    let mut filled = 0;
    let mut offset = 0;
    let mut lines = 0;
    let mut progress = Progress::default();
    loop {
        // What is left over did not fit, so the window grows with it.
        window.resize(window.len().max(WINDOW.min(stored.len() * 16 + 1)).max(filled * 2), 0);
        let is_last = fill(&mut reader, &mut window, &mut filled).unwrap_or_else(|error| {
            outcome.problem = Some(format!("It is cut short or corrupt ({error}). The records before that are shown."));
            true
        });
        let text = &window[..filled];
        outcome.text_bytes = (offset + filled) as u64;
        outcome.stored_as_is = outcome.stored_as_is && stored.get(offset..offset + filled) == Some(text);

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
