//! One line on how the queues and streams stand, since the counts below it show only what has been read.

use dlqx_model::{SourceState, SourcesRequest};
use leptos::prelude::*;

use crate::{
    app::{App, Delay, Dialog, Pane, api},
    parts::{Action, Icon},
    state::commands::Command,
};

const DEPTH_EVERY_MS: u32 = 5000;

#[component]
pub fn Sources() -> impl IntoView {
    let app = App::get();
    let request = Memo::new(move |_| {
        let setup = app.setup.read_value();
        let question = app.question.read();
        let known = setup.environments.iter().find(|known| known.name == question.environment)?;
        let cells = Vec::from_iter(known.broker_cells.iter().filter(|cell| question.cells.contains(cell)).cloned());
        (!cells.is_empty()).then(|| SourcesRequest { environment: known.name.clone(), cells })
    });
    let load = move || match request.get_untracked() {
        Some(request) => app.sources.load(async move { api::post("sources", &request).await }),
        None => app.sources.clear(),
    };
    Effect::new(move || {
        request.track();
        app.refreshes.track();
        load();
    });
    let has_queue = move || app.sources.value().is_some_and(|all| all.iter().any(|source| source.queue.is_some()));
    Delay::new().every(DEPTH_EVERY_MS, move || {
        if untrack(|| (has_queue() || app.sources.error().is_some()) && !app.sources.loading.get()) {
            load();
        }
    });
    app.on(Pane::Page, Command::Sources, move || match request.get() {
        Some(_) => app.dialog.set(Some(Dialog::Sources)),
        None => app.notice.set(Some("These cells read archives, not brokers".to_owned())),
    });

    let entry = move |source: &SourceState| {
        let facts = source.facts(|time| app.clock.get().near(time, app.server_time(), "%R")).join(" · ");
        let warning = source.problem.is_some().then(|| view! { <span class="caution row"><Icon name="warn" /></span> });
        view! { <span class="row cut" title=facts.clone()>{warning}<b>{source.cell.clone()}</b><span class="cut">{facts.clone()}</span></span> }
    };
    let entries = move || match (app.sources.value(), app.sources.error()) {
        (Some(all), _) => all.iter().map(entry).collect_view().into_any(),
        (_, error) => {
            view! { <span class="cut">{error.map_or("Asking the broker…".to_owned(), |error| error.message)}</span> }
                .into_any()
        }
    };
    view! {
        <Show when=move || request.read().is_some()>
            <section class="sources row t2 sm" aria-label="Sources">
                {entries}
                <Action command=Command::Sources class="btn small end">{move || if has_queue() { "Collect" } else { "Partitions" }}</Action>
            </section>
        </Show>
    }
}
