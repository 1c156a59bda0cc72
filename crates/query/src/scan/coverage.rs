//! What a sweep read, and what it could not.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{TimeDelta, Utc};
use dlqx_cell::{
    Cell,
    source::{Listing, Object},
};
use dlqx_model::{
    Error, ErrorKind, Gaps, Problem, ProblemKind, Result, ScanReport, Time, TimeRange, format::plural,
    time::from_micros,
};
use dlqx_records::FieldSet;
use futures::future::join_all;

use super::counting_part::{CountedObject, CountingPart};
use crate::sql::TableAnswer;

const PROBLEMS_KEPT: usize = 100;
const NOTICES_OF_A_CELL: usize = 5;
/// An object that is written later than this after its last death is a copy or a backfill.
const LATEST_DELIVERY: TimeDelta = TimeDelta::hours(1);

pub(crate) struct Coverage<'a> {
    pub gaps: Gaps,
    pub report: ScanReport,
    /// How late a death may show in these sources.
    pub delivery_lag: TimeDelta,
    range: TimeRange,
    /// The cells that were read, each with the range in which all of its deaths were seen.
    seen: Vec<(&'a Cell, TimeRange)>,
    closest_death: Option<Time>,
    /// By cell.
    readings: BTreeMap<&'a str, Reading<'a>>,
}

/// How one cell's mapping has fared.
struct Reading<'a> {
    cell: &'a Cell,
    tasks: u64,
    unreadable: u64,
    matched: FieldSet,
    notices: BTreeSet<String>,
}

impl<'a> Coverage<'a> {
    pub fn new(range: TimeRange, delivery_lag: TimeDelta) -> Self {
        let report = ScanReport::empty(Utc::now());
        let gaps = Gaps::default();
        Self { gaps, report, delivery_lag, range, seen: Vec::new(), closest_death: None, readings: BTreeMap::new() }
    }

    pub fn add_failure(&mut self, cell: &Cell, error: Error) {
        self.gaps.cells += 1;
        self.gaps.problems.push(problem(ProblemKind::Cell, cell, None, error.message));
    }

    pub fn add_uncollected(&mut self, cell: &Cell, uncollected: &Result<u64>) {
        let cause = match uncollected {
            Ok(0) => return,
            Ok(messages) => {
                self.gaps.uncollected += messages;
                format!("Its queue holds {} more than was collected. Collect it.", plural(*messages, "message"))
            }
            Err(error) => format!("Its queue may hold more than was collected. {error}"),
        };
        self.gaps.queues += 1;
        self.gaps.problems.push(problem(ProblemKind::Cell, cell, None, cause));
    }

    pub fn add_stale_statuses(&mut self, cell: &Cell, cause: &str) {
        self.gaps.stale_statuses = true;
        let cause = format!("Its statuses are stale: a task may have been replayed or dismissed since. {cause}");
        self.gaps.problems.push(problem(ProblemKind::Cell, cell, None, cause));
    }

    pub fn add_listing(&mut self, cell: &'a Cell, listing: &Listing) {
        self.report.listed_at = self.report.listed_at.min(listing.made_at);
        self.add_unlisted(cell, listing);
        if !listing.is_whole {
            self.seen.push((cell, self.range.widened(cell.source.filing_margin)));
        }
    }

    pub fn add_unlisted(&mut self, cell: &Cell, listing: &Listing) {
        self.gaps.objects += listing.unlisted.len() as u64;
        for unlisted in &listing.unlisted {
            self.gaps.problems.push(problem(ProblemKind::Object, cell, Some(&unlisted.name), unlisted.cause.clone()));
        }
    }

    /// The table has answered, though its objects cannot be listed from here.
    pub fn add_unknown_storage(&mut self, cell: &Cell, error: &Error) {
        self.gaps
            .notices
            .push(format!("{}: Cannot tell whether objects in Glacier were passed over. {error}", cell.name));
    }

    pub fn add_table(&mut self, cell: &'a Cell, answer: &TableAnswer) {
        for (object, segment) in answer.aggregate.segments() {
            self.add_bad_records(cell, object, segment);
        }
        self.report.listed_at = self.report.listed_at.min(answer.aggregate.made_at);
        self.report.records += answer.aggregate.records;
        self.report.bytes += answer.usage.bytes_scanned;
        self.report.sql.get_or_insert_default().add(answer.usage);
        self.seen.push((cell, self.range));
    }

