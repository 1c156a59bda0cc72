//! Reads dead tasks where they lie and answers questions about them.
//!
//! Looking never writes to a source. Whatever it cannot read, it counts and names. It knows a source only by its interface.

mod bloom_filter;
mod columns;
mod death;
mod doctor;
mod engine;
mod field_names;
mod glance;
mod group;
mod join;
mod missing_ids;
mod open_tasks;
mod outliers;
mod sample;
mod scan;
mod sql;
mod statuses;
mod summary;
mod values;
mod wording;

pub use bloom_filter::BloomFilter;
pub use death::{Death, Origin, Provenance, fingerprint};
pub use dlqx_patterns::{Corrections, Formers, PatternId, PatternKey, Rules, fits, shared_template};
pub use engine::{Engine, EngineOptions};
pub use group::Group;
pub use scan::{
    DiskCacheOptions, Editable, Exposure, Gather, Gathered, Granularity, Parcel, Place, Progress, Selected, Selection,
};
pub use statuses::{AllOpen, CLOCK_SKEW, RETURN_HORIZON, StatusIndex, StatusSource, Statuses};
pub use summary::TABLE_ROWS;
