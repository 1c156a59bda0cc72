//! Which of a filter's ids select no task, and why.

use std::sync::Arc;

use dlqx_model::{Filter, Gaps, Narrowing, Query, Result, TimeRange, ids::MissingIds};
use foldhash::HashSet;

use crate::{
    Engine, Granularity, Progress,
    scan::{Fold, filter::Steps, part::Part},
    sql::Need,
};

impl Engine {
    pub async fn missing_ids(&self, query: &Query, progress: &Progress) -> Result<(MissingIds, Gaps)> {
        let Some(ids) = query.filter.ids() else { return Ok(Default::default()) };
        let (selected, gaps) = self.ids_of(query, progress).await?;
        let missing: Vec<_> = ids.iter().filter(|id| !selected.contains(*id)).cloned().collect();
        if missing.is_empty() || query.filter.0.len() == 1 {
            return Ok((MissingIds { not_in_range: missing, filtered_out: Vec::new() }, gaps));
        }
        let unfiltered = Query { filter: Filter(vec![Narrowing::Ids { ids: missing.clone() }]), ..query.clone() };
        let (in_range, gaps) = self.ids_of(&unfiltered, progress).await?;
        let (filtered_out, not_in_range) = missing.into_iter().partition(|id| in_range.contains(id));
        Ok((MissingIds { not_in_range, filtered_out }, gaps))
    }

    async fn ids_of(&self, query: &Query, progress: &Progress) -> Result<(HashSet<String>, Gaps)> {
        let steps = Arc::new(Steps::new(&query.filter)?);
        let blank = Ids { steps, range: query.scope.range(), found: HashSet::default() };
        let sweep = self.sweep(query, Need::Deaths(Granularity::Each), progress, blank).await?;
        Ok((sweep.fold.found, sweep.coverage.gaps))
    }
}

#[derive(Clone)]
struct Ids {
    steps: Arc<Steps>,
    range: TimeRange,
    found: HashSet<String>,
}

impl Fold for Ids {
    fn needs_texts(&self, part: &Part) -> bool {
        self.steps.may_match(part, self.range)
    }
    fn visit(&mut self, part: &Part) {
        let mut matcher = self.steps.on(part);
        for row in part.segment.rows_in(self.range).iter().filter(|row| matcher.matches(row)) {
            self.found.extend(part.ids(row).map(Into::into));
        }
    }

    fn merge(&mut self, other: Self) {
        self.found.extend(other.found);
    }
}
