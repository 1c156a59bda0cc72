//! An error in the forms in which frameworks store one: printed, as an object, as JSON text or as a list of attempts.

mod frames;
mod printed;

use std::borrow::Cow;

use dlqx_model::{Attempt, Time, format::shortened, json};
use serde::Serialize;

use crate::decode::{
    pointer::{Entry, find},
    time,
};
pub(crate) use frames::printed_stack;

const LONGEST_EARLIER_ERROR: usize = 300;
/// Of causes, and of the objects and strings around an error.
const DEEPEST: usize = 16;

const TYPE_KEYS: &[&str] = &[
    "/type",
    "/name",
    "/class",
    "/error_type",
    "/error_class",
    "/exception_class",
    "/exception_type",
    "/class_name",
    "/exc_type",
];
const MESSAGE_KEYS: &[&str] = &["/message", "/error_message", "/exception_message", "/exc_message", "/msg"];
/// They count only in an object that has no message and no inner error.
const OTHER_WORDS_KEYS: &[&str] =
    &["/reason", "/detail", "/details", "/description", "/error_description", "/title", "/string"];
const STACK_KEYS: &[&str] = &[
    "/stack",
    "/stack_trace",
    "/backtrace",
    "/traceback",
    "/trace_as_string",
    "/trace",
    "/stack_trace_string",
    "/exception_details",
    "/frames",
];
const CAUSE_KEYS: &[&str] = &["/cause", "/caused_by", "/inner_exception", "/previous", "/causes/0"];
/// Under which an attempt keeps its error.
const INNER_KEYS: &[&str] = &["/error", "/exception", "/value", "/values/-"];
const TIME_KEYS: &[&str] = &["/at", "/failed_at", "/time", "/timestamp"];

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Failure {
    pub error_type: String,
    #[serde(rename = "error_message")]
    pub message: String,
    pub stack: String,
}

/// The failures of one task.
#[derive(Default)]
pub(crate) struct Failures<'a> {
    pub last: Failure,
    /// Oldest first.
    pub earlier: Vec<(Failure, Option<Time>)>,
    /// The JSON text that they were read from.
    pub source: &'a str,
}

impl<'a> Failures<'a> {
    /// Nothing if the JSON text holds no error.
    pub fn read(source: &'a str) -> Option<Self> {
        let text = json::text(source);
        let list = as_json_array(&text);
        let Some(attempts) = list.as_deref().and_then(json::children) else {
            return Some(Self { last: Failure::read(source, 0)?, earlier: Vec::new(), source });
        };
        let time_of = |attempt: &str| time::from_json(first_of(&json::children(&json::text(attempt))?, TIME_KEYS)?);
        let read = attempts.iter().filter_map(|(_, attempt)| Some((Failure::read(attempt, 0)?, time_of(attempt))));
        let mut earlier = Vec::from_iter(read);
        if earlier.iter().all(|(_, at)| at.is_some()) {
            earlier.sort_by_key(|(_, at)| *at);
        }
        Some(Self { last: earlier.pop()?.0, earlier, source })
    }

    pub fn is_from(&self, json: &str) -> bool {
        std::ptr::eq(self.source, json)
    }
}

impl Failure {
    pub fn as_attempt(&self, at: Option<Time>) -> Attempt {
        Attempt { at, error: shortened(&self.heading(), LONGEST_EARLIER_ERROR) }
    }

    fn heading(&self) -> String {
        let parts = [self.error_type.as_str(), self.message.lines().next().unwrap_or_default()];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(": ")
    }

    /// `written` is the JSON text of one error.
    pub(crate) fn read(written: &str, depth: usize) -> Option<Self> {
        let text = json::text(written);
        let failure = match json::children(&text) {
            _ if depth > DEEPEST => return None,
            Some(entries) if text.trim_start().starts_with('{') => Self::of_object(&entries, depth)?,
            _ if written.starts_with('"') => Self::printed(&text),
            _ => return None,
        };
        (failure != Self::default()).then_some(failure)
    }

