//! What the operator should know before confirming. The checks here need only the tasks and their past.

use std::collections::HashMap;

use dlqx_journal::Edit;
use dlqx_model::{
    Action, Check, CheckName, Class, Plan, Result, ValueCount, Verdict,
    format::{count, plural},
};
use dlqx_query::Death;

use super::{Routed, outlook, probes, screening::Earlier, strategy};
use crate::Replayer;

const NAMED: usize = 3;

pub fn check(name: CheckName, verdict: Verdict, detail: impl Into<String>) -> Check {
    Check { name, verdict, detail: detail.into() }
}

impl Replayer {
    /// Fills in the plan's choices, checks, warnings and watch time.
    pub(super) async fn check(
        &self,
        plan: &mut Plan,
        tasks: &[Routed<'_>],
        earlier: &Earlier,
        edit: Option<&Edit>,
    ) -> Result<()> {
        let on_strategy = strategy::judge(&self.routing, plan, plan.action).ok();
        let mut checks =
            Vec::from_iter(on_strategy.map(|judged| check(CheckName::Strategy, judged.verdict, judged.why)));
        if plan.action != Action::Dismiss {
            if !tasks.is_empty() {
                let targets = self.routing.targets(plan)?;
                let (mut probed, recent) = tokio::join!(probes::probe(plan, &targets), self.recent_deaths(plan));
                let packing = self.pack(plan, tasks, &targets, &probed.limits, edit).await;
                if let Some(reached) = probed.checks.first_mut().filter(|reached| reached.verdict == Verdict::Ok)
                    && let missing @ [_, ..] = &packing.missing_addresses(&targets).await[..]
                {
                    *reached = check(CheckName::Destination, Verdict::Caution, missing.join(" "));
                }
                checks.extend(probed.checks.into_iter().chain(packing.check()));
                checks.push(recent.still_failing(tasks));
                checks.extend(
                    [permanent(tasks), self.non_idempotent(tasks), self.wrong_cell(plan, tasks)].into_iter().flatten(),
                );
                plan.warnings.extend(packing.warnings());
                plan.envelopes = packing.envelopes();
                plan.watch = outlook::watch(tasks, recent.delivery_lag);
                plan.choices = strategy::choices(&self.routing, plan);
            }
            checks.extend(replayed_before(earlier));
            let doubtful = Some(earlier.in_doubt).filter(|tasks| *tasks > 0).map(|tasks| plural(tasks, "task"));
            plan.warnings.extend(
                doubtful.map(|tasks| format!("An earlier replay left {tasks} in doubt, which may now arrive twice.")),
            );
        }
        plan.checks = checks;
        Ok(())
    }

    fn non_idempotent(&self, tasks: &[Routed]) -> Option<Check> {
        let (tasks, events) = find(tasks, |death| (!self.routing.is_idempotent(&death.event)).then_some(&death.event))?;
        let detail = format!(
            "{tasks} of events that are not idempotent ({events}): what ran before the death may happen twice."
        );
        Some(check(CheckName::NonIdempotent, Verdict::Caution, detail))
    }

    fn wrong_cell(&self, plan: &Plan, tasks: &[Routed]) -> Option<Check> {
        let first_named = tasks.iter().map(|task| &task.death.origin.cell).find(|cell| !cell.is_empty())?;
        let (tasks, cells) = find(tasks, |death| {
            let is_named = self.routing.cell(plan.query.scope.environment(), &death.locator.cell).is_named;
            let expected = if is_named { &death.locator.cell } else { first_named };
            Some(&*death.origin.cell).filter(|cell| !cell.is_empty() && cell != expected)
        })?;
        let detail = format!(
            "{tasks} with another cell in the record ({cells}). Each is sent by the cell that it was found in."
        );
        Some(check(CheckName::WrongCell, Verdict::Caution, detail))
    }
}

fn permanent(tasks: &[Routed]) -> Option<Check> {
    let (tasks, types) = find(tasks, |death| (death.pattern.class == Class::Permanent).then_some(&death.error_type))?;
    let detail = format!("{tasks} with a permanent error ({types}) will die again unless its cause is fixed.");
    Some(check(CheckName::Permanent, Verdict::Caution, detail))
}

fn replayed_before(earlier: &Earlier) -> Option<Check> {
    let latest: Vec<_> = earlier.replays.iter().rev().take(NAMED).map(ToString::to_string).collect();
    let mut detail = format!(
        "{} went out before, last in {}: {} died again, {} not seen again.",
        plural(earlier.sent, "task"),
        latest.join(", "),
        count(earlier.died_again),
        count(earlier.sent - earlier.died_again),
    );
    if earlier.poison > 0 {
        detail += &format!(" {} came back twice or more, and may be poison.", plural(earlier.poison, "task"));
    }
    let verdict = if earlier.poison > 0 { Verdict::Caution } else { Verdict::Ok };
    (earlier.sent > 0).then(|| check(CheckName::ReplayedBefore, verdict, detail))
}

/// How many tasks have a value, and the commonest values, in words. Nothing if none has.
fn find<'a>(tasks: &[Routed<'a>], value: impl Fn(&'a Death) -> Option<&'a str>) -> Option<(String, String)> {
    let mut counts: HashMap<&str, u64> = HashMap::new();
    tasks.iter().filter_map(|task| value(task.death)).for_each(|value| *counts.entry(value).or_default() += 1);
    let total = Some(counts.values().sum()).filter(|total| *total > 0)?;
    let (top, rest) = ValueCount::rank(counts, NAMED);
    let names = top.into_iter().map(|entry| if entry.value.is_empty() { "unnamed".to_owned() } else { entry.value });
    let names: Vec<_> = names.chain((rest.values > 0).then(|| format!("{} more", rest.values))).collect();
    Some((plural(total, "task"), names.join(", ")))
}
