//! Where a pattern stands with the team.

use serde::{Deserialize, Serialize};

use crate::{Class, Correction, Gaps, Query, Reason, Time, format::plural};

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
    Merge,
    Unmerge,
    Split,
    Unsplit,
    /// Corrects the class.
    Classify,
}

impl TriageAction {
    pub fn done(self) -> &'static str {
        match self {
            Self::Acknowledge => "Acknowledged",
            Self::Mute => "Muted",
            Self::Resolve => "Resolved",
            Self::Reopen => "Reopened",
            Self::Note => "Noted",
            Self::Merge => "Merged",
            Self::Unmerge => "Unmerged",
            Self::Split => "Split",
            Self::Unsplit => "Joined again",
            Self::Classify => "Classed",
        }
    }

    /// Whether it sets the pattern's triage state.
    pub fn is_decision(self) -> bool {
        self < Self::Note
    }

    /// Whether it changes what the patterns are.
    pub fn is_correction(self) -> bool {
        self > Self::Note
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct TriageRequest {
    /// The cells to act in, and a range in which the pattern occurs. Its filter plays a part only in finding `split_by`.
    pub query: Query,
    pub pattern: String,
    pub action: TriageAction,
    /// When a mute ends.
    pub until: Option<Time>,
    pub note: Option<Reason>,
    /// For a merge: the patterns that become `pattern`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub patterns: Vec<String>,
    /// For a split: the `split_by` of one of the pattern's variables.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split_by: Option<String>,
    /// For `classify`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub class: Option<Class>,
}

impl TriageRequest {
    pub fn new(query: Query, pattern: String, action: TriageAction) -> Self {
        Self { query, pattern, action, until: None, note: None, patterns: Vec::new(), split_by: None, class: None }
    }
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub correction: Option<Correction>,
    /// The split that the corrected pattern is a part of. Undoing that undoes this too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part_of: Option<String>,
}

impl TriageEntry {
    /// Such as "Muted until 10:00 by ana".
    pub fn describe(&self, time: impl FnOnce(Time) -> String) -> String {
        let until = self.until.map(|until| format!(" until {}", time(until))).unwrap_or_default();
        let what = match &self.correction {
            Some(Correction::Merge { patterns, .. }) => {
                format!(" with {}", plural(patterns.len() as u64, "other pattern"))
            }
            Some(Correction::Class { class }) => format!(" as {}", class.key()),
            _ => until,
        };
        format!("{}{what} by {}", self.action.done(), self.actor)
    }
}
