//! A task on its way out, and what of it a destination can take.

use bytes::Bytes;
use dlqx_model::{BrokerMessage, Header, MessageOrigin};

use crate::{Destination, letter::describes_a_death};

#[derive(Clone, Debug, Default)]
pub struct Message {
    pub body: Bytes,
    /// The same on every attempt within one replay, and different in the next replay.
    pub key: String,
    /// Messages of one group keep their order where the destination keeps any.
    pub group: String,
    pub attributes: Attributes,
    /// For a task from a broker. Its headers and properties are those that go along.
    pub original: Option<BrokerMessage>,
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
pub struct Attributes(Vec<(&'static str, String)>);

impl Attributes {
    pub fn new<'a>(pairs: impl IntoIterator<Item = (&'static str, &'a str)>) -> Self {
        Self(pairs.into_iter().filter(|pair| !pair.1.is_empty()).map(|(name, value)| (name, value.into())).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.0.iter().map(|(name, value)| (*name, value.as_str()))
    }

    /// As SQS counts it: names, values and each one's type name.
    fn size(&self) -> usize {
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
    pub(crate) const NONE: Self = Self {
        batch_messages: 100,
        batch_bytes: usize::MAX,
        message_bytes: usize::MAX,
        headers: usize::MAX,
        ordered: false,
    };
}

/// Everything of a message but its body, as one destination will get it.
pub struct Packed {
    pub attributes: Attributes,
    pub original: Option<BrokerMessage>,
    pub address: Option<String>,
    /// The headers and properties that stay behind.
    pub removed: Vec<String>,
    /// Whether our attributes were left off, to stay within the limits.
    pub is_bare: bool,
}

impl dyn Destination {
    /// The preview and the send both go through here, so they cannot differ. Fails with why the task cannot be sent.
    pub fn pack(
        &self,
        limits: Limits,
        body_bytes: usize,
        mut original: Option<BrokerMessage>,
        mut attributes: Attributes,
    ) -> Result<Packed, String> {
        if body_bytes == 0 && original.as_ref().is_none_or(|original| original.wraps_task) {
            return Err("The record has no payload. Set body = \"record\" to send whole records".to_owned());
        }
        let address = self.address(original.as_ref())?;
        let (mut removed, mut size, mut headers) = (Vec::new(), body_bytes, 0);
        if let Some(original) = &mut original {
            // Dead-lettering ends a message's time to live, but a stream hands it back all the same.
            let has_died = original.header("x-death").is_some();
            let stale = crate::letter::headers_of_last_replay(original);
            let stays = |header: &mut Header| {
                describes_a_death(&header.name) || stale.contains(&&*header.name) || !self.carries(header)
            };
            removed.extend(original.headers.extract_if(.., stays).map(|header| header.name.into_owned()));
            let left_behind = original.properties.extract_if(.., |name, _| {
                (has_died && name == "expiration") || !self.carries_property(original.broker, name)
            });
            removed.extend(left_behind.map(|(name, _)| format!("property {name}")));
            // Sent straight to its queue, it would die again under that name.
            let MessageOrigin { routing_key, queue, .. } = &original.origin;
            attributes.0.extend(routing_key.clone().filter(|_| routing_key != queue).map(|key| ("routing_key", key)));
            // The message's own header wins over one of ours by the same name.
            attributes.0.retain(|(name, _)| original.header(&self.header_name(name)).is_none());
            size += original.headers.iter().map(Header::size).sum::<usize>();
            headers = original.headers.len();
        }
        if size > limits.message_bytes {
            return Err(format!("The message is over the destination's limit of {} bytes", limits.message_bytes));
        }
        if headers > limits.headers {
            return Err(format!("The message has over {} headers, which is the destination's limit", limits.headers));
        }
        let is_bare = size + attributes.size() > limits.message_bytes || headers + attributes.0.len() > limits.headers;
        attributes.0.retain(|_| !is_bare);
        Ok(Packed { attributes, original, address, removed, is_bare })
    }
}
