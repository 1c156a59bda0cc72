//! Asks a job framework's store what became of the tasks that were revived in it.

use std::sync::Arc;

use chrono::TimeDelta;
use dlqx_cell::{
    destination::DeathId,
    source::{Fate, ReportDeadSet},
};
use dlqx_model::{Plan, Replay, Result};

use crate::Replayer;

/// A job that is removed when it completes never gets an answer, so the asking ends this long after the last send.
const ASK_FOR: TimeDelta = TimeDelta::days(1);

impl Replayer {
    /// Journals the successes, and returns how many tasks are unfinished. A store that shows no success can tell only
    /// that, which is worth its cost only `for_canary`.
    pub(super) async fn look_for_successes(&self, replay: &Replay, for_canary: bool) -> Result<u64> {
        let stores = self.stores_that_tell(&replay.plan, for_canary);
        let is_over =
            replay.checked_at.zip(replay.last_sent_at).is_some_and(|(checked, sent)| checked - sent > ASK_FOR);
        if stores.iter().all(Option::is_none) || (is_over && !replay.state.is_active()) {
            return Ok(0);
        }
        let mut unfinished = 0;
        let mut after = None;
        loop {
            let tasks = self.journal.undecided(replay.id, after).await?;
            let Some(last) = tasks.last() else { return Ok(unfinished) };
            after = Some(last.position);
            let mut successes = Vec::new();
            for (route, store) in stores.iter().enumerate() {
                let Some(store) = store else { continue };
                let own: Vec<_> = tasks.iter().filter(|task| task.route == route).collect();
                let deaths: Vec<_> =
                    own.iter().map(|task| DeathId { task_id: task.task_id.clone(), dead_at: task.dead_at }).collect();
                for (task, fate) in own.iter().zip(store.fates(&deaths).await?) {
                    match fate {
                        Fate::Succeeded(at) => successes.push((task.position, at)),
                        // One that is dead has died since the returns were read.
                        Fate::Unfinished | Fate::Dead => unfinished += 1,
                        Fate::Unknown => {}
                    }
                }
            }
            self.journal.record_successes(replay.id, &successes).await?;
        }
    }

    /// For each of the plan's routes. A task that was sent elsewhere stays dead in its store.
    fn stores_that_tell(&self, plan: &Plan, for_canary: bool) -> Vec<Option<&Arc<dyn ReportDeadSet>>> {
        let stores = plan.routes.iter().map(|route| {
            let cell = self.engine.cells.find(plan.query.scope.environment(), &route.cell)?;
            let destination = &cell.routes.target(&route.event_prefix, plan.action)?.destination;
            let is_revived = destination.revives_in_place() && destination.label() == route.destination;
            cell.source
                .abilities
                .report_dead_set
                .as_ref()
                .filter(|_| is_revived && (for_canary || cell.source.knowledge.shows_success))
        });
        stores.collect()
    }
}
