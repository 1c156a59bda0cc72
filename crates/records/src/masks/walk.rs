//! Goes through a record's JSON, and writes anew only the parts in which something is hidden.

use std::{borrow::Cow, collections::HashSet, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use dlqx_model::json;
use regex::Regex;
use serde_json::Value;

use super::{
    Echoes, MASK, Masks, escapes,
    keys::{Keys, first_word, scalars_in},
};
use crate::{
    conventions::sidekiq,
    decode::{ENVELOPE_KEY, Field, PAYLOAD_WAS_HERE, Record},
};

/// Anything deeper is hidden whole.
const DEEPEST: usize = 64;
/// A shorter text may be valid base64 by chance.
const SHORTEST_BASE64: usize = 12;
static HAS_STRUCTURE: LazyLock<Regex> = LazyLock::new(|| {
    let starts = [
        r#"\{|[\[(]\s*[\[{"'(]|\[[^\]]*,"#, // JSON, or a language's own notation
        r"<[?!A-Za-z]",                     // XML
        r"[A-Za-z0-9_.%+\[\]-]+=[^=\s]",    // a form
        r"--\S+\r?\n",                      // YAML, or a multipart form
        r#"[aO]:\d+:[{"]"#,                 // PHP's `serialize`
    ];
    Regex::new(&format!(r"\A[\s\x{{feff}}]*(?:{})", starts.join("|"))).expect("a valid constant")
});

pub(super) struct Walk<'a> {
    masks: &'a Masks,
    /// Its fields are known by their addresses, since a mapping can put them anywhere.
    record: &'a Record<'a>,
    /// A message's body and key, and a binary payload, in whose base64 no rule could find anything.
    encoded: [Option<&'a str>; 3],
    /// What is left of a body that the payload was taken out of. A path may have been written for the whole.
    envelope: Option<&'a str>,
    hidden: HashSet<String>,
    echoes: Echoes,
}

/// What the way to a value says about it.
#[derive(Clone, Copy, Default)]
struct Place<'a> {
    depth: usize,
    /// What is left of each path rule, once inside the payload.
    paths: Option<&'a [&'a [String]]>,
    is_hidden: bool,
    /// Among the items of a hidden header, whose names and types stay.
    is_in_hidden_header: bool,
    is_base64: bool,
    /// A stack quotes source code, where what follows a key is no value.
    is_in_stack: bool,
    /// The keys of a broker's message are ours.
    is_in_message: bool,
}

impl Place<'_> {
    fn deeper(self) -> Self {
        Self { depth: self.depth + 1, is_base64: false, ..self }
    }
}

impl<'a> Walk<'a> {
    pub fn new(masks: &'a Masks, record: &'a Record<'a>) -> Self {
        let [body, key] =
            record.message_head().map_or([None; 2], |head| [head.body, head.key].map(|raw| Some(raw?.get())));
        let encoded = [body, key, record.binary_payload()];
        let envelope = record.entries.iter().rfind(|(key, _)| key == ENVELOPE_KEY).map(|(_, envelope)| *envelope);
        Self { masks, record, encoded, envelope, hidden: HashSet::new(), echoes: Echoes::default() }
    }

    /// Nothing means unchanged, here and below.
    pub fn record(&mut self, text: &str) -> Option<String> {
        self.value(text, Place::default())
    }

    /// From now on, what was hidden so far is hidden everywhere. False if nothing was.
    pub fn learn_echoes(&mut self) -> bool {
        let has_any = !self.hidden.is_empty();
        if has_any {
            self.echoes = Echoes::new(std::mem::take(&mut self.hidden));
        }
        has_any
    }

    fn is_field(&self, json: &str, field: Field) -> bool {
        std::ptr::eq(json, self.record.json(field))
    }

