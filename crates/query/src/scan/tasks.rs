//! The deaths that match a query: a page of them, newest first, or gathered into a caller's own answer.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BinaryHeap},
    sync::Arc,
};

use chrono::TimeDelta;
use dlqx_model::{Cursor, Gaps, Query, Result, TaskField, TimeRange, time::from_micros};

use super::{Fold, Progress, filter::Steps, part::Part};
use crate::{BloomFilter, Death, Engine, Group, sql::Need};

/// Takes in deaths in any order. Each thread fills a clone of the blank one, and the clones are merged.
pub trait Gather: Clone + Send + Sync + 'static {
    fn add(&mut self, death: Death);
    fn merge(&mut self, other: Self);

    fn granularity(&self) -> Granularity {
        Granularity::Each
    }

    /// `latest` is one of the group.
    fn add_group(&mut self, latest: Death, _group: &Group) {
        self.add(latest);
    }
}

/// How much a SQL engine may sum up. Unless it is `Each`, a locator names only its cell.
pub enum Granularity {
    Each,
    /// In buckets of so many seconds. Only what a summary counts is known of a death, and no status.
    Groups(i64),
    /// The tasks that may have a status come one by one.
    GroupsOfOpenTasks,
    /// The tasks that may be in the Bloom filter, or that name a replay, come one by one. No status is known.
    GroupsOutside(Arc<BloomFilter>),
}

/// A death, and its value in each column that was asked for.
type Listing = (Death, Vec<Option<String>>);

/// What was found comes only together with what was missed.
pub struct Gathered<G> {
    found: G,
    gaps: Gaps,
    /// How late a death may show in the sources.
    pub delivery_lag: TimeDelta,
}

impl<G> Gathered<G> {
    pub fn into_parts(self) -> (G, Gaps) {
        (self.found, self.gaps)
    }
}

impl Engine {
    /// Up to `limit` deaths that come after the cursor, each with the JSON of its `columns`.
    pub async fn page(
        &self,
        query: &Query,
        after: Option<Cursor>,
        limit: usize,
        columns: &[TaskField],
        progress: &Progress,
    ) -> Result<(Vec<Listing>, Gaps)> {
        let steps = Arc::new(Steps::new(&query.filter)?);
        let until = after.as_ref().map(|after| after.dead_at.timestamp_micros());
        let need = Need::Newest { until, limit, columns: columns.to_vec() };
        let columns = columns.to_vec();
        let listed = self.list(query, progress).await?;
        let mut range = query.scope.range();
        let up_to_cursor = after
            .as_ref()
            .and_then(|after| TimeRange::new(range.from(), after.dead_at + TimeDelta::microseconds(1)).ok());
        range = up_to_cursor.and_then(|earlier| earlier.overlap(&range)).unwrap_or(range);
        // The counting parts tell where the page ends, so that only its own objects' texts are needed.
        if steps.are_decided_by_counts() && !listed.has_table() {
            let blank = NewestTimes { steps: steps.clone(), range, until, limit, times: BinaryHeap::new() };
            let times = listed.sweep(Need::Counts, blank).await?.fold.times;
            if let Some(Reverse(oldest)) = times.peek().filter(|_| times.len() == limit) {
                range = TimeRange::new(from_micros(*oldest), range.to())?;
            }
        }
        let sweep = listed.sweep(need, Newest { steps, range, after, limit, columns, deaths: BTreeMap::new() }).await?;
        Ok((sweep.fold.deaths.into_values().rev().collect(), sweep.coverage.gaps))
    }

    pub async fn gather<G: Gather>(&self, query: &Query, progress: &Progress, blank: G) -> Result<Gathered<G>> {
        let blank = Matching { steps: Arc::new(Steps::new(&query.filter)?), range: query.scope.range(), found: blank };
        let sweep = self.sweep(query, Need::Deaths(blank.found.granularity()), progress, blank).await?;
        Ok(Gathered { found: sweep.fold.found, gaps: sweep.coverage.gaps, delivery_lag: sweep.coverage.delivery_lag })
    }

