//! What stands out, and the facets. One cursor runs through both.

mod items;

use dlqx_model::{
    Facet, FieldValues, Outlier, OwnField, TaskField, ValuesRequest,
    format::{count, plural},
    json, value_label,
};
use futures::future::try_join_all;
use leptos::prelude::*;

use crate::{
    app::{App, Dialog, Pane, Remote, api},
    parts::{Action, Icon, Key, active_row, percent},
    state::{commands::Command, fields::Place, wording},
};
use items::{Item, items};

/// As many as the server lists of the usual facets.
const VALUES_LISTED: usize = 20;

/// The counts of the fields that the user has added, for the answer that is on screen.
fn load_added(app: App) -> Remote<Vec<FieldValues>> {
    let added = Remote::new();
    let requests = Memo::new(move |_| {
        let request = |field| Some(ValuesRequest::new(app.answer()?.query.clone(), field, Some(VALUES_LISTED)));
        Vec::from_iter(app.fields.read().at(Place::Facet).into_iter().filter_map(request))
    });
    Effect::new(move || {
        let requests = requests.get();
        added.load(async move { try_join_all(requests.iter().map(|request| api::post("values", request))).await });
    });
    added
}

#[component]
pub fn Rail() -> impl IntoView {
    let app = App::get();
    let opened = RwSignal::new(Vec::new());
    let chosen = RwSignal::new(None::<Item>);
    let added = load_added(app);
    let items = Memo::new(move |_| {
        let added = added.value().unwrap_or_default();
        let outliers = app.outliers.value().unwrap_or_default();
        app.answer().map(|answer| items(&answer.summary, &outliers, &added, &opened.read())).unwrap_or_default()
    });
    // It follows its value, above which the outliers may arrive later.
    let cursor = Signal::derive(move || {
        chosen
            .get()
            .and_then(|chosen| {
                items
                    .read()
                    .iter()
                    .position(|item| item.step(false) == chosen.step(false) && item.heading() == chosen.heading())
            })
            .unwrap_or(0)
    });
    let length = Signal::derive(move || items.read().len());
    app.on_moves(Pane::Rail, cursor, length, move |index| chosen.set(items.read().get(index).cloned()));

    let choose = move |index: usize, exclude: bool| {
        let Some(item) = items.get_untracked().get(index).cloned() else { return };
        match item {
            Item::More { field, is_open: true, .. } => return app.dialog.set(Some(Dialog::Values(field))),
            Item::More { field, .. } => {
                opened.write().push(field);
                return chosen.set(items.get_untracked().get(index).cloned());
            }
            _ => item.step(exclude).into_iter().for_each(|step| app.narrow(step)),
        }
        chosen.set(None);
        Pane::Main.focus();
    };
    let wants_first = RwSignal::new(false);
    app.on(Pane::Page, Command::StandsOut, move || wants_first.set(true));
    Effect::new(move || {
        if wants_first.get() && !app.outliers.loading.get() {
            wants_first.set(false);
            match app.outliers.value().and_then(|outliers| outliers.first().cloned()) {
                Some(first) => app.narrow(first.narrow),
                None => app.notice.set(Some("Nothing stands out. Select a time or a pattern to compare".to_owned())),
            }
        }
    });
    app.on(Pane::Page, Command::Facets, || Pane::Rail.focus());
    app.on(Pane::Rail, Command::Open, move || choose(cursor.get(), false));
    app.on(Pane::Rail, Command::Exclude, move || choose(cursor.get(), true));
    let field = move || items.read().get(cursor.get())?.field();
    app.on_field(Pane::Rail, field);
    app.on(Pane::Rail, Command::CountBy, move || {
        app.dialog.set(Some(field().map_or(Dialog::ChooseField, Dialog::Values)))
    });
    app.on(Pane::Rail, Command::Widen, || Pane::Main.focus());

    let groups = move || {
        let total = app.answer().map_or(1, |answer| answer.summary.total);
        let items = items.get();
        let numbered: Vec<_> = items.into_iter().enumerate().collect();
        let group = |members: &[(usize, Item)]| {
            let is_users = !matches!(members[0].1, Item::Outlier(_))
                && !matches!(members[0].1.field(), Some(TaskField::Own(OwnField::Facet(_))));
            let heading = if is_users { members[0].1.heading() } else { app.say(&members[0].1.heading()) };
            let stands_out = matches!(members[0].1, Item::Outlier(_));
            let options = members.iter().map(|&(index, ref item)| {
                let exclude = move |event: leptos::ev::MouseEvent| {
                    event.stop_propagation();
                    choose(index, true);
                };
                let can_exclude = !matches!(item, Item::More { .. });
                view! {
                    <div role="option" id=Pane::Rail.row_id(index) class:cursor=move || cursor.get() == index
                        aria-selected=move || (cursor.get() == index).to_string() on:click=move |_| choose(index, false)>
                        {content(item, total)}
                        {can_exclude.then(|| view! { <span class="exclude" title="Exclude" on:click=exclude><Icon name="minus" /></span> })}
                    </div>
                }
            });
            view! {
                <div role="group" aria-label=heading.clone() class:stand=stands_out>
                    <p class="heading" class:verbatim=is_users aria-hidden="true">{heading.clone()}{stands_out.then(|| comparison(app))}</p>
                    {options.collect_view()}
                </div>
            }
        };
        numbered.chunk_by(|a, b| a.1.heading() == b.1.heading()).map(group).collect_view()
    };
    let placeholder = move || match (app.answer(), app.summary.error()) {
        _ if length.get() > 0 => None,
        (Some(_), _) => Some("No tasks to count."),
        (None, Some(_)) => Some("Not available."),
        (None, None) => Some("Counting…"),
    };
    let comparing = move || match (app.outliers.error(), app.outliers.value()) {
        _ if let Some(error) = added.error() => Some(format!("Your facets were not counted: {error}")),
        (Some(error), _) => Some(format!("No comparison: {error}")),
        (_, Some(outliers)) => outliers.is_empty().then(|| "Nothing stands out.".to_owned()),
        (_, None) => app.outliers.loading.get().then(|| "Comparing…".to_owned()),
    };
    view! {
        <aside class="rail" aria-label="Facets">
            <header class="row">
                <h2>"Facets"</h2>
                <span class="row t3 sm end hints"><Key of=Command::Open />"Keep"<Key of=Command::Exclude />"Exclude"</span>
                <span class="row end idle"><Key of=Command::Facets /></span>
            </header>
            {move || comparing().filter(|_| length.get() > 0).map(|text| view! { <p class="t3 sm comparing">{text}</p> })}
            {move || placeholder().map(|text| view! { <p class="t3 sm aside">{text}</p> })}
            <div class="scroll" id=Pane::Rail.id() tabindex="0" role="listbox" aria-label="Facet values" hidden=move || length.get() == 0
                aria-activedescendant=active_row(Pane::Rail, cursor, length)>
                {groups}
            </div>
            <Action command=Command::CountBy class="btn small quiet any-field">"Count by any field"</Action>
        </aside>
    }
}

