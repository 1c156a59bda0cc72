//! What became of each task.

use serde::{Deserialize, Serialize};

use crate::{Action, Locator, ReplayId, Time};

/// Where one death stands in a triage.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Open,
    /// Sent from this death or a later one.
    Replayed,
    /// This death followed a replay, and nothing was done about it yet.
    DiedAgain,
    Dismissed,
}

impl Status {
    pub const ALL: [Self; 4] = [Self::Open, Self::Replayed, Self::DiedAgain, Self::Dismissed];
    /// Those that need nothing more.
    pub const SETTLED: [Self; 2] = [Self::Dismissed, Self::Replayed];

    pub fn key(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Replayed => "replayed",
            Self::DiedAgain => "died_again",
            Self::Dismissed => "dismissed",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    /// Left unsent by a halt, and free for other replays.
    Planned,
    Pending,
    InFlight,
    Sent,
    /// It may or may not have arrived.
    InDoubt,
    Failed,
    /// An earlier task of its key was not sent, and the order matters.
    HeldBack,
    Skipped,
    Dismissed,
    Restored,
}

/// With which error a sent task died again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Return {
    Same,
    Other,
}

/// What one replay did with one task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TaskReplay {
    pub replay: ReplayId,
    pub action: Action,
    /// Its place in the sending order.
    pub position: i64,
    pub locator: Locator,
    pub task_id: String,
    /// The death that was replayed.
    pub dead_at: Time,
    pub pattern: String,
    pub state: TaskState,
    /// When it was last tried.
    pub at: Option<Time>,
    /// Whether an attempt got no answer, or a worker failed on it, so that it may have run besides.
    pub possibly_duplicated: bool,
    pub detail: Option<String>,
    // What the destination answered, which may quote the payload. The server adds it to `detail` unless masking is on.
    #[serde(skip)]
    pub quote: Option<String>,
    pub died_again: Option<Return>,
    pub died_again_at: Option<Time>,
    /// It came back without an error, so nothing tells whether the cause is the same.
    #[serde(default)]
    pub died_again_unexplained: bool,
    /// It may have died again without being seen.
    #[serde(default)]
    pub is_check_behind: bool,
    /// Only a job framework that keeps its completed jobs tells.
    #[serde(default)]
    pub succeeded_at: Option<Time>,
}

impl TaskReplay {
    pub fn label(&self) -> &'static str {
        match (self.state, self.died_again) {
            (TaskState::Sent, None) if self.succeeded_at.is_some() => "Succeeded",
            (TaskState::Sent, None) if self.is_check_behind => "Sent, not checked since",
            (TaskState::Sent, None) => "Sent, not seen again",
            (TaskState::Sent, Some(_)) if self.died_again_unexplained => "Died again",
            (TaskState::Sent, Some(Return::Same)) => "Died again, same error",
            (TaskState::Sent, Some(Return::Other)) => "Died again, another error",
            (TaskState::Planned, _) => "Not sent",
            (TaskState::Pending, _) => "Queued",
            (TaskState::InFlight, _) => "Sending",
            (TaskState::InDoubt, _) => "In doubt",
            (TaskState::Failed, _) => "Send failed",
            (TaskState::HeldBack, _) => "Held back",
            (TaskState::Skipped, _) => "Skipped",
            (TaskState::Dismissed, _) => "Dismissed",
            (TaskState::Restored, _) => "Restored",
        }
    }

    /// Why the task needs a second look.
    pub fn trouble(&self) -> Option<&str> {
        match self.state {
            _ if self.detail.is_some() => self.detail.as_deref(),
            TaskState::Sent if self.possibly_duplicated => Some("Possibly twice: an earlier attempt got no answer"),
            TaskState::Planned | TaskState::Pending if self.possibly_duplicated => Some("An attempt may have arrived"),
            _ => None,
        }
    }
}

/// The parts into which a replay's tasks fall. Those that are possibly duplicated are also in another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Failed,
    InDoubt,
    PossiblyDuplicated,
    DiedAgainSame,
    DiedAgainOther,
    NotSeenAgain,
    Succeeded,
    Skipped,
    Waiting,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ReplayTasksRequest {
    pub outcome: Option<Outcome>,
    /// The `position` of the last task of the page before.
    pub after: Option<i64>,
    /// 100 by default, and 5,000 at most.
    pub limit: Option<u32>,
}
