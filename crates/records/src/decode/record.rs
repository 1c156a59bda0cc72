//! One record, with every field still the JSON text that was stored.

use std::borrow::Cow;

use dlqx_model::{
    Broker, TaskRecord, Time,
    json::{self, Entries},
};
use serde::Deserialize;
use serde_json::value::RawValue;
use xxhash_rust::xxh64::xxh64;

use super::{
    Field, FieldSet, Mapping, PayloadEncoding,
    mapping::{Located, Reading},
    pointer::{self, Entry},
    suggestion, table, time,
};
use crate::{
    TimeBasis,
    conventions::{self, sidekiq},
    failure,
};

const DEEPEST: usize = 500;
/// How often JSON may have been quoted inside JSON.
const MOST_QUOTINGS: usize = 4;

pub struct Record<'a> {
    pub bytes: &'a [u8],
    pub dead_at: Time,
    pub(super) located: Located<'a>,
    pub(crate) entries: Vec<Entry<'a>>,
}

/// The little of a record's `message` that every scan needs.
#[derive(Deserialize)]
pub struct MessageHead<'a> {
    /// Only there to tell a broker's message from any other key of that name.
    #[serde(rename = "broker")]
    _broker: Broker,
    #[serde(borrow, default)]
    pub identity: Cow<'a, str>,
    pub body: Option<&'a RawValue>,
    pub key: Option<&'a RawValue>,
    #[serde(default)]
    pub moved: bool,
}

impl<'a> Record<'a> {
    /// A store writes this key, with the cause, in the place of a task that it cannot make a record of.
    pub const UNREADABLE: &'static str = "dlqx_unreadable";

    /// Fails with the cause when the object is not a dead task.
    pub fn new(bytes: &'a [u8], Entries(entries): Entries<'a>, mapping: &Mapping) -> Result<Self, String> {
        if !mapping.holds_messages && entries.iter().any(|(_, json)| is_too_deep(json)) {
            return Err(format!("It is nested deeper than the limit of {DEEPEST} levels."));
        }
        let located = mapping.locate(bytes, &entries, Reading::default());
        let mut record = Self { bytes, dead_at: Time::default(), located, entries };
        record.dead_at = match record.unquoted(mapping) {
            Some(text) => record.reread(&text, mapping).check(mapping)?,
            None => record.check(mapping)?,
        };
        Ok(record)
    }

    /// Returns its time of death, or why it is no dead task.
    #[inline]
    fn check(&self, mapping: &Mapping) -> Result<Time, String> {
        if self.encoding(mapping) == PayloadEncoding::Base64 && self.body(mapping).is_none() {
            return Err("Its payload should be base64, and is not. Check `payload_encoding`.".to_owned());
        }
        if self.is_dumped_letter() && mapping.keys(Field::Payload).is_some() {
            let cause = "It is a broker's message, whose body is sent whole, so `fields.payload` cannot apply.";
            return Err(format!("{cause} Remove that, or map `dead_at` too and have it read as a plain record."));
        }
        if table::is_row(&self.entries) && table::bytea(&self.text(Field::Payload)).is_some() {
            return Err("Its payload is binary. Export that column in base64, and set `payload_encoding`.".to_owned());
        }
        let shape = self.located.reading.shape;
        if let Some(state) = shape.and_then(|_| conventions::live_state(&self.entries)) {
            return Err(format!("It is not dead: its state is {state}."));
        }
        if let Some(written) = self.written(Field::DeadAt) {
            return time::from_json(written).ok_or_else(|| time::explain(written));
        }
        if let Some(time) = shape.and_then(|shape| shape.time_of_death(self, mapping)) {
            return Ok(time);
        }
        if let Some((_, cause)) = self.entries.iter().find(|(key, _)| key == Self::UNREADABLE) {
            return Err(json::text(cause).into_owned());
        }
        Err(match mapping.describe(Field::DeadAt) {
            Some(places) => suggestion::for_wrong_place(&self.entries, &places),
            None if let Some(advice) = shape.and_then(|shape| shape.without_time) => advice.to_owned(),
            None => suggestion::for_unmapped(&self.entries, &self.located.values),
        })
    }

    /// Reads the text of exactly one record.
    pub fn parse(bytes: &'a [u8], mapping: &Mapping) -> Option<Self> {
        Self::new(bytes, Entries(json::children(str::from_utf8(bytes).ok()?)?), mapping).ok()
    }

