use serde::{Deserialize, Serialize};

use crate::{ReplayId, Time};

/// Something that was done, as the journal keeps it for good.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AuditEvent {
    pub number: i64,
    pub at: Time,
    /// Nothing for what a runner does by itself.
    pub actor: Option<String>,
    pub action: String,
    pub replay: Option<ReplayId>,
    pub detail: Option<String>,
}
