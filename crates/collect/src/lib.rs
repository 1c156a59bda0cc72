//! Brings a queue's messages into an archive, where everything else reads them.
//!
//! No message is acknowledged before the archive durably holds it, and none is received where giving it back could lose it,
//! except to move it.

mod archive;
mod checkpointing;
mod days;
mod inventory;
mod ledger;
mod marks;
mod receiving;
mod restoring;
mod writing;

use std::{sync::Arc, time::Duration};

use dlqx_cell::{
    Cell,
    source::{Collect, Remove},
};
use dlqx_journal::{Checkpoint, Journal};
use dlqx_model::{Clock, CollectAction, Collection, Depth, Error, ErrorKind, Result, format::plural};
use dlqx_query::Engine;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use archive::claim_archive;
pub use archive::{check_archive, move_warnings};
pub use days::{count_open_tasks, earliest_filing};
pub use inventory::holdings;

/// Long enough for a server that moves by itself to end a pass.
const WAIT_FOR_LOCK: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Collector {
    pub engine: Arc<Engine>,
    pub journal: Journal,
    pub clock: Clock,
    /// Ends a pass after the batch that is under way.
    pub stop: CancellationToken,
}

struct Pass<'a> {
    collector: &'a Collector,
    cell: &'a Cell,
    collect: &'a Collect,
    report: Collection,
    /// From taking the inventory until leaving a mark.
    checkpoint: Option<Checkpoint>,
    /// Messages were received and could be neither archived nor read.
    /// Another try would receive them in vain, which a delivery limit counts against them.
    is_stuck: bool,
}

/// The cell's ability to be collected, or why it has none.
pub fn ability_of(cell: &Cell) -> Result<&Collect> {
    let in_place = || Error::conflict(format!("{} is read where it lies, so there is nothing to collect.", cell.name));
    cell.source.abilities.collect.as_ref().ok_or_else(in_place)
}

/// Fails if someone else receives from the queue, from whom a copy would hold its messages back.
pub fn check_is_unused(cell: &Cell, depth: &Depth) -> Result<()> {
    let users = match depth {
        Depth { consumers: 1.., .. } => plural(depth.consumers, "consumer"),
        Depth { in_progress: 1.., .. } => format!("{} that someone has received", plural(depth.in_progress, "message")),
        _ => return Ok(()),
    };
    Err(Error::conflict(format!("{} has {users}, so it is read only when it is named.", cell.name)))
}

impl Collector {
    /// Makes one pass over the cell's queue. Fails if nothing was done; a pass that ends early says why in its report.
    pub async fn run(&self, cell: &Cell, action: CollectAction, actor: Option<String>) -> Result<Collection> {
        let collect = ability_of(cell)?;
        let Some(_lock) = self.journal.lock_for_collecting(&cell.environment, &cell.name, WAIT_FOR_LOCK).await? else {
            let busy = format!("{} is being collected already. Try again when that has ended.", cell.name);
            return Err(Error::new(ErrorKind::Busy, busy));
        };
        let report = Collection {
            action,
            cell: cell.name.to_string(),
            actor,
            started_at: self.clock.now(),
            seen: 0,
            added: 0,
            possible_duplicates: 0,
            removed: 0,
            restored: 0,
            archived_in_queue: None,
            expires_at: None,
            incomplete: None,
        };
        let mut pass = Pass { collector: self, cell, collect, report, checkpoint: None, is_stuck: false };
        match action {
            CollectAction::Copy | CollectAction::Move | CollectAction::RemoveSettled => pass.receive().await?,
            CollectAction::Restore => pass.restore().await?,
        }
        if pass.report.actor.is_some() || pass.report.seen > 0 {
            pass.audit("queue.pass_ended", json!(pass.report)).await?;
        }
        self.journal.record_collection(&cell.environment, &pass.report).await?;
        collect.activity().is_stuck = pass.is_stuck;
        Ok(pass.report)
    }
}

impl<'a> Pass<'a> {
    fn removal(&self) -> Result<&'a dyn Remove> {
        let cannot = || Error::conflict(format!("Nothing can be taken out of {}. Copy it instead.", self.cell.name));
        self.cell.source.abilities.remove.as_deref().ok_or_else(cannot)
    }

    fn check_not_stopped(&self) -> Result<()> {
        if self.collector.stop.is_cancelled() {
            Err(Error::new(ErrorKind::Cancelled, "It was stopped."))
        } else {
            Ok(())
        }
    }

    async fn audit(&self, action: &str, what: serde_json::Value) -> Result<()> {
        let detail = json!({"environment": self.cell.environment, "cell": self.cell.name, "what": what});
        self.collector.journal.record(self.report.actor.as_deref(), action, &detail.to_string()).await
    }

    fn new_name(&self) -> String {
        archive::new_name(self.collector.clock.now())
    }
}
