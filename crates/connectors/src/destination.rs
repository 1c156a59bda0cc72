//! What every destination can do.

use std::time::Duration;

use async_trait::async_trait;
use dlqx_model::{Broker, BrokerMessage, Header, Result};

use crate::{Limits, Message};

#[async_trait]
pub trait Destination: Send + Sync {
    /// The limits that hold for every destination of this kind.
    fn usual_limits(&self) -> Limits;

    /// Asks how it is, without sending anything. Fails if it is missing or cannot be reached.
    async fn probe(&self) -> Result<Health>;

    /// Fails if the credentials may not send, and is false if that cannot be told. Nothing is delivered.
    async fn check_rights(&self) -> Result<bool> {
        Ok(false)
    }

    /// The queue or topic that a task goes back to, if the destination names none. Fails if the task does not tell.
    fn address(&self, _original: Option<&BrokerMessage>) -> Result<Option<String>, String> {
        Ok(None)
    }

    /// Fails if nothing has that address.
    async fn probe_address(&self, _address: &str) -> Result<()> {
        Ok(())
    }

    fn carries(&self, header: &Header) -> bool;

    fn carries_property(&self, from: Broker, name: &str) -> bool;

    /// The header that one of our attributes travels in.
    fn header_name(&self, attribute: &str) -> String {
        format!("dlqx-{}", attribute.replace('_', "-"))
    }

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

impl Delivery {
    pub(crate) fn into_error(self) -> dlqx_model::Error {
        dlqx_model::Error::unavailable(match self {
            Self::Confirmed => String::new(),
            Self::Refused(cause) | Self::TryAgain(cause) | Self::Throttled(cause, _) | Self::InDoubt(cause) => cause,
        })
    }
}
