//! S3 as the storage of an archive.

mod bucket;
mod connection;
mod failure;
mod raw_listing;

pub(crate) use bucket::Bucket;
pub use bucket::source_on_store;
