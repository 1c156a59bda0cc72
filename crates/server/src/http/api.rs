//! The routes under `/api/v1`.

use std::sync::Arc;

use axum::Router;
use dlqx_model::{Control, GoOnRequest, Query, RateRequest};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Site,
    table::{Nothing, Table},
};
use crate::FileFormat;

const DEFAULT_PAGE: u32 = 100;

#[derive(Deserialize, JsonSchema)]
struct AuditPage {
    /// The last entry of the page before.
    before: Option<i64>,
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
    api.add("POST /counts", "The summary without its outliers", |call, query: Query| async move {
        call.app.counts(&call.actor, &query).await
    });
    api.add("POST /outliers", "What stands out in the tasks of a query", |call, query: Query| async move {
        call.app.outliers(&call.actor, &query).await
    });
    api.add("POST /wording", "The common values in the messages of one pattern", |call, query: Query| async move {
        call.app.wording(&call.actor, &query).await
    });
    api.add("POST /values", "The values of any field, with their counts", |call, request| async move {
        call.app.values(&call.actor, &request).await
    });
    api.add("POST /values.csv", "The same as CSV", |call, request| async move {
        call.app.values_file(&call.actor, &request).await
    });
    api.add("POST /fields", "The fields that a sample of a query's tasks has", |call, query: Query| async move {
        call.app.field_names(&call.actor, &query).await
    });
    api.add("POST /missing-ids", "Those of a query's `ids` that select no task", |call, query: Query| async move {
        call.app.missing_ids(&call.actor, &query).await
    });
    api.add("POST /triage", "The counts, without muted and resolved patterns", |call, query: Query| async move {
        call.app.open_patterns(&call.actor, &query).await
    });
    api.add("POST /triage/set-aside", "The counts of muted and resolved patterns", |call, query: Query| async move {
        call.app.set_aside_patterns(&call.actor, &query).await
    });
    api.add(
        "POST /triage/entries",
        "Decide on a pattern, correct it or add a note (operator)",
        |call, request| async move { call.app.triage(&call.actor, request).await },
    );
    api.add("GET /triage/entries", "Decisions, corrections and notes, newest first", |call, filter| async move {
        call.app.triage_history(&call.actor, filter).await
    });
    api.add("GET /alerts", "Alerts, oldest first", |call, request| async move {
        call.app.alerts(&call.actor, request).await
    });
    api.add("POST /advice", "The playbook for the largest patterns of a query", |call, query: Query| async move {
        call.app.advice(&call.actor, &query).await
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
    api.add("POST /tasks.csv", "The selected tasks as CSV (admin)", |call, request| async move {
        call.app.export_file(&call.actor, request, FileFormat::Csv).await
    });
    api.add("POST /tasks.jsonl", "The selected tasks as JSON Lines (admin)", |call, request| async move {
        call.app.export_file(&call.actor, request, FileFormat::JsonLines).await
    });
    api.add("GET /scans/{id}", "The progress of one's own running scan", |call, _: Nothing| async move {
        call.app.scan_progress(&call.actor, &call.id)
    });
    api.add(
        "GET /scans/{id}/summary",
        "What one's own running scan has counted so far",
        |call, _: Nothing| async move { call.app.summary_so_far(&call.actor, &call.id).await },
    );
    api.add("DELETE /scans/{id}", "Cancel one's own scan", |call, _: Nothing| async move {
        call.app.cancel_scan(&call.actor, &call.id)
    });
    api.add(
        "POST /sources",
        "The depth, extent and expiry of the cells that read from a broker",
        |call, request| async move { call.app.sources(&call.actor, request).await },
    );
    api.add("POST /queues", "Each cell's depth and origins. No task is read", |call, request| async move {
        call.app.queues(&call.actor, request).await
    });
    api.add("POST /overview", "The same with each cell's open tasks, worst first", |call, request| async move {
        call.app.overview(&call.actor, request).await
    });
    api.add(
        "POST /holdings",
        "How many messages each pass over a cell's queue would touch",
        |call, request| async move { call.app.holdings(&call.actor, request).await },
    );
    api.add("POST /collections", "One pass over a cell's queue (operator)", |call, request| async move {
        call.app.collect(&call.actor, request).await
    });
    api.add("POST /plans", "Freeze the plan of a replay or dismissal (operator)", |call, request| async move {
        call.app.preview(&call.actor, request).await
    });
    api.add("POST /replays", "Confirm a plan and start its replay (operator)", |call, request| async move {
        call.app.confirm(&call.actor, request).await
    });
    api.add("GET /replays", "The history, newest first", |call, filter| async move {
        call.app.history(&call.actor, filter).await
    });
    api.add("GET /replays.csv", "The history as CSV", |call, filter| async move {
        call.app.history_file(&call.actor, filter, FileFormat::Csv).await
    });
    api.add("GET /replays.jsonl", "The history as JSON Lines", |call, filter| async move {
        call.app.history_file(&call.actor, filter, FileFormat::JsonLines).await
    });
    api.add("GET /replays/{id}", "One replay", |call, _: Nothing| async move {
        call.app.replay(&call.actor, call.id.parse()?).await
    });
    api.add("GET /replays/{id}/tasks", "A replay's tasks, in sending order", |call, request| async move {
        call.app.replay_tasks(&call.actor, call.id.parse()?, request).await
    });
    api.add("GET /replays/{id}/events", "Who did what to a replay", |call, _: Nothing| async move {
        call.app.replay_events(&call.actor, call.id.parse()?).await
    });
    api.add("POST /replays/{id}/rate", "Change the rate (operator)", |call, request: RateRequest| async move {
        call.app.set_rate(&call.actor, call.id.parse()?, request.rate).await
    });
    api.add(
        "POST /replays/{id}/go-on",
        "Skip the rest of the delay, or the canary (operator)",
        |call, request: Option<GoOnRequest>| async move {
            call.app.go_on(&call.actor, call.id.parse()?, request.unwrap_or_default()).await
        },
    );
    let controls = [
        (Control::Pause, "Pause a replay (operator)"),
        (Control::Resume, "Resume a paused, halted or interrupted replay (operator)"),
        (Control::Retry, "Send the tasks that failed or are in doubt again (operator)"),
        (Control::Cancel, "Cancel a replay (operator)"),
        (Control::Restore, "Take a dismissal back (operator)"),
    ];
    for (control, summary) in controls {
        api.add(&format!("POST /replays/{{id}}/{}", control.key()), summary, move |call, _: Nothing| async move {
            call.app.control(&call.actor, call.id.parse()?, control).await
        });
    }
    api.add("GET /audit", "Audit events, newest first (admin of every cell)", |call, page: AuditPage| async move {
        call.app.audit_events(&call.actor, page.before, page.limit.unwrap_or(DEFAULT_PAGE)).await
    });
    api.into_router()
}
