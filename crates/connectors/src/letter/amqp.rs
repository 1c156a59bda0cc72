//! RabbitMQ's own `x-death`, and Spring AMQP's `RepublishMessageRecoverer`.

use dlqx_model::{Header, Time};

use super::{Facts, Letter};

pub fn read(letter: &Letter, facts: &mut Facts) {
    let properties = &letter.message.properties;
    facts.event = properties.get("type").cloned();
    facts.enqueued_at = properties.get("timestamp").and_then(|seconds| time(seconds));
    read_deaths(letter.message.header("x-death").map_or(&[], Header::items), facts);

    let (message, stack) = (letter.text("x-exception-message"), letter.text("x-exception-stacktrace"));
    if message.is_some() || stack.is_some() {
        facts.set_spring_error(None, message, stack);
        // What `x-death` holds happened before the listener gave up.
        (facts.dead_at, facts.dead_at_basis) = (None, None);
        let origin = &mut facts.origin;
        origin.exchange = Some(letter.text("x-original-exchange").unwrap_or_default());
        origin.routing_key = letter.text("x-original-routingKey");
        if origin.exchange.as_deref() == Some("") {
            origin.queue = origin.routing_key.clone();
        }
    }
}

/// `deaths` has an entry for each queue and reason, newest first.
fn read_deaths(deaths: &[Header], facts: &mut Facts) {
    fn text<'a>(death: &'a Header, name: &str) -> Option<&'a str> {
        death.item(name)?.value.as_deref()
    }
    // In a retry loop a message also expires in the waiting queue, which is not where it failed.
    let failed = |death: &&Header| matches!(text(death, "reason"), Some("rejected" | "delivery_limit"));
    let Some(death) = deaths.iter().find(failed).or(deaths.first()) else { return };
    facts.reason = Some(match text(death, "reason") {
        Some("rejected") => "Rejected",
        Some("expired") => "Expired",
        Some("maxlen") => "QueueFull",
        Some("delivery_limit") => "DeliveryLimit",
        _ => "Unexplained",
    });
    let count = text(death, "count").and_then(|count| count.parse().ok());
    facts.attempts = count.filter(|_| facts.reason == Some("Rejected"));
    facts.dead_at = deaths.iter().filter_map(|death| time(text(death, "time")?)).max();
    facts.dead_at_basis = (count > Some(1)).then_some("the first of its deaths in that queue");
    facts.origin.queue = text(death, "queue").map(Into::into);
    // The oldest entry has the route that the publisher chose.
    let first = deaths.last().unwrap_or(death);
    facts.origin.exchange = text(first, "exchange").map(Into::into);
    facts.origin.routing_key =
        first.item("routing-keys").and_then(|keys| keys.items().first()?.value.clone()).filter(|key| !key.is_empty());
}

/// AMQP says seconds, but many clients write milliseconds.
fn time(number: &str) -> Option<Time> {
    match number.parse().ok()? {
        seconds @ 1..100_000_000_000 => Time::from_timestamp_secs(seconds),
        milliseconds @ 100_000_000_000..100_000_000_000_000 => Time::from_timestamp_millis(milliseconds),
        _ => None,
    }
}
