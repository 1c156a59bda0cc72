//! A pattern, why tasks share it, and what differs between them.

use serde::{Deserialize, Serialize};

use crate::{FormerId, Frame, Gaps, Lookalike, Outline, Remainder, Time, Triage, ValueCount};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Pattern {
    pub id: String,
    pub error_type: String,
    /// The latest task's message with each value replaced by a name in `‹›`.
    pub template: String,
    pub class: Class,
    pub class_evidence: String,
    /// What its id is made of.
    pub grouped_by: Vec<Ground>,
    /// Nothing while its cells are not watched and nobody has triaged it.
    pub triage: Option<Triage>,
    /// What the playbook recommends for its class and its top event.
    pub advice: String,
    /// The innermost application frame.
    pub frame: Option<Frame>,
    pub count: u64,
    pub workspaces: u64,
    pub top_event: String,
    pub events: u64,
    pub first_seen: Time,
    pub last_seen: Time,
    /// Deaths in each of at most `SPARK_BARS` equal runs of the histogram's buckets.
    pub spark: Vec<u64>,
    /// Other patterns were merged into it.
    #[serde(default)]
    pub merged: bool,
    /// The pattern that it is a part of.
    pub split_from: Option<String>,
    pub lookalike: Option<Lookalike>,
    /// For a merge to take its template from.
    #[serde(skip)]
    pub outline: Option<Outline>,
    #[serde(skip)]
    pub former_ids: Vec<FormerId>,
}

pub const SPARK_BARS: usize = 24;

impl Pattern {
    /// Whether it is muted or resolved.
    pub fn is_set_aside(&self) -> bool {
        self.triage.as_ref().is_some_and(|triage| triage.state.is_set_aside())
    }

    /// The type without its package.
    pub fn short_type(&self) -> &str {
        self.error_type.rsplit('.').next().filter(|name| !name.is_empty()).unwrap_or(&self.error_type)
    }

    /// The type and the template, on one line.
    pub fn title(&self) -> String {
        let both = format!("{} {}", self.short_type(), self.template);
        if both.trim().is_empty() { self.label() } else { both.trim() }.to_owned()
    }

    pub fn label(&self) -> &str {
        [self.short_type(), &self.template].into_iter().find(|text| !text.is_empty()).unwrap_or("No error")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Transient,
    Permanent,
    Unknown,
}

impl Class {
    pub const ALL: [Self; 3] = [Self::Transient, Self::Permanent, Self::Unknown];

    pub fn key(self) -> &'static str {
        match self {
            Self::Transient => "transient",
            Self::Permanent => "permanent",
            Self::Unknown => "unknown",
        }
    }
}

/// Something that every task of a pattern has in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Ground {
    pub what: String,
    pub value: String,
}

/// One `‹›` of a template.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Variable {
    pub name: String,
    pub values: Vec<ValueCount>,
    pub other: Remainder,
    /// The regular expression that splits the pattern by it, if its values are few enough.
    pub split_by: Option<String>,
}

/// The messages of the tasks that match a query, which should hold one pattern.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Wording {
    /// The error's message, then its root cause's if it has one.
    pub messages: Vec<MessageShape>,
    /// The tasks that were looked at, and those that match.
    pub sample: u64,
    pub total: u64,
    #[serde(default)]
    pub gaps: Gaps,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct MessageShape {
    pub error_type: String,
    pub template: String,
    pub variables: Vec<Variable>,
}
