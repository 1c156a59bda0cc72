//! One runner owns a replay at a time. It holds a lock, and each of its writes checks that nobody has taken over.

use std::time::Duration;

use dlqx_model::{Error, ReplayId, Result};
use sqlx::AnyConnection;

use crate::{
    Journal, ReplayRow,
    locks::{Lock, Subject},
};

/// The right to send a replay's tasks. Dropping it leaves the replay interrupted.
#[derive(Debug)]
pub struct Lease {
    pub(crate) replay: ReplayId,
    pub(crate) plan: i64,
    pub(crate) epoch: i64,
    pub(crate) lock: Lock,
}

impl Lease {
    pub fn replay(&self) -> ReplayId {
        self.replay
    }

    /// Unlike dropping it, this returns only once others can see that the runner is gone.
    pub async fn release(self) {
        self.lock.release().await;
    }

    /// Fails if another runner has taken over.
    pub(crate) async fn check(&self, connection: &mut AnyConnection) -> Result<ReplayRow> {
        let row = ReplayRow::read(connection, self.replay).await?;
        if row.epoch != self.epoch {
            return Err(Error::conflict(format!("Another runner has taken over {}.", self.replay)));
        }
        Ok(row)
    }
}

impl Journal {
    /// `None` while the replay has a runner.
    pub(crate) async fn try_lock(&self, replay: ReplayId) -> Result<Option<Lock>> {
        // Long enough to outlast `has_runner`, which may hold the lock for an instant.
        self.lock(Subject::Replay(replay), Duration::from_millis(200)).await
    }

    /// For a replay whose runner, if it has one, has written its last.
    pub(crate) async fn wait_for_lock(&self, replay: ReplayId) -> Result<Lock> {
        let lock = self.lock(Subject::Replay(replay), Duration::from_secs(10)).await?;
        lock.ok_or_else(|| Error::conflict(format!("The last runner of {replay} has not let go of it. Try again.")))
    }

    pub(crate) async fn has_runner(&self, replay: ReplayId) -> Result<bool> {
        self.is_locked(Subject::Replay(replay)).await
    }
}
