//! The totals, and the one action that copies every queue that can safely be read.

use dlqx_model::{
    CellOverview, CollectAction, CollectRequest, Collection, Result,
    format::{count, plural},
};
use futures::{StreamExt, stream};
use leptos::prelude::*;
use wasm_bindgen_futures::spawn_local;

use super::{Rows, remark};
use crate::{
    app::{App, Pane, api},
    parts::{Action, Meter},
    state::commands::Command,
};

/// A browser has six connections to a server, and the page needs some for itself.
const QUEUES_AT_ONCE: usize = 4;

#[derive(Clone, Default)]
struct Reading {
    queues: u64,
    done: u64,
    failures: Vec<String>,
}

pub fn bar(app: App, rows: Rows) -> impl IntoView {
    let reading = RwSignal::new(Reading::default());
    let is_reading = Memo::new(move |_| reading.read().done < reading.read().queues);
    let readable = Memo::new(move |_| {
        let cells = rows.answer.value().map(|answer| answer.cells.clone()).unwrap_or_default();
        let may_collect = app.refusal(Command::ReadAll).is_none();
        Vec::from_iter(cells.into_iter().filter(|cell| may_collect && cell.is_worth_reading()))
    });
    app.on(Pane::Main, Command::ReadAll, move || match readable.get() {
        _ if is_reading.get() => {}
        none if none.is_empty() => app.notice.set(Some("No queue has messages that can safely be read".to_owned())),
        queues => read_all(app, queues, reading),
    });
    let action = move || {
        if is_reading.get() {
            let Reading { queues, done, .. } = reading.get();
            let text = format!("Read {} of {}", count(done), plural(queues, "queue"));
            return Some(
                view! { <span class="scanning row"><Meter label="Reading" done of=queues />{text}</span> }.into_any(),
            );
        }
        let queues = readable.read();
        let messages = plural(queues.iter().filter_map(|queue| queue.depth).sum(), "message");
        let label = format!("Read {messages} in {}", plural(queues.len() as u64, "queue"));
        let title = "Copies them. Every queue stays as it is";
        (!queues.is_empty()).then(|| {
            view! { <Action command=Command::ReadAll class="btn primary" attr:title=title>{label}</Action> }.into_any()
        })
    };
    view! {
        <div class="narrow row">
            <div role="status">{move || rows.answer.value().map(|answer| totals(app, &answer.cells))}</div>
            <span class="end row">{action}</span>
        </div>
        <div class="remarks">{move || reading.get().failures.into_iter().map(remark).collect_view()}</div>
    }
}

fn totals(app: App, cells: &[CellOverview]) -> impl IntoView + use<> {
    let open: u64 = cells.iter().filter_map(|cell| cell.tasks.as_ref()).map(|tasks| tasks.open).sum();
    let noun = if open == 1 { "open task" } else { "open tasks" };
    let number_of = |is_one: fn(&CellOverview) -> bool| cells.iter().filter(|cell| is_one(cell)).count() as u64;
    let doubts = [
        (cells.iter().map(|cell| cell.uncollected).sum(), "message", "not read yet"),
        (number_of(|cell| cell.obstacle.is_some()), "queue", "to be read or moved by name"),
        (number_of(|cell| cell.problem.is_some() || cell.tasks.is_none()), "cell", "not counted whole"),
    ];
    let doubts = doubts.into_iter().filter(|(number, ..)| *number > 0);
    let doubts = doubts.map(|(number, noun, how)| app.say(&format!("· {} {how}", plural(number, noun))));
    view! {
        <p class="total">
            <b>{count(open)}</b>" "<span>{noun}" in "{app.say(&plural(cells.len() as u64, "cell"))}</span>" "
            <span class="caution sm">{Vec::from_iter(doubts).join(" ")}</span>
        </p>
    }
}

/// It goes on if the user leaves the screen.
fn read_all(app: App, queues: Vec<CellOverview>, reading: RwSignal<Reading>) {
    let environment = app.question.read().environment.clone();
    reading.set(Reading { queues: queues.len() as u64, ..Reading::default() });
    let copy = move |queue: CellOverview| {
        let request = CollectRequest {
            environment: environment.clone(),
            cell: queue.name,
            action: CollectAction::Copy,
            only_if_unused: true,
        };
        async move {
            let pass: Result<Collection> = api::post("collections", &request).await;
            let failure = pass.map_or_else(|error| Some(error.message), |pass| pass.incomplete);
            reading.try_update(|reading| {
                reading.done += 1;
                reading.failures.extend(failure.map(|why| format!("{} was not read whole. {why}", request.cell)));
            });
        }
    };
    spawn_local(async move {
        stream::iter(queues).for_each_concurrent(QUEUES_AT_ONCE, copy).await;
        app.refresh();
    });
}
