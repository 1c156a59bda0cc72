//! Counts by pattern, which make both the pattern table and the stacked histogram.

use std::{cmp::Reverse, sync::Arc};

use dlqx_model::{Bucket, Class, Pattern, Remainder, Series, time::Buckets};
use dlqx_patterns::{Formers, PatternKey, Placement, Rules};
use foldhash::{HashMap, HashSet};

use super::{
    names::{Names, NumberSet},
    pattern_row::mark_lookalikes,
    tallies::{Tallies, Tally},
};
use crate::{
    columns::Column,
    scan::{
        counting_part::Row,
        errors::Stack,
        part::{Part, Role},
    },
};

pub const TABLE_ROWS: usize = 200;
const SERIES: usize = 4;

#[derive(Clone)]
pub struct Patterns {
    buckets: Buckets,
    positions: HashMap<PatternKey, usize>,
    all: Vec<Stats>,
}

#[derive(Clone)]
pub(super) struct Stats {
    pub key: PatternKey,
    /// Buckets and counts over the whole range, whatever time is selected. A bucket may repeat.
    pub runs: Vec<(u32, u32)>,
    pub count: u64,
    pub first_seen: i64,
    pub workspaces: NumberSet,
    pub events: HashMap<u32, u64>,
    pub formers: HashSet<Formers>,
    pub example: Example,
}

/// The task that a pattern is described by: its latest match.
#[derive(Clone)]
pub(super) struct Example {
    /// Whether it matches, its time and its digest. The greatest wins, whatever order objects arrive in.
    pub rank: (bool, i64, u64),
    pub error_type: Arc<str>,
    pub message: String,
    pub stack: Arc<Stack>,
    pub placement: Placement,
}

/// Adds one segment's rows.
pub struct Adder<'a> {
    patterns: &'a mut Patterns,
    part: &'a Part,
    tallies: Tallies<'a>,
    /// By signature.
    positions: Vec<Option<usize>>,
}

impl<'a> Adder<'a> {
    /// The rows come oldest first. `matches` is false for those that only the time selection leaves out.
    pub fn add(&mut self, mut rows: &[&'a Row], matches: bool) {
        let buckets = self.patterns.buckets;
        while let Some(last) = rows.last() {
            let bucket = buckets.index(last.dead_at);
            let start = buckets.start(bucket).timestamp_micros();
            let (earlier, in_bucket) = rows.split_at(rows.partition_point(|row| row.dead_at < start));
            for tally in self.tallies.of(in_bucket) {
                self.add_tally(tally, bucket, matches);
            }
            rows = earlier;
        }
    }

    fn add_tally(&mut self, tally: Tally, bucket: usize, matches: bool) {
        let Self { patterns, part, positions, .. } = self;
        let segment = &*part.segment;
        let row = tally.latest;
        let kind = segment.kind(row);
        let rank = (matches, row.dead_at, row.digest);
        let example = || Example {
            rank,
            error_type: segment.name(row, Column::ERROR_TYPE).clone(),
            message: segment.error(row).0.to_owned(),
            stack: segment.error(row).1.clone(),
            placement: part.placement(kind).clone(),
        };
        let position = *positions[kind.signature as usize].get_or_insert_with(|| {
            let placement = part.placement(kind);
            let position = patterns.position(placement.key, example);
            patterns.all[position].formers.insert(placement.formers.clone());
            position
        });
        let stats = &mut patterns.all[position];
        match tally.group {
            // The backdrop has charted them.
            _ if part.role == Role::Selected => {}
            Some(group) => {
                for &(time, deaths) in &group.buckets {
                    stats.chart(patterns.buckets.index(time), deaths as u32);
                }
            }
            None => stats.chart(bucket, tally.rows),
        }
        if rank > stats.example.rank {
            stats.example = example();
        }
        if matches {
            stats.first_seen = stats.first_seen.min(tally.first_death);
        }
    }

    /// Takes the rows that match, how many tasks of each kind that is, and the numbers of the segment's names and workspaces.
    pub fn finish(self, matching: &[&Row], by_kind: &[u64], names: &[u32], workspaces: &[u32]) {
        let segment = &*self.part.segment;
        let all = &mut self.patterns.all;
        let position = |signature: usize| self.positions[signature].expect("a matching row was added");
        for (kind, count) in segment.kinds.iter().zip(by_kind).filter(|(_, count)| **count > 0) {
            let stats = &mut all[position(kind.signature as usize)];
            stats.count += count;
            *stats.events.entry(names[kind.names[Column::EVENT.index] as usize]).or_default() += count;
        }
        for row in matching {
            let stats = &mut all[position(self.tallies.signature(row))];
            segment.for_each_workspace(row, |workspace, _| stats.workspaces.insert(workspaces[workspace]));
        }
    }
}

impl Stats {
    fn chart(&mut self, bucket: usize, deaths: u32) {
        match self.runs.last_mut() {
            Some((last, count)) if *last as usize == bucket => *count += deaths,
            _ => self.runs.push((bucket as u32, deaths)),
        }
    }
}

impl Patterns {
    pub fn new(buckets: Buckets) -> Self {
        Self { buckets, positions: HashMap::default(), all: Vec::new() }
    }

