//! Confirming a plan, and finding out what became of a confirmation whose answer was lost.

use dlqx_model::{Action as Recovery, ConfirmRequest, Error, ErrorKind, Replay, Status, format::plural};
use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;

use super::Form;
use crate::{
    app::{App, api},
    failure::RETRY_MS,
    state::view::Screen,
    triage,
};

/// Confirming twice is harmless: the server starts a plan once.
pub async fn confirm(app: App, form: Form, request: ConfirmRequest) {
    form.is_confirming.set(true);
    let answer = api::post::<Replay>("replays", &request).await;
    form.is_confirming.set(false);
    let outcome = match answer {
        Err(error) if error.kind == ErrorKind::Unavailable => {
            form.problem.set(Some("No answer came, so it may have started. Looking in the history…".to_owned()));
            look_up(&request.plan_id, error).await
        }
        answer => answer,
    };
    match outcome {
        Ok(replay) => move_on(app, &replay),
        Err(error) => form.problem.set(Some(error.message)),
    }
}

/// Waits for as long as the server is away.
async fn look_up(plan_id: &str, cause: Error) -> Result<Replay, Error> {
    loop {
        TimeoutFuture::new(RETRY_MS).await;
        if let Ok(history) = api::get::<Vec<Replay>>("replays").await {
            let cause = if cause.message == api::AWAY { "" } else { &cause.message };
            let absent =
                format!("The history does not show it. Confirm again: a plan is only ever started once. {cause}");
            let replay = history.into_iter().find(|replay| replay.plan.plan_id == plan_id);
            return replay.ok_or_else(|| Error::unavailable(absent));
        }
    }
}

/// A replay wants watching, but a triage goes on with its next pattern. A dismissal takes its tasks out of view.
fn move_on(app: App, replay: &Replay) {
    app.close_dialog();
    let is_dismissal = replay.action == Recovery::Dismiss;
    let is_triage = app.screen.get_untracked() == Screen::Triage;
    if !is_dismissal && !is_triage {
        return app.go(|view| (view.screen, view.entries) = (Screen::History, Default::default()));
    }
    let verb = if is_dismissal { "Dismissed" } else { "Replaying" };
    app.notice.set(Some(format!("{verb} {} as {}", plural(replay.planned - replay.skipped, "task"), replay.id)));
    // After resolving, the cursor has moved on already.
    let is_current = |id: &String| replay.plan.patterns.iter().any(|pattern| pattern.id == *id);
    if app.current_pattern.get_untracked().is_some_and(|current| is_current(&current.id)) {
        triage::move_on(app);
    }
    app.go(|view| view.question.hide(Status::Dismissed));
    app.refresh();
}
