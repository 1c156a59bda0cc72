//! One dead task: its row in a list, and everything about it.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{BrokerMessage, Class, Error, Gaps, Query, Status, TaskField, TaskReplay, TaskState, Time};

/// Where one death is stored. Its text form, `cell:offset:digest:object`, is opaque to clients.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct Locator {
    pub cell: String,
    /// Relative to the cell's source.
    pub object: String,
    /// In the object's decompressed text.
    pub offset: u32,
    /// Of the record's bytes, so that a rewritten object can never yield another task.
    pub digest: u64,
}

impl fmt::Display for Locator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{:016x}:{}", self.cell, self.offset, self.digest, self.object)
    }
}

impl FromStr for Locator {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut parts = text.splitn(4, ':');
        let mut parse = || {
            Some(Self {
                cell: parts.next()?.to_owned(),
                offset: parts.next()?.parse().ok()?,
                digest: u64::from_str_radix(parts.next()?, 16).ok()?,
                object: parts.next()?.to_owned(),
            })
        };
        parse().ok_or_else(|| Error::invalid(format!("{text:?} is not a task locator. Take one from a task list.")))
    }
}

impl TryFrom<String> for Locator {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<Locator> for String {
    fn from(locator: Locator) -> Self {
        locator.to_string()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TaskRow {
    pub locator: Locator,
    pub id: String,
    /// The id that its framework gave it, such as Celery's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub framework_id: Option<String>,
    pub dead_at: Time,
    pub event: String,
    pub workspace_id: String,
    pub error_type: String,
    pub pattern: String,
    pub class: Class,
    pub status: Status,
    /// Every replay and dismissal that has held this task id, oldest first.
    pub replays: Vec<TaskReplay>,
    /// The JSON text of each of the request's `columns`, or null where the task lacks it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<Option<String>>,
}

impl TaskRow {
    /// The id that people know it by.
    pub fn shown_id(&self) -> &str {
        self.framework_id.as_deref().unwrap_or(&self.id)
    }

    /// The status in words, and the replay that it comes from.
    pub fn standing(&self) -> (&'static str, Option<&TaskReplay>) {
        let last = |state: TaskState| self.replays.iter().rfind(move |replay| replay.state == state);
        let of_this_death = |wanted: &dyn Fn(TaskState) -> bool| {
            self.replays.iter().rfind(|replay| replay.dead_at >= self.dead_at && wanted(replay.state))
        };
        let under_way = of_this_death(&|state| matches!(state, TaskState::Pending | TaskState::InFlight));
        let replay = under_way.or_else(|| match self.status {
            Status::Replayed => of_this_death(&|state| state == TaskState::Sent),
            Status::Dismissed => last(TaskState::Dismissed),
            _ => of_this_death(&|state| matches!(state, TaskState::Failed | TaskState::InDoubt | TaskState::HeldBack)),
        });
        match replay {
            Some(sent) if sent.succeeded_at.is_some() => ("Succeeded", replay),
            // The later death has a row of its own, and that one is "died again".
            Some(sent) if sent.state == TaskState::Sent => {
                (if sent.died_again.is_some() { "Came back" } else { "Replayed" }, replay)
            }
            Some(other) => (other.label(), replay),
            None if self.status == Status::DiedAgain => ("Died again", last(TaskState::Sent)),
            None => ("Open", None),
        }
    }

    pub fn cursor(&self) -> Cursor {
        Cursor { dead_at: self.dead_at, locator: self.locator.clone() }
    }
}

/// A place in the task list, which runs from the greatest cursor (the newest death) to the least.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Cursor {
    pub dead_at: Time,
    pub locator: Locator,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct TasksRequest {
    pub query: Query,
    /// The `next` of the page before.
    pub after: Option<Cursor>,
    pub limit: Option<usize>,
    /// More fields to show of each task, 8 at most.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<TaskField>,
}

impl TasksRequest {
    pub fn new(query: Query, after: Option<Cursor>, limit: usize) -> Self {
        Self { query, after, limit: Some(limit), columns: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TaskPage {
    pub tasks: Vec<TaskRow>,
    pub next: Option<Cursor>,
    pub gaps: Gaps,
}

/// A page of tasks with their whole records.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ExportPage {
    pub tasks: Vec<(TaskRow, TaskRecord)>,
    pub next: Option<Cursor>,
    pub gaps: Gaps,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct TaskRequest {
    pub environment: String,
    pub locator: Locator,
    /// Shows masked values. It takes an admin, and is audited.
    #[serde(default)]
    pub reveal: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TaskDetail {
    pub row: TaskRow,
    pub record: TaskRecord,
    /// The error, then its causes; the last is the root.
    pub errors: Vec<ErrorLink>,
    /// The configured links for which the task has every value.
    pub links: Vec<Link>,
    /// What its framework calls the items of a payload that is a list.
    #[serde(default)]
    pub payload_names: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Link {
    pub label: String,
    pub url: String,
}

/// What a record holds beyond its row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TaskRecord {
    pub task_group: String,
    pub actor: String,
    pub message_group_id: String,
    pub attempts: Option<u64>,
    pub enqueued_at: Option<Time>,
    /// JSON text, kept in a string so that no client rounds a number or drops a repeated key.
    pub payload: Option<String>,
    pub error_message: String,
    pub stack: String,
    /// The keys that map to no field, with their JSON text.
    pub other_fields: Vec<(String, String)>,
    /// The whole record as stored.
    pub text: String,
    /// Whether a masking rule has hidden any of this.
    pub masked: bool,
}

impl TaskRecord {
    /// The key that tells why a task has no payload to show.
    pub const PAYLOAD_NOTICE: &str = "payload_notice";

    pub fn payload_notice(&self) -> Option<String> {
        serde_json::from_str(&self.other_fields.iter().rfind(|(key, _)| key == Self::PAYLOAD_NOTICE)?.1).ok()
    }
    pub fn error_origin(&self) -> Option<ErrorOrigin> {
        serde_json::from_str(&self.other_fields.iter().rfind(|(key, _)| key == ErrorOrigin::KEY)?.1).ok()
    }

    /// Oldest first.
    pub fn earlier_attempts(&self) -> Option<Vec<Attempt>> {
        serde_json::from_str(&self.other_fields.iter().rfind(|(key, _)| key == Attempt::KEY)?.1).ok()
    }

    /// For a task that came from a broker.
    pub fn message(&self) -> Option<BrokerMessage> {
        serde_json::from_str(&self.other_fields.iter().rfind(|(key, _)| key == "message")?.1).ok()
    }
}

/// Where a task's error was found, when its own record has none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ErrorOrigin {
    /// Such as a log file and a line.
    pub place: String,
    /// When the task failed, if the log tells.
    pub at: Option<Time>,
    /// That record names other dead tasks too, so the error may be one of theirs.
    pub is_ambiguous: bool,
}

impl ErrorOrigin {
    /// Its key in a record.
    pub const KEY: &str = "error_found_in";
}

/// A failure of a job before the one that killed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub at: Option<Time>,
    /// Its first line. Empty where the framework keeps only the last error.
    pub error: String,
}

impl Attempt {
    /// The key of their list in a record.
    pub const KEY: &str = "earlier_attempts";
}

/// One error in a chain of causes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ErrorLink {
    pub error_type: String,
    pub message: String,
    /// Innermost first.
    pub frames: Vec<Frame>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Frame {
    pub function: String,
    /// The file and, where known, the line.
    pub location: String,
    /// The library or runtime that the frame belongs to; none for the application's own code.
    pub library: Option<String>,
}

impl Frame {
    /// The last two parts of the location, which is enough to recognise a file.
    pub fn short_location(&self) -> &str {
        self.location.rmatch_indices(['/', '\\']).nth(1).map_or(&self.location, |(at, _)| &self.location[at + 1..])
    }
}
