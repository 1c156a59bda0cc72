//! What was done about a cell's tasks, in the form that lets a scan give every death its status.

use std::{hash::BuildHasher, ops::Range};

use chrono::TimeDelta;
use dlqx_model::{ReplayId, Status, Time};
use foldhash::{HashMap, quality::FixedState};

use crate::{Sieve, sieve};

/// For a worker whose clock is behind ours.
pub const CLOCK_SKEW: TimeDelta = TimeDelta::minutes(1);
/// A death this long after a send has nothing to do with it. Some systems use a task id again.
pub const RETURN_HORIZON: TimeDelta = TimeDelta::days(7);

/// Times are in microseconds.
#[derive(Clone, Default)]
pub struct Marks {
    /// A hash of all that was added.
    pub(crate) version: u64,
    /// By the hash of the task's id.
    tasks: HashMap<u64, Mark>,
    replays: HashMap<ReplayId, Range<i64>>,
}

#[derive(Clone, Copy)]
struct Mark {
    /// The latest death that was sent, and when it last was.
    sent: (i64, i64),
    dismissed_death: i64,
}

impl Marks {
    pub fn add_sent(&mut self, replay: ReplayId, task_id: &str, dead_at: Time, sent_at: Time) {
        self.version = FixedState::default().hash_one((self.version, replay, task_id, dead_at, sent_at));
        let mark = self.mark(task_id);
        mark.sent = mark.sent.max((dead_at.timestamp_micros(), sent_at.timestamp_micros()));
        let times = times_of_returns(sent_at.timestamp_micros());
        let known = self.replays.entry(replay).or_insert(times.clone());
        *known = known.start.min(times.start)..known.end.max(times.end);
    }

    pub fn add_dismissed(&mut self, task_id: &str, dead_at: Time) {
        self.version = FixedState::default().hash_one((self.version, task_id, dead_at));
        let mark = self.mark(task_id);
        mark.dismissed_death = mark.dismissed_death.max(dead_at.timestamp_micros());
    }

    fn mark(&mut self, task_id: &str) -> &mut Mark {
        let blank = Mark { sent: (i64::MIN, i64::MIN), dismissed_death: i64::MIN };
        self.tasks.entry(sieve::hash(task_id)).or_insert(blank)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    /// Nothing when every task is open.
    pub(crate) fn sieve(&self) -> Option<Sieve> {
        let mut sieve = (!self.is_empty()).then(Sieve::default)?;
        self.tasks.keys().for_each(|hash| sieve.insert_hash(*hash));
        Some(sieve)
    }

    /// `replay` is the one that the death's record names.
    pub(crate) fn status(&self, task_id: &str, dead_at: i64, replay: Option<ReplayId>) -> Status {
        match self.tasks.get(&sieve::hash(task_id)) {
            Some(mark) if dead_at <= mark.sent.0 => Status::Replayed,
            Some(mark) if dead_at <= mark.dismissed_death => Status::Dismissed,
            Some(mark) if times_of_returns(mark.sent.1).contains(&dead_at) => Status::DiedAgain,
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
