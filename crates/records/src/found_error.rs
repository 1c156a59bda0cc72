use chrono::TimeDelta;
use dlqx_model::{ErrorOrigin, Time};
use serde::{Deserialize, Serialize};

/// Records that are this close together tell of one failure.
const ONE_FAILURE: TimeDelta = TimeDelta::seconds(1);

/// A task's error that was found outside its record. Archives store this, so a new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FoundError {
    pub error_type: String,
    pub message: String,
    pub stack: String,
    pub origin: ErrorOrigin,
}

impl FoundError {
    /// Of two, the one that ranks higher is the task's: the later failure, and of one failure the more telling record.
    pub fn rank(&self) -> Option<Time> {
        let has_exception = !self.stack.is_empty() || !self.error_type.is_empty();
        let merits = i32::from(has_exception) + i32::from(!self.origin.is_ambiguous);
        Some(self.origin.at? + ONE_FAILURE * merits)
    }
}
