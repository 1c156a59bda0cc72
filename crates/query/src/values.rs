//! Counts the tasks by any field.

use std::{cmp::Reverse, sync::Arc};

use dlqx_cell::on_cpu;
use dlqx_model::{
    Error, FieldValue, FieldValues, Remainder, Result, TaskField, TimeRange, ValuesRequest, time::Buckets,
};
use foldhash::HashMap;

use crate::{
    Engine, Progress,
    scan::{Fold, field_column::FieldReader, filter::Steps, part::Part, segment::Depth},
    sql::Need,
};

const MOST_OVER_TIME: usize = 20;
/// Stands for a missing field, since it is no JSON.
const MISSING: &str = "";

impl Engine {
    pub async fn values(&self, request: &ValuesRequest, progress: &Progress) -> Result<FieldValues> {
        let ValuesRequest { query, field, limit, over_time } = request;
        field.check_is_listable()?;
        let limit = limit.unwrap_or(usize::MAX);
        if *over_time && limit > MOST_OVER_TIME {
            return Err(Error::invalid(format!("`over_time` takes a `limit` of {MOST_OVER_TIME} at most.")));
        }
        let range = query.scope.range();
        let steps = Arc::new(Steps::new(&query.filter)?);
        let buckets = over_time.then(|| Buckets::of(range));
        let blank = Tallies { steps, range, field: field.clone(), buckets, by_json: HashMap::default() };
        let sweep = self.sweep(query, Need::Values(field.clone()), progress, blank).await?;
        let (tallies, gaps) = (sweep.fold, sweep.coverage.gaps);
        let field = field.clone();
        let (values, other) = on_cpu(move || tallies.ranked(limit)).await;
        let total = other.count + values.iter().map(|value| value.count).sum::<u64>();
        Ok(FieldValues { field, total, values, other, gaps })
    }
}

#[derive(Clone)]
struct Tallies {
    steps: Arc<Steps>,
    range: TimeRange,
    field: TaskField,
    buckets: Option<Buckets>,
    by_json: HashMap<Box<str>, Tally>,
}

#[derive(Clone, Default)]
struct Tally {
    count: u64,
    /// Buckets and counts. A bucket may repeat.
    runs: Vec<(usize, u64)>,
}

impl Tallies {
    /// The commonest, with ties in the order of their text.
    fn ranked(self, limit: usize) -> (Vec<FieldValue>, Remainder) {
        let mut all = Vec::from_iter(self.by_json);
        let order =
            |a: &(Box<str>, Tally), b: &(Box<str>, Tally)| (Reverse(a.1.count), &a.0).cmp(&(Reverse(b.1.count), &b.0));
        if limit < all.len() {
            all.select_nth_unstable_by(limit, order);
        }
        let rest = all.split_off(limit.min(all.len()));
        all.sort_unstable_by(order);
        let value = |(json, tally): (Box<str>, Tally)| {
            let mut by_bucket = vec![0; self.buckets.map_or(0, |buckets| buckets.count())];
            for (bucket, count) in tally.runs {
                by_bucket[bucket] += count;
            }
            FieldValue { json: (*json != *MISSING).then(|| json.into()), count: tally.count, by_bucket }
        };
        let other = Remainder { values: rest.len() as u64, count: rest.iter().map(|(_, tally)| tally.count).sum() };
        (all.into_iter().map(value).collect(), other)
    }
}

impl Fold for Tallies {
    fn needs_texts(&self, part: &Part) -> bool {
        let reads_texts = Depth::of(&self.field) > Depth::Counts || !self.steps.are_decided_by_counts();
        reads_texts && self.steps.may_match(part, self.range)
    }

    fn visit(&mut self, part: &Part) {
        let mut matcher = self.steps.on(part);
        let mut fields = FieldReader::new(part);
        for row in part.segment.rows_in(self.range).iter().filter(|row| matcher.matches(row)) {
            let value = fields.value(row, &self.field);
            let json = value.json().unwrap_or(MISSING.into());
            let tally = match self.by_json.get_mut(&*json) {
                Some(tally) => tally,
                None => self.by_json.entry(json.into()).or_default(),
            };
            tally.count += part.count(row);
            let Some(buckets) = self.buckets else { continue };
            let own_time = [(row.dead_at, 1)];
            for &(time, count) in part.segment.group(row).map_or(&own_time[..], |group| &group.buckets) {
                match (buckets.index(time), tally.runs.last_mut()) {
                    (bucket, Some((last, tasks))) if *last == bucket => *tasks += count,
                    (bucket, _) => tally.runs.push((bucket, count)),
                }
            }
        }
    }

    fn merge(&mut self, other: Self) {
        for (json, more) in other.by_json {
            let tally = self.by_json.entry(json).or_default();
            tally.count += more.count;
            tally.runs.extend(more.runs);
        }
    }
}
