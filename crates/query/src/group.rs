//! A SQL engine answers with one row for many tasks that no filter step tells apart.

use dlqx_model::{Time, time::from_micros};

/// The tasks that one row stands for, itself included. They share its pattern, event and status.
#[derive(Default)]
pub struct Group {
    pub count: u64,
    pub(crate) first: i64,
    /// The start of each bucket, in microseconds, and how many died in it.
    pub(crate) buckets: Vec<(i64, u64)>,
    /// Indices into the segment's workspaces.
    pub(crate) workspaces: Vec<(u32, u64)>,
    pub(crate) attempts: Vec<(u32, u64)>,
}

impl Group {
    pub fn first_death(&self) -> Time {
        from_micros(self.first)
    }

    pub fn buckets(&self) -> impl Iterator<Item = (Time, u64)> {
        self.buckets.iter().map(|&(start, count)| (from_micros(start), count))
    }

    pub fn with_attempts_from(&self, least: u32) -> u64 {
        self.attempts.iter().filter(|(attempts, _)| *attempts >= least).map(|(_, count)| count).sum()
    }

    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.buckets[..]) + size_of_val(&self.workspaces[..]) + size_of_val(&self.attempts[..])
    }
}

/// What is known of a row that a SQL engine has made up, and that lies in no object.
#[derive(Default)]
pub(crate) struct Representative {
    pub keys: GroupKeys,
    /// `None` when it stands for one task.
    pub group: Option<Group>,
}

/// The hashes by which a later statement finds a group's tasks again.
#[derive(Clone, Copy, Default)]
pub(crate) struct GroupKeys {
    /// Of the error's type and its scrubbed text.
    pub error: i64,
    /// Of the other grouped facets.
    pub facets: i64,
}
