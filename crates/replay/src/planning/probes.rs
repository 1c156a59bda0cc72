//! The pre-flight checks that ask the destinations.

use std::time::Instant;

use dlqx_connectors::Limits;
use dlqx_model::{Check, CheckName, Plan, Verdict, format::count};
use futures::future::join_all;

use super::preflight::check;
use crate::routing::Target;

pub struct Probed {
    pub checks: Vec<Check>,
    /// For each of the plan's routes.
    pub limits: Vec<Limits>,
}

pub async fn probe(plan: &Plan, targets: &[&Target]) -> Probed {
    let started = Instant::now();
    let answers = join_all(Vec::from_iter(targets.iter().map(|target| target.destination.probe()))).await;
    let (mut limits, mut faults, mut backlogs, mut is_over) = (Vec::new(), Vec::new(), Vec::new(), false);
    for ((route, target), answer) in plan.routes.iter().zip(targets).zip(answers) {
        let health = answer.unwrap_or_else(|error| {
            faults.push(format!("{} of {}: {}.", route.destination, route.cell, error.message.trim_end_matches('.')));
            target.destination.usual_limits().into()
        });
        limits.push(health.limits);
        let Some(backlog) = health.backlog else { continue };
        let mut text = format!("{}: {} waiting", route.cell, count(backlog));
        text.extend(health.in_progress.map(|messages| format!(", {} with consumers", count(messages))));
        if let Some(most) = target.config.max_backlog.filter(|most| backlog > *most) {
            text += &format!(", over its limit of {}, so the replay will wait", count(most));
            is_over = true;
        }
        backlogs.push(text + ".");
    }
    faults.dedup();
    backlogs.dedup();
    let mut checks = vec![match faults.is_empty() {
        true => check(
            CheckName::Destination,
            Verdict::Ok,
            format!("Reached in {} ms.", started.elapsed().as_millis().max(1)),
        ),
        false => check(CheckName::Destination, Verdict::Caution, faults.join(" ")),
    }];
    let verdict = if is_over { Verdict::Caution } else { Verdict::Ok };
    checks.extend((!backlogs.is_empty()).then(|| check(CheckName::Backlog, verdict, backlogs.join(" "))));
    Probed { checks, limits }
}
