//! A record's headers and keys as plain JSON, which expressions look into.

use std::borrow::Cow;

use dlqx_model::{BrokerMessage, Header, json};
use serde_json::{Map, Value, json};

use super::{Field, Record};

impl Record<'_> {
    /// Those of its broker's message by name, or else its own key `headers`. Empty if it has neither.
    pub fn headers_as_json(&self) -> String {
        match self.message() {
            Some(message) => by_name(&message.headers).to_string(),
            None => self.members().into_iter().rfind(|(key, _)| key == "headers").map_or("", |(_, json)| json).into(),
        }
    }

    /// Without the stack, and without a message's body and headers: they are large, and have names of their own.
    pub fn keys_as_json(&self) -> String {
        let message = self.message().map(|message| json!(BrokerMessage { body: None, headers: Vec::new(), ..message }));
        let member = |(key, value): (Cow<str>, &str)| match &message {
            Some(message) if std::ptr::eq(value, self.json(Field::Message)) => format!("{}:{message}", json!(key)),
            _ => format!("{}:{value}", json!(key)),
        };
        let kept = self.members().into_iter().filter(|(key, _)| key != Field::Stack.name());
        format!("{{{}}}", Vec::from_iter(kept.map(member)).join(","))
    }

    /// From its text, since a record that stands in for others has no entries.
    fn members(&self) -> Vec<(Cow<'_, str>, &str)> {
        str::from_utf8(self.bytes).ok().and_then(json::children).unwrap_or_default()
    }
}

/// Of a name that repeats, the last counts.
fn by_name(headers: &[Header]) -> Value {
    Map::from_iter(headers.iter().map(|header| (header.name.to_string(), value_of(header)))).into()
}

fn value_of(header: &Header) -> Value {
    match &header.items {
        Some(items) if header.kind == "array" => items.iter().map(value_of).collect(),
        Some(items) => by_name(items),
        None => header.value.clone().or_else(|| header.base64.clone()).into(),
    }
}
