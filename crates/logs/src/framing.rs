//! Where one record of a log ends and the next begins: a line of JSON, or a heading with the lines below it.

use std::ops::Range;

use memchr::{memchr, memrchr};
use regex::bytes::Regex;

use crate::regex;

/// Bounds the work that a text without headings can cause.
const MOST_LINES: usize = 2000;

/// The record that holds the byte at `at`.
pub fn record_around(text: &[u8], at: usize) -> Range<usize> {
    let own = line_start(text, at);
    if is_json(line_at(text, own)) {
        return own..own + line_at(text, own).len();
    }
    let heading = heading_before(text, own).filter(|start| !is_json(line_at(text, *start)));
    let mut last = line_at(text, own);
    let mut end = own + last.len();
    for _ in 0..MOST_LINES {
        let next = line_at(text, end);
        let goes_on = if heading.is_some() { !is_heading(next) } else { continues_stack(last, next) };
        if next.is_empty() || !goes_on {
            break;
        }
        end += next.len();
        last = next;
    }
    heading.unwrap_or(own)..end
}

/// How much of a text that goes on holds only whole records.
pub fn whole_records(text: &[u8]) -> usize {
    let unfinished = line_start(text, text.len());
    let last_heading = unfinished.checked_sub(1).and_then(|end| heading_before(text, line_start(text, end)));
    [last_heading.unwrap_or(0), unfinished].into_iter().find(|length| *length > 0).unwrap_or(text.len())
}

/// Whether a file starts as an array of records does, or as a record that is spread over lines.
pub fn is_json_document(start: &[u8]) -> bool {
    regex!(Regex, r#"(?-u)\A\s*(?:\[\s*\{\s*|\{\s*\n\s*)""#).is_match(start)
}

/// Without colours and what a container runtime puts before each line.
pub fn plain_text(record: &[u8]) -> String {
    let lines = record.split(|byte| *byte == b'\n').map(|line| String::from_utf8_lossy(without_prefix(line)));
    // Lambda breaks a record's lines with a carriage return.
    let text = Vec::from_iter(lines).join("\n").replace("\r\n", "\n").replace('\r', "\n");
    regex!(r"\x1b\[[0-9;]*m").replace_all(text.trim_end(), "").into_owned()
}

fn line_start(text: &[u8], at: usize) -> usize {
    memrchr(b'\n', &text[..at]).map_or(0, |newline| newline + 1)
}

/// With its line break.
fn line_at(text: &[u8], start: usize) -> &[u8] {
    let rest = &text[start..];
    &rest[..memchr(b'\n', rest).map_or(rest.len(), |newline| newline + 1)]
}

/// The start of this line, if it is a heading, or else of the nearest one above.
fn heading_before(text: &[u8], start: usize) -> Option<usize> {
    let starts = std::iter::successors(Some(start), |start| Some(line_start(text, start.checked_sub(1)?)));
    starts.take(MOST_LINES).find(|start| is_heading(line_at(text, *start)))
}

/// Docker Compose's service name, or the time and stream of a Kubernetes container.
fn without_prefix(line: &[u8]) -> &[u8] {
    let prefix = regex!(Regex, r"(?-u)^(?:[a-z][\w.-]* +\| ?|\S+ std(?:out|err) [FP] )").find(line);
    &line[prefix.map_or(0, |prefix| prefix.end())..]
}

fn is_json(line: &[u8]) -> bool {
    let line = without_prefix(line);
    line.starts_with(b"{\"") || line.starts_with(b"{ \"")
}

/// A line that starts with a date, a time or a level, or as NestJS and .NET start theirs.
fn is_heading(line: &[u8]) -> bool {
    let heading = regex!(
        Regex,
        r#"(?x-u) ^ (?:\x1b\[[0-9;]*m|[\[(<])* (?:[DIWEF],\ \[|(?:time|ts|timestamp)=["']?)?
        (?: \d{4}[-/]\d\d[-/]\d\d | \d\d[./]\d\d[./]\d{4} | \d\d:\d\d:\d\d | [A-Z][a-z]{2}\ [\ \d]\d\ \d\d: | level=
          | Nest\] | (?:dbug|info|warn|fail|crit):\x20 | [\w.]+\ -\ (?:DEBUG|INFO|WARNING|ERROR|CRITICAL)\ -
          | (?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|CRITICAL|SEVERE)\b )"#
    );
    is_json(line) || heading.is_match(without_prefix(line))
}

/// For a text without headings, where only a stack can be told from the next record.
fn continues_stack(last: &[u8], next: &[u8]) -> bool {
    let is_inside = regex!(Regex, r"(?-u)^(?:\s|Traceback |Caused by|During handling|The above exception)");
    let is_error = regex!(Regex, r"(?-u)^[\w.$]*[A-Z]\w*(?:: |\r?\n|$)");
    let next = without_prefix(next);
    let follows_frame = without_prefix(last).starts_with(b"  ");
    is_inside.is_match(next) || (follows_frame && is_error.is_match(next))
}
