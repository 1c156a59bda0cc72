//! What to tell someone whose records have no time of death where we look for one.

use dlqx_model::{format::shortened, json};

use super::{Field, Values, pointer::Entry, time};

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

pub(super) fn for_unmapped(entries: &[Entry], values: &Values) -> String {
    let lacking = format!("It has no dead_at, only: {}.", keys_of(entries));
    if let Some(fields) = fields_for(entries, values) {
        return format!("{lacking} Map its keys in the source's configuration, starting from: {fields}");
    }
    for (pointer, value) in places_in(entries).into_iter().filter(|(_, value)| value.starts_with('[')) {
        let first_item = json::children(value).and_then(|items| json::children(items.first()?.1));
        if let Some(fields) = first_item.and_then(|item| fields_for(&item, &Values::default())) {
            let records = quoted(&pointer);
            return format!(
                "{lacking} If it wraps the records, configure the source with: records = {records}, {fields}"
            );
        }
    }
    let is_ambiguous = |(_, value): &(String, &str)| time::could_be_swapped(&json::text(value));
    match places_in(entries).into_iter().find(is_ambiguous) {
        Some((pointer, value)) => format!("{lacking} At {pointer}, {}", time::explain_swap(value)),
        None => format!("{lacking} None of its values is a time, and a dead task needs one."),
    }
}

/// `places` are those that `fields.dead_at` names.
pub(super) fn for_wrong_place(entries: &[Entry], places: &str) -> String {
    let wrong = format!("It has nothing at {places}, where `fields.dead_at` says that its time of death is.");
    match guess(&places_in(entries), HINTS[0]) {
        Some(pointer) => format!("{wrong} It has a time at {pointer}."),
        None => format!("{wrong} Its keys are: {}.", keys_of(entries)),
    }
}

fn keys_of(entries: &[Entry]) -> String {
    let keys = entries.iter().take(KEYS_SHOWN).map(|(key, _)| key.as_ref()).filter(|key| !key.starts_with("dlqx_"));
    shortened(&Vec::from_iter(keys).join(", "), 400)
}

/// Nothing if none of the values is a time.
fn fields_for(entries: &[Entry], values: &Values) -> Option<String> {
    let places = places_in(entries);
    guess(&places, HINTS[0])?;
    let lacking = HINTS.into_iter().filter(|(field, _)| values[*field as usize].is_none());
    let line = |hint: (Field, &[&str])| Some(format!("{} = {}", hint.0.name(), quoted(&guess(&places, hint)?)));
    Some(format!("fields = {{ {} }}", Vec::from_iter(lacking.filter_map(line)).join(", ")))
}

/// The values of the first two levels, each with its pointer.
fn places_in<'a>(entries: &[Entry<'a>]) -> Vec<(String, &'a str)> {
    let mut places = Vec::new();
    for (key, value) in entries.iter().take(KEYS_SHOWN) {
        let pointer = json::child_pointer("", key);
        let inner = json::children(value).filter(|_| value.starts_with('{')).unwrap_or_default();
        places.push((pointer.clone(), *value));
        places.extend(inner.iter().take(KEYS_SHOWN).map(|(key, value)| (json::child_pointer(&pointer, key), *value)));
    }
    places
}

fn guess(places: &[(String, &str)], (field, hints): (Field, &[&str])) -> Option<String> {
    let fits = |value: &str| match field {
        Field::DeadAt => value.len() < 100 && time::from_json(value).is_some(),
        Field::Payload => value.starts_with(['{', '[']),
        _ => !value.starts_with('{'),
    };
    let with = |hint: &&str| {
        places
            .iter()
            .find(|(pointer, value)| pointer.to_lowercase().replace(['_', '-'], "").contains(hint) && fits(value))
    };
    hints.iter().find_map(with).map(|(pointer, _)| shortened(pointer, 100))
}

fn quoted(pointer: &str) -> serde_json::Value {
    pointer.into()
}
