//! One record, with every field still the JSON text that was stored.

use std::borrow::Cow;

use dlqx_model::{
    Broker, TaskRecord, Time,
    format::shortened,
    json::{self, Entries},
};
use serde::Deserialize;
use serde_json::value::RawValue;
use xxhash_rust::xxh64::xxh64;

use super::{Field, Mapping, Values, suggestion, time};
use crate::{
    TimeBasis,
    conventions::{self, sidekiq},
};

const DEEPEST: usize = 500;

pub struct Record<'a> {
    pub bytes: &'a [u8],
    pub dead_at: Time,
    values: Values<'a>,
    pub(super) entries: Vec<(Cow<'a, str>, &'a str)>,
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
        let values = mapping.values(bytes, &entries);
        let Some(written) = values[Field::DeadAt as usize] else {
            if let Some((_, cause)) = entries.iter().find(|(key, _)| key == Self::UNREADABLE) {
                return Err(json::text(cause).into_owned());
            }
            if let Some(pointer) = mapping.pointer(Field::DeadAt) {
                return Err(format!(
                    "It has nothing at {pointer}, where `fields.dead_at` says that its time of death is."
                ));
            }
            return Err(suggestion::for_unmapped(&entries, &values));
        };
        let dead_at = time::parse(&json::text(written)).ok_or_else(|| {
            format!("Its dead_at, {}, is not a time. Write it as 2026-12-01T10:05:00Z.", shortened(written, 60))
        })?;
        Ok(Self { bytes, dead_at, values, entries })
    }

    /// Reads the text of exactly one record.
    pub fn parse(bytes: &'a [u8], mapping: &Mapping) -> Option<Self> {
        Self::new(bytes, serde_json::from_slice(bytes).ok()?, mapping).ok()
    }

    /// Reads this record's masked or supplemented text. Whatever that has changed, the time of death stays.
    pub fn reread<'b>(&self, text: &'b str, mapping: &Mapping) -> Record<'b> {
        let entries = serde_json::from_str(text).map(|Entries(entries)| entries).unwrap_or_default();
        Record {
            bytes: text.as_bytes(),
            dead_at: self.dead_at,
            values: mapping.values(text.as_bytes(), &entries),
            entries,
        }
    }

    /// The same record but for these values, which are JSON text.
    pub fn with<const N: usize>(&self, dead_at: Time, changes: [(Field, &'a str); N]) -> Self {
        let mut values = self.values;
        for (field, json) in changes {
            values[field as usize] = Some(json);
        }
        Self { bytes: self.bytes, dead_at, values, entries: Vec::new() }
    }

    /// SQL can work it out too.
    #[inline]
    pub fn digest(&self) -> u64 {
        xxh64(self.bytes, 0)
    }

    /// Empty when the field is missing or null.
    #[inline]
    pub fn json(&self, field: Field) -> &'a str {
        self.values[field as usize].filter(|json| *json != "null").unwrap_or_default()
    }

    #[inline]
    pub fn text(&self, field: Field) -> Cow<'a, str> {
        json::text(self.json(field))
    }

    /// Whether `json` is an object or an array of this record, with one of the fields somewhere in it.
    pub(crate) fn has_field_inside(&self, json: &str) -> bool {
        let Some(inside) = json.strip_prefix(['{', '[']) else { return false };
        self.values.iter().flatten().any(|field| inside.as_bytes().as_ptr_range().contains(&field.as_ptr()))
    }

    /// Whether `dead_at` only stands in for a time of death, which may have been much later.
    pub fn is_time_guessed(&self) -> bool {
        let basis = self.json(Field::DeadAtBasis);
        !basis.is_empty() && !serde_json::from_str(basis).is_ok_and(TimeBasis::is_close_to_death)
    }

    /// Whether it has a shape that is written by dumping dead tasks, and not by their dying.
    pub fn is_from_dump(&self) -> bool {
        conventions::is_from_dump(&self.entries)
    }

    pub fn message_head(&self) -> Option<MessageHead<'a>> {
        let json = self.json(Field::Message);
        if json.starts_with('{') { serde_json::from_str(json).ok() } else { None }
    }

    pub fn enqueued_at(&self) -> Option<Time> {
        time::parse(&self.text(Field::EnqueuedAt))
    }

    /// The record's text with another payload, written as the stored one is: as JSON, or as a string of it.
    pub fn with_payload(&self, payload: &str) -> Option<Vec<u8>> {
        let written = self.values[Field::Payload as usize]?;
        let start = written.as_ptr().addr() - self.bytes.as_ptr().addr();
        let payload = if self.payload() == written { payload.into() } else { serde_json::to_string(payload).ok()? };
        Some([&self.bytes[..start], payload.as_bytes(), &self.bytes[start + written.len()..]].concat())
    }

    /// A string, or an array of lines, which Sidekiq deflates.
    pub fn stack(&self) -> Cow<'a, str> {
        let inflated =
            self.has_deflated_stack().then(|| sidekiq::inflate_backtrace(&self.text(Field::Stack))).flatten();
        match json::children(inflated.as_deref().unwrap_or(self.json(Field::Stack))) {
            Some(lines) => {
                let lines = lines.iter().map(|(_, line)| json::text(line).trim_end_matches('\n').to_owned());
                Vec::from_iter(lines).join("\n").into()
            }
            None => self.text(Field::Stack),
        }
    }

    pub fn has_deflated_stack(&self) -> bool {
        sidekiq::is_deflated(self.json(Field::Stack))
    }

    /// Empty when there is none. A string that holds a JSON object or array stands for that JSON.
    pub fn payload(&self) -> Cow<'a, str> {
        let written = self.values[Field::Payload as usize].unwrap_or_default();
        let inner = written.starts_with('"').then(|| json::text(written));
        inner.filter(|inner| json::children(inner).is_some()).unwrap_or(written.into())
    }

    pub fn to_task_record(&self) -> TaskRecord {
        let attempts = self.text(Field::Attempts).parse().ok();
        let enqueued_at = self.enqueued_at();
        // A value that did not parse is still shown, as stored.
        let mut shown = self.values;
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
    let mut in_string = false;
    let mut escaped = false;
    json.len() > 2 * DEEPEST
        && !json.starts_with('"')
        && json.bytes().any(|byte| {
            match (byte, in_string) {
                (b'"', _) if !escaped => in_string ^= true,
                (b'[' | b'{', false) => depth += 1,
                (b']' | b'}', false) => depth -= 1,
                _ => {}
            }
            escaped = byte == b'\\' && !escaped;
            depth > DEEPEST
        })
}
