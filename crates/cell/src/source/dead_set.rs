//! The abilities of a job framework's own store, which tells more than which jobs are dead.

use async_trait::async_trait;
use dlqx_model::{DeadSetState, Result, Time};

use crate::destination::DeathId;

#[async_trait]
pub trait ReportDeadSet: Send + Sync {
    async fn state(&self) -> Result<DeadSetState>;

    /// What has become of each task since that death, in order.
    async fn fates(&self, deaths: &[DeathId]) -> Result<Vec<Fate>>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Succeeded(Time),
    /// It waits or runs, or was cancelled.
    Unfinished,
    Dead,
    /// The store has no trace of it.
    Unknown,
}
