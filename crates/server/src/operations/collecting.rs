//! Cells that read from a broker: how they stand, and collecting those that are queues.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicI64, Ordering::Relaxed},
};

use chrono::TimeDelta;
use dlqx_collect::{Collected, Collector};
use dlqx_model::{
    CollectAction, CollectRequest, Collection, Error, ErrorKind, Filter, Narrowing, Query, QueueState, Result, Scope,
    SourceState, SourcesRequest, Status, TimeRange,
};
use dlqx_query::{Death, Gather, Progress};
use futures::future::try_join_all;

use super::Explorer;
use crate::{Actor, access::Role};

pub struct QueueCell {
    pub collector: Collector,
    pub move_every: Option<TimeDelta>,
    /// Whether this process is the one that moves it unasked.
    moves_here: bool,
    is_stuck: AtomicBool,
    /// Below zero until it is known.
    open_tasks: AtomicI64,
}

impl QueueCell {
    pub fn new(collector: Collector, move_every: Option<TimeDelta>, moves_here: bool) -> Self {
        Self { collector, move_every, moves_here, is_stuck: false.into(), open_tasks: (-1).into() }
    }

    fn scope(&self) -> Result<Scope> {
        Scope::new(self.collector.environment.clone(), vec![self.collector.cell.clone()], TimeRange::EVER)
    }
}

impl Explorer {
    /// Only the cells that read from a broker. No message is received.
    pub async fn sources(&self, actor: &Actor, request: SourcesRequest) -> Result<Vec<SourceState>> {
        let (environment, mut cells) = (&request.environment, request.cells);
        self.policy.require(actor, Role::Viewer, environment, &cells)?;
        let known = self.policy.environments.iter().find(|known| known.name == *environment);
        cells.retain(|cell| known.is_some_and(|known| known.broker_cells.contains(cell)));
        try_join_all(Vec::from_iter(cells.into_iter().map(|cell| self.source_state(environment, cell)))).await
    }

    async fn source_state(&self, environment: &str, cell: String) -> Result<SourceState> {
        let archive = self.engine.archive(environment, &cell)?;
        let Some(queue) = self.queue(environment, &cell) else {
            let (label, partitions) = (archive.label().to_owned(), archive.partitions().await);
            let problem = partitions.as_ref().err().map(ToString::to_string);
            return Ok(SourceState { cell, label, problem, partitions: partitions.unwrap_or_default(), queue: None });
        };
        let (last_collection, collected_until) = match self.existing_journal().await? {
            Some(journal) => journal.collected(environment, &cell).await?,
            None => (None, None),
        };
        let (collector, depth) = (&queue.collector, queue.collector.queue.depth().await);
        let stuck = (queue.is_stuck.load(Relaxed) && queue.move_every.is_some())
            .then(|| "Moving has stopped. Mend the cause, then move once by hand.".to_owned());
        let state = QueueState {
            depth: depth.clone().ok(),
            archive: archive.label().to_owned(),
            move_every_seconds: queue.move_every.map(|pause| pause.num_seconds()),
            move_warnings: collector.move_warnings(),
            last_collection,
            collected_until,
        };
        let problem = depth.err().map(|error| error.message).or(stuck);
        Ok(SourceState { cell, label: collector.queue.label(), problem, partitions: Vec::new(), queue: Some(state) })
    }

    pub async fn collect(&self, actor: &Actor, request: CollectRequest) -> Result<Collection> {
        let CollectRequest { environment, cell, action } = request;
        self.policy.require(actor, Role::Operator, &environment, std::slice::from_ref(&cell))?;
        let no_queue = || Error::conflict(format!("{cell} is read where it lies, so there is nothing to collect."));
        let queue = self.queue(&environment, &cell).ok_or_else(no_queue)?;
        self.check_may_replay(actor, &queue.scope()?)?;
        if action == CollectAction::Restore && queue.move_every.is_some() {
            return Err(Error::conflict(format!(
                "{cell} has `move_every`, so the server would move them again. Remove it first."
            )));
        }
        self.run_pass(queue, action, Some(actor.name.clone())).await
    }

    async fn run_pass(&self, queue: &QueueCell, action: CollectAction, actor: Option<String>) -> Result<Collection> {
        let (journal, collector, stop) = (self.journal().await?.clone(), queue.collector.clone(), self.stop.clone());
        self.update_statuses(&queue.scope()?).await?;
        // In a task of its own: a client that hangs up must not leave messages held.
        let pass = self.errands.spawn(async move { collector.run(action, actor, &journal, &stop).await });
        let Collected { report, is_stuck } = pass.await.map_err(|error| Error::unavailable(error.to_string()))??;
        queue.is_stuck.store(is_stuck, Relaxed);
        Ok(report)
    }

    /// Moves the queues that are set to, and counts every queue's open tasks, until the explorer is shut down or dropped.
    pub(super) fn tend_queues(self: &Arc<Self>) {
        for (index, queue) in self.queues.iter().enumerate() {
            let move_every = queue.move_every.filter(|_| queue.moves_here);
            let (weak, pause) =
                (Arc::downgrade(self), move_every.unwrap_or(self.triage.look_every()).to_std().unwrap_or_default());
            let tend = async move {
                while let Some(explorer) = weak.upgrade() {
                    let queue = &explorer.queues[index];
                    if move_every.is_some() && !queue.is_stuck.load(Relaxed) {
                        let trouble = match explorer.run_pass(queue, CollectAction::Move, None).await {
                            Ok(report) => report.incomplete,
                            Err(error) => (error.kind != ErrorKind::Busy).then_some(error.message),
                        };
                        trouble.inspect(|cause| tracing::warn!("{} is not moved whole: {cause}", queue.collector.cell));
                    }
                    queue.open_tasks.store(explorer.count_open_tasks(queue).await.unwrap_or(-1), Relaxed);
                    drop(explorer);
                    tokio::time::sleep(pause).await;
                }
            };
            tokio::spawn(self.stop.clone().run_until_cancelled_owned(tend));
        }
    }

    /// By environment and cell, for the queues whose archives could be read.
    pub(crate) fn open_tasks(&self) -> impl Iterator<Item = (&str, &str, i64)> {
        let all = self
            .queues
            .iter()
            .map(|queue| (&*queue.collector.environment, &*queue.collector.cell, queue.open_tasks.load(Relaxed)));
        all.filter(|(.., tasks)| *tasks >= 0)
    }

    async fn count_open_tasks(&self, queue: &QueueCell) -> Result<i64> {
        let query = Query::new(queue.scope()?, Filter(Status::SETTLED.map(Narrowing::hiding).to_vec()));
        self.update_statuses(&query.scope).await?;
        Ok(self.engine.gather(&query, &Progress::default(), Count(0)).await?.found.0)
    }

    pub(super) fn queue(&self, environment: &str, cell: &str) -> Option<&QueueCell> {
        self.queues.iter().find(|queue| queue.collector.environment == environment && queue.collector.cell == cell)
    }
}

#[derive(Clone)]
struct Count(i64);

impl Gather for Count {
    fn add(&mut self, _: Death) {
        self.0 += 1;
    }

    fn merge(&mut self, other: Self) {
        self.0 += other.0;
    }
}
