//! The scan engine: list the partitions in range, decode each object once, and fold the rows into an answer.

pub(crate) mod builder;
pub(crate) mod cache;
mod comparing;
mod condition;
pub(crate) mod counting_part;
mod coverage;
pub(crate) mod disk;
mod editing;
pub(crate) mod errors;
pub(crate) mod fetching;
pub(crate) mod field_value;
pub(crate) mod filter;
mod folds;
mod json_path;
mod listing;
mod lookup;
pub(crate) mod part;
mod progress;
mod reading;
mod sampled_objects;
mod search;
pub(crate) mod segment;
mod selection;
pub(crate) mod single_flight;
mod sweep;
mod tasks;
pub(crate) mod uncollected;

pub use disk::DiskCacheOptions;
pub use editing::Editable;
pub(crate) use folds::{Fold, Folds};
pub(crate) use listing::Listed;
pub use lookup::{Exposure, Parcel};
pub use progress::Progress;
pub(crate) use sampled_objects::SampledObjects;
pub use selection::{Place, Selected, Selection};
pub use tasks::{Gather, Gathered, Granularity};
