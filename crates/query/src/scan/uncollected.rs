//! The messages that lie in a queue and not yet in its archive, where no scan can see them.

use std::time::{Duration, Instant};

use dlqx_cell::{Cell, CellId, source::Collect};
use dlqx_model::{Depth, Error, Result};
use quick_cache::sync::Cache;

use crate::Engine;

const PATIENCE: Duration = Duration::from_secs(10);
/// A broker that took this long to fail is left alone for a while, so that it does not slow every answer.
const SLOW: Duration = Duration::from_secs(1);
const LEFT_ALONE: Duration = Duration::from_secs(30);

pub(crate) type SilentQueues = Cache<CellId, (Instant, Error)>;

impl Engine {
    /// Zero for a cell that is read where it lies.
    pub(super) async fn uncollected(&self, cell: &Cell) -> Result<u64> {
        let Some(collect) = &cell.source.abilities.collect else { return Ok(0) };
        let Depth { waiting, in_progress, .. } = self.depth(cell, collect).await?;
        match waiting + in_progress {
            0 => Ok(0),
            held => Ok(held.saturating_sub(self.statuses.archived_in_queue(&cell.environment, &cell.name).await?)),
        }
    }

    async fn depth(&self, cell: &Cell, collect: &Collect) -> Result<Depth> {
        if let Some((_, error)) = self.silent_queues.get(&cell.id()).filter(|(at, _)| at.elapsed() < LEFT_ALONE) {
            return Err(error);
        }
        let started = Instant::now();
        let silent = |_| Err(Error::unavailable(format!("{} does not answer.", collect.queue.label())));
        let depth = tokio::time::timeout(PATIENCE, collect.queue.depth()).await.unwrap_or_else(silent);
        if let Err(error) = &depth
            && started.elapsed() > SLOW
        {
            self.silent_queues.insert(cell.id(), (Instant::now(), error.clone()));
        }
        depth
    }
}
