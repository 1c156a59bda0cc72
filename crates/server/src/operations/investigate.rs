//! Looking at dead tasks. None of this changes a source.

use std::collections::HashSet;

use dlqx_journal::Journal;
use dlqx_model::{
    Advice, Error, Facet, Gaps, Outlier, Query, ReplayMark, Result, Role, Scope, Summary, TaskDetail, TaskField,
    TaskPage, TaskRequest, TaskRow, TasksRequest, Wording,
};
use dlqx_query::{Death, Exposure, Progress};
use dlqx_replay::advise;
use serde_json::json;

use super::{Explorer, Scanned, scans::Running};
use crate::Actor;

const DEFAULT_PAGE: usize = 200;
const MOST_COLUMNS: usize = 8;
pub(super) const LARGEST_PAGE: usize = 5000;

pub(super) struct DeathPage {
    /// Each with its columns.
    pub deaths: Vec<(Death, Vec<Option<String>>)>,
    pub has_more: bool,
    pub gaps: Gaps,
}

impl Explorer {
    pub async fn summary(&self, actor: &Actor, query: &Query) -> Result<Summary> {
        let scan = self.start_scan(actor, Role::Viewer, query)?;
        // Both halves then share one listing, or one SQL scan.
        let query = &Query { listed_since: query.listed_since.or(Some(chrono::Utc::now())), ..query.clone() };
        let own_progress = Progress::default();
        let outliers = self.engine.outliers(query, &own_progress);
        // Side by side, so that each object is decoded once even where the cache cannot hold the range.
        let both = async { tokio::try_join!(self.count(actor, query, HashSet::new(), &scan), outliers) };
        // Their gaps are the summary's, but for those around the range, which no count is made from.
        let (summary, (outliers, _)) = scan.unless_cancelled(both).await?;
        Ok(Summary { outliers, ..summary })
    }

    /// The summary without its outliers, which may have to read the hours around the range.
    pub async fn counts(&self, actor: &Actor, query: &Query) -> Result<Summary> {
        let scan = self.start_scan(actor, Role::Viewer, query)?;
        scan.unless_cancelled(self.count(actor, query, HashSet::new(), &scan)).await
    }

    pub async fn outliers(&self, actor: &Actor, query: &Query) -> Result<Scanned<Vec<Outlier>>> {
        let scan = self.start_scan(actor, Role::Viewer, query)?;
        let (answer, gaps) = scan.unless_cancelled(self.engine.outliers(query, scan.progress())).await?;
        Ok(Scanned { answer, gaps })
    }

    pub async fn wording(&self, actor: &Actor, query: &Query) -> Result<Wording> {
        let scan = self.start_scan(actor, Role::Viewer, query)?;
        scan.unless_cancelled(self.engine.wording(query, scan.progress())).await
    }

    pub(super) async fn count(
        &self,
        actor: &Actor,
        query: &Query,
        set_aside: HashSet<String>,
        scan: &Running<'_>,
    ) -> Result<Summary> {
        let mut summary = self.engine.summary_without(set_aside, query, scan.progress()).await?;
        if let Some(journal) = self.journal_if_reachable().await.filter(|_| !summary.gaps.stale_statuses) {
            self.add_triage(journal, actor, &query.scope, &mut summary).await?;
            summary.replays = self.replay_marks(journal, actor, &query.scope).await?;
        }
        let cells_with_tasks = summary.values_of(Facet::Cell).iter();
        let cells_with_tasks: Vec<_> = cells_with_tasks
            .filter_map(|cell| self.engine.cells.find(query.scope.environment(), &cell.value))
            .collect();
        for pattern in &mut summary.patterns {
            let lanes = cells_with_tasks.iter().map(|cell| cell.routes.lane(&pattern.top_event));
            let strictest = lanes.max_by_key(|lane| lane.purpose);
            pattern.advice = strictest.unwrap_or_default().recommend(pattern.class).1;
        }
        Ok(summary)
    }

