//! One replay in the timeline.

use chrono::TimeDelta;
use dlqx_model::{
    Action, Narrowing, Plan, Replay, Time, TriageEntry,
    format::{count, plural},
};
use leptos::prelude::*;

use super::progress::{look, progress};
use crate::{
    app::{App, Pane},
    parts::{EnvironmentBadge, Icon},
    state::{pace::Pace, wording},
};

pub fn day(app: App, time: Time) -> impl IntoView {
    let clock = app.clock.get();
    let now = app.server_time();
    let relative = [(0, "Today"), (1, "Yesterday")]
        .into_iter()
        .find(|(days, _)| clock.same_day(time, now - TimeDelta::days(*days)));
    view! { <tr class="day"><th colspan="8" scope="rowgroup">{relative.map(|(_, name)| view! { <b>{name}</b> })}{clock.format(time, "%A %-d %B %Y")}</th></tr> }
}

/// The events, the filters and the time that a plan was made from.
pub fn describe_selection(app: App, plan: &Plan) -> String {
    let clock = app.clock.get();
    let steps = &plan.query.filter.0;
    let in_plan = |id: &str| plan.patterns.iter().find(|pattern| pattern.id == id).map(|pattern| pattern.label.clone());
    let label = |id: &str| in_plan(id).or_else(|| app.pattern_labels.read_untracked().get(id).cloned());
    let whole_range = Some(Narrowing::Died(plan.query.scope.range()))
        .filter(|_| !steps.iter().any(|step| matches!(step, Narrowing::Died(_))));
    let mut parts = vec![plan.describe_events()];
    parts.extend(plan.picked.then(|| "picked by hand".to_owned()));
    parts.extend(steps.iter().chain(&whole_range).map(|step| {
        let (name, value) = wording::step(step, &app.setup.read_value().labels, clock, None, label);
        if matches!(step, Narrowing::Died(_)) {
            format!("{name} {value} {}", clock.label())
        } else {
            format!("{name} {value}")
        }
    }));
    parts.retain(|part| !part.is_empty());
    parts.join(" · ")
}

pub fn row<C: Fn(usize) + Copy + 'static>(
    app: App,
    index: usize,
    replay: &Replay,
    pace: Pace,
    cursor: Signal<usize>,
    choose: C,
) -> impl IntoView + use<C> {
    let clock = app.clock.get();
    let plan = &replay.plan;
    let is_dismissal = replay.action == Action::Dismiss;
    let from = |cell: String| {
        let tasks = plan.routes.iter().filter(|route| route.cell == cell).map(|route| route.tasks).sum();
        format!("{} from {cell}", count(tasks))
    };
    let mut facts = vec![Vec::from_iter(plan.cells().into_iter().map(from)).join(", ")];
    facts.extend((!is_dismissal).then(|| {
        format!("{}, {} per second", replay.action.label().to_lowercase(), count(replay.rollout.rate.get().into()))
    }));
    facts.extend(plan.edited.then(|| "payload edited".to_owned()));
    facts.extend(plan.skipped().iter().map(|(tasks, why)| format!("{} left out: {why}", count(*tasks))));
    let accepted = Vec::from_iter(replay.accepted.iter().map(|check| check.key())).join(", ");
    facts.extend((!accepted.is_empty()).then(|| format!("accepted: {accepted}")));
    let destinations: Vec<_> = plan.routes.iter().map(|route| route.destination.as_str()).collect();
    let overridden = replay
        .override_reason
        .clone()
        .map(|why| view! { <p class="why"><span class="caution">"Overrode the playbook: "</span>{why}</p> });
    let (tone, icon) = look(replay);
    view! {
        // On press, so that the row's buttons already act on this row.
        <tr id=Pane::Main.row_id(index) class:cursor=move || cursor.get() == index aria-selected=move || (cursor.get() == index).to_string()
            on:pointerdown=move |_| choose(index) on:focusin=move |_| choose(index)>
            <td><time title=clock.full(replay.started_at)>{clock.format(replay.started_at, "%R")}</time></td>
            <td class="node"><span class=tone><Icon name=icon /></span></td>
            <td>
                <p>
                    <b>{if is_dismissal { "Dismissal " } else { "Replay " }}{replay.id.to_string()}</b><span class="t3">" by "</span>{replay.actor.clone()}
                    " "<EnvironmentBadge name=plan.query.scope.environment().to_owned() />
                </p>
                <p class="why">{replay.reason.clone()}</p>
                {overridden}
                <p class="sel">{plural(replay.planned, "task")}" · "{describe_selection(app, plan)}</p>
                <p class="sel" title=destinations.join("\n")>{facts.join(" · ")}</p>
            </td>
            <td>{progress(app, replay, pace)}</td>
            {if is_dismissal { view! { <td colspan="4"></td> }.into_any() } else { figures(app, replay).into_any() }}
        </tr>
    }
}

