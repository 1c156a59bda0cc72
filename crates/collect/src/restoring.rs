//! Puts moved messages back into their queue. Their records stay in the archive.

use dlqx_cell::source::Remove;
use dlqx_model::{CollectAction, Gaps, Result};
use serde_json::json;

use crate::{Pass, claim_archive, inventory::Entry, ledger::Change};

/// The most messages that a crash can leave to be put back twice.
const BATCH: usize = 100;

impl Pass<'_> {
    pub(crate) async fn restore(&mut self) -> Result<()> {
        let removal = self.removal()?;
        self.collect.queue.depth().await?;
        claim_archive(self.collect).await?;
        let inventory = self.take_inventory().await?;
        self.leave_mark().await?;
        let unread =
            Gaps { records: inventory.unreadable, objects: inventory.cold_objects, ..Gaps::default() }.unread();
        let entries = inventory.restorable();
        let what = json!({"queue": self.collect.queue.label(), "messages": entries.len()});
        self.audit(CollectAction::Restore.event(), what).await?;
        for batch in entries.chunks(BATCH) {
            if let Err(error) = self.put_back(removal, batch).await {
                self.report.incomplete = Some(error.message);
                break;
            }
        }
        if let Some(unread) = unread {
            let why = format!(
                "{unread} of the archive cannot be read, and so cannot be put back. `dlqx summary` names them."
            );
            self.report.incomplete.get_or_insert(why);
        }
        let before = self.collector.journal.collected(&self.cell.environment, &self.cell.name).await?;
        self.report.archived_in_queue = Some(before.archived_in_queue() + self.report.restored);
        Ok(())
    }

    async fn put_back(&mut self, removal: &dyn Remove, entries: &[Entry]) -> Result<()> {
        self.check_not_stopped()?;
        let locators: Vec<_> = entries.iter().map(|entry| entry.locator.clone()).collect();
        let messages = self.collector.engine.messages(&self.cell.environment, &locators).await?;
        let mut changes = Vec::new();
        let mut first_failure = None;
        for (entry, answer) in entries.iter().zip(removal.put_back(messages).await) {
            match answer {
                Ok(new_id) => changes.push(Change { identity: entry.identity.clone(), in_queue: true, new_id }),
                Err(error) => first_failure = first_failure.or(Some(error)),
            }
        }
        self.report.restored += changes.len() as u64;
        let new_ids = changes.iter().filter_map(|change| change.new_id.as_deref()).collect();
        // The ledger matters more, so it is written whatever the journal says.
        let noted = self.checkpoints().add_messages(new_ids).await;
        self.add_to_ledger(&changes).await?;
        noted?;
        first_failure.map_or(Ok(()), Err)
    }
}
