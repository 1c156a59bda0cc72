//! A stack that is stored as a list, as its runtime would print it.

use std::{borrow::Cow, sync::LazyLock};

use dlqx_model::json;
use regex::Regex;

use super::first_of;

const FUNCTION_KEYS: &[&str] = &["/label", "/function", "/function_name", "/method_name", "/method", "/func", "/name"];
const CLASS_KEYS: &[&str] = &["/declaring_class", "/class_name", "/class"];
const FILE_KEYS: &[&str] = &["/path", "/file", "/file_name", "/source"];
const LINE_KEYS: &[&str] = &["/line", "/line_number", "/lineno"];

/// As `StackTraceElement.toString` gives it.
static BARE_JVM_FRAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\A[^\s(]+\((?:[^\s)]+\.(?:java|kt|scala|groovy|clj)(?::\d+)?|Native Method|Unknown Source)\)\z")
        .expect("a valid constant")
});

/// `written` is JSON text: a string, or an array of lines or of frames as objects.
pub(crate) fn printed_stack(written: &str) -> Cow<'_, str> {
    let written = match json::children(written).as_deref() {
        Some([(key, frames)]) if key == "frames" => *frames,
        _ => written,
    };
    let Some(items) = json::children(written) else { return json::text(written) };
    let line = |(_, item): &(_, &str)| printed_frame(item).unwrap_or_else(|| printed_line(&json::text(item)));
    Vec::from_iter(items.iter().map(line)).join("\n").into()
}

fn printed_line(line: &str) -> String {
    if BARE_JVM_FRAME.is_match(line) { format!("\tat {line}") } else { line.trim_end_matches('\n').to_owned() }
}

fn printed_frame(item: &str) -> Option<String> {
    let entries = json::children(item)?;
    let text = |keys| first_of(&entries, keys).map(json::text);
    let file = text(FILE_KEYS);
    let function = match (text(CLASS_KEYS), text(FUNCTION_KEYS)) {
        (Some(class), Some(method)) => format!("{class}.{method}"),
        (_, Some(function)) => function.into_owned(),
        (_, None) => file.as_ref().map(|_| "<anonymous>".to_owned())?,
    };
    let file = file.unwrap_or("Unknown Source".into());
    let line = text(LINE_KEYS).filter(|line| line.parse::<u32>().is_ok());
    let location = line.as_ref().map_or(file.to_string(), |line| format!("{file}:{line}"));
    Some(match file.rsplit('.').next() {
        Some("go") => format!("{function}\n\t{location}"),
        Some("py") => format!("  File \"{file}\", line {}, in {function}", line.unwrap_or("0".into())),
        Some("rb") => format!("{location}:in '{function}'"),
        Some("java" | "kt" | "scala" | "Unknown Source") => format!("\tat {function}({location})"),
        _ => format!("    at {function} ({location})"),
    })
}
