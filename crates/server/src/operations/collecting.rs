//! Cells that read from a broker: how they stand, and collecting those that are queues.

use std::sync::Arc;

use dlqx_cell::{Cell, source::Collect};
use dlqx_collect::{Collector, ability_of, check_is_unused, holdings, move_warnings};
use dlqx_journal::Collected;
use dlqx_model::{
    Clock, CollectAction, CollectRequest, Collection, Error, ErrorKind, Holdings, HoldingsRequest, QueueState, Result,
    Role, SourceState, SourcesRequest,
};
use futures::future::try_join_all;

use super::Explorer;
use crate::Actor;

impl Explorer {
    /// Only the cells that read from a broker. No message is received.
    pub async fn sources(&self, actor: &Actor, request: SourcesRequest) -> Result<Vec<SourceState>> {
        self.policy.require(actor, Role::Viewer, &request.environment, &request.cells)?;
        let mut states = Vec::new();
        for name in &request.cells {
            let cell = self.engine.cells.get(&request.environment, name)?;
            if cell.source.reports_state() {
                states.push(self.source_state(cell));
            }
        }
        try_join_all(states).await
    }

    async fn source_state(&self, cell: &Cell) -> Result<SourceState> {
        if let Some(collect) = &cell.source.abilities.collect {
            return self.queue_state(cell, collect).await;
        }
        let mut state = SourceState {
            cell: cell.name.to_string(),
            label: cell.source.label.clone(),
            problem: None,
            partitions: Vec::new(),
            queue: None,
            dead_set: None,
        };
        let asked = match (&cell.source.abilities.report_partitions, &cell.source.abilities.report_dead_set) {
            (Some(stream), _) => stream.partitions().await.map(|partitions| state.partitions = partitions),
            (_, Some(set)) => set.state().await.map(|set| state.dead_set = Some(set)),
            (None, None) => Ok(()),
        };
        Ok(SourceState { problem: asked.err().map(|error| error.to_string()), ..state })
    }

    async fn queue_state(&self, cell: &Cell, collect: &Collect) -> Result<SourceState> {
        let collected = self.collected(cell).await?;
        let depth = collect.queue.depth().await;
        let problem = match &depth {
            Err(error) => Some(error.to_string()),
            Ok(_) if collect.activity().is_stuck && collect.move_every.is_some() => {
                Some("Moving has stopped. Mend the cause, then move once by hand.".to_owned())
            }
            Ok(_) => None,
        };
        let queue = QueueState {
            depth: depth.ok(),
            archive: collect.archive.label().to_owned(),
            move_every_seconds: collect.move_every.map(|pause| pause.num_seconds()),
            move_warnings: move_warnings(collect),
            last_collection: collected.last_pass,
            collected_until: collected.until,
        };
        Ok(SourceState {
            cell: cell.name.to_string(),
            label: collect.queue.label(),
            problem,
            partitions: Vec::new(),
            queue: Some(queue),
            dead_set: None,
        })
    }

    pub(super) async fn collected(&self, cell: &Cell) -> Result<Collected> {
        match self.journal_if_reachable().await {
            Some(journal) => journal.collected(&cell.environment, &cell.name).await,
            None => Ok(Collected::default()),
        }
    }

    pub async fn holdings(&self, actor: &Actor, request: HoldingsRequest) -> Result<Holdings> {
        let HoldingsRequest { environment, cell } = request;
        self.policy.require(actor, Role::Viewer, &environment, std::slice::from_ref(&cell))?;
        holdings(&self.engine, self.engine.cells.get(&environment, &cell)?).await
    }

    pub async fn collect(&self, actor: &Actor, request: CollectRequest) -> Result<Collection> {
        let CollectRequest { environment, cell: name, action, only_if_unused } = request;
        self.policy.require(actor, Role::Operator, &environment, std::slice::from_ref(&name))?;
        let cell = self.engine.cells.get(&environment, &name)?;
        let collect = ability_of(cell)?;
        self.check_may_replay(actor, &cell.whole_scope()?)?;
        if action == CollectAction::Restore && collect.move_every.is_some() {
            return Err(Error::conflict(format!(
                "{name} has `move_every`, so the server would move them again. Remove it first."
            )));
        }
        if self.background.stop.is_cancelled() {
            return Err(Error::new(ErrorKind::Cancelled, "It was stopped."));
        }
        if only_if_unused {
            check_is_unused(cell, &collect.queue.depth().await?)?;
        }
        self.run_pass(cell.clone(), action, Some(actor.name.clone())).await
    }

    pub(super) async fn run_pass(
        &self,
        cell: Arc<Cell>,
        action: CollectAction,
        actor: Option<String>,
    ) -> Result<Collection> {
        let collector = Collector {
            engine: self.engine.clone(),
            journal: self.journal.open().await?.clone(),
            clock: Clock::system(),
            stop: self.background.stop.clone(),
        };
        // In a task of its own: a client that hangs up must not leave messages held.
        let pass = self.background.jobs.spawn(async move { collector.run(&cell, action, actor).await });
        pass.await.map_err(|error| Error::from_typed(ErrorKind::Unavailable, error))?
    }
}
