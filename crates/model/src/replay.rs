//! The history of what followed a confirmed plan.

use std::{fmt, num::NonZeroU32, str::FromStr};

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::{Action, CheckName, Error, Filter, Plan, PreviewRequest, Query, Rollout, Time, TimeRange, format::count};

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

/// An entry of the history: a replay, or a dismissal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Replay {
    pub id: ReplayId,
    pub action: Action,
    pub actor: String,
    pub reason: String,
    pub accepted: Vec<CheckName>,
    pub override_reason: Option<String>,
    pub state: ReplayState,
    /// Why it stopped or what it waits for, or else how its canary went.
    pub note: Option<String>,
    /// What an operator can do with it now.
    pub controls: Vec<Control>,
    /// What going on would skip.
    #[serde(default)]
    pub phase: Option<Wait>,
    #[serde(flatten)]
    pub rollout: Rollout,
    pub started_at: Time,
    /// When the delay or the canary's watch is over.
    pub due_at: Option<Time>,
    pub last_sent_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub cancelled_by: Option<String>,
    /// To send, or to dismiss.
    pub planned: u64,
    /// Confirmed by the destination.
    pub sent: u64,
    /// On their way to the destination, which has not answered yet. A pause does not hold them back.
    #[serde(default)]
    pub in_flight: u64,
    pub failed: u64,
    pub in_doubt: u64,
    pub skipped: u64,
    /// Those of `sent` of which an earlier attempt may have arrived too.
    pub possibly_duplicated: u64,
    pub died_again_same: u64,
    pub died_again_other: u64,
    /// Those of the two above that came back without an error, so that nothing tells whether the cause is the same.
    #[serde(default)]
    pub died_again_unexplained: u64,
    /// Those that their framework shows as completed.
    #[serde(default)]
    pub succeeded: u64,
    /// No proof that they succeeded.
    pub not_seen_again: u64,
    /// When the source was last read whole for returns.
    pub checked_at: Option<Time>,
    /// Tasks may have died again since `checked_at` where they cannot be seen, such as in a queue that was not collected.
    #[serde(default)]
    pub is_check_behind: bool,
    /// Once it has finished.
    #[serde(default)]
    pub left: Leftovers,
    /// Once a replay with `remove_settled` has finished or halted.
    #[serde(default)]
    pub removal: Option<Removal>,
    pub plan: Plan,
}

/// How taking settled messages out of a replay's queues went.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Removal {
    pub removed: u64,
    /// Why some may be left.
    pub incomplete: Option<String>,
}

impl Removal {
    pub fn describe(&self) -> String {
        let done = format!("Took {} out of the queue.", crate::format::plural(self.removed, "settled message"));
        match &self.incomplete {
            Some(why) => format!("{done} Some may be left: {why}"),
            None => done,
        }
    }
}

/// A finished replay's tasks that are dead, and that no other replay or dismissal has taken.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Leftovers {
    pub died_again: u64,
    /// Given up when it was cancelled.
    pub never_sent: u64,
}

impl Leftovers {
    pub fn total(self) -> u64 {
        self.died_again + self.never_sent
    }

    /// Nothing when none is left.
    pub fn describe(self) -> Option<String> {
        let parts = [(self.died_again, "that died again"), (self.never_sent, "never sent")];
        let parts = parts.iter().filter(|(tasks, _)| *tasks > 0);
        let parts: Vec<_> = parts.map(|(tasks, which)| format!("{} {which}", count(*tasks))).collect();
        (!parts.is_empty()).then(|| format!("Still dead: {}.", parts.join(" and ")))
    }
}

impl Replay {
    pub fn settled(&self) -> u64 {
        self.sent + self.failed + self.in_doubt + self.skipped
    }

    /// Asks for a plan of its leftovers, which died between the start of its own range and now.
    pub fn request_for_leftovers(&self, now: Time) -> PreviewRequest {
        let scope = &self.plan.query.scope;
        let range = TimeRange::new(scope.range().from(), now + TimeDelta::minutes(1)).unwrap_or(scope.range());
        PreviewRequest { left_of: Some(self.id), ..Query::new(scope.over(range), Filter::default()).into() }
    }

