//! Draws what a scan has counted so far, while the rest is read.

use dlqx_model::{Query, Scope, Summary};
use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;

use crate::{
    app::{Answer, App, Delay, api},
    state::view::Screen,
};

const DRAW_EVERY_MS: u32 = 400;

pub fn show_partial_answers(app: App) {
    show_objects_as_they_are_read(app);
    show_cells_as_they_answer(app);
}

fn show(app: App, query: Query, summary: Summary) {
    // An occasion of its own, so that the whole answer may move rows, and keys typed ahead wait for it.
    let occasion = (app.question.get_untracked(), u32::MAX);
    let summary = Summary { is_partial: true, ..summary };
    app.summary.show_meanwhile(Answer { query, summary, occasion, is_triage: false });
}

fn show_objects_as_they_are_read(app: App) {
    let scan = Memo::new(move |_| {
        let progress = app.summary.progress.get()?;
        let is_counting = matches!(app.screen.get(), Screen::Patterns | Screen::Tasks) && progress.objects > 0;
        // A refresh keeps the whole answer in view until it has a newer one.
        let is_whole = |answer: &Answer| !answer.summary.is_partial && answer.occasion.0 == *app.question.read();
        let has_whole_answer = app.answer().is_some_and(|answer| is_whole(&answer));
        app.summary.scan_id().filter(|_| is_counting && !has_whole_answer && progress.cells_answered.is_empty())
    });
    let drawing = Delay::new();
    Effect::new(move || {
        drawing.stop();
        let Some((id, query)) = scan.get().zip(app.query.get_untracked().ok()) else { return };
        drawing.start(async move {
            loop {
                let so_far = api::get::<Option<Summary>>(&format!("scans/{id}/summary")).await;
                if let Some(summary) = so_far.ok().flatten().filter(|summary| summary.total > 0) {
                    show(app, query.clone(), summary);
                }
                TimeoutFuture::new(DRAW_EVERY_MS).await;
            }
        });
    });
}

/// One slow region must not keep the others from view. The server has their results, so this scans nothing.
fn show_cells_as_they_answer(app: App) {
    let answered = Memo::new(move |_| app.summary.progress.get().map(|all| all.cells_answered).unwrap_or_default());
    let loading = Delay::new();
    Effect::new(move |_| {
        let cells = answered.get();
        loading.stop();
        let whole = app.query.get_untracked().ok().filter(|query| cells.len() < query.scope.cells().len())?;
        let scope = Scope::new(whole.scope.environment().to_owned(), cells, whole.scope.range()).ok()?;
        let query = Query { scope, ..whole };
        (app.screen.get_untracked() == Screen::Patterns).then(|| {
            loading.start(async move {
                if let Ok(summary) = api::post("counts", &query).await {
                    show(app, query, summary);
                }
            });
        })
    });
}
