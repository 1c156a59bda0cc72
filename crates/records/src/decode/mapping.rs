//! Which key of a record holds which field.

use std::{borrow::Cow, collections::BTreeMap};

use dlqx_model::{Error, ErrorOrigin, Result, json};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Field, Values, supplement::ERROR_FIELDS};
use crate::conventions;

#[derive(Debug, Default)]
pub struct Mapping {
    pointers: Vec<(Field, Vec<String>)>,
    headers: Vec<(Field, String)>,
    /// Its records are a broker's messages. None is refused for its size or depth: it may be the only copy.
    pub holds_messages: bool,
}

impl Mapping {
    pub fn new(fields: &BTreeMap<String, String>) -> Result<Self> {
        let mut mapping = Self::default();
        for (name, place) in fields {
            let field = Field::named(name).ok_or_else(|| {
                let known = Field::ALL.iter().map(|field| field.name()).collect::<Vec<_>>().join(", ");
                Error::invalid(format!("`fields` maps {name:?}, which is not a field. The fields are {known}."))
            })?;
            match (place.strip_prefix("header:"), json::pointer_keys(place)) {
                (Some(header), _) => mapping.headers.push((field, header.trim().to_owned())),
                (_, Some(keys)) => mapping.pointers.push((field, keys)),
                _ => {
                    let hint = place.replace('.', "/");
                    return Err(Error::invalid(format!(
                        "`fields.{name}` is not a JSON Pointer. Those start with a slash: \"/{hint}\". A header is \"header:NAME\"."
                    )));
                }
            }
        }
        Ok(mapping)
    }

    /// For the records that are written from a broker's messages.
    pub fn of_messages(fields: &BTreeMap<String, String>) -> Result<Self> {
        Ok(Self { holds_messages: true, ..Self::new(fields)? })
    }

    pub fn keys(&self, field: Field) -> Option<&[String]> {
        self.pointers.iter().find(|(mapped, _)| *mapped == field).map(|(_, keys)| &keys[..])
    }

    pub fn reads_headers(&self) -> bool {
        !self.headers.is_empty()
    }

    pub fn pointer(&self, field: Field) -> Option<String> {
        Some(self.keys(field)?.iter().fold(String::new(), |pointer, key| json::child_pointer(&pointer, key)))
    }

    pub(super) fn values<'a>(&self, record: &'a [u8], entries: &[(Cow<'a, str>, &'a str)]) -> Values<'a> {
        let mut values = Values::default();
        for (key, value) in entries {
            if let Some(field) = Field::named(key) {
                values[field as usize] = Some(*value);
            } else if let Some(field) = Field::spelt(key) {
                values[field as usize].get_or_insert(*value);
            }
        }
        conventions::fill_in_record(&mut values, entries);
        if self.pointers.is_empty() && self.headers.is_empty() {
            return values;
        }
        let headers = values[Field::Message as usize].and_then(|message| serde_json::from_str::<Headers>(message).ok());
        // An error that was found elsewhere lies under our own keys.
        let has_found_error = entries.iter().any(|(key, _)| key == ErrorOrigin::KEY);
        let is_mapped = |field: &Field| !has_found_error || !ERROR_FIELDS.contains(field);
        for (field, keys) in self.pointers.iter().filter(|(field, _)| is_mapped(field)) {
            let found = match keys.split_first() {
                None => str::from_utf8(record).ok(),
                Some((first, rest)) => entries
                    .iter()
                    .rfind(|(key, _)| key == first)
                    .and_then(|(_, value)| json::values_at(value, rest).pop()),
            };
            // One queue holds many kinds of message, and the others keep what their convention found.
            values[*field as usize] = found.or(values[*field as usize].filter(|_| headers.is_some()));
        }
        for (field, name) in self.headers.iter().filter(|(field, _)| is_mapped(field)) {
            let found = headers.iter().flat_map(|all| &all.headers).rfind(|header| header.name == *name);
            values[*field as usize] = found.and_then(|header| Some(header.value?.get())).or(values[*field as usize]);
        }
        values
    }
}

/// Those of a record's `message`, with their values still JSON text.
#[derive(Deserialize)]
struct Headers<'a> {
    #[serde(borrow)]
    headers: Vec<Header<'a>>,
}

#[derive(Deserialize)]
struct Header<'a> {
    #[serde(borrow, default)]
    name: Cow<'a, str>,
    value: Option<&'a RawValue>,
}
