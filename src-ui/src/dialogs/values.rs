//! Every value of one field with its count, and the places where the field can be shown.

use dlqx_model::{
    FieldValue, FieldValues, TaskField, ValuesRequest,
    format::{count, plural},
    value_label,
};
use leptos::{ev::KeyboardEvent, prelude::*};

use super::modal::{Close, Modal};
use crate::{
    app::{App, Pane, Remote, api, browser},
    parts::{Action, Empty, Icon, Key, Scanning, active_row, percent},
    state::{commands::Command, fields::Place},
};

/// The file has the rest.
const MOST_VALUES: usize = 100_000;
/// So many more rows are drawn whenever the end comes near.
const ROWS_AT_A_TIME: usize = 200;

#[component]
pub fn Values(field: TaskField) -> impl IntoView {
    let app = App::get();
    let title = field.to_string();
    let field = StoredValue::new(field);
    let request = move |limit| Ok(ValuesRequest::new(app.query.get_untracked()?, field.get_value(), limit));
    let answer = Remote::<FieldValues>::new();
    answer.scan(|id| async move {
        let mut request = request(Some(MOST_VALUES))?;
        request.query.scan_id = Some(id);
        api::post("values", &request).await
    });
    let typed = RwSignal::new(String::new());
    let found = Memo::new(move |_| {
        let wanted = typed.read().trim().to_lowercase();
        let holds = |value: &&FieldValue| value_label(value.json.as_deref()).to_lowercase().contains(&wanted);
        answer.value().map(|answer| Vec::from_iter(answer.values.iter().filter(holds).cloned())).unwrap_or_default()
    });
    let cursor = RwSignal::new(0);
    let drawn = RwSignal::new(ROWS_AT_A_TIME);
    let length = Signal::derive(move || found.read().len().min(drawn.get()));
    let narrow = move |index: usize, exclude: bool| {
        let json = found.read_untracked().get(index).map(|value| value.json.clone());
        if let Some(step) = json.and_then(|json| field.get_value().narrowing(json.as_deref(), exclude)) {
            app.close_dialog();
            app.narrow(step);
        }
    };
    app.on_moves(Pane::Dialog, cursor.into(), length, move |index| cursor.set(index));
    app.on_field(Pane::Dialog, move || Some(field.get_value()));
    app.on(Pane::Dialog, Command::Open, move || narrow(cursor.get(), false));
    app.on(Pane::Dialog, Command::Exclude, move || narrow(cursor.get(), true));
    app.on(Pane::Dialog, Command::Search, || browser::focus("#find-value"));
    app.on(Pane::Dialog, Command::ExportCsv, move || {
        let request = request(None);
        app.save("values.csv".to_owned(), async move { api::post_for_file("values.csv", &request?).await });
    });

    let draw_more = move |event| {
        let list: web_sys::Element = event_target(&event);
        if list.scroll_top() + 2 * list.client_height() > list.scroll_height() {
            drawn.update(|rows| *rows += ROWS_AT_A_TIME);
        }
    };
    let back_to_list = |event: KeyboardEvent| {
        if matches!(event.key().as_str(), "Enter" | "ArrowDown") {
            event.prevent_default();
            Pane::Dialog.focus();
        }
    };
    let row = move |index: usize| {
        let total = answer.value()?.total;
        let value = found.read().get(index)?.clone();
        let label = value_label(value.json.as_deref());
        Some(view! {
            <li role="option" class="facet" id=Pane::Dialog.row_id(index) class:cursor=move || cursor.get() == index
                aria-selected=move || (cursor.get() == index).to_string() on:click=move |_| narrow(index, false)>
                <span class="mono cut" title=label.clone()>{label.clone()}</span>
                <span class="share"><i style:width=percent(value.count as f64 / total.max(1) as f64)></i></span>
                <span class="r">{count(value.count)}</span>
            </li>
        })
    };
    let state = move || match (answer.value(), answer.error(), answer.progress.get()) {
        (Some(_), ..) => (length.get() == 0).then(|| view! { <Empty title="No value matches" /> }.into_any()),
        (_, Some(error), _) => Some(view! { <Empty title=error.message /> }.into_any()),
        (.., progress) => Some(
            view! { <Empty title="Counting…">{progress.map(|progress| view! { <Scanning progress /> })}</Empty> }
                .into_any(),
        ),
    };
    view! {
        <Modal label="Values" class="values">
            <header class="row">
                <h2 class="mono cut">{title}</h2><span class="t3 sm cut" role="status">{move || answer.value().map(|answer| describe(&answer))}</span>
                <Close />
            </header>
            <label class="row find">
                <Icon name="find" />
                <input id="find-value" aria-label="Find a value" placeholder="Find a value" autocomplete="off" on:keydown=back_to_list
                    on:input=move |event| { typed.set(event_target_value(&event)); cursor.set(0) } />
                <Key of=Command::Search />
            </label>
            {state}
            <ul class="scroll" id=Pane::Dialog.id() tabindex="0" autofocus role="listbox" aria-label="Values" on:scroll=draw_more
                aria-activedescendant=active_row(Pane::Dialog, cursor.into(), length)>
                <For each=move || 0..length.get() key=|index| *index let:index>{move || row(index)}</For>
            </ul>
            <footer class="row">
                <span class="row t3 sm roomy"><Key of=Command::Open />"Keep"<Key of=Command::Exclude />"Exclude"</span>
                <span class="row end">{Place::ALL.map(|place| toggle(app, place, field))}</span>
                <Action command=Command::ExportCsv pane=Pane::Dialog>"CSV"</Action>
            </footer>
        </Modal>
    }
}

fn describe(answer: &FieldValues) -> String {
    let values = answer.values.iter().filter(|value| value.json.is_some()).count() as u64 + answer.other.values;
    let exactness = answer.gaps.describe().unwrap_or("exact".to_owned());
    let rest = if answer.other.values > 0 {
        format!(" · {} only in the CSV", count(answer.other.values))
    } else {
        String::new()
    };
    format!("{} in {} · {exactness}{rest}", plural(values, "value"), plural(answer.total, "task"))
}

fn toggle(app: App, place: Place, field: StoredValue<TaskField>) -> impl IntoView {
    let is_shown = move || app.fields.read().at(place).contains(&field.read_value()).to_string();
    view! { <Action command=Command::showing_at(place) pane=Pane::Dialog class="btn capital" attr:aria-pressed=is_shown>{place.key()}</Action> }
}
