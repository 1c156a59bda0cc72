//! What an edit or a transform changes in payloads.

use serde::{Deserialize, Serialize};

/// One run of an edit's diff.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "kind", content = "text", rename_all = "snake_case")]
pub enum Change {
    /// Long runs are shortened with an ellipsis.
    Kept(String),
    Removed(String),
    Added(String),
}

/// What differs in one task's payload.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TaskDiff {
    pub task_id: String,
    /// Empty if only the layout differs.
    pub fields: Vec<FieldChange>,
    /// The changed fields that are not listed.
    pub more_fields: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FieldChange {
    /// Such as `payload.items[0].sku`.
    pub field: String,
    /// JSON text, shortened. Null for a field that is added.
    pub before: Option<String>,
    /// Null for a field that is removed.
    pub after: Option<String>,
}

impl TaskDiff {
    /// A line for each field, marked as `git diff --word-diff` does.
    pub fn lines(&self) -> Vec<String> {
        let line = |FieldChange { field, before, after }: &FieldChange| {
            let before = before.as_ref().map(|json| format!("[-{json}-]")).unwrap_or_default();
            let after = after.as_ref().map(|json| format!("{{+{json}+}}")).unwrap_or_default();
            format!("{field}: {before}{after}")
        };
        self.fields.iter().map(line).chain(self.remark()).collect()
    }

    /// What the list of fields does not tell.
    pub fn remark(&self) -> Option<String> {
        match self.more_fields {
            0 => self.fields.is_empty().then(|| "only its layout differs".to_owned()),
            more => Some(format!("and {}", crate::format::plural(more, "more field"))),
        }
    }
}

/// How a jq program fared on the tasks of a plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Transformed {
    pub changed: u64,
    /// They are sent as they are stored.
    pub unchanged: u64,
    /// They are not sent, and stay open.
    pub failed: u64,
    /// A few of the failures. Only the answer to the preview has them, since they may quote a payload.
    pub failures: Vec<TransformFailure>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TransformFailure {
    pub task_id: String,
    pub cause: String,
}

impl Transformed {
    pub fn describe(&self) -> String {
        let [changed, unchanged, failed] = [self.changed, self.unchanged, self.failed].map(crate::format::count);
        format!("{changed} changed, {unchanged} unchanged, {failed} failed")
    }
}
