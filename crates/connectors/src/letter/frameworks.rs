//! MassTransit, NServiceBus and Celery, whose headers are the same on every broker.

use chrono::NaiveDateTime;
use dlqx_model::json;

use super::{Facts, Letter};

pub fn read(letter: &Letter, facts: &mut Facts) {
    facts.event = letter.text("__TypeId__").or(facts.event.take());
    mass_transit(letter, facts);
    n_service_bus(letter, facts);
    celery(letter, facts);
}

fn mass_transit(letter: &Letter, facts: &mut Facts) {
    let Some(reason) = letter.text("MT-Reason") else { return };
    let fault = |name: &str| letter.text(&format!("MT-Fault-{name}"));
    facts.reason = Some(if reason == "fault" { "Faulted" } else { "Skipped" });
    facts.set_error(fault("ExceptionType"), fault("Message"), fault("StackTrace"));
    facts.set_death(fault("Timestamp").and_then(|time| time.parse().ok()));
    facts.event = fault("MessageType").or(facts.event.take());
    facts.attempts = letter.number("MT-Fault-RetryCount").map(|retries| retries.saturating_add(1));
    let in_address =
        fault("InputAddress").and_then(|address| Some(address.split('?').next()?.rsplit('/').next()?.to_owned()));
    let by_name = ["_error", "_skipped"].iter().find_map(|end| letter.found_in.strip_suffix(end)).map(Into::into);
    facts.origin.queue = in_address.or(by_name);
}

fn n_service_bus(letter: &Letter, facts: &mut Facts) {
    let header = |name: &str| letter.text(&format!("NServiceBus.{name}"));
    let Some(queue) = header("FailedQ") else { return };
    let time = |name| {
        // A colon comes before the fraction: 2026-12-01 10:00:00:123456 Z
        NaiveDateTime::parse_from_str(&header(name)?, "%F %T:%6f Z").ok().map(|time| time.and_utc())
    };
    facts.set_error(
        header("ExceptionInfo.ExceptionType"),
        header("ExceptionInfo.Message"),
        header("ExceptionInfo.StackTrace"),
    );
    facts.set_death(time("TimeOfFailure"));
    facts.enqueued_at = time("TimeSent").or(facts.enqueued_at);
    let first_type = header("EnclosedMessageTypes").and_then(|types| Some(types.split([',', ';']).next()?.to_owned()));
    facts.event = first_type.or(facts.event.take());
    facts.attempts = letter.number("NServiceBus.Retries").map(|retries| retries.saturating_add(1));
    facts.origin.queue = Some(queue);
}

/// Protocol 2 has the task in headers, and protocol 1 in the body. Neither has an error.
fn celery(letter: &Letter, facts: &mut Facts) {
    let in_body = || {
        let body = facts.payload.as_ref().map(|json| json.get()).filter(|json| json.contains("\"kwargs\""))?;
        let entries = json::children(body)?;
        let field = |name| entries.iter().find(|(key, _)| key == name).map(|(_, value)| json::text(value).into_owned());
        Some((field("id").and(field("task"))?, field("retries").and_then(|retries| retries.parse().ok())))
    };
    let in_headers = letter.message.header("id").and(letter.text("task")).map(|task| (task, letter.number("retries")));
    if let Some((task, retries)) = in_headers.or_else(in_body) {
        facts.event = Some(task);
        facts.attempts = retries.map(|retries| retries.saturating_add(1));
    }
}
