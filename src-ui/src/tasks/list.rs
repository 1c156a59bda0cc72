//! The task list. Only the rows in view exist in the page.

use dlqx_model::{
    Action as Recovery, PreviewRequest, Status, TaskField, TaskRow, TaskState, format::count, value_label,
};
use leptos::{html::Div, prelude::*};

use super::Loaded;
use crate::{
    app::{App, Dialog, Pane},
    failure::Failure,
    investigate::why_empty,
    parts::{Action, Empty, Icon, Template},
    state::{commands::Command, view::View},
};

/// As in `tasks.css`.
const LINE_HEIGHT: usize = 30;
const TWO_LINES_HEIGHT: usize = 44;
const SPARE_ROWS: usize = 10;
const ROWS_AHEAD: usize = 60;

#[component]
pub fn List(loaded: Loaded) -> impl IntoView {
    let app = App::get();
    let scroller = NodeRef::<Div>::new();
    let first_in_view = RwSignal::new(0);
    let length = Signal::derive(move || loaded.rows.read().len());
    // Among several patterns, a second line tells each task's event and error.
    let shows_causes = Memo::new(move |_| app.question.read().pattern().is_none());
    let row_height = move || if shows_causes.get() { TWO_LINES_HEIGHT } else { LINE_HEIGHT };
    let rendered = Memo::new(move |_| {
        let screenful =
            window().inner_height().ok().and_then(|height| height.as_f64()).unwrap_or_default() as usize / row_height();
        let first: usize = first_in_view.get();
        first.saturating_sub(SPARE_ROWS).min(length.get())..(first + screenful + SPARE_ROWS).min(length.get())
    });
    let note_scroll = move || {
        if let Some(list) = scroller.get_untracked() {
            first_in_view.set(list.scroll_top() as usize / untrack(row_height));
        }
    };
    handle_commands(app, loaded, length);
    Effect::new(move || Pane::Main.focus());
    Effect::new(move || {
        if rendered.read().end + ROWS_AHEAD > length.get() {
            loaded.fetch_more();
        }
    });
    Effect::new(move || {
        let top = (loaded.cursor.get() * row_height()) as i32;
        // The heading stays on top.
        let bottom = top + (row_height() + LINE_HEIGHT) as i32;
        // After the frame, by when the list has grown to hold the row.
        request_animation_frame(move || {
            let Some(list) = scroller.try_get_untracked().flatten() else { return };
            list.set_scroll_top(list.scroll_top().max(bottom - list.client_height()).min(top));
            note_scroll();
        });
    });

    let shows_dates = Memo::new(move |_| {
        let rows = loaded.rows.read();
        let clock = app.clock.get();
        let now = app.now.get_untracked();
        [rows.first(), rows.last()].into_iter().flatten().any(|row| !clock.same_day(row.dead_at, now))
    });
    let state = move || match (loaded.page.error(), length.get()) {
        (Some(error), _) => Some(view! { <Failure error /> }.into_any()),
        (None, 0) => why_empty(app).or_else(|| Some(view! { <Empty title="Reading dead tasks…" /> }.into_any())),
        (None, _) => None,
    };
    let active = move || rendered.read().contains(&loaded.cursor.get()).then(|| Pane::Main.row_id(loaded.cursor.get()));
    view! {
        <Bulk loaded />
        <div class="tasks" class:dated=shows_dates class:with-causes=shows_causes class:bare=move || length.get() == 0 node_ref=scroller id=Pane::Main.id() tabindex="0" role="grid"
            aria-label="Tasks" aria-multiselectable="true" aria-activedescendant=active
            aria-rowcount=move || app.answer().map_or(-1, |answer| answer.summary.total as i64 + 1) on:scroll=move |_| note_scroll()>
            <div role="row" class="head" aria-rowindex="1">
                <span role="columnheader"><span class="unseen">"Selected"</span></span>
                <span role="columnheader" aria-sort="descending">"Died ↓"</span>
                <span role="columnheader">"Task"</span>
                <span role="columnheader" class="roomy">{move || app.say(if app.has_workspaces() { "Workspace" } else { "Event" })}</span>
                <span role="columnheader">"Status"</span>
                {move || loaded.columns.get().into_iter().map(|field| heading(app, field)).collect_view()}
            </div>
            <div role="rowgroup" class="rows" style:height=move || format!("{}px", length.get() * row_height())>
                <For each=move || rendered.get() key=|index| *index let:index>
                    {move || loaded.rows.read().get(index).map(|task| row(app, loaded, index, task, shows_dates.get(), shows_causes.get()))}
                </For>
            </div>
        </div>
        {state}
    }
}

