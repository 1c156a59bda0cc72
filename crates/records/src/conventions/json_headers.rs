//! Headers and properties that a dump or an envelope has written as JSON.

use std::collections::BTreeMap;

use dlqx_model::{Header, json};

use crate::decode::{is_spelling_of, pointer::find};

/// As deep as a collected message's tables may be.
const DEEPEST: usize = 32;
const AMQP_PROPERTIES: [&str; 13] = [
    "app_id",
    "cluster_id",
    "content_encoding",
    "content_type",
    "correlation_id",
    "delivery_mode",
    "expiration",
    "message_id",
    "priority",
    "reply_to",
    "timestamp",
    "type",
    "user_id",
];

/// JSON does not tell the width of a number, so each gets the widest.
pub(super) fn of_amqp(object: &str) -> Vec<Header> {
    amqp_items(object, 0)
}

fn amqp_items(container: &str, depth: usize) -> Vec<Header> {
    let is_table = container.trim_start().starts_with('{');
    let items = json::children(container).filter(|_| depth < DEEPEST).unwrap_or_default();
    items.iter().map(|(name, value)| amqp_value(if is_table { name } else { "" }, value, depth)).collect()
}

fn amqp_value(name: &str, value: &str, depth: usize) -> Header {
    let container = |kind| Header { items: Some(amqp_items(value, depth + 1)), ..Header::new(name, kind, None) };
    let scalar = |kind| Header::new(name, kind, Some(json::text(value).as_bytes()));
    match value.as_bytes()[0] {
        b'{' => container("table"),
        b'[' => container("array"),
        b'"' => scalar("string"),
        b't' | b'f' => scalar("bool"),
        b'n' => Header::new(name, "void", None),
        _ if value.parse::<i64>().is_ok() => scalar("i64"),
        _ => scalar("f64"),
    }
}

/// Those that are set. .NET writes an unset one as null or 0.
pub(super) fn amqp_properties(object: &str) -> BTreeMap<String, String> {
    let property = |(key, value): (std::borrow::Cow<str>, &str)| {
        let name = AMQP_PROPERTIES.into_iter().find(|name| is_spelling_of(name, &key))?;
        (!matches!(value, "null" | "0")).then(|| (name.to_owned(), json::text(value).into_owned()))
    };
    json::children(object).unwrap_or_default().into_iter().filter_map(property).collect()
}

/// From an object, from a list of names and values in turn, or from a list of objects.
pub(super) fn of_kafka(written: &str) -> Vec<Header> {
    let items = json::children(written).unwrap_or_default();
    if written.starts_with('{') {
        return items.iter().map(|(name, value)| kafka_header(name, value)).collect();
    }
    if items.first().is_some_and(|(_, first)| first.starts_with('"')) {
        return items.chunks_exact(2).map(|pair| kafka_header(&json::text(pair[0].1), pair[1].1)).collect();
    }
    let of_object = |(_, item): &(_, &str)| {
        let entries = json::children(item).unwrap_or_default();
        match find(&entries, "/key").filter(|name| name.starts_with('"')) {
            Some(name) => vec![kafka_header(&json::text(name), find(&entries, "/value").unwrap_or("null"))],
            None => entries.iter().map(|(name, value)| kafka_header(name, value)).collect(),
        }
    };
    items.iter().flat_map(of_object).collect()
}

fn kafka_header(name: &str, value: &str) -> Header {
    let bytes = match serde_json::from_str::<Vec<i16>>(value) {
        // Java's bytes are signed.
        Ok(bytes) => Some(bytes.into_iter().map(|byte| byte as u8).collect()),
        Err(_) => (value != "null").then(|| json::text(value).into_owned().into_bytes()),
    };
    Header::new(name, "bytes", bytes.as_deref())
}
