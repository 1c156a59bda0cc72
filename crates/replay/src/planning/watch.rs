//! How long a canary of these tasks needs, and what it would be able to see.

use chrono::TimeDelta;
use dlqx_model::{
    Watch,
    format::{duration, plural},
};

use super::Routed;

const DEFAULT_SECONDS: i64 = 300;
const SHORTEST_SECONDS: i64 = 5;
const LONGEST_SECONDS: i64 = 3600;

/// What the pre-flight found out about the way back.
pub(super) struct Sight {
    pub delivery_lag: TimeDelta,
    pub time_to_die: Option<TimeDelta>,
    pub unmarked: u64,
    pub blind_spot: Option<String>,
}

pub(super) fn plan(tasks: &[Routed], sight: Sight) -> Watch {
    let (seconds, basis) = match (from_lifetimes(tasks), sight.time_to_die.map(from_retries)) {
        (Some(by_tasks), Some(by_queue)) => by_tasks.max(by_queue),
        (Some(only), None) | (None, Some(only)) => only,
        (None, None) => (DEFAULT_SECONDS, "The records do not say how long these tasks took to die.".to_owned()),
    };

    let snapshot =
        snapshot_among(tasks).map(|cell| format!("{cell} is a snapshot, to which nothing writes new deaths."));
    Watch {
        suggested_seconds: seconds.try_into().unwrap_or(u32::MAX),
        basis,
        delivery_lag_seconds: sight.delivery_lag.num_seconds().try_into().unwrap_or(u32::MAX),
        unmarked: sight.unmarked,
        blind_spot: snapshot.or(sight.blind_spot),
        ..Watch::default()
    }
}

pub(super) fn warnings(watch: &Watch) -> Vec<String> {
    let mut warnings = Vec::new();
    if watch.unmarked > 0 {
        warnings.push(format!(
            "A canary cannot recognise a return of {}, for want of an id or of room for ours. If other tasks die meanwhile, it waits for you.",
            plural(watch.unmarked, "task")
        ));
    }
    if let Some(why) = &watch.blind_spot {
        warnings.push(format!("A canary cannot tell how these tasks fare, and will wait for you. {why}"));
    }
    if let Some(why) = &watch.cannot_collect {
        warnings.push(format!("The replay cannot collect its queue, so it is blind to tasks that die again. {why}"));
    }
    warnings
}

/// The name of a cell that has tasks here, and is declared a snapshot or holds a dump.
pub(super) fn snapshot_among<'a>(tasks: &[Routed<'a>]) -> Option<&'a str> {
    let is_snapshot =
        |task: &&Routed| task.cell.source.knowledge.is_snapshot.unwrap_or(task.death.origin().is_from_dump);
    tasks.iter().find(is_snapshot).map(|task| &*task.cell.name)
}

/// A task that is going to die again will probably take as long as it did before. A guessed time of death tells nothing.
fn from_lifetimes(tasks: &[Routed]) -> Option<(i64, String)> {
    let timed = tasks.iter().map(|task| task.death).filter(|death| !death.origin().is_time_guessed);
    let lifetimes = timed.filter_map(|death| Some((death.dead_at() - death.enqueued_at()?).num_milliseconds()));
    let mut lifetimes: Vec<_> = lifetimes.filter(|milliseconds| *milliseconds >= 0).collect();
    lifetimes.sort_unstable();
    let seconds = (lifetimes.get(lifetimes.len() * 9 / 10)? + 999) / 1000;
    let suggested = with_margin(seconds).min(LONGEST_SECONDS);
    if suggested < DEFAULT_SECONDS && tasks.iter().any(|task| task.death.origin().is_time_guessed) {
        return None;
    }
    let short = if suggested < seconds { " A shorter watch may miss returns." } else { "" };
    Some((suggested, format!("Nine in ten of these tasks died within {} of being enqueued.{short}", duration(seconds))))
}

fn from_retries(time_to_die: TimeDelta) -> (i64, String) {
    let seconds = time_to_die.num_seconds();
    let basis =
        format!("By its visibility and redrive settings, the queue gives a message up after {}.", duration(seconds));
    (with_margin(seconds), basis)
}

fn with_margin(seconds: i64) -> i64 {
    (seconds + seconds / 4).max(SHORTEST_SECONDS)
}
