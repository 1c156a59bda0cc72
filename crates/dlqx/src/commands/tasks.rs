use std::io::{self, BufWriter, Write};

use anyhow::Result;
use dlqx_model::{TaskRecord, TaskRow, format::shortened};
use serde_json::{Value, json};

use crate::{arguments::Look, terminal};

/// Records are read and printed this many at a time, so that they need not all fit in memory.
const CHUNK: usize = 5000;

pub async fn run(look: Look) -> Result<()> {
    let explorer = look.place.open(None)?;
    let query = look.query(&explorer)?;
    let (locators, gaps) = terminal::while_scanning(&explorer, explorer.locate_all(&query)).await?;
    terminal::warn_of(&gaps);
    if locators.is_empty() && !look.json {
        terminal::line("No dead task matches. `dlqx summary` tells where the nearest ones are.")?;
    }
    for chunk in locators.chunks(CHUNK) {
        let tasks = explorer.records(query.scope.environment(), chunk).await?;
        if look.json {
            let mut output = BufWriter::new(io::stdout().lock());
            tasks.iter().try_for_each(|(row, record)| writeln!(output, "{}", json_line(row, record)))?;
            output.flush()?;
        } else {
            terminal::table(
                ["Died (UTC)", "Task", "Event", "Workspace", "Replay", "Error"],
                tasks.iter().map(table_row),
            )?;
        }
    }
    Ok(())
}

fn table_row((row, record): &(TaskRow, TaskRecord)) -> [String; 6] {
    let status = row.status().map(|status| format!("{} {}", status.label(), status.replay.replay));
    let error =
        format!("{} {}", row.error_type, shortened(record.error_message.lines().next().unwrap_or_default(), 80));
    let (id, event, workspace) = (row.id.clone(), row.event.clone(), row.workspace_id.clone());
    [terminal::time(row.dead_at), id, event, workspace, status.unwrap_or_default(), error]
}

/// Written by hand because the payload and the other keys must stay the text that was stored.
fn json_line(row: &TaskRow, record: &TaskRecord) -> String {
    let has_own_cell = record.other_fields.iter().any(|(key, _)| key == "cell");
    let known = [
        ("id", json!(row.id)),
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
