//! One runner owns a replay at a time.
//!
//! The owner holds a file lock, which the system frees the moment that its process dies.

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use dlqx_model::{Error, ReplayId, Result};

use crate::{Journal, Transaction, audit, failed};

/// The right to send a replay's tasks. Dropping it leaves the replay interrupted.
#[derive(Debug)]
pub struct Lease {
    pub(crate) replay: ReplayId,
    pub(crate) plan: i64,
    pub(crate) epoch: i64,
    pub(crate) _lock: File,
}

impl Lease {
    pub fn replay(&self) -> ReplayId {
        self.replay
    }

    /// Fails if another runner has taken over. Otherwise says whether the replay was asked to stop.
    pub(crate) async fn check(&self, transaction: &mut Transaction) -> Result<bool> {
        let held = sqlx::query_scalar("SELECT cancelled_by IS NOT NULL FROM replays WHERE number = $1 AND epoch = $2");
        let held =
            held.bind(self.replay.0).bind(self.epoch).fetch_optional(&mut **transaction).await.map_err(failed)?;
        held.ok_or_else(|| Error::conflict(format!("Another runner has taken over {}.", self.replay)))
    }
}

impl Journal {
    /// Takes an unfinished replay whose runner is gone. The tasks that it had in flight become doubted.
    pub async fn take_over(&self, replay: ReplayId, actor: &str) -> Result<Lease> {
        let taken = || Error::conflict(format!("{replay} is still running. Follow it in the history."));
        let lock = self.lock_replay(replay).await?.ok_or_else(taken)?;
        let mut transaction = self.write().await?;
        let raise =
            "UPDATE replays SET epoch = epoch + 1 WHERE number = $1 AND state = 'running' RETURNING plan, epoch";
        let raised = sqlx::query_as(raise).bind(replay.0).fetch_optional(&mut *transaction).await.map_err(failed)?;
        let (plan, epoch) = raised.ok_or_else(|| Error::conflict(format!("{replay} has already ended.")))?;
        let doubt = "UPDATE plan_tasks SET state = 'pending', doubted = 1 WHERE plan = $1 AND state = 'in_flight'";
        sqlx::query(doubt).bind(plan).execute(&mut *transaction).await.map_err(failed)?;
        audit(&mut transaction, replay, "replay.taken_over", Some(actor), None).await?;
        transaction.commit().await.map_err(failed)?;
        Ok(Lease { replay, plan, epoch, _lock: lock })
    }

    pub(crate) async fn lock_replay(&self, replay: ReplayId) -> Result<Option<File>> {
        // Long enough to outlast `has_runner`, which holds the lock for an instant.
        lock(&self.lock_path(replay), Duration::from_millis(200)).await
    }

    pub(crate) fn has_runner(&self, replay: ReplayId) -> bool {
        File::open(self.lock_path(replay))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub(crate) fn lock_path(&self, replay: ReplayId) -> PathBuf {
        self.leases.join(replay.to_string())
    }
}

/// Nothing if another holder outlasts `patience`.
pub(crate) async fn lock(path: &Path, patience: Duration) -> Result<Option<File>> {
    let (file, started) = (File::create(path).map_err(failed)?, Instant::now());
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Some(file)),
            Err(TryLockError::WouldBlock) if started.elapsed() > patience => return Ok(None),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(10)).await,
            Err(TryLockError::Error(error)) => return Err(failed(error)),
        }
    }
}