    pub fn on<'a>(&'a mut self, part: &'a Part) -> Adder<'a> {
        let segment = &*part.segment;
        Adder { patterns: self, part, tallies: Tallies::new(segment), positions: vec![None; segment.signatures.len()] }
    }

    fn position(&mut self, key: PatternKey, example: impl FnOnce() -> Example) -> usize {
        *self.positions.entry(key).or_insert_with(|| {
            self.all.push(Stats {
                key,
                runs: Vec::new(),
                count: 0,
                first_seen: i64::MAX,
                workspaces: NumberSet::default(),
                events: HashMap::default(),
                formers: HashSet::default(),
                example: example(),
            });
            self.all.len() - 1
        })
    }

    /// `numbers` are ours for the other's names.
    pub fn merge(&mut self, other: Self, numbers: &[u32]) {
        for more in other.all {
            let position = self.position(more.key, || more.example.clone());
            let stats = &mut self.all[position];
            stats.runs.extend(more.runs);
            stats.formers.extend(more.formers);
            stats.count += more.count;
            stats.first_seen = stats.first_seen.min(more.first_seen);
            for name in more.workspaces.iter() {
                stats.workspaces.insert(numbers[name as usize]);
            }
            for (name, count) in more.events {
                *stats.events.entry(numbers[name as usize]).or_default() += count;
            }
            if more.example.rank > stats.example.rank {
                stats.example = more.example;
            }
        }
    }

    pub fn count_of(&self, class: Class) -> u64 {
        self.all.iter().filter(|stats| stats.key.class == class).map(|stats| stats.count).sum()
    }

    pub fn table(
        &self,
        rules: &Rules,
        names: &Names,
        set_aside: &std::collections::HashSet<String>,
    ) -> (Vec<Pattern>, Remainder) {
        let mut ranked = self.ranked_by(|stats| stats.count);
        ranked.retain(|stats| set_aside.is_empty() || !set_aside.contains(&stats.key.id.to_string()));
        let (top, rest) = ranked.split_at(ranked.len().min(TABLE_ROWS));
        let remainder = Remainder { values: rest.len() as u64, count: rest.iter().map(|stats| stats.count).sum() };
        let mut rows = Vec::from_iter(top.iter().map(|stats| stats.describe(self.buckets, rules, names)));
        mark_lookalikes(&mut rows);
        (rows, remainder)
    }

    pub fn histogram(&self, rules: &Rules, names: &Names) -> (Vec<Series>, Vec<Bucket>) {
        // Ranked over the whole range, so that brushing does not change the colours.
        let ranked = self.ranked_by(|stats| stats.runs.iter().map(|run| u64::from(run.1)).sum());
        let top = &ranked[..ranked.len().min(SERIES)];
        let blank = |index| Bucket {
            start: self.buckets.start(index),
            end: self.buckets.start(index + 1),
            count: 0,
            by_series: vec![0; top.len()],
        };
        let mut buckets: Vec<_> = (0..self.buckets.count()).map(blank).collect();
        for (position, stats) in ranked.iter().enumerate() {
            for &(index, count) in &stats.runs {
                let bucket = &mut buckets[index as usize];
                bucket.count += u64::from(count);
                if let Some(series) = bucket.by_series.get_mut(position) {
                    *series += u64::from(count);
                }
            }
        }
        let rows: Vec<_> = top.iter().map(|stats| stats.describe(self.buckets, rules, names)).collect();
        let series = rows.iter().map(|row| {
            let is_ambiguous = rows.iter().any(|other| other.id != row.id && other.label() == row.label());
            let label = if is_ambiguous {
                format!("{} ({})", row.label(), row.frame.as_ref().map_or(&row.template, |frame| &frame.function))
            } else {
                row.label().to_owned()
            };
            Series { label, pattern: row.id.clone(), class: row.class }
        });
        (series.collect(), buckets)
    }

    fn ranked_by(&self, size: impl Fn(&Stats) -> u64) -> Vec<&Stats> {
        let mut ranked: Vec<_> = self.all.iter().filter(|stats| size(stats) > 0).collect();
        ranked.sort_by_cached_key(|stats| (Reverse(size(stats)), stats.key.id));
        ranked
    }
}
