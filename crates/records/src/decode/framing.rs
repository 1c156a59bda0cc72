//! Finds the records in an object's text: one a line, joined with nothing, pretty-printed or in an array.

use std::{borrow::Cow, fmt::Write, sync::LazyLock};

use dlqx_model::json::Entries;
use memchr::{memchr, memmem, memrchr};

use super::{Mapping, Record};

const LONGEST_EXCERPT: usize = 2000;
/// Bounds the work that one hostile line can cause.
const MOST_RESTARTS_IN_A_LINE: usize = 200;

const LARGEST_RECORD: usize = 16 << 20;
const TOO_LARGE: &str = "It is over the limit of 16 MiB for one record.";

/// Yields each record with its offset. After a broken one it carries on with the next.
pub struct Records<'a> {
    text: &'a [u8],
    /// The start of `text`, up to any byte that is not UTF-8. Checking all at once is far quicker than value by value.
    checked: &'a str,
    mapping: &'a Mapping,
    at: usize,
    progress: Progress,
    /// Otherwise it stops before whatever the text that follows could change.
    is_last: bool,
}

/// What carries over from one window of the text to the next.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    in_array: bool,
    in_broken_line: bool,
}

pub struct Broken<'a> {
    pub cause: String,
    pub(super) at: usize,
    bytes: &'a [u8],
}

impl Broken<'_> {
    pub fn excerpt(&self) -> String {
        let mut excerpt = String::new();
        for chunk in self.bytes[..self.bytes.len().min(LONGEST_EXCERPT)].trim_ascii_end().utf8_chunks() {
            excerpt.push_str(chunk.valid());
            for byte in chunk.invalid() {
                _ = write!(excerpt, "\\x{byte:02x}");
            }
        }
        excerpt
    }
}

impl<'a> Iterator for Records<'a> {
    type Item = Result<(usize, Record<'a>), Broken<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        let before = (self.at, self.progress);
        let start = self.skip_separators()?;
        let largest = if self.mapping.holds_messages { usize::MAX } else { LARGEST_RECORD };
        let is_all_in_view = self.is_last || self.text.len() - start > largest;
        let (end, record) = match self.parse(start) {
            Ok((end, _)) if end - start > largest => (end, Err(TOO_LARGE.to_owned())),
            Ok((end, entries)) => (end, Record::new(&self.text[start..end], entries, self.mapping)),
            Err(_) if !is_all_in_view => {
                // The indentation before it may be needed.
                (self.at, self.progress) = if start - before.0 < 1024 { before } else { (start, self.progress) };
                return None;
            }
            Err(error) => {
                let end = self.restart_after(start);
                let is_unfinished = error.is_eof() && !self.is_last;
                self.progress.in_broken_line = end == self.text.len() && !self.text.ends_with(b"\n");
                (end, Err(if is_unfinished { TOO_LARGE.to_owned() } else { describe(&error, &self.text[start..]) }))
            }
        };
        self.at = end;
        let broken = |cause| Broken { cause, at: start, bytes: &self.text[start..end] };
        Some(record.map(|record| (start, record)).map_err(broken))
    }
}

impl<'a> Records<'a> {
    pub fn new(text: &'a [u8], mapping: &'a Mapping) -> Self {
        Self::resume(text, mapping, Progress::default(), true)
    }

    pub(super) fn resume(text: &'a [u8], mapping: &'a Mapping, mut progress: Progress, is_last: bool) -> Self {
        let checked = simdutf8::compat::from_utf8(text)
            .or_else(|error| simdutf8::compat::from_utf8(&text[..error.valid_up_to()]))
            .unwrap_or_default();
        let line_end = if progress.in_broken_line { memchr(b'\n', text) } else { Some(0) };
        progress.in_broken_line = line_end.is_none();
        Self { text, checked, mapping, at: line_end.unwrap_or(text.len()), progress, is_last }
    }

    /// How many bytes it is done with.
    pub(super) fn pause(self) -> (usize, Progress) {
        (self.at, self.progress)
    }

    fn skip_separators(&mut self) -> Option<usize> {
        loop {
            let rest = self.text[self.at..].trim_ascii_start();
            self.at = self.text.len() - rest.len();
            match rest {
                [] => return None,
                [b'[', after @ ..] if matches!(after.trim_ascii_start(), [b'{' | b']', ..]) => {
                    self.progress.in_array = true
                }
                [b']', ..] if self.progress.in_array => self.progress.in_array = false,
                [b',', ..] => {}
                // Files that were joined with `cat` keep their byte-order marks.
                [0xef, 0xbb, 0xbf, ..] => self.at += 2,
                _ => return Some(self.at),
            }
            self.at += 1;
        }
    }

    fn parse(&self, start: usize) -> serde_json::Result<(usize, Entries<'a>)> {
        if let Some((length, entries)) = self.checked.get(start..).and_then(parse_quickly) {
            return Ok((start + length, entries));
        }
        let mut values = serde_json::Deserializer::from_slice(&self.text[start..]).into_iter();
        let entries = values.next().unwrap_or_else(|| Err(serde::de::Error::custom("nothing to read")))?;
        Ok((start + values.byte_offset(), entries))
    }

