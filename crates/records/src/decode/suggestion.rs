//! What to tell someone whose records have no time of death under any name that we know.

use std::borrow::Cow;

use dlqx_model::{format::shortened, json};

use super::{Field, Values, time};

const KEYS_SHOWN: usize = 20;
/// Parts of key names, the likeliest first.
const HINTS: [(Field, &[&str]); 8] = [
    (Field::DeadAt, &["dead", "died", "fail", "error", "finish", "end", "time", ""]),
    (Field::Id, &["jobid", "taskid", "messageid", "uuid"]),
    (Field::Event, &["job/name", "jobname", "taskname", "handler", "worker", "job", "task", "name"]),
    (Field::WorkspaceId, &["tenant", "workspace", "account", "customer", "org"]),
    (Field::Payload, &["args", "body", "data", "input", "params"]),
    (Field::ErrorType, &["exceptiontype", "errorclass", "exception/type", "exception/class"]),
    (Field::ErrorMessage, &["exception/message", "errormsg", "lasterror", "reason", "exception"]),
    (Field::Stack, &["stack", "trace"]),
];

pub(super) fn for_unmapped(entries: &[(Cow<str>, &str)], values: &Values) -> String {
    let entries = &entries[..entries.len().min(KEYS_SHOWN)];
    let mut places = Vec::new();
    for (key, value) in entries {
        let pointer = json::child_pointer("", key);
        let inner = json::children(value).filter(|_| value.starts_with('{')).unwrap_or_default();
        places.push((pointer.clone(), *value));
        places.extend(inner.iter().take(KEYS_SHOWN).map(|(key, value)| (json::child_pointer(&pointer, key), *value)));
    }
    let guess = |(field, hints): &(Field, &[&str])| {
        let fits = |value: &str| match field {
            Field::DeadAt => value.len() < 50 && time::parse(&json::text(value)).is_some(),
            Field::Payload => value.starts_with(['{', '[']),
            _ => !value.starts_with('{'),
        };
        let with = |hint: &&str| {
            places
                .iter()
                .find(|(pointer, value)| pointer.to_lowercase().replace(['_', '-'], "").contains(hint) && fits(value))
        };
        if values[*field as usize].is_some() {
            return None;
        }
        let pointer = match hints.iter().find_map(with) {
            Some((pointer, _)) => pointer.as_str(),
            None if *field == Field::DeadAt => "/its_name",
            None => return None,
        };
        Some(format!("{} = {}", field.name(), serde_json::Value::from(shortened(pointer, 100))))
    };
    let keys = Vec::from_iter(entries.iter().map(|(key, _)| key.as_ref())).join(", ");
    format!(
        "It has no dead_at, only: {}. Map its keys in the source's configuration, starting from: fields = {{ {} }}",
        shortened(&keys, 400),
        Vec::from_iter(HINTS.iter().filter_map(guess)).join(", ")
    )
}