fn handle_commands(app: App, loaded: Loaded, length: Signal<usize>) {
    app.on_moves(Pane::Main, loaded.cursor.into(), length, move |index| loaded.move_to(index));
    app.on(Pane::Main, Command::Select, move || {
        if let Some(index) = loaded.position() {
            loaded.toggle(index);
        }
    });
    app.on(Pane::Main, Command::SelectAll, move || loaded.toggle_all());
    for (command, action) in [(Command::Replay, Recovery::Resend), (Command::Dismiss, Recovery::Dismiss)] {
        app.on(Pane::Main, command, move || {
            app.dialog.set(loaded.selection().map(|tasks| Dialog::Replay(PreviewRequest { action, ..tasks })))
        });
    }
    app.on(Pane::Main, Command::ReplayAll, move || {
        app.dialog.set(loaded.counted().map(|query| Dialog::Replay(query.into())))
    });
    app.on(Pane::Main, Command::Advice, move || app.dialog.set(loaded.counted().map(Dialog::Advice)));
    // The address follows the cursor only after a pause.
    app.on(Pane::Main, Command::CopyLink, move || {
        app.copy(app.link_to(View { task: loaded.current(), ..app.view.get() }), "the link")
    });
    app.on(Pane::Main, Command::Edit, move || loaded.edit_current());
    app.on(Pane::Main, Command::Cancel, move || {
        loaded.page.cancel();
        app.summary.cancel();
    });
    for (command, movement) in [(Command::ExtendOn, Command::Next), (Command::ExtendBack, Command::Previous)] {
        app.on(Pane::Main, command, move || {
            let from = loaded.cursor.get();
            app.run(Pane::Main, movement);
            loaded.set_selected(from.min(loaded.cursor.get())..=from.max(loaded.cursor.get()), true);
        });
    }
}

#[component]
fn Bulk(loaded: Loaded) -> impl IntoView {
    let app = App::get();
    let total = move || app.answer().map_or("…".to_owned(), |answer| count(answer.summary.total));
    let chosen = move || match loaded.toggled.read().len() as u64 {
        left_out if loaded.all_selected.get() => Some(count(app.answer()?.summary.total.saturating_sub(left_out))),
        0 => None,
        tasks => Some(count(tasks)),
    };
    let behind_since = move || {
        let listed = loaded.query.get()?.listed_since.filter(|listed| *listed != app.now.get())?;
        let text = format!("Rows are as of {}. Load newer", app.clock.get().format(listed, "%T"));
        Some(view! { <Action command=Command::Refresh class="behind row">{text}</Action> })
    };
    view! {
        <div class="bulk row" hidden=move || loaded.rows.read().is_empty() && !loaded.page.loading.get()>
            {move || chosen().map(|tasks| view! { <b>{tasks}" selected"</b> })}
            <Action command=Command::SelectAll class="btn small quiet">
                <span class="link">{move || if loaded.all_selected.get() { "Select none".to_owned() } else { format!("Select all {}", total()) }}</span>
            </Action>
            <span class="end"></span>
            <Action command=Command::Dismiss class="btn small quiet roomy">"Dismiss"</Action>
            <Action command=Command::Replay class="btn small">{move || if chosen().is_some() { "Replay" } else { "Replay this task" }}</Action>
        </div>
        {behind_since}
    }
}

