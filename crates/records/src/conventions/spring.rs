//! Spring AMQP's `RepublishMessageRecoverer`, and Spring Kafka's dead-letter and retry topics.

use dlqx_model::{Broker, Time};

use super::{Convention, Facts, Letter, big_endian};

pub(super) const AMQP: Convention = Convention {
    broker: Some(Broker::Rabbitmq),
    read: Some(read_amqp),
    death_headers: &["x-exception-*", "x-original-exchange", "x-original-routingKey"],
    ..Convention::NONE
};

pub(super) const KAFKA: Convention = Convention {
    broker: Some(Broker::Kafka),
    read: Some(read_kafka),
    death_headers: &["kafka_dlt-*", "kafka_original-*", "kafka_exception-*", "retry_topic-*"],
    ..Convention::NONE
};

pub(super) const TYPE_ID: Convention = Convention { read: Some(read_type_id), ..Convention::NONE };

/// Of a retry topic's headers, then of a dead-letter topic's.
const KAFKA_PREFIXES: [&str; 2] = ["kafka_", "kafka_dlt-"];
/// The exceptions that Spring puts around whatever a listener throws.
const WRAPPERS: [&str; 4] =
    ["ListenerExecutionFailedException", "TimestampedException", "MessageHandlingException", "MessagingException"];

fn read_type_id(letter: &Letter, facts: &mut Facts) {
    facts.event = letter.text("__TypeId__").or(facts.event.take());
}

fn read_amqp(letter: &Letter, facts: &mut Facts) {
    let message = letter.text("x-exception-message");
    let stack = letter.text("x-exception-stacktrace");
    if message.is_none() && stack.is_none() {
        return;
    }
    set_unwrapped_error(facts, None, message, stack);
    // What `x-death` holds happened before the listener gave up.
    facts.dead_at = None;
    facts.dead_at_basis = None;
    let origin = &mut facts.origin;
    origin.exchange = Some(letter.text("x-original-exchange").unwrap_or_default());
    origin.routing_key = letter.text("x-original-routingKey");
    if origin.exchange.as_deref() == Some("") {
        origin.queue = origin.routing_key.clone();
    }
}

fn read_kafka(letter: &Letter, facts: &mut Facts) {
    for prefix in KAFKA_PREFIXES {
        read_kafka_headers(letter, prefix, facts);
    }
}

fn read_kafka_headers(letter: &Letter, prefix: &str, facts: &mut Facts) {
    // Each failure appends its own place, so the first is where the task began.
    let first =
        |name: &str| letter.message.headers.iter().find(|header| header.name.strip_prefix(prefix) == Some(name));
    let number = |name| big_endian(&first(name)?.bytes()?);
    let Some(topic) = first("original-topic") else { return };
    if facts.origin.topic.is_none() {
        facts.origin.topic = topic.value.clone();
        facts.origin.partition = number("original-partition").and_then(|partition| partition.try_into().ok());
        facts.partition = facts.origin.partition;
        facts.offset = number("original-offset");
        facts.enqueued_at = number("original-timestamp").and_then(Time::from_timestamp_millis);
    }
    let exception = |name: &str| {
        let of_value = letter.text(&format!("{prefix}exception-{name}"));
        of_value.or_else(|| letter.text(&format!("{prefix}key-exception-{name}")))
    };
    let error_type = exception("cause-fqcn").or(exception("fqcn"));
    set_unwrapped_error(facts, error_type, exception("message"), exception("stacktrace"));
    let next_attempt = letter.message.header("retry_topic-attempts").and_then(|header| big_endian(&header.bytes()?));
    facts.attempts = next_attempt.and_then(|next| u64::try_from(next).ok()?.checked_sub(1));
    // The recoverer writes the record when it gives up.
    facts.set_death(letter.broker_time());
}

/// Without a stack, the type and the message stand.
fn set_unwrapped_error(facts: &mut Facts, error_type: Option<String>, message: Option<String>, stack: Option<String>) {
    let rest = unwrapped(stack.as_deref().unwrap_or_default());
    let Some(heading) = rest.lines().next() else { return facts.set_error(error_type, message, None) };
    let (name, said) = heading.split_once(": ").unwrap_or((heading, ""));
    facts.set_error(Some(name.into()), Some(said.into()), Some(rest.into()));
}

/// The stack from its first cause that is none of Spring's wrappers.
pub(super) fn unwrapped(mut stack: &str) -> &str {
    while starts_with_wrapper(stack)
        && let Some((_, cause)) = stack.split_once("\nCaused by: ")
    {
        stack = cause;
    }
    stack
}

fn starts_with_wrapper(stack: &str) -> bool {
    let name = stack.split([':', '\r', '\n']).next().unwrap_or_default();
    name.starts_with("org.springframework.") && WRAPPERS.iter().any(|wrapper| name.ends_with(wrapper))
}
