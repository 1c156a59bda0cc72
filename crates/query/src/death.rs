use std::sync::Arc;

use dlqx_model::{Cursor, Locator, ReplayId, Status, TaskRow, Time};
use dlqx_patterns::{Formers, PatternId, PatternKey};
use dlqx_records::{Field, Masks, Record};
use xxhash_rust::{
    xxh3::{xxh3_64, xxh3_128},
    xxh64::Xxh64,
};

/// One stored death of a task, without its payload and stack.
#[derive(Clone, Debug)]
pub struct Death {
    pub locator: Locator,
    pub id: String,
    pub dead_at: Time,
    pub enqueued_at: Option<Time>,
    pub status: Status,
    pub origin: Arc<Origin>,
    pub event: Arc<str>,
    pub task_group: Arc<str>,
    pub workspace_id: Arc<str>,
    pub actor: String,
    pub message_group_id: String,
    pub error_type: Arc<str>,
    pub pattern: PatternKey,
    pub former_patterns: Formers,
    /// Zero when the record has no payload.
    pub payload_bytes: usize,
    pub record_bytes: usize,
    /// Of its event and its payload, as they are shown.
    pub fingerprint: u64,
    pub has_error: bool,
    /// For a task from a queue: when it was first seen there.
    pub collected_at: Option<Time>,
}

/// How a task came to its death, as far as its record tells. Most tasks of an object share one.
#[derive(Debug, Default)]
pub struct Origin {
    /// As the record names it, which may not be where it was found.
    pub cell: String,
    /// The replay that the task died in.
    pub replay: Option<ReplayId>,
    pub attempts: Option<u32>,
    pub partition: String,
    pub offset: Option<u64>,
    /// For a task that came from a broker.
    pub message: Option<Provenance>,
    /// `dead_at` only stands in for a time of death, which may have been much later.
    pub is_time_guessed: bool,
    /// Its record was written by dumping dead tasks, and not by its dying.
    pub is_from_dump: bool,
    pub(crate) stand_ins: StandIns,
}

/// What decisions go by in place of values that masking has changed. They decide alike, and tell nothing more.
#[derive(Debug, Default, Hash)]
pub(crate) struct StandIns {
    /// The longest configured prefix of the event, and a mask.
    pub event: Option<String>,
    /// The hash of the order group.
    pub order_group: Option<u64>,
    /// The record names the cell that it lies in.
    pub is_own_cell: bool,
    pub hides_enqueued_at: bool,
}

#[derive(Debug)]
pub struct Provenance {
    pub identity: String,
    /// Whether it was taken out of its queue when it was collected.
    pub moved: bool,
    /// Its offset in the partition of the dead-letter stream that it lies in.
    pub stream_position: Option<u64>,
    /// The id that its framework gave the task, as it is shown.
    pub framework_id: Option<String>,
}

impl Origin {
    pub(crate) const FIELDS: [Field; 6] =
        [Field::Cell, Field::ReplayId, Field::Attempts, Field::Partition, Field::Offset, Field::DeadAtBasis];

    /// What people are shown comes from `shown`, which may be masked.
    pub(crate) fn of(stored: &Record, shown: &Record, message: Option<Provenance>, stand_ins: StandIns) -> Self {
        let replay = stored.text(Field::ReplayId);
        Self {
            cell: if stand_ins.is_own_cell { stored } else { shown }.text(Field::Cell).into(),
            // A bare number is some other system's.
            replay: replay.starts_with("R-").then(|| replay.parse().ok()).flatten(),
            attempts: shown.attempts().and_then(|attempts| attempts.try_into().ok()),
            partition: shown.text(Field::Partition).into(),
            offset: stored.text(Field::Offset).parse().ok(),
            message,
            is_time_guessed: stored.is_time_guessed(),
            is_from_dump: stored.is_from_dump(),
            stand_ins,
        }
    }

    pub(crate) fn routing_event<'a>(&'a self, event: &'a str) -> &'a str {
        self.stand_ins.event.as_deref().unwrap_or(event)
    }

