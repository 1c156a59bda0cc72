//! Notifications: of alerts, and of the end of a replay that the user started.

use std::{collections::BTreeSet, sync::Mutex, time::Duration};

use axum::http::Method;
use dlqx_model::{AlertPage, ErrorKind, Replay, ReplayId, ReplayState, format::count};
use tauri::{
    AppHandle,
    async_runtime::{JoinHandle, spawn, spawn_blocking},
};
use tauri_plugin_notification::NotificationExt;

use crate::backend::Backend;

const POLL: Duration = Duration::from_secs(1);
const ALERT_POLL: Duration = Duration::from_secs(3);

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
        // A halt comes as an alert.
        let Some(replay) = ended.filter(|replay| !matches!(replay.state, ReplayState::Paused | ReplayState::Halted))
        else {
            return;
        };
        let [sent, failed, in_doubt] = [replay.sent, replay.failed, replay.in_doubt].map(count);
        let title = format!("Replay {id} {}", replay.state.label().to_lowercase());
        let left = replay.left.describe().map(|left| format!(". {left}")).unwrap_or_default();
        let body = format!("{sent} sent, {failed} failed, {in_doubt} in doubt{left}");
        notify(&app, title, body);
    });
}

/// Those from now on, until the task is aborted.
pub fn alerts(app: AppHandle, backend: Backend) -> JoinHandle<()> {
    spawn(async move {
        let mut after = None;
        loop {
            let path = after.map_or("api/v1/alerts".to_owned(), |after| format!("api/v1/alerts?after={after}"));
            let answer = backend.send(Method::GET, &path, Default::default()).await.unwrap_or_default();
            if let Ok(AlertPage { alerts, last }) = serde_json::from_slice(&answer.body) {
                let fresh = alerts.into_iter().filter(|_| after.is_some());
                for alert in fresh {
                    notify(&app, alert.title, "DLQ Explorer has the details.".to_owned());
                }
                after = Some(last);
            }
            tokio::time::sleep(ALERT_POLL).await;
        }
    })
}

/// Never with a task's text: a notification may be read on a locked screen, and some systems take it for markup.
fn notify(app: &AppHandle, title: String, body: String) {
    let notification = app.notification().builder().title(title).body(body);
    // Showing it blocks on the system's bus.
    spawn_blocking(move || notification.show());
}

/// Waits through a server that is away. Nothing if the user may no longer ask.
async fn ended(backend: &Backend, id: ReplayId) -> Option<Replay> {
    loop {
        tokio::time::sleep(POLL).await;
        match backend.send(Method::GET, &format!("api/v1/replays/{id}"), Default::default()).await {
            Ok(answer) => match serde_json::from_slice::<Replay>(&answer.body).ok()? {
                replay if !replay.state.is_active() => return Some(replay),
                _ => {}
            },
            Err(error) if error.kind == ErrorKind::Unavailable => {}
            Err(_) => return None,
        }
    }
}
