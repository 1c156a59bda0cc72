//! The routes under `/api/v1`.

use std::sync::Arc;

use axum::Router;
use dlqx_model::{Query, ReplayId};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Site,
    table::{Nothing, Table},
};

const DEFAULT_PAGE: u32 = 100;

#[derive(Deserialize, JsonSchema)]
struct Page<Id> {
    /// The last entry of the page before.
    before: Option<Id>,
    /// 100 by default, and 1,000 at most.
    limit: Option<u32>,
}

pub(super) fn routes() -> Router<Arc<Site>> {
    let mut api = Table::new();
    api.add("GET /setup", "Who is asking, and the cells that they may see", |call, _: Nothing| async move {
        call.app.setup(&call.actor)
    });
    api.add("POST /summary", "The histogram, patterns and facets of a query", |call, query: Query| async move {
        call.app.summary(&call.actor, &query).await
    });
    api.add("POST /tasks", "A page of tasks, newest first", |call, request| async move {
        call.app.tasks(&call.actor, request).await
    });
    api.add("POST /task", "One task's record and errors", |call, request| async move {
        call.app.task(&call.actor, request).await
    });
    api.add("POST /export", "A page of whole records (admin)", |call, request| async move {
        call.app.export_page(&call.actor, request).await
    });
    api.add("GET /scans/{id}", "The progress of one's own running scan", |call, _: Nothing| async move {
        call.app.scan_progress(&call.actor, &call.id)
    });
    api.add("DELETE /scans/{id}", "Cancel one's own scan", |call, _: Nothing| async move {
        call.app.cancel_scan(&call.actor, &call.id)
    });
    api.add("POST /plans", "Freeze the plan of a replay (operator)", |call, request| async move {
        call.app.preview(&call.actor, request).await
    });
    api.add("POST /replays", "Confirm a plan and start its replay (operator)", |call, request| async move {
        call.app.confirm(&call.actor, request).await
    });
    api.add("GET /replays", "The history, newest first", |call, page: Page<ReplayId>| async move {
        call.app.history(&call.actor, page.before, page.limit.unwrap_or(DEFAULT_PAGE)).await
    });
    api.add("GET /replays/{id}", "One replay", |call, _: Nothing| async move {
        call.app.replay(&call.actor, call.id.parse()?).await
    });
    api.add(
        "GET /replays/{id}/troubled",
        "Tasks that failed or may have arrived twice",
        |call, _: Nothing| async move { call.app.troubled_tasks(&call.actor, call.id.parse()?).await },
    );
    api.add("POST /replays/{id}/cancel", "Cancel a replay (operator)", |call, _: Nothing| async move {
        call.app.cancel(&call.actor, call.id.parse()?).await
    });
    api.add("POST /replays/{id}/resume", "Resume an interrupted replay (operator)", |call, _: Nothing| async move {
        call.app.resume(&call.actor, call.id.parse()?).await
    });
    api.add("GET /audit", "Audit events, newest first (admin of every cell)", |call, page: Page<i64>| async move {
        call.app.audit_events(&call.actor, page.before, page.limit.unwrap_or(DEFAULT_PAGE)).await
    });
    api.into_router()
}
