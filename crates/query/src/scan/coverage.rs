//! What a sweep read, and what it could not.

use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use dlqx_model::{Error, Gaps, Problem, ProblemKind, ScanReport, Time, TimeRange, time::from_micros};
use futures::future::join_all;

use super::{Cell, segment::Segment};
use crate::{
    archive::{Listing, Object, Offsets},
    sql::Findings,
};

const PROBLEMS_KEPT: usize = 100;
/// An object that is written later than this after its last death is a copy or a backfill.
const LATEST_DELIVERY: TimeDelta = TimeDelta::hours(1);

pub(crate) struct Coverage<'a> {
    pub gaps: Gaps,
    pub report: ScanReport,
    /// How late a death may show in these sources.
    pub delivery_lag: TimeDelta,
    range: TimeRange,
    /// A table has none.
    listings: Vec<(&'a Cell, Option<Arc<Listing>>)>,
    closest_death: Option<Time>,
}

impl<'a> Coverage<'a> {
    pub fn new(range: TimeRange, delivery_lag: TimeDelta) -> Self {
        let report = ScanReport { objects: 0, bytes: 0, records: 0, seconds: 0.0, listed_at: Utc::now(), sql: None };
        Self { gaps: Gaps::default(), report, delivery_lag, range, listings: Vec::new(), closest_death: None }
    }

    pub fn add_failure(&mut self, cell: &Cell, error: Error) {
        self.gaps.cells += 1;
        self.gaps.problems.push(problem(ProblemKind::Cell, cell, None, error.message));
    }

    pub fn add_listing(&mut self, cell: &'a Cell, listing: Arc<Listing>) {
        self.report.listed_at = self.report.listed_at.min(listing.made_at);
        self.gaps.objects += listing.problems.len() as u64;
        let unlisted = |(name, cause): &(String, String)| problem(ProblemKind::Object, cell, Some(name), cause.clone());
        self.gaps.problems.extend(listing.problems.iter().map(unlisted));
        self.listings.push((cell, Some(listing)));
    }

    pub fn add_table(&mut self, cell: &'a Cell, findings: &Findings) {
        findings.census.segments().for_each(|(object, segment)| self.add_bad_records(cell, object, segment));
        self.report.listed_at = self.report.listed_at.min(findings.census.made_at);
        self.report.records += findings.census.records;
        self.report.bytes += findings.usage.bytes_scanned;
        self.report.sql.get_or_insert_default().add(findings.usage);
        self.listings.push((cell, None));
    }

    /// The time with data that is closest to the range, for when the range has none.
    pub async fn nearest_data(&self) -> Option<Time> {
        let nearest = |index: usize| async move {
            let (Cell { archive, .. }, listing) = &self.listings[index];
            let listing = match listing {
                Some(listing) => listing.clone(),
                None => Arc::new(archive.list_exactly(self.range).await.ok()?),
            };
            archive.nearest_partition(&listing, self.range).await
        };
        let partitions = (0..self.listings.len()).map(nearest);
        let partitions = join_all(partitions.collect::<Vec<_>>()).await;
        partitions.into_iter().chain([self.closest_death]).flatten().min_by_key(|time| self.range.distance_to(*time))
    }

    pub fn add_object(&mut self, cell: &Cell, object: &Object, segment: Result<&Segment, &Error>) {
        let cause = segment.map_or_else(|error| Some(error.message.clone()), |segment| segment.problem.clone());
        if let Some(cause) = cause {
            self.gaps.objects += 1;
            self.gaps.problems.push(problem(ProblemKind::Object, cell, Some(&object.name), cause));
        }
        if let Ok(segment) = segment {
            self.add_segment(cell, object, segment);
        }
        if self.gaps.problems.len() > 10 * PROBLEMS_KEPT {
            self.trim_problems();
        }
    }

    fn add_segment(&mut self, cell: &Cell, object: &Object, segment: &Segment) {
        self.report.objects += 1;
        self.report.bytes += if cell.reader.offsets == Offsets::InStream { segment.text_bytes } else { object.size };
        self.report.records += segment.rows.len() as u64 + segment.unreadable_records;
        self.add_bad_records(cell, &object.name, segment);

        if let Some(last) = segment.rows.last().filter(|last| self.range.micros().contains(&last.dead_at)) {
            let seen = Some(object.modified - from_micros(last.dead_at)).filter(|lag| *lag <= LATEST_DELIVERY);
            self.delivery_lag = self.delivery_lag.max(cell.archive.delivery_lag(seen.unwrap_or_default()));
        }

        if self.closest_death.is_none_or(|time| !self.range.distance_to(time).is_zero()) {
            let split = segment.rows.partition_point(|row| row.dead_at < self.range.micros().start);
            let either_side =
                segment.rows[split.saturating_sub(1)..].iter().take(2).map(|row| from_micros(row.dead_at));
            self.closest_death = either_side.chain(self.closest_death).min_by_key(|time| self.range.distance_to(*time));
        }
    }

    fn add_bad_records(&mut self, cell: &Cell, object: &str, segment: &Segment) {
        self.gaps.records += segment.unreadable_records;
        self.gaps.problems.extend(segment.bad_records.iter().map(|bad| Problem {
            line: bad.line,
            excerpt: bad.excerpt.clone(),
            ..problem(ProblemKind::Record, cell, Some(object), bad.cause.clone())
        }));
    }

    /// Sorted, so that the same data always names the same problems.
    pub fn trim_problems(&mut self) {
        self.gaps.problems.sort();
        self.gaps.problems.truncate(PROBLEMS_KEPT);
    }
}

fn problem(kind: ProblemKind, cell: &Cell, object: Option<&str>, cause: String) -> Problem {
    let object = object.map(|object| cell.archive.display_name(object));
    Problem { kind, cell: cell.name.to_string(), object, line: None, cause, excerpt: None }
}
