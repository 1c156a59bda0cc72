//! Looking at dead tasks. None of this changes a source.

use dlqx_model::{
    Advice, ExportPage, Facet, Gaps, Locator, Query, ReplayMark, Result, Scope, Summary, TaskDetail, TaskPage,
    TaskRecord, TaskRequest, TaskRow, TasksRequest, TimeRange,
};
use dlqx_query::{Death, Exposure};
use dlqx_replay::advise;
use serde_json::json;

use super::Explorer;
use crate::{Actor, access::Role};

const DEFAULT_PAGE: usize = 200;
const LARGEST_PAGE: usize = 5000;

/// Every match of one scan, newest first, whose records are read a page at a time.
pub struct Export<'a> {
    explorer: &'a Explorer,
    environment: String,
    locators: Vec<Locator>,
    pub gaps: Gaps,
}

impl Export<'_> {
    pub async fn next_page(&mut self) -> Result<Vec<(TaskRow, TaskRecord)>> {
        let page: Vec<_> = self.locators.drain(..LARGEST_PAGE.min(self.locators.len())).collect();
        self.explorer.records(&self.environment, &page).await
    }
}

impl Explorer {
    pub async fn summary(&self, actor: &Actor, query: &Query) -> Result<Summary> {
        let scan = self.start_scan(actor, Role::Viewer, query)?;
        let replays = self.update_statuses(&query.scope).await?;
        let mut summary = scan.unless_cancelled(self.engine.summary(query, scan.progress())).await?;
        let (environment, cells) = (query.scope.environment(), query.scope.cells());
        let shown = replays.into_iter().filter(|replay| {
            replay.sent > 0
                && query.scope.range().micros().contains(&replay.started_at.timestamp_micros())
                && replay.plan.routes.iter().any(|route| cells.contains(&route.cell))
                && self.has_in(actor, Role::Viewer, &replay.plan.query.scope)
        });
        summary.replays =
            shown.map(|replay| ReplayMark { id: replay.id, at: replay.started_at, sent: replay.sent }).collect();
        let with_tasks =
            summary.facets.iter().filter(|counts| counts.facet == Facet::Cell).flat_map(|counts| &counts.values);
        let with_tasks: Vec<_> = with_tasks.map(|cell| self.routing.cell(environment, &cell.value)).collect();
        for pattern in &mut summary.patterns {
            let strictest =
                with_tasks.iter().map(|cell| cell.lane(&pattern.top_event).1).max_by_key(|lane| lane.purpose);
            pattern.advice = strictest.unwrap_or_default().recommend(pattern.class).1;
        }
        Ok(summary)
    }

    pub async fn advice(&self, actor: &Actor, query: &Query) -> Result<Vec<Advice>> {
        let scan = self.start_scan(actor, Role::Viewer, query)?;
        self.freshen_outcomes().await?;
        self.update_statuses(&query.scope).await?;
        let journal = self.existing_journal().await?;
        scan.unless_cancelled(advise(&self.engine, journal, &self.routing, query, scan.progress())).await
    }

    pub async fn tasks(&self, actor: &Actor, request: TasksRequest) -> Result<TaskPage> {
        let (deaths, has_more, gaps) = self.page(actor, Role::Viewer, &request).await?;
        let mut tasks: Vec<TaskRow> = deaths.into_iter().map(Into::into).collect();
        self.finish_rows(request.query.scope.environment(), &mut tasks).await?;
        Ok(TaskPage { next: tasks.last().filter(|_| has_more).map(TaskRow::cursor), tasks, gaps })
    }

    pub async fn task(&self, actor: &Actor, request: TaskRequest) -> Result<TaskDetail> {
        let TaskRequest { environment, mut locator, reveal } = request;
        let (role, exposure) =
            if reveal { (Role::Admin, Exposure::AsStored) } else { (Role::Viewer, Exposure::Masked) };
        self.policy.require(actor, role, &environment, std::slice::from_ref(&locator.cell))?;
        let sealed = locator.clone();
        self.veil().await?.flip(&mut locator);
        let mut detail = self.engine.detail(&environment, &locator, exposure).await?;
        // Which replays bear on a task is known only once its time of death is.
        let moment = TimeRange::ending_at(detail.row.dead_at, chrono::TimeDelta::seconds(1))?;
        if !self
            .update_statuses(&Scope::new(environment.clone(), vec![locator.cell.clone()], moment)?)
            .await?
            .is_empty()
        {
            detail = self.engine.detail(&environment, &locator, exposure).await?;
        }
        self.finish_rows(&environment, std::slice::from_mut(&mut detail.row)).await?;
        if reveal {
            let what = json!({"environment": environment, "task_id": detail.row.id, "locator": sealed});
            self.journal().await?.record(&actor.name, "task.revealed", &what.to_string()).await?;
        }
        Ok(detail)
    }

