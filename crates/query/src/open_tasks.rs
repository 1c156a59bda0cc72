//! How many tasks of each day are neither replayed nor dismissed.

use std::collections::HashMap;

use chrono::NaiveDate;
use dlqx_model::{Gaps, Query, Result, Status, TimeRange, time::from_micros};

use crate::{
    Engine, Granularity, Progress,
    scan::{Fold, part::Part},
    sql::Need,
};

impl Engine {
    /// Over the query's range, whatever its filter. Days are UTC's.
    pub async fn open_tasks_by_day(&self, query: &Query) -> Result<(HashMap<NaiveDate, u64>, Gaps)> {
        let blank = OpenTasks { range: query.scope.range(), by_day: HashMap::new() };
        let sweep = self.sweep(query, Need::Deaths(Granularity::Each), &Progress::default(), blank).await?;
        Ok((sweep.fold.by_day, sweep.coverage.gaps))
    }
}

#[derive(Clone)]
struct OpenTasks {
    range: TimeRange,
    by_day: HashMap<NaiveDate, u64>,
}

impl Fold for OpenTasks {
    fn needs_texts(&self, _: &Part) -> bool {
        false
    }

    fn visit(&mut self, part: &Part) {
        for row in part.segment.rows_in(self.range).iter().filter(|row| !Status::SETTLED.contains(&part.status(row))) {
            *self.by_day.entry(from_micros(row.dead_at).date_naive()).or_default() += 1;
        }
    }

    fn merge(&mut self, other: Self) {
        for (day, open) in other.by_day {
            *self.by_day.entry(day).or_default() += open;
        }
    }
}
