//! What a broker says about a cell's dead letters, and collecting them from a queue.

use serde::{Deserialize, Serialize};

use crate::{
    Result, Time,
    format::{count, duration, plural},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct SourcesRequest {
    pub environment: String,
    pub cells: Vec<String>,
}

/// A cell that reads from a broker, as it is now.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SourceState {
    pub cell: String,
    /// Its kind and address, without credentials.
    pub label: String,
    /// Why the broker could not be asked.
    pub problem: Option<String>,
    /// Only for a stream or a topic.
    pub partitions: Vec<PartitionState>,
    pub queue: Option<QueueState>,
    /// Only for a job framework's own store.
    #[serde(default)]
    pub dead_set: Option<DeadSetState>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DeadSetState {
    /// The jobs that are dead in the store now.
    pub depth: u64,
    pub oldest: Option<Time>,
    /// When the oldest is removed, if the store tells.
    pub expires_at: Option<Time>,
    /// How long the framework keeps a dead job, in words.
    pub retention: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PartitionState {
    pub name: String,
    /// Retention has removed the offsets before this one.
    pub first_offset: u64,
    pub next_offset: u64,
    /// When the first message that is left died.
    pub oldest: Option<Time>,
    /// Retention by age removes that message no sooner than this.
    pub expires_at: Option<Time>,
    /// The limits that are set, in words.
    pub retention: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct QueueState {
    /// Nothing when the broker could not be asked.
    pub depth: Option<Depth>,
    pub archive: String,
    /// Set when the server moves its messages by itself.
    pub move_every_seconds: Option<i64>,
    /// What to know before moving.
    pub move_warnings: Vec<String>,
    pub last_collection: Option<Collection>,
    /// The archive holds every message that was in the queue at this time.
    pub collected_until: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Depth {
    pub waiting: u64,
    /// Received by someone, and not yet settled. Only SQS tells.
    pub in_progress: u64,
    /// Only RabbitMQ tells.
    pub consumers: u64,
    /// How long SQS keeps a message.
    pub retention_seconds: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum CollectAction {
    /// Leaves the queue as it is.
    Copy,
    /// Takes each message out once it is in the archive.
    Move,
    /// Takes out the messages whose tasks were replayed or dismissed.
    RemoveSettled,
    /// Puts back the moved messages whose tasks are still open.
    Restore,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct CollectRequest {
    pub environment: String,
    pub cell: String,
    pub action: CollectAction,
    /// Refuses a queue that someone else receives from. For a caller that goes through queues which nobody named.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_if_unused: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct HoldingsRequest {
    pub environment: String,
    pub cell: String,
}

/// How many messages each kind of pass over a queue would touch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Holdings {
    pub in_queue: u64,
    pub settled_in_queue: u64,
    /// Moved, and still open.
    pub restorable: u64,
}

impl Holdings {
    pub fn touched_by(self, action: CollectAction) -> u64 {
        match action {
            CollectAction::Copy | CollectAction::Move => self.in_queue,
            CollectAction::RemoveSettled => self.settled_in_queue,
            CollectAction::Restore => self.restorable,
        }
    }
}

/// One pass over a queue. The journal stores it, so a new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Collection {
    pub action: CollectAction,
    pub cell: String,
    /// Nothing when the server did it by itself.
    pub actor: Option<String>,
    pub started_at: Time,
    /// Messages that were received.
    pub seen: u64,
    /// Those that were new to the archive.
    pub added: u64,
    /// Those of `added` that an interrupted move may have archived before.
    pub possible_duplicates: u64,
    pub removed: u64,
    pub restored: u64,
    /// Messages that are in the archive and still in the queue. Whatever more the queue holds is not collected.
    #[serde(default)]
    pub archived_in_queue: Option<u64>,
    /// When the first of the messages that were left in an SQS queue expires.
    pub expires_at: Option<Time>,
    /// Why the pass may have missed messages.
    pub incomplete: Option<String>,
}

/// One line of `dlqx doctor`.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diagnosis {
    /// Empty for what belongs to no cell.
    pub environment: String,
    pub cell: String,
    pub check: String,
    pub ok: bool,
    /// What was found, or what is missing.
    pub detail: String,
}

impl Diagnosis {
    pub fn new(environment: &str, cell: &str, check: &str, outcome: Result<String>) -> Self {
        let environment = environment.into();
        let cell = cell.into();
        let check = check.into();
        Self { environment, cell, check, ok: outcome.is_ok(), detail: outcome.unwrap_or_else(|error| error.message) }
    }
}

impl CollectAction {
    /// Its name in the audit.
    pub fn event(self) -> &'static str {
        match self {
            Self::Copy => "queue.copy",
            Self::Move => "queue.move",
            Self::RemoveSettled => "queue.remove_settled",
            Self::Restore => "queue.restore",
        }
    }
}

impl Collection {
    pub fn describe(&self) -> String {
        let seen = plural(self.seen, "message");
        let new = count(self.added);
        let done = match self.action {
            CollectAction::Copy => format!("Copied {seen}, {new} new to the archive"),
            CollectAction::Move => format!("Moved {}, {new} new to the archive", plural(self.removed, "message")),
            CollectAction::RemoveSettled => {
                format!("Took {} out of the queue", plural(self.removed, "settled message"))
            }
            CollectAction::Restore => format!("Put {} back", plural(self.restored, "message")),
        };
        match self.possible_duplicates {
            0 => format!("{done}."),
            some => format!("{done}, {} marked as a possible duplicate.", count(some)),
        }
    }
}

impl SourceState {
    /// The depth or the extent, and what will be lost when.
    pub fn facts(&self, time: impl Fn(Time) -> String) -> Vec<String> {
        let mut facts = Vec::from_iter(self.problem.clone());
        if let Some(queue) = &self.queue {
            if let Some(depth) = &queue.depth {
                facts.push(format!("{} in the queue", count(depth.waiting + depth.in_progress)));
                facts.extend(depth.retention_seconds.map(|seconds| format!("kept for {}", duration(seconds))));
                let expiry =
                    queue.last_collection.as_ref().and_then(|last| last.expires_at).filter(|_| depth.waiting > 0);
                facts.extend(expiry.map(|at| format!("the oldest expires {}", time(at))));
            }
            facts.push(queue.collected_until.map_or("never collected".into(), |at| format!("collected {}", time(at))));
        } else if let Some(set) = &self.dead_set {
            facts.extend([plural(set.depth, "dead job"), set.retention.clone()]);
            facts.extend(set.expires_at.map(|at| format!("the oldest expires {}", time(at))));
        } else if self.problem.is_none() {
            let sum = |part: fn(&PartitionState) -> u64| self.partitions.iter().map(part).sum::<u64>();
            let held = sum(|one| one.next_offset - one.first_offset);
            let removed = sum(|one| one.first_offset);
            facts.push(format!("{} in {}", plural(held, "offset"), plural(self.partitions.len() as u64, "partition")));
            facts.extend((removed > 0).then(|| format!("{} removed by retention", plural(removed, "offset"))));
            let expiry = self.partitions.iter().filter_map(|one| one.expires_at).min();
            facts.extend(expiry.map(|at| format!("the oldest may expire from {}", time(at))));
        }
        facts
    }
}