    fn value(&mut self, json: &str, place: Place) -> Option<String> {
        if self.is_field(json, Field::DeadAt) {
            return None;
        }
        if self.encoded.iter().flatten().any(|encoded| std::ptr::eq(json, *encoded)) {
            return Some(quoted(MASK));
        }
        let mut from_start: Vec<_>;
        let mut place = place;
        let is_payload = self.is_field(json, Field::Payload);
        if is_payload || self.envelope.is_some_and(|envelope| std::ptr::eq(envelope, json)) {
            from_start = self.masks.paths.iter().map(Vec::as_slice).collect();
            if let Some(envelope) = self.envelope.filter(|_| is_payload) {
                from_start.extend(self.masks.paths.iter().filter_map(|path| rest_in_payload(envelope, path)));
                place.is_hidden |= self.hides_way_to_payload(envelope);
            }
            place.paths = Some(&from_start);
        }
        place.is_in_stack |= self.is_field(json, Field::Stack);
        place.is_in_message |= self.is_field(json, Field::Message);
        place.is_hidden |=
            place.depth > DEEPEST || place.paths.is_some_and(|paths| paths.iter().any(|rest| rest.is_empty()));
        // What holds a field keeps its shape, by which the field is found again.
        if place.is_hidden && (place.depth > DEEPEST || !self.record.has_field_inside(json)) {
            self.note_hidden(json, place.depth);
            return (json != "null").then(|| quoted(MASK));
        }
        match json::children(json) {
            Some(children) => self.container(json.trim_start().starts_with('{'), children, place),
            None if self.is_field(json, Field::Stack) && sidekiq::is_deflated(json) => self.backtrace(json, place),
            None => self.leaf(json, place),
        }
    }

    fn hides_way_to_payload(&self, envelope: &str) -> bool {
        let mut on_the_way =
            json::children(envelope).into_iter().flatten().filter(|(_, child)| child.contains(PAYLOAD_WAS_HERE));
        on_the_way.any(|(key, child)| self.masks.hides_field(&key) || self.hides_way_to_payload(child))
    }

    /// The headers of an envelope are shown a second time as the message's, where no path leads.
    fn hides_header(&self, name: &str, place: Place) -> bool {
        let ends_a_path = || self.masks.paths.iter().any(|path| path.last().is_some_and(|last| last == name));
        self.masks.hides_field(name) || (place.is_in_message && self.envelope.is_some() && ends_a_path())
    }

    fn container(&mut self, is_object: bool, children: Vec<(Cow<str>, &str)>, place: Place) -> Option<String> {
        // A header keeps its name as a value: `{"name": …, "value": …}`, or names and values in turn.
        let is_hidden_name =
            |walk: &Self, json: &str| json.starts_with('"') && walk.hides_header(&json::text(json), place);
        let may_be_pairs = !is_object && children.len().is_multiple_of(2);
        let is_name = |key: &str| key.eq_ignore_ascii_case("name") || key.eq_ignore_ascii_case("key");
        let is_hidden_header =
            place.is_in_hidden_header || children.iter().any(|(key, name)| is_name(key) && is_hidden_name(self, name));

        let mut is_changed = false;
        let mut members = Vec::new();
        let mut follows_hidden_name = false;
        for (index, (key, child)) in children.into_iter().enumerate() {
            let follows = |path: &&[String]| path.first().is_some_and(|step| *step == key || step == "*");
            let rest: Option<Vec<_>> =
                place.paths.map(|paths| paths.iter().copied().filter(follows).map(|path| &path[1..]).collect());
            let is_named = (is_object && self.masks.hides_field(&key))
                || (is_hidden_header && (key.eq_ignore_ascii_case("value") || key == "base64"))
                || follows_hidden_name;
            follows_hidden_name = may_be_pairs && index.is_multiple_of(2) && is_hidden_name(self, child);
            let inner = Place {
                paths: rest.as_deref(),
                is_hidden: place.is_hidden || is_named,
                is_in_hidden_header: is_hidden_header && (!is_object || key == "items"),
                is_base64: key == "base64",
                ..place.deeper()
            };
            let masked = self.value(child, inner);
            is_changed |= masked.is_some();
            let value = masked.as_deref().unwrap_or(child);
            if is_object {
                let shown_key = self.key(&key, child, place);
                is_changed |= shown_key != key;
                members.push(format!("{}:{value}", quoted(&shown_key)));
            } else {
                members.push(value.to_owned());
            }
        }
        let (open, close) = if is_object { ('{', '}') } else { ('[', ']') };
        is_changed.then(|| format!("{open}{}{close}", members.join(",")))
    }

