//! Looking at dead tasks. None of this changes a source.

use std::collections::HashSet;

use dlqx_model::{
    Advice, Facet, Gaps, Outlier, Query, ReplayMark, Result, Scope, Summary, TaskDetail, TaskPage, TaskRequest,
    TaskRow, TasksRequest, TimeRange, Wording,
};
use dlqx_query::{Death, Exposure, Progress};
use dlqx_replay::advise;
use serde_json::json;

use super::{Explorer, scans::Running};
use crate::{Actor, access::Role};

const DEFAULT_PAGE: usize = 200;
pub(super) const LARGEST_PAGE: usize = 5000;

impl Explorer {
    pub async fn summary(&self, actor: &Actor, query: &Query) -> Result<Summary> {
        let scan = self.start_scan(actor, Role::Viewer, query)?;
        // Both halves then share one listing, or one SQL scan.
        let query = &Query { listed_since: query.listed_since.or(Some(chrono::Utc::now())), ..query.clone() };
        let outliers = async {
            self.update_statuses(&query.scope).await?;
            self.engine.outliers(query, &Progress::default()).await
        };
        // Side by side, so that each object is decoded once even where the cache cannot hold the range.
        let both = async { tokio::try_join!(self.count(actor, query, HashSet::new(), &scan), outliers) };
        let (summary, outliers) = scan.unless_cancelled(both).await?;
        Ok(Summary { outliers, ..summary })
    }

    /// The summary without its outliers, which may have to read the hours around the range.
    pub async fn counts(&self, actor: &Actor, query: &Query) -> Result<Summary> {
        let scan = self.start_scan(actor, Role::Viewer, query)?;
        scan.unless_cancelled(self.count(actor, query, HashSet::new(), &scan)).await
    }

    pub async fn outliers(&self, actor: &Actor, query: &Query) -> Result<Vec<Outlier>> {
        let scan = self.start_scan(actor, Role::Viewer, query)?;
        self.update_statuses(&query.scope).await?;
        scan.unless_cancelled(self.engine.outliers(query, scan.progress())).await
    }

    pub async fn wording(&self, actor: &Actor, query: &Query) -> Result<Wording> {
        let scan = self.start_scan(actor, Role::Viewer, query)?;
        self.update_statuses(&query.scope).await?;
        scan.unless_cancelled(self.engine.wording(query, scan.progress())).await
    }

    pub(super) async fn count(
        &self,
        actor: &Actor,
        query: &Query,
        set_aside: HashSet<String>,
        scan: &Running<'_>,
    ) -> Result<Summary> {
        let replays = self.update_statuses(&query.scope).await?;
        let mut summary = self.engine.summary_without(set_aside, query, scan.progress()).await?;
        self.add_triage(actor, &query.scope, &mut summary).await?;
        let (environment, cells) = (query.scope.environment(), query.scope.cells());
        let shown = replays.into_iter().filter(|replay| {
            replay.sent > 0
                && query.scope.range().micros().contains(&replay.started_at.timestamp_micros())
                && replay.plan.routes.iter().any(|route| cells.contains(&route.cell))
                && self.has_in(actor, Role::Viewer, &replay.plan.query.scope)
        });
        summary.replays =
            shown.map(|replay| ReplayMark { id: replay.id, at: replay.started_at, sent: replay.sent }).collect();
        let with_tasks = summary.values_of(Facet::Cell).iter();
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
        detail.links = self.links.iter().filter_map(|link| link.fill(&environment, &detail)).collect();
        if reveal {
            let what = json!({"environment": environment, "task_id": detail.row.id, "locator": sealed});
            self.journal().await?.record(Some(&actor.name), "task.revealed", &what.to_string()).await?;
        }
        Ok(detail)
    }

    /// The deaths, whether more follow, and what could not be read.
    pub(super) async fn page(
        &self,
        actor: &Actor,
        role: Role,
        request: &TasksRequest,
    ) -> Result<(Vec<Death>, bool, Gaps)> {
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

    /// Every row passes through here on its way out.
    pub(super) async fn finish_rows(&self, environment: &str, rows: &mut [TaskRow]) -> Result<()> {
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
