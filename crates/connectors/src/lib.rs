//! The brokers that dead letters are read from, and the places that replayed tasks are sent to.
//!
//! A broker's connector makes one attempt and reports what the other side said. It never retries, paces or changes a body,
//! and nothing leaves a queue except through `Hold::remove`.

pub mod aws;
mod config;
mod destination;
mod http;
#[cfg(feature = "kafka")]
mod kafka;
mod letter;
mod message;
mod rabbitmq;
mod source;
pub mod sql;
mod sqs;

pub use config::*;
pub use destination::{Delivery, Destination, Health};
pub use letter::Letter;
pub use message::{Attributes, Limits, Message, Packed};
pub use source::{Bounds, Hold, Queue, Receipt, Retention, Stream};
