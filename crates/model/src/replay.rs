//! Replays: the plan that an operator confirms, and the history of what followed.

use std::{collections::BTreeMap, fmt, num::NonZeroU32, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{Class, Error, Gaps, Locator, Query, Remainder, Time, ValueCount};

/// Tasks per second, unless the operator says otherwise.
pub const DEFAULT_RATE: NonZeroU32 = NonZeroU32::new(100).unwrap();

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct PreviewRequest {
    pub query: Query,
    /// Limits the plan to these of the query's tasks.
    pub tasks: Option<Vec<Locator>>,
    /// Leaves these out of the plan.
    #[serde(default)]
    pub except: Vec<Locator>,
    /// Sends tasks again that an earlier replay has sent.
    #[serde(default)]
    pub include_replayed: bool,
}

impl From<Query> for PreviewRequest {
    fn from(query: Query) -> Self {
        Self { query, tasks: None, except: Vec::new(), include_replayed: false }
    }
}

/// A frozen plan. `selected` is `to_send` plus the three kinds of skipped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Plan {
    pub plan_id: String,
    pub frozen_at: Time,
    pub query: Query,
    /// Whether the tasks were picked or left out one by one, not by the query alone.
    pub picked: bool,
    pub include_replayed: bool,
    pub selected: u64,
    /// Earlier deaths of tasks that are sent from their latest one.
    pub earlier_deaths: u64,
    pub already_replayed: u64,
    /// Tasks that a running or interrupted replay is about to send.
    pub in_other_replay: u64,
    pub to_send: u64,
    pub workspaces: u64,
    pub routes: Vec<Route>,
    pub events: Vec<ValueCount>,
    pub other_events: Remainder,
    pub patterns: Vec<PlanPattern>,
    pub other_patterns: Remainder,
    pub warnings: Vec<String>,
    pub gaps: Gaps,
}

impl Plan {
    /// The skipped counts that are not zero, each with its reason.
    pub fn skipped(&self) -> Vec<(u64, &'static str)> {
        let all = [
            (self.earlier_deaths, "earlier deaths of the same tasks"),
            (self.already_replayed, "already replayed"),
            (self.in_other_replay, "held by an unfinished replay"),
        ];
        all.into_iter().filter(|(count, _)| *count > 0).collect()
    }

    /// The three largest events, and how many more there are.
    pub fn describe_events(&self) -> String {
        let (named, rest) = self.events.split_at(self.events.len().min(3));
        let named = named.iter().map(|event| if event.value.is_empty() { "no event" } else { &event.value });
        let named = named.collect::<Vec<_>>().join(", ");
        match rest.len() as u64 + self.other_events.values {
            0 => named,
            more => format!("{named} and {more} more"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Route {
    pub cell: String,
    /// The destination's kind and address, without credentials.
    pub destination: String,
    pub body: BodyKind,
    pub tasks: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum BodyKind {
    #[default]
    Payload,
    Record,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PlanPattern {
    pub id: String,
    pub label: String,
    pub class: Class,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ConfirmRequest {
    pub plan_id: String,
    pub reason: Reason,
    /// Tasks per second.
    pub rate: Option<NonZeroU32>,
}

/// Why an operator acts. Never blank.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String")]
pub struct Reason(String);

impl Reason {
    const LONGEST: usize = 2000;

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Reason {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        if !text.chars().any(|c| c.is_alphanumeric() || c.is_ascii_graphic()) {
            return Err(Error::invalid("A reason is required. Say why these tasks should run again."));
        }
        if text.chars().count() > Self::LONGEST {
            return Err(Error::invalid(format!("The reason is over {} characters. Shorten it.", Self::LONGEST)));
        }
        Ok(Self(text.to_owned()))
    }
}

impl TryFrom<String> for Reason {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

/// Written `R-12`. Replays are numbered in the order in which they were confirmed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "String", into = "String")]
pub struct ReplayId(pub i64);

impl fmt::Display for ReplayId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "R-{}", self.0)
    }
}

impl FromStr for ReplayId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let number = text.trim_start_matches(['R', 'r', '-']).parse();
        number.map(Self).map_err(|_| Error::invalid(format!("{text:?} is not a replay id. Those look like R-12.")))
    }
}

impl TryFrom<String> for ReplayId {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<ReplayId> for String {
    fn from(id: ReplayId) -> Self {
        id.to_string()
    }
}

/// An entry of the history.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Replay {
    pub id: ReplayId,
    pub actor: String,
    pub reason: String,
    pub state: ReplayState,
    pub rate: NonZeroU32,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    pub cancelled_by: Option<String>,
    pub planned: u64,
    /// Confirmed by the destination.
    pub sent: u64,
    pub failed: u64,
    pub in_doubt: u64,
    pub skipped: u64,
    /// Those of `sent` of which an earlier attempt may have arrived too.
    pub possibly_duplicated: u64,
    pub plan: Plan,
}

impl Replay {
    pub fn settled(&self) -> u64 {
        self.sent + self.failed + self.in_doubt + self.skipped
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum ReplayState {
    Running,
    /// Unfinished, and its runner is gone. It can be resumed or cancelled.
    Interrupted,
    Done,
    Cancelled,
}

impl ReplayState {
    pub fn has_ended(self) -> bool {
        matches!(self, Self::Done | Self::Cancelled)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Running => "Running",
            Self::Interrupted => "Interrupted",
            Self::Done => "Finished",
            Self::Cancelled => "Cancelled",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    Pending,
    InFlight,
    Sent,
    /// It may or may not have arrived.
    InDoubt,
    Failed,
    Skipped,
}

impl TaskState {
    pub fn label(self) -> &'static str {
        match self {
            Self::Pending => "Queued",
            Self::InFlight => "Sending",
            Self::Sent => "Replayed",
            Self::InDoubt => "In doubt",
            Self::Failed => "Send failed",
            Self::Skipped => "Skipped",
        }
    }
}

/// What one replay did with one task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TaskReplay {
    pub replay: ReplayId,
    pub cell: String,
    pub task_id: String,
    /// The death that was replayed.
    pub dead_at: Time,
    pub state: TaskState,
    /// When it was last tried.
    pub at: Option<Time>,
    pub possibly_duplicated: bool,
    pub detail: Option<String>,
}

impl TaskReplay {
    /// Each cell and trouble, with the ids of its tasks.
    pub fn by_trouble(tasks: &[Self]) -> BTreeMap<(&str, String), Vec<&str>> {
        let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
        tasks.iter().for_each(|task| {
            groups.entry((task.cell.as_str(), task.trouble())).or_default().push(task.task_id.as_str())
        });
        groups
    }

    /// Why the task needs a second look.
    pub fn trouble(&self) -> String {
        match (&self.detail, self.state) {
            (_, TaskState::Sent) => "Sent, possibly twice: an earlier attempt got no answer".to_owned(),
            (Some(detail), state) => format!("{}: {detail}", state.label()),
            (None, _) => "Not settled: an attempt has had no answer".to_owned(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_must_show_something() {
        for blank in ["", "  \n\t", "\u{a0}", "\u{200b}"] {
            assert!(blank.parse::<Reason>().is_err(), "{blank:?}");
        }
        assert_eq!(" 修正済み\n".parse::<Reason>().unwrap().as_str(), "修正済み");
    }
}
