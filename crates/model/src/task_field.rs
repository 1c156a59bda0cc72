//! A field of a task, as expressions, counts and columns name it.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Error, Facet, Narrowing, Result, expression, json};

/// Such as `event`, `payload.items[0].sku`, `headers.x-tenant` or `record.trace_id`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub enum TaskField {
    Own(OwnField),
    Payload(Vec<String>),
    Header(Vec<String>),
    /// Under the record's own keys, whatever they are mapped to.
    Record(Vec<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OwnField {
    Facet(Facet),
    Id,
    MessageGroupId,
    ErrorMessage,
    Stack,
    Attempts,
    EnqueuedAt,
    DeadAt,
}

impl OwnField {
    pub fn all() -> impl Iterator<Item = Self> {
        use OwnField::*;
        let others = [Id, MessageGroupId, ErrorMessage, Stack, Attempts, EnqueuedAt, DeadAt];
        crate::Facet::ALL.iter().copied().map(Facet).chain(others)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Facet(facet) => facet.key(),
            Self::Id => "id",
            Self::MessageGroupId => "message_group_id",
            Self::ErrorMessage => "error_message",
            Self::Stack => "stack",
            Self::Attempts => "attempts",
            Self::EnqueuedAt => "enqueued_at",
            Self::DeadAt => "dead_at",
        }
    }
}

impl TaskField {
    /// The names that keys follow.
    pub const ROOTS: [&str; 3] = ["payload", "headers", "record"];

    pub fn keys(&self) -> &[String] {
        match self {
            Self::Own(_) => &[],
            Self::Payload(keys) | Self::Header(keys) | Self::Record(keys) => keys,
        }
    }

    pub fn child(&self, key: &str) -> Self {
        let mut child = self.clone();
        if let Self::Payload(keys) | Self::Header(keys) | Self::Record(keys) = &mut child {
            keys.push(key.to_owned());
        }
        child
    }

    /// Fails for what only an export may show in bulk.
    pub fn check_is_listable(&self) -> Result<()> {
        match self {
            Self::Own(OwnField::Stack) => Err(Error::invalid("Stacks are too long to list. Use `pattern`.")),
            Self::Payload(keys) | Self::Header(keys) | Self::Record(keys) if keys.is_empty() => {
                Err(Error::invalid(format!("Name one of the keys in `{self}`, as in `{self}.name`.")))
            }
            _ => Ok(()),
        }
    }

    /// The step that keeps the tasks with this JSON here, or those that lack the field.
    /// Nothing for a list or an object outside the payload.
    pub fn narrowing(&self, value: Option<&str>, exclude: bool) -> Option<Narrowing> {
        let expression = match (self, value) {
            (Self::Own(OwnField::Facet(facet)), _) => {
                let value = json::text(value.unwrap_or_default()).into_owned();
                return Some(Narrowing::Facet { facet: *facet, value, exclude });
            }
            (Self::Payload(keys), Some(value)) => {
                let pointer = keys.iter().fold(String::new(), |pointer, key| json::child_pointer(&pointer, key));
                return Some(Narrowing::Payload { pointer, value: value.to_owned(), exclude });
            }
            (_, Some(value)) if value.starts_with(['[', '{']) => return None,
            (_, Some(value)) => format!("{self} {} {value}", if exclude { "!=" } else { "=" }),
            (_, None) => format!("{}has({self})", if exclude { "" } else { "not " }),
        };
        Some(Narrowing::Where { expression })
    }
}

impl fmt::Display for TaskField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Own(own) => own.name(),
            Self::Payload(_) => "payload",
            Self::Header(_) => "headers",
            Self::Record(_) => "record",
        })?;
        for key in self.keys() {
            match key {
                _ if key.parse::<u32>().is_ok_and(|index| index.to_string() == *key) => write!(f, "[{key}]")?,
                _ if !key.is_empty() && key.chars().all(expression::is_in_name) => write!(f, ".{key}")?,
                _ => write!(f, "[{}]", serde_json::Value::from(key.as_str()))?,
            }
        }
        Ok(())
    }
}

impl FromStr for TaskField {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        expression::parse_field(text).map_err(|mistake| Error::invalid(mistake.message))
    }
}

impl TryFrom<String> for TaskField {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<TaskField> for String {
    fn from(field: TaskField) -> Self {
        field.to_string()
    }
}
