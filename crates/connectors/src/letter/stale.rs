//! The headers that a replay leaves behind.

use dlqx_model::{Broker, BrokerMessage};

/// They tell how a message died or was delivered. On a replay they would describe the wrong death, or route copies.
const ABOUT_A_DEATH: [&str; 30] = [
    "x-death",
    "x-first-death-*",
    "x-last-death-*",
    "x-delivery-count",
    "x-acquired-count",
    "x-stream-offset",
    "CC",
    "BCC",
    "x-exception-*",
    "x-original-exchange",
    "x-original-routingKey",
    "MT-Fault-*",
    "MT-Reason",
    "NServiceBus.ExceptionInfo.*",
    "NServiceBus.FailedQ",
    "NServiceBus.TimeOfFailure",
    "NServiceBus.Retries*",
    "kafka_dlt-*",
    "kafka_original-*",
    "kafka_exception-*",
    "retry_topic-*",
    "__connect.errors.*",
    "ErrorCode",
    "ErrorMessage",
    "RULE_ARN",
    "TARGET_ARN",
    "ERROR_CODE",
    "ERROR_MESSAGE",
    "EXHAUSTED_RETRY_CONDITION",
    "RETRY_ATTEMPTS",
];

pub(crate) fn describes_a_death(header: &str) -> bool {
    ABOUT_A_DEATH.iter().any(|name| name.strip_suffix('*').map_or(*name == header, |start| header.starts_with(start)))
}

/// On SQS our names have no prefix, so they count as ours only together.
pub(crate) fn headers_of_last_replay(message: &BrokerMessage) -> &'static [&'static str] {
    let is_replayed = || {
        message.text("replay_id").is_some_and(|id| id.starts_with("R-")) && message.header("idempotency_key").is_some()
    };
    match message.broker {
        Broker::Sqs if is_replayed() => &["task_id", "replay_id", "idempotency_key"],
        Broker::Sqs => &[],
        _ => &["dlqx-task-id", "dlqx-replay-id", "dlqx-idempotency-key"],
    }
}
