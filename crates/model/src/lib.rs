//! The vocabulary that the page, the API and the command line share.
//!
//! This crate does no I/O and builds for WebAssembly. Its serialised field names are public API.

mod error;
pub mod format;
pub mod json;
mod query;
mod replay;
mod summary;
mod task;
pub mod time;

pub use error::{Error, ErrorKind, Result};
pub use query::{Facet, Filter, Narrowing, Query, Scope};
pub use replay::*;
pub use summary::*;
pub use task::*;
pub use time::{Time, TimeRange};

use serde::{Deserialize, Serialize};

/// What the page needs before it can ask anything.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub actor: String,
    pub environments: Vec<Environment>,
    /// The server's clock. Relative ranges end here, so a wrong clock in the browser hides nothing.
    pub now: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Environment {
    pub name: String,
    pub cells: Vec<String>,
}
