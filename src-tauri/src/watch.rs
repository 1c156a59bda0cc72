//! Tells the user when a replay that they started has ended or stopped.

use std::{collections::BTreeSet, sync::Mutex, time::Duration};

use axum::http::Method;
use dlqx_model::{ErrorKind, Replay, ReplayId, ReplayState, format::count};
use tauri::{AppHandle, async_runtime::spawn};
use tauri_plugin_notification::NotificationExt;

use crate::backend::Backend;

const POLL: Duration = Duration::from_secs(1);

/// By plan, since going on early must not add a second watcher, and two connections can both have an R-1.
static WATCHED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

pub fn until_it_ends(app: AppHandle, backend: Backend, Replay { id, plan, .. }: Replay) {
    let watched = || WATCHED.lock().expect("nothing panics under this lock");
    if !watched().insert(plan.plan_id.clone()) {
        return;
    }
    spawn(async move {
        let ended = ended(&backend, id).await;
        watched().remove(&plan.plan_id);
        let Some(replay) = ended.filter(|replay| replay.state != ReplayState::Paused) else { return };
        // Counts alone: a notification may be read on a locked screen, and some systems take its text for markup.
        let [sent, failed, in_doubt] = [replay.sent, replay.failed, replay.in_doubt].map(count);
        let title = format!("Replay {id} {}", replay.state.label().to_lowercase());
        let body = format!("{sent} sent, {failed} failed, {in_doubt} in doubt");
        // Showing it blocks on the system's bus.
        tauri::async_runtime::spawn_blocking(move || app.notification().builder().title(title).body(body).show());
    });
}

/// Waits through a server that is away. Nothing if the user may no longer ask.
async fn ended(backend: &Backend, id: ReplayId) -> Option<Replay> {
    loop {
        tokio::time::sleep(POLL).await;
        match backend.send(Method::GET, &format!("api/v1/replays/{id}"), Default::default()).await {
            Ok(answer) => match serde_json::from_slice::<Replay>(&answer).ok()? {
                replay if !replay.state.is_active() => return Some(replay),
                _ => {}
            },
            Err(error) if error.kind == ErrorKind::Unavailable => {}
            Err(_) => return None,
        }
    }
}
