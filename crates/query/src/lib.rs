//! Reads dead tasks where they lie and answers questions about them.
//!
//! Looking never writes to a source. Whatever it cannot read, it counts and names.

mod archive;
mod crowd;
mod death;
mod decode;
mod marks;
mod masks;
mod outliers;
mod sample;
mod scan;
mod sieve;
mod sql;
mod summary;
mod wording;

pub use archive::{Archive, ArchiveConfig, Start};
pub use crowd::Crowd;
pub use death::{Death, Origin, Provenance};
pub use dlqx_patterns::{PatternKey, Rules};
pub use marks::{CLOCK_SKEW, Marks, RETURN_HORIZON};
pub use masks::{Masks, MasksConfig};
pub use scan::{Engine, Exposure, Gather, Gathered, Grain, Parcel, Progress};
pub use sieve::Sieve;
pub use sql::{Dialect, Layout, Table};
