//! One pass over every object of a scope. Segments are folded as they arrive, so a range may exceed the cache.

use std::{
    sync::{Arc, Mutex, atomic::Ordering::Relaxed},
    time::Instant,
};

use chrono::{TimeDelta, Utc};
use dlqx_model::{Error, Gaps, Problem, ProblemKind, Query, Result, ScanReport, Time, TimeRange, time::from_micros};
use futures::{StreamExt, future::join_all, stream};

use super::{
    Cell, Engine, Progress, on_cpu,
    segment::{Part, Segment},
};
use crate::archive::{Listing, Object};

const CONCURRENT_OBJECTS: usize = 64;
const PROBLEMS_KEPT: usize = 100;
/// An object that is written later than this after its last death is a copy or a backfill.
const LATEST_DELIVERY: TimeDelta = TimeDelta::hours(1);

/// An answer in the making. Each thread fills a clone of the blank one, and the clones are merged.
pub(crate) trait Fold: Clone + Send + Sync + 'static {
    fn visit(&mut self, part: &Part);
    fn merge(&mut self, other: Self);
}

pub(crate) struct Sweep<'a, F> {
    pub fold: F,
    pub coverage: Coverage<'a>,
}

/// What a sweep read, and what it could not.
pub(crate) struct Coverage<'a> {
    pub gaps: Gaps,
    pub report: ScanReport,
    /// How late a death may show in these sources.
    pub delivery_lag: TimeDelta,
    range: TimeRange,
    listings: Vec<(&'a Cell, Arc<Listing>)>,
    closest_death: Option<Time>,
}

impl Engine {
    /// Fails only if no cell can be listed.
    pub(crate) async fn sweep<F: Fold>(&self, query: &Query, progress: &Progress, blank: F) -> Result<Sweep<'_, F>> {
        let started = Instant::now();
        let mut coverage = self.list_cells(query, progress).await?;
        let (blank, folds) = (Arc::new(blank), Arc::new(Mutex::new(Vec::new())));

        let visit = |cell, object| self.visit(cell, object, blank.clone(), folds.clone());
        let listings = coverage.listings.clone();
        let visits: Vec<_> = listings
            .iter()
            .flat_map(|(cell, listing)| listing.objects.iter().map(move |object| (*cell, object)))
            .collect();
        let mut visits = stream::iter(0..visits.len())
            .map(|index| visit(visits[index].0, visits[index].1))
            .buffer_unordered(CONCURRENT_OBJECTS);
        while let Some((cell, object, segment)) = visits.next().await {
            coverage.add_object(cell, object, segment.as_deref());
            progress.objects_done.fetch_add(1, Relaxed);
        }