    /// As `gather`, with only the errors that have been found already. For a caller that does not go by errors.
    pub async fn gather_without_search<G: Gather>(&self, query: &Query, blank: G) -> Result<(G, Gaps)> {
        let range = query.scope.range();
        let blank = Matching { steps: Arc::new(Steps::new(&query.filter)?), range, found: blank };
        let statuses = self.statuses.since(query.scope.environment(), range.from()).await?;
        let progress = Progress::default();
        let listed = self.list_objects(&statuses, query, &progress).await?;
        let sweep = listed.sweep(Need::Deaths(blank.found.granularity()), blank).await?;
        Ok((sweep.fold.found, sweep.coverage.gaps))
    }
}

#[derive(Clone)]
struct Newest {
    steps: Arc<Steps>,
    range: TimeRange,
    after: Option<Cursor>,
    limit: usize,
    columns: Vec<TaskField>,
    deaths: BTreeMap<Cursor, Listing>,
}

impl Newest {
    fn offer(&mut self, cursor: Cursor, death: Listing) {
        if self.after.as_ref().is_none_or(|after| cursor < *after) {
            self.deaths.insert(cursor, death);
        }
        if self.deaths.len() > self.limit {
            self.deaths.pop_first();
        }
    }

    fn is_full_of_newer_than(&self, micros: i64) -> bool {
        let oldest = self.deaths.first_key_value();
        self.deaths.len() == self.limit && oldest.is_some_and(|(cursor, _)| cursor.dead_at.timestamp_micros() > micros)
    }
}

impl Fold for Newest {
    fn needs_texts(&self, part: &Part) -> bool {
        self.steps.may_match(part, self.range)
    }
    fn visit(&mut self, part: &Part) {
        let steps = self.steps.clone();
        let mut matcher = steps.on(part);
        let rows = part.segment.rows_in(self.range);
        let latest = self.after.as_ref().map_or(i64::MAX, |after| after.dead_at.timestamp_micros());
        for row in rows[..rows.partition_point(|row| row.dead_at <= latest)].iter().rev() {
            if self.is_full_of_newer_than(row.dead_at) {
                break;
            }
            if matcher.matches(row) {
                let death = part.death(row);
                let columns = self.columns.iter().map(|field| part.field(row, field).json().map(Into::into)).collect();
                self.offer(death.cursor(), (death, columns));
            }
        }
    }

    fn merge(&mut self, other: Self) {
        for (cursor, death) in other.deaths {
            self.offer(cursor, death);
        }
    }
}

/// When the newest `limit` tasks before `until` died.
#[derive(Clone)]
struct NewestTimes {
    steps: Arc<Steps>,
    range: TimeRange,
    until: Option<i64>,
    limit: usize,
    times: BinaryHeap<Reverse<i64>>,
}

impl NewestTimes {
    fn offer(&mut self, time: Reverse<i64>) {
        self.times.push(time);
        if self.times.len() > self.limit {
            self.times.pop();
        }
    }
}

impl Fold for NewestTimes {
    fn needs_texts(&self, _: &Part) -> bool {
        false
    }

    fn visit(&mut self, part: &Part) {
        let steps = self.steps.clone();
        let mut matcher = steps.on(part);
        for row in part.segment.rows_in(self.range).iter().rev() {
            if self.times.len() == self.limit && self.times.peek().is_some_and(|oldest| oldest.0 >= row.dead_at) {
                break;
            }
            if self.until.is_none_or(|until| row.dead_at < until) && matcher.matches(row) {
                self.offer(Reverse(row.dead_at));
            }
        }
    }

    fn merge(&mut self, other: Self) {
        other.times.into_iter().for_each(|time| self.offer(time));
    }
}

#[derive(Clone)]
struct Matching<G> {
    steps: Arc<Steps>,
    range: TimeRange,
    found: G,
}

impl<G: Gather> Matching<G> {
    fn only_counts(&self) -> bool {
        matches!(self.found.granularity(), Granularity::Groups(_)) && self.steps.are_decided_by_counts()
    }
}

impl<G: Gather> Fold for Matching<G> {
    fn needs_texts(&self, part: &Part) -> bool {
        !self.only_counts() && self.steps.may_match(part, self.range)
    }

    fn visit(&mut self, part: &Part) {
        let mut matcher = self.steps.on(part);
        for row in part.segment.rows_in(self.range) {
            if !matcher.matches(row) {
                continue;
            }
            match part.segment.group(row) {
                Some(group) => self.found.add_group(part.death(row), group),
                None => self.found.add(part.death(row)),
            }
        }
    }

    fn merge(&mut self, other: Self) {
        self.found.merge(other.found);
    }
}