    /// Where the record after the broken one at `start` begins.
    fn restart_after(&self, start: usize) -> usize {
        let line_end = |from: usize| memchr(b'\n', &self.text[from..]).map_or(self.text.len(), |at| from + at + 1);
        let mut next_line = line_end(start);
        let openings = memmem::find_iter(&self.text[start + 1..next_line], b"{\"").map(|at| start + 1 + at);
        if let Some(opening) = openings.take(MOST_RESTARTS_IN_A_LINE).find(|&at| self.is_top_level_record(at)) {
            return opening;
        }
        // The lines of a pretty-printed record are indented further than its first, or close it.
        let is_pretty = self.text[start..next_line].trim_ascii() == b"{";
        let indent = |line: &[u8]| line.len() - line.trim_ascii_start().len();
        let own_line = || memrchr(b'\n', &self.text[..start]).map_or(0, |at| at + 1);
        let own_indent = if is_pretty { indent(&self.text[own_line()..]) } else { return next_line };
        while next_line < self.text.len() {
            let line = &self.text[next_line..line_end(next_line)];
            if indent(line) <= own_indent && line.trim_ascii_start().starts_with(b"{") {
                break;
            }
            next_line += line.len();
        }
        next_line
    }

    /// A dead task inside a payload follows a colon, and is followed by more of its parent.
    fn is_top_level_record(&self, start: usize) -> bool {
        let Ok((end, entries)) = self.parse(start) else { return false };
        let stands_alone = match self.text[end..].trim_ascii_start() {
            [] | [b'{', ..] => true,
            [b',', after @ ..] => self.progress.in_array && after.trim_ascii_start().starts_with(b"{"),
            [first, ..] => self.progress.in_array && *first == b']',
        };
        stands_alone && Record::new(&self.text[start..end], entries, self.mapping).is_ok()
    }
}

/// The object that the text starts with, and its length. What sonic-rs refuses is left to serde_json, which is slower.
fn parse_quickly(text: &str) -> Option<(usize, Entries<'_>)> {
    let mut entries = Vec::with_capacity(16);
    for entry in sonic_rs::to_object_iter(text) {
        let (key, value) = entry.ok()?;
        let Cow::Borrowed(json) = value.as_raw_cow() else { return None };
        entries.push((key, json));
    }
    let last = entries.last()?.1;
    let rest = text[last.as_ptr().addr() - text.as_ptr().addr() + last.len()..].trim_ascii_start().strip_prefix('}')?;
    let object = &text.as_bytes()[..text.len() - rest.len()];
    // It takes any four bytes after `\u`, as in a Windows path that was not escaped.
    static ESCAPE: LazyLock<memmem::Finder> = LazyLock::new(|| memmem::Finder::new(r"\u"));
    let is_hex = |at: usize| object.get(at + 2..at + 6).is_some_and(|digits| digits.iter().all(u8::is_ascii_hexdigit));
    ESCAPE.find_iter(object).all(is_hex).then_some((object.len(), Entries(entries)))
}

fn describe(error: &serde_json::Error, text: &[u8]) -> String {
    let said = error.to_string();
    // serde_json counts lines from the record's start, which would contradict the line that we report.
    let what = said.rsplit_once(" at line ").map_or(said.as_str(), |(what, _)| what);
    let line = text.split(|byte| *byte == b'\n').nth(error.line().saturating_sub(1)).unwrap_or_default();
    let found = line.get(error.column().saturating_sub(1)..).unwrap_or_default();
    if found.starts_with(b"NaN") || found.starts_with(b"Infinity") {
        "It holds NaN or Infinity, which JSON lacks. In Python, write with allow_nan=False.".to_owned()
    } else if what.contains("unicode code point") {
        "It is not valid UTF-8.".to_owned()
    } else if error.is_data() {
        "It is not a JSON object.".to_owned()
    } else {
        format!("It is not valid JSON: {what}.")
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::decode::Field;

    /// The ids in order, with `!` for each broken record. `@a` stands for a record with the id `a`.
    fn read(text: &str) -> String {
        let record = r#"{"id":"$1","dead_at":"2026-12-01T10:00:00Z"}"#;
        let text = regex::Regex::new("@(.)").unwrap().replace_all(text, record);
        let mapping = Mapping::default();
        let ids = Records::new(text.as_bytes(), &mapping);
        ids.map(|found| found.map_or("!".into(), |(_, record)| record.text(Field::Id).into_owned())).collect()
    }

    #[test]
    fn every_way_of_joining_records_gives_the_same_ones() {
        for text in ["@a\n@b\n", "@a@b", "@a\r\n\r\n@b", "[@a,@b]", "[\n  @a,\n  @b\n]\n", "[@a]\n[]\u{feff}[@b]"] {
            assert_eq!(read(text), "ab", "{text}");
        }
    }

    #[test]
    fn a_broken_record_costs_only_itself() {
        for broken in [
            r#"{"id":"x","payl"#,
            r#"{"id":"#,
            r#"{"p":{"q":1},oops}"#,
            r#"{"id":"no time"}"#,
            r#"{"dead_at":1796119200,"path":"C:\users\n"}"#,
            "[INFO] hello",
        ] {
            for text in [format!("@a\n{broken}\n@b\n@c"), format!("@a{broken}@b@c"), format!("[@a,{broken},@b,@c]")] {
                assert_eq!(read(&text), "a!bc", "{text}");
            }
        }
        assert_eq!(read("@a\n{\n  \"p\": [\n    {\n    }\n  ] oops\n}\n@b"), "a!b");
        assert_eq!(read("nonsense\n42\n{\"cut\n@a"), "!!!a");
    }

    #[test]
    fn a_task_inside_a_broken_record_is_not_taken_for_one() {
        assert_eq!(read("{oops,\"payload\":@x,\"list\":[@y]}\n@a"), "!a");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), ..ProptestConfig::default() })]

        #[test]
        fn no_line_of_noise_hides_the_records_around_it(noise in r#"[\[\]{}":,\\ a1]{0,30}"#) {
            let ids = read(&format!("@a\n{noise}\n@b\n@c\n"));
            prop_assert_eq!(ids.replace('!', ""), "abc");
        }
    }
}