    /// What is known of the tasks that were sent and have not shown up dead. Nothing before the first look.
    pub fn describe_unseen(&self) -> Option<String> {
        match (self.is_check_behind, self.checked_at) {
            (false, checked_at) => checked_at.map(|_| "not seen again".to_owned()),
            (true, Some(at)) => Some(format!("not checked since {} UTC", at.format("%F %T"))),
            (true, None) => Some("not checked since they were sent".to_owned()),
        }
    }

    /// The counts that are not zero, in words.
    pub fn describe_counts(&self) -> String {
        if self.action == Action::Dismiss {
            return crate::format::plural(self.planned - self.skipped, "task");
        }
        let mut others = vec![
            (self.possibly_duplicated, "of them possibly twice"),
            (self.in_flight, "in flight"),
            (self.failed, "failed"),
            (self.in_doubt, "in doubt"),
            (self.skipped, "skipped"),
            (self.succeeded, "succeeded"),
        ];
        if self.died_again_unexplained > 0 {
            others.push((self.died_again_same + self.died_again_other, "died again"));
        } else {
            others.push((self.died_again_same, "died again with the same error"));
            others.push((self.died_again_other, "died again with another error"));
        }
        let unseen = self.describe_unseen();
        others.extend(unseen.as_deref().map(|unseen| (self.not_seen_again, unseen)));
        let others = others.iter().filter(|(tasks, _)| *tasks > 0);
        let others: String = others.map(|(tasks, what)| format!(", {} {what}", count(*tasks))).collect();
        format!("{} of {} sent{others}", count(self.sent), count(self.planned))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum ReplayState {
    Scheduled,
    Canary,
    Watching,
    Running,
    Paused,
    /// Stopped by its canary or its circuit breaker. It holds no tasks, and can be resumed.
    Halted,
    /// Unfinished, and its runner is gone.
    Interrupted,
    Done,
    Cancelled,
    Dismissed,
    /// A dismissal that was taken back.
    Restored,
}

impl ReplayState {
    /// Whether it goes on without anyone's help.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Scheduled | Self::Canary | Self::Watching | Self::Running)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Scheduled => "Scheduled",
            Self::Canary => "Sending the canary",
            Self::Watching => "Watching the canary",
            Self::Running => "Running",
            Self::Paused => "Paused",
            Self::Halted => "Halted",
            Self::Interrupted => "Interrupted",
            Self::Done => "Finished",
            Self::Cancelled => "Cancelled",
            Self::Dismissed => "Dismissed",
            Self::Restored => "Restored",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum Control {
    Pause,
    Resume,
    /// Skips the rest of the delay, or the canary.
    GoOn,
    /// Sends the tasks that failed, are in doubt or were held back, with their first keys.
    Retry,
    Cancel,
    /// Takes a dismissal back.
    Restore,
}

impl Control {
    pub const ALL: [Self; 6] = [Self::Pause, Self::Resume, Self::GoOn, Self::Retry, Self::Cancel, Self::Restore];

    /// The last part of its route, and its flag.
    pub fn key(self) -> &'static str {
        match self {
            Self::Pause => "pause",
            Self::Resume => "resume",
            Self::GoOn => "go-on",
            Self::Retry => "retry",
            Self::Cancel => "cancel",
            Self::Restore => "restore",
        }
    }

    pub fn may_send(self) -> bool {
        matches!(self, Self::Resume | Self::GoOn | Self::Retry)
    }
}

/// A phase that holds a replay back, and that an operator can skip.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Wait {
    Delay,
    Canary,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct GoOnRequest {
    /// It is refused if the replay has left this phase, so that a second click skips nothing more.
    pub phase: Option<Wait>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RateRequest {
    /// Tasks per second.
    pub rate: NonZeroU32,
}

/// Which entries of the history to list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct HistoryFilter {
    /// Part of the name, in any case.
    pub actor: Option<String>,
    pub environment: Option<String>,
    pub cell: Option<String>,
    pub event_prefix: Option<String>,
    /// Part of the reason in any case, or a replay's id.
    pub text: Option<String>,
    /// Started at or after this.
    pub from: Option<Time>,
    /// Started before this.
    pub to: Option<Time>,
    /// The last entry of the page before.
    pub before: Option<ReplayId>,
    /// 100 by default, and 1,000 at most.
    pub limit: Option<u32>,
}

/// A replay's place on the histogram.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ReplayMark {
    pub id: ReplayId,
    pub at: Time,
    pub sent: u64,
}
