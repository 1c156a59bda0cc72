//! An incident often began before its spike, so a time selection can leave part of it out.

use dlqx_model::{PreviewRequest, Summary, format::plural};
use leptos::prelude::*;

use super::Form;
use crate::{
    app::{App, Pane, Remote, api},
    parts::Key,
    state::commands::Command,
};

/// `None` for tasks that were picked one by one.
pub fn offer(app: App, form: Form, request: &PreviewRequest) -> impl IntoView + use<> {
    request.query.filter.selected_time().filter(|_| request.tasks.is_none())?;
    let outside = Remote::<u64>::new();
    let query = request.query.clone();
    outside.load(async move {
        // The histogram covers the whole range, whatever time is selected.
        let summary: Summary = api::post("counts", &query).await?;
        Ok(summary.histogram.iter().map(|bucket| bucket.count).sum::<u64>().saturating_sub(summary.total))
    });
    let tasks = move || outside.value().map(|tasks| *tasks).filter(|tasks| *tasks > 0);
    app.on(Pane::Dialog, Command::WholeRange, move || form.whole_range.update(|whole| *whole ^= tasks().is_some()));
    Some(move || {
        let label = format!("Also take {} that died outside the selected time", plural(tasks()?, "matching task"));
        Some(view! {
            <section class="step">
                <h3>"Time"</h3>
                <label class="row"><input type="checkbox" bind:checked=form.whole_range />{label}<Key of=Command::WholeRange /></label>
            </section>
        })
    })
}
