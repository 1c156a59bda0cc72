//! Keeps the journal's account of an archive in step with what a pass writes.
//!
//! The account is only trusted to say that a message is new. Whether one is archived, and so may leave the queue
//! unwritten, only the archive can say.

use dlqx_journal::{Checkpoint, QueueCheckpoints};
use dlqx_model::{CollectAction, Result};

use crate::{
    Pass,
    inventory::Inventory,
    marks::{add_mark, find_end, valid_checkpoint},
};

impl<'a> Pass<'a> {
    pub(crate) fn checkpoints(&self) -> QueueCheckpoints<'a> {
        self.collector.journal.checkpoints_of(&self.cell.environment, &self.cell.name)
    }

    /// A move of messages that should all be new starts with an empty one. Any other pass reads the whole archive.
    pub(crate) async fn take_inventory(&mut self) -> Result<Inventory> {
        let checkpoints = self.checkpoints();
        self.checkpoint = valid_checkpoint(self.collect, &checkpoints).await?;
        let collected = self.collector.journal.collected(&self.cell.environment, &self.cell.name).await?;
        let expects_only_new = self.report.action == CollectAction::Move && collected.archived_in_queue() == 0;
        if let Some(checkpoint) = &self.checkpoint {
            if expects_only_new {
                return Ok(Inventory::unread(self.collect, checkpoint.cold_objects));
            }
            return self.read_inventory().await;
        }
        let end = find_end(self.collect).await?;
        let inventory = self.read_inventory().await?;
        checkpoints.add_messages(inventory.keys().collect()).await?;
        checkpoints.add_days(&Vec::from_iter(inventory.days.clone())).await?;
        let checkpoint = Checkpoint { end, cold_objects: inventory.cold_objects };
        checkpoints.keep(&checkpoint).await?;
        self.checkpoint = Some(checkpoint);
        Ok(inventory)
    }

    /// Reads the archive after all, if it may hold one of these messages.
    pub(crate) async fn complete_inventory(&self, inventory: &mut Inventory, keys: Vec<&str>) -> Result<()> {
        if inventory.is_whole {
            return Ok(());
        }
        let unmet = Vec::from_iter(keys.into_iter().filter(|key| !inventory.has_met(key)));
        if self.checkpoints().may_hold_any(&unmet).await? {
            *inventory = self.read_inventory().await?;
        }
        Ok(())
    }

    /// Comes before a pass's first write. It also shows that the archive can be written to.
    pub(crate) async fn leave_mark(&mut self) -> Result<()> {
        let checkpoint = self.checkpoint.take().expect("the inventory is taken first");
        let end = add_mark(self.collect, &checkpoint.end, &self.new_name()).await?;
        self.checkpoints().keep(&Checkpoint { end, ..checkpoint }).await
    }

    async fn read_inventory(&self) -> Result<Inventory> {
        Inventory::read(&self.collector.engine, self.cell, self.collect).await
    }
}
