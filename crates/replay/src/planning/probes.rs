//! The pre-flight checks that ask the destinations.

use std::time::Instant;

use chrono::TimeDelta;
use dlqx_cell::{Cell, Cells, Target, destination::Limits};
use dlqx_model::{Check, CheckName, Plan, Verdict, format::count};
use futures::future::join_all;

use super::preflight::check;

pub struct Probed {
    pub reached: Check,
    /// Only where a destination tells one.
    pub backlog: Option<Check>,
    /// For each of the plan's routes.
    pub limits: Vec<Limits>,
    /// The longest that a destination's own retries take, if any tells.
    pub time_to_die: Option<TimeDelta>,
    /// Why a task that dies again would not show in its cell.
    pub blind_spot: Option<String>,
    pub warnings: Vec<String>,
}

pub async fn probe(cells: &Cells, plan: &Plan, targets: &[&Target]) -> Probed {
    let started = Instant::now();
    let answers = join_all(Vec::from_iter(targets.iter().map(|target| target.destination.probe()))).await;
    let mut limits = Vec::new();
    let mut faults = Vec::new();
    let mut backlogs = Vec::new();
    let mut is_over = false;
    let mut time_to_die = None;
    let mut blind_spot = None;
    let mut warnings = Vec::new();
    for ((route, target), answer) in plan.routes.iter().zip(targets).zip(answers) {
        let health = answer.unwrap_or_else(|error| {
            faults.push(format!("{} of {}: {}.", route.destination, route.cell, error.message.trim_end_matches('.')));
            target.destination.usual_limits().into()
        });
        limits.push(health.limits);
        time_to_die = time_to_die.max(health.time_to_die);
        if let Some(queue) = &health.dead_letter_queue
            && cells
                .find(plan.query.scope.environment(), &route.cell)
                .is_some_and(|cell| reads_another_queue(cell, queue))
        {
            blind_spot =
                Some(format!("{} dead-letters into {queue}, which {} does not read.", route.destination, route.cell));
        }
        let Some(backlog) = health.backlog else {
            if target.max_backlog.is_some() {
                let destination = &route.destination;
                warnings.push(format!("{destination} has a `max_backlog` and does not tell its backlog. The replay will wait until it does."));
            }
            continue;
        };
        let mut text = format!("{}: {} waiting", route.cell, count(backlog));
        text.extend(health.in_progress.map(|messages| format!(", {} with consumers", count(messages))));
        if let Some(most) = target.max_backlog.filter(|most| backlog > *most) {
            text += &format!(", over its limit of {}, so the replay will wait", count(most));
            is_over = true;
        }
        backlogs.push(text + ".");
    }
    faults.dedup();
    backlogs.dedup();
    let reached = if faults.is_empty() {
        check(CheckName::Destination, Verdict::Ok, format!("Reached in {} ms.", started.elapsed().as_millis().max(1)))
    } else {
        check(CheckName::Destination, Verdict::Caution, faults.join(" "))
    };
    let verdict = if is_over { Verdict::Caution } else { Verdict::Ok };
    let backlog = (!backlogs.is_empty()).then(|| check(CheckName::Backlog, verdict, backlogs.join(" ")));
    warnings.dedup();
    Probed { reached, backlog, limits, time_to_die, blind_spot, warnings }
}

/// Nothing tells what fills an archive or a stream.
fn reads_another_queue(cell: &Cell, dead_letter_queue: &str) -> bool {
    cell.source.abilities.collect.as_ref().is_some_and(|collect| !collect.queue.name().ends_with(dead_letter_queue))
}
