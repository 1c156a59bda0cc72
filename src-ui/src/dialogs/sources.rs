//! Each stream's partitions, and each queue's ways of collecting.

use dlqx_model::{
    CollectAction, CollectRequest, Collection, Holdings, HoldingsRequest, PartitionState, SourceState,
    format::{count, duration, plural},
};
use leptos::prelude::*;

use super::modal::{Close, Modal};
use crate::{
    app::{App, Pane, Remote, api, browser},
    parts::{Action, EnvironmentBadge, Icon},
    state::commands::Command,
};

const WAYS: [(CollectAction, &str, &str); 4] = [
    (CollectAction::Copy, "Copy", "The queue stays as it is"),
    (CollectAction::RemoveSettled, "Remove settled…", "Take out what was replayed or dismissed"),
    (CollectAction::Move, "Move…", "Take each message out once it is in the archive"),
    (CollectAction::Restore, "Restore…", "Put back what was moved and is still open"),
];

/// One pass at a time, whichever queue it is for.
#[derive(Clone, Copy)]
struct Passes {
    /// A pass that changes the queue waits here for its confirmation.
    proposed: RwSignal<Option<(String, CollectAction)>>,
    last: Remote<Collection>,
}

impl Passes {
    fn start(self, app: App, cell: String, action: CollectAction) {
        if self.last.loading.get_untracked() {
            return;
        }
        let environment = app.question.read_untracked().environment.clone();
        let request = CollectRequest { environment, cell, action, only_if_unused: false };
        let (done, outcome) = futures::channel::oneshot::channel();
        self.proposed.set(None);
        // The pass outlives this dialog, and the page should show what it brought.
        wasm_bindgen_futures::spawn_local(async move {
            let report = api::post("collections", &request).await;
            app.refresh();
            if let Err(unseen) = done.send(report) {
                app.notice.set(Some(unseen.map_or_else(|error| error.message, |report: Collection| report.describe())));
            }
        });
        self.last.load(async move { outcome.await.expect("the pass always answers") });
    }
}

#[component]
pub fn Sources(proposal: Option<CollectAction>) -> impl IntoView {
    let app = App::get();
    let passes = Passes { proposed: RwSignal::new(None), last: Remote::new() };
    app.on(Pane::Dialog, Command::Confirm, move || {
        if let Some((cell, action)) = passes.proposed.get() {
            passes.start(app, cell, action);
        }
    });
    // Only a change of cells draws the buttons anew, so that a new depth does not take the focus.
    let cells = Memo::new(move |before: Option<&Vec<String>>| match app.sources.value() {
        Some(all) => all.iter().map(|source| source.cell.clone()).collect(),
        None => before.cloned().unwrap_or_default(),
    });
    Effect::new(move || {
        passes.proposed.set(cells.read().first().cloned().zip(proposal));
        request_animation_frame(|| browser::focus("dialog .choice"));
    });
    let outcome = move || match (passes.last.loading.get(), passes.last.error(), passes.last.value()) {
        (true, ..) => Some(("t2", "Working…".to_owned())),
        (_, Some(error), _) => Some(("no", error.message)),
        (_, _, report) => report.map(|report| match &report.incomplete {
            Some(why) => {
                ("caution", format!("{} The pass is incomplete, and nothing is lost. {why}", report.describe()))
            }
            None => ("t2", report.describe()),
        }),
    };
    view! {
        <Modal label="Sources" class="choices brokers">
            <header class="row">
                <h2>"Queues and streams in"</h2><EnvironmentBadge name=app.question.read_untracked().environment.clone() />
                <Close />
            </header>
            <div class="scroll">{move || cells.get().into_iter().map(|cell| section(app, passes, cell)).collect_view()}</div>
            <div role="status">{move || outcome().map(|(tone, text)| view! { <p class=format!("problem {tone}")>{text}</p> })}</div>
        </Modal>
    }
}

