//! The ids under which a worker may have logged a task.

use dlqx_model::json;

use crate::{Field, Record, decode::is_spelling_of};

/// An id of a customer or an order is also that of other tasks, which are not dead, so only these names count.
const WHOLE_NAMES: [&str; 4] = ["id", "jid", "uuid", "ce_id"];
const NAME_ENDINGS: [&str; 5] = ["messageid", "msgid", "taskid", "jobid", "eventid"];
/// The other tasks of one request have these too.
const INDIRECT_ENDINGS: [&str; 2] = ["correlationid", "requestid"];

/// Those that are the task's alone, or that the user has named.
pub fn direct_ids_of(record: &Record, id_fields: &[String]) -> Vec<String> {
    ids_under(record, |name| {
        let is_listed = WHOLE_NAMES
            .iter()
            .copied()
            .chain(id_fields.iter().map(String::as_str))
            .any(|listed| is_spelling_of(listed, name));
        is_listed || has_ending(name, &NAME_ENDINGS)
    })
}

/// It may repeat some of the direct ones.
pub fn indirect_ids_of(record: &Record) -> Vec<String> {
    ids_under(record, |name| has_ending(name, &INDIRECT_ENDINGS))
}

/// From the record's id, and from the headers, properties and top-level keys of its message.
fn ids_under(record: &Record, is_id: impl Fn(&str) -> bool) -> Vec<String> {
    let mut ids = vec![record.text(Field::Id).into_owned()];
    let mut bodies = vec![record.payload().into_owned()];
    if let Some(message) = record.message() {
        let headers = message.headers.iter().filter(|header| is_id(&header.name));
        ids.extend(headers.filter_map(|header| header.value.clone()));
        ids.extend(message.properties.iter().filter(|(name, _)| is_id(name)).map(|(_, id)| id.clone()));
        // The payload may have been unwrapped from an envelope that has an id of its own.
        bodies.extend(message.body_bytes().and_then(|body| String::from_utf8(body).ok()));
        ids.push(message.identity);
    }
    for (key, value) in bodies.iter().filter_map(|body| json::children(body)).flatten() {
        if is_id(&key) && value.starts_with(|c: char| c == '"' || c.is_ascii_digit()) {
            ids.push(json::text(value).into_owned());
        }
    }
    ids.retain(|id| !id.is_empty());
    ids.sort();
    ids.dedup();
    ids
}

fn has_ending(name: &str, endings: &[&str]) -> bool {
    let letters = name.to_lowercase().replace(['_', '-', '.'], "");
    endings.iter().any(|ending| letters.ends_with(ending))
}
