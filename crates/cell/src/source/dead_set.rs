//! The abilities of a job framework's own store, which tells more than which jobs are dead.

use async_trait::async_trait;
use dlqx_model::{DeadSetState, Result, Time};

#[async_trait]
pub trait ReportDeadSet: Send + Sync {
    async fn state(&self) -> Result<DeadSetState>;

    /// How each of these tasks stands now, in order.
    async fn fates(&self, task_ids: &[&str]) -> Result<Vec<Fate>>;
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Succeeded(Time),
    /// It waits or runs.
    Unfinished,
    Dead,
    /// It was removed or cancelled, or the store does not keep track.
    Unknown,
}