    /// Reads this record's masked text. Whatever that has changed, the time of death stays.
    pub fn reread<'b>(&self, text: &'b str, mapping: &Mapping) -> Record<'b> {
        self.reread_as(text, self.located.reading, mapping)
    }

    pub(super) fn reread_as<'b>(&self, text: &'b str, reading: Reading, mapping: &Mapping) -> Record<'b> {
        let entries = json::children(text).unwrap_or_default();
        let located = mapping.locate(text.as_bytes(), &entries, reading);
        Record { bytes: text.as_bytes(), dead_at: self.dead_at, located, entries }
    }

    /// Its text with the JSON in place of each string that a pointer leads into. Nothing if there is none.
    #[inline]
    pub(super) fn unquoted(&self, mapping: &Mapping) -> Option<String> {
        let mut text = self.unquoted_once()?;
        for _ in 1..MOST_QUOTINGS {
            let Some(deeper) = self.reread(&text, mapping).unquoted_once() else { break };
            text = deeper;
        }
        Some(text)
    }

    #[inline]
    fn unquoted_once(&self) -> Option<String> {
        if self.located.quoted.is_empty() {
            return None;
        }
        let contents: Vec<_> = self.located.quoted.iter().map(|string| (*string, json::text(string))).collect();
        Some(pointer::spliced(str::from_utf8(self.bytes).ok()?, &contents))
    }

    /// The same record but for these values, which are JSON text.
    pub fn with<const N: usize>(&self, dead_at: Time, changes: [(Field, &'a str); N]) -> Self {
        let mut located = self.located.clone();
        for (field, json) in changes {
            located.values[field as usize] = Some(json);
        }
        Self { bytes: self.bytes, dead_at, located, entries: Vec::new() }
    }

    /// SQL can work it out too.
    #[inline]
    pub fn digest(&self) -> u64 {
        xxh64(self.bytes, 0)
    }

    #[inline]
    pub(super) fn written(&self, field: Field) -> Option<&'a str> {
        self.located.values[field as usize]
    }

    /// Those of the mapping's fields that it has.
    pub fn matched(&self) -> FieldSet {
        self.located.matched
    }

    /// Empty when the field is missing or null.
    #[inline]
    pub fn json(&self, field: Field) -> &'a str {
        self.written(field).filter(|json| *json != "null").unwrap_or_default()
    }

    #[inline]
    pub fn text(&self, field: Field) -> Cow<'a, str> {
        json::text(self.json(field))
    }

    /// Whether `json` is an object or an array of this record, with one of the fields somewhere in it.
    pub(crate) fn has_field_inside(&self, json: &str) -> bool {
        let Some(inside) = json.strip_prefix(['{', '[']) else { return false };
        self.located.values.iter().flatten().any(|field| inside.as_bytes().as_ptr_range().contains(&field.as_ptr()))
    }

    /// Its payload, if that is the base64 of something other than text.
    pub(crate) fn binary_payload(&self) -> Option<&'a str> {
        self.written(Field::Payload).filter(|_| self.located.reading.has_binary_payload)
    }

    /// Whether `dead_at` only stands in for a time of death, which may have been much later.
    pub fn is_time_guessed(&self) -> bool {
        let basis = self.json(Field::DeadAtBasis);
        !basis.is_empty() && !serde_json::from_str(basis).is_ok_and(TimeBasis::is_close_to_death)
    }

    /// Whether it has a shape that is written by dumping dead tasks, and not by their dying.
    pub fn is_from_dump(&self) -> bool {
        self.located.reading.shape.is_some_and(|shape| shape.is_dump)
            || table::is_row(&self.entries)
            || conventions::is_from_dump(&self.entries)
    }

    pub fn message_head(&self) -> Option<MessageHead<'a>> {
        let json = self.json(Field::Message);
        if json.starts_with('{') { serde_json::from_str(json).ok() } else { None }
    }

    #[inline]
    pub fn attempts(&self) -> Option<u64> {
        // pandas writes a column of integers that has a gap as floats.
        let text = self.text(Field::Attempts);
        text.strip_suffix(".0").filter(|_| table::is_row(&self.entries)).unwrap_or(&text).parse().ok()
    }

    pub fn enqueued_at(&self) -> Option<Time> {
        time::from_json(self.written(Field::EnqueuedAt)?)
    }

    /// The record's text with another payload, written as the stored one is: as JSON, or as a string of it.
    pub fn with_payload(&self, payload: &str) -> Option<Vec<u8>> {
        let written = self.written(Field::Payload)?;
        let start = written.as_ptr().addr() - self.bytes.as_ptr().addr();
        let payload = if self.payload() == written { payload.into() } else { serde_json::to_string(payload).ok()? };
        Some([&self.bytes[..start], payload.as_bytes(), &self.bytes[start + written.len()..]].concat())
    }

    /// A string, or an array of frames, which Sidekiq deflates.
    pub fn stack(&self) -> Cow<'a, str> {
        self.stack_by(failure::printed_stack)
    }

    /// With each item of an array on a line, as it is written.
    pub fn stack_as_stored(&self) -> Cow<'a, str> {
        self.stack_by(|written| {
            let Some(items) = json::children(written) else { return json::text(written) };
            let lines = items.iter().map(|(_, line)| json::text(line).trim_end_matches('\n').to_owned());
            Vec::from_iter(lines).join("\n").into()
        })
    }

    fn stack_by(&self, print: fn(&str) -> Cow<'_, str>) -> Cow<'a, str> {
        let inflated =
            self.has_deflated_stack().then(|| sidekiq::inflate_backtrace(&self.text(Field::Stack))).flatten();
        match inflated {
            Some(lines) if json::children(&lines).is_some() => print(&lines).into_owned().into(),
            _ => print(self.json(Field::Stack)),
        }
    }

    pub fn has_deflated_stack(&self) -> bool {
        sidekiq::is_deflated(self.json(Field::Stack))
    }

    /// Empty when there is none. A string that holds a JSON object or array stands for that JSON.
    pub fn payload(&self) -> Cow<'a, str> {
        let written = self.written(Field::Payload).unwrap_or_default();
        let inner = written.starts_with('"').then(|| json::text(written));
        inner.filter(|inner| json::children(inner).is_some()).unwrap_or(written.into())
    }

    #[inline]
    pub(super) fn encoding(&self, mapping: &Mapping) -> PayloadEncoding {
        let of_shape = || self.located.reading.shape?.payload_encoding;
        let of_table = || table::is_row(&self.entries).then_some(PayloadEncoding::Text);
        mapping.payload_encoding.or_else(of_shape).or_else(of_table).unwrap_or(PayloadEncoding::Json)
    }

    /// The bytes that its payload stands for.
    pub(crate) fn body(&self, mapping: &Mapping) -> Option<Vec<u8>> {
        self.encoding(mapping).body(self.written(Field::Payload).unwrap_or_default())
    }

    pub fn to_task_record(&self) -> TaskRecord {
        let attempts = self.attempts();
        let enqueued_at = self.enqueued_at();
        // A value that did not parse is still shown, as stored.
        let mut shown = self.located.values;
        shown[Field::Attempts as usize].take_if(|_| attempts.is_none());
        shown[Field::EnqueuedAt as usize].take_if(|_| enqueued_at.is_none());
        shown[Field::Cell as usize..].fill(None);
        let is_shown = |json: &str| shown.iter().flatten().any(|field| std::ptr::eq(*field, json));
        let other_fields = self.entries.iter().filter(|(_, json)| !is_shown(json));
        let payload = self.payload();
        TaskRecord {
            task_group: self.text(Field::TaskGroup).into(),
            actor: self.text(Field::Actor).into(),
            message_group_id: self.text(Field::MessageGroupId).into(),
            attempts,
            enqueued_at,
            payload: (!payload.is_empty()).then(|| payload.into_owned()),
            error_message: self.text(Field::ErrorMessage).into(),
            stack: self.stack().into(),
            other_fields: other_fields.map(|(key, json)| (key.to_string(), json.to_string())).collect(),
            text: String::from_utf8_lossy(self.bytes).into(),
            masked: false,
        }
    }
}

/// Of valid JSON.
fn is_too_deep(json: &str) -> bool {
    let mut depth = 0;
    json.len() > 2 * DEEPEST
        && !json.starts_with('"')
        && json::outside_strings(json.as_bytes()).any(|(_, byte)| {
            match byte {
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                _ => {}
            }
            depth > DEEPEST
        })
}
