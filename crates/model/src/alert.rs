//! What the team is told without watching the screen.

use serde::{Deserialize, Serialize};

use crate::Time;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum AlertKind {
    NewPattern,
    Regression,
    Spike,
    ReplayHalted,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Alert {
    /// The same for every delivery of this alert, and for no other.
    pub id: String,
    pub kind: AlertKind,
    pub at: Time,
    pub environment: String,
    pub cells: Vec<String>,
    /// Made of counts and configured names alone.
    pub title: String,
    /// May quote an error.
    pub text: String,
    pub pattern: Option<String>,
    /// Its view, relative to the dashboard.
    pub location: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct AlertsRequest {
    /// The `last` of an earlier answer. Without it, the latest hundred alerts.
    pub after: Option<i64>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AlertPage {
    /// Oldest first.
    pub alerts: Vec<Alert>,
    pub last: i64,
}