fn section(app: App, passes: Passes, cell: String) -> impl IntoView {
    let name = cell.clone();
    let cell = StoredValue::new(cell);
    let source = Memo::new(move |before: Option<&Option<SourceState>>| {
        let all = app.sources.value();
        all.and_then(|all| all.iter().find(|source| source.cell == *cell.read_value()).cloned())
            .or_else(|| before?.clone())
    });
    let time = move |at| format!("{} {}", app.clock.get().near(at, app.server_time(), "%R"), app.clock.get().label());
    let about = move || {
        let source = source.get()?;
        let facts = source.facts(time).join(" · ");
        let archive = source.queue.map(|queue| {
            let pace = queue.move_every_seconds.map(|pause| format!(", moved every {}", duration(pause)));
            let missed = queue
                .last_collection
                .and_then(|last| last.incomplete)
                .map(|why| format!("The last pass was incomplete. {why}"));
            view! { <p class="t3 sm">"Archive: "{queue.archive}{pace}</p><p class="caution sm">{missed}</p> }
        });
        Some(
            view! { <code class="t3">{source.label}</code><p>{facts}</p>{archive}{partitions(&source.partitions, time)} },
        )
    };
    let is_queue = source.read_untracked().as_ref().is_some_and(|source| source.queue.is_some());
    let may_collect = is_queue && app.may_change(&app.question.read_untracked().environment, &[cell.get_value()]);
    let holdings = Remote::<Holdings>::new();
    let depth = Memo::new(move |_| source.get()?.queue?.depth);
    Effect::new(move || {
        app.refreshes.track();
        depth.track();
        let request =
            HoldingsRequest { environment: app.question.read_untracked().environment.clone(), cell: cell.get_value() };
        if may_collect {
            holdings.load(async move { api::post("holdings", &request).await });
        }
    });
    let touched = move |action| Some(plural(holdings.value()?.touched_by(action), "message"));
    let way = move |(action, title, hint): (CollectAction, &'static str, &'static str)| {
        let is_proposed = move || passes.proposed.get() == Some((cell.get_value(), action));
        let choose = move |_| match action {
            CollectAction::Copy => passes.start(app, cell.get_value(), action),
            _ => passes.proposed.set(Some((cell.get_value(), action))),
        };
        let warnings = move || {
            let warnings = source.get()?.queue.filter(|_| action == CollectAction::Move)?.move_warnings.into_iter();
            Some(
                warnings
                    .map(|warning| view! { <p><span class="caution"><Icon name="warn" /></span>{warning}</p> })
                    .collect_view(),
            )
        };
        view! {
            <button class="option choice" on:click=choose><b>{title}</b><span class="t2 num">{move || touched(action)}</span><span class="t3 sm end">{hint}</span></button>
            <Show when=is_proposed>
                <div class="proposal">
                    {warnings}
                    <Action command=Command::Confirm pane=Pane::Dialog class="btn primary">{title.trim_end_matches('…')}</Action>
                </div>
            </Show>
        }
    };
    view! { <section><h3>{name}</h3>{about}{may_collect.then(|| WAYS.map(way))}</section> }
}

fn partitions<F: Fn(dlqx_model::Time) -> String>(all: &[PartitionState], time: F) -> impl IntoView + use<F> {
    let row = |one: &PartitionState| {
        let offsets = if one.first_offset < one.next_offset {
            format!("{} to {}", one.first_offset, one.next_offset - 1)
        } else {
            "None".into()
        };
        view! {
            <tr>
                <td class="cut mono" title=one.name.clone()>{one.name.clone()}</td><td class="num">{offsets}</td><td class="r">{count(one.first_offset)}</td>
                <td>{one.oldest.map(&time)}</td><td>{one.expires_at.map(&time)}</td><td class="t2">{one.retention.clone()}</td>
            </tr>
        }
    };
    let rows = all.iter().map(row).collect_view();
    (!all.is_empty()).then(|| view! {
        <table class="sm">
            <tr><th>"Partition"</th><th>"Offsets"</th><th class="r">"Removed"</th><th>"Oldest"</th><th>"May expire from"</th><th>"Retention"</th></tr>
            {rows}
        </table>
    })
}
