use std::io::{self, BufWriter, Write};

use anyhow::Result;
use dlqx_model::{ExportPage, Query, TaskPage, TaskRecord, TaskRow, TasksRequest, format::shortened};
use serde_json::{Value, json};

use crate::{arguments::Look, backend::Backend, terminal};

const REMOTE_PAGE: usize = 5000;

/// Printed a page at a time, so that the records need not all fit in memory.
pub async fn run(look: Look) -> Result<()> {
    let backend = look.place.open(None)?;
    let query = look.query(&backend).await?;
    let mut printer = Printer { json: look.json, tasks: 0 };
    let gaps = match &backend {
        Backend::Local(explorer, actor) => {
            let mut export = terminal::while_scanning(&backend, explorer.export(actor, &query)).await?;
            while let tasks @ [_, ..] = &export.next_page().await?[..] {
                printer.records(tasks)?;
            }
            export.gaps
        }
        Backend::Remote(server) => {
            let query = Query { listed_since: Some(backend.setup().await?.now), ..query };
            let mut request = TasksRequest { query, after: None, limit: Some(REMOTE_PAGE) };
            loop {
                // Whole records are an export, which takes an admin. The table makes do with what a viewer sees.
                let (next, gaps) = if look.json {
                    let page: ExportPage = terminal::while_scanning(&backend, server.post("export", &request)).await?;
                    printer.records(&page.tasks)?;
                    (page.next, page.gaps)
                } else {
                    let page: TaskPage = terminal::while_scanning(&backend, server.post("tasks", &request)).await?;
                    printer.table(page.tasks.iter().map(|row| (row, "")))?;
                    (page.next, page.gaps)
                };
                let Some(next) = next else { break gaps };
                request.after = Some(next);
            }
        }
    };
    terminal::warn_of(&gaps);
    if printer.tasks == 0 && !look.json {
        terminal::line("No dead task matches. `dlqx summary` tells where the nearest ones are.")?;
    }
    Ok(())
}

struct Printer {
    json: bool,
    tasks: usize,
}

impl Printer {
    fn records(&mut self, tasks: &[(TaskRow, TaskRecord)]) -> io::Result<()> {
        if !self.json {
            return self.table(tasks.iter().map(|(row, record)| (row, record.error_message.as_str())));
        }
        let mut output = BufWriter::new(io::stdout().lock());
        tasks.iter().try_for_each(|(row, record)| writeln!(output, "{}", json_line(row, record)))?;
        output.flush()
    }

    fn table<'a>(&mut self, tasks: impl ExactSizeIterator<Item = (&'a TaskRow, &'a str)>) -> io::Result<()> {
        if tasks.len() == 0 {
            return Ok(());
        }
        self.tasks += tasks.len();
        terminal::table(["Died (UTC)", "Task", "Event", "Workspace", "Status", "Error"], tasks.map(table_row))
    }
}

fn table_row((row, message): (&TaskRow, &str)) -> [String; 6] {
    let (label, replay) = row.standing();
    let status = replay.map_or(label.to_owned(), |replay| format!("{label} {}", replay.replay));
    let error = format!("{} {}", row.error_type, shortened(message.lines().next().unwrap_or_default(), 80));
    let (id, event, workspace) = (row.id.clone(), row.event.clone(), row.workspace_id.clone());
    [terminal::time(row.dead_at), id, event, workspace, status, error]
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
