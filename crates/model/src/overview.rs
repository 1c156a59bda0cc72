//! How every cell of an environment stands, side by side.

use std::cmp::Reverse;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use crate::{PlanPattern, Time};

/// The trend's length, and how far back an archive's tasks are counted.
pub const OVERVIEW_HOURS: usize = 24;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct OverviewRequest {
    pub environment: String,
    /// Left out, all that the actor may see.
    pub cells: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Overview {
    /// The worst first.
    pub cells: Vec<CellOverview>,
    /// What discovery could not see, or passed over in doubt.
    pub unseen: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct CellOverview {
    pub name: String,
    /// Its kind and address, without credentials.
    pub label: String,
    /// A queue's messages, a stream's offsets or a framework's dead jobs. Nothing for an archive, or when the broker could not be asked.
    pub depth: Option<u64>,
    /// The time of the oldest open task, or else of the first message, if the broker tells that.
    pub oldest: Option<Time>,
    /// The queues or topics whose tasks die into it, as far as discovery found them.
    pub origins: Vec<String>,
    pub expires_at: Option<Time>,
    /// How long a job framework keeps a dead job, in words.
    #[serde(default)]
    pub retention: Option<String>,
    /// Whether its messages show only once they are collected.
    pub is_queue: bool,
    /// Nothing for a queue that was never collected whole.
    pub read_at: Option<Time>,
    /// The messages that a queue holds beyond those that were collected.
    pub uncollected: u64,
    /// Why a queue is not copied together with the others.
    pub obstacle: Option<String>,
    /// Why its figures are missing or not exact.
    pub problem: Option<String>,
    /// Nothing where they were not counted.
    pub tasks: Option<TaskCounts>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TaskCounts {
    /// Neither replayed nor dismissed.
    pub open: u64,
    pub settled: u64,
    /// Those of `open` that have no error yet.
    pub without_error: u64,
    /// The first death, whatever became of it, or else the start of the longest range that the server allows.
    pub first_death: Option<Time>,
    pub oldest_open: Option<Time>,
    /// Deaths in each of the last 24 hours.
    pub trend: Vec<u64>,
    /// Among the open tasks.
    pub largest_pattern: Option<PlanPattern>,
}

impl CellOverview {
    /// What needs someone: open tasks, and messages that nobody has looked at.
    pub fn waiting(&self) -> u64 {
        self.uncollected + self.tasks.as_ref().map_or(0, |tasks| tasks.open)
    }

    /// Whether reading all that can safely be read includes it.
    pub fn is_worth_reading(&self) -> bool {
        self.is_queue && self.obstacle.is_none() && self.depth > Some(0)
    }

    pub fn expires_soon(&self, now: Time) -> bool {
        self.expires_at.is_some_and(|at| at - now < TimeDelta::days(1))
    }
}

impl Overview {
    /// First what cannot be told, then what is about to be lost, then by what waits.
    pub fn new(mut cells: Vec<CellOverview>, unseen: Vec<String>, now: Time) -> Self {
        cells.sort_by_cached_key(|cell| {
            let is_at_risk = cell.waiting() > 0 && cell.expires_soon(now);
            (Reverse((cell.problem.is_some(), is_at_risk, cell.waiting(), cell.depth)), cell.name.clone())
        });
        Self { cells, unseen }
    }
}
