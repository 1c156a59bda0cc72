//! Where the errors of tasks that carry none can be looked up: logs, or a framework's store of results.

use std::sync::Arc;

use async_trait::async_trait;
use dlqx_model::{Result, Time};
use dlqx_records::FoundError;

/// Searching changes nothing in it.
#[async_trait]
pub trait ErrorSource: Send + Sync {
    /// Its path or address, without credentials.
    fn label(&self) -> String;

    /// The same for two that would find the same, whose cells then share one search.
    fn key(&self) -> u64;

    /// The fields that the user has named as holding a task's id.
    fn id_fields(&self) -> &[String] {
        &[]
    }

    /// Fails if it cannot be read, and otherwise says what is there.
    async fn check(&self) -> Result<String>;

    async fn search(&self, tasks: Arc<[Sought]>) -> Result<Findings>;
}

/// One death of a task without an error.
#[derive(Clone, Debug)]
pub struct Sought {
    /// The same for every death of the task: the id that its framework gave it, or else its record's.
    pub task: String,
    pub ids: Vec<String>,
    /// Those of `ids` that it has only as a correlation or request id.
    pub indirect_ids: Vec<String>,
    /// False for one that is here only so that an id or a record which it shares is known to be shared.
    pub is_wanted: bool,
    /// The earliest time that its record tells.
    pub first_known: Time,
    /// When the replay that it died in began. A failure before that belongs to an earlier death.
    pub not_before: Option<Time>,
    /// When the death was first seen. A failure after that belongs to a later one.
    pub not_after: Time,
}

impl Sought {
    pub fn is_named_directly_in(&self, record: &str) -> bool {
        self.ids.iter().any(|id| !self.indirect_ids.contains(id) && record.contains(id))
    }

    /// Whether a failure at this time, or at an unknown one, can have been this death's.
    pub fn may_have_failed_at(&self, time: Option<Time>) -> bool {
        match (time, self.not_before) {
            (None, not_before) => not_before.is_none(),
            // In seconds, since many logs have no finer times.
            (Some(time), Some(start)) if time.timestamp() < start.timestamp() => false,
            (Some(time), _) => time <= self.not_after,
        }
    }
}

#[derive(Default)]
pub struct Findings {
    /// Each with the index of its task.
    pub errors: Vec<(usize, FoundError)>,
    /// What could not be read or used.
    pub problems: Vec<String>,
}
