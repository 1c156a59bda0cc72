//! What the operator should know before confirming. The checks here need only the tasks and their past.

use std::collections::HashMap;

use dlqx_journal::Edit;
use dlqx_model::{
    Action, Check, CheckName, Class, Plan, Result, ValueCount, Verdict,
    format::{count, plural},
};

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
        if let Ok(judged) = strategy::judge(&self.engine.cells, plan, plan.action) {
            plan.checks.push(check(CheckName::Strategy, judged.verdict, judged.why));
        }
        if plan.action == Action::Dismiss {
            return Ok(());
        }
        if !tasks.is_empty() {
            self.check_sending(plan, tasks, edit).await?;
        }
        plan.checks.extend(replayed_before(earlier));
        if earlier.in_doubt > 0 {
            let tasks = plural(earlier.in_doubt, "task");
            plan.warnings.push(format!("An earlier replay left {tasks} in doubt, which may now arrive twice."));
        }
        Ok(())
    }

    async fn check_sending(&self, plan: &mut Plan, tasks: &[Routed<'_>], edit: Option<&Edit>) -> Result<()> {
        let targets = self.targets(plan)?;
        let (mut probed, recent) = tokio::join!(probes::probe(plan, &targets), self.recent_deaths(plan));
        let packing = self.pack(plan, tasks, &targets, &probed.limits, edit).await;
        if probed.reached.verdict == Verdict::Ok {
            let missing = packing.missing_addresses(&targets).await;
            if !missing.is_empty() {
                probed.reached = check(CheckName::Destination, Verdict::Caution, missing.join(" "));
            }
        }
        let checks = [
            Some(probed.reached),
            probed.backlog,
            packing.check(),
            Some(recent.still_failing(tasks)),
            permanent(tasks),
            non_idempotent(tasks),
            wrong_cell(tasks),
        ];
        plan.checks.extend(checks.into_iter().flatten());
        plan.warnings.extend(packing.warnings());
        plan.envelopes = packing.envelopes();
        plan.watch = outlook::watch(tasks, recent.delivery_lag);
        plan.choices = strategy::choices(&self.engine.cells, plan);
        Ok(())
    }
}

fn non_idempotent(tasks: &[Routed]) -> Option<Check> {
    let (tasks, events) =
        find(tasks, |Routed { cell, death, .. }| (!cell.rules.is_idempotent(&death.event)).then_some(&death.event))?;
    let detail =
        format!("{tasks} of events that are not idempotent ({events}): what ran before the death may happen twice.");
    Some(check(CheckName::NonIdempotent, Verdict::Caution, detail))
}

fn wrong_cell(tasks: &[Routed]) -> Option<Check> {
    let first_named = tasks.iter().map(|task| &task.death.origin.cell).find(|cell| !cell.is_empty())?;
    let (tasks, cells) = find(tasks, |Routed { cell, death, .. }| {
        let expected = if cell.policy.has_made_up_name { first_named } else { &death.locator.cell };
        let named = &death.origin.cell;
        (!named.is_empty() && named != expected).then_some(named)
    })?;
    let detail =
        format!("{tasks} with another cell in the record ({cells}). Each is sent by the cell that it was found in.");
    Some(check(CheckName::WrongCell, Verdict::Caution, detail))
}

fn permanent(tasks: &[Routed]) -> Option<Check> {
    let (tasks, types) =
        find(tasks, |Routed { death, .. }| (death.pattern.class == Class::Permanent).then_some(&death.error_type))?;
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

/// How many tasks have a value, and the commonest values, in words. `None` if none has.
fn find<'a>(tasks: &[Routed<'a>], value: impl Fn(Routed<'a>) -> Option<&'a str>) -> Option<(String, String)> {
    let mut counts: HashMap<&str, u64> = HashMap::new();
    for value in tasks.iter().filter_map(|task| value(*task)) {
        *counts.entry(value).or_default() += 1;
    }
    if counts.is_empty() {
        return None;
    }
    let total = counts.values().sum();
    let (top, rest) = ValueCount::rank(counts, NAMED);
    let names = top.into_iter().map(|entry| if entry.value.is_empty() { "unnamed".to_owned() } else { entry.value });
    let names: Vec<_> = names.chain((rest.values > 0).then(|| format!("{} more", rest.values))).collect();
    Some((plural(total, "task"), names.join(", ")))
}
