use chrono::TimeDelta;
use dlqx_model::{ErrorOrigin, Time};
use serde::{Deserialize, Serialize};

/// A line such as "giving up" that follows an exception within this long tells of the same failure.
const AFTERMATH: TimeDelta = TimeDelta::seconds(10);
/// The same for a record that names several tasks.
const ONE_FAILURE: TimeDelta = TimeDelta::seconds(1);

/// A task's error that was found outside its record. Archives store this, so a new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FoundError {
    pub error_type: String,
    pub message: String,
    pub stack: String,
    pub origin: ErrorOrigin,
    /// Its record names the task only by a correlation or request id, which other tasks may have too.
    #[serde(default)]
    pub is_indirect: bool,
}

impl FoundError {
    /// Of two, the one that ranks higher is the task's: the one with its own id, then the later failure, and of one
    /// failure the more telling record.
    pub fn rank(&self) -> (bool, Option<Time>) {
        let has_exception = !self.stack.is_empty() || !self.error_type.is_empty();
        let lead = AFTERMATH * i32::from(has_exception) + ONE_FAILURE * i32::from(!self.origin.is_ambiguous);
        (!self.is_indirect, self.origin.at.map(|at| at + lead))
    }
}
