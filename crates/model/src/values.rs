//! The values of any field, with their counts.

use serde::{Deserialize, Serialize};

use crate::{Gaps, Query, Remainder, TaskField, json};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ValuesRequest {
    pub query: Query,
    pub field: TaskField,
    /// Only so many of the commonest. Without it, every value.
    pub limit: Option<usize>,
    /// Also counts each value in each bucket of the range's histogram. It takes a `limit` of 20 at most.
    #[serde(default)]
    pub over_time: bool,
}

impl ValuesRequest {
    pub fn new(query: Query, field: TaskField, limit: Option<usize>) -> Self {
        Self { query, field, limit, over_time: false }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FieldValues {
    pub field: TaskField,
    /// Deaths that pass the filter.
    pub total: u64,
    /// The commonest first.
    pub values: Vec<FieldValue>,
    pub other: Remainder,
    pub gaps: Gaps,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FieldValue {
    /// JSON text, kept in a string so that no client rounds a number. Null for the tasks that lack the field.
    pub json: Option<String>,
    pub count: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub by_bucket: Vec<u64>,
}

/// A field's JSON as people read it. Text keeps its quotes where it could be taken for something else.
pub fn value_label(json: Option<&str>) -> String {
    let Some(json) = json else { return "(none)".to_owned() };
    let text = json::text(json);
    let is_ambiguous = text.trim() != text || matches!(&*text, "" | "(none)" | "null" | "true" | "false");
    if is_ambiguous || crate::expression::is_number(&text) { json.to_owned() } else { text.into_owned() }
}
