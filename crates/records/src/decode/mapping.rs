//! Which key of a record holds which field.

use std::{borrow::Cow, collections::BTreeMap, sync::Arc};

use dlqx_model::{Error, Result, json};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{
    ENVELOPE_KEY, Field, FieldSet, PayloadEncoding, Values,
    pointer::{self, Entry, Reached, Spelling},
};
use crate::conventions::{self, Declared, ExportShape, Schemas};

/// The configuration's `fields`.
pub type Fields = BTreeMap<String, Places>;

/// One place, or several of which the first with a value counts.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "OneOrMore")]
pub struct Places(pub Vec<String>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "a JSON Pointer or \"header:NAME\", or a list of those")]
enum OneOrMore {
    One(String),
    More(Vec<String>),
}

impl From<OneOrMore> for Places {
    fn from(written: OneOrMore) -> Self {
        match written {
            OneOrMore::One(place) => Self(vec![place]),
            OneOrMore::More(places) => Self(places),
        }
    }
}

#[derive(Debug, Default)]
pub struct Mapping {
    fields: Vec<(Field, Vec<Place>)>,
    /// The keys of the array of records inside each top-level value.
    pub(super) records: Option<Vec<String>>,
    pub(super) payload_encoding: Option<PayloadEncoding>,
    /// Its records are a broker's messages. None is refused for its size or depth: it may be the only copy.
    pub holds_messages: bool,
    /// The user's own, which go before ours.
    pub conventions: Vec<Declared>,
    pub schemas: Option<Arc<dyn Schemas>>,
}

#[derive(Debug)]
enum Place {
    Keys(Vec<String>),
    Header(String),
}

/// Where one record's fields were found.
#[derive(Clone, Default)]
pub(super) struct Located<'a> {
    pub values: Values<'a>,
    /// The strings of JSON that pointers lead into.
    pub quoted: Vec<&'a str>,
    /// The mapped fields that it has.
    pub matched: FieldSet,
    pub reading: Reading,
}

/// What is known of a record beyond its text, and stays when it is masked.
#[derive(Clone, Copy, Default)]
pub(super) struct Reading {
    pub shape: Option<&'static ExportShape>,
    /// Its error has been put under our own keys, whatever the mapping says.
    pub has_own_error: bool,
    pub has_binary_payload: bool,
}

impl Mapping {
    pub fn new(fields: &Fields) -> Result<Self> {
        let mut mapping = Self::default();
        for (name, Places(places)) in fields {
            let field = Field::named(name).ok_or_else(|| {
                let known = Field::ALL.iter().map(|field| field.name()).collect::<Vec<_>>().join(", ");
                Error::invalid(format!("`fields` maps {name:?}, which is not a field. The fields are {known}."))
            })?;
            if places.is_empty() {
                return Err(Error::invalid(format!("`fields.{name}` is an empty list. Give it a JSON Pointer.")));
            }
            mapping.fields.push((field, places.iter().map(|place| Place::new(name, place)).collect::<Result<_>>()?));
        }
        Ok(mapping)
    }

    /// For the records that are written from a broker's messages.
    pub fn of_messages(fields: &Fields, conventions: &[Declared]) -> Result<Self> {
        Ok(Self { holds_messages: true, conventions: conventions.to_vec(), ..Self::new(fields)? })
    }

    pub fn of_archive(
        fields: &Fields,
        records: Option<&str>,
        payload_encoding: Option<PayloadEncoding>,
    ) -> Result<Self> {
        let records = records
            .filter(|pointer| !pointer.is_empty())
            .map(|pointer| json::pointer_keys(pointer).ok_or_else(|| Error::invalid(no_pointer("records", pointer))));
        Ok(Self { records: records.transpose()?, payload_encoding, ..Self::new(fields)? })
    }

    /// Those of the field's first pointer.
    pub fn keys(&self, field: Field) -> Option<&[String]> {
        match self.places(field)?.first()? {
            Place::Keys(keys) => Some(keys),
            Place::Header(_) => None,
        }
    }

    /// Whether each field that is mapped has just one pointer.
    pub fn is_one_pointer_each(&self) -> bool {
        self.fields.iter().all(|(_, places)| matches!(places[..], [Place::Keys(_)]))
    }

    /// The field's places, as they are configured.
    pub(super) fn describe(&self, field: Field) -> Option<String> {
        Some(Vec::from_iter(self.places(field)?.iter().map(Place::to_string)).join(" or "))
    }

    /// A sentence for each setting that has matched nothing in all that was read.
    pub fn unmatched(&self, tasks: u64, unreadable: u64, matched: FieldSet) -> Vec<String> {
        if tasks == 0 {
            let pointer = self.records.clone().filter(|_| unreadable == 0).map(Place::Keys);
            return Vec::from_iter(
                pointer.map(|at| format!("`records` matches nothing: no object has records at {at}")),
            );
        }
        let missing = self.fields.iter().map(|(field, _)| *field).filter(|field| !matched.contains(*field));
        let sentence = |field: Field| {
            let places = self.describe(field).unwrap_or_default();
            format!("`fields.{}` matches no record: none that was read has anything at {places}", field.name())
        };
        missing.map(sentence).collect()
    }

