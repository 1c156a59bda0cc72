//! One message as a batch entry. SQS takes only certain characters, and one bad entry can fail a whole batch.

use std::collections::HashMap;

use aws_sdk_sqs::{
    primitives::Blob,
    types::{MessageAttributeValue, MessageSystemAttributeNameForSends, MessageSystemAttributeValue},
};
use dlqx_cell::destination::Message;
use dlqx_model::Header;
use xxhash_rust::xxh3::xxh3_128;

pub type Entry = aws_sdk_sqs::types::SendMessageBatchRequestEntry;

pub const TRACE: &str = "AWSTraceHeader";

pub fn build(index: usize, message: &Message, fifo: bool) -> Result<Entry, String> {
    let body = str::from_utf8(&message.body).ok().filter(|body| is_sendable(body));
    let body = body.ok_or("The body is empty or holds characters that SQS does not accept")?;
    let mut entry = Entry::builder().id(index.to_string()).message_body(body);
    let ours = message.attributes.iter().map(|(name, value)| Header::new(name, "String", Some(value.as_bytes())));
    let mut attributes = HashMap::with_capacity(10);
    for header in message.headers().iter().cloned().chain(ours) {
        let value = attribute(&header)?;
        attributes.insert(header.name.into_owned(), value);
    }
    if !attributes.is_empty() {
        entry = entry.set_message_attributes(Some(attributes));
    }
    if let Some(trace) = message.property(TRACE) {
        let value = MessageSystemAttributeValue::builder().data_type("String").string_value(trace).build();
        let value = value.map_err(|error| error.to_string())?;
        entry = entry.message_system_attributes(MessageSystemAttributeNameForSends::AwsTraceHeader, value);
    }
    if fifo {
        entry = entry.message_group_id(group_id(&message.group)).message_deduplication_id(&message.key);
    } else if let Some(tenant) = message.original.as_ref().and_then(|original| original.group.as_ref()) {
        // On a standard queue it names the tenant, by which a fair queue shares out its consumers.
        entry = entry.message_group_id(group_id(tenant));
    }
    entry.build().map_err(|error| error.to_string())
}

pub fn is_attribute(header: &Header) -> bool {
    let name = header.name.to_ascii_lowercase();
    let is_word =
        |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
    let is_reserved = name.starts_with("aws.") || name.starts_with("amazon.");
    name.len() <= 256
        && name.split('.').all(is_word)
        && !is_reserved
        && header.bytes().is_some_and(|bytes| !bytes.is_empty())
}

/// One that came from SQS keeps its type.
fn attribute(header: &Header) -> Result<MessageAttributeValue, String> {
    let own_type = header.kind.starts_with(char::is_uppercase).then_some(&*header.kind);
    let is_binary = own_type.is_some_and(|kind| kind.starts_with("Binary"));
    let attribute = match header.value.as_deref().filter(|text| is_sendable(text) && !is_binary) {
        Some(text) => MessageAttributeValue::builder().data_type(own_type.unwrap_or("String")).string_value(text),
        None => MessageAttributeValue::builder()
            .data_type(own_type.filter(|_| is_binary).unwrap_or("Binary"))
            .binary_value(Blob::new(header.bytes().unwrap_or_default())),
    };
    attribute.build().map_err(|error| error.to_string())
}

fn is_sendable(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| matches!(c, '\t' | '\n' | '\r' | ' '..='\u{fffd}' | '\u{10000}'..))
}

/// A group that SQS cannot name is hashed, which keeps its messages together.
fn group_id(group: &str) -> String {
    let is_valid = (1..=128).contains(&group.len()) && group.bytes().all(|byte| byte.is_ascii_graphic());
    if is_valid { group.to_owned() } else { format!("{:032x}", xxh3_128(group.as_bytes())) }
}

#[cfg(test)]
mod tests {
    use dlqx_cell::destination::Attributes;

    use super::*;

    fn message(body: &'static str, text: &str) -> Message {
        Message {
            body: body.into(),
            key: "k".into(),
            group: text.into(),
            attributes: Attributes::new([("actor", text)]),
            ..Message::default()
        }
    }

    #[test]
    fn text_that_sqs_refuses_travels_as_binary_and_still_has_a_group() {
        let entry = build(0, &message("{}", "a \u{1b}[31m"), true).unwrap();
        assert_eq!(entry.message_attributes().unwrap()["actor"].binary_value().unwrap().as_ref(), b"a \x1b[31m");
        assert_eq!(entry.message_group_id().unwrap().len(), 32);
    }

    #[test]
    fn a_body_that_sqs_refuses_is_never_altered_to_fit() {
        assert!(build(0, &message("\"\u{ffff}\"", "a"), false).is_err());
    }
}
