//! A replay's own passes over its queues: copies while it watches, and the removal of what it has settled.

use std::time::Duration;

use dlqx_cell::Cell;
use dlqx_collect::{Collector, ability_of};
use dlqx_journal::Report;
use dlqx_model::{CollectAction, Collection, Error, Removal, Result, Time};
use tokio::time::Instant;

use super::Runner;

/// So that a queue's messages are held for a fifth of the time at most.
const REST_AFTER_PASS: u32 = 4;

pub(super) struct Collecting {
    next_try: Instant,
    last_try: Option<Time>,
    /// Why the last copy failed or was incomplete.
    pub failure: Option<String>,
}

impl Collecting {
    pub fn new() -> Self {
        Self { next_try: Instant::now(), last_try: None, failure: None }
    }
}

impl<'a> Runner<'a> {
    /// Copies the queues that have grown, unless they need a rest. A verdict passes `whole_since`, the end of its watch:
    /// a queue that has not been copied since then is, whatever its depth says.
    pub(super) async fn collect(&mut self, whole_since: Option<Time>) -> Result<()> {
        let queues = self.queues();
        let began = Instant::now();
        if queues.is_empty() || (began < self.collecting.next_try && self.collecting.last_try >= whole_since) {
            return Ok(());
        }
        self.flush().await?;
        self.collecting.last_try = Some(self.replayer.clock.now());
        self.collecting.failure = None;
        for cell in queues {
            if let Err(error) = self.copy_if_due(cell, whole_since).await {
                self.collecting.failure = Some(error.message);
            }
        }
        let pause = Duration::from_secs(self.replay.plan.watch.collect_every_seconds.into());
        self.collecting.next_try = Instant::now() + pause.max(began.elapsed() * REST_AFTER_PASS);
        Ok(())
    }

    pub(super) async fn remove_settled(&mut self) -> Result<()> {
        self.flush().await?;
        if !self.row.progress.may_go_on() {
            return Ok(());
        }
        let mut removal = Removal::default();
        for cell in self.queues() {
            match self.pass(cell, CollectAction::RemoveSettled).await {
                Ok(pass) => {
                    removal.removed += pass.removed;
                    removal.incomplete = removal.incomplete.or(pass.incomplete);
                }
                Err(error) => removal.incomplete = Some(error.message),
            }
        }
        self.report(Report::Removed(removal)).await
    }

    /// Those that the preview named.
    fn queues(&self) -> Vec<&'a Cell> {
        let plan = &self.replay.plan;
        let mut cells = self.replayer.cells_of(plan);
        cells.retain(|cell| plan.watch.collects.iter().any(|name| *name == *cell.name));
        cells
    }

    async fn copy_if_due(&self, cell: &Cell, whole_since: Option<Time>) -> Result<()> {
        let collected = self.journal.collected(&cell.environment, &cell.name).await?;
        let has_grown = ability_of(cell)?.queue.depth().await?.waiting > collected.archived_in_queue();
        if !has_grown && collected.until >= whole_since {
            return Ok(());
        }
        self.pass(cell, CollectAction::Copy).await?.incomplete.map_or(Ok(()), |why| Err(Error::unavailable(why)))
    }

    async fn pass(&self, cell: &Cell, action: CollectAction) -> Result<Collection> {
        let collector = Collector {
            engine: self.replayer.engine.clone(),
            journal: self.journal.clone(),
            clock: self.replayer.clock.clone(),
            stop: self.stop.clone(),
        };
        Box::pin(collector.run(cell, action, Some(self.replay.actor.clone()))).await
    }
}