    /// The time with data that is closest to the range, for when the range has none.
    pub async fn nearest_data(&self) -> Option<Time> {
        let searches: Vec<_> = self.seen.iter().map(|(cell, seen)| cell.source.store.nearest_outside(*seen)).collect();
        let partitions = join_all(searches).await;
        partitions.into_iter().chain([self.closest_death]).flatten().min_by_key(|time| self.range.distance_to(*time))
    }

    pub fn add_object(&mut self, cell: &'a Cell, object: &Object, counted: Result<&CountedObject, &Error>) {
        self.gaps.cold_objects += u64::from(counted.is_err_and(|error| error.kind == ErrorKind::Conflict));
        let cause = counted.map_or_else(|error| Some(error.message.clone()), |counted| counted.problem.clone());
        if let Some(cause) = cause {
            self.gaps.objects += 1;
            self.gaps.problems.push(problem(ProblemKind::Object, cell, Some(&object.name), cause));
        }
        if let Ok(counted) = counted {
            self.report.objects += 1;
            self.report.bytes += if object.is_size_guessed { counted.text_bytes } else { object.size };
            counted.pieces.iter().for_each(|piece| self.add_piece(cell, object, piece));
            self.add_lag(cell, object, counted);
        }
        if self.gaps.problems.len() > 10 * PROBLEMS_KEPT {
            self.trim_problems();
        }
    }

    fn add_lag(&mut self, cell: &Cell, object: &Object, counted: &CountedObject) {
        let last = counted.pieces.iter().filter_map(|piece| Some(piece.rows.last()?.dead_at)).max();
        if let Some(last) = last.filter(|last| self.range.micros().contains(last)) {
            let lag = object.modified - from_micros(last);
            if lag <= LATEST_DELIVERY {
                self.delivery_lag = self.delivery_lag.max(cell.source.knowledge.delivery_lag.having_seen(lag));
            }
        }
    }

    fn add_piece(&mut self, cell: &'a Cell, object: &Object, segment: &CountingPart) {
        let blank =
            || Reading { cell, tasks: 0, unreadable: 0, matched: FieldSet::default(), notices: BTreeSet::new() };
        let reading = self.readings.entry(&cell.name).or_insert_with(blank);
        reading.tasks += segment.rows.len() as u64;
        reading.unreadable += segment.unreadable_records;
        reading.matched.extend(segment.matched);
        reading.notices.extend(segment.notices.iter().cloned());
        self.report.records += segment.rows.len() as u64 + segment.unreadable_records;
        self.add_bad_records(cell, &object.name, segment);

        if self.closest_death.is_none_or(|time| !self.range.distance_to(time).is_zero()) {
            let split = segment.rows.partition_point(|row| row.dead_at < self.range.micros().start);
            let either_side =
                segment.rows[split.saturating_sub(1)..].iter().take(2).map(|row| from_micros(row.dead_at));
            self.closest_death = either_side.chain(self.closest_death).min_by_key(|time| self.range.distance_to(*time));
        }
    }

    fn add_bad_records(&mut self, cell: &Cell, object: &str, segment: &CountingPart) {
        self.gaps.records += segment.unreadable_records;
        self.gaps.problems.extend(segment.bad_records.iter().map(|bad| Problem {
            line: bad.line,
            excerpt: bad.excerpt.clone(),
            ..problem(ProblemKind::Record, cell, Some(object), bad.cause.clone())
        }));
    }

    pub fn finish(&mut self) {
        self.trim_problems();
        for Reading { cell, tasks, unreadable, matched, notices } in std::mem::take(&mut self.readings).into_values() {
            let unmatched = cell.source.mapping.unmatched(tasks, unreadable, matched);
            let all = unmatched.into_iter().chain(notices.into_iter().take(NOTICES_OF_A_CELL));
            self.gaps.notices.extend(all.map(|notice| format!("{}: {notice}.", cell.name)));
        }
    }

    /// Sorted, so that the same data always names the same problems.
    fn trim_problems(&mut self) {
        self.gaps.problems.sort();
        self.gaps.problems.truncate(PROBLEMS_KEPT);
    }
}

fn problem(kind: ProblemKind, cell: &Cell, object: Option<&str>, cause: String) -> Problem {
    let object = object.map(|object| cell.source.display_name(object));
    Problem { kind, cell: cell.name.to_string(), object, line: None, cause, excerpt: None }
}
