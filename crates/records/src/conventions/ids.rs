//! The ids under which a worker may have logged a task.

use dlqx_model::json;

use crate::{Field, Record, decode::is_spelling_of};

/// An id of a customer or an order is also that of other tasks, which are not dead, so only these names count.
const WHOLE_NAMES: [&str; 4] = ["id", "jid", "uuid", "ce_id"];
const NAME_ENDINGS: [&str; 6] = ["messageid", "correlationid", "taskid", "jobid", "requestid", "eventid"];

/// From the record's id, and from the headers, properties and top-level keys of its message.
/// `id_fields` are more names that the user has given.
pub fn ids_of(record: &Record, id_fields: &[String]) -> Vec<String> {
    let is_id = |name: &str| is_usual_name(name) || id_fields.iter().any(|field| is_spelling_of(field, name));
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

fn is_usual_name(name: &str) -> bool {
    let letters = name.to_lowercase().replace(['_', '-', '.'], "");
    WHOLE_NAMES.iter().any(|whole| is_spelling_of(whole, name))
        || NAME_ENDINGS.iter().any(|ending| letters.ends_with(ending))
}
