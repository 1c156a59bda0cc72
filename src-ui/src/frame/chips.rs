//! The filter as a funnel, with the count after each step, and the total.

use dlqx_model::{Narrowing, Status, format::count};
use leptos::prelude::*;

use crate::{
    app::{App, Pane},
    parts::{Action, Icon, Scanning},
    state::{commands::Command, view::Screen, wording},
};

#[component]
pub fn Chips() -> impl IntoView {
    let app = App::get();
    let in_range = move || app.answer().map_or("…".to_owned(), |answer| count(answer.summary.in_range));
    let chips = move || {
        let steps = app.question.read().steps.clone();
        // A triage always hides what is settled, which needs no saying.
        let is_given =
            |step| app.screen.get() == Screen::Triage && Status::SETTLED.map(Narrowing::hiding).contains(step);
        (1..=steps.len())
            .filter(|length| !is_given(&steps[length - 1]))
            .map(|length| chip(app, &steps[..length], length == steps.len()))
            .collect_view()
    };
    view! {
        <div class="narrow row">
            <div class="funnel row"><span class="t2 sm"><b class="num">{in_range}</b>" in range"</span>{chips}</div>
            <div class="end row" role="status">
                {move || match app.summary.progress.get() {
                    Some(progress) => view! { {so_far(app)}<Scanning progress /> }.into_any(),
                    None => total(app).into_any(),
                }}
                <Show when=move || app.summary.progress.read().is_some()>
                    <Action command=Command::Cancel class="btn small">"Cancel"</Action>
                </Show>
            </div>
        </div>
    }
}

/// The chip of the last of `steps`.
fn chip(app: App, steps: &[Narrowing], is_last: bool) -> impl IntoView + use<> {
    let index = steps.len() - 1;
    let label = |id: &str| app.pattern_labels.read().get(id).cloned();
    let context = app.query.get().ok().map(|query| query.scope.range().to());
    let (name, value) = wording::step(&steps[index], &app.setup.read_value().labels, app.clock.get(), context, label);
    // While the next answer loads, the last one still knows the steps that have not changed.
    let left = app
        .answer()
        .filter(|answer| answer.query.filter.0.starts_with(steps))
        .map(|answer| answer.summary.after_step[index]);
    let remove_label = format!("Remove filter: {name} {value}");
    let title = value.clone();
    let remove = move |_| {
        Pane::Main.focus();
        app.go(|view| view.remove_step(index));
    };
    view! {
        <Icon name="right" />
        <span class="chip" class:on=is_last>
            <span>{name}</span>
            <bdi class="cut" title=title>{value}</bdi>
            <b>{left.map_or("…".to_owned(), count)}</b>
            <button aria-label=remove_label on:click=remove><Icon name="x" /></button>
        </span>
    }
}

fn so_far(app: App) -> impl IntoView {
    let answer = app.answer().filter(|answer| answer.summary.is_partial)?;
    let tasks = dlqx_model::format::plural(answer.summary.total, "task");
    Some(
        view! { <p class="partial row"><span class="caution row"><Icon name="warn" /><b>"Partial"</b></span>{tasks}" so far"</p> },
    )
}

fn total(app: App) -> impl IntoView {
    let answer = app.answer().filter(|answer| !answer.summary.is_partial)?;
    let summary = &answer.summary;
    let patterns = summary.pattern_count();
    let is_triage = app.screen.get() == Screen::Triage;
    let listed = || summary.patterns.iter().map(|pattern| pattern.count).sum::<u64>() + summary.other_patterns.count;
    let total = if is_triage { listed() } else { summary.total };
    let are_open = is_triage && !app.question.read().set_aside;
    let noun = format!("{} task{}", if are_open { "open" } else { "dead" }, if total == 1 { "" } else { "s" });
    let patterns =
        (app.screen.get() != Screen::Tasks).then(|| format!(" in {}", dlqx_model::format::plural(patterns, "pattern")));
    let open =
        summary.describe_open().filter(|_| !is_triage).map(|open| view! { <span class="sm open">"· "{open}" "</span> });
    let exactness = match summary.gaps.describe() {
        None => view! { <span class="t3 sm">"· exact"</span> }.into_any(),
        Some(gaps) => view! {
            <Action command=Command::Problems class="btn small quiet gaps">
                <span class="caution row"><Icon name="warn" /></span>{gaps}
            </Action>
        }
        .into_any(),
    };
    let notices = summary.gaps.notices.len() as u64;
    let notices = (notices > 0).then(|| {
        view! {
            <Action command=Command::Problems class="btn small quiet gaps">
                <span class="caution row"><Icon name="warn" /></span>{dlqx_model::format::plural(notices, "notice")}
            </Action>
        }
    });
    Some(view! {
        <p class="total" class:stale=move || app.summary.loading.get()>
            <b>{count(total)}</b>" "<span>{noun}<span class="roomy">{patterns}</span></span>" "{open}{exactness}{notices}
        </p>
    })
}
