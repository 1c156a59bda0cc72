//! Values that are far more common in the matching tasks than in the other dead tasks around them.

mod ranking;
mod values;

use std::{collections::BTreeMap, sync::Arc};

use chrono::TimeDelta;
use dlqx_cell::on_cpu;
use dlqx_model::{Baseline, Gaps, Outlier, Query, Result, TimeRange};

use crate::{
    Engine, Progress,
    sample::Sample,
    scan::{Fold, SampledObjects, filter::Steps, part::Part},
    sql::{Contrast, Need},
};
use values::Task;

const SAMPLE_SIZE: usize = 1000;
const SAMPLE_OF_AN_HOUR: usize = 100;
const SURROUNDINGS: TimeDelta = TimeDelta::hours(12);
/// A range without any filter is a time selection too, up to this length.
const LONGEST_SELECTION: TimeDelta = TimeDelta::days(1);
const HOUR_MICROS: i64 = 3_600_000_000;

impl Engine {
    pub async fn outliers(&self, query: &Query, progress: &Progress) -> Result<(Vec<Outlier>, Gaps)> {
        let range = query.scope.range();
        let filter = query.filter.clone();
        let selection = match filter.selected_time() {
            Some(time) => time.overlap(&range),
            None if !filter.0.is_empty() => None,
            None if range.length() <= LONGEST_SELECTION => Some(range),
            None => return Ok(Default::default()),
        };
        let around = selection.map_or(range, |time| time.widened(SURROUNDINGS));
        let steps = Arc::new(Steps::new(&filter)?);
        let need = Need::Contrast(Contrast { range, selection, size: SAMPLE_SIZE, size_of_an_hour: SAMPLE_OF_AN_HOUR });
        let surroundings = Query { scope: query.scope.over(around), ..query.clone() };
        let listed = self.list(&surroundings, progress).await?;
        let against = if selection.is_some() { Baseline::UsualHour } else { Baseline::OtherTasks };
        let key = listed.fingerprint(range);
        let ranked = async {
            let objects = listed.sampled_objects(&steps, range, true).await?;
            let is_from_some_objects = !objects.are_all();
            let matching = Sample::new(SAMPLE_SIZE);
            let blank = Samples { steps, range, around, selection, objects, matching, others: BTreeMap::new() };
            let sweep = listed.sweep(need, blank).await?;
            let samples = sweep.fold;
            let others = Vec::from_iter(samples.others.into_values());
            let mut outliers = on_cpu(move || ranking::rank(&samples.matching, &others, &filter, against)).await;
            outliers.iter_mut().for_each(|outlier| outlier.sampled |= is_from_some_objects);
            Ok((outliers, sweep.coverage.gaps))
        };
        self.outliers.join(key, ranked).await
    }
}

#[derive(Clone)]
struct Samples {
    steps: Arc<Steps>,
    range: TimeRange,
    around: TimeRange,
    selection: Option<TimeRange>,
    objects: SampledObjects,
    matching: Sample<Task>,
    /// By hour from the selection, or all in one without a selection.
    others: BTreeMap<i64, Sample<Task>>,
}

impl Fold for Samples {
    fn needs_texts(&self, part: &Part) -> bool {
        self.objects.hold(part) && !part.segment.rows_in(self.around).is_empty()
    }

    fn visit(&mut self, part: &Part) {
        if !part.segment.has_texts() {
            return;
        }
        let mut matcher = self.steps.on(part);
        let range = self.range.micros();
        let selection = self.selection.map(|time| time.micros());
        // Under a selection, each hour has a bound of its own.
        let bound = |samples: &BTreeMap<i64, Sample<Task>>| {
            if selection.is_some() { u64::MAX } else { samples.get(&0).map_or(u64::MAX, Sample::bound) }
        };
        let mut highest = self.matching.bound().max(bound(&self.others));
        for row in part.segment.rows_in(self.around) {
            if row.digest >= highest {
                continue;
            }
            let sample = match &selection {
                _ if range.contains(&row.dead_at) && matcher.matches(row) => &mut self.matching,
                None => self.others.entry(0).or_insert_with(|| Sample::new(SAMPLE_SIZE)),
                Some(time) => {
                    // However long the selection is, the other tasks inside it make one hour.
                    let hour = match row.dead_at {
                        after if after >= time.end => 1 + (after - time.end) / HOUR_MICROS,
                        before => (before - time.start).min(0).div_euclid(HOUR_MICROS),
                    };
                    self.others.entry(hour).or_insert_with(|| Sample::new(SAMPLE_OF_AN_HOUR))
                }
            };
            sample.offer(row, || Task::of(part, row));
            highest = self.matching.bound().max(bound(&self.others));
        }
    }

    fn merge(&mut self, other: Self) {
        self.matching.merge(other.matching);
        for (hour, more) in other.others {
            match self.others.get_mut(&hour) {
                Some(sample) => sample.merge(more),
                None => _ = self.others.insert(hour, more),
            }
        }
    }
}
