//! What was done about a cell's tasks, in the form that lets a scan give every death its status.

use std::{hash::BuildHasher, ops::Range, sync::Arc};

use async_trait::async_trait;
use chrono::TimeDelta;
use dlqx_model::{ReplayId, Result, Status, Time};
use foldhash::{HashMap, quality::FixedState};

use crate::{BloomFilter, Corrections, bloom_filter};

/// For a worker whose clock is behind ours.
pub const CLOCK_SKEW: TimeDelta = TimeDelta::minutes(1);
/// A death this long after a send has nothing to do with it. Some systems use a task id again.
pub const RETURN_HORIZON: TimeDelta = TimeDelta::days(7);

/// Tells the engine what was done about tasks. The engine asks before each answer, so no caller has to remember to.
#[async_trait]
pub trait StatusSource: Send + Sync {
    /// The statuses as they are now, of every death from `earliest` on.
    async fn since(&self, environment: &str, earliest: Time) -> Result<Statuses>;

    /// How many of the messages in a cell's queue are known to be in its archive too.
    async fn archived_in_queue(&self, environment: &str, cell: &str) -> Result<u64>;

    /// As they are now, or else as they were last known.
    async fn corrections(&self, _environment: &str) -> Arc<Corrections> {
        Arc::default()
    }

    /// When a replay began, if that can be told.
    async fn start_of(&self, _replay: ReplayId) -> Option<Time> {
        None
    }
}

/// For an engine without a journal.
pub struct AllOpen;

#[async_trait]
impl StatusSource for AllOpen {
    async fn since(&self, _: &str, _: Time) -> Result<Statuses> {
        Ok(Statuses::default())
    }

    async fn archived_in_queue(&self, _: &str, _: &str) -> Result<u64> {
        Ok(0)
    }
}

/// The indexes of an environment's cells. A clone shares them until either is changed.
#[derive(Clone, Default)]
pub struct Statuses {
    by_cell: HashMap<String, Arc<StatusIndex>>,
    /// Why these are only the last that were known.
    pub stale_because: Option<String>,
}

impl Statuses {
    pub fn of_mut(&mut self, cell: &str) -> &mut StatusIndex {
        if !self.by_cell.contains_key(cell) {
            self.by_cell.insert(cell.to_owned(), Arc::default());
        }
        Arc::make_mut(self.by_cell.get_mut(cell).expect("it was just added"))
    }

    pub(crate) fn of(&self, cell: &str) -> Arc<StatusIndex> {
        self.by_cell.get(cell).cloned().unwrap_or_default()
    }
}

/// One cell's sends and dismissals. Times are in microseconds.
#[derive(Clone, Default)]
pub struct StatusIndex {
    /// A hash of all that was added.
    pub(crate) version: u64,
    /// By the hash of the task's id. Clones share it.
    tasks: Arc<HashMap<u64, Handling>>,
    /// What has changed while `tasks` was shared, so that a send during a scan copies only this.
    newer: HashMap<u64, Handling>,
    replays: HashMap<ReplayId, Range<i64>>,
}

#[derive(Clone, Copy)]
struct Handling {
    /// The latest death that was sent, and when it last was.
    sent: (i64, i64),
    dismissed_death: i64,
}

impl StatusIndex {
    pub fn add_sent(&mut self, replay: ReplayId, task_id: &str, dead_at: Time, sent_at: Time) {
        self.version = FixedState::default().hash_one((self.version, replay, task_id, dead_at, sent_at));
        let handling = self.handling(task_id);
        handling.sent = handling.sent.max((dead_at.timestamp_micros(), sent_at.timestamp_micros()));
        let times = times_of_returns(sent_at.timestamp_micros());
        let known = self.replays.entry(replay).or_insert(times.clone());
        *known = known.start.min(times.start)..known.end.max(times.end);
    }

    pub fn add_dismissed(&mut self, task_id: &str, dead_at: Time) {
        self.version = FixedState::default().hash_one((self.version, task_id, dead_at));
        let handling = self.handling(task_id);
        handling.dismissed_death = handling.dismissed_death.max(dead_at.timestamp_micros());
    }

    fn handling(&mut self, task_id: &str) -> &mut Handling {
        let blank = Handling { sent: (i64::MIN, i64::MIN), dismissed_death: i64::MIN };
        let key = bloom_filter::hash(task_id);
        if Arc::get_mut(&mut self.tasks).is_none() {
            return self.newer.entry(key).or_insert(self.tasks.get(&key).copied().unwrap_or(blank));
        }
        let tasks = Arc::make_mut(&mut self.tasks);
        tasks.extend(std::mem::take(&mut self.newer));
        tasks.entry(key).or_insert(blank)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.tasks.is_empty() && self.newer.is_empty()
    }

    /// A filter of the tasks that may have a status, if there are any.
    pub(crate) fn bloom_filter(&self) -> Option<BloomFilter> {
        if self.is_empty() {
            return None;
        }
        let mut bloom_filter = BloomFilter::default();
        for hash in self.tasks.keys().chain(self.newer.keys()) {
            bloom_filter.insert_hash(*hash);
        }
        Some(bloom_filter)
    }

    /// `task_key` is the hash of its id, and `replay` the one that the death's record names.
    pub(crate) fn status(&self, task_key: u64, dead_at: i64, replay: Option<ReplayId>) -> Status {
        match self.newer.get(&task_key).or_else(|| self.tasks.get(&task_key)) {
            Some(handling) if dead_at <= handling.sent.0 => Status::Replayed,
            Some(handling) if dead_at <= handling.dismissed_death => Status::Dismissed,
            Some(handling) if times_of_returns(handling.sent.1).contains(&dead_at) => Status::DiedAgain,
            _ if replay.and_then(|id| self.replays.get(&id)).is_some_and(|times| times.contains(&dead_at)) => {
                Status::DiedAgain
            }
            _ => Status::Open,
        }
    }
}

fn times_of_returns(sent_at: i64) -> Range<i64> {
    let [before, after] = [CLOCK_SKEW, RETURN_HORIZON].map(|length| length.num_seconds() * 1_000_000);
    sent_at.saturating_sub(before)..sent_at.saturating_add(after)
}
