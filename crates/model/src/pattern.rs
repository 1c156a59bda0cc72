//! Why tasks share a pattern, and what differs between them.

use serde::{Deserialize, Serialize};

use crate::{Remainder, ValueCount};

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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct MessageShape {
    pub error_type: String,
    pub template: String,
    pub variables: Vec<Variable>,
}