    /// Whole records in bulk, still masked.
    pub async fn export_page(&self, actor: &Actor, request: TasksRequest) -> Result<ExportPage> {
        let (deaths, has_more, gaps) = self.page(actor, Role::Admin, &request).await?;
        self.audit_export(actor, &request.query, deaths.len()).await?;
        let locators: Vec<_> = deaths.into_iter().map(|death| death.locator).collect();
        let tasks = self.records(request.query.scope.environment(), &locators).await?;
        Ok(ExportPage { next: tasks.last().filter(|_| has_more).map(|(row, _)| row.cursor()), tasks, gaps })
    }

    /// As `export_page`, for a caller in this process: one scan serves every page.
    pub async fn export(&self, actor: &Actor, query: &Query) -> Result<Export<'_>> {
        let scan = self.start_scan(actor, Role::Admin, query)?;
        self.update_statuses(&query.scope).await?;
        let (deaths, gaps) = scan.unless_cancelled(self.engine.all(query, scan.progress())).await?;
        self.audit_export(actor, query, deaths.len()).await?;
        let locators = deaths.into_iter().map(|death| death.locator).collect();
        Ok(Export { explorer: self, environment: query.scope.environment().to_owned(), locators, gaps })
    }

    /// The OS user can read the files themselves, so their looking leaves no trace.
    async fn audit_export(&self, actor: &Actor, query: &Query, tasks: usize) -> Result<()> {
        if actor.is_local {
            return Ok(());
        }
        let what = json!({"tasks": tasks, "query": Query::new(query.scope.clone(), query.filter.clone())});
        self.journal().await?.record(&actor.name, "tasks.exported", &what.to_string()).await
    }

    /// The deaths, whether more follow, and what could not be read.
    async fn page(&self, actor: &Actor, role: Role, request: &TasksRequest) -> Result<(Vec<Death>, bool, Gaps)> {
        let scan = self.start_scan(actor, role, &request.query)?;
        self.update_statuses(&request.query.scope).await?;
        let (limit, mut after) = (request.limit.unwrap_or(DEFAULT_PAGE).clamp(1, LARGEST_PAGE), request.after.clone());
        if let Some(cursor) = &mut after {
            // The digest plays no part in the order. Compared, it could be found by bisection.
            cursor.locator.digest = 0;
        }
        let (mut deaths, gaps) =
            scan.unless_cancelled(self.engine.page(&request.query, after, limit + 1, scan.progress())).await?;
        let has_more = deaths.len() > limit;
        deaths.truncate(limit);
        Ok((deaths, has_more, gaps))
    }

    async fn records(&self, environment: &str, locators: &[Locator]) -> Result<Vec<(TaskRow, TaskRecord)>> {
        let found = self.engine.records(environment, locators, Exposure::Masked).await.into_iter();
        let (mut rows, records): (Vec<TaskRow>, Vec<_>) =
            found.map(|task| task.map(|(death, record)| (death.into(), record))).collect::<Result<_>>()?;
        self.finish_rows(environment, &mut rows).await?;
        Ok(rows.into_iter().zip(records).collect())
    }

    /// Every row passes through here on its way out.
    async fn finish_rows(&self, environment: &str, rows: &mut [TaskRow]) -> Result<()> {
        if let Some(journal) = self.existing_journal().await? {
            let pasts =
                journal.pasts(environment, rows.iter().map(|row| (&*row.locator.cell, &*row.id)).collect()).await?;
            rows.iter_mut().for_each(|row| row.replays = pasts.of(&row.locator.cell, &row.id).to_vec());
        }
        let veil = self.veil().await?;
        rows.iter_mut().for_each(|row| veil.row(row));
        Ok(())
    }
}
