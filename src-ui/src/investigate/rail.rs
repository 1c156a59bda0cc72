//! What stands out, and the facets. One cursor runs through both.

use dlqx_model::{
    Facet, FacetCounts, Narrowing, Outlier, Summary,
    format::{count, plural},
};
use leptos::prelude::*;

use crate::{
    app::{App, Pane},
    parts::{Icon, Key, active_row, percent},
    state::{commands::Command, wording},
};

const VALUES_AT_FIRST: usize = 4;

#[derive(Clone, PartialEq)]
enum Item {
    Outlier(Outlier),
    Value {
        facet: Facet,
        value: String,
        tasks: u64,
    },
    /// Opens the facet, or says how much lies beyond what the server lists.
    More {
        facet: Facet,
        values: u64,
        tasks: u64,
    },
}

impl Item {
    fn step(&self) -> Option<Narrowing> {
        match self {
            Self::Outlier(outlier) => Some(outlier.narrow.clone()),
            Self::Value { facet, value, .. } => Some(Narrowing::is(*facet, value)),
            Self::More { .. } => None,
        }
    }

    fn heading(&self) -> &'static str {
        match self {
            Self::Outlier(_) => "What stands out",
            Self::Value { facet, .. } | Self::More { facet, .. } => facet.label(),
        }
    }
}

fn items(summary: &Summary, outliers: &[Outlier], opened: &[Facet]) -> Vec<Item> {
    let mut items: Vec<_> = outliers.iter().cloned().map(Item::Outlier).collect();
    // A facet that no record has says nothing.
    let is_used = |counts: &&FacetCounts| {
        counts
            .values
            .iter()
            .any(|entry| !entry.value.is_empty() && (counts.facet, &*entry.value) != (Facet::Status, "open"))
    };
    for &FacetCounts { facet, ref values, other } in summary.facets.iter().filter(is_used) {
        let is_whole = opened.contains(&facet) || values.len() <= VALUES_AT_FIRST + 1;
        let (shown, hidden) = values.split_at(if is_whole { values.len() } else { VALUES_AT_FIRST });
        items.extend(shown.iter().map(|entry| Item::Value { facet, value: entry.value.clone(), tasks: entry.count }));
        let tasks = other.count + hidden.iter().map(|entry| entry.count).sum::<u64>();
        items.extend((tasks > 0).then_some(Item::More { facet, values: other.values + hidden.len() as u64, tasks }));
    }
    items
}

#[component]
pub fn Rail() -> impl IntoView {
    let app = App::get();
    let opened = RwSignal::new(Vec::new());
    let chosen = RwSignal::new(None::<Item>);
    let items = Memo::new(move |_| {
        let outliers = app.outliers.value().unwrap_or_default();
        app.answer().map(|answer| items(&answer.summary, &outliers, &opened.read())).unwrap_or_default()
    });
    // It follows its value, above which the outliers may arrive later.
    let cursor = Signal::derive(move || {
        chosen
            .get()
            .and_then(|chosen| {
                items.read().iter().position(|item| item.step() == chosen.step() && item.heading() == chosen.heading())
            })
            .unwrap_or(0)
    });
    let length = Signal::derive(move || items.read().len());
    app.on_moves(Pane::Rail, cursor, length, move |index| chosen.set(items.read().get(index).cloned()));

    let choose = move |index: usize, exclude: bool| {
        let Some(item) = items.get_untracked().get(index).cloned() else { return };
        if let Item::More { facet, .. } = item {
            opened.write().push(facet);
            return chosen.set(items.get_untracked().get(index).cloned());
        }
        if let Some(step) = item.step() {
            app.narrow(if exclude { step.excluding() } else { step });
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
    app.on(Pane::Rail, Command::Widen, || Pane::Main.focus());

    let groups = move || {
        let total = app.answer().map_or(1, |answer| answer.summary.total);
        let items = items.get();
        let numbered: Vec<_> = items.into_iter().enumerate().collect();
        let group = |members: &[(usize, Item)]| {
            let heading = app.say(members[0].1.heading());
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
                    <p class="heading" aria-hidden="true">{heading.clone()}{stands_out.then(|| comparison(app))}</p>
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
        Item::Value { facet: Facet::Class, value, tasks } => (format!("class {value}"), value.clone(), *tasks),
        Item::Value { facet: Facet::Status, value, tasks } => {
            ("cut capital".to_owned(), value.replace('_', " "), *tasks)
        }
        Item::Value { value, tasks, .. } => ("mono cut".to_owned(), wording::or_none(value).to_owned(), *tasks),
        Item::More { values, tasks, .. } => ("t3".to_owned(), plural(*values, "other"), *tasks),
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
