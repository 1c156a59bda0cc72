//! One line on how the queues and streams stand, since the counts below it show only what has been read.

use dlqx_model::{
    SourceState, SourcesRequest,
    format::{count, plural},
};
use leptos::prelude::*;

use crate::{
    app::{App, Delay, Dialog, Pane, api},
    parts::{Action, Icon},
    state::commands::Command,
};

const DEPTH_EVERY_MS: u32 = 5000;
/// More than this are summed up here, and listed in the overview.
const MOST_LISTED: usize = 3;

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
    let are_many = move || request.read().as_ref().is_some_and(|request| request.cells.len() > MOST_LISTED);
    let has_queue = move || app.sources.value().is_some_and(|all| all.iter().any(|source| source.queue.is_some()));
    Delay::new().every(DEPTH_EVERY_MS, move || {
        if untrack(|| (has_queue() || app.sources.error().is_some()) && !app.sources.loading.get() && !are_many()) {
            load();
        }
    });
    app.on(Pane::Page, Command::Sources, move || match request.get() {
        Some(_) if are_many() => _ = app.run(Pane::Page, Command::GoOverview),
        Some(_) => app.dialog.set(Some(Dialog::Sources(None))),
        None => app.notice.set(Some(app.say("These cells read archives, not brokers"))),
    });

    let entry = move |source: &SourceState| {
        let facts = source.facts(|time| app.clock.get().near(time, app.server_time(), "%R")).join(" · ");
        let warning = source.problem.is_some().then(|| view! { <span class="caution row"><Icon name="warn" /></span> });
        view! { <span class="row cut" title=facts.clone()>{warning}<b>{source.cell.clone()}</b><span class="cut">{facts.clone()}</span></span> }
    };
    let entries = move || match (app.sources.value(), app.sources.error()) {
        (Some(all), _) if are_many() => view! { <span class="cut">{summed_up(app, &all)}</span> }.into_any(),
        (Some(all), _) => all.iter().map(entry).collect_view().into_any(),
        (_, error) => {
            view! { <span class="cut">{error.map_or("Asking the broker…".to_owned(), |error| error.message)}</span> }
                .into_any()
        }
    };
    let label = move || match app.sources.value() {
        _ if has_queue() => "Collect",
        Some(all) if all.iter().any(|source| source.dead_set.is_some()) => "Sources",
        _ => "Partitions",
    };
    view! {
        <Show when=move || request.read().is_some()>
            <section class="sources row t2 sm" aria-label="Sources">
                {entries}
                <Action command=Command::Sources class="btn small end">{label}</Action>
            </section>
        </Show>
    }
}

fn summed_up(app: App, all: &[SourceState]) -> String {
    let queues: Vec<_> = all.iter().filter_map(|source| source.queue.as_ref()).collect();
    let held = queues.iter().filter_map(|queue| queue.depth.as_ref()).map(|depth| depth.waiting + depth.in_progress);
    let mut facts = vec![app.say(&plural(all.len() as u64, "cell"))];
    facts.extend((!queues.is_empty()).then(|| format!("{} in the queues", count(held.sum()))));
    let unanswered = all.iter().filter(|source| source.problem.is_some()).count() as u64;
    facts.extend((unanswered > 0).then(|| format!("{} could not be asked", count(unanswered))));
    facts.join(" · ")
}
