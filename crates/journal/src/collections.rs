//! How far each queue has been collected, and who is collecting it.

use std::time::Duration;

use dlqx_model::{CollectAction, Collection, Result, Time, time::from_micros};

use crate::{
    Journal, Json,
    locks::{Lock, Subject},
    sql, task_key,
};

/// The sole right to collect one queue, until it is dropped or the process dies.
pub struct CollectLock {
    _lock: Lock,
}

/// How far a queue has been collected.
#[derive(Default)]
pub struct Collected {
    pub last_pass: Option<Collection>,
    /// The start of the last pass that was a whole copy or move.
    pub until: Option<Time>,
}

impl Collected {
    /// The messages that the last pass left both in the archive and in the queue.
    pub fn archived_in_queue(&self) -> u64 {
        let by_counts = |pass: &Collection| pass.seen.saturating_sub(pass.removed) + pass.restored;
        self.last_pass.as_ref().map_or(0, |pass| pass.archived_in_queue.unwrap_or(by_counts(pass)))
    }
}

impl Journal {
    /// `None` while another has it.
    pub async fn lock_for_collecting(
        &self,
        environment: &str,
        cell: &str,
        patience: Duration,
    ) -> Result<Option<CollectLock>> {
        let lock = self.lock(Subject::Queue(task_key(environment, cell, "")), patience).await?;
        Ok(lock.map(|lock| CollectLock { _lock: lock }))
    }

    pub async fn record_collection(&self, environment: &str, collection: &Collection) -> Result<()> {
        let is_whole =
            collection.incomplete.is_none() && matches!(collection.action, CollectAction::Copy | CollectAction::Move);
        let keep = "INSERT INTO collections VALUES ($1, $2, $3, $4) ON CONFLICT (environment, cell) DO UPDATE \
                    SET last = excluded.last, collected_until = coalesce(excluded.collected_until, collections.collected_until)";
        let keep = sql(keep).bind(environment).bind(&collection.cell).bind(Json(collection));
        keep.bind(is_whole.then(|| collection.started_at.timestamp_micros()))
            .run(&mut *self.autocommit().await?)
            .await
            .map(drop)
    }

    pub async fn collected(&self, environment: &str, cell: &str) -> Result<Collected> {
        let select = sql("SELECT last, collected_until FROM collections WHERE environment = $1 AND cell = $2");
        let found: Option<(Json<Collection>, Option<i64>)> =
            select.bind(environment).bind(cell).optional(&mut *self.read().await?).await?;
        let Some((Json(last), until)) = found else { return Ok(Collected::default()) };
        Ok(Collected { last_pass: Some(last), until: until.map(from_micros) })
    }
}
