//! What we write ourselves: a task that died in one of our replays is still the same task.

use dlqx_model::{Broker, BrokerMessage};

use super::{Convention, Facts, Letter};

pub(super) const REPLAY: Convention =
    Convention { read: Some(read), dump_markers: &["/pattern", "/status", "/replays"], ..Convention::NONE };

/// One of the headers that name a task and its replay.
struct Mark {
    /// Its name on SQS, unless the message has an attribute of its own by that name.
    bare: &'static str,
    prefixed: &'static str,
}

const TASK_ID: Mark = Mark { bare: "task_id", prefixed: "dlqx-task-id" };
const REPLAY_ID: Mark = Mark { bare: "replay_id", prefixed: "dlqx-replay-id" };
const KEY: Mark = Mark { bare: "idempotency_key", prefixed: "dlqx-idempotency-key" };
const MARKS: [Mark; 3] = [TASK_ID, REPLAY_ID, KEY];

/// What we say about a task on SQS, under names that an application may use too.
const DESCRIPTIONS: [&str; 5] = ["event", "routing_key", "task_group", "workspace_id", "actor"];
/// Marks a message whose attributes of those names are its own.
pub const OWN_ATTRIBUTES: &str = "dlqx-own-attributes";

impl Mark {
    fn name_in(&self, message: &BrokerMessage) -> &'static str {
        let is_bare = message.broker == Broker::Sqs && message.header(self.prefixed).is_none();
        if is_bare { self.bare } else { self.prefixed }
    }
}

fn read(letter: &Letter, facts: &mut Facts) {
    let message = &letter.message;
    if !may_have_our_headers(message) {
        return;
    }
    if let Some(id) = letter.text(TASK_ID.name_in(message)) {
        facts.id = id;
    }
    facts.replay_id = letter.text(REPLAY_ID.name_in(message));
    if message.header(OWN_ATTRIBUTES).is_some() {
        return;
    }
    let ours = |bare, prefixed| letter.text(if message.broker == Broker::Sqs { bare } else { prefixed });
    facts.event = ours("event", "dlqx-event").or(facts.event.take());
    facts.origin.routing_key = ours("routing_key", "dlqx-routing-key").or(facts.origin.routing_key.take());
    facts.task_group = ours("task_group", "dlqx-task-group");
    facts.workspace_id = ours("workspace_id", "dlqx-workspace-id");
    facts.actor = ours("actor", "dlqx-actor");
}

/// The headers that name the replay which a message died in. The next replay writes its own.
pub fn headers_of_last_replay(message: &BrokerMessage) -> Vec<&'static str> {
    if may_have_our_headers(message) { MARKS.map(|mark| mark.name_in(message)).to_vec() } else { Vec::new() }
}

/// Whether a replay would make the message's own attributes look like ours.
pub fn has_lookalike_attributes(message: &BrokerMessage) -> bool {
    !may_have_our_headers(message) && DESCRIPTIONS.iter().any(|name| message.header(name).is_some())
}

/// What one of our attributes is called on a message that uses its usual name for something of its own.
pub fn spare_name(attribute: &str) -> Option<&'static str> {
    MARKS.iter().find(|mark| mark.bare == attribute).map(|mark| mark.prefixed)
}

/// On SQS our names are common ones, so they count as ours only together, and with values such as we write.
fn may_have_our_headers(message: &BrokerMessage) -> bool {
    let is_replay_id = |id: &str| id.strip_prefix("R-").is_some_and(|number| number.parse::<u64>().is_ok());
    let is_key = |key: &str| key.len() == 32 && key.bytes().all(|byte| byte.is_ascii_hexdigit());
    message.broker != Broker::Sqs
        || (message.text(REPLAY_ID.name_in(message)).is_some_and(is_replay_id)
            && message.text(KEY.name_in(message)).is_some_and(is_key))
}
