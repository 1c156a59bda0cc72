//! Fits a task to a destination. The preview and the send both go through here, so they cannot differ.

use dlqx_model::{BrokerMessage, Header, MessageOrigin, SendFailure};
use dlqx_records::conventions;

use super::{Attributes, Limits};
use crate::Target;

/// Everything of a message but its body, as one destination will get it.
pub struct Packed {
    pub attributes: Attributes,
    pub original: Option<BrokerMessage>,
    pub address: Option<String>,
    /// The key that it keeps on the way to its queue.
    pub routing_key: Option<String>,
    /// The headers and properties that stay behind.
    pub removed: Vec<String>,
    /// Whether our attributes were left off, to stay within the limits.
    pub is_bare: bool,
}

/// Why a task cannot be sent, whatever state its destination is in.
#[derive(Debug, thiserror::Error)]
pub enum Unsendable {
    #[error("The record has no payload. Set body = \"record\" to send whole records")]
    NoPayload,
    #[error("The task does not tell {unknown}. Give the destination a `{key}`")]
    NoAddress { unknown: &'static str, key: &'static str },
    #[error("The message is over the destination's limit of {limit} bytes")]
    TooLarge { limit: usize },
    #[error("The message has over {limit} headers, which is the destination's limit")]
    TooManyHeaders { limit: usize },
}

impl From<Unsendable> for SendFailure {
    fn from(why: Unsendable) -> Self {
        Self::new(why.to_string())
    }
}

impl Target {
    pub fn pack(
        &self,
        limits: Limits,
        body_bytes: usize,
        mut original: Option<BrokerMessage>,
        mut attributes: Attributes,
    ) -> Result<Packed, Unsendable> {
        let destination = &self.destination;
        if destination.revives_in_place() {
            attributes.0.clear();
        } else if body_bytes == 0 && original.as_ref().is_none_or(|original| original.wraps_task) {
            return Err(Unsendable::NoPayload);
        }
        let address = destination.address(original.as_ref())?;
        let keeps_key = original.as_ref().filter(|original| destination.keeps_routing_key(original));
        let routing_key = keeps_key.and_then(conventions::routing_key_at_death);
        let mut removed = Vec::new();
        let mut size = body_bytes;
        let mut headers = 0;
        if let Some(original) = &mut original {
            if destination.header_name("event") == "event" && conventions::has_lookalike_attributes(original) {
                attributes.0.push((conventions::OWN_ATTRIBUTES, "true".to_owned()));
            }
            removed = self.remove_what_stays_behind(original);
            // Where the key cannot be kept, this header still tells it.
            if let MessageOrigin { routing_key: Some(key), queue, .. } = &original.origin
                && queue.as_ref() != Some(key)
            {
                attributes.0.push(("routing_key", key.clone()));
            }
            self.make_way_for_own_headers(original, &mut attributes);
            size += original.headers.iter().map(Header::size).sum::<usize>();
            headers = original.headers.len();
        }
        if size > limits.message_bytes {
            return Err(Unsendable::TooLarge { limit: limits.message_bytes });
        }
        if headers > limits.headers {
            return Err(Unsendable::TooManyHeaders { limit: limits.headers });
        }
        let is_bare = size + attributes.size() > limits.message_bytes || headers + attributes.0.len() > limits.headers;
        if is_bare {
            attributes.0.clear();
        }
        Ok(Packed { attributes, original, address, routing_key, removed, is_bare })
    }

    /// One of ours that has the name of a header of the message's own takes a spare name, or is left off.
    fn make_way_for_own_headers(&self, message: &BrokerMessage, attributes: &mut Attributes) {
        let is_taken = |name: &str| message.header(&self.destination.header_name(name)).is_some();
        for (name, _) in attributes.0.iter_mut().filter(|(name, _)| is_taken(name)) {
            *name = conventions::spare_name(name).unwrap_or(name);
        }
        attributes.0.retain(|(name, _)| !is_taken(name));
    }

    /// Takes out what describes the last death or replay, and what this target does not take. Returns the names.
    fn remove_what_stays_behind(&self, message: &mut BrokerMessage) -> Vec<String> {
        let stale_headers = conventions::headers_of_last_replay(message);
        let stale_properties = conventions::properties_of_death(message);
        let headers = message.headers.extract_if(.., |header| {
            conventions::describes_a_death(&header.name)
                || stale_headers.contains(&&*header.name)
                || self.strip_headers.iter().any(|name| conventions::names_header(name, &header.name))
                || !self.destination.carries(header)
        });
        let properties = message.properties.extract_if(.., |name, _| {
            stale_properties.contains(&name.as_str()) || !self.destination.carries_property(message.broker, name)
        });
        let headers = headers.map(|header| header.name.into_owned());
        headers.chain(properties.map(|(name, _)| format!("property {name}"))).collect()
    }
}
