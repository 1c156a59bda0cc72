//! One message as a batch entry. SQS takes only certain characters, and one bad entry can fail a whole batch.

use aws_sdk_sqs::{primitives::Blob, types::MessageAttributeValue};
use xxhash_rust::xxh3::xxh3_128;

use crate::Message;

pub type Entry = aws_sdk_sqs::types::SendMessageBatchRequestEntry;

pub fn build(index: usize, message: &Message, fifo: bool) -> Result<Entry, String> {
    let body = str::from_utf8(&message.body).ok().filter(|body| is_sendable(body));
    let body = body.ok_or("The body is empty or holds characters that SQS does not accept")?;
    let mut entry = Entry::builder().id(index.to_string()).message_body(body);
    for (name, value) in message.attributes.iter() {
        let attribute = if is_sendable(value) {
            MessageAttributeValue::builder().data_type("String").string_value(value)
        } else {
            MessageAttributeValue::builder().data_type("Binary").binary_value(Blob::new(value))
        };
        entry = entry.message_attributes(name, attribute.build().map_err(|error| error.to_string())?);
    }
    if fifo {
        entry = entry.message_group_id(group_id(&message.group)).message_deduplication_id(&message.key);
    }
    entry.build().map_err(|error| error.to_string())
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
    use super::*;
    use crate::Attributes;

    fn message(body: &'static str, text: &str) -> Message {
        Message {
            body: body.into(),
            key: "k".into(),
            group: text.into(),
            attributes: Attributes::new([("actor", text)]),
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
