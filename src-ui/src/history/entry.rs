//! One replay in the timeline.

use chrono::TimeDelta;
use dlqx_model::{
    Narrowing, Plan, Replay, ReplayState, Time,
    format::{count, duration, plural},
};
use leptos::prelude::*;

use crate::{
    app::{App, Pane},
    parts::{Action, EnvironmentBadge, Icon, Meter},
    state::{commands::Command, wording},
};

pub fn day(app: App, time: Time) -> impl IntoView {
    let (clock, now) = (app.clock.get(), app.server_time());
    let relative = [(0, "Today"), (1, "Yesterday")]
        .into_iter()
        .find(|(days, _)| clock.same_day(time, now - TimeDelta::days(*days)));
    view! { <tr class="day"><th colspan="8" scope="rowgroup">{relative.map(|(_, name)| view! { <b>{name}</b> })}{clock.format(time, "%A %-d %B %Y")}</th></tr> }
}

/// The events, the filters and the time that a plan was made from.
pub fn describe_selection(app: App, plan: &Plan) -> String {
    let (clock, steps) = (app.clock.get(), &plan.query.filter.0);
    let in_plan = |id: &str| plan.patterns.iter().find(|pattern| pattern.id == id).map(|pattern| pattern.label.clone());
    let label = |id: &str| in_plan(id).or_else(|| app.pattern_labels.read_untracked().get(id).cloned());
    let whole_range = Some(Narrowing::Died(plan.query.scope.range()))
        .filter(|_| !steps.iter().any(|step| matches!(step, Narrowing::Died(_))));
    let mut parts = vec![plan.describe_events()];
    parts.extend(plan.picked.then(|| "picked by hand".to_owned()));
    parts.extend(steps.iter().chain(&whole_range).map(|step| {
        let (name, value) = wording::step(step, clock, None, label);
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
    cursor: Signal<usize>,
    choose: C,
) -> impl IntoView + use<C> {
    let (clock, plan) = (app.clock.get(), &replay.plan);
    let routes: Vec<_> =
        plan.routes.iter().map(|route| format!("{} from {}", count(route.tasks), route.cell)).collect();
    let destinations: Vec<_> = plan.routes.iter().map(|route| route.destination.as_str()).collect();
    let left_out: String =
        plan.skipped().iter().map(|(tasks, why)| format!(" · {} left out: {why}", count(*tasks))).collect();
    let (tone, icon) = match replay.state {
        ReplayState::Running => ("live-text", "again"),
        ReplayState::Interrupted => ("caution", "warn"),
        ReplayState::Cancelled => ("t2", "no"),
        ReplayState::Done if replay.failed + replay.in_doubt > 0 => ("no", "warn"),
        ReplayState::Done => ("t2", "again"),
    };
    let figure = |tasks: u64, tone: &'static str| view! { <td class="r"><span class=if tasks == 0 { "t3" } else { tone }>{count(tasks)}</span></td> };
    let twice = (replay.possibly_duplicated > 0)
        .then(|| view! { <small>{count(replay.possibly_duplicated)}" maybe twice"</small> });
    view! {
        // On press, so that the row's buttons already act on this row.
        <tr id=Pane::Main.row_id(index) class:cursor=move || cursor.get() == index aria-selected=move || (cursor.get() == index).to_string()
            on:pointerdown=move |_| choose(index) on:focusin=move |_| choose(index)>
            <td><time title=clock.full(replay.started_at)>{clock.format(replay.started_at, "%R")}</time></td>
            <td class="node"><span class=tone><Icon name=icon /></span></td>
            <td>
                <p><b>"Replay "{replay.id.to_string()}</b><span class="t3">" by "</span>{replay.actor.clone()}" "<EnvironmentBadge name=plan.query.scope.environment().to_owned() /></p>
                <p class="why">{replay.reason.clone()}</p>
                <p class="sel">{plural(replay.planned, "task")}" · "{describe_selection(app, plan)}</p>
                <p class="sel" title=destinations.join("\n")>{format!("{} · {} per second{left_out}", routes.join(", "), replay.rate)}</p>
            </td>
            <td>{progress(replay, tone)}</td>
            <td class="r"><b>{count(replay.sent)}</b>{twice}</td>
            {figure(replay.failed, "no")}
            {figure(replay.in_doubt, "caution")}
            {figure(replay.skipped, "")}
        </tr>
    }
}

fn progress(replay: &Replay, tone: &'static str) -> impl IntoView + use<> {
    let tried = replay.sent + replay.failed + replay.in_doubt;
    let note = match (replay.state, replay.ended_at, &replay.cancelled_by) {
        (ReplayState::Interrupted, ..) => "Its runner stopped.".to_owned(),
        (ReplayState::Cancelled, _, Some(who)) => format!("By {who}."),
        (_, Some(ended), _) => format!("Took {}.", duration((ended - replay.started_at).num_seconds().max(1))),
        (_, None, Some(_)) => "Cancelling…".to_owned(),
        (_, None, None) => format!(
            "About {} left",
            duration(replay.planned.saturating_sub(replay.settled()).div_ceil(replay.rate.get().into()) as i64)
        ),
    };
    let has_failures = replay.failed + replay.in_doubt > 0;
    let label =
        if replay.state == ReplayState::Done && has_failures { "Finished with failures" } else { replay.state.label() };
    let bar = if replay.state == ReplayState::Running {
        "live"
    } else if has_failures {
        "stopped"
    } else {
        ""
    };
    let button = |is_offered: bool, command, label: &'static str| {
        is_offered.then(|| view! { <Action command class="btn small">{label}</Action> })
    };
    view! {
        <p class="row"><span class=format!("verdict {tone}")>{label}</span><span class="t2 sm num end">{format!("{} of {}", count(tried), count(replay.planned))}</span></p>
        <Meter label=format!("Replay {}", replay.id) done=tried of=replay.planned tone=bar />
        <div class="row controls">
            <span class="t2 sm">{note}</span>
            {button(has_failures || replay.possibly_duplicated > 0, Command::Problems, "Which, and why")}
            {button(replay.state == ReplayState::Interrupted, Command::Resume, "Resume")}
            {button(!replay.state.has_ended(), Command::Cancel, "Cancel")}
        </div>
    }
}
