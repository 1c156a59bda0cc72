//! The scan engine: list the partitions in range, decode each object once, and fold the rows into an answer.

pub(crate) mod builder;
pub(crate) mod cache;
mod comparing;
mod condition;
mod coverage;
mod editing;
pub(crate) mod errors;
pub(crate) mod field_value;
pub(crate) mod filter;
mod json_path;
mod listing;
mod lookup;
pub(crate) mod part;
mod progress;
mod search;
pub(crate) mod segment;
pub(crate) mod single_flight;
mod sweep;
mod tasks;
pub(crate) mod uncollected;

pub use editing::Editable;
pub(crate) use listing::Listed;
pub use lookup::{Exposure, Parcel};
pub use progress::Progress;
pub(crate) use sweep::Fold;
pub use tasks::{Gather, Gathered, Granularity};