    fn of_object(entries: &[Entry], depth: usize) -> Option<Self> {
        let text_at =
            |keys: &[&str]| first_of(entries, keys).map(|json| json::text(json).into_owned()).unwrap_or_default();
        let stack = first_of(entries, STACK_KEYS).map(|stack| printed_stack(stack).into_owned()).unwrap_or_default();
        let mut failure = Self { error_type: text_at(TYPE_KEYS), message: text_at(MESSAGE_KEYS), stack };
        if failure.message.is_empty()
            && let Some(inner) = first_of(entries, INNER_KEYS).and_then(|inner| Self::read(inner, depth + 1))
        {
            let or = |inner: String, own| if inner.is_empty() { own } else { inner };
            let error_type = or(inner.error_type, failure.error_type);
            failure = Self { error_type, message: inner.message, stack: or(inner.stack, failure.stack) };
        }
        if failure.message.is_empty() {
            failure.message = text_at(OTHER_WORDS_KEYS);
        }
        let prints_causes = ["Caused by", "[cause]", " ---> "].iter().any(|words| failure.stack.contains(words));
        let cause = first_of(entries, CAUSE_KEYS).filter(|_| !prints_causes);
        if let Some(cause) = cause.and_then(|cause| Self::read(cause, depth + 1)) {
            let heading = cause.heading();
            let frames = cause.stack.strip_prefix(&heading).unwrap_or(&cause.stack).trim_start_matches('\n');
            let parts = [failure.stack.trim_end(), &format!("Caused by: {heading}"), frames];
            failure.stack = Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n");
        }
        Some(failure)
    }
}

/// Of a list that is written as JSON, or as PostgreSQL writes an array of texts.
fn as_json_array(text: &str) -> Option<Cow<'_, str>> {
    if text.trim_start().starts_with('[') {
        return Some(text.into());
    }
    let array = format!("[\"{}]", text.strip_prefix("{\"")?.strip_suffix('}')?);
    serde_json::from_str::<Vec<String>>(&array).is_ok().then_some(array.into())
}

fn first_of<'a>(entries: &[Entry<'a>], pointers: &[&str]) -> Option<&'a str> {
    pointers.iter().find_map(|pointer| find(entries, pointer))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(json: &str) -> [String; 3] {
        let Failure { error_type, message, stack } = Failures::read(json).unwrap().last;
        [error_type, message, stack]
    }

    #[test]
    fn an_error_reads_alike_as_an_object_as_json_text_and_as_the_last_attempt() {
        let object = r#"{"class":"KeyError","message":"no sku","backtrace":["a.rb:1:in 'run'"]}"#;
        let as_text = serde_json::Value::from(object).to_string();
        let attempts = format!(r#"[{{"at":1796119200,"error":"Timeout: slow"}},{{"error":{as_text}}}]"#);
        for json in [object, &as_text, &attempts] {
            assert_eq!(read(json), ["KeyError", "no sku", "a.rb:1:in 'run'"], "{json}");
        }
        let (failure, at) = &Failures::read(&attempts).unwrap().earlier[0];
        assert_eq!((failure.heading().as_str(), at.unwrap().timestamp()), ("Timeout: slow", 1_796_119_200));
    }

    #[test]
    fn the_last_attempt_is_the_latest_that_has_an_error() {
        for attempts in [
            r#"[{"at":1796119300,"error":"late"},{"at":1796119200,"error":"early"}]"#,
            r#"[{"error":"early"},{"error":"late"},{"error":null}]"#,
            r#""{\"{\\\"error\\\":\\\"early\\\"}\",\"{\\\"error\\\":\\\"late\\\"}\"}""#,
        ] {
            assert_eq!(read(attempts)[1], "late", "{attempts}");
        }
    }

    #[test]
    fn the_errors_of_services_keep_their_words() {
        for json in [r#"{"code":14,"details":"no"}"#, r#"{"type":"x","reason":"no"}"#, r#"{"values":[{"value":"no"}]}"#]
        {
            assert_eq!(read(json)[1], "no", "{json}");
        }
    }

    #[test]
    fn frames_inside_frames_cannot_exhaust_the_stack() {
        let nested = format!("{}[]{}", r#"{"frames":"#.repeat(20_000), "}".repeat(20_000));
        assert_eq!(read(&format!(r#"{{"message":"x","stack":{nested}}}"#))[1], "x");
    }

    #[test]
    fn causes_are_printed_below_their_error() {
        let json = r#"{"name":"A","message":"a","cause":{"name":"B","message":"b","stack":"B: b\n    at f (x.js:1:1)","cause":"c"}}"#;
        assert_eq!(read(json)[2], "Caused by: B: b\n    at f (x.js:1:1)\nCaused by: c");
    }

    #[test]
    fn json_without_an_error_is_none() {
        assert!(["[]", "{}", "7", r#"{"status":500}"#, r#""""#].iter().all(|json| Failures::read(json).is_none()));
    }
}
