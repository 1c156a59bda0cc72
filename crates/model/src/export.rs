//! Tasks as a file.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Locator, Query, TaskRecord, TaskRow};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ExportRequest {
    pub query: Query,
    /// Limits the file to these of the query's tasks.
    pub tasks: Option<Vec<Locator>>,
    #[serde(default)]
    pub except: Vec<Locator>,
}

/// Written by hand because the payload and the other keys must stay the text that was stored.
pub fn json_line(row: &TaskRow, record: &TaskRecord) -> String {
    let has_own_cell = record.other_fields.iter().any(|(key, _)| key == "cell");
    let known = [
        ("id", json!(row.id)),
        ("framework_id", json!(row.framework_id)),
        ("event", json!(row.event)),
        ("task_group", json!(record.task_group)),
        ("workspace_id", json!(row.workspace_id)),
        ("actor", json!(record.actor)),
        ("message_group_id", json!(record.message_group_id)),
        ("cell", json!((!has_own_cell).then_some(&row.locator.cell))),
        ("error_type", json!(row.error_type)),
        ("error_message", json!(record.error_message)),
        ("stack", json!(record.stack)),
        ("enqueued_at", json!(record.enqueued_at)),
        ("attempts", json!(record.attempts)),
        ("dead_at", json!(row.dead_at)),
        ("pattern", json!(row.pattern)),
        ("class", json!(row.class)),
        ("status", json!(row.status)),
        ("replays", json!(row.replays)),
    ];
    let present = known.into_iter().filter(|(key, value)| !value.is_null() && (value != "" || *key == "error_message"));
    let mut fields: Vec<_> = present.map(|(key, value)| (key.to_owned(), value.to_string())).collect();
    fields.extend(record.payload.clone().map(|payload| ("payload".to_owned(), payload)));
    for (key, json) in &record.other_fields {
        // A record's own `class` or `pattern` must not shadow ours, nor be lost.
        let is_taken = fields.iter().any(|(taken, _)| taken == key);
        fields.push((if is_taken { format!("record.{key}") } else { key.clone() }, json.clone()));
    }
    // In valid JSON a line break can only be layout.
    let members: Vec<_> = fields
        .iter()
        .map(|(key, json)| format!("{}:{}", Value::from(&**key), json.replace(['\n', '\r'], "")))
        .collect();
    format!("{{{}}}", members.join(","))
}