    fn places(&self, field: Field) -> Option<&[Place]> {
        self.fields.iter().find(|(mapped, _)| *mapped == field).map(|(_, places)| &places[..])
    }

    #[inline]
    pub(super) fn locate<'a>(&self, record: &'a [u8], entries: &[Entry<'a>], reading: Reading) -> Located<'a> {
        let mut located = Located { reading, ..Located::default() };
        let values = &mut located.values;
        for (key, value) in entries {
            if let Some(field) = Field::named(key) {
                values[field as usize] = Some(*value);
            } else if let Some(field) = Field::spelt(key) {
                values[field as usize].get_or_insert(*value);
            }
        }
        conventions::fill_in_record(values, entries);
        // A record that has a time of death is never taken for an export, which would give it another id.
        if values[Field::DeadAt as usize].is_none() && reading.shape.is_none() && self.places(Field::DeadAt).is_none() {
            located.reading.shape = ExportShape::of(entries);
        }
        if let Some(shape) = located.reading.shape {
            for (field, pointers) in shape.fields {
                let reached = pointers.iter().map(|pointer| pointer::reach(entries, pointer));
                if let Some(found) = located.first_of(*field, reached).filter(|found| *found != "null") {
                    located.values[*field as usize] = Some(found);
                }
            }
        }
        if !self.fields.is_empty() {
            self.apply_fields(record, entries, &mut located);
        }
        located
    }

    fn apply_fields<'a>(&self, record: &'a [u8], entries: &[Entry<'a>], located: &mut Located<'a>) {
        let message = located.values[Field::Message as usize];
        let headers = message.and_then(|message| serde_json::from_str::<Headers>(message).ok());
        let envelope = entries.iter().rfind(|(key, _)| key == ENVELOPE_KEY);
        let reach = |place: &Place| match (place, envelope) {
            (Place::Keys(keys), _) if keys.is_empty() => {
                str::from_utf8(record).map_or(Reached::Nothing, Reached::Value)
            }
            // A pointer may have been written for the whole body, which the envelope was.
            (Place::Keys(keys), Some((_, envelope))) if keys[0] == Field::Payload.name() && keys.len() > 1 => {
                match pointer::follow(&[(Field::Payload.name().into(), envelope)], keys, Spelling::Exact) {
                    Reached::Nothing => pointer::follow(entries, keys, Spelling::Exact),
                    in_envelope => in_envelope,
                }
            }
            (Place::Keys(keys), _) => pointer::follow(entries, keys, Spelling::Exact),
            (Place::Header(name), _) => {
                let found = headers.iter().flat_map(|all| &all.headers).rfind(|header| header.name == *name);
                found.and_then(|header| header.value).map_or(Reached::Nothing, |value| Reached::Value(value.get()))
            }
        };
        for (field, places) in &self.fields {
            let found = located.first_of(*field, places.iter().map(reach));
            if found.is_some() {
                located.matched.insert(*field);
            }
            // One queue holds many kinds of message, and the others keep what their convention found.
            let keeps_own = headers.is_some() || matches!(places[0], Place::Header(_)) || located.is_settled(*field);
            if found.is_some() || !keeps_own {
                located.values[*field as usize] = found;
            }
        }
    }
}

impl<'a> Located<'a> {
    fn is_settled(&self, field: Field) -> bool {
        self.reading.has_own_error && Field::OF_THE_ERROR.contains(&field)
    }

    /// A null counts only if no later place has a value.
    fn first_of(&mut self, field: Field, places: impl Iterator<Item = Reached<'a>>) -> Option<&'a str> {
        if self.is_settled(field) {
            return None;
        }
        let mut null = None;
        for reached in places {
            match reached {
                Reached::Value(json @ "null") => null = Some(json),
                Reached::Value(json) => return Some(json),
                Reached::Quoted(json) => self.quoted.push(json),
                Reached::Nothing => {}
            }
        }
        null
    }
}

impl Place {
    fn new(field: &str, written: &str) -> Result<Self> {
        match (written.strip_prefix("header:"), json::pointer_keys(written)) {
            (Some(header), _) => Ok(Self::Header(header.trim().to_owned())),
            (_, Some(keys)) => Ok(Self::Keys(keys)),
            _ => Err(Error::invalid(no_pointer(&format!("fields.{field}"), written) + " A header is \"header:NAME\".")),
        }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Keys(keys) => keys.iter().try_for_each(|key| f.write_str(&json::child_pointer("", key))),
            Self::Header(name) => write!(f, "header:{name}"),
        }
    }
}

fn no_pointer(key: &str, written: &str) -> String {
    format!("`{key}` is not a JSON Pointer. Those start with a slash: \"/{}\".", written.replace('.', "/"))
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