fn comparison(app: App) -> impl IntoView {
    let total = app.answer()?.summary.total;
    let outliers = app.outliers.value()?;
    let first = outliers.first()?;
    Some(view! {
        <span class="t3 sm end" title="The shares come from at most 1,000 of these tasks, and from a sample of the others">{first.sampled.then_some("sampled")}</span>
        <Key of=Command::StandsOut />
        <span class="legend row">
            <span><i class="tone these"></i>{format!("These {}", count(total))}</span>
            <span><i class="tone other"></i>{first.against.label()}</span>
        </span>
    })
}

fn content(item: &Item, total: u64) -> AnyView {
    let (class, label, tasks) = match item {
        Item::Outlier(Outlier { field, value, share, share_elsewhere, .. }) => {
            let rounded = |share: &f64| format!("{:.0}%", share * 100.0);
            return view! {
                <code class="cut" title=format!("{field} = {value}")>{field.clone()}<span class="t3">" = "</span><b>{value.clone()}</b></code>
                <div class="pair">
                    <span><i style:width=percent(*share)></i><i style:width=percent(*share_elsewhere)></i></span>
                    <span class="r"><b>{rounded(share)}</b>" vs "{rounded(share_elsewhere)}</span>
                </div>
            }
            .into_any();
        }
        Item::Value { field, json, tasks } => {
            let text = json::text(json.as_deref().unwrap_or_default()).into_owned();
            match field {
                TaskField::Own(OwnField::Facet(Facet::Class)) => (format!("class {text}"), text, *tasks),
                TaskField::Own(OwnField::Facet(Facet::Status)) => {
                    ("cut capital".to_owned(), text.replace('_', " "), *tasks)
                }
                TaskField::Own(OwnField::Facet(_)) => {
                    ("mono cut".to_owned(), wording::or_none(&text).to_owned(), *tasks)
                }
                _ => ("mono cut".to_owned(), value_label(json.as_deref()), *tasks),
            }
        }
        Item::More { rest, .. } => ("t3".to_owned(), plural(rest.values, "other"), rest.count),
    };
    view! {
        <div class="facet">
            <span class=class title=label.clone()>{label.clone()}</span>
            <span class="share"><i style:width=percent(tasks as f64 / total.max(1) as f64)></i></span>
            <span class="r">{count(tasks)}</span>
        </div>
    }
    .into_any()
}
