//! RabbitMQ's own dead-lettering, which it records in `x-death`.

use dlqx_model::{Broker, BrokerMessage, Header, Time};

use super::{Convention, DeathProperty, Facts, Letter};
use crate::TimeBasis;

pub(super) const DEAD_LETTERING: Convention = Convention {
    broker: Some(Broker::Rabbitmq),
    read: Some(read),
    death_headers: &[
        "x-death",
        "x-first-death-*",
        "x-last-death-*",
        "x-delivery-count",
        "x-acquired-count",
        "x-stream-offset",
        "CC",
        "BCC",
        // The broker keeps the first arrival's, which would date a return before its replay.
        "timestamp_in_ms",
    ],
    // Dead-lettering ends a message's time to live, but a stream hands it back all the same.
    death_properties: &[DeathProperty { property: "expiration", with_header: "x-death" }],
    ..Convention::NONE
};

/// Whether the broker itself dead-lettered the message, and so wrote down when.
pub(crate) fn has_broker_death(message: &BrokerMessage) -> bool {
    message.header("x-death").is_some()
}

/// The key that the message had in the queue that it died in. Dead-letter bindings go by it.
pub fn routing_key_at_death(message: &BrokerMessage) -> Option<String> {
    let death = fatal_death(message.header("x-death").map_or(&[], Header::items));
    let is_own = |key: &String| Some(key) != message.origin.queue.as_ref();
    // A key that is the queue's name may be the work of an earlier replay, which left the first key in a header.
    death.and_then(routing_key).filter(is_own).or(message.origin.routing_key.clone().filter(is_own))
}

fn read(letter: &Letter, facts: &mut Facts) {
    let properties = &letter.message.properties;
    facts.event = properties.get("type").cloned();
    facts.enqueued_at = properties.get("timestamp").and_then(|seconds| time(seconds));
    read_deaths(letter.message.header("x-death").map_or(&[], Header::items), facts);
}

fn text<'a>(death: &'a Header, name: &str) -> Option<&'a str> {
    death.item(name)?.value.as_deref()
}

fn routing_key(death: &Header) -> Option<String> {
    death.item("routing-keys")?.items().first()?.value.clone()
}

/// `deaths` has an entry for each queue and reason, newest first.
fn fatal_death(deaths: &[Header]) -> Option<&Header> {
    // In a retry loop a message also expires in the waiting queue, which is not where it failed.
    let failed = |death: &&Header| matches!(text(death, "reason"), Some("rejected" | "delivery_limit"));
    deaths.iter().find(failed).or(deaths.first())
}

fn read_deaths(deaths: &[Header], facts: &mut Facts) {
    let Some(death) = fatal_death(deaths) else { return };
    facts.reason = Some(match text(death, "reason") {
        Some("rejected") => "Rejected",
        Some("expired") => "Expired",
        Some("maxlen") => "QueueFull",
        Some("delivery_limit") => "DeliveryLimit",
        _ => "Unexplained",
    });
    let count = text(death, "count").and_then(|count| count.parse().ok());
    facts.attempts = if facts.reason == Some("Rejected") { count } else { None };
    facts.dead_at = deaths.iter().filter_map(|death| time(text(death, "time")?)).max();
    facts.dead_at_basis = (count > Some(1)).then_some(TimeBasis::FirstDeath);
    facts.origin.queue = text(death, "queue").map(Into::into);
    // The oldest entry has the route that the publisher chose.
    let first = deaths.last().unwrap_or(death);
    facts.origin.exchange = text(first, "exchange").map(Into::into);
    facts.origin.routing_key = routing_key(first).filter(|key| !key.is_empty());
}

/// AMQP says seconds, but many clients write milliseconds.
fn time(number: &str) -> Option<Time> {
    match number.parse().ok()? {
        seconds @ 1..100_000_000_000 => Time::from_timestamp_secs(seconds),
        milliseconds @ 100_000_000_000..100_000_000_000_000 => Time::from_timestamp_millis(milliseconds),
        _ => None,
    }
}
