//! The stores and brokers that dead tasks are read from, and the places that replayed tasks are sent to.
//!
//! Each connector is a folder behind a Cargo feature, and a line in `registry.rs`. It makes one attempt and reports what
//! the other side said: it never retries a send, paces or changes a body.

mod connector;
mod discovery;
mod errors;
mod log_files;
mod registry;
mod spec;
mod urls;

pub mod archive;
#[cfg(feature = "athena")]
mod athena;
#[cfg(feature = "cloudwatch")]
mod cloudwatch;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "kafka")]
mod kafka;
#[cfg(feature = "postgres")]
mod postgres;
#[cfg(feature = "rabbitmq")]
mod rabbitmq;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "s3")]
pub mod s3;
#[cfg(feature = "sqs")]
mod sqs;
#[cfg(feature = "trino")]
mod trino;

// What several connectors share.
#[cfg(feature = "_aws")]
pub mod aws;
#[cfg(any(feature = "_queue", feature = "_stream", feature = "_dead_set"))]
mod broker;
#[cfg(feature = "_dead_set")]
mod dead_set;
#[cfg(feature = "_queue")]
mod queue;
#[cfg(any(feature = "_queue", feature = "_dead_set"))]
mod shared;
#[cfg(feature = "_stream")]
mod stream;
#[cfg(feature = "_table")]
mod table;
#[cfg(any(feature = "kafka", feature = "rabbitmq", feature = "redis"))]
mod tls;

pub use connector::SourceConfig;
pub use discovery::{BrokerConfig, Discover, Discovered, Found};
pub use errors::{ErrorsConfig, one_or_more_errors};
pub use spec::{AdHocSource, DestinationSpec, SourceSpec};
pub use urls::place_of;
