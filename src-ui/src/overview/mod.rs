//! Every cell of the environment side by side, worst first.

mod reading;
mod table;

use chrono::TimeDelta;
use dlqx_model::{
    CellOverview, CollectAction, OVERVIEW_HOURS, Overview as Answer, OverviewRequest, Setup, SourcesRequest,
    format::plural,
};
use leptos::prelude::*;

use crate::{
    app::{App, Dialog, Pane, Remote, api, browser},
    failure::Failure,
    parts::{Action, Empty, Icon},
    state::{
        commands::Command,
        view::{Period, Question, Screen},
    },
};

#[derive(Clone, Copy)]
struct Rows {
    answer: Remote<Answer>,
    /// The name of the cell under the cursor. Nothing for the row of all cells.
    chosen: RwSignal<Option<String>>,
}

impl Rows {
    fn current(self) -> Option<CellOverview> {
        let name = self.chosen.get()?;
        self.answer.value()?.cells.iter().find(|cell| cell.name == name).cloned()
    }
}

#[component]
pub fn Overview() -> impl IntoView {
    let app = App::get();
    // Coming back from one cell, the cursor is on it.
    let last_seen = match &app.question.read_untracked().cells[..] {
        [only] if app.came_from_overview.get_value() => Some(only.clone()),
        _ => None,
    };
    let rows = Rows { answer: Remote::new(), chosen: RwSignal::new(last_seen) };
    let environment = Memo::new(move |_| app.question.read().environment.clone());
    Effect::new(move || {
        app.now.track();
        rows.answer.load(load(app, environment.get()));
    });
    Effect::new(move || Pane::Main.focus());
    handle_commands(app, rows);
    let state = move || match (rows.answer.value(), rows.answer.error()) {
        (_, Some(error)) => Some(view! { <Failure error /> }.into_any()),
        (None, None) => Some(view! { <Empty title="Asking the sources…" /> }.into_any()),
        (Some(answer), None) => answer.cells.is_empty().then(|| {
            let advice = "To read a queue anyway, name it in the URL or in the configuration.";
            view! { <Empty title="No dead-letter queue was found"><p>{advice}</p></Empty> }.into_any()
        }),
    };
    let unseen = move || rows.answer.value().map(|answer| answer.unseen.iter().cloned().map(remark).collect_view());
    view! {
        <main class="overview cells" aria-busy=move || rows.answer.loading.get().to_string()>
            {reading::bar(app, rows)}
            <div class="remarks">{unseen}</div>
            <div class="scroll" class:stale=move || rows.answer.loading.get()>{table::table(app, rows)}{state}</div>
            {move || rows.current().map(|cell| about(app, cell))}
        </main>
    }
}

async fn load(app: App, environment: String) -> dlqx_model::Result<Answer> {
    let answer: Answer = api::post("overview", &OverviewRequest { environment, cells: None }).await?;
    let discovers = app.setup.read_value().environments.iter().any(|known| known.discovers);
    // Queues come and go, and the other screens should know of the same ones.
    if discovers {
        app.setup.set_value(api::get::<Setup>("setup").await?);
    }
    Ok(answer)
}

fn handle_commands(app: App, rows: Rows) {
    app.on(Pane::Main, Command::Open, move || open(app, rows.current()));
    app.on(Pane::Main, Command::ChooseCells, move || app.dialog.set(Some(Dialog::Cells)));
    app.on(Pane::Main, Command::AutoRefresh, move || app.auto_refresh.update(|on| *on ^= true));
    let in_dialog = RwSignal::new(None::<SourcesRequest>);
    Effect::new(move || {
        app.refreshes.track();
        if let Some(request) = in_dialog.get() {
            app.sources.load(async move { api::post("sources", &request).await });
        }
    });
    for (command, proposal) in [(Command::Sources, None), (Command::MoveQueue, Some(CollectAction::Move))] {
        app.on(Pane::Main, command, move || {
            let Some(cell) =
                rows.current().filter(|cell| cell.is_queue || (cell.depth.is_some() && proposal.is_none()))
            else {
                return app.notice.set(Some("Choose a queue first".to_owned()));
            };
            app.sources.clear();
            in_dialog.set(Some(SourcesRequest {
                environment: app.question.read().environment.clone(),
                cells: vec![cell.name],
            }));
            app.dialog.set(Some(Dialog::Sources(proposal)));
        });
    }
}

/// Shows the patterns of one cell or of all, over the time that was counted here.
fn open(app: App, cell: Option<CellOverview>) {
    let setup = app.setup.get_value();
    let Some(environment) = app.question.read().environment_in(&setup) else { return };
    let cells = cell.map_or(environment.cells.clone(), |cell| vec![cell.name]);
    if cells.is_empty() {
        return;
    }
    let is_one_archive = matches!(&cells[..], [only] if !environment.broker_cells.contains(only));
    let period = if is_one_archive { Period::Last(TimeDelta::hours(OVERVIEW_HOURS as i64)) } else { Period::default() };
    app.unchosen_period.set(Some(period));
    app.came_from_overview.set_value(true);
    app.pattern_cursor.set(None);
    app.summary.clear();
    app.refresh();
    app.go(|view| {
        view.screen = Screen::Patterns;
        view.question = Question { environment: environment.name.clone(), cells, period, ..Question::default() };
    });
}

fn remark(text: String) -> impl IntoView {
    view! { <p class="remark t2 sm"><span class="caution"><Icon name="warn" /></span>{text}</p> }
}

/// What does not fit the row under the cursor.
fn about(app: App, cell: CellOverview) -> impl IntoView {
    let origins = (!cell.origins.is_empty()).then(|| format!("Fed by {}", cell.origins.join(", ")));
    let may_collect =
        cell.is_queue && app.may_change(&app.question.read_untracked().environment, std::slice::from_ref(&cell.name));
    let messages = plural(cell.depth.unwrap_or(0), "message");
    let move_label = format!("Move {messages}…");
    let actions = may_collect.then(|| {
        view! {
            <Action command=Command::Sources class="btn small">"Collect…"</Action>
            <Action command=Command::MoveQueue class="btn small">{move_label}</Action>
        }
    });
    // The table may have lost room to this panel.
    request_animation_frame(|| {
        if let Some(cursor) = browser::find::<web_sys::Element>("#pane-main .cursor") {
            browser::reveal(&cursor.id());
        }
    });
    view! {
        <section class="about-cell" aria-label=cell.name.clone()>
            <div class="row sm">
                <code class="t3 cut">{cell.label}</code><span class="t2 cut">{origins}</span><span class="end row">{actions}</span>
            </div>
            {cell.retention.map(|retention| view! { <p class="t2 sm">"Retention: "{retention}</p> })}
            {cell.problem.into_iter().chain(cell.obstacle).map(remark).collect_view()}
        </section>
    }
}
