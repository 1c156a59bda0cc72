//! The facets, declared once. Both engines, the outliers, the links and the page all follow this table.

use serde::{Deserialize, Serialize};

/// Where a facet's values come from, which decides how each engine stores, filters and counts them.
///
/// The first three are read from the record's field that has the facet's key for its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FacetValues {
    /// A field with few values. Tasks are grouped by it, together with their pattern.
    Grouped,
    /// A field with many values, which are tallied inside each group. There is room for one such facet.
    Tallied,
    /// A field that may differ for every task. It filters, and is not counted.
    PerTask,
    Class,
    Status,
    Cell,
    /// Counted by the table of patterns, not among the facets.
    Pattern,
}

macro_rules! facets {
    ($($facet:ident { key: $key:literal, label: $label:literal, values: $values:ident, outliers: $outliers:literal })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        pub enum Facet {
            $(#[serde(rename = $key)] $facet,)*
        }

        impl Facet {
            pub const ALL: &[Self] = &[$(Self::$facet,)*];

            /// The name in JSON and in URLs.
            pub const fn key(self) -> &'static str {
                match self {
                    $(Self::$facet => $key,)*
                }
            }

            pub fn label(self) -> &'static str {
                match self {
                    $(Self::$facet => $label,)*
                }
            }

            pub const fn values(self) -> FacetValues {
                match self {
                    $(Self::$facet => FacetValues::$values,)*
                }
            }

            /// Whether its values are compared for "What stands out".
            pub fn has_outliers(self) -> bool {
                match self {
                    $(Self::$facet => $outliers,)*
                }
            }
        }
    };
}

// In the order in which the page lists them.
facets! {
    Class { key: "class", label: "class", values: Class, outliers: false }
    Status { key: "status", label: "status", values: Status, outliers: false }
    Event { key: "event", label: "event", values: Grouped, outliers: true }
    Cell { key: "cell", label: "cell", values: Cell, outliers: true }
    Workspace { key: "workspace_id", label: "workspace", values: Tallied, outliers: true }
    Actor { key: "actor", label: "actor", values: PerTask, outliers: true }
    TaskGroup { key: "task_group", label: "task group", values: Grouped, outliers: false }
    ErrorType { key: "error_type", label: "error type", values: Grouped, outliers: false }
    Pattern { key: "pattern", label: "pattern", values: Pattern, outliers: false }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn facet_keys_are_their_json_names() {
        for facet in Facet::ALL {
            assert_eq!(serde_json::to_value(facet).unwrap(), facet.key());
        }
    }
}
