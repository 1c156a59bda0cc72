//! Where a pattern stands with the team.

use serde::{Deserialize, Serialize};

use crate::{Gaps, Query, Reason, Time};

/// In the order of a triage: the most urgent first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum TriageState {
    /// A task died of it after it was resolved.
    Regressed,
    New,
    Ongoing,
    Acknowledged,
    Muted,
    Resolved,
}

impl TriageState {
    pub fn label(self) -> &'static str {
        match self {
            Self::Regressed => "Regressed",
            Self::New => "New",
            Self::Ongoing => "Ongoing",
            Self::Acknowledged => "Acknowledged",
            Self::Muted => "Muted",
            Self::Resolved => "Resolved",
        }
    }

    pub fn is_set_aside(self) -> bool {
        self >= Self::Muted
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Triage {
    pub state: TriageState,
    /// Its first death since watching began, whatever the range.
    pub first_seen: Option<Time>,
    /// Newest first.
    pub entries: Vec<TriageEntry>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum TriageAction {
    Acknowledge,
    Mute,
    Resolve,
    /// Takes any of those back.
    Reopen,
    Note,
}

impl TriageAction {
    pub fn done(self) -> &'static str {
        match self {
            Self::Acknowledge => "Acknowledged",
            Self::Mute => "Muted",
            Self::Resolve => "Resolved",
            Self::Reopen => "Reopened",
            Self::Note => "Noted",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct TriageRequest {
    /// The cells to act in, and a range in which the pattern occurs. Its filter plays no part.
    pub query: Query,
    pub pattern: String,
    pub action: TriageAction,
    /// When a mute ends.
    pub until: Option<Time>,
    pub note: Option<Reason>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Triaged {
    pub entry: TriageEntry,
    /// Its tasks in the range that were neither replayed nor dismissed.
    pub left: u64,
    /// What `left` leaves out.
    #[serde(default)]
    pub gaps: Gaps,
}

/// What someone did about a pattern, or wrote on it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TriageEntry {
    pub at: Time,
    pub actor: String,
    pub environment: String,
    pub cells: Vec<String>,
    pub pattern: String,
    pub title: String,
    /// That of most of its tasks at the time.
    pub event: String,
    pub action: TriageAction,
    pub until: Option<Time>,
    pub note: Option<String>,
}

impl TriageEntry {
    /// Such as "Muted until 10:00 by ana".
    pub fn describe(&self, time: impl FnOnce(Time) -> String) -> String {
        let until = self.until.map(|until| format!(" until {}", time(until))).unwrap_or_default();
        format!("{}{until} by {}", self.action.done(), self.actor)
    }
}
