//! Where a replay stands, and what can be done with it.

use dlqx_model::{
    Action as Recovery, Control, Replay, ReplayState, Wait,
    format::{count, duration},
};
use leptos::prelude::*;

use crate::{
    app::App,
    parts::{Action, Meter},
    state::{commands::Command, pace::Pace},
};

pub fn command_of(control: Control) -> (Command, &'static str) {
    match control {
        Control::Pause => (Command::Pause, "Pause"),
        Control::Resume => (Command::Resume, "Resume"),
        Control::GoOn => (Command::GoOn, "Skip the canary…"),
        Control::Retry => (Command::Retry, "Retry the failed"),
        Control::Cancel => (Command::Cancel, "Cancel"),
        Control::Restore => (Command::Restore, "Restore"),
    }
}

/// Its tone and its icon.
pub fn look(replay: &Replay) -> (&'static str, &'static str) {
    match replay.state {
        state if state.is_active() => ("live-text", "again"),
        ReplayState::Paused => ("caution", "pause"),
        ReplayState::Interrupted => ("caution", "warn"),
        ReplayState::Halted => ("no", "no"),
        ReplayState::Cancelled => ("t2", "no"),
        ReplayState::Dismissed | ReplayState::Restored => ("t2", "box"),
        _ if replay.failed + replay.in_doubt > 0 => ("no", "warn"),
        _ if replay.left.total() > 0 => ("caution", "warn"),
        _ => ("t2", "again"),
    }
}

pub fn progress(app: App, replay: &Replay, pace: Pace) -> impl IntoView + use<> {
    let (tone, _) = look(replay);
    let tried = replay.sent + replay.failed + replay.in_doubt;
    let has_failures = replay.failed + replay.in_doubt > 0;
    let label = match replay.state {
        ReplayState::Done if has_failures => "Finished with failures",
        ReplayState::Done if replay.left.total() > 0 => "Finished with tasks left",
        state => state.label(),
    };
    let is_dismissal = replay.action == Recovery::Dismiss;
    let extent =
        if is_dismissal { replay.describe_counts() } else { format!("{} of {}", count(tried), count(replay.planned)) };
    let bar = match tone {
        "live-text" => "live",
        "no" => "stopped",
        _ => "",
    };
    let meter = (!is_dismissal)
        .then(|| view! { <Meter label=format!("Replay {}", replay.id) done=tried of=replay.planned tone=bar /> });
    let mut buttons: Vec<_> = replay.controls.iter().copied().map(command_of).collect();
    if replay.phase == Some(Wait::Delay) {
        for (_, label) in buttons.iter_mut().filter(|(command, _)| *command == Command::GoOn) {
            *label = "Start now";
        }
    }
    if replay.controls.contains(&Control::Pause) || replay.state == ReplayState::Paused {
        buttons.push((Command::ChangeRate, "Rate"));
    }
    if replay.left.total() > 0 {
        buttons.push((Command::ReplayLeft, "Replay what is left…"));
    }
    let scope = &replay.plan.query.scope;
    if !app.may_change(scope.environment(), scope.cells()) {
        buttons.clear();
    }
    if has_failures || replay.possibly_duplicated > 0 {
        buttons.push((Command::Problems, "Which, and why"));
    }
    let buttons =
        buttons.into_iter().map(|(command, label)| view! { <Action command class="btn small">{label}</Action> });
    let succeeded = (replay.succeeded > 0).then(|| format!("{} succeeded.", count(replay.succeeded)));
    let in_flight = (replay.in_flight > 0).then(|| match replay.state.is_active() {
        true => format!("{} in flight.", count(replay.in_flight)),
        false => format!("{} in flight, which may still arrive.", count(replay.in_flight)),
    });
    let notes = [succeeded, replay.note.clone(), replay.left.describe(), timing(app, replay, pace), in_flight];
    let note = Vec::from_iter(notes.into_iter().flatten()).join(" ");
    view! {
        <p class="row"><span class=format!("verdict {tone}")>{label}</span><span class="t2 sm num end">{extent}</span></p>
        {meter}
        <p class="t2 sm">{note}</p>
        <div class="row controls">{buttons.collect_view()}</div>
    }
}

fn timing(app: App, replay: &Replay, pace: Pace) -> Option<String> {
    let left = replay.planned.saturating_sub(replay.settled());
    let due_in = replay.due_at.map(|due| (due - app.server_time()).num_seconds());
    Some(match (replay.state, &replay.cancelled_by) {
        (ReplayState::Interrupted, _) => "Its runner stopped.".to_owned(),
        (ReplayState::Cancelled, Some(who)) => format!("Cancelled by {who}."),
        (state, Some(_)) if state.is_active() => "Cancelling…".to_owned(),
        (ReplayState::Scheduled, _) => format!("Starts in {}.", duration(due_in?)),
        (ReplayState::Watching, _) => format!("Verdict in {}.", duration(due_in.filter(|seconds| *seconds >= 0)? + 1)),
        (ReplayState::Running | ReplayState::Canary, _) => {
            let is_canary = replay.state == ReplayState::Canary;
            let left = if is_canary { u64::from(replay.rollout.canary).saturating_sub(replay.settled()) } else { left };
            pace.describe(app.server_time(), left, replay.rollout.seconds_to_send(1, replay.planned))?
        }
        (ReplayState::Halted, _) if left > 0 => format!("{} not sent.", count(left)),
        (ReplayState::Done, _) => {
            format!("Took {}.", duration((replay.ended_at? - replay.started_at).num_seconds().max(1)))
        }
        _ => return None,
    })
}
