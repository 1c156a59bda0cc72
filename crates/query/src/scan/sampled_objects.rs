//! Which objects a sample is drawn from, where fetching them all for it would take as long as the first scan.

use std::sync::Arc;

use dlqx_model::{Result, TimeRange};
use foldhash::{HashMap, HashSet};

use super::{Fold, Listed, cache::Key, filter::Steps, listing::Contents, part::Part};
use crate::sql::Need;

/// Of stored objects, for one sample.
const MOST_BYTES: u64 = 16 << 20;

/// A cell and an object.
type Name = (Arc<str>, Arc<str>);

/// Nothing stands for all of them.
#[derive(Clone, Default)]
pub(crate) struct SampledObjects(Option<Arc<HashSet<Name>>>);

impl SampledObjects {
    pub fn are_all(&self) -> bool {
        self.0.is_none()
    }

    pub fn hold(&self, part: &Part) -> bool {
        self.0.as_ref().is_none_or(|names| names.contains(&(part.cell.clone(), part.object.clone())))
    }
}

impl Listed<'_, '_> {
    /// Spread evenly over the matching tasks in `range`, and `with_others` over the query's other tasks too. The choice
    /// depends on the data alone, so that asking again finds their texts in memory.
    pub async fn sampled_objects(
        &self,
        steps: &Arc<Steps>,
        range: TimeRange,
        with_others: bool,
    ) -> Result<SampledObjects> {
        let mut sizes = HashMap::default();
        let mut uncached = 0;
        for listed in &self.cells {
            let listing = match &listed.contents {
                Contents::Objects(Ok(listing)) => listing,
                Contents::Objects(Err(_)) => continue,
                Contents::Table(_) => return Ok(SampledObjects::default()),
            };
            let reader = self.engine.reader(listed.cell, Default::default());
            for object in &listing.objects {
                let is_cached =
                    self.engine.objects.has_texts(&Key::new(listed.cell, object, reader.revision(&object.name)));
                uncached += if is_cached { 0 } else { object.size };
                sizes.insert((listed.cell.name.clone(), object.name.clone()), object.size);
            }
        }
        if uncached <= MOST_BYTES || !steps.are_decided_by_counts() {
            return Ok(SampledObjects::default());
        }
        let blank = Tasks { steps: steps.clone(), range, around: self.query.scope.range(), by_piece: Vec::new() };
        let mut by_piece = self.sweep(Need::Counts, blank).await?.fold.by_piece;
        by_piece.sort_unstable();
        let groups = if with_others { 2 } else { 1 };
        let chosen = (0..groups).flat_map(|group| {
            let tasks = by_piece.iter().map(|(name, tasks)| (name, tasks[group], sizes[name]));
            spread(tasks.filter(|(_, tasks, _)| *tasks > 0).collect(), MOST_BYTES / groups as u64)
        });
        Ok(SampledObjects(Some(Arc::new(chosen.cloned().collect()))))
    }
}

/// Each object comes with its tasks and its size. Takes about so many bytes of them, at even steps through the tasks.
fn spread(objects: Vec<(&Name, u64, u64)>, bytes: u64) -> Vec<&Name> {
    let all_tasks: u64 = objects.iter().map(|(_, tasks, _)| tasks).sum();
    let all_bytes: u64 = objects.iter().map(|(.., size)| size).sum();
    let picks = (objects.len() as u64 * bytes).div_ceil(all_bytes.max(1));
    let picks_among =
        |tasks: u64| (u128::from(tasks) * u128::from(picks) + u128::from(all_tasks) / 2) / u128::from(all_tasks);
    let mut passed = 0;
    let mut chosen = Vec::new();
    for (name, tasks, _) in objects {
        if all_bytes <= bytes || picks_among(passed + tasks) > picks_among(passed) {
            chosen.push(name);
        }
        passed += tasks;
    }
    chosen
}

#[derive(Clone)]
struct Tasks {
    steps: Arc<Steps>,
    range: TimeRange,
    around: TimeRange,
    /// How many match, and how many others there are.
    by_piece: Vec<(Name, [u64; 2])>,
}

impl Fold for Tasks {
    fn needs_texts(&self, _: &Part) -> bool {
        false
    }

    fn visit(&mut self, part: &Part) {
        let mut matcher = self.steps.on(part);
        let matching = part.segment.rows_in(self.range).iter().filter(|row| matcher.matches(row)).count();
        let others = part.segment.rows_in(self.around).len() - matching;
        self.by_piece.push(((part.cell.clone(), part.object.clone()), [matching as u64, others as u64]));
    }

    fn merge(&mut self, other: Self) {
        self.by_piece.extend(other.by_piece);
    }
}
