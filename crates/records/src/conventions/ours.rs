//! Our own headers: a task that died in one of our replays is still the same task.

use dlqx_model::{Broker, BrokerMessage};

use super::{Convention, Facts, Letter};

pub(super) const REPLAY: Convention = Convention { read: Some(read), ..Convention::NONE };

fn read(letter: &Letter, facts: &mut Facts) {
    let has_bare_names = letter.message.broker == Broker::Sqs;
    if has_bare_names && !is_replayed_on_sqs(&letter.message) {
        return;
    }
    let ours = |bare, prefixed| letter.text(if has_bare_names { bare } else { prefixed });
    if let Some(id) = ours("task_id", "dlqx-task-id") {
        facts.id = id;
    }
    facts.replay_id = ours("replay_id", "dlqx-replay-id");
    facts.event = ours("event", "dlqx-event").or(facts.event.take());
    facts.origin.routing_key = ours("routing_key", "dlqx-routing-key").or(facts.origin.routing_key.take());
    facts.task_group = ours("task_group", "dlqx-task-group");
    facts.workspace_id = ours("workspace_id", "dlqx-workspace-id");
    facts.actor = ours("actor", "dlqx-actor");
}

/// The headers that name the replay which a message died in. The next replay writes its own.
pub fn headers_of_last_replay(message: &BrokerMessage) -> &'static [&'static str] {
    match message.broker {
        Broker::Sqs if is_replayed_on_sqs(message) => &["task_id", "replay_id", "idempotency_key"],
        Broker::Sqs => &[],
        Broker::Rabbitmq | Broker::Kafka => &["dlqx-task-id", "dlqx-replay-id", "dlqx-idempotency-key"],
    }
}

/// On SQS our names have no prefix, so they count as ours only together.
fn is_replayed_on_sqs(message: &BrokerMessage) -> bool {
    message.text("replay_id").is_some_and(|id| id.starts_with("R-")) && message.header("idempotency_key").is_some()
}
