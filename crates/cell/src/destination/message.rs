//! A task on its way out, and what of it a destination can take.

use bytes::Bytes;
use dlqx_model::{BrokerMessage, Header, Time};

#[derive(Clone, Debug, Default)]
pub struct Message {
    pub body: Bytes,
    /// Whether the body is not the stored one.
    pub is_edited: bool,
    /// The same on every attempt within one replay, and different in the next replay.
    pub key: String,
    /// Messages of one group keep their order where the destination keeps any.
    pub group: String,
    pub attributes: Attributes,
    /// For a task from a broker. Its headers and properties are those that go along.
    pub original: Option<BrokerMessage>,
    /// The key that it keeps on the way to its queue.
    pub routing_key: Option<String>,
    /// The death that is replayed.
    pub death: Option<DeathId>,
}

/// Tells one death of a task from its others.
#[derive(Clone, Debug, PartialEq)]
pub struct DeathId {
    pub task_id: String,
    pub dead_at: Time,
}

impl Message {
    pub fn headers(&self) -> &[Header] {
        self.original.as_ref().map_or(&[], |original| &original.headers)
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        Some(self.original.as_ref()?.properties.get(name)?)
    }

    pub fn size(&self) -> usize {
        self.body.len() + self.attributes.size() + self.headers().iter().map(Header::size).sum::<usize>()
    }
}

/// Our own names and values, which travel beside the body. None is empty.
#[derive(Clone, Debug, Default)]
pub struct Attributes(pub(super) Vec<(&'static str, String)>);

impl Attributes {
    pub fn new<'a>(pairs: impl IntoIterator<Item = (&'static str, &'a str)>) -> Self {
        Self(pairs.into_iter().filter(|pair| !pair.1.is_empty()).map(|(name, value)| (name, value.into())).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.0.iter().map(|(name, value)| (*name, value.as_str()))
    }

    /// As SQS counts it: names, values and each one's type name.
    pub(super) fn size(&self) -> usize {
        self.iter().map(|(name, value)| name.len() + value.len() + "String".len()).sum()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub batch_messages: usize,
    pub batch_bytes: usize,
    pub message_bytes: usize,
    pub headers: usize,
    /// Whether a group may have only one message in flight.
    pub ordered: bool,
}

impl Limits {
    pub const NONE: Self = Self {
        batch_messages: 100,
        batch_bytes: usize::MAX,
        message_bytes: usize::MAX,
        headers: usize::MAX,
        ordered: false,
    };
}