    /// Stands for the order group, whatever masking hides of it.
    pub(crate) fn order_group_hash(&self, group: &str) -> u64 {
        self.stand_ins.order_group.unwrap_or_else(|| xxh3_64(group.as_bytes()))
    }
}

impl Death {
    /// What the id of a record without one starts with.
    pub const MADE_UP_ID: &str = "auto-";

    /// With the values of this record in place of those that were cached, which may be masked.
    pub(crate) fn with_values_of(self, record: &Record) -> Self {
        Self {
            event: record.text(Field::Event).into(),
            task_group: record.text(Field::TaskGroup).into(),
            workspace_id: record.text(Field::WorkspaceId).into(),
            actor: record.text(Field::Actor).into(),
            message_group_id: record.text(Field::MessageGroupId).into(),
            error_type: record.text(Field::ErrorType).into(),
            ..self
        }
    }

    /// Whether this is its pattern's id, or was before an upgrade or a correction.
    pub fn has_pattern(&self, id: &str) -> bool {
        PatternId::parse(id).is_some_and(|id| self.pattern.id == id || self.former_patterns.holds(id))
    }

    /// A made-up id is a digest of the record, from which a short masked value could be found by trying them all.
    pub fn is_id_hidden(id: &str, masks: &Masks) -> bool {
        !masks.is_empty() && (id.starts_with(Self::MADE_UP_ID) || masks.hides_field("id") || masks.text(id) != id)
    }

    pub fn has_made_up_id(&self) -> bool {
        self.id.starts_with(Self::MADE_UP_ID)
    }

    /// What routes and rules are chosen by. Unlike `event`, masking does not change the choice.
    pub fn routing_event(&self) -> &str {
        self.origin.routing_event(&self.event)
    }

    /// The tasks whose order matters among each other: those of one message group, or else of one workspace.
    pub fn order_group(&self) -> &str {
        if self.message_group_id.is_empty() { &self.workspace_id } else { &self.message_group_id }
    }

    pub fn order_group_hash(&self) -> u64 {
        self.origin.order_group_hash(self.order_group())
    }

    /// The latest that it may have died, as far as anything tells.
    pub fn dead_by(&self) -> Time {
        self.collected_at.filter(|_| self.origin.is_time_guessed).map_or(self.dead_at, |at| at.max(self.dead_at))
    }

    /// Identifies the death within its cell. It survives moving, compacting and reformatting the archive,
    /// except for records without an id, whose made-up id depends on their bytes and their object's name.
    pub fn key(&self) -> String {
        format!("{:032x}", xxh3_128(format!("{} {}", self.dead_at.timestamp_micros(), self.id).as_bytes()))
    }

    /// Names its pattern.
    pub fn label(&self) -> String {
        if self.error_type.is_empty() { self.pattern.id.to_string() } else { self.error_type.to_string() }
    }

    pub fn cursor(&self) -> Cursor {
        Cursor { dead_at: self.dead_at, locator: self.locator.clone() }
    }
}

/// Whatever the layout and the order of the keys, since a worker may write the payload anew.
pub fn fingerprint(event: &str, payload: &str) -> u64 {
    let hash_of = |text: &str| {
        let mut hash = Xxh64::new(0);
        text.split_ascii_whitespace().for_each(|part| hash.update(part.as_bytes()));
        hash.digest()
    };
    let members = payload.split([',', '{', '}']).filter(|member| !member.trim().is_empty());
    members.map(hash_of).fold(hash_of(event), u64::wrapping_add)
}

impl From<Death> for TaskRow {
    fn from(death: Death) -> Self {
        Self {
            framework_id: death.origin.message.as_ref().and_then(|message| message.framework_id.clone()),
            locator: death.locator,
            id: death.id,
            dead_at: death.dead_at,
            event: death.event.to_string(),
            workspace_id: death.workspace_id.to_string(),
            error_type: death.error_type.to_string(),
            pattern: death.pattern.id.to_string(),
            class: death.pattern.class,
            status: death.status,
            replays: Vec::new(),
            columns: Vec::new(),
        }
    }
}
