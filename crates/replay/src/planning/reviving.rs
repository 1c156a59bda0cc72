//! The pre-flight check of tasks that are revived in their own store: what else their framework ties to them.

use std::collections::BTreeMap;

use dlqx_cell::{Target, destination::DeathId};
use dlqx_model::{Check, CheckName, Verdict, format::plural};

use super::{Routed, preflight::check};

/// Nothing where there is nothing to say.
pub(super) async fn check_ties(tasks: &[Routed<'_>], targets: &[&Target]) -> Option<Check> {
    let mut counts: BTreeMap<&str, u64> = BTreeMap::new();
    for (route, target) in targets.iter().enumerate().filter(|(_, target)| target.destination.revives_in_place()) {
        let own = tasks.iter().filter(|task| task.route as usize == route);
        let deaths: Vec<_> =
            own.map(|task| DeathId { task_id: task.death.id().to_owned(), dead_at: task.death.dead_at() }).collect();
        match target.destination.cautions(&deaths).await {
            Ok(cautions) => cautions.into_iter().for_each(|(what, tasks)| *counts.entry(what).or_default() += tasks),
            Err(error) => return Some(check(CheckName::Framework, Verdict::Caution, format!("Cannot tell: {error}"))),
        }
    }
    let sentences: Vec<_> =
        counts.into_iter().map(|(what, tasks)| format!("{}: {what}.", plural(tasks, "job"))).collect();
    (!sentences.is_empty()).then(|| check(CheckName::Framework, Verdict::Caution, sentences.join(" ")))
}