    /// A map may be keyed by the sensitive value itself.
    fn key<'k>(&self, key: &'k str, child: &str, place: Place) -> Cow<'k, str> {
        let is_users = place.paths.is_some() || (place.depth > 0 && !place.is_in_message);
        if self.is_field(child, Field::DeadAt) || self.record.has_field_inside(child) {
            key.into()
        } else if is_users && self.echoes.holds_distinctive(key) && !self.masks.hides_field(key) {
            MASK.into()
        } else {
            self.masks.text(key)
        }
    }

    fn leaf(&mut self, json: &str, place: Place) -> Option<String> {
        let text = json::text(json);

        if json.starts_with('"') {
            // A string may itself hold JSON, whose keys the rules are meant for too.
            if json::children(&text).is_some() || is_json_string(&text) {
                return self.value(&text, place.deeper()).map(|inner| quoted(&inner));
            }
            if self.hides_in_base64(&text, place) {
                return Some(quoted(MASK));
            }
            if !place.is_in_stack {
                self.note_values_under(&self.masks.field_keys, &text);
            }
            let has_rules = place.paths.is_some_and(|paths| !paths.is_empty() || !self.masks.fields.is_empty());
            if has_rules && HAS_STRUCTURE.is_match(&text) {
                // The rules name places in a structure that cannot be parsed, so any part of it may be meant.
                self.note_values_under(&self.masks.path_keys, &text);
                return Some(quoted(MASK));
            }
        }
        let masked = self.masks.hide_in(&text, &self.echoes);
        (masked != text).then(|| quoted(&masked))
    }

    fn hides_in_base64(&mut self, text: &str, place: Place) -> bool {
        if !place.is_base64 && (text.len() < SHORTEST_BASE64 || text.contains(' ')) {
            return false;
        }
        let Ok(bytes) = BASE64_STANDARD.decode(text.replace(['\r', '\n'], "")) else { return false };
        (place.is_base64 || str::from_utf8(&bytes).is_ok())
            && self.value(&quoted(&String::from_utf8_lossy(&bytes)), place.deeper()).is_some()
    }

    /// It stays inflated if anything in it is hidden.
    fn backtrace(&mut self, json: &str, place: Place) -> Option<String> {
        match sidekiq::inflate_backtrace(&json::text(json)) {
            Some(lines) if json::children(&lines).is_some() => self.value(&lines, place.deeper()),
            _ => Some(quoted(MASK)),
        }
    }

    fn note_values_under(&mut self, keys: &Keys, text: &str) {
        for reading in escapes::readings(text) {
            for value in keys.values_in(&reading.text) {
                let value = &reading.text[value];
                self.hidden.extend([value, first_word(value)].into_iter().chain(scalars_in(value)).map(Into::into));
            }
        }
    }

    fn note_hidden(&mut self, json: &str, depth: usize) {
        let text = json::text(json);
        match json::children(&text) {
            Some(_) if depth > DEEPEST => {}
            Some(children) => {
                for (_, child) in children {
                    self.note_hidden(child, depth + 1);
                }
            }
            None if matches!(json, "null" | "true" | "false") => {}
            None => self.hidden.extend([text.to_string(), text.trim().to_owned()]),
        }
    }
}

/// What is left of a path once it has led through the envelope to where the payload was.
fn rest_in_payload<'p>(envelope: &str, path: &'p [String]) -> Option<&'p [String]> {
    let Some((step, rest)) = path.split_first().filter(|_| envelope != PAYLOAD_WAS_HERE) else {
        return envelope.contains(PAYLOAD_WAS_HERE).then_some(path);
    };
    let mut children = json::children(envelope)?.into_iter().filter(|(key, _)| key == step || step == "*");
    children.find_map(|(_, child)| rest_in_payload(child, rest))
}

fn is_json_string(text: &str) -> bool {
    text.starts_with('"') && serde_json::from_str::<String>(text).is_ok()
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}
