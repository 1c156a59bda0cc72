//! One replay's tasks by outcome, and who did what to it.

use dlqx_model::{
    Action as Recovery, AuditEvent, Outcome, Replay, ReplayId, ReplayTasksRequest, TaskReplay, format::count,
};
use leptos::prelude::*;

use super::modal::{Close, Modal};
use crate::{
    app::{App, Delay, Pane, Remote, api, browser},
    parts::{Empty, Key},
    state::{commands::Command, wording},
};

const PAGE: u32 = 200;
const POLL_MS: u32 = 1000;

#[component]
pub fn ReplayTasks(id: ReplayId, outcome: Option<Outcome>) -> impl IntoView {
    let app = App::get();
    let head = Remote::<(Replay, Vec<AuditEvent>)>::new();
    let page = Remote::<Vec<TaskReplay>>::new();
    let load_head = move || {
        head.load(async move {
            Ok((api::get(&format!("replays/{id}")).await?, api::get(&format!("replays/{id}/events")).await?))
        })
    };
    load_head();
    Delay::new().every(POLL_MS, move || {
        if !head.loading.get_untracked() {
            load_head();
        }
    });
    let outcome = RwSignal::new(outcome);
    let load = move |mut tasks: Vec<TaskReplay>| {
        let request = ReplayTasksRequest {
            outcome: outcome.get(),
            after: tasks.last().map(|task| task.position),
            limit: Some(PAGE),
        };
        page.load(async move {
            tasks.extend(api::get::<Vec<_>>(&api::with_query(&format!("replays/{id}/tasks"), &request)).await?);
            Ok(tasks)
        });
    };
    let parts = Memo::new(move |_| head.value().map(|head| parts(&head.0)).unwrap_or_default());
    let events = Memo::new(move |_| head.value().map(|head| head.1.clone()).unwrap_or_default());
    Effect::new(move || load(Vec::new()));
    Effect::new(move || {
        let chosen = outcome.get();
        if chosen.is_some() && head.value().is_some() && parts.read().iter().all(|part| part.0 != chosen) {
            outcome.set(None);
        }
    });
    // The rows follow the counts, unless the user has paged on or is moving among them.
    Effect::new(move |before: Option<bool>| {
        let is_known = !parts.read().is_empty();
        let is_first_page = untrack(|| page.value()).is_some_and(|tasks| tasks.len() <= PAGE as usize);
        if before == Some(true) && is_first_page && browser::find::<web_sys::Element>("dialog .outcome:focus").is_none()
        {
            untrack(|| load(Vec::new()));
        }
        is_known
    });
    for (command, by) in [(Command::Right, 1), (Command::Left, -1)] {
        app.on(Pane::Dialog, command, move || {
            let current = parts.read().iter().position(|part| part.0 == outcome.get()).unwrap_or(0);
            if let Some(part) = parts.get().get(current.saturating_add_signed(by)) {
                outcome.set(part.0);
            }
        });
    }

    let tab = move |(own, label, tasks): (Option<Outcome>, &'static str, u64)| {
        view! {
            <button class="chip" class:on=move || outcome.get() == own aria-pressed=move || (outcome.get() == own).to_string() on:click=move |_| outcome.set(own)>
                <span>{label}</span><b>{count(tasks)}</b>
            </button>
        }
    };
    let row = move |task: TaskReplay| {
        let clock = app.clock.get();
        let locator = task.locator.clone();
        let open = move |_| {
            let Some(head) = head.value() else { return };
            app.close_dialog();
            app.refresh();
            app.open_task((&head.0.plan.query).into(), locator.clone());
        };
        let again = task.died_again_at.map(|at| format!("At {}", clock.near(at, app.server_time(), "%T")));
        let detail = Vec::from_iter(again.as_deref().into_iter().chain(task.trouble())).join(" · ");
        view! {
            <button class="option choice outcome" on:click=open>
                <code class="cut">{task.task_id.clone()}</code><span class="t2 cut">{task.locator.cell.clone()}</span>
                <span class="cut">{task.label()}</span><span class="t2 cut" title=detail.clone()>{detail.clone()}</span>
            </button>
        }
    };
    let failure = Memo::new(move |_| page.error().or(head.error()));
    let tasks = move || {
        match (page.value(), failure.get()) {
        (_, Some(error)) => view! { <Empty title=error.message /> }.into_any(),
        (None, _) => view! { <Empty title="Loading…" /> }.into_any(),
        (Some(tasks), _) if tasks.is_empty() => view! { <Empty title="No task can be named here"><p>"A return that carries only the replay's id is counted, but belongs to no task."</p></Empty> }.into_any(),
        (Some(tasks), _) => {
            let rows = tasks.iter().cloned().map(row).collect_view();
            let may_have_more = tasks.len() % PAGE as usize == 0;
            let more = view! { <button class="option choice link" on:click=move |_| untrack(|| load(tasks.to_vec()))>"Show more"</button> };
            view! { {rows}{may_have_more.then_some(more)} }.into_any()
        }
    }
    };
    let event = move |event: &AuditEvent| {
        let (what, detail) = wording::event(event);
        view! { <li><time class="t3">{app.clock.get().near(event.at, app.server_time(), "%T")}</time><span><b>{what}</b>" "<span class="t2">{detail.to_owned()}</span></span></li> }
    };
    view! {
        <Modal label="Tasks of a replay" class="outcomes choices">
            <header class="row">
                <h2>"Tasks of "{id.to_string()}</h2>
                <span class="row t3 sm"><Key of=Command::Left /><Key of=Command::Right />"Outcome"<Key of=Command::Next /><Key of=Command::Previous />"Task"</span>
                <Close />
            </header>
            <ol class="events" aria-label="Events" tabindex="0">{move || events.read().iter().map(event).collect_view()}</ol>
            <div class="parts row">{move || parts.get().into_iter().map(tab).collect_view()}</div>
            <div class="scroll options" tabindex="0" autofocus>{tasks}</div>
        </Modal>
    }
}

fn parts(replay: &Replay) -> Vec<(Option<Outcome>, &'static str, u64)> {
    let waiting = if replay.action == Recovery::Dismiss { 0 } else { replay.planned.saturating_sub(replay.settled()) };
    let (same, other) = if replay.died_again_unexplained > 0 {
        ("Died again", "Died again, in another pattern")
    } else {
        ("Died again, same error", "Died again, another error")
    };
    let unseen = if replay.is_check_behind { "Not checked since" } else { "Not seen again" };
    let all = [
        (None, "All", replay.planned),
        (Some(Outcome::Failed), "Failed to send", replay.failed),
        (Some(Outcome::InDoubt), "In doubt", replay.in_doubt),
        (Some(Outcome::PossiblyDuplicated), "Possibly twice", replay.possibly_duplicated),
        (Some(Outcome::DiedAgainSame), same, replay.died_again_same),
        (Some(Outcome::DiedAgainOther), other, replay.died_again_other),
        (Some(Outcome::Succeeded), "Succeeded", replay.succeeded),
        (Some(Outcome::NotSeenAgain), unseen, replay.not_seen_again),
        (Some(Outcome::Skipped), "Skipped", replay.skipped),
        (
            Some(Outcome::Waiting),
            if replay.in_flight > 0 { "In flight or not sent yet" } else { "Not sent yet" },
            waiting,
        ),
    ];
    all.into_iter().filter(|(.., tasks)| *tasks > 0).collect()
}
