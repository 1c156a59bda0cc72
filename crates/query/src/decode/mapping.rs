//! Which key of a record holds which field.

use std::{borrow::Cow, collections::BTreeMap};

use dlqx_model::{Error, Result, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Field {
    Id,
    Event,
    TaskGroup,
    WorkspaceId,
    Actor,
    Payload,
    ErrorType,
    ErrorMessage,
    Stack,
    EnqueuedAt,
    Attempts,
    DeadAt,
    MessageGroupId,
    // These say where a task came from. The detail shows them among the other keys.
    Cell,
    ReplayId,
    Partition,
    Offset,
}

const FIELDS: [(&str, Field); 17] = [
    ("id", Field::Id),
    ("event", Field::Event),
    ("task_group", Field::TaskGroup),
    ("workspace_id", Field::WorkspaceId),
    ("actor", Field::Actor),
    ("payload", Field::Payload),
    ("error_type", Field::ErrorType),
    ("error_message", Field::ErrorMessage),
    ("stack", Field::Stack),
    ("enqueued_at", Field::EnqueuedAt),
    ("attempts", Field::Attempts),
    ("dead_at", Field::DeadAt),
    ("message_group_id", Field::MessageGroupId),
    ("cell", Field::Cell),
    ("replay_id", Field::ReplayId),
    ("partition", Field::Partition),
    ("offset", Field::Offset),
];

/// Each field's JSON text, indexed by `Field`.
pub(crate) type Values<'a> = [Option<&'a str>; FIELDS.len()];

#[derive(Debug, Default)]
pub(crate) struct Mapping {
    pointers: Vec<(Field, Vec<String>)>,
}

impl Mapping {
    pub fn new(fields: &BTreeMap<String, String>) -> Result<Self> {
        let pointers = fields.iter().map(|(name, pointer)| {
            let field = exactly(name).ok_or_else(|| {
                let known = FIELDS.map(|(name, _)| name).join(", ");
                Error::invalid(format!("`fields` maps {name:?}, which is not a field. The fields are {known}."))
            })?;
            let keys = json::pointer_keys(pointer).ok_or_else(|| {
                let hint = pointer.replace('.', "/");
                Error::invalid(format!("`fields.{name}` is not a JSON Pointer. Those start with a slash: \"/{hint}\"."))
            })?;
            Ok((field, keys))
        });
        Ok(Self { pointers: pointers.collect::<Result<_>>()? })
    }

    pub fn pointer(&self, field: Field) -> Option<String> {
        let (_, keys) = self.pointers.iter().find(|(mapped, _)| *mapped == field)?;
        Some(keys.iter().fold(String::new(), |pointer, key| json::child_pointer(&pointer, key)))
    }

    pub fn values<'a>(&self, record: &'a [u8], entries: &[(Cow<'a, str>, &'a str)]) -> Values<'a> {
        let mut values = Values::default();
        for (key, value) in entries {
            if let Some(field) = exactly(key) {
                values[field as usize] = Some(*value);
            } else if let Some(field) = loosely(key) {
                values[field as usize].get_or_insert(*value);
            }
        }
        for (field, keys) in &self.pointers {
            values[*field as usize] = match keys.split_first() {
                None => str::from_utf8(record).ok(),
                Some((first, rest)) => entries
                    .iter()
                    .rfind(|(key, _)| key == first)
                    .and_then(|(_, value)| json::values_at(value, rest).pop()),
            };
        }
        values
    }
}

fn exactly(key: &str) -> Option<Field> {
    FIELDS.iter().find(|(name, _)| *name == key).map(|(_, field)| *field)
}

/// `deadAt`, `DeadAt` and `dead-at` all mean `dead_at`.
fn loosely(key: &str) -> Option<Field> {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().filter(|byte| !matches!(byte, b'_' | b'-' | b' ')).map(|byte| byte.to_ascii_lowercase())
    }
    FIELDS.iter().find(|(name, _)| letters(name).eq(letters(key))).map(|(_, field)| *field)
}
