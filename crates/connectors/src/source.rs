//! The two kinds of source: streams, which are read in place, and queues, which hand their messages over.

use std::{ops::Range, time::Duration};

use async_trait::async_trait;
use chrono::TimeDelta;
use dlqx_model::{BrokerMessage, Depth, Result, Time};

use crate::Letter;

/// Reading stores no offset and acknowledges nothing.
#[async_trait]
pub trait Stream: Send + Sync {
    /// Its kind and address, without credentials.
    fn label(&self) -> String;

    async fn partitions(&self) -> Result<Vec<String>>;

    async fn bounds(&self, partition: &str, since: Option<Time>) -> Result<Bounds>;

    /// `offsets` lie within the bounds. Some may hold no message.
    async fn read(&self, partition: &str, offsets: Range<u64>) -> Result<Vec<Letter>>;

    async fn retention(&self, partition: &str) -> Retention;
}

#[derive(Clone, Debug)]
pub struct Bounds {
    pub offsets: Range<u64>,
    /// Every message before this offset arrived before `since`.
    pub since: u64,
}

pub struct Retention {
    pub max_age: Option<TimeDelta>,
    pub in_words: String,
}

#[async_trait]
pub trait Queue: Send + Sync {
    /// Its kind and address, without credentials.
    fn label(&self) -> String;

    /// Which queue it is, whatever address its broker has.
    fn name(&self) -> String;

    /// Whether a message's identity is its own, so that no two share one.
    fn has_ids(&self) -> bool;

    async fn depth(&self) -> Result<Depth>;

    /// Fails, with the way out, where receiving a message and giving it back could lose or block it.
    async fn check_look_is_safe(&self) -> Result<()>;

    /// Fails if the credentials may not collect. No message is received.
    async fn check_rights(&self) -> Result<()>;

    async fn hold(&self) -> Result<Box<dyn Hold>>;

    /// Answers once the broker has confirmed, with each message's new identity if it has one.
    async fn put_back(&self, messages: Vec<BrokerMessage>) -> Vec<Result<Option<String>>>;
}

/// Stands for one message of a hold.
#[derive(Clone, Copy, Debug)]
pub struct Receipt(pub(crate) u64);

/// Messages that are received and not acknowledged. If the process dies, the broker takes them back.
#[async_trait]
pub trait Hold: Send {
    /// After this long the broker may take a message back by itself.
    fn longest(&self) -> Duration;

    /// About `most` more messages. None means that the queue has no more.
    async fn take(&mut self, most: usize) -> Result<Vec<(Receipt, Letter)>>;

    async fn remove(&mut self, receipts: &[Receipt]) -> Result<()>;

    /// Gives back all that were not removed.
    async fn release(self: Box<Self>) -> Result<()>;
}
