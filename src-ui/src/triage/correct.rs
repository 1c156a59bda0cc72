//! Merging and splitting patterns, and correcting their class.

use dlqx_model::{
    Class, Pattern, TriageAction, TriageRequest,
    format::{count, plural},
};
use leptos::{prelude::*, task::spawn_local};

use super::send;
use crate::{app::App, parts::Key, state::commands::Command};

const LOOKALIKES_LISTED: usize = 8;

/// `add` gives the request what its action needs.
fn correct(app: App, pattern: String, action: TriageAction, add: impl FnOnce(&mut TriageRequest) + 'static) {
    let sending = send(app, pattern.clone(), action, add);
    app.close_dialog();
    spawn_local(async move {
        match sending.await {
            Ok(_) => app.pattern_cursor.set(Some(pattern)),
            Err(error) => app.notice.set(Some(error.message)),
        }
    });
}

fn table(app: App) -> Vec<Pattern> {
    untrack(|| app.answer()).map(|answer| answer.summary.patterns.clone()).unwrap_or_default()
}

pub fn merge_lookalikes(app: App, pattern: &Pattern) {
    let Some(lookalike) = &pattern.lookalike else {
        let advice = format!("No pattern here is like this one. {} lets you choose another", Command::About.key());
        return app.notice.set(Some(advice));
    };
    let ids = lookalike.among(&table(app)).into_iter().map(|row| row.id.clone()).collect();
    correct(app, lookalike.of.clone(), TriageAction::Merge, |request| request.patterns = ids);
}

pub fn undo(app: App, pattern: &Pattern) {
    let action = if pattern.merged { TriageAction::Unmerge } else { TriageAction::Unsplit };
    if pattern.merged || pattern.split_from.is_some() {
        correct(app, pattern.id.clone(), action, |_| {});
    } else {
        app.notice.set(Some("This pattern was neither merged nor split".to_owned()));
    }
}

#[component]
pub fn SplitBy(pattern: String, name: String, expression: String) -> impl IntoView {
    let app = App::get();
    let split = move |_| {
        let expression = expression.clone();
        correct(app, pattern.clone(), TriageAction::Split, |request| request.split_by = Some(expression))
    };
    view! { <button type="button" class="btn small" aria-label=format!("Split by {name}") on:click=split>"Split"</button> }
}

#[component]
pub fn OtherClasses(pattern: String, class: Class) -> impl IntoView {
    let app = App::get();
    let button = |other: Class| {
        let pattern = pattern.clone();
        let set =
            move |_| correct(app, pattern.clone(), TriageAction::Classify, move |request| request.class = Some(other));
        view! { <button type="button" class="btn small" on:click=set>"It is "{other.key()}</button> }
    };
    view! { <p class="row corrections">{Class::ALL.into_iter().filter(|other| *other != class).map(button).collect_view()}</p> }
}

#[component]
pub fn Merging(pattern: Pattern) -> impl IntoView {
    let app = App::get();
    let table = table(app);
    let own = StoredValue::new(pattern.clone());
    let suggested = pattern.lookalike.as_ref().map(|lookalike| {
        let line = |row: &Pattern| {
            let differs = row.lookalike.as_ref().map(|own| own.differs.clone());
            view! { <p class="row"><code class="cut">{differs}</code><span class="num t2 end">{count(row.count)}</span></p> }
        };
        let others = lookalike.patterns.saturating_sub(LOOKALIKES_LISTED as u64);
        view! {
            <p>{count(lookalike.patterns)}" patterns are probably one: "<code>{lookalike.template.clone()}</code></p>
            {lookalike.among(&table).into_iter().take(LOOKALIKES_LISTED).map(line).collect_view()}
            {(others > 0).then(|| view! { <p class="t3 sm">"And "{plural(others, "other")}</p> })}
            <p class="row corrections">
                <button type="button" class="btn small" on:click=move |_| merge_lookalikes(app, &own.read_value())>"Merge them"</button>
            </p>
        }
    });
    let undoing = (pattern.merged || pattern.split_from.is_some()).then(|| {
        let label = if pattern.merged { "Undo the merge" } else { "Join the parts again" };
        view! { <p class="row corrections"><button type="button" class="btn small" on:click=move |_| undo(app, &own.read_value())>{label}<Key of=Command::Uncorrect /></button></p> }
    });
    let target = RwSignal::new(String::new());
    let merge = move |_| {
        let sources = vec![own.read_value().id.clone()];
        correct(app, target.get_untracked(), TriageAction::Merge, |request| request.patterns = sources)
    };
    let others = table.iter().filter(|row| row.id != pattern.id);
    let options = others
        .map(|row| view! { <option value=row.id.clone()>{row.title()}" ("{count(row.count)}")"</option> })
        .collect_view();
    view! {
        {suggested}
        {undoing}
        <p class="row corrections" hidden={ table.len() < 2 }>
            <select aria-label="Pattern to merge it into" on:change:target=move |event| target.set(event.target().value())>
                <option value="">"Into another pattern…"</option>{options}
            </select>
            <button type="button" class="btn small" disabled=move || target.read().is_empty() on:click=merge>"Merge"</button>
        </p>
    }
}
