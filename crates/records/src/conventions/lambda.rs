//! Lambda's record for an on-failure destination, in a queue or in a file, and its attributes on a dead-letter queue.

use dlqx_model::{Broker, json};
use serde_json::value::RawValue;

use super::{Convention, Facts, Letter, RecordShape};
use crate::{
    Failure, Field,
    decode::{
        Values,
        pointer::{Entry, find},
    },
};

/// What the function answered.
pub(super) const ERROR: &str = "/responsePayload";
/// The keys of a record that only points into a stream, each with the stream's service.
const BATCHES: [(&str, &str); 2] = [("/KinesisBatchInfo", "Kinesis"), ("/DDBStreamBatchInfo", "DynamoDB")];

pub(super) const DESTINATION: Convention = Convention {
    broker: Some(Broker::Sqs),
    read: Some(read_destination),
    record: Some(INVOCATION_RECORD),
    ..Convention::NONE
};

pub(super) const DEAD_LETTER_QUEUE: Convention = Convention {
    broker: Some(Broker::Sqs),
    read: Some(read_dead_letter),
    death_headers: &["ErrorCode", "ErrorMessage"],
    ..Convention::NONE
};

const INVOCATION_RECORD: RecordShape = RecordShape {
    marker: "/requestContext/functionArn",
    only_without_error: false,
    read_marker: Some(name_event_after_function),
    fields: &[
        (Field::Id, &["/requestContext/requestId"]),
        (Field::Payload, &["/requestPayload"]),
        (Field::ErrorType, &["/responsePayload/errorType", "/requestContext/condition"]),
        (Field::ErrorMessage, &["/responsePayload/errorMessage"]),
        (Field::Stack, &["/responsePayload/stackTrace", "/responsePayload/trace"]),
        (Field::Attempts, &["/requestContext/approximateInvokeCount"]),
        (Field::DeadAt, &["/timestamp"]),
    ],
};

fn name_event_after_function<'a>(quoted_arn: &'a str, values: &mut Values<'a>) {
    let event = &mut values[Field::Event as usize];
    *event = event.or(function_name(quoted_arn.trim_end_matches('"')));
}

fn function_name(arn: &str) -> Option<&str> {
    arn.split(':').nth(6)
}

/// Where the data is, if the invocation record only points into a stream.
pub(crate) fn place_in_stream(record: &[Entry]) -> Option<String> {
    let (batch, service) =
        BATCHES.into_iter().find_map(|(pointer, service)| Some((find(record, pointer)?, service)))?;
    let batch = json::children(batch)?;
    let part = |pointer| find(&batch, pointer).map(json::text).unwrap_or("unknown".into());
    Some(format!(
        "Lambda kept no payload. The data is in the {service} stream {}, shard {}, from sequence number {} to {}, \
         for as long as the stream retains it",
        part("/streamArn"),
        part("/shardId"),
        part("/startSequenceNumber"),
        part("/endSequenceNumber"),
    ))
}

/// In a queue, the task keeps its message's id.
fn read_destination(_: &Letter, facts: &mut Facts) {
    let Some(function) = facts.text_in_body(INVOCATION_RECORD.marker) else { return };
    let json = |field| INVOCATION_RECORD.pointers(field).iter().find_map(|pointer| facts.json_in_body(pointer));
    let text = |field| json(field).map(|value| json::text(value).into_owned());
    let payload = json(Field::Payload).and_then(|event| RawValue::from_string(event.to_owned()).ok());
    let mut failure = facts.json_in_body(ERROR).and_then(|error| Failure::read(error, 0)).unwrap_or_default();
    failure.error_type = text(Field::ErrorType).unwrap_or_default();
    let report = facts.body.as_ref().and_then(|body| json::children(body.get()));
    let place = report.and_then(|report| place_in_stream(&report));
    let dead_at = text(Field::DeadAt).and_then(|time| time.parse().ok());
    let attempts = text(Field::Attempts).and_then(|count| count.parse().ok());

    facts.wraps_task = true;
    facts.payload = payload.map(Into::into);
    facts.payload_notice = place;
    facts.set_failure(failure);
    facts.set_death(dead_at);
    facts.attempts = attempts;
    facts.event = function_name(&function).map(Into::into);
}

fn read_dead_letter(letter: &Letter, facts: &mut Facts) {
    let Some(message) = letter.message.header("RequestID").and(letter.text("ErrorMessage")) else { return };
    facts.set_error(Some("LambdaError".into()), Some(message), None);
    facts.set_death(letter.broker_time());
}
