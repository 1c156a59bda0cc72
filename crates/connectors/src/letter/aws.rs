//! What SNS, Lambda and EventBridge put into an SQS queue.

use dlqx_model::json;
use serde_json::value::RawValue;

use super::{Facts, Letter, body};

pub fn read(letter: &Letter, facts: &mut Facts) {
    facts.reason = facts.origin.queue.is_some().then_some("MaxReceiveCount");
    let body = facts.payload.clone();
    let body = Body(body.as_deref().map_or("", RawValue::get));

    if let Some(topic) = body.text("/TopicArn").filter(|_| body.text("/Type").as_deref() == Some("Notification")) {
        facts.payload = body.text("/Message").and_then(|message| body::payload(message.as_bytes()));
        facts.event = Some(name_in(&topic));
        facts.enqueued_at = body.text("/Timestamp").and_then(|time| time.parse().ok());
    }
    if let Some(function) = body.text("/requestContext/functionArn") {
        lambda_destination(&function, &body, facts);
    }
    if let Some(message) = letter.message.header("RequestID").and(letter.text("ErrorMessage")) {
        facts.set_error(Some("LambdaError".into()), Some(message), None);
        facts.set_death(letter.other_time.map(|(time, _)| time));
    }
    if let Some(code) = letter.message.header("RULE_ARN").and(letter.text("ERROR_CODE")) {
        facts.set_error(Some(code), letter.text("ERROR_MESSAGE"), None);
        facts.set_death(letter.other_time.map(|(time, _)| time));
        facts.event = body.text("/detail-type");
        facts.enqueued_at = body.text("/time").and_then(|time| time.parse().ok());
        facts.attempts = Some(letter.number("RETRY_ATTEMPTS").unwrap_or(0).saturating_add(1));
        facts.origin.queue = letter.text("TARGET_ARN").as_deref().map(name_in);
    }
}

fn lambda_destination(function: &str, body: &Body, facts: &mut Facts) {
    facts.wraps_task = true;
    facts.payload = body.json("/requestPayload").and_then(|event| RawValue::from_string(event.to_owned()).ok());
    let frames =
        body.json("/responsePayload/stackTrace").or(body.json("/responsePayload/trace")).and_then(json::children);
    let stack = frames
        .map(|lines| Vec::from_iter(lines.iter().map(|(_, line)| json::text(line).trim_end().to_owned())).join("\n"));
    let error_type = body.text("/responsePayload/errorType").or(body.text("/requestContext/condition"));
    facts.set_error(error_type, body.text("/responsePayload/errorMessage"), stack);
    facts.set_death(body.text("/timestamp").and_then(|time| time.parse().ok()));
    facts.attempts = body.text("/requestContext/approximateInvokeCount").and_then(|count| count.parse().ok());
    facts.event = function.split(':').nth(6).map(Into::into);
}

struct Body<'a>(&'a str);

impl Body<'_> {
    fn json(&self, pointer: &str) -> Option<&str> {
        json::values_at(self.0, &json::pointer_keys(pointer)?).pop().filter(|found| *found != "null")
    }

    fn text(&self, pointer: &str) -> Option<String> {
        Some(json::text(self.json(pointer)?).into_owned())
    }
}

fn name_in(arn: &str) -> String {
    arn.rsplit([':', '/']).next().unwrap_or(arn).to_owned()
}
