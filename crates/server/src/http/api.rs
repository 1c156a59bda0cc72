//! The routes under `/api/v1`.

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{self, DefaultBodyLimit, FromRequestParts, Path, State},
    http::request::Parts,
    routing::{get, post},
};
use dlqx_model::{
    ConfirmRequest, Error, Plan, PreviewRequest, Query, Replay, ReplayId, ScanProgress, Setup, Summary, TaskDetail,
    TaskPage, TaskReplay, TaskRequest, TasksRequest,
};
use serde::Deserialize;

use super::reply::{Body, Failure, Reply};
use crate::{Actor, Explorer};

type App = State<Arc<Explorer>>;

/// Room for about 100,000 tasks picked one by one.
const LARGEST_REQUEST: usize = 16 << 20;

pub fn routes() -> Router<Arc<Explorer>> {
    Router::new()
        .route("/setup", get(get_setup))
        .route("/summary", post(summarise))
        .route("/tasks", post(list_tasks))
        .route("/task", post(get_task))
        .route("/scans/{id}", get(get_scan).delete(cancel_scan))
        .route("/plans", post(preview_replay))
        .route("/replays", get(list_replays).post(confirm_replay))
        .route("/replays/{id}", get(get_replay))
        .route("/replays/{id}/troubled", get(list_troubled_tasks))
        .route("/replays/{id}/cancel", post(cancel_replay))
        .route("/replays/{id}/resume", post(resume_replay))
        .fallback(async || Failure(Error::not_found("The API has no such route.")))
        .layer(DefaultBodyLimit::max(LARGEST_REQUEST))
}

/// Only this machine can reach the server, so whoever asks is the user who started it.
impl<S: Sync> FromRequestParts<S> for Actor {
    type Rejection = Failure;

    async fn from_request_parts(_: &mut Parts, _: &S) -> Result<Self, Failure> {
        Ok(Self::os_user())
    }
}

async fn get_setup(State(app): App, actor: Actor) -> Json<Setup> {
    Json(app.setup(&actor))
}

async fn summarise(State(app): App, Body(query): Body<Query>) -> Reply<Summary> {
    Ok(Json(app.summary(&query).await?))
}

async fn list_tasks(State(app): App, Body(request): Body<TasksRequest>) -> Reply<TaskPage> {
    Ok(Json(app.tasks(request).await?))
}

async fn get_task(State(app): App, Body(request): Body<TaskRequest>) -> Reply<TaskDetail> {
    Ok(Json(app.task(&request).await?))
}

async fn get_scan(State(app): App, Path(id): Path<String>) -> Json<Option<ScanProgress>> {
    Json(app.scan_progress(&id))
}

async fn cancel_scan(State(app): App, Path(id): Path<String>) -> Json<()> {
    app.cancel_scan(&id);
    Json(())
}

async fn preview_replay(State(app): App, Body(request): Body<PreviewRequest>) -> Reply<Plan> {
    Ok(Json(app.preview(request).await?))
}

async fn confirm_replay(State(app): App, actor: Actor, Body(request): Body<ConfirmRequest>) -> Reply<Replay> {
    Ok(Json(app.confirm(&actor, request).await?.replay))
}

#[derive(Deserialize)]
struct HistoryPage {
    before: Option<ReplayId>,
    limit: Option<u32>,
}

async fn list_replays(State(app): App, extract::Query(page): extract::Query<HistoryPage>) -> Reply<Vec<Replay>> {
    Ok(Json(app.history(page.before, page.limit.unwrap_or(100)).await?))
}

async fn get_replay(State(app): App, Path(id): Path<String>) -> Reply<Replay> {
    Ok(Json(app.replay(id.parse()?).await?))
}

async fn list_troubled_tasks(State(app): App, Path(id): Path<String>) -> Reply<Vec<TaskReplay>> {
    Ok(Json(app.troubled_tasks(id.parse()?).await?))
}

async fn cancel_replay(State(app): App, actor: Actor, Path(id): Path<String>) -> Reply<Replay> {
    Ok(Json(app.cancel(&actor, id.parse()?).await?))
}

async fn resume_replay(State(app): App, actor: Actor, Path(id): Path<String>) -> Reply<Replay> {
    Ok(Json(app.resume(&actor, id.parse()?).await?.replay))
}
