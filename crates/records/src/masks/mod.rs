//! Hides sensitive values in a record before anything else looks at it.

mod echoes;
mod escapes;
mod keys;
mod walk;

use std::{borrow::Cow, ops::Range};

use dlqx_model::{Error, Result, TaskField, json};
use regex::Regex;
use serde::Deserialize;

use crate::decode::Record;
use echoes::Echoes;
use keys::Keys;
use walk::Walk;

pub const MASK: &str = "••••";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MasksConfig {
    /// JSON Pointers into the payload, in which `*` stands for any key or index.
    #[serde(default)]
    pub paths: Vec<String>,
    /// Keys at any depth of the record, in any case and style.
    #[serde(default)]
    pub fields: Vec<String>,
    /// Regular expressions over every text and number.
    #[serde(default)]
    pub patterns: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Masks {
    paths: Vec<Vec<String>>,
    fields: Vec<String>,
    patterns: Vec<Regex>,
    /// The fields, as they are written inside a text.
    field_keys: Keys,
    /// The last key of each path.
    path_keys: Keys,
}

impl Masks {
    pub fn new(config: &MasksConfig) -> Result<Self> {
        let path = |path: &String| {
            json::pointer_keys(path).ok_or_else(|| {
                let hint = path.trim_start_matches("payload.").replace('.', "/");
                Error::invalid(format!(
                    "The masking path {path:?} must be a JSON Pointer into the payload: \"/{hint}\"."
                ))
            })
        };
        let pattern = |pattern: &String| match Regex::new(pattern) {
            Ok(regex) if regex.is_match("") => {
                Err(Error::invalid(format!("The masking pattern {pattern:?} matches empty text.")))
            }
            compiled => compiled.map_err(|error| Error::invalid(format!("A masking pattern is not valid: {error}"))),
        };
        let paths: Vec<Vec<String>> = config.paths.iter().map(path).collect::<Result<_>>()?;
        let fields: Vec<_> = config.fields.iter().map(|name| letters(name)).collect();
        let is_name = |key: &&String| *key != "*" && key.parse::<usize>().is_err();
        let last_keys: Vec<_> =
            paths.iter().filter_map(|path| path.iter().rfind(is_name)).map(|key| letters(key)).collect();
        Ok(Self {
            field_keys: Keys::new(&fields)?,
            path_keys: Keys::new(&last_keys)?,
            patterns: config.patterns.iter().map(pattern).collect::<Result<_>>()?,
            paths,
            fields,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty() && self.fields.is_empty() && self.patterns.is_empty()
    }

    /// Differs between any two that hide different things.
    pub fn describe(&self) -> String {
        format!("{:?}", (&self.paths, &self.fields, &self.patterns))
    }

    pub fn hides_field(&self, name: &str) -> bool {
        // A table's export flattens `user: {password}` to `user.password`.
        let is_named = |name| self.fields.contains(&letters(name));
        !self.fields.is_empty() && (is_named(name) || (name.contains('.') && name.split('.').any(is_named)))
    }

    /// Whether a name or a path hides all of it. A pattern may still hide parts of any other.
    pub fn hides(&self, field: &TaskField) -> bool {
        let keys = field.keys();
        let leads_to_it = |path: &Vec<String>| {
            path.len() <= keys.len() && path.iter().zip(keys).all(|(step, key)| step == key || step == "*")
        };
        match field {
            TaskField::Own(own) => self.hides_field(own.name()),
            TaskField::Payload(_) if self.paths.iter().any(leads_to_it) => true,
            _ => keys.iter().any(|key| self.hides_field(key)),
        }
    }

    /// Text from outside any record, which the paths cannot apply to.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.hide_in(text, &Echoes::default())
    }

    /// Every rule looks at the original text, so that one rule's match cannot break up another's.
    fn hide_in<'a>(&self, text: &'a str, echoes: &Echoes) -> Cow<'a, str> {
        let mut spans = Vec::new();
        for reading in escapes::readings(text) {
            spans.extend(self.find_in(&reading.text, echoes).into_iter().map(|span| reading.in_original(span)));
        }
        if spans.is_empty() {
            return text.into();
        }
        spans.sort_unstable_by_key(|span| span.start);
        let mut masked = String::new();
        let mut done = 0;
        for Range { start, end } in spans {
            if start >= done {
                masked.extend([&text[done..start], MASK]);
            }
            done = done.max(end);
        }
        (masked + &text[done..]).into()
    }

    fn find_in(&self, text: &str, echoes: &Echoes) -> Vec<Range<usize>> {
        let mut spans = echoes.find_in(text);
        for pattern in &self.patterns {
            spans.extend(pattern.find_iter(text).map(|found| found.range()));
        }
        spans.extend(self.field_keys.values_in(text));
        // A path's last key may be as common as `name`, so it counts only with the value that the path hides.
        let is_hidden = |value: &Range<usize>| echoes.holds(keys::first_word(&text[value.clone()]));
        spans.extend(self.path_keys.values_in(text).into_iter().filter(is_hidden));
        spans
    }

    /// The record's text with its sensitive values hidden, or nothing if it has none.
    pub fn record(&self, record: &Record) -> Option<String> {
        if self.is_empty() {
            return None;
        }
        let text = str::from_utf8(record.bytes).ok()?;
        let mut walk = Walk::new(self, record);
        let masked = walk.record(text);
        // An error message often quotes the very value that a path or a name hides.
        if walk.learn_echoes() { walk.record(text) } else { masked }
    }
}

fn letters(name: &str) -> String {
    name.to_lowercase().replace(['_', '-', ' '], "")
}
