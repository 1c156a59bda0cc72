//! Sorts a source's new deaths into those that may be returns and those that show no sign of it.

use std::sync::Arc;

use dlqx_model::Time;
use dlqx_query::{BloomFilter, Death, Gather, Granularity, Group};
use xxhash_rust::xxh3::xxh3_64;

/// A death that bears neither the id of a task that was sent nor that of a replay.
#[derive(Clone)]
pub(crate) struct Stranger {
    /// Tells it from other deaths.
    pub hash: u64,
    pub dead_at: Time,
    pub fingerprint: u64,
    pub has_id: bool,
    /// More than one where a SQL engine has summed some up.
    pub count: u64,
}

#[derive(Clone)]
pub(super) struct Suspects {
    sent: Arc<BloomFilter>,
    /// Without it, no strangers are kept.
    strangers_since: Option<Time>,
    pub deaths: Vec<Death>,
    pub strangers: Vec<Stranger>,
}

impl Suspects {
    pub fn new(sent: Arc<BloomFilter>, strangers_since: Option<Time>) -> Self {
        Self { sent, strangers_since, deaths: Vec::new(), strangers: Vec::new() }
    }

    pub fn add_stranger(&mut self, death: &Death, count: u64) {
        if self.strangers_since.is_some_and(|since| death.dead_at >= since) {
            self.strangers.push(Stranger {
                hash: xxh3_64(death.key().as_bytes()),
                dead_at: death.dead_at,
                fingerprint: death.fingerprint,
                has_id: !death.has_made_up_id(),
                count,
            });
        }
    }
}

impl Gather for Suspects {
    fn add(&mut self, death: Death) {
        if death.origin.replay.is_some() || self.sent.may_hold(&death.id) {
            self.deaths.push(death);
        } else {
            self.add_stranger(&death, 1);
        }
    }

    fn granularity(&self) -> Granularity {
        Granularity::GroupsOutside(self.sent.clone())
    }

    fn add_group(&mut self, latest: Death, group: &Group) {
        self.add_stranger(&latest, group.count);
    }

    fn merge(&mut self, other: Self) {
        self.deaths.extend(other.deaths);
        self.strangers.extend(other.strangers);
    }
}