    /// The replays that the histogram marks.
    async fn replay_marks(&self, journal: &Journal, actor: &Actor, scope: &Scope) -> Result<Vec<ReplayMark>> {
        let replays = journal.active_since(scope.environment(), scope.range().from()).await?;
        let shown = replays.into_iter().filter(|replay| {
            replay.sent > 0
                && scope.range().micros().contains(&replay.started_at.timestamp_micros())
                && replay.plan.routes.iter().any(|route| scope.cells().contains(&route.cell))
                && self.has_in(actor, Role::Viewer, &replay.plan.query.scope)
        });
        Ok(shown.map(|replay| ReplayMark { id: replay.id, at: replay.started_at, sent: replay.sent }).collect())
    }

    pub async fn advice(&self, actor: &Actor, query: &Query) -> Result<Scanned<Vec<Advice>>> {
        let scan = self.start_scan(actor, Role::Viewer, query)?;
        let journal = self.journal_if_reachable().await;
        if journal.is_some() {
            self.freshen_outcomes().await?;
        }
        let (answer, gaps) = scan.unless_cancelled(advise(&self.engine, journal, query, scan.progress())).await?;
        Ok(Scanned { answer, gaps })
    }

    pub async fn tasks(&self, actor: &Actor, request: TasksRequest) -> Result<TaskPage> {
        let DeathPage { deaths, has_more, gaps } = self.page(actor, Role::Viewer, &request).await?;
        let mut tasks: Vec<TaskRow> =
            deaths.into_iter().map(|(death, columns)| TaskRow { columns, ..death.into() }).collect();
        self.finish_rows(request.query.scope.environment(), &mut tasks).await?;
        Ok(TaskPage { next: tasks.last().filter(|_| has_more).map(TaskRow::cursor), tasks, gaps })
    }

    pub async fn task(&self, actor: &Actor, request: TaskRequest) -> Result<TaskDetail> {
        let TaskRequest { environment, mut locator, reveal } = request;
        let role = if reveal { Role::Admin } else { Role::Viewer };
        let exposure = if reveal { Exposure::AsStored } else { Exposure::Masked };
        self.policy.require(actor, role, &environment, std::slice::from_ref(&locator.cell))?;
        let sealed = locator.clone();
        self.redactor().await?.toggle_seal(&mut locator);
        let mut detail = self.engine.detail(&environment, &locator, exposure).await?;
        self.finish_rows(&environment, std::slice::from_mut(&mut detail.row)).await?;
        detail.links = self.links.iter().filter_map(|link| link.fill(&environment, &detail)).collect();
        if reveal {
            let what = json!({"environment": environment, "task_id": detail.row.id, "locator": sealed});
            self.journal.open().await?.record(Some(&actor.name), "task.revealed", &what.to_string()).await?;
        }
        Ok(detail)
    }

    pub(super) async fn page(&self, actor: &Actor, role: Role, request: &TasksRequest) -> Result<DeathPage> {
        let scan = self.start_scan(actor, role, &request.query)?;
        let limit = request.limit.unwrap_or(DEFAULT_PAGE).clamp(1, LARGEST_PAGE);
        if request.columns.len() > MOST_COLUMNS {
            return Err(Error::invalid(format!("A list has {MOST_COLUMNS} columns of your own at most. Remove some.")));
        }
        request.columns.iter().try_for_each(TaskField::check_is_listable)?;
        let mut after = request.after.clone();
        if let Some(cursor) = &mut after {
            // The digest plays no part in the order. Compared, it could be found by bisection.
            cursor.locator.digest = 0;
        }
        let (mut deaths, gaps) = scan
            .unless_cancelled(self.engine.page(&request.query, after, limit + 1, &request.columns, scan.progress()))
            .await?;
        let has_more = deaths.len() > limit;
        deaths.truncate(limit);
        Ok(DeathPage { deaths, has_more, gaps })
    }

    /// Every row passes through here on its way out.
    pub(super) async fn finish_rows(&self, environment: &str, rows: &mut [TaskRow]) -> Result<()> {
        if let Some(journal) = self.journal_if_reachable().await {
            let history = journal
                .task_history(environment, rows.iter().map(|row| (&*row.locator.cell, &*row.id)).collect())
                .await?;
            for row in rows.iter_mut() {
                row.replays = history.of(&row.locator.cell, &row.id).to_vec();
            }
        }
        let redactor = self.redactor().await?;
        for row in rows.iter_mut() {
            redactor.row(row);
        }
        Ok(())
    }
}
