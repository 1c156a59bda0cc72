//! What one look at a cell gathers: when each pattern occurred, and how many tasks died when.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use chrono::TimeDelta;
use dlqx_journal::Sighting;
use dlqx_model::{Bucket, Spike, Time, TimeRange, time::Buckets};
use dlqx_query::{Death, Gather, Granularity, Group, PatternKey};

/// Spikes that are closer than this are one incident.
const LULL: TimeDelta = TimeDelta::minutes(15);

#[derive(Clone)]
pub struct Deaths {
    muted: Arc<HashSet<String>>,
    range: TimeRange,
    recent: TimeRange,
    /// Of the deaths that count by when they were first seen: the earliest time that one is filed under.
    pub earliest_filed: Option<Time>,
    patterns: HashMap<PatternKey, Seen>,
    /// By bucket of the recent range, without the muted patterns.
    counts: Vec<u64>,
}

#[derive(Clone, Copy)]
struct Seen {
    first: Time,
    last: Time,
    count: u64,
    is_muted: bool,
}

impl Seen {
    fn add(&mut self, more: Self) {
        self.first = self.first.min(more.first);
        self.last = self.last.max(more.last);
        self.count += more.count;
    }
}

impl Deaths {
    pub fn new(range: TimeRange, recent: TimeDelta, muted: HashSet<String>) -> Self {
        let recent = TimeRange::ending_at(range.to(), recent).unwrap_or(range);
        Self {
            muted: Arc::new(muted),
            range,
            recent,
            earliest_filed: None,
            patterns: HashMap::new(),
            counts: vec![0; Buckets::of(recent).count()],
        }
    }

    /// The largest pattern first.
    pub fn sightings(&self, cell: &str) -> Vec<Sighting> {
        let mut patterns = Vec::from_iter(&self.patterns);
        patterns.sort_by_key(|(key, seen)| (std::cmp::Reverse(seen.count), key.id));
        let sighting = |(key, seen): (&PatternKey, &Seen)| Sighting {
            cell: cell.to_owned(),
            pattern: key.id.to_string(),
            first_seen: seen.first,
            last_seen: seen.last,
        };
        patterns.into_iter().map(sighting).collect()
    }

    /// Those that began after the last known one had ended. `known_until` moves on to the end of them all.
    pub fn new_spikes(&self, known_until: &mut Option<Time>, least: u64) -> Vec<Spike> {
        let buckets = Buckets::of(self.recent);
        let bucket = |(at, &count)| Bucket {
            start: buckets.start(at),
            end: buckets.start(at + 1),
            count,
            by_series: Vec::new(),
        };
        let mut spikes = Spike::find(&Vec::from_iter(self.counts.iter().enumerate().map(bucket)));
        spikes.sort_by_key(|spike| spike.from);
        spikes.retain(|spike| {
            let is_new = known_until.is_none_or(|until| spike.from > until + LULL);
            let counts = spike.count >= least || !is_new;
            *known_until = (*known_until).max(counts.then_some(spike.to));
            is_new && counts
        });
        spikes
    }

    fn note(&mut self, pattern: PatternKey, more: Seen, times: impl Iterator<Item = (Time, u64)>) {
        let blank = || Seen { count: 0, is_muted: self.muted.contains(&pattern.id.to_string()), ..more };
        let seen = self.patterns.entry(pattern).or_insert_with(blank);
        seen.add(more);
        for (time, count) in times.filter(|(time, _)| !seen.is_muted && *time >= self.recent.from()) {
            self.counts[Buckets::of(self.recent).index(time.timestamp_micros())] += count;
        }
    }
}

impl Gather for Deaths {
    fn add(&mut self, death: Death) {
        let at = death.dead_by();
        if !self.range.micros().contains(&at.timestamp_micros()) {
            return;
        }
        if at != death.dead_at {
            self.earliest_filed = self.earliest_filed.into_iter().chain([death.dead_at]).min();
        }
        self.note(death.pattern, Seen { first: at, last: at, count: 1, is_muted: false }, [(at, 1)].into_iter());
    }

    fn granularity(&self) -> Granularity {
        Granularity::Groups(Buckets::of(self.recent).seconds())
    }

    fn add_group(&mut self, latest: Death, group: &Group) {
        let seen = Seen { first: group.first_death(), last: latest.dead_at, count: group.count, is_muted: false };
        self.note(latest.pattern, seen, group.buckets());
    }

    fn merge(&mut self, other: Self) {
        self.earliest_filed = self.earliest_filed.into_iter().chain(other.earliest_filed).min();
        for (count, more) in self.counts.iter_mut().zip(other.counts) {
            *count += more;
        }
        for (key, more) in other.patterns {
            self.patterns.entry(key).and_modify(|seen| seen.add(more)).or_insert(more);
        }
    }
}
