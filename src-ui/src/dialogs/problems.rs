//! What a scan could not read, and what a replay could not confirm.

use dlqx_model::{Problem, ReplayId, TaskReplay, format::count};
use leptos::prelude::*;

use super::Modal;
use crate::{
    app::{App, Pane, Remote, api},
    parts::{Action, Empty},
    state::commands::Command,
};

#[component]
pub fn Problems() -> impl IntoView {
    let gaps = untrack(|| App::get().answer()).map(|answer| answer.summary.gaps.clone()).unwrap_or_default();
    let title = gaps.describe().map_or("Everything was read".to_owned(), |unread| format!("Could not read {unread}"));
    let is_partial = (gaps.problems.len() as u64) < gaps.cells + gaps.objects + gaps.records;
    let note = if is_partial { format!("The first {} are listed.", gaps.problems.len()) } else { String::new() };
    let entry = |problem: Problem| {
        view! { <li><code>{problem.place()}</code><p class="t2">{problem.cause}</p>{problem.excerpt.map(|text| view! { <pre>{text}</pre> })}</li> }
    };
    view! { <Report label="Unreadable data" title note><ul>{gaps.problems.into_iter().map(entry).collect_view()}</ul></Report> }
}

#[component]
pub fn Trouble(id: ReplayId) -> impl IntoView {
    let tasks = Remote::<Vec<TaskReplay>>::new();
    tasks.load(async move { api::get(&format!("replays/{id}/troubled")).await });
    let content = move || match (tasks.value(), tasks.error()) {
        (_, Some(error)) => view! { <Empty title=error.message /> }.into_any(),
        (None, _) => view! { <Empty title="Loading…" /> }.into_any(),
        (Some(tasks), _) if tasks.is_empty() => view! { <Empty title="No task failed or is in doubt" /> }.into_any(),
        (Some(tasks), _) => {
            let entry = |((cell, trouble), ids): ((&str, String), Vec<&str>)| {
                view! { <li><p><b>{count(ids.len() as u64)}</b>{format!(" in {cell} · {trouble}")}</p><pre>{ids.join("  ")}</pre></li> }
            };
            let causes = TaskReplay::by_trouble(&tasks);
            view! { <ul>{causes.into_iter().map(entry).collect_view()}</ul> }.into_any()
        }
    };
    view! { <Report label="Unconfirmed tasks" title=format!("Tasks of {id} that need a look") note="Up to 1,000 are named.".to_owned()>{content}</Report> }
}

#[component]
fn Report(label: &'static str, title: String, note: String, children: Children) -> impl IntoView {
    view! {
        <Modal label class="report">
            <header class="row">
                <h2>{title}</h2><span class="t3 sm">{note}</span>
                <Action command=Command::Widen pane=Pane::Dialog class="btn end">"Close"</Action>
            </header>
            <div class="scroll" tabindex="0" autofocus>{children()}</div>
        </Modal>
    }
}
