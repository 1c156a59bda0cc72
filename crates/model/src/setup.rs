use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Labels, Time};

/// What the page needs before it can ask anything.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Setup {
    pub actor: String,
    /// Only the cells that the actor may see.
    pub environments: Vec<Environment>,
    pub read_only: bool,
    /// Whether the server has a sign-in page of its own.
    pub has_sign_in: bool,
    /// The server's clock. Relative ranges end here, so a wrong clock in the browser hides nothing.
    pub now: Time,
    /// How far back a triage looks.
    pub horizon_seconds: i64,
    /// The longest range that a query may have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_range_seconds: Option<i64>,
    #[serde(default)]
    pub labels: Labels,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Environment {
    pub name: String,
    pub cells: Vec<String>,
    /// The actor's, by cell.
    #[serde(default)]
    pub roles: BTreeMap<String, Role>,
    /// Those of `cells` in which the actor may edit a payload before replaying it.
    pub editable_cells: Vec<String>,
    /// Those of `cells` that read from a broker.
    pub broker_cells: Vec<String>,
    /// Whether it finds cells by itself, so that they come and go.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub discovers: bool,
    /// Whether any of `cells` has `errors`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub finds_errors: bool,
    /// What discovery could not see, or passed over in doubt.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unseen: Vec<String>,
}

/// Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Viewer,
    Operator,
    Admin,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Viewer, Self::Operator, Self::Admin];

    pub fn key(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Operator => "operator",
            Self::Admin => "admin",
        }
    }
}

/// Names the user, percent-encoded, whom the caller takes itself for. A POST from anyone else is refused.
pub const ACTOR_HEADER: &str = "dlqx-expected-actor";
