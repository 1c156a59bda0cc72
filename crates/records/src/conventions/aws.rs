//! What SQS's own redrive, SNS and EventBridge put into an SQS queue.

use dlqx_model::Broker;

use super::{Convention, Facts, Letter};
use crate::body;

pub(super) const REDRIVE: Convention =
    Convention { broker: Some(Broker::Sqs), read: Some(read_redrive), ..Convention::NONE };

pub(super) const SNS: Convention = Convention { broker: Some(Broker::Sqs), read: Some(read_sns), ..Convention::NONE };

pub(super) const EVENT_BRIDGE: Convention = Convention {
    broker: Some(Broker::Sqs),
    read: Some(read_event_bridge),
    death_headers: &[
        "RULE_ARN",
        "TARGET_ARN",
        "ERROR_CODE",
        "ERROR_MESSAGE",
        "EXHAUSTED_RETRY_CONDITION",
        "RETRY_ATTEMPTS",
    ],
    ..Convention::NONE
};

fn read_redrive(_: &Letter, facts: &mut Facts) {
    facts.reason = facts.origin.queue.is_some().then_some("MaxReceiveCount");
}

fn read_sns(_: &Letter, facts: &mut Facts) {
    let Some(topic) = facts.text_in_body("/TopicArn") else { return };
    if facts.text_in_body("/Type").as_deref() != Some("Notification") {
        return;
    }
    let message = facts.text_in_body("/Message");
    facts.payload = message.and_then(|message| body::payload(message.as_bytes())).map(Into::into);
    facts.event = Some(name_in(&topic));
    facts.enqueued_at = facts.text_in_body("/Timestamp").and_then(|time| time.parse().ok());
}

fn read_event_bridge(letter: &Letter, facts: &mut Facts) {
    let Some(code) = letter.message.header("RULE_ARN").and(letter.text("ERROR_CODE")) else { return };
    facts.set_error(Some(code), letter.text("ERROR_MESSAGE"), None);
    facts.set_death(letter.broker_time());
    facts.event = facts.text_in_body("/detail-type");
    facts.enqueued_at = facts.text_in_body("/time").and_then(|time| time.parse().ok());
    facts.attempts = Some(letter.attempts("RETRY_ATTEMPTS").unwrap_or(1));
    facts.origin.queue = letter.text("TARGET_ARN").as_deref().map(name_in);
}

fn name_in(arn: &str) -> String {
    arn.rsplit([':', '/']).next().unwrap_or(arn).to_owned()
}
