//! Who replayed what, when and why, and how it ended.

mod entry;
mod filters;
mod progress;

use std::collections::HashMap;

use dlqx_model::{
    Control, GoOnRequest, HistoryFilter, Outcome, Replay, ReplayId, ReplayState, Result, TriageEntry, Wait,
};
use leptos::{prelude::*, task::spawn_local};

use crate::{
    app::{App, Delay, Dialog, Pane, Remote, api},
    failure::Failure,
    parts::{Action, Empty, active_row},
    state::{commands::Command, pace::Pace, view::Screen},
};
pub use entry::describe_selection;

const PAGE: u32 = 100;
const POLL_WHILE_RUNNING_MS: u32 = 500;
const POLL_MS: u32 = 5000;

#[component]
pub fn History() -> impl IntoView {
    let app = App::get();
    let page = Remote::<Vec<Replay>>::new();
    let poll = Delay::new();
    let wanted = RwSignal::new(PAGE);
    let triaged = RwSignal::new(Vec::<TriageEntry>::new());
    let entries = Memo::new(move |_| app.view.read().entries.clone());
    // Every entry on screen is asked for each time, since an old replay can still be resumed or gain returns.
    let load = move || {
        let filter = entries.read_untracked().filter(app.server_time());
        let wanted = wanted.get_untracked() as usize;
        page.load(async move {
            let mut filter = HistoryFilter { limit: Some(PAGE), ..filter? };
            let mut all = Vec::<Replay>::new();
            let entries = HistoryFilter { limit: Some(wanted as u32), ..filter.clone() };
            let entries: Vec<TriageEntry> = api::get(&api::with_query("triage/entries", &entries)).await?;
            while all.len() < wanted && all.len().is_multiple_of(PAGE as usize) {
                let more: Vec<Replay> = api::get(&api::with_query("replays", &filter)).await?;
                let Some(oldest) = more.last() else { break };
                filter.before = Some(oldest.id);
                all.extend(more);
            }
            if *triaged.read_untracked() != entries {
                triaged.set(entries);
            }
            Ok(all)
        });
    };
    Effect::new(move || {
        app.refreshes.track();
        entries.track();
        wanted.track();
        load();
    });
    // What was known stays while the server is away.
    let replays =
        Memo::new(move |known: Option<&Vec<Replay>>| page.value().as_deref().or(known).cloned().unwrap_or_default());
    Effect::new(move || {
        let is_running =
            page.value().is_some_and(|page| page.iter().any(|replay| replay.state.is_active() || replay.in_flight > 0));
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

    // Each state and each rate has a pace of its own.
    let paces = StoredValue::new(HashMap::<(ReplayId, ReplayState, u32), Pace>::new());
    let rows = move || {
        if replays.read().iter().any(|replay| replay.state.is_active()) {
            // A countdown moves on with every answer, changed or not.
            page.value();
        }
        let known = std::mem::take(&mut *paces.write_value());
        let pace = |replay: &Replay| {
            let (key, now) = ((replay.id, replay.state, replay.rollout.rate.get()), app.server_time());
            let mut pace = known.get(&key).copied().unwrap_or(Pace::new(now, replay.settled()));
            pace.observe(now, replay.settled());
            paces.write_value().insert(key, pace);
            pace
        };
        let replays = replays.read();
        let clock = app.clock.get();
        // Below the oldest replay of a full page, others may be missing.
        let oldest = replays.last().filter(|_| replays.len() >= wanted.get() as usize).map(|replay| replay.started_at);
        let decisions = triaged.get().into_iter().filter(|entry| Some(entry.at) > oldest);
        let decisions = decisions.map(|decision| (decision.at, entry::decision(app, decision).into_any()));
        let row = |(index, replay): (usize, &Replay)| {
            (replay.started_at, entry::row(app, index, replay, pace(replay), cursor, choose).into_any())
        };
        let mut rows = Vec::from_iter(replays.iter().enumerate().map(row).chain(decisions));
        let mut above = None;
        rows.sort_by_key(|(at, _)| std::cmp::Reverse(*at));
        let with_day = |(at, row)| {
            let starts_day = above.replace(at).is_none_or(|above| !clock.same_day(above, at));
            view! { {starts_day.then(|| entry::day(app, at))}{row} }
        };
        rows.into_iter().map(with_day).collect_view()
    };
    let footer = move || match (page.error(), length.get().max(triaged.read().len())) {
        (Some(error), _) => view! { <Failure error /> }.into_any(),
        (None, 0) if page.value().is_none() => view! { <Empty title="Loading…" /> }.into_any(),
        (None, 0) if entries.get() != Default::default() => {
            view! { <Empty title="No entry passes these filters" /> }.into_any()
        }
        (None, 0) => view! {
            <Empty title="Nothing has been replayed yet">
                <p>"Every replay shows here, with who started it and why."</p>
                <Action command=Command::GoPatterns>"Investigate"</Action>
            </Empty>
        }
        .into_any(),
        (None, shown) if shown < wanted.get() as usize => ().into_any(),
        (None, _) => {
            let more = move |_| *wanted.write() += PAGE;
            view! { <div class="state"><button class="btn plain" on:click=more>"Show older replays"</button></div> }
                .into_any()
        }
    };
    view! {
        <filters::Filters />
        <main class="history">
            {app.is_history_local().then(|| view! { <p class="banner">"This history is on this machine only. Your team does not see these replays."</p> })}
            <Show when=move || page.error().is_some() && !replays.read().is_empty()>
                <p class="banner" role="status">"The history could not be refreshed. These entries are as they last stood."</p>
            </Show>
            <table class="log" id=Pane::Main.id() tabindex="0" role="grid" aria-label="History" aria-activedescendant=active_row(Pane::Main, cursor, length)>
                <thead>
                    <tr>
                        <th class="when" colspan="2"><Action command=Command::SwitchZone class="cut zone">{move || app.clock.get().label()}</Action></th>
                        <th>"Who, reason and selection"</th>
                        <th class="how">"Progress"</th>
                        <th class="r figure">"Sent"</th>
                        <th class="r figure">"Died again,"<br />"same error"</th>
                        <th class="r figure">"Died again,"<br />"another"</th>
                        <th class="r figure">"Not seen"<br />"again"</th>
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
    let open = move |command, dialog: fn(Replay) -> Dialog| {
        app.on(Pane::Main, command, move || app.dialog.set(current().map(dialog)))
    };
    open(Command::Open, |replay| Dialog::ReplayTasks(replay.id, None));
    open(Command::ChangeRate, |replay| Dialog::Rate(replay.id, replay.rollout.rate.get()));
    open(Command::Problems, |replay| {
        let troubles = [
            (Outcome::Failed, replay.failed),
            (Outcome::InDoubt, replay.in_doubt),
            (Outcome::PossiblyDuplicated, replay.possibly_duplicated),
        ];
        Dialog::ReplayTasks(replay.id, troubles.into_iter().find(|(_, tasks)| *tasks > 0).map(|(outcome, _)| outcome))
    });
    app.on(Pane::Main, Command::Investigation, move || {
        let Some(replay) = current() else { return };
        app.refresh();
        app.go(|view| (view.question, view.screen) = ((&replay.plan.query).into(), Screen::Tasks));
    });
    app.on(Pane::Main, Command::ReplayLeft, move || {
        let replay = current().filter(|replay| replay.left.total() > 0);
        app.dialog.set(replay.map(|replay| Dialog::Replay(replay.request_for_leftovers(app.server_time()))));
    });
    let is_shown = StoredValue::new(());
    for control in Control::ALL {
        app.on(Pane::Main, progress::command_of(control).0, move || {
            let Some(replay) = current() else { return };
            let Replay { id, phase, .. } = replay;
            if control == Control::GoOn && phase == Some(Wait::Canary) {
                return app.dialog.set(Some(Dialog::SkipCanary(id, replay.planned.saturating_sub(replay.settled()))));
            }
            let body = (control == Control::GoOn).then_some(GoOnRequest { phase });
            spawn_local(async move {
                let done: Result<Replay> = api::post(&format!("replays/{id}/{}", control.key()), &body).await;
                app.notice.set(done.err().map(|error| error.message));
                is_shown.try_with_value(|()| reload());
            });
        });
    }
}
