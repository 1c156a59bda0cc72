//! The places that replayed tasks are sent to.
//!
//! A connector makes one attempt and reports what the other side said. It never retries, paces or changes a body.

pub mod aws;
mod config;
mod http;
mod message;
mod sqs;

use async_trait::async_trait;
use dlqx_model::Result;

pub use config::{Channel, DestinationConfig, HttpConfig, Purpose, SqsConfig};
pub use message::{Attributes, Fit, Limits, Message};

#[async_trait]
pub trait Destination: Send + Sync {
    /// The limits that hold for every destination of this kind.
    fn usual_limits(&self) -> Limits;

    /// This destination's own limits, which may take a request to learn.
    async fn limits(&self) -> Result<Limits> {
        Ok(self.usual_limits())
    }

    /// Sends one batch that is within the limits, and answers for each message in order.
    async fn send(&self, batch: &[&Message]) -> Vec<Delivery>;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delivery {
    Confirmed,
    /// It did not arrive, and would not on another try.
    Refused(String),
    /// It did not arrive, but might later.
    TryAgain(String),
    /// It may have arrived.
    InDoubt(String),
}