fn row(
    app: App,
    loaded: Loaded,
    index: usize,
    task: &TaskRow,
    with_date: bool,
    with_cause: bool,
) -> impl IntoView + use<> {
    let clock = app.clock.get();
    let choose = move |event: leptos::ev::MouseEvent| {
        let from = loaded.cursor.get_untracked();
        if event.shift_key() {
            loaded.set_selected(from.min(index)..=from.max(index), true);
        } else if event_target::<web_sys::Element>(&event).tag_name() == "INPUT" {
            loaded.toggle(index);
        }
        loaded.move_to(index);
        Pane::Main.focus();
    };
    let height = if with_cause { TWO_LINES_HEIGHT } else { LINE_HEIGHT };
    view! {
        <div role="row" id=Pane::Main.row_id(index) aria-rowindex=index + 2 style:top=format!("{}px", index * height)
            class:cursor=move || loaded.position() == Some(index) aria-selected=move || loaded.is_selected(index).to_string()
            on:click=choose>
            <span role="gridcell">
                <input type="checkbox" tabindex="-1" aria-label=format!("Select {}", task.shown_id()) prop:checked=move || loaded.is_selected(index)
                    />
            </span>
            <span role="gridcell"><time title=clock.full(task.dead_at)>{clock.format(task.dead_at, if with_date { "%-d %b %T" } else { "%T" })}</time></span>
            <span role="gridcell" class="mono cut" title=task.shown_id().to_owned()>{task.shown_id().to_owned()}</span>
            <span role="gridcell" class="t2 cut roomy">{if app.has_workspaces() { task.workspace_id.clone() } else { task.event.clone() }}</span>
            <span role="gridcell">{status(app, task)}</span>
            {task.columns.iter().map(cell).collect_view()}
            {with_cause.then(|| cause(app, task))}
        </div>
    }
}

fn cause(app: App, task: &TaskRow) -> impl IntoView + use<> {
    let error = app.pattern_labels.read().get(&task.pattern).cloned().unwrap_or_else(|| task.error_type.clone());
    let event = (app.has_workspaces() && !task.event.is_empty()).then(|| format!("{} · ", task.event));
    view! { <span role="gridcell" class="cause t3 cut">{event}<Template text=error /></span> }
}

fn heading(app: App, field: TaskField) -> impl IntoView {
    let title = field.to_string();
    let short = title.strip_prefix("payload.").unwrap_or(&title).to_owned();
    let open = move |_| app.dialog.set(Some(Dialog::Values(field.clone())));
    view! { <span role="columnheader" class="mono cut added" title=title on:click=open>{short}</span> }
}

fn cell(json: &Option<String>) -> impl IntoView + use<> {
    let label = value_label(json.as_deref());
    view! { <span role="gridcell" class="mono cut" class:t3=json.is_none() title=label.clone()>{label.clone()}</span> }
}

pub fn status(app: App, task: &TaskRow) -> AnyView {
    let (label, replay) = task.standing();
    let (tone, icon) = match replay.map(|replay| (replay.state, replay.died_again)) {
        None if task.status == Status::Open => return view! { <span class="t3">{label}</span> }.into_any(),
        Some((TaskState::Failed, _)) => ("no", "no"),
        Some((TaskState::InDoubt | TaskState::HeldBack, _)) => ("caution", "warn"),
        Some((TaskState::Pending | TaskState::InFlight, _)) => ("t2", "right"),
        Some((TaskState::Dismissed, _)) => ("t2", "box"),
        _ if task.status == Status::DiedAgain => ("no", "again"),
        Some((_, Some(_))) => ("t2", "again"),
        _ => ("", "ok"),
    };
    let title =
        replay.and_then(|replay| Some(format!("{label}: {} at {}", replay.replay, app.clock.get().full(replay.at?))));
    view! {
        <span class=format!("verdict {tone}") title=title>
            <Icon name=icon /><span class="cut">{label}</span>" "<span class="t3">{replay.map(|replay| replay.replay.to_string())}</span>
        </span>
    }
    .into_any()
}