        let (blank, folds) = (blank.clone(), std::mem::take(&mut *folds.lock().expect("never locked across a fold")));
        let merge = |mut all: F, other| {
            all.merge(other);
            all
        };
        let fold = on_cpu(move || folds.into_iter().reduce(merge).unwrap_or_else(|| F::clone(&blank))).await;
        coverage.trim_problems();
        coverage.report.seconds = started.elapsed().as_secs_f64();
        Ok(Sweep { fold, coverage })
    }

    async fn visit<'a, F: Fold>(
        &self,
        cell: &'a Cell,
        object: &'a Object,
        blank: Arc<F>,
        folds: Arc<Mutex<Vec<F>>>,
    ) -> (&'a Cell, &'a Object, Result<Arc<Segment>>) {
        // Boxed, so that the objects that wait their turn hold no large future.
        let segment = Box::pin(self.objects.segment(cell, object)).await;
        if let Ok(segment) = &segment {
            let part = cell.part(object, segment.clone());
            on_cpu(move || {
                let idle = || folds.lock().expect("never locked across a fold");
                let taken = idle().pop();
                let mut fold = taken.unwrap_or_else(|| F::clone(&blank));
                fold.visit(&part);
                idle().push(fold);
            })
            .await;
        }
        (cell, object, segment)
    }

    async fn list_cells(&self, query: &Query, progress: &Progress) -> Result<Coverage<'_>> {
        let scope = &query.scope;
        let cells: Vec<_> =
            scope.cells().iter().map(|name| self.cell(scope.environment(), name)).collect::<Result<_>>()?;
        let report = ScanReport { objects: 0, bytes: 0, records: 0, seconds: 0.0, listed_at: Utc::now() };
        let delivery_lag = self.delivery_lag(scope.environment(), scope.cells());
        let mut coverage = Coverage {
            gaps: Gaps::default(),
            report,
            delivery_lag,
            range: scope.range(),
            listings: Vec::new(),
            closest_death: None,
        };
        let listings = join_all(cells.iter().map(|cell| self.listing(cell, query, progress))).await;
        for (cell, listing) in cells.into_iter().zip(listings) {
            match listing {
                Ok(listing) => {
                    coverage.report.listed_at = coverage.report.listed_at.min(listing.made_at);
                    coverage.gaps.objects += listing.problems.len() as u64;
                    let unlisted = listing
                        .problems
                        .iter()
                        .map(|(name, cause)| problem(ProblemKind::Object, cell, Some(name), cause.clone()));
                    coverage.gaps.problems.extend(unlisted);
                    coverage.listings.push((cell, listing));
                }
                Err(error) => {
                    coverage.gaps.cells += 1;
                    coverage.gaps.problems.push(problem(ProblemKind::Cell, cell, None, error.message));
                }
            }
        }
        if coverage.listings.is_empty() {
            let causes: Vec<_> = coverage.gaps.problems.iter().map(|problem| problem.cause.as_str()).collect();
            return Err(Error::unavailable(causes.join("\n")));
        }
        Ok(coverage)
    }

    async fn listing(&self, cell: &Cell, query: &Query, progress: &Progress) -> Result<Arc<Listing>> {
        let key = (cell.number, query.scope.range());
        let is_recent = |listing: &Arc<Listing>| query.listed_since.is_some_and(|since| listing.made_at >= since);
        let listing = match self.listings.get(&key).filter(is_recent) {
            Some(listing) => listing,
            None => {
                let listing = Arc::new(cell.archive.list(key.1).await?);
                self.listings.insert(key, listing.clone());
                listing
            }
        };
        progress.objects.fetch_add(listing.objects.len() as u64, Relaxed);
        Ok(listing)
    }
}

impl Coverage<'_> {
    /// The time with data that is closest to the range, for when the range has none.
    pub async fn nearest_data(&self) -> Option<Time> {
        let partitions =
            self.listings.iter().map(|(cell, listing)| cell.archive.nearest_partition(listing, self.range));
        let partitions = join_all(partitions.collect::<Vec<_>>()).await;
        partitions.into_iter().chain([self.closest_death]).flatten().min_by_key(|time| self.range.distance_to(*time))
    }

    fn add_object(&mut self, cell: &Cell, object: &Object, segment: Result<&Segment, &Error>) {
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
        self.report.bytes += if cell.archive.is_stream() { segment.text_bytes } else { object.size };
        self.report.records += segment.rows.len() as u64 + segment.unreadable_records;
        self.gaps.records += segment.unreadable_records;
        self.gaps.problems.extend(segment.bad_records.iter().map(|bad| Problem {
            line: Some(bad.line),
            excerpt: bad.excerpt.clone(),
            ..problem(ProblemKind::Record, cell, Some(&object.name), bad.cause.clone())
        }));

        if let Some(last) = segment.rows.last().filter(|last| self.range.micros().contains(&last.dead_at)) {
            let seen = Some(object.modified - from_micros(last.dead_at)).filter(|lag| *lag <= LATEST_DELIVERY);
            self.delivery_lag = self.delivery_lag.max(cell.archive.delivery_lag(seen.unwrap_or_default()));
        }

        let split = segment.rows.partition_point(|row| row.dead_at < self.range.micros().start);
        let either_side = segment.rows[split.saturating_sub(1)..].iter().take(2).map(|row| from_micros(row.dead_at));
        self.closest_death = either_side.chain(self.closest_death).min_by_key(|time| self.range.distance_to(*time));
    }

    /// Sorted, so that the same data always names the same problems.
    fn trim_problems(&mut self) {
        self.gaps.problems.sort();
        self.gaps.problems.truncate(PROBLEMS_KEPT);
    }
}

fn problem(kind: ProblemKind, cell: &Cell, object: Option<&str>, cause: String) -> Problem {
    let object = object.map(|object| cell.archive.display_name(object));
    Problem { kind, cell: cell.name.to_string(), object, line: None, cause, excerpt: None }
}
