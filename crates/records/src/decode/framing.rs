//! Finds the records in an object's text: one a line, joined with nothing, pretty-printed, in an array or a wrapper.

use std::{borrow::Cow, fmt::Write, sync::LazyLock};

use dlqx_model::json::{self, Entries};
use memchr::{memchr, memchr_iter, memmem, memrchr};

use super::{
    Mapping, Record,
    wrapper::{self, Step, Wanted},
};
use crate::conventions::{self, ExportShape};

const LONGEST_EXCERPT: usize = 2000;
/// Bounds the work that one hostile line can cause.
const MOST_RESTARTS_IN_A_LINE: usize = 200;

const ITEMS_TRIED: usize = 100;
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
    /// Inside a wrapper's array: how many containers lie around that.
    wrapper_depth: usize,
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
        loop {
            let before = (self.at, self.progress);
            let start = self.skip_separators()?;
            let parsed = self.parse(start);
            if parsed.is_err() && !self.is_all_in_view(start) {
                // The indentation before it may be needed.
                (self.at, self.progress) = if start - before.0 < 1024 { before } else { (start, self.progress) };
                return None;
            }
            let expects_wrapper = self.mapping.records.is_some() && self.progress.wrapper_depth == 0;
            let (end, cause) = match parsed {
                Ok((end, _)) if expects_wrapper => (end, None),
                Ok((end, _)) if end - start > self.largest() => (end, Some(TOO_LARGE.to_owned())),
                Ok((end, entries)) => match Record::new(&self.text[start..end], entries, self.mapping) {
                    Ok(record) => {
                        self.at = end;
                        return Some(Ok((start, record)));
                    }
                    Err(cause) => (end, Some(cause)),
                },
                Err(error) => {
                    let is_unfinished = error.is_eof() && !self.is_last;
                    let cause = if is_unfinished { TOO_LARGE.to_owned() } else { describe(&error) };
                    if self.enter_wrapper(start) {
                        continue;
                    }
                    let end = self.restart_after(start);
                    self.progress.in_broken_line = end == self.text.len() && !self.text.ends_with(b"\n");
                    self.at = end;
                    return Some(Err(Broken { cause, at: start, bytes: &self.text[start..end] }));
                }
            };
            self.at = end;
            if let Some(cause) = self.unless_wrapper(start, cause) {
                return Some(Err(Broken { cause, at: start, bytes: &self.text[start..end] }));
            }
        }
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

    fn largest(&self) -> usize {
        if self.mapping.holds_messages { usize::MAX } else { LARGEST_RECORD }
    }

    /// Whether more text would not help to read what starts here.
    fn is_all_in_view(&self, start: usize) -> bool {
        self.is_last || self.text.len() - start > self.largest()
    }

    /// Whether one of the first few items of an array is a record, or a job that says why it is none.
    fn has_record(&self, mut start: usize) -> bool {
        for _ in 0..ITEMS_TRIED {
            let Ok((end, entries)) = self.parse(start) else { break };
            if ExportShape::of(&entries.0).is_some()
                || Record::new(&self.text[start..end], entries, self.mapping).is_ok()
            {
                return true;
            }
            let Some(rest) = self.text[end..].trim_ascii_start().strip_prefix(b",") else { break };
            start = self.text.len() - rest.trim_ascii_start().len();
        }
        false
    }

    /// Goes into the object at `start` if it wraps records. Otherwise it returns why the object is no record.
    fn unless_wrapper(&mut self, start: usize, cause: Option<String>) -> Option<String> {
        let entries = self.parse(start).map(|(_, Entries(entries))| entries).unwrap_or_default();
        let has_key_of_task = entries.iter().any(|(key, _)| wrapper::is_task_key(key));
        let is_live_job =
            || conventions::live_state(&entries).is_some() && entries.iter().any(|(key, _)| key == "errors");
        let is_task =
            self.mapping.records.is_none() && (has_key_of_task || ExportShape::of(&entries).is_some() || is_live_job());
        let is_wrapper = !is_task && (self.enter_wrapper(start) || wrapper::is_empty_wrapper(&entries));
        cause.filter(|_| !is_wrapper)
    }

    fn enter_wrapper(&mut self, start: usize) -> bool {
        let has_record = |items| self.has_record(items);
        let wanted = self.mapping.records.as_deref().map_or(Wanted::Any(&has_record), Wanted::At);
        let is_possible = self.text[start] == b'{' && !self.mapping.holds_messages;
        let step = if is_possible { wrapper::enter(self.text, start, &wanted) } else { Step::NoWrapper };
        let Step::Array { items, depth } = step else { return false };
        self.at = items;
        self.progress.wrapper_depth = depth;
        true
    }

    /// From the end of a wrapper's array to its next one, or past its end. Nothing if that takes more text.
    fn leave_array(&mut self) -> Option<()> {
        let has_record = |items| self.has_record(items);
        let wanted = if self.mapping.records.is_some() { Wanted::Nothing } else { Wanted::Any(&has_record) };
        (self.at, self.progress.wrapper_depth) =
            match wrapper::scan(self.text, self.at + 1, self.progress.wrapper_depth, &wanted) {
                Step::Array { items, depth } => (items, depth),
                Step::End(end) => (end, 0),
                Step::CutOff if !self.is_all_in_view(self.at) => return None,
                Step::CutOff | Step::NoWrapper => (self.at + 1, 0),
            };
        Some(())
    }

    fn skip_separators(&mut self) -> Option<usize> {
        loop {
            let rest = self.text[self.at..].trim_ascii_start();
            self.at = self.text.len() - rest.len();
            match rest {
                [] => return None,
                [b']', ..] if self.progress.wrapper_depth > 0 => {
                    self.leave_array()?;
                    continue;
                }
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
        match values.next().unwrap_or_else(|| Err(serde::de::Error::custom("nothing to read"))) {
            Ok(entries) => Ok((start + values.byte_offset(), entries)),
            Err(error) => {
                let object = is_at_non_finite(&error, &self.text[start..]).then(|| whole_object(&self.text[start..]));
                let read = |object: &'a str| Some((start + object.len(), Entries(json::children(object)?)));
                object.flatten().and_then(read).ok_or(error)
            }
        }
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
        let in_array = self.progress.in_array || self.progress.wrapper_depth > 0;
        let stands_alone = match self.text[end..].trim_ascii_start() {
            [] | [b'{', ..] => true,
            [b',', after @ ..] => in_array && after.trim_ascii_start().starts_with(b"{"),
            [first, ..] => in_array && *first == b']',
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

/// Whether the error is at one of the numbers that Python writes and JSON lacks.
fn is_at_non_finite(error: &serde_json::Error, text: &[u8]) -> bool {
    let line_break = error.line().checked_sub(2).and_then(|before| memchr_iter(b'\n', text).nth(before));
    let found = text.get(line_break.map_or(0, |at| at + 1) + error.column().saturating_sub(1)..).unwrap_or_default();
    found.starts_with(b"NaN") || found.starts_with(b"Infinity")
}

/// The object that the text starts with, by its brackets alone.
fn whole_object(text: &[u8]) -> Option<&str> {
    match wrapper::scan(text, 0, 0, &Wanted::Nothing) {
        Step::End(end) if text.starts_with(b"{") => str::from_utf8(&text[..end]).ok(),
        _ => None,
    }
}

fn describe(error: &serde_json::Error) -> String {
    let said = error.to_string();
    // serde_json counts lines from the record's start, which would contradict the line that we report.
    let what = said.rsplit_once(" at line ").map_or(said.as_str(), |(what, _)| what);
    if what.contains("unicode code point") {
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
        read_with(text, &Mapping::default())
    }

    fn read_with(text: &str, mapping: &Mapping) -> String {
        let record = r#"{"id":"$1","dead_at":"2026-12-01T10:00:00Z"}"#;
        let text = regex::Regex::new("@(.)").unwrap().replace_all(text, record);
        let ids = Records::new(text.as_bytes(), mapping);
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

    #[test]
    fn records_are_found_inside_any_wrapper() {
        for text in [
            r#"{"Messages":[@a,@b]}@c"#,
            r#"{"id":7,"tags":[{"a":"]"}],"data":{"jobs":[@a],"next":"\"["},"more":[@b]} {"Messages":[]} @c"#,
            r#"[{"page":[@a,@b]},{"page":[]},{"page":[@c]}]"#,
        ] {
            assert_eq!(read(text), "abc", "{text}");
        }
        assert_eq!(read(r#"{"jobs":[{"id":"no time"},@a,{"id":oops},@b]}"#), "!a!b");
        assert_eq!(read("{\"jobs\":[@a,{\"id\":\"cut\n{\"jobs\":[@b]}"), "a!b");
        assert_eq!(read(r#"{"list":[@x],"event":"a task without a time"}"#), "!");
        for finished in ["1796119200", "null"] {
            let live =
                format!(r#"{{"state":"running","finalized_at":{finished},"errors":[{{"failed_at":1796119200}}]}}"#);
            assert_eq!(read(&live), "!", "{live}");
        }
    }

    #[test]
    fn a_named_array_is_the_only_one_and_values_without_it_are_passed_over() {
        let mapping = Mapping::of_archive(&Default::default(), Some("/payload/0/dead"), None).unwrap();
        let text = r#"{"live":[@x],"payload":[{"dead":[@a,@b]},{"dead":[@y]}]} @z [{"payload":[{"dead":[@c]}]}] {oops"#;
        assert_eq!(read_with(text, &mapping), "abc!");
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
