//! The places that replayed tasks are sent to.
//!
//! A connector makes one attempt and reports what the other side said. It never retries, paces or changes a body.

pub mod aws;
mod config;
mod http;
mod message;
mod sqs;

use std::time::Duration;

use async_trait::async_trait;
use dlqx_model::Result;

pub use config::DestinationConfig;
use config::{HttpConfig, SqsConfig};
pub use message::{Attributes, Fit, Limits, Message};

#[async_trait]
pub trait Destination: Send + Sync {
    /// The limits that hold for every destination of this kind.
    fn usual_limits(&self) -> Limits;

    /// Asks how it is, without sending anything. Fails if it is missing or cannot be reached.
    async fn probe(&self) -> Result<Health>;

    /// Sends one batch that is within the limits, and answers for each message in order.
    async fn send(&self, batch: &[&Message]) -> Vec<Delivery>;
}

/// What a destination tells about itself.
#[derive(Clone, Copy, Debug)]
pub struct Health {
    pub limits: Limits,
    /// Messages that wait for a consumer.
    pub backlog: Option<u64>,
    /// Messages that consumers are working on.
    pub in_progress: Option<u64>,
}

impl From<Limits> for Health {
    fn from(limits: Limits) -> Self {
        Self { limits, backlog: None, in_progress: None }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delivery {
    Confirmed,
    /// It did not arrive, and would not on another try.
    Refused(String),
    /// It did not arrive, but might later.
    TryAgain(String),
    /// As `TryAgain`, and the destination said how long to wait.
    Throttled(String, Duration),
    /// It may have arrived.
    InDoubt(String),
}
