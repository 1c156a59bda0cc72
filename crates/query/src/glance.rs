//! One cell in a few figures, for the overview.

use std::{collections::HashMap, sync::Arc};

use chrono::TimeDelta;
use dlqx_model::{
    Gaps, OVERVIEW_HOURS, PlanPattern, Query, Result, Status, TaskCounts, Time, TimeRange, time::from_micros,
};
use dlqx_patterns::{PatternKey, template};

use crate::{
    Engine, Granularity, Progress,
    columns::Column,
    scan::{Fold, part::Part},
    sql::Need,
};

impl Engine {
    /// Over the query's range, whatever its filter. The trend ends at `now`.
    pub async fn glance(&self, query: &Query, now: Time) -> Result<(TaskCounts, Gaps)> {
        let counts = TaskCounts { trend: vec![0; OVERVIEW_HOURS], ..TaskCounts::default() };
        let blank = Glance { range: query.scope.range(), now, counts, patterns: HashMap::new() };
        let sweep = self.sweep(query, Need::Deaths(Granularity::Each), &Progress::default(), blank).await?;
        let Glance { counts, patterns, .. } = sweep.fold;
        let largest = patterns.into_iter().max_by_key(|(key, example)| (example.count, key.id.to_string()));
        let largest_pattern = largest.map(|(key, Example { error_type, message, count })| {
            let short_type = error_type.rsplit('.').next().unwrap_or_default();
            let label = format!("{short_type} {}", template(&message)).trim().to_owned();
            PlanPattern { id: key.id.to_string(), label, class: key.class, count }
        });
        Ok((TaskCounts { largest_pattern, ..counts }, sweep.coverage.gaps))
    }
}

#[derive(Clone)]
struct Glance {
    range: TimeRange,
    now: Time,
    counts: TaskCounts,
    /// Of the open tasks.
    patterns: HashMap<PatternKey, Example>,
}

#[derive(Clone)]
struct Example {
    error_type: Arc<str>,
    message: String,
    count: u64,
}

impl Fold for Glance {
    fn needs_texts(&self, _: &Part) -> bool {
        false
    }
    fn visit(&mut self, part: &Part) {
        let segment = &*part.segment;
        let counts = &mut self.counts;
        for row in segment.rows_in(self.range) {
            let dead_at = from_micros(row.dead_at);
            counts.first_death = earlier(counts.first_death, Some(dead_at));
            let hours_ago = (self.now - dead_at).max(TimeDelta::zero()).num_hours() as usize;
            if hours_ago < OVERVIEW_HOURS {
                counts.trend[OVERVIEW_HOURS - 1 - hours_ago] += 1;
            }
            if Status::SETTLED.contains(&part.status(row)) {
                counts.settled += 1;
                continue;
            }
            counts.open += 1;
            counts.without_error += u64::from(!segment.kind(row).has_error);
            counts.oldest_open = earlier(counts.oldest_open, Some(dead_at));
            let example = || Example {
                error_type: segment.name(row, Column::ERROR_TYPE).clone(),
                message: segment.error(row).0.to_owned(),
                count: 0,
            };
            self.patterns.entry(part.pattern(row)).or_insert_with(example).count += 1;
        }
    }

    fn merge(&mut self, other: Self) {
        let counts = &mut self.counts;
        counts.open += other.counts.open;
        counts.settled += other.counts.settled;
        counts.without_error += other.counts.without_error;
        counts.first_death = earlier(counts.first_death, other.counts.first_death);
        counts.oldest_open = earlier(counts.oldest_open, other.counts.oldest_open);
        for (deaths, more) in counts.trend.iter_mut().zip(other.counts.trend) {
            *deaths += more;
        }
        for (key, example) in other.patterns {
            self.patterns.entry(key).and_modify(|known| known.count += example.count).or_insert(example);
        }
    }
}

fn earlier(first: Option<Time>, second: Option<Time>) -> Option<Time> {
    first.into_iter().chain(second).min()
}