pub fn decision(app: App, entry: TriageEntry) -> impl IntoView {
    let clock = app.clock.get();
    view! {
        <tr class="decision">
            <td><time title=clock.full(entry.at)>{clock.format(entry.at, "%R")}</time></td>
            <td class="node"><span class="t2"><Icon name="note" /></span></td>
            <td colspan="6">
                <p><b>{entry.describe(|until| clock.full(until))}</b>" "<EnvironmentBadge name=entry.environment.clone() /></p>
                <p class="why">{entry.note.clone()}</p>
                <p class="sel">{entry.title.clone()}" · "{entry.cells.join(", ")}</p>
            </td>
        </tr>
    }
}

fn figures(app: App, replay: &Replay) -> impl IntoView + use<> {
    let troubles = [
        (replay.failed, "failed", "no"),
        (replay.in_doubt, "in doubt", "caution"),
        (replay.possibly_duplicated, "maybe twice", ""),
        (replay.skipped, "skipped", ""),
    ];
    let troubles = troubles.into_iter().filter(|(tasks, ..)| *tasks > 0);
    let troubles = troubles.map(
        |(tasks, what, tone)| view! { <small><span class=tone>{format!("{} {what}", count(tasks))}</span></small> },
    );
    let checked = replay.checked_at.map(|at| format!("As of {}", app.clock.get().full(at)));
    let figure = |label: &'static str, tasks: u64, is_return: bool| {
        let share = tasks as f64 * 100.0 / replay.sent.max(1) as f64;
        let tone = match tasks {
            0 => "t3",
            _ if is_return && share > replay.rollout.halt_over_percent.into() => "no",
            _ => "",
        };
        // Until the source has been read whole, a zero would be a guess.
        let (figure, below) = match (tasks, &checked) {
            (1.., _) if is_return || checked.is_some() => (count(tasks), format!("{share:.1}%")),
            (_, Some(_)) => (count(0), String::new()),
            _ => ("–".to_owned(), String::new()),
        };
        view! { <td class="r" data-label=label title=checked.clone().unwrap_or("The source has not been read for returns yet".into())><span class=tone>{figure}</span><small>{below}</small></td> }
    };
    let returns = if replay.died_again_unexplained > 0 {
        let died_again = count(replay.died_again_same + replay.died_again_other);
        view! { <td class="r" colspan="2"><span class="no">{died_again}</span><small>"died again, cause not told"</small></td> }.into_any()
    } else {
        view! { {figure("Same error", replay.died_again_same, true)}{figure("Another error", replay.died_again_other, true)} }.into_any()
    };
    let unseen = if replay.is_check_behind && replay.not_seen_again > 0 {
        let since = replay.checked_at.map(|at| app.clock.get().near(at, app.server_time(), "%R"));
        let since = format!("not checked since {}", since.as_deref().unwrap_or("sent"));
        view! { <td class="r"><span class="caution">{count(replay.not_seen_again)}</span><small>{since}</small></td> }
            .into_any()
    } else {
        figure("Not seen again", replay.not_seen_again, false).into_any()
    };
    view! { <td class="r" data-label="Sent"><b>{count(replay.sent)}</b>{troubles.collect_view()}</td>{returns}{unseen} }
}
