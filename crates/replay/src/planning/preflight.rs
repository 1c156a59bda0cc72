//! What the operator should know before confirming. The checks here need only the tasks and their past.

use std::collections::{BTreeSet, HashMap};

use dlqx_model::{
    Action, Check, CheckName, Class, Plan, ReplayId, Result, ValueCount, Verdict,
    format::{count, plural},
};

use super::{Routed, collecting, probes, reviving, screening::Earlier, strategy, watch};
use crate::Replayer;

const NAMED: usize = 3;

pub fn check(name: CheckName, verdict: Verdict, detail: impl Into<String>) -> Check {
    Check { name, verdict, detail: detail.into() }
}

impl Replayer {
    /// Fills in the plan's choices, checks, warnings and watch time.
    pub(super) async fn check(&self, plan: &mut Plan, tasks: &[Routed<'_>], earlier: &Earlier) -> Result<()> {
        if let Ok(judged) = strategy::judge(&self.engine.cells, plan, plan.action) {
            plan.checks.push(check(CheckName::Strategy, judged.verdict, judged.why));
        }
        if plan.action == Action::Dismiss {
            return Ok(());
        }
        if !tasks.is_empty() {
            self.check_sending(plan, tasks).await?;
        }
        plan.checks.extend(replayed_before(earlier));
        if earlier.in_doubt > 0 {
            let tasks = plural(earlier.in_doubt, "task");
            plan.warnings.push(format!("An earlier replay left {tasks} in doubt, which may now arrive twice."));
        }
        Ok(())
    }

    async fn check_sending(&self, plan: &mut Plan, tasks: &[Routed<'_>]) -> Result<()> {
        let targets = self.targets(plan)?;
        let (mut probed, recent) =
            tokio::join!(probes::probe(&self.engine.cells, plan, &targets), self.recent_deaths(plan));
        let packing = self.pack(plan, tasks, &targets, &probed.limits).await;
        let mut lost_keys = Vec::new();
        if probed.reached.verdict == Verdict::Ok {
            lost_keys = packing.lost_routing_keys(&targets, &self.engine.masks).await;
            let mut faults = packing.missing_addresses(&targets).await;
            faults.extend(lost_keys.iter().take(NAMED).cloned());
            if !lost_keys.is_empty() {
                faults.push(
                    "Such a task goes under its queue's name. If it dies again, the broker may drop it.".to_owned(),
                );
            }
            if !faults.is_empty() {
                probed.reached = check(CheckName::Destination, Verdict::Caution, faults.join(" "));
            }
        }
        let still_failing = recent.still_failing(tasks);
        plan.warnings
            .extend(still_failing.as_ref().err().map(|why| format!("Cannot tell whether it is still failing: {why}.")));
        plan.warnings.extend(probed.warnings);
        let checks = [
            Some(probed.reached),
            probed.backlog,
            packing.check(),
            reviving::check_ties(tasks, &targets).await,
            still_failing.ok(),
            permanent(tasks),
            non_idempotent(tasks),
            wrong_cell(tasks),
        ];
        plan.checks.extend(checks.into_iter().flatten());
        plan.warnings.extend(packing.warnings(plan.reset_retries));
        plan.spent_retries = packing.spent_retries;
        plan.envelopes = packing.envelopes();
        let dropped = "A task that dies again without its routing key may be dropped unseen.";
        let sight = watch::Sight {
            delivery_lag: recent.delivery_lag,
            time_to_die: probed.time_to_die,
            unmarked: packing.unmarked,
            blind_spot: probed.blind_spot.or((!lost_keys.is_empty()).then(|| dropped.to_owned())),
        };
        plan.watch = watch::plan(tasks, sight);
        collecting::plan(self.cells_of(plan), &mut plan.watch).await;
        plan.warnings.extend(watch::warnings(&plan.watch));
        plan.choices = strategy::choices(&self.engine.cells, plan);
        Ok(())
    }
}

fn non_idempotent(tasks: &[Routed]) -> Option<Check> {
    let (tasks, events) = find(tasks, |Routed { cell, death, .. }| {
        (!cell.rules.is_idempotent(death.routing_event())).then(|| death.event())
    })?;
    let detail =
        format!("{tasks} of events that are not idempotent ({events}): what ran before the death may happen twice.");
    Some(check(CheckName::NonIdempotent, Verdict::Caution, detail))
}

fn wrong_cell(tasks: &[Routed]) -> Option<Check> {
    let first_named = tasks.iter().map(|task| &*task.death.origin().cell).find(|cell| !cell.is_empty())?;
    let (tasks, cells) = find(tasks, |Routed { cell, death, .. }| {
        let expected = if cell.policy.has_made_up_name { first_named } else { death.cell() };
        let named = &*death.origin().cell;
        (!named.is_empty() && named != expected).then_some(named)
    })?;
    let detail =
        format!("{tasks} with another cell in the record ({cells}). Each is sent by the cell that it was found in.");
    Some(check(CheckName::WrongCell, Verdict::Caution, detail))
}

fn permanent(tasks: &[Routed]) -> Option<Check> {
    let (tasks, types) =
        find(tasks, |Routed { death, .. }| (death.pattern().class == Class::Permanent).then(|| death.error_type()))?;
    let detail = format!("{tasks} with a permanent error ({types}) will die again unless its cause is fixed.");
    Some(check(CheckName::Permanent, Verdict::Caution, detail))
}

fn replayed_before(earlier: &Earlier) -> Option<Check> {
    let latest = |replays: &BTreeSet<ReplayId>| {
        replays.iter().rev().take(NAMED).map(ToString::to_string).collect::<Vec<_>>().join(", ")
    };
    let mut sentences = Vec::new();
    if earlier.sent > 0 {
        let tasks = plural(earlier.sent, "task");
        let unseen = count(earlier.sent - earlier.died_again - earlier.succeeded);
        let succeeded =
            if earlier.succeeded > 0 { format!("{} succeeded, ", count(earlier.succeeded)) } else { String::new() };
        let how = if earlier.unchecked > 0 { "not checked since" } else { "not seen again" };
        let died_again = count(earlier.died_again);
        let replays = latest(&earlier.replays);
        sentences.push(format!(
            "{tasks} went out before, last in {replays}: {succeeded}{died_again} died again, {unseen} {how}."
        ));
    }
    if earlier.poison > 0 {
        sentences.push(format!("{} came back twice or more, and may be poison.", plural(earlier.poison, "task")));
    }
    if earlier.moved > 0 {
        sentences.push(format!(
            "{} without an id went out in {} from another file, as the very same records. If that was rotated, they would run twice.",
            plural(earlier.moved, "task"),
            latest(&earlier.replays_of_moved),
        ));
    }
    if earlier.copies > 0 {
        sentences.push(format!(
            "{} without an id also lie in another file, as the very same records. If that is a copy, they would run twice.",
            plural(earlier.copies, "task"),
        ));
    }
    let verdict = if earlier.poison + earlier.moved + earlier.copies > 0 { Verdict::Caution } else { Verdict::Ok };
    (!sentences.is_empty()).then(|| check(CheckName::ReplayedBefore, verdict, sentences.join(" ")))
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
