//! Counts by pattern, which make both the pattern table and the stacked histogram.

use std::{cmp::Reverse, ops::Range, sync::Arc};

use dlqx_model::{
    Bucket, Class, Pattern, Remainder, SPARK_BARS, Series,
    time::{Buckets, from_micros},
};
use dlqx_patterns::{ErrorText, PatternKey, Rules, application_frame, template};
use foldhash::HashMap;

use super::names::{NAMELESS, Names, NumberSet};
use crate::{
    Group,
    columns::Column,
    scan::{
        errors::Stack,
        segment::{Row, Segment},
    },
};

const TABLE_ROWS: usize = 200;
const SERIES: usize = 4;

#[derive(Clone)]
pub struct Patterns {
    buckets: Buckets,
    positions: HashMap<PatternKey, usize>,
    all: Vec<Stats>,
}

#[derive(Clone)]
struct Stats {
    key: PatternKey,
    /// Buckets and counts over the whole range, whatever time is selected. A bucket may repeat.
    runs: Vec<(u32, u32)>,
    count: u64,
    first_seen: i64,
    workspaces: NumberSet,
    events: HashMap<u32, u64>,
    example: Example,
}

/// The task that a pattern is described by: its latest match.
#[derive(Clone)]
struct Example {
    /// Whether it matches, its time and its digest. The greatest wins, whatever order objects arrive in.
    rank: (bool, i64, u64),
    error_type: Arc<str>,
    message: String,
    stack: Arc<Stack>,
}

/// Adds one segment's rows.
pub struct Adder<'a> {
    patterns: &'a mut Patterns,
    segment: &'a Segment,
    /// The position and the segment's workspace of each match.
    workspaces: Vec<(u32, u32)>,
    /// By kind.
    positions: Vec<Option<usize>>,
    /// The last one that was needed, and its times.
    bucket: (u32, Range<i64>),
}

impl Adder<'_> {
    /// `matches` is false for a row that only the time selection leaves out.
    #[inline]
    pub fn add(&mut self, row: &Row, group: Option<&Group>, matches: bool, is_charted: bool) {
        let segment = self.segment;
        let patterns = &mut *self.patterns;
        let rank = (matches, row.dead_at, row.digest);
        let example = || Example {
            rank,
            error_type: segment.name(row, Column::ERROR_TYPE).clone(),
            message: segment.message(row).to_owned(),
            stack: segment.stack(row).clone(),
        };
        let position = *self.positions[row.kind as usize]
            .get_or_insert_with(|| patterns.position(segment.kind(row).pattern, example));
        let buckets = patterns.buckets;
        let stats = &mut patterns.all[position];
        let own_time = [(row.dead_at, 1)];
        let own_workspace = [(row.workspace, 1)];
        let (first, times, workspaces) = match group {
            Some(group) => (group.first, &group.buckets[..], &group.workspaces[..]),
            None => (row.dead_at, &own_time[..], &own_workspace[..]),
        };
        let charted = if is_charted { times } else { &[] };
        for &(time, deaths) in charted {
            // Rows come in the order of time, and a division costs as much as the rest of a row.
            if !self.bucket.1.contains(&time) {
                let index = buckets.index(time);
                self.bucket = (
                    index as u32,
                    buckets.start(index).timestamp_micros()..buckets.start(index + 1).timestamp_micros(),
                );
            }
            let bucket = self.bucket.0;
            match stats.runs.last_mut() {
                Some((last, count)) if *last == bucket => *count += deaths as u32,
                _ => stats.runs.push((bucket, deaths as u32)),
            }
        }
        if rank > stats.example.rank {
            stats.example = example();
        }
        if matches {
            stats.first_seen = stats.first_seen.min(first);

            for (name, _) in workspaces.iter() {
                self.workspaces.push((position as u32, *name));
            }
        }
    }

    /// Takes how many rows of each kind matched, and the numbers of the segment's names and workspaces.
    pub fn finish(self, by_kind: &[u64], names: &[u32], workspaces: &[u32]) {
        let all = &mut self.patterns.all;
        let kinds = self.segment.kinds.iter().zip(by_kind).zip(self.positions);
        for ((kind, count), position) in kinds.filter(|((_, count), _)| **count > 0) {
            let stats = &mut all[position.expect("a matching row was added")];
            stats.count += count;
            *stats.events.entry(names[kind.names[Column::EVENT.index] as usize]).or_default() += count;
        }
        for (position, workspace) in self.workspaces {
            all[position as usize].workspaces.insert(workspaces[workspace as usize]);
        }
    }
}

impl Patterns {
    pub fn new(buckets: Buckets) -> Self {
        Self { buckets, positions: HashMap::default(), all: Vec::new() }
    }

    pub fn on<'a>(&'a mut self, segment: &'a Segment) -> Adder<'a> {
        Adder {
            patterns: self,
            segment,
            workspaces: Vec::with_capacity(segment.rows.len()),
            positions: vec![None; segment.kinds.len()],
            bucket: (0, 0..0),
        }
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
        (top.iter().map(|stats| self.describe(stats, rules, names)).collect(), remainder)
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
        let rows: Vec<_> = top.iter().map(|stats| self.describe(stats, rules, names)).collect();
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

    fn describe(&self, stats: &Stats, rules: &Rules, names: &Names) -> Pattern {
        let Example { rank: (_, last_seen, _), error_type, message, stack } = &stats.example;
        let error = ErrorText { error_type, message, stack: &stack.with(message) };
        let mut chain = rules.parse(error);
        let explained = rules.explain(error);
        let frame = application_frame(&chain).cloned();
        // Under one wrapper, only the root cause tells two patterns apart.
        let has_no_error = error_type.starts_with(dlqx_model::WITHOUT_ERROR);
        let mut wording = vec![if has_no_error { message.clone() } else { template(&chain[0].message) }];
        if let [_, .., root] = &chain[..] {
            let cause = template(&root.message);
            if cause.is_empty() || !wording[0].contains(&cause) {
                let name = root.error_type.rsplit('.').next().unwrap_or_default();
                wording.push(format!("← {name}: {cause}").trim_end_matches([':', ' ']).to_owned());
            }
        }

        let buckets_per_bar = self.buckets.count().div_ceil(SPARK_BARS);
        let mut spark = vec![0; self.buckets.count().div_ceil(buckets_per_bar)];
        for &(bucket, count) in stats.runs.iter() {
            spark[bucket as usize / buckets_per_bar] += u64::from(count);
        }
        let (mut top_event, other_events) = names.rank(stats.events.clone().into_iter(), 1);
        Pattern {
            id: stats.key.id.to_string(),
            error_type: chain.swap_remove(0).error_type,
            template: wording.join(" ").trim().to_owned(),
            class: stats.key.class,
            class_evidence: explained.class_evidence,
            grouped_by: explained.grouped_by,
            triage: None,
            advice: String::new(),
            frame,
            count: stats.count,
            workspaces: stats.workspaces.iter().filter(|name| *name != NAMELESS).count() as u64,
            events: top_event.len() as u64 + other_events.values,
            top_event: top_event.pop().map(|event| event.value).unwrap_or_default(),
            first_seen: from_micros(stats.first_seen),
            last_seen: from_micros(*last_seen),
            spark,
        }
    }
}
