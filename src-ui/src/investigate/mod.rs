//! The first screen: histogram, patterns and facets.

mod brushing;
mod chart;
mod patterns;
mod rail;
mod series;

use dlqx_model::format::count;
use leptos::prelude::*;

use crate::{
    app::App,
    failure::Failure,
    parts::{Action, Empty, Icon},
    state::commands::Command,
};
pub use chart::Chart;
pub use patterns::Patterns;

#[component]
pub fn Investigate() -> impl IntoView {
    let app = App::get();
    view! {
        <main class="investigate" class:stale=move || app.summary.loading.get() && !app.is_partial() aria-busy=move || app.summary.loading.get().to_string()>
            <div class="overview"><Chart compact=false />{move || missing_errors(app)}<Patterns /></div>
            <rail::Rail />
        </main>
    }
}

fn missing_errors(app: App) -> Option<impl IntoView> {
    let missing = app.answer()?.summary.missing_errors.clone();
    let sentences: Vec<_> = missing.describe().into_iter().chain(missing.problems).collect();
    (!sentences.is_empty()).then(|| view! {
        <p class="remark t2 sm" role="note"><span class="caution"><Icon name="warn" /></span>{sentences.join(" ")}</p>
    })
}

/// Says why a list has no rows. Nothing when the summary has tasks.
pub fn why_empty(app: App) -> Option<AnyView> {
    if let Some(error) = app.summary.error() {
        if app.question.read().damaged.is_some() {
            return Some(
                view! { <Empty title=error.message><Action command=Command::Widen>"Go on without it"</Action></Empty> }
                    .into_any(),
            );
        }
        if app.question.read().environment_in(&app.setup.read_value()).is_none() {
            let choose =
                view! { <Empty title=error.message><Action command=Command::ChooseCells>"Choose one"</Action></Empty> };
            return Some(choose.into_any());
        }
        return Some(view! { <Failure error /> }.into_any());
    }
    let Some(answer) = app.answer() else { return Some(view! { <Empty title="Reading dead tasks…" /> }.into_any()) };
    let summary = &answer.summary;
    let unreadable = summary.gaps.unread().and(summary.gaps.problems.first());
    let state = match (summary.total, summary.in_range, summary.nearest, unreadable) {
        _ if answer.occasion.0.set_aside && summary.gaps.problems.is_empty() => {
            view! { <Empty title="No pattern is muted or resolved" /> }.into_any()
        }
        _ if answer.is_triage && summary.gaps.problems.is_empty() => {
            let why = "Every task was replayed or dismissed, or its pattern is muted or resolved.";
            view! { <Empty title="Nothing is left to triage"><p>{why}</p></Empty> }.into_any()
        }
        (1.., ..) => return None,
        (_, in_range @ 1.., ..) => view! {
            <Empty title="No task passes these filters">
                <p>{format!("The range holds {} without them.", count(in_range))}</p>
                <span class="row">
                    <Action command=Command::RemoveFilter>"Remove last filter"</Action>
                    <Action command=Command::FurtherBack>"Look further back"</Action>
                </span>
            </Empty>
        }
        .into_any(),
        (_, _, Some(nearest), _) => view! {
            <Empty title="No dead tasks in this range">
                <p>{move || format!("The nearest are around {} {}.", app.clock.get().format(nearest, "%-d %b %Y %H:%M"), app.clock.get().label())}</p>
                <span class="row">
                    <Action command=Command::Nearest class="btn primary">"Go there"</Action>
                    <Action command=Command::AllData>"Show all data"</Action>
                </span>
            </Empty>
        }
        .into_any(),
        (_, _, None, Some(problem)) => {
            let cause = format!("{}: {}", problem.place(), problem.cause);
            view! {
                <Empty title="Nothing here could be read as a dead task">
                    <p>{cause}</p>
                    <Action command=Command::Problems>"See all problems"</Action>
                </Empty>
            }
            .into_any()
        }
        (_, _, None, None) if app.sources.value().is_some_and(|all| all.iter().any(|source| source.queue.is_some())) => view! {
            <Empty title="Nothing has been collected yet">
                <p>"A queue cannot be searched where it lies. Copy its messages to see them here."</p>
                <Action command=Command::Sources class="btn primary">"Collect"</Action>
            </Empty>
        }
        .into_any(),
        (_, _, None, None) if app.sources.value().is_some() => view! { <Empty title=app.say("These cells hold no dead tasks at all") /> }.into_any(),
        (_, _, None, None) => view! {
            <Empty title=app.say("These cells hold no dead tasks at all")>
                <p>"If you expected some, check the source's path. Names that start with _ or . are not read."</p>
            </Empty>
        }
        .into_any(),
    };
    Some(state)
}
