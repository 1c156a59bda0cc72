//! MassTransit's `_error` and `_skipped` queues, on any broker.

use super::{Convention, Facts, Letter};

pub(super) const FAULT: Convention = Convention {
    read: Some(read),
    death_headers: &["MT-Fault-*", "MT-Reason", "MT-Redelivery-Count"],
    ..Convention::NONE
};

const QUEUE_SUFFIXES: [&str; 2] = ["_error", "_skipped"];

fn read(letter: &Letter, facts: &mut Facts) {
    let Some(reason) = letter.text("MT-Reason") else { return };
    let fault = |name: &str| letter.text(&format!("MT-Fault-{name}"));
    facts.reason = Some(if reason == "fault" { "Faulted" } else { "Skipped" });
    facts.set_error(fault("ExceptionType"), fault("Message"), fault("StackTrace"));
    facts.set_death(fault("Timestamp").and_then(|time| time.parse().ok()));
    facts.event = fault("MessageType").or(facts.event.take());
    facts.attempts = letter.attempts("MT-Fault-RetryCount");
    let in_address =
        fault("InputAddress").and_then(|address| Some(address.split('?').next()?.rsplit('/').next()?.to_owned()));
    let by_name = QUEUE_SUFFIXES.iter().find_map(|suffix| letter.found_in.strip_suffix(suffix)).map(Into::into);
    facts.origin.queue = in_address.or(by_name);
}
