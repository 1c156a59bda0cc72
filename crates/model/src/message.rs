//! A message as its broker held it: the `message` of a record.

use std::{borrow::Cow, collections::BTreeMap};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize};

/// What the error type starts with when a message carries no error, and only its reason for dying is known.
pub const WITHOUT_ERROR: &str = "DeadLetter.";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Broker {
    Rabbitmq,
    Sqs,
    Kafka,
}

/// Collected archives store this, so a new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BrokerMessage {
    pub broker: Broker,
    /// Tells it from every other message of its queue or stream.
    #[serde(default)]
    pub identity: String,
    /// Base64. Nothing for a null value, which is not an empty one.
    pub body: Option<String>,
    /// In order. A name may repeat.
    #[serde(default)]
    pub headers: Vec<Header>,
    #[serde(default)]
    pub properties: BTreeMap<String, String>,
    /// Kafka's, as base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// SQS's message group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    #[serde(default)]
    pub origin: MessageOrigin,
    /// The body is a report of the failure, so a replay sends the record's payload.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wraps_task: bool,
    /// It was taken out of its queue when it was collected.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub moved: bool,
    /// An interrupted move may have archived it before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub possible_duplicate: bool,
}

/// Where the task was when it died, as far as the message tells.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MessageOrigin {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queue: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exchange: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routing_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub topic: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partition: Option<i32>,
}

/// A null has none of `value`, `base64` and `items`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// Empty for an item of an array.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub name: Cow<'static, str>,
    /// As its broker has it: `string`, `i64` or `table` for RabbitMQ, `String` or `Number` for SQS, `bytes` for Kafka.
    #[serde(rename = "type")]
    pub kind: Cow<'static, str>,
    /// Numbers are text too, so that no reader rounds them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// In place of `value`, for bytes that are not UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub items: Option<Vec<Header>>,
}

impl BrokerMessage {
    pub fn new(broker: Broker, body: Option<&[u8]>, headers: Vec<Header>) -> Self {
        Self {
            broker,
            identity: String::new(),
            body: body.map(encode),
            headers,
            properties: BTreeMap::new(),
            key: None,
            group: None,
            origin: MessageOrigin::default(),
            wraps_task: false,
            moved: false,
            possible_duplicate: false,
        }
    }

    /// Nothing for a null value, or for one that is masked.
    pub fn body_bytes(&self) -> Option<Vec<u8>> {
        decode(self.body.as_ref()?)
    }

    pub fn key_bytes(&self) -> Option<Vec<u8>> {
        decode(self.key.as_ref()?)
    }

    pub fn with_key(self, key: Option<&[u8]>) -> Self {
        Self { key: key.map(encode), ..self }
    }

    /// The last of that name.
    pub fn header(&self, name: &str) -> Option<&Header> {
        self.headers.iter().rfind(|header| header.name == name)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.header(name)?.value.as_deref()
    }
}

impl Header {
    pub fn new(name: &str, kind: impl Into<Cow<'static, str>>, bytes: Option<&[u8]>) -> Self {
        let value = bytes.and_then(|bytes| str::from_utf8(bytes).ok()).map(str::to_owned);
        let base64 = bytes.filter(|_| value.is_none()).map(encode);
        Self { name: name.to_owned().into(), kind: kind.into(), value, base64, items: None }
    }

    pub fn bytes(&self) -> Option<Cow<'_, [u8]>> {
        self.value.as_ref().map(|text| text.as_bytes().into()).or_else(|| Some(decode(self.base64.as_ref()?)?.into()))
    }

    pub fn items(&self) -> &[Header] {
        self.items.as_deref().unwrap_or_default()
    }

    pub fn item(&self, name: &str) -> Option<&Header> {
        self.items().iter().find(|item| item.name == name)
    }

    /// As SQS counts it.
    pub fn size(&self) -> usize {
        let items: usize = self.items().iter().map(Self::size).sum();
        self.name.len() + self.kind.len() + self.bytes().map_or(0, |bytes| bytes.len()) + items
    }
}

fn encode(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text).ok()
}
