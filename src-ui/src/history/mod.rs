//! Who replayed what, when and why, and how it ended.

mod entry;

use dlqx_model::{Replay, ReplayId, ReplayState, Result};
use leptos::{prelude::*, task::spawn_local};

use crate::{
    app::{App, Delay, Dialog, Pane, Remote, api},
    parts::{Action, Empty, Failure, active_row},
    state::{commands::Command, view::Screen},
};
pub use entry::describe_selection;

const PAGE: usize = 100;
const POLL_WHILE_RUNNING_MS: u32 = 500;
const POLL_MS: u32 = 5000;

#[component]
pub fn History() -> impl IntoView {
    let app = App::get();
    let (newest, older, poll) = (Remote::<Vec<Replay>>::new(), Remote::<Vec<Replay>>::new(), Delay::new());
    let load = move || newest.load(async { api::get(&format!("replays?limit={PAGE}")).await });
    Effect::new(move || {
        app.refreshes.track();
        load();
    });
    // Every page that arrives is merged in, so a new entry on top never pushes an old one out.
    let replays = Memo::new(move |known: Option<&Vec<Replay>>| {
        let fresh = [newest.value(), older.value()];
        let mut all: Vec<_> =
            fresh.iter().flatten().flat_map(|page| page.iter()).chain(known.into_iter().flatten()).cloned().collect();
        all.sort_by_key(|replay| std::cmp::Reverse(replay.id));
        all.dedup_by_key(|replay| replay.id);
        all
    });
    Effect::new(move || {
        let is_running =
            newest.value().is_some_and(|page| page.iter().any(|replay| replay.state == ReplayState::Running));
        poll.after(if is_running { POLL_WHILE_RUNNING_MS } else { POLL_MS }, load);
    });

    let chosen = RwSignal::new(None::<ReplayId>);
    let cursor =
        Signal::derive(move || replays.read().iter().position(|replay| Some(replay.id) == chosen.get()).unwrap_or(0));
    let length = Signal::derive(move || replays.read().len());
    let choose = move |index: usize| chosen.set(replays.read_untracked().get(index).map(|replay| replay.id));
    app.on_moves(Pane::Main, cursor, length, choose);
    handle_commands(app, move || replays.read().get(cursor.get()).cloned(), load);
    Effect::new(move || Pane::Main.focus());
    // Pinned to an entry, so that someone else's new replay cannot slide under the cancel key.
    Effect::new(move || {
        if chosen.read().is_none() && length.get() > 0 {
            choose(0);
        }
    });

    let rows = move || {
        let (replays, clock) = (replays.read(), app.clock.get());
        let row = |(index, replay): (usize, &Replay)| {
            let starts_day = index == 0 || !clock.same_day(replays[index - 1].started_at, replay.started_at);
            view! { {starts_day.then(|| entry::day(app, replay.started_at))}{entry::row(app, index, replay, cursor, choose)} }
        };
        replays.iter().enumerate().map(row).collect_view()
    };
    let footer = move || match (newest.error().or(older.error()), replays.read().last().map(|oldest| oldest.id)) {
        (Some(error), _) => view! { <Failure error /> }.into_any(),
        (None, None) if newest.value().is_none() => view! { <Empty title="Loading…" /> }.into_any(),
        (None, None) => view! {
            <Empty title="Nothing has been replayed yet">
                <p>"Every replay shows here, with who started it and why."</p>
                <Action command=Command::GoPatterns>"Investigate"</Action>
            </Empty>
        }
        .into_any(),
        (None, Some(ReplayId(1))) => ().into_any(),
        (None, Some(oldest)) => {
            let more =
                move |_| older.load(async move { api::get(&format!("replays?limit={PAGE}&before={oldest}")).await });
            view! { <div class="state"><button class="btn plain" on:click=more>"Show older replays"</button></div> }
                .into_any()
        }
    };
    view! {
        <main class="history">
            {app.is_history_local().then(|| view! { <p class="banner">"This history is on this machine only. Your team does not see these replays."</p> })}
            <table class="log" id=Pane::Main.id() tabindex="0" role="grid" aria-label="History" aria-activedescendant=active_row(Pane::Main, cursor, length)>
                <thead>
                    <tr>
                        <th class="when" colspan="2"><Action command=Command::SwitchZone class="cut zone">{move || app.clock.get().label()}</Action></th>
                        <th>"Who, reason and selection"</th>
                        <th class="how">"Progress"</th>
                        <th class="r figure">"Sent"</th>
                        <th class="r figure">"Failed"</th>
                        <th class="r figure">"In doubt"</th>
                        <th class="r figure">"Skipped"</th>
                    </tr>
                </thead>
                <tbody>{rows}</tbody>
            </table>
            {footer}
        </main>
    }
}

fn handle_commands(
    app: App,
    current: impl Fn() -> Option<Replay> + Copy + 'static,
    reload: impl Fn() + Copy + 'static,
) {
    app.on(Pane::Main, Command::Problems, move || app.dialog.set(current().map(|replay| Dialog::Trouble(replay.id))));
    app.on(Pane::Main, Command::Open, move || {
        let Some(replay) = current() else { return };
        app.refresh();
        app.go(|view| (view.question, view.screen) = ((&replay.plan.query).into(), Screen::Tasks));
    });
    let is_shown = StoredValue::new(());
    for (command, verb) in [(Command::Cancel, "cancel"), (Command::Resume, "resume")] {
        app.on(Pane::Main, command, move || {
            let Some(Replay { id, .. }) = current() else { return };
            spawn_local(async move {
                let done: Result<Replay> = api::post(&format!("replays/{id}/{verb}"), &()).await;
                app.notice.set(done.err().map(|error| error.message));
                is_shown.try_with_value(|()| reload());
            });
        });
    }
}
