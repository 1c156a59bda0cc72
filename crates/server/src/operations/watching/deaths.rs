//! What one look at a cell gathers: when each pattern occurred, and how many tasks died when.

use std::collections::{HashMap, HashSet};

use chrono::TimeDelta;
use dlqx_journal::Sighting;
use dlqx_model::{Bucket, FormerId, Spike, Time, TimeRange, time::Buckets};
use dlqx_query::{Death, Formers, Gather, Granularity, Group, PatternKey};

/// Spikes that are closer than this are one incident.
const LULL: TimeDelta = TimeDelta::minutes(15);

#[derive(Clone)]
pub struct Deaths {
    range: TimeRange,
    recent: TimeRange,
    /// Of the deaths that count by when they were first seen: the earliest time that one is filed under.
    pub earliest_filed: Option<Time>,
    patterns: HashMap<PatternKey, Seen>,
}

#[derive(Clone)]
struct Seen {
    first: Time,
    last: Time,
    count: u64,
    /// By bucket of the recent range.
    recent: HashMap<usize, u64>,
    formers: HashSet<Formers>,
}

impl Seen {
    fn at(time: Time) -> Self {
        Self { first: time, last: time, count: 0, recent: HashMap::new(), formers: HashSet::new() }
    }

    fn widen(&mut self, first: Time, last: Time, count: u64) {
        self.first = self.first.min(first);
        self.last = self.last.max(last);
        self.count += count;
    }
}

impl Deaths {
    pub fn new(range: TimeRange, recent: TimeDelta) -> Self {
        let recent = TimeRange::ending_at(range.to(), recent).unwrap_or(range);
        Self { range, recent, earliest_filed: None, patterns: HashMap::new() }
    }

    /// Each with its former ids.
    pub fn patterns(&self) -> Vec<(String, Vec<FormerId>)> {
        self.patterns.iter().map(|(key, seen)| (key.id.to_string(), Formers::as_ids(seen.formers.iter()))).collect()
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
    pub fn new_spikes(
        &self,
        is_muted: impl Fn(&str) -> bool,
        known_until: &mut Option<Time>,
        least: u64,
    ) -> Vec<Spike> {
        let buckets = Buckets::of(self.recent);
        let mut counts = vec![0; buckets.count()];
        let audible = self.patterns.iter().filter(|(key, _)| !is_muted(&key.id.to_string()));
        for (bucket, count) in audible.flat_map(|(_, seen)| &seen.recent) {
            counts[*bucket] += count;
        }
        let bucket = |(at, &count)| Bucket {
            start: buckets.start(at),
            end: buckets.start(at + 1),
            count,
            by_series: Vec::new(),
        };
        let mut spikes = Spike::find(&Vec::from_iter(counts.iter().enumerate().map(bucket)));
        spikes.sort_by_key(|spike| spike.from);
        spikes.retain(|spike| {
            let is_new = known_until.is_none_or(|until| spike.from > until + LULL);
            let counts = spike.count >= least || !is_new;
            *known_until = (*known_until).max(counts.then_some(spike.to));
            is_new && counts
        });
        spikes
    }

    /// Notes the times of deaths that are like this one.
    fn note(&mut self, death: Death, at: Time, times: impl Iterator<Item = (Time, u64)>) -> &mut Seen {
        let seen = self.patterns.entry(death.pattern).or_insert_with(|| Seen::at(at));
        seen.formers.insert(death.former_patterns);
        for (time, count) in times.filter(|(time, _)| *time >= self.recent.from()) {
            *seen.recent.entry(Buckets::of(self.recent).index(time.timestamp_micros())).or_default() += count;
        }
        seen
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
        self.note(death, at, [(at, 1)].into_iter()).widen(at, at, 1);
    }

    fn granularity(&self) -> Granularity {
        Granularity::Groups(Buckets::of(self.recent).seconds())
    }

    fn add_group(&mut self, latest: Death, group: &Group) {
        let last = latest.dead_at;
        self.note(latest, last, group.buckets()).widen(group.first_death(), last, group.count);
    }

    fn merge(&mut self, other: Self) {
        self.earliest_filed = self.earliest_filed.into_iter().chain(other.earliest_filed).min();
        for (key, more) in other.patterns {
            let seen = self.patterns.entry(key).or_insert_with(|| Seen::at(more.first));
            seen.widen(more.first, more.last, more.count);
            seen.formers.extend(more.formers);
            for (bucket, count) in more.recent {
                *seen.recent.entry(bucket).or_default() += count;
            }
        }
    }
}
