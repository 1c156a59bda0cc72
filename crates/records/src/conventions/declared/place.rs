//! Where in a message a declared convention finds a value.

use dlqx_model::json;
use serde::Deserialize;

use crate::{
    Letter, Places,
    decode::pointer::{self, Reached, Spelling},
};

#[derive(Clone, Debug)]
pub(super) enum Place {
    /// `header:NAME`, or `header:NAME#/pointer` into a header that is JSON.
    Header { name: String, keys: Vec<String> },
    /// A JSON Pointer.
    Body(Vec<String>),
    /// `timestamp`: the time that the broker gave the message.
    Timestamp,
}

/// Never empty.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Places")]
pub(super) struct PlaceList(pub Vec<Place>);

impl TryFrom<Places> for PlaceList {
    type Error = String;

    fn try_from(Places(written): Places) -> Result<Self, String> {
        if written.is_empty() {
            return Err("a convention's list of places must not be empty".to_owned());
        }
        let read = |place: &String| {
            Place::parse(place).ok_or(format!("{place:?} is neither a JSON Pointer into the body nor \"header:NAME\""))
        };
        written.iter().map(read).collect::<Result<_, _>>().map(Self)
    }
}

impl PlaceList {
    /// The JSON text at the first place that has a value. `body` is the letter's, as JSON.
    pub fn value(&self, letter: &Letter, body: Option<&str>) -> Option<String> {
        self.0.iter().find_map(|place| place.value(letter, body))
    }
}

impl Place {
    fn parse(written: &str) -> Option<Self> {
        let Some(header) = written.strip_prefix("header:") else {
            return if written == "timestamp" {
                Some(Self::Timestamp)
            } else {
                json::pointer_keys(written).map(Self::Body)
            };
        };
        let (name, pointer) = header.split_once('#').unwrap_or((header, ""));
        Some(Self::Header { name: name.trim().to_owned(), keys: json::pointer_keys(pointer)? })
    }

    /// False if the JSON text surely lacks its header's name or its first key.
    pub fn may_be_in(&self, json: &str) -> bool {
        let name = match self {
            Self::Header { name, .. } => name,
            Self::Body(keys) => keys.first().map_or("", String::as_str),
            Self::Timestamp => "",
        };
        // Any other character may be escaped there.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "._- ".contains(c);
        json.contains(name.rsplit(|c| !is_plain(c)).next().unwrap_or_default())
    }

    pub fn value(&self, letter: &Letter, body: Option<&str>) -> Option<String> {
        match self {
            Self::Header { name, keys } => value_at(&serde_json::Value::from(letter.text(name)?).to_string(), keys),
            Self::Body(keys) => value_at(body?, keys),
            Self::Timestamp => Some(letter.broker_time()?.timestamp_micros().to_string()),
        }
    }
}

/// It goes into strings of JSON too.
fn value_at(json: &str, keys: &[String]) -> Option<String> {
    let mut json = json.to_owned();
    loop {
        match pointer::descend(&json, keys, Spelling::Exact) {
            Reached::Value("null") | Reached::Nothing => return None,
            Reached::Value(found) => return Some(found.to_owned()),
            Reached::Quoted(string) => json = pointer::spliced(&json, &[(string, json::text(string))]),
        }
    }
}
