//! The vocabulary that the page, the API and the command line share.
//!
//! This crate does no I/O and builds for WebAssembly. Its serialised field names are public API.

mod alert;
pub mod desktop;
mod error;
mod export;
pub mod format;
pub mod incident;
pub mod json;
mod message;
mod outcome;
mod outlier;
mod pattern;
mod plan;
mod playbook;
mod query;
mod reason;
mod replay;
mod rollout;
mod scan;
mod source;
mod spike;
mod summary;
mod task;
pub mod time;
mod triage;

pub use alert::*;
pub use error::{Error, ErrorKind, Result};
pub use export::*;
pub use message::*;
pub use outcome::*;
pub use outlier::*;
pub use pattern::*;
pub use plan::*;
pub use playbook::*;
pub use query::{Facet, Filter, Narrowing, Query, Scope};
pub use reason::Reason;
pub use replay::*;
pub use rollout::*;
pub use scan::*;
pub use source::*;
pub use spike::Spike;
pub use summary::*;
pub use task::*;
pub use time::{Time, TimeRange};
pub use triage::*;

use serde::{Deserialize, Serialize};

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
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Environment {
    pub name: String,
    pub cells: Vec<String>,
    /// Those of `cells` in which the actor may edit a payload before replaying it.
    pub editable_cells: Vec<String>,
    /// Those of `cells` that read from a broker.
    pub broker_cells: Vec<String>,
}

/// Something that was done, as the journal keeps it for good.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AuditEvent {
    pub number: i64,
    pub at: Time,
    /// Nothing for what a runner does by itself.
    pub actor: Option<String>,
    pub action: String,
    pub replay: Option<ReplayId>,
    pub detail: Option<String>,
}
