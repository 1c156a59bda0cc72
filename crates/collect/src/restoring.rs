//! Puts moved messages back into their queue. Their records stay in the archive.

use dlqx_model::{BodyKind, CollectAction, Error, ErrorKind, Result};
use serde_json::json;

use crate::{
    Pass,
    inventory::{self, Change, Entry, Inventory},
};

/// The most messages that a crash can leave to be put back twice.
const BATCH: usize = 100;

impl Pass<'_> {
    pub(crate) async fn restore(&mut self) -> Result<()> {
        self.collector.queue.depth().await?;
        self.collector.claim_archive().await?;
        let entries = Inventory::read(self.collector).await?.restorable();
        self.audit(
            CollectAction::Restore.event(),
            json!({"queue": self.collector.queue.label(), "messages": entries.len()}),
        )
        .await?;
        for batch in entries.chunks(BATCH) {
            if let Err(error) = self.put_back(batch).await {
                self.report.incomplete = Some(error.message);
                break;
            }
        }
        Ok(())
    }

    async fn put_back(&mut self, entries: &[Entry]) -> Result<()> {
        if self.stop.is_cancelled() {
            return Err(Error::new(ErrorKind::Cancelled, "It was stopped."));
        }
        let (collector, locators) = (self.collector, Vec::from_iter(entries.iter().map(|entry| entry.locator.clone())));
        let parcels = collector.engine.parcels(&collector.environment, &locators, BodyKind::Payload).await.into_iter();
        let messages =
            parcels.map(|parcel| parcel?.original.ok_or_else(|| Error::invalid("A record has lost its `message`.")));
        let answers = collector.queue.put_back(messages.collect::<Result<_>>()?).await;
        let change = |(entry, answer): (&Entry, &Result<Option<String>>)| {
            Some(Change { identity: entry.identity.clone(), in_queue: true, new_id: answer.clone().ok()? })
        };
        let changes = Vec::from_iter(entries.iter().zip(&answers).filter_map(change));
        self.report.restored += changes.len() as u64;
        inventory::note(self.archive, &changes).await?;
        answers.into_iter().try_for_each(|answer| answer.map(drop))
    }
}
