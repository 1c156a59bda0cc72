use std::io;

use anyhow::Result;
use dlqx_model::{ExportPage, Labels, Query, TaskPage, TaskRecord, TaskRow, TasksRequest, format::shortened};
use dlqx_server::{FileFormat, tasks_file};

use crate::{arguments::Tasks, backend::Backend, terminal};

const REMOTE_PAGE: usize = 5000;

/// Printed a page at a time, so that the records need not all fit in memory.
pub async fn run(Tasks { csv, look }: Tasks) -> Result<()> {
    let backend = look.open(None).await?;
    let query = look.query(&backend).await?;
    let format = csv.then_some(FileFormat::Csv).or(look.json.then_some(FileFormat::JsonLines));
    let mut printer = Printer { format, labels: backend.setup().await?.labels, tasks: 0 };
    let gaps = match &backend {
        Backend::Local(explorer, actor) => {
            let mut export = terminal::while_scanning(&backend, explorer.export(actor, &query)).await?;
            while let tasks @ [_, ..] = &export.next_page(explorer).await?[..] {
                printer.records(tasks)?;
            }
            export.gaps
        }
        Backend::Remote(server) => {
            let query = Query { listed_since: Some(backend.setup().await?.now), ..query };
            let mut request = TasksRequest::new(query, None, REMOTE_PAGE);
            loop {
                // Whole records are an export, which takes an admin. The table makes do with what a viewer sees.
                let (next, gaps) = if format.is_some() {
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
    match format {
        Some(format) if printer.tasks == 0 => terminal::file(&tasks_file(&[], format, true)?)?,
        None if printer.tasks == 0 => {
            terminal::line("No dead task matches. `dlqx summary` tells where the nearest ones are.")?
        }
        _ => {}
    }
    Ok(())
}

struct Printer {
    format: Option<FileFormat>,
    labels: Labels,
    tasks: usize,
}

impl Printer {
    fn records(&mut self, tasks: &[(TaskRow, TaskRecord)]) -> Result<()> {
        let Some(format) = self.format else {
            return Ok(self.table(tasks.iter().map(|(row, record)| (row, record.error_message.as_str())))?);
        };
        let is_first = self.tasks == 0 && !tasks.is_empty();
        self.tasks += tasks.len();
        let print = if format == FileFormat::JsonLines { terminal::json_file } else { terminal::file };
        Ok(print(&tasks_file(tasks, format, is_first)?)?)
    }

    fn table<'a>(&mut self, tasks: impl ExactSizeIterator<Item = (&'a TaskRow, &'a str)>) -> io::Result<()> {
        if tasks.len() == 0 {
            return Ok(());
        }
        self.tasks += tasks.len();
        let rows: Vec<_> = tasks.map(table_row).collect();
        let event = self.labels.reword("Event");
        if rows.iter().any(|[_, _, _, workspace, ..]| !workspace.is_empty()) {
            let workspace = self.labels.reword("Workspace");
            return terminal::table(["Died (UTC)", "Task", &event, &workspace, "Status", "Error"], rows);
        }
        let rows = rows.into_iter().map(|[died, id, event, _, status, error]| [died, id, event, status, error]);
        terminal::table(["Died (UTC)", "Task", &event, "Status", "Error"], rows)
    }
}

fn table_row((row, message): (&TaskRow, &str)) -> [String; 6] {
    let (label, replay) = row.standing();
    let status = replay.map_or(label.to_owned(), |replay| format!("{label} {}", replay.replay));
    let error = format!("{} {}", row.error_type, shortened(message.lines().next().unwrap_or_default(), 80));
    let id = row.shown_id().to_owned();
    let event = row.event.clone();
    let workspace = row.workspace_id.clone();
    [terminal::time(row.dead_at), id, event, workspace, status, error]
}
