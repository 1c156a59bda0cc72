//! The pre-flight checks that ask the destinations.

use std::time::Instant;

use dlqx_connectors::{Fit, Limits};
use dlqx_journal::Edit;
use dlqx_model::{
    BodyKind, Check, CheckName, Plan, ReplayId, Verdict,
    format::{bytes, count, plural},
};
use futures::future::join_all;

use super::{Routed, preflight::check};
use crate::{envelope, routing::Target};

pub struct Probed {
    pub checks: Vec<Check>,
    /// For each of the plan's routes.
    limits: Vec<Limits>,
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

impl Probed {
    /// The check, if there is a limit or a fault, and a warning about the messages that lose their attributes.
    pub(super) fn sizes(&self, plan: &Plan, tasks: &[Routed], edit: Option<&Edit>) -> (Option<Check>, Option<String>) {
        // The replay has no id or keys yet, so these stand in with at least their length.
        let (replay, key) = (ReplayId(9_999_999), envelope::idempotency_key("", "", ""));
        let (mut empty, mut too_large, mut bare, mut largest) = (0, 0, 0, None);
        for &Routed { death, route, .. } in tasks {
            let size = match (edit, plan.routes[route].body) {
                (Some(edit), _) => edit.body.len(),
                (None, BodyKind::Payload) => death.payload_bytes,
                (None, BodyKind::Record) => death.record_bytes,
            };
            empty += u64::from(size == 0);
            if self.limits[route].message_bytes < usize::MAX {
                let fit = self.limits[route].fit(size, &envelope::attributes(death, replay, &key));
                too_large += u64::from(fit == Fit::TooLarge);
                bare += u64::from(fit == Fit::WithoutAttributes);
                largest = largest.max(Some(size));
            }
        }
        let faults = [
            (too_large, "will fail: over the destination's size limit."),
            (empty, "will fail: no payload. Set body = \"record\" to send whole records."),
        ];
        let faults: Vec<_> = faults
            .iter()
            .filter(|(tasks, _)| *tasks > 0)
            .map(|(tasks, what)| format!("{} {what}", plural(*tasks, "task")))
            .collect();
        let on_size = match faults.is_empty() {
            true => largest.map(|size| {
                check(CheckName::Size, Verdict::Ok, format!("All fit. The largest is {}.", bytes(size as u64)))
            }),
            false => Some(check(CheckName::Size, Verdict::Caution, faults.join(" "))),
        };
        let warning =
            format!("{} will be sent without attributes, to stay under the size limit.", plural(bare, "task"));
        (on_size, (bare > 0).then_some(warning))
    }
}
