//! What every destination can do.

mod delivery;
mod message;
mod packing;

use async_trait::async_trait;
use chrono::TimeDelta;
use dlqx_model::{Broker, BrokerMessage, Header, Lane, Result};

pub use delivery::Delivery;
pub use message::{Attributes, DeathId, Limits, Message};
pub use packing::{Packed, Unsendable};

#[async_trait]
pub trait Destination: Send + Sync {
    /// Its kind and address, safe to show and to journal. A plan is sent only to the label that it was frozen for.
    fn label(&self) -> String;

    /// What else decides where a task arrives. It may be private, so a plan holds only its digest.
    fn unlabelled_address(&self) -> String {
        String::new()
    }

    /// Its channel and purpose, unless the configuration declares them.
    fn usual_lane(&self) -> Lane {
        Lane::default()
    }

    /// Whether it makes the stored task live again, and so takes nothing of a message but its `death` and an edited body.
    /// However often it is asked, it does that once.
    fn revives_in_place(&self) -> bool {
        false
    }

    /// What to know before these deaths are revived, each with the number of tasks that it holds for.
    async fn cautions(&self, _deaths: &[DeathId]) -> Result<Vec<(&'static str, u64)>> {
        Ok(Vec::new())
    }

    /// Whether `probe` tells how many messages wait.
    fn tells_backlog(&self) -> bool {
        false
    }

    /// The limits that hold for every destination of this kind.
    fn usual_limits(&self) -> Limits;

    /// Asks how it is, without sending anything. Fails if it is missing or cannot be reached.
    async fn probe(&self) -> Result<Health>;

    /// Fails if the credentials may not send, and is false if that cannot be told. Nothing is delivered.
    async fn check_rights(&self) -> Result<bool> {
        Ok(false)
    }

    /// The queue or topic that a task goes back to, if the destination names none. Fails if the task does not tell.
    fn address(&self, _original: Option<&BrokerMessage>) -> Result<Option<String>, Unsendable> {
        Ok(None)
    }

    /// Fails if nothing has that address.
    async fn probe_address(&self, _address: &str) -> Result<()> {
        Ok(())
    }

    /// How many messages are known to wait with no consumer at work on their queue. `addresses` are those that were sent to.
    async fn unattended(&self, _addresses: &[&str]) -> u64 {
        0
    }

    /// Whether the task goes straight to a queue, and can have the routing key that it died with.
    fn keeps_routing_key(&self, _original: &BrokerMessage) -> bool {
        false
    }

    /// Fails if a task would have to go without this key.
    async fn probe_routing_key(&self, _key: &str) -> Result<()> {
        Ok(())
    }

    /// What else of the message it does not keep. It follows "3 tasks".
    fn remark_on(&self, _original: &BrokerMessage) -> Option<&'static str> {
        None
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
#[derive(Clone, Debug)]
pub struct Health {
    pub limits: Limits,
    /// Messages that wait for a consumer.
    pub backlog: Option<u64>,
    /// Messages that consumers are working on.
    pub in_progress: Option<u64>,
    /// How long its own retries take before it gives a message up.
    pub time_to_die: Option<TimeDelta>,
    /// The `Queue::name` of where it then puts that message.
    pub dead_letter_queue: Option<String>,
}

impl From<Limits> for Health {
    fn from(limits: Limits) -> Self {
        Self { limits, backlog: None, in_progress: None, time_to_die: None, dead_letter_queue: None }
    }
}
