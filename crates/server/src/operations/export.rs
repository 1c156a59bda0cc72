//! Whole records in bulk, which takes an admin and is audited.

use std::{collections::HashSet, sync::Arc};

use dlqx_model::{
    Error, ErrorKind, ExportPage, ExportRequest, Gaps, Locator, Query, Result, Role, TaskRecord, TaskRow, TasksRequest,
    format::count, json_line, time::rfc3339,
};
use dlqx_query::{Exposure, Selection};
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use serde_json::json;

use super::{
    Explorer, FileFormat, Scanned, csv,
    investigate::{DeathPage, LARGEST_PAGE},
};
use crate::Actor;

/// The browser holds a file in memory before it saves it.
const LARGEST_FILE: usize = 100_000;
/// Of stored records, in one page.
const PAGE_BYTES: usize = 4 << 20;

/// Every match of one scan, newest first, whose records are read a page at a time.
pub struct Export {
    environment: String,
    deaths: Selection,
    exported: usize,
    pub gaps: Gaps,
}

impl Export {
    /// Empty after the last.
    pub async fn next_page(&mut self, explorer: &Explorer) -> Result<Vec<(TaskRow, TaskRecord)>> {
        let mut page = Vec::new();
        let mut bytes = 0;
        while page.len() < LARGEST_PAGE
            && bytes < PAGE_BYTES
            && let Some(death) = self.deaths.get(self.exported)
        {
            bytes += death.record_bytes();
            page.push(death.locator());
            self.exported += 1;
        }
        explorer.records(&self.environment, &page).await
    }
}

/// A file that is made as it is sent. A failure on the way breaks the answer off.
pub struct StreamedFile {
    pub format: FileFormat,
    pub parts: BoxStream<'static, Result<String>>,
}

impl Explorer {
    /// Still masked.
    pub async fn export_page(&self, actor: &Actor, request: TasksRequest) -> Result<ExportPage> {
        let DeathPage { deaths, has_more, gaps } = self.page(actor, Role::Admin, &request).await?;
        self.audit_export(actor, &request.query, deaths.len()).await?;
        let locators: Vec<_> = deaths.into_iter().map(|(death, _)| death.locator).collect();
        let tasks = self.records(request.query.scope.environment(), &locators).await?;
        Ok(ExportPage { next: tasks.last().filter(|_| has_more).map(|(row, _)| row.cursor()), tasks, gaps })
    }

    /// As `export_page`, for a caller in this process: one scan serves every page.
    pub async fn export(&self, actor: &Actor, query: &Query) -> Result<Export> {
        let scan = self.start_scan(actor, Role::Admin, query)?;
        let (deaths, gaps) = scan.unless_cancelled(self.engine.select(query, None, scan.progress())).await?;
        self.audit_export(actor, query, deaths.count()).await?;
        Ok(Export { environment: query.scope.environment().to_owned(), deaths, exported: 0, gaps })
    }

    pub async fn export_file(
        self: &Arc<Self>,
        actor: &Actor,
        mut request: ExportRequest,
        format: FileFormat,
    ) -> Result<Scanned<StreamedFile>> {
        let scan = self.start_scan(actor, Role::Admin, &request.query)?;
        let redactor = self.redactor().await?;
        for locator in request.tasks.iter_mut().flatten().chain(&mut request.except) {
            redactor.toggle_seal(locator);
        }
        let selecting = self.engine.select(&request.query, request.tasks.as_deref(), scan.progress());
        let (mut deaths, gaps) = scan.unless_cancelled(selecting).await?;
        let picked = request.tasks.map(HashSet::<_>::from_iter);
        let except = HashSet::<_>::from_iter(request.except);
        let is_wanted = |locator: &Locator| {
            picked.as_ref().is_none_or(|picked| picked.contains(locator)) && !except.contains(locator)
        };
        deaths.retain(|death| is_wanted(&death.locator()));
        if deaths.count() > LARGEST_FILE {
            let most = count(LARGEST_FILE as u64);
            let advice = format!("A file holds {most} tasks at most. Narrow the selection, or use `dlqx tasks`.");
            return Err(Error::new(ErrorKind::TooLarge, advice));
        }
        self.audit_export(actor, &request.query, deaths.count()).await?;
        let environment = request.query.scope.environment().to_owned();
        let export = Export { environment, deaths, exported: 0, gaps: gaps.clone() };
        let pages = stream::try_unfold((self.clone(), export), move |(explorer, mut export)| async move {
            let page = export.next_page(&explorer).await?;
            Ok((!page.is_empty()).then_some((tasks_file(&page, format, false)?, (explorer, export))))
        });
        let parts = stream::iter([tasks_file(&[], format, true)]).chain(pages).boxed();
        Ok(Scanned { answer: StreamedFile { format, parts }, gaps })
    }

    /// The OS user can read the files themselves, so their looking leaves no trace.
    async fn audit_export(&self, actor: &Actor, query: &Query, tasks: usize) -> Result<()> {
        if actor.is_local {
            return Ok(());
        }
        let what = json!({"tasks": tasks, "query": Query::new(query.scope.clone(), query.filter.clone())});
        self.journal.open().await?.record(Some(&actor.name), "tasks.exported", &what.to_string()).await
    }

    async fn records(&self, environment: &str, locators: &[Locator]) -> Result<Vec<(TaskRow, TaskRecord)>> {
        let found = self.engine.records(environment, locators, Exposure::Masked).await?;
        let (mut rows, records): (Vec<TaskRow>, Vec<_>) =
            found.into_iter().map(|(death, record)| (death.into(), record)).unzip();
        self.finish_rows(environment, &mut rows).await?;
        Ok(rows.into_iter().zip(records).collect())
    }
}

/// One part of a file.
pub fn tasks_file(tasks: &[(TaskRow, TaskRecord)], format: FileFormat, is_first: bool) -> Result<String> {
    match format {
        FileFormat::JsonLines => Ok(tasks.iter().map(|(row, record)| json_line(row, record) + "\n").collect()),
        FileFormat::Csv => csv::write(is_first.then_some(HEADINGS), tasks.iter().map(csv_row)),
    }
}

const HEADINGS: [&str; 16] = [
    "id",
    "dead_at",
    "cell",
    "event",
    "task_group",
    "workspace_id",
    "actor",
    "pattern",
    "class",
    "status",
    "error_type",
    "error_message",
    "enqueued_at",
    "attempts",
    "payload",
    "stack",
];

fn csv_row((row, record): &(TaskRow, TaskRecord)) -> [String; HEADINGS.len()] {
    [
        row.id.clone(),
        rfc3339(row.dead_at),
        row.locator.cell.clone(),
        row.event.clone(),
        record.task_group.clone(),
        row.workspace_id.clone(),
        record.actor.clone(),
        row.pattern.clone(),
        row.class.key().to_owned(),
        row.status.key().to_owned(),
        row.error_type.clone(),
        record.error_message.clone(),
        record.enqueued_at.map(rfc3339).unwrap_or_default(),
        record.attempts.map(|attempts| attempts.to_string()).unwrap_or_default(),
        record.payload.clone().unwrap_or_default(),
        record.stack.clone(),
    ]
}
