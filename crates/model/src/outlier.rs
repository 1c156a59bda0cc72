use serde::{Deserialize, Serialize};

use crate::Narrowing;

/// A value that is far more common in the matching tasks than in the other dead tasks around them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Outlier {
    /// A dotted path such as `payload.client.version`.
    pub field: String,
    pub value: String,
    pub share: f64,
    pub share_elsewhere: f64,
    pub against: Baseline,
    /// Whether the shares come from a sample.
    pub sampled: bool,
    /// The step that narrows to this value.
    pub narrow: Narrowing,
}

/// What `share_elsewhere` is the share of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Baseline {
    /// The tasks of the range that do not match.
    OtherTasks,
    /// The median hour of those, from twelve hours before a time selection to twelve hours after it.
    UsualHour,
}

impl Baseline {
    pub fn label(self) -> &'static str {
        match self {
            Self::OtherTasks => "Others in range",
            Self::UsualHour => "Usual hour",
        }
    }
}
