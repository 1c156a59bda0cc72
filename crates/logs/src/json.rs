//! A record in JSON, by the field names of the usual logging libraries.

use std::collections::HashMap;

use dlqx_records::parse_time;
use serde_json::Value;

use crate::{Zone, failure::Failure, text, zone::LogTime};

// In lower case, with a dot between nested keys. Of each list the first that is present counts.
const TIMES: &[&str] = &[
    "@timestamp",
    "timestamp",
    "time",
    "ts",
    "@t",
    "timeunixnano",
    "created",
    "asctime",
    "datetime",
    "date",
    "timemillis",
    "instant.epochsecond",
    "observedtimeunixnano",
];
const LEVELS: &[&str] =
    &["level", "levelname", "log.level", "@l", "severity", "severitytext", "severity_text", "loglevel"];
/// Each with the least number that is an error: pino's, Python's and OpenTelemetry's.
const NUMBERED_LEVELS: &[(&str, u64)] = &[("level", 50), ("levelno", 40), ("severitynumber", 17)];
const MESSAGES: &[&str] =
    &["message", "msg", "@m", "renderedmessage", "body", "event", "@mt", "messagetemplate", "log"];
const ERROR_TYPES: &[&str] = &[
    "error.type",
    "err.type",
    "exception.type",
    "err.name",
    "error.name",
    "error.kind",
    "exception.exception_class",
    "throwable.classname",
    "exc_type",
    "error_type",
    "errortype",
    "exception_type",
];
const ERROR_MESSAGES: &[&str] = &[
    "error.message",
    "err.message",
    "exception.message",
    "exception.exception_message",
    "throwable.message",
    "exc_message",
    "error_message",
    "errormessage",
    "error",
    "err",
];
const STACKS: &[&str] = &[
    "exc_info",
    "exception",
    "@x",
    "stack_trace",
    "stacktrace",
    "stack",
    "traceback",
    "exc_text",
    "err.stack",
    "error.stack",
    "error.stack_trace",
    "exception.stacktrace",
    "exception.stack_trace",
];

pub fn failures(line: &Value, zone: Zone) -> Vec<Failure> {
    if line.get("resourceLogs").is_none() {
        return Vec::from_iter(failure(line, zone));
    }
    // OpenTelemetry's file exporter writes a batch a line.
    let scopes = items(&line["resourceLogs"]).flat_map(|resource| items(&resource["scopeLogs"]));
    scopes.flat_map(|scope| items(&scope["logRecords"])).filter_map(|record| failure(record, zone)).collect()
}

fn failure(record: &Value, zone: Zone) -> Option<Failure> {
    let mut fields = Fields::default();
    fields.add("", record);
    let said = fields.first(MESSAGES).unwrap_or_default();
    let error_type = fields.first(ERROR_TYPES);
    let error_message = fields.first(ERROR_MESSAGES);
    let stack = structured_stack(record)
        // What Python prints where there is no exception.
        .or(fields.first(STACKS).filter(|stack| *stack != "NoneType: None").map(Into::into))
        .or(text::stack_in(said).map(Into::into));
    // One word under `stack` is more often a deployment's name.
    let has_stack = stack.as_ref().is_some_and(|stack| stack.contains(char::is_whitespace));
    if !fields.has_error_level() && error_type.is_none() && !has_stack && !fields.warns_of(error_message) {
        return None;
    }
    let time = fields.first(TIMES);
    Some(Failure {
        record: record.to_string(),
        time: time.and_then(|time| zone.time_in(time).or_else(|| parse_time(time).map(LogTime::certain))),
        error_type: error_type.unwrap_or_default().to_owned(),
        message: error_message.or(said.lines().next()).unwrap_or_default().to_owned(),
        stack: stack.unwrap_or_default(),
    })
}

/// A record's texts and numbers, by their dotted keys.
#[derive(Default)]
struct Fields(HashMap<String, String>);

impl Fields {
    fn add(&mut self, key: &str, value: &Value) {
        match value {
            Value::Object(members) => {
                for (name, member) in members {
                    self.add(&child_key(key, name), member);
                }
            }
            Value::Array(lines) if lines.iter().all(Value::is_string) => {
                let lines: Vec<_> = lines.iter().map(|line| text_of(line).trim_end_matches('\n')).collect();
                self.set(key, lines.join("\n"));
            }
            // OpenTelemetry's attributes.
            Value::Array(pairs) => {
                for pair in pairs.iter().filter(|pair| pair["key"].is_string()) {
                    self.add(&child_key(key, text_of(&pair["key"])), &pair["value"]);
                }
            }
            Value::String(text) => self.set(key, text.trim_end().to_owned()),
            Value::Number(number) => self.set(key, number.to_string()),
            Value::Bool(_) | Value::Null => {}
        }
    }

    fn set(&mut self, key: &str, text: String) {
        if !text.is_empty() {
            self.0.insert(key.to_owned(), text);
        }
    }

    fn first(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().find_map(|key| self.0.get(*key)).map(String::as_str)
    }

    fn has_error_level(&self) -> bool {
        let is_at_least = |key, least| self.first(&[key]).and_then(|level| level.parse::<u64>().ok()) >= Some(least);
        self.first(LEVELS).is_some_and(text::is_error_level)
            || NUMBERED_LEVELS.iter().any(|(key, least)| is_at_least(key, *least))
    }

    /// Workers often log a failure that will be retried as a warning.
    fn warns_of(&self, error: Option<&str>) -> bool {
        let is_warning = |level: &str| level == "40" || level.to_lowercase().starts_with("warn");
        error.is_some() && self.first(LEVELS).is_none_or(is_warning)
    }
}

/// OpenTelemetry's wrappers around attributes and values are no part of a key.
fn child_key(parent: &str, name: &str) -> String {
    match name.to_lowercase().as_str() {
        "attributes" | "stringvalue" => parent.to_owned(),
        name if parent.is_empty() => name.to_owned(),
        name => format!("{parent}.{name}"),
    }
}

/// A stack that is logged as data, written as its language prints one.
fn structured_stack(record: &Value) -> Option<String> {
    let python: Vec<_> =
        items(&record["exception"]).filter(|error| error["frames"].is_array()).map(traceback).collect();
    if !python.is_empty() {
        let between = "\n\nThe above exception was the direct cause of the following exception:\n\n";
        return Some(Vec::from_iter(python.into_iter().rev()).join(between));
    }
    let chain = std::iter::successors(record.get("throwable"), |error| error.get("cause"));
    let java: Vec<_> = chain.filter(|error| error["stepArray"].is_array()).map(java_stack).collect();
    (!java.is_empty()).then(|| java.join("\nCaused by: "))
}

/// Of structlog's `dict_tracebacks`.
fn traceback(error: &Value) -> String {
    let mut lines = vec!["Traceback (most recent call last):".to_owned()];
    for frame in items(&error["frames"]) {
        let file = text_of(&frame["filename"]);
        lines.push(format!("  File \"{file}\", line {}, in {}", frame["lineno"], text_of(&frame["name"])));
    }
    lines.push(format!("{}: {}", text_of(&error["exc_type"]), text_of(&error["exc_value"])));
    lines.join("\n")
}

/// Of Logback's `JsonEncoder`.
fn java_stack(error: &Value) -> String {
    let mut lines = vec![format!("{}: {}", text_of(&error["className"]), text_of(&error["message"]))];
    for step in items(&error["stepArray"]) {
        let method = format!("{}.{}", text_of(&step["className"]), text_of(&step["methodName"]));
        lines.push(format!("\tat {method}({}:{})", text_of(&step["fileName"]), step["lineNumber"]));
    }
    lines.join("\n")
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
