//! Answers the private scheme: the page, the shell's own routes, and the API of whichever backend is open.

use std::sync::Arc;

use axum::{
    Json, Router,
    body::{Body, Bytes, to_bytes},
    extract::{DefaultBodyLimit, State},
    http::{Method, Request, Response, Uri, header},
    response::{AppendHeaders, IntoResponse},
    routing::{any, get, post},
};
use dlqx_model::{
    Action, Control, Error, GAPS_HEADER, Replay,
    desktop::{ConnectRequest, Connection},
};
use dlqx_server::Failure;
use tauri::async_runtime::spawn;
use tower::ServiceExt;

use crate::{shell::Shell, watch, window};

type App = State<Arc<Shell>>;

pub async fn answer(shell: Arc<Shell>, request: Request<Vec<u8>>) -> Response<Vec<u8>> {
    let own = Router::new()
        .route("/", get(async |State(shell): App| Json(shell.state().await)))
        .route("/profiles", get(async || Json(dlqx_connectors::aws::profile_names().await)))
        .route("/pick", post(async |State(shell): App, Json(pick)| Json(window::pick(&shell.app, pick).await)))
        .route(
            "/save",
            post(async |State(shell): App, Json(file)| window::save(&shell.app, file).await.map(Json).map_err(Failure)),
        )
        .route("/open", post(open_link))
        .route("/connect", post(connect))
        .route("/forget", post(forget))
        .route("/sign-in", post(sign_in))
        .route("/events", post(async |State(shell): App| Json(shell.take_events())))
        .route("/quit", post(quit));
    let api = Router::new()
        .nest("/api/v1/desktop", own)
        .route("/api/v1/{*route}", any(forward))
        .layer(DefaultBodyLimit::disable());

    // A private scheme does not decompress, so the page's files are asked for plain.
    let mut request = request.map(Body::from);
    request.headers_mut().remove(header::ACCEPT_ENCODING);
    let Ok(response) = api.with_state(shell).merge(dlqx_server::page_router(dlqx_page::PAGE)).oneshot(request).await;
    let (head, body) = response.into_parts();
    Response::from_parts(head, to_bytes(body, usize::MAX).await.unwrap_or_default().into())
}

async fn connect(State(shell): App, Json(request): Json<ConnectRequest>) -> Result<Json<Option<String>>, Failure> {
    Ok(Json(shell.connect(request.connection, request.token).await?))
}

/// Other schemes can start programs.
async fn open_link(Json(url): Json<String>) -> Result<Json<()>, Failure> {
    if !url.starts_with("https://") && !url.starts_with("http://") {
        return Err(Error::forbidden("Only web addresses are opened.").into());
    }
    Ok(Json(
        open::that_detached(&url)
            .map_err(|_| Error::unavailable(format!("No browser could be started. Open {url}")))?,
    ))
}

async fn forget(State(shell): App, Json(connection): Json<Connection>) -> Json<()> {
    shell.forget(&connection).await;
    Json(())
}

async fn sign_in(State(shell): App) -> Json<()> {
    shell.report(shell.sign_in_again().map(Some));
    Json(())
}

async fn quit(State(shell): App) -> Json<()> {
    spawn(shell.quit());
    Json(())
}

/// Only the method, path and body go on. A team server's token is added behind the page's back.
async fn forward(State(shell): App, method: Method, uri: Uri, body: Bytes) -> Result<impl IntoResponse, Failure> {
    let backend = shell.backend()?;
    let path = uri.path_and_query().map_or("", |path| path.as_str().trim_start_matches('/'));
    let may_send = |control: &Control| control.may_send() && path.ends_with(&format!("/{}", control.key()));
    let may_start_replay = method == Method::POST && (path == "api/v1/replays" || Control::ALL.iter().any(may_send));
    let answer = backend.send(method, path, body).await?;
    if may_start_replay
        && let Ok(replay) = serde_json::from_slice::<Replay>(&answer.body)
        && replay.action != Action::Dismiss
    {
        watch::until_it_ends(shell.app.clone(), backend, replay);
    }
    let headers = [(header::CONTENT_TYPE, "application/json"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")];
    Ok((headers, AppendHeaders(answer.gaps.map(|gaps| (GAPS_HEADER, gaps))), answer.body))
}
