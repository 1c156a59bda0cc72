//! One runner owns a replay at a time.
//!
//! The owner holds a file lock, which the system frees the moment that its process dies.

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use dlqx_model::{Error, ReplayId, Result};

use sqlx::SqliteConnection;

use crate::{Journal, Orders, failed};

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

    /// Fails if another runner has taken over.
    pub(crate) async fn check(&self, connection: &mut SqliteConnection) -> Result<Orders> {
        let orders = Some(Orders::read(connection, self.replay).await?).filter(|orders| orders.epoch == self.epoch);
        orders.ok_or_else(|| Error::conflict(format!("Another runner has taken over {}.", self.replay)))
    }
}

impl Journal {
    /// Nothing while the replay has a runner.
    pub(crate) async fn try_lock(&self, replay: ReplayId) -> Result<Option<File>> {
        // Long enough to outlast `has_runner`, which holds the lock for an instant.
        lock(&self.lock_path(replay), Duration::from_millis(200)).await
    }

    /// For a replay whose runner, if it has one, has written its last.
    pub(crate) async fn wait_for_lock(&self, replay: ReplayId) -> Result<File> {
        let lock = lock(&self.lock_path(replay), Duration::from_secs(10)).await?;
        lock.ok_or_else(|| Error::conflict(format!("The last runner of {replay} has not let go of it. Try again.")))
    }

    pub(crate) fn has_runner(&self, replay: ReplayId) -> bool {
        File::open(self.lock_path(replay))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    fn lock_path(&self, replay: ReplayId) -> PathBuf {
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
