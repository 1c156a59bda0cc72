//! Hides sensitive values in a record before anything else looks at it.

use std::borrow::Cow;

use dlqx_model::{Error, Result, json};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use crate::decode::{Field, Mapping, Record};

pub const MASK: &str = "••••";
/// Anything deeper is hidden whole.
const DEEPEST: usize = 64;
/// Shorter values are too common to be hunted down in the rest of the record.
const SHORTEST_ECHO: usize = 4;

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
        Ok(Self {
            paths: config.paths.iter().map(path).collect::<Result<_>>()?,
            fields: config.fields.iter().map(|name| letters(name)).collect(),
            patterns: config.patterns.iter().map(pattern).collect::<Result<_>>()?,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.paths.is_empty() && self.fields.is_empty() && self.patterns.is_empty()
    }

    pub fn hides_field(&self, name: &str) -> bool {
        !self.fields.is_empty() && self.fields.contains(&letters(name))
    }

    /// Text from outside any record, which only the patterns can apply to.
    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.hide_in(text, &[])
    }

    /// Every rule looks at the original text, so that one rule's match cannot break up another's.
    fn hide_in<'a>(&self, text: &'a str, echoes: &[String]) -> Cow<'a, str> {
        let matches =
            self.patterns.iter().flat_map(|pattern| pattern.find_iter(text).map(|found| (found.start(), found.end())));
        let echoes =
            echoes.iter().flat_map(|echo| text.match_indices(echo.as_str()).map(|(at, found)| (at, at + found.len())));
        let mut spans: Vec<_> = matches.chain(echoes).collect();
        if spans.is_empty() {
            return text.into();
        }
        spans.sort_unstable();
        let mut masked = String::new();
        let mut done = 0;
        for (start, end) in spans {
            if start >= done {
                masked.extend([&text[done..start], MASK]);
            }
            done = done.max(end);
        }
        (masked + &text[done..]).into()
    }

    /// The record's text with its sensitive values hidden, or nothing if it has none.
    pub fn record(&self, record: &Record) -> Option<String> {
        if self.is_empty() {
            return None;
        }
        let text = str::from_utf8(record.bytes).ok()?;
        let payload = record.json(Field::Payload);
        let dead_at = record.json(Field::DeadAt);
        let encoded = record.message_head().map_or([None; 2], |head| [head.body, head.key].map(|raw| Some(raw?.get())));
        let mut walk = Walk { masks: self, payload, dead_at, encoded, hidden: Vec::new(), echoes: Vec::new() };
        let masked = walk.value(text, None, 0, false);
        if walk.hidden.is_empty() {
            return masked;
        }
        // An error message often quotes the very value that a path or a name hides.
        walk.echoes = std::mem::take(&mut walk.hidden);
        walk.value(text, None, 0, false)
    }

    pub fn reread<'a>(masked: &'a str, mapping: &Mapping) -> Record<'a> {
        Record::parse(masked.as_bytes(), mapping).expect("masking keeps the JSON valid and the way to dead_at intact")
    }
}

struct Walk<'a> {
    masks: &'a Masks,
    /// Known by their addresses, since a mapping can put them anywhere.
    payload: &'a str,
    dead_at: &'a str,
    /// A message's body and key, in whose base64 no rule could find anything.
    encoded: [Option<&'a str>; 2],
    hidden: Vec<String>,
    echoes: Vec<String>,
}

impl Walk<'_> {
    /// `paths` holds what is left of each path rule, once inside the payload. Nothing means unchanged.
    fn value(&mut self, json: &str, paths: Option<&[&[String]]>, depth: usize, is_named: bool) -> Option<String> {
        let all_paths: Vec<_> = self.masks.paths.iter().map(Vec::as_slice).collect();
        let paths = if std::ptr::eq(json, self.payload) { Some(&all_paths[..]) } else { paths };
        let is_hidden =
            is_named || depth > DEEPEST || paths.is_some_and(|paths| paths.iter().any(|rest| rest.is_empty()));
        if std::ptr::eq(json, self.dead_at) {
            return None;
        }
        if self.encoded.iter().flatten().any(|encoded| std::ptr::eq(json, *encoded)) {
            return Some(quoted(MASK));
        }
        if is_hidden && !self.holds_the_time(json) {
            self.note_hidden(json, depth);
            return (json != "null").then(|| quoted(MASK));
        }
        if let Some(children) = json::children(json) {
            return self.container(json.trim_start().starts_with('{'), children, paths, depth, is_hidden);
        }
        let text = json::text(json);
        // A string may itself hold JSON, whose keys the rules are meant for too.
        if json.starts_with('"') && json::children(&text).is_some() {
            return self.value(&text, paths, depth + 1, false).map(|inner| quoted(&inner));
        }
        let masked = self.masks.hide_in(&text, &self.echoes);
        (masked != text).then(|| quoted(&masked))
    }

    fn container(
        &mut self,
        is_object: bool,
        children: Vec<(Cow<str>, &str)>,
        paths: Option<&[&[String]]>,
        depth: usize,
        is_hidden: bool,
    ) -> Option<String> {
        let mut is_changed = false;
        let mut members = Vec::new();
        // A header keeps its name as a value.
        let is_hidden_header =
            is_object && children.iter().any(|(key, name)| key == "name" && self.masks.hides_field(&json::text(name)));
        for (key, child) in children {
            let follows = |path: &&[String]| path.first().is_some_and(|step| *step == key || step == "*");
            let rest: Option<Vec<_>> =
                paths.map(|paths| paths.iter().copied().filter(follows).map(|path| &path[1..]).collect());
            let is_named = (is_object && self.masks.hides_field(&key))
                || (is_hidden_header && matches!(&*key, "value" | "base64"));
            let masked = self.value(child, rest.as_deref(), depth + 1, is_hidden || is_named);
            // A map may be keyed by the sensitive value itself.
            let masked_key = if is_object && !self.holds_the_time(child) { self.masks.text(&key) } else { key.clone() };
            is_changed |= masked.is_some() || masked_key != key;
            let value = masked.as_deref().unwrap_or(child);
            members.push(if is_object { format!("{}:{value}", quoted(&masked_key)) } else { value.to_owned() });
        }
        let (open, close) = if is_object { ('{', '}') } else { ('[', ']') };
        is_changed.then(|| format!("{open}{}{close}", members.join(",")))
    }

    fn holds_the_time(&self, json: &str) -> bool {
        json.as_bytes().as_ptr_range().contains(&self.dead_at.as_ptr())
    }

    fn note_hidden(&mut self, json: &str, depth: usize) {
        match json::children(json) {
            Some(_) if depth > DEEPEST => {}
            Some(children) => {
                for (_, child) in children {
                    self.note_hidden(child, depth + 1);
                }
            }
            None if matches!(json, "null" | "true" | "false") => {}
            None => {
                let text = json::text(json);
                if text.len() >= SHORTEST_ECHO {
                    self.hidden.push(text.into_owned());
                }
            }
        }
    }
}

fn letters(name: &str) -> String {
    name.to_lowercase().replace(['_', '-', ' '], "")
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}
