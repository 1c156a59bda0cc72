//! Which deaths a store holds. A refresh counts them in short runs, and lists again only the runs whose count changed.

use std::{ops::Range, sync::Arc};

use dlqx_model::Result;

use super::{DeadSet, Entry};

const RUN: usize = 100;

/// In the order of death.
#[derive(Clone, Default)]
pub(super) struct Index(Arc<Vec<Entry>>);

impl Index {
    pub fn entries(&self) -> &[Entry] {
        &self.0
    }

    pub fn find(&self, dead_at: i64, id: &str) -> Option<&Entry> {
        let position = self.0.binary_search_by(|entry| (entry.dead_at, &*entry.id).cmp(&(dead_at, id)));
        position.ok().map(|position| &self.0[position])
    }

    /// The last run is always listed: a job that is retried and dies again leaves its count as it was.
    pub async fn refreshed(&self, set: &dyn DeadSet) -> Result<Self> {
        let mut known: Vec<_> = self.0.iter().collect();
        known.sort_by(|first, second| first.score.total_cmp(&second.score));
        let mut bounds: Vec<_> = known.rchunks_exact(RUN).rev().map(|run| run[0].score).collect();
        bounds.dedup();
        let counts = if bounds.is_empty() { vec![0] } else { set.counts(&bounds).await? };

        let mut entries = Vec::with_capacity(known.len());
        let mut changed: Vec<Range<f64>> = Vec::new();
        let mut rest = &known[..];
        for (index, count) in counts.into_iter().enumerate() {
            let start = index.checked_sub(1).map_or(f64::NEG_INFINITY, |before| bounds[before]);
            let end = bounds.get(index).copied().unwrap_or(f64::INFINITY);
            let run;
            (run, rest) = rest.split_at(rest.partition_point(|entry| entry.score < end));
            if run.len() as u64 == count && index < bounds.len() {
                entries.extend(run.iter().copied().cloned());
            } else if let Some(before) = changed.last_mut().filter(|before| before.end == start) {
                before.end = end;
            } else {
                changed.push(start..end);
            }
        }
        for scores in changed {
            entries.extend(set.entries(scores).await?);
        }
        entries.sort_by(|first, second| (first.dead_at, &first.id).cmp(&(second.dead_at, &second.id)));
        entries.dedup_by(|first, second| (first.dead_at, &first.id) == (second.dead_at, &second.id));
        Ok(Self(entries.into()))
    }
}
