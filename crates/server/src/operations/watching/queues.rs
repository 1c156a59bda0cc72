//! Moves the queues that are set to, and counts every queue's open tasks.

use std::sync::Arc;

use chrono::Utc;
use dlqx_cell::{Cell, source::OpenTasks};
use dlqx_collect::{ability_of, count_open_tasks};
use dlqx_model::{CollectAction, ErrorKind, Result};

use crate::{Explorer, operations::background::caught};

impl Explorer {
    /// Does nothing for a cell that is no queue.
    pub(super) fn keep_tending(self: &Arc<Self>, cell: &Cell) {
        let Some(collect) = &cell.source.abilities.collect else { return };
        let move_every = collect.move_every.filter(|_| self.watcher.moves_queues);
        let pause = move_every.unwrap_or(self.watcher.triage.look_every()).to_std().unwrap_or_default();
        let failure = format!("The open tasks of {} in {} cannot be counted", cell.name, cell.environment);
        self.repeat_for(cell, pause, failure, |explorer, cell| async move { explorer.tend_queue(&cell).await });
    }

    async fn tend_queue(&self, cell: &Arc<Cell>) -> Result<()> {
        let collect = ability_of(cell)?;
        let moves = collect.move_every.is_some() && self.watcher.moves_queues;
        let is_stuck = collect.activity().is_stuck;
        let was_emptied = moves && !is_stuck && self.move_all(cell).await;
        let counted = self.watcher.in_time(caught(self.count_open_tasks(cell, was_emptied))).await;
        collect.activity().open_tasks = Some(counted.clone().unwrap_or(OpenTasks { count: None, has_gaps: true }));
        counted.map(drop)
    }

    /// False if messages may be left.
    async fn move_all(&self, cell: &Arc<Cell>) -> bool {
        let problem = match self.run_pass(cell.clone(), CollectAction::Move, None).await {
            Ok(report) => report.incomplete,
            Err(error) if error.kind == ErrorKind::Busy => return false,
            Err(error) => Some(error.message),
        };
        problem.inspect(|cause| tracing::warn!("{} is not moved whole: {cause}", cell.name)).is_none()
    }

    /// A message that is not collected is an open task too, unless it has only just missed a move.
    async fn count_open_tasks(&self, cell: &Cell, was_emptied: bool) -> Result<OpenTasks> {
        let journal = self.journal_if_reachable().await;
        let (collected, mut gaps) = count_open_tasks(&self.engine, journal, cell, Utc::now()).await?;
        if was_emptied {
            gaps.queues = 0;
            gaps.uncollected = 0;
        }
        Ok(OpenTasks { count: Some(collected + gaps.uncollected), has_gaps: gaps.describe().is_some() })
    }

    /// For each queue that has been counted, or could not be.
    pub(crate) fn open_tasks(&self) -> impl Iterator<Item = (&Cell, OpenTasks)> {
        self.engine.cells.iter().filter_map(|cell| {
            let open_tasks = cell.source.abilities.collect.as_ref()?.activity().open_tasks?;
            Some((&**cell, open_tasks))
        })
    }
}
