//! One pattern: its wording, the values in it, why its tasks belong together, and what the team said.

use dlqx_model::{
    Facet, MessageShape, Narrowing, Pattern, Variable, Wording,
    format::{count, plural},
};
use leptos::prelude::*;

use super::correct::{Merging, OtherClasses, SplitBy};
use crate::{
    app::{App, Remote, api},
    parts::{ClassMark, Entry, Template},
    state::commands::Command,
};

#[component]
pub fn About(pattern: Pattern) -> impl IntoView {
    let app = App::get();
    let wording = Remote::<Wording>::new();
    if let Ok(mut query) = app.query.get_untracked() {
        query.filter.0.push(Narrowing::is(Facet::Pattern, &pattern.id));
        wording.load(async move { api::post("wording", &query).await });
    }
    let may_correct = untrack(|| app.refusal(Command::Merge)).is_none();
    let id = pattern.id.clone();
    let whole = pattern.clone();
    let messages = move || match (wording.value(), wording.error()) {
        (Some(wording), _) => {
            let sampled = (wording.sample < wording.total).then(|| {
                format!("Counted in a sample of {} of {}.", count(wording.sample), plural(wording.total, "task"))
            });
            view! { {wording.messages.iter().cloned().enumerate().map(|(depth, shape)| message(&id, depth, shape)).collect_view()}<p class="t3 sm">{sampled}</p> }.into_any()
        }
        (_, error) => {
            view! { <p class="t3">{error.map_or("Reading…".to_owned(), |error| error.message)}</p> }.into_any()
        }
    };
    let frame = pattern
        .frame
        .map(|frame| view! { <dt>"Frame"</dt><dd><code>{frame.function}" · "{frame.location}</code></dd> });
    let grounds = pattern
        .grouped_by
        .into_iter()
        .map(|ground| view! { <dt>{ground.what}</dt><dd><code>{ground.value}</code></dd> });
    let shared = if pattern.merged { "The latest of the merged patterns has" } else { "Every task has the same" };
    let entries = pattern.triage.map(|triage| triage.entries).filter(|entries| !entries.is_empty());
    let entries = entries.map(|all| view! { <section><h3>"Triage"</h3><ul>{all.into_iter().map(|of| view! { <Entry of /> }).collect_view()}</ul></section> });
    view! {
        <div class="about" class:read-only=!may_correct>
            {entries}
            <section><h3>"Message"</h3>{messages}</section>
            <section><h3>"Class"</h3><p><ClassMark of=pattern.class />" "<span class="t2">{pattern.class_evidence}</span></p><OtherClasses pattern=pattern.id.clone() class=pattern.class /></section>
            <section><h3>{shared}</h3><dl>{grounds.collect_view()}</dl></section>
            <section><h3>"Merging"</h3><Merging pattern=whole /></section>
            <section><h3>"The latest task"</h3><dl>{frame}<dt>"Pattern"</dt><dd><code>{pattern.id}</code></dd></dl></section>
        </div>
    }
}

fn message(pattern: &str, depth: usize, shape: MessageShape) -> impl IntoView + use<> {
    let variable = |Variable { name, values, other, split_by }: Variable| {
        let value = |entry: dlqx_model::ValueCount| {
            view! { <p class="row"><code class="cut" title=entry.value.clone()>{entry.value.clone()}</code><span class="num t2 end">{count(entry.count)}</span></p> }
        };
        // Values that never repeat are alike, and one of them is enough.
        let is_unique = values.first().is_some_and(|commonest| commonest.count == 1);
        let (shown, rest) = values.split_at(if is_unique { 1 } else { values.len() });
        let others = other.values + rest.len() as u64;
        let tasks = other.count + rest.len() as u64;
        let others = (others > 0).then(
            || view! { <p class="row t3 sm">{plural(others, "other")}<span class="num end">{count(tasks)}</span></p> },
        );
        let split = split_by.filter(|_| !is_unique).map(|expression| (pattern.to_owned(), name.clone(), expression));
        let split = split.map(|(pattern, name, expression)| view! { <SplitBy pattern name expression /> });
        view! { <dt><var>{name}</var>{split}</dt><dd>{shown.iter().cloned().map(value).collect_view()}{others}</dd> }
    };
    view! {
        <p>{(depth > 0).then(|| view! { <span class="t3">"Caused by "</span> })}<b>{shape.error_type}</b>" "<span class="t2"><Template text=shape.template /></span></p>
        <dl>{shape.variables.into_iter().map(variable).collect_view()}</dl>
    }
}
