//! Finds the arrays of records inside a value that only wraps them, such as `{"Messages":[…]}`.
//!
//! It reads no more than the way to each array, so a wrapper may be of any size, and a broken item costs only itself.

use std::borrow::Cow;

use dlqx_model::json;
use serde::de::IgnoredAny;

use super::{Field, pointer::Entry};

/// How deep an array is looked for, unless `records` names it.
const DEEPEST: usize = 4;
/// An object with one of these is a task, and what lies under one belongs to a task.
const FIELDS_OF_A_TASK: [Field; 6] =
    [Field::DeadAt, Field::Event, Field::Payload, Field::ErrorType, Field::ErrorMessage, Field::Stack];
/// Of SQS, Lambda and Data Prepper.
const USUAL_KEYS: [&str; 3] = ["Messages", "Records", "dlqObjects"];

pub(super) enum Wanted<'a> {
    At(&'a [String]),
    /// Any array of objects that passes this test, which is given the offset of its first item.
    Any(&'a dyn Fn(usize) -> bool),
    Nothing,
}

pub(super) enum Step {
    /// `items` is just after the bracket. `depth` counts the containers around the array.
    Array {
        items: usize,
        depth: usize,
    },
    /// The wrapper ends before this offset.
    End(usize),
    /// The text ends first.
    CutOff,
    NoWrapper,
}

/// What is being read inside one open container.
enum Position<'a> {
    Key(Cow<'a, str>),
    Index(usize),
    /// It was opened before the scan began.
    Unknown,
}

pub(super) fn is_task_key(key: &str) -> bool {
    Field::spelt(key).is_some_and(|field| FIELDS_OF_A_TASK.contains(&field))
}

pub(super) fn is_empty_wrapper(entries: &[Entry]) -> bool {
    let is_empty_array =
        |json: &str| json.starts_with('[') && json::children(json).is_some_and(|items| items.is_empty());
    entries.iter().any(|(key, json)| (entries.len() == 1 || USUAL_KEYS.contains(&&**key)) && is_empty_array(json))
}

/// The first array of the value that starts at `start`.
pub(super) fn enter(text: &[u8], start: usize, wanted: &Wanted) -> Step {
    match scan(text, start, 0, wanted) {
        Step::Array { items, .. } if !is_start_of_json(&text[start..items]) => Step::NoWrapper,
        step => step,
    }
}

fn is_start_of_json(text: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(text).is_err_and(|error| error.is_eof())
}

/// Goes on from `from`, where `depth` containers are open, to the next array or the wrapper's end.
pub(super) fn scan(text: &[u8], from: usize, depth: usize, wanted: &Wanted) -> Step {
    let mut path = Vec::from_iter((0..depth).map(|_| Position::Unknown));
    let mut last_string = from;
    let mut previous = b':';
    for (offset, byte) in json::outside_strings(&text[from..]).filter(|(_, byte)| !byte.is_ascii_whitespace()) {
        let at = from + offset;
        if matches!(byte, b'{' | b'[') && !matches!(previous, b':' | b',' | b'[') {
            // The next record, after one that was cut off.
            return Step::NoWrapper;
        }
        if byte == b'[' && wanted.is_at(&path, text, at) {
            return Step::Array { items: at + 1, depth: path.len() };
        }
        match (byte, path.last_mut()) {
            (b'[', _) => path.push(Position::Index(0)),
            (b'{', _) => path.push(Position::Unknown),
            (b'}' | b']', _) => _ = path.pop(),
            (b'"', _) => last_string = at,
            (b',', Some(Position::Index(index))) => *index += 1,
            (b':', Some(position)) => {
                let key = json::text(str::from_utf8(text[last_string..at].trim_ascii()).unwrap_or_default());
                if depth == 0 && matches!(wanted, Wanted::Any(_)) && is_task_key(&key) {
                    return Step::NoWrapper;
                }
                *position = Position::Key(key);
            }
            _ => {}
        }
        if path.is_empty() {
            return Step::End(at + 1);
        }
        previous = byte;
    }
    Step::CutOff
}

impl Wanted<'_> {
    fn is_at(&self, path: &[Position], text: &[u8], bracket: usize) -> bool {
        match self {
            Self::At(keys) => {
                let agrees = |(position, key): (&Position, &String)| match position {
                    Position::Key(own) => own == key,
                    Position::Index(index) => key.parse() == Ok(*index),
                    Position::Unknown => false,
                };
                path.len() == keys.len() && path.iter().zip(*keys).all(agrees)
            }
            Self::Any(has_record) => {
                let items = text[bracket + 1..].trim_ascii_start();
                let is_in_task = path.iter().any(|position| matches!(position, Position::Key(key) if is_task_key(key)));
                (1..=DEEPEST).contains(&path.len())
                    && !is_in_task
                    && items.starts_with(b"{")
                    && has_record(text.len() - items.len())
            }
            Self::Nothing => false,
        }
    }
}
