//! A record in plain text: a heading with a level and a message, and perhaps a stack below it.

use crate::{Zone, failure::Failure, regex};

/// The time and the level stand within so many bytes of a heading's start.
const PREAMBLE: usize = 120;

pub fn failure(record: &str, zone: Zone) -> Option<Failure> {
    let heading = record.lines().next()?;
    let preamble = &heading[..heading.floor_char_boundary(PREAMBLE)];
    let levels = regex!(
        r#"(?x) \b(TRACE|DEBUG|DBG|INFO|INF|WARNING|WARN|WRN|ERROR|ERR|FATAL|FTL|CRITICAL|SEVERE)\b
        | (?:\[|level=["']?)(debug|info|warning|warn|error|fatal|critical)\b"#
    );
    let level = levels.captures(preamble).and_then(|found| found.get(1).or(found.get(2)));
    let stack = stack_in(record);
    if stack.is_none() && !level.is_some_and(|level| is_error_level(level.as_str())) {
        return None;
    }
    let message = match level {
        // What follows a level closes its brackets, or names a process or a logger.
        Some(level) => regex!(r"^(?:/\S*|:[\w.]+:)?[\s\]:|-]*").replace(&heading[level.end()..], ""),
        None => heading.into(),
    };
    Some(Failure {
        record: record.to_owned(),
        time: zone.time_in(preamble),
        error_type: String::new(),
        message: message.trim().to_owned(),
        stack: stack.unwrap_or_default().to_owned(),
    })
}

pub fn is_error_level(level: &str) -> bool {
    let known =
        ["error", "err", "fatal", "ftl", "critical", "crit", "severe", "exception", "panic", "alert", "emergency"];
    known.iter().any(|name| level.eq_ignore_ascii_case(name))
}

/// The stack in a text whose first line is a message.
pub fn stack_in(text: &str) -> Option<&str> {
    if let Some(start) = regex!(r"(?m)^ *(?:\+ Exception Group )?Traceback \(most recent call last\)").find(text) {
        return Some(&text[start.start()..]);
    }
    let (_, below) = text.split_once('\n')?;
    let frame = regex!(r"(?m)^(?:\s+(?:at|from) \S|\s*\S+:\d+:in |goroutine \d+ |\t\S+\.go:\d+)");
    frame.is_match(below).then(|| below.trim_start_matches('\n'))
}
