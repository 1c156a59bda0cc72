//! Searches a cell's error sources when one of its tasks is due for that.

use std::{collections::HashMap, sync::Arc};

use chrono::Utc;
use dlqx_cell::{
    Cell,
    source::{Listing, Object, Sought},
};
use dlqx_model::{ReplayId, Time, TimeRange};
use futures::{FutureExt, StreamExt, stream};

use super::{keeping::Entry, unexplained::Task};
use crate::Engine;

const CONCURRENT_OBJECTS: usize = 16;
const PROBLEMS_KEPT: usize = 5;

/// A cell with the objects of it that are searched for.
pub(crate) type Part<'a> = (&'a Cell, Arc<Listing>);

/// The tasks of one search, and where each lies.
#[derive(Default)]
struct Inquiry {
    tasks: Vec<Task>,
    /// For each task: the index of its part, and its object.
    places: Vec<(usize, Arc<str>)>,
}

impl Engine {
    /// Brings the errors of these objects' tasks up to date. It cannot fail: a problem shows in the summary.
    pub(crate) async fn find_errors(&self, parts: Vec<Part<'_>>, as_of: Time) {
        let mut by_sources: HashMap<_, Vec<_>> = HashMap::new();
        for part in parts.into_iter().filter(|(cell, _)| !cell.source.abilities.find_errors.is_empty()) {
            by_sources.entry(sources_of(part.0)).or_default().push(part);
        }
        for mut parts in by_sources.into_values() {
            if !self.is_any_due(&parts, as_of).await {
                continue;
            }
            let _alone = self.join.searching.lock().await;
            if self.is_any_due(&parts, as_of).await {
                self.add_other_queues(&mut parts).await;
                self.search(&parts).await;
            }
        }
    }

    async fn is_any_due(&self, parts: &[Part<'_>], as_of: Time) -> bool {
        let mut is_due = false;
        for (cell, listing) in parts {
            self.read_new_objects(cell, listing).await;
            let join = self.join.of(cell);
            let state = join.state();
            let mut known = listing.objects.iter().filter_map(|object| state.unexplained.get(&object.name));
            is_due |= known.any(|unexplained| unexplained.is_due(&state.found, as_of, Utc::now()));
        }
        is_due
    }

    async fn read_new_objects(&self, cell: &Cell, listing: &Listing) {
        let join = self.join.of(cell);
        let mut reads = Vec::new();
        for object in &listing.objects {
            let is_known = |object: &Object| {
                join.state().unexplained.get(&object.name).is_some_and(|known| known.version == object.version)
            };
            if !is_known(object) {
                reads.push(async move { (object.name.clone(), self.read_unexplained(cell, object).await) }.boxed());
            }
        }
        let mut reads = stream::iter(reads).buffer_unordered(CONCURRENT_OBJECTS);
        while let Some((name, read)) = reads.next().await {
            let Ok(read) = read else { continue };
            let mut state = join.state();
            // Another question may have read it, and searched for it, in the meantime.
            if state.unexplained.get(&name).is_none_or(|known| known.version != read.version) {
                state.unexplained.insert(name, read);
            }
        }
    }

    /// Queues often share their workers' logs, and one pass over those serves them all.
    async fn add_other_queues<'a>(&'a self, parts: &mut Vec<Part<'a>>) {
        let sources = sources_of(parts[0].0);
        for cell in self.cells.iter() {
            let is_other = parts.iter().all(|(own, _)| own.id() != cell.id());
            if cell.source.abilities.collect.is_some()
                && sources_of(cell) == sources
                && is_other
                && let Ok(listing) = cell.source.list(TimeRange::EVER).await
            {
                self.join.read_kept(cell, Some(listing.made_at)).await;
                self.read_new_objects(cell, &listing).await;
                parts.push((cell, Arc::new(listing)));
            }
        }
    }

    async fn search(&self, parts: &[Part<'_>]) {
        let began = Utc::now();
        let mut inquiry = self.inquiry(parts, began);
        self.add_replay_times(&mut inquiry.tasks).await;
        let sought: Arc<[Sought]> = inquiry.tasks.iter().map(|task| task.sought.clone()).collect();
        let mut entries: Vec<Vec<Entry>> = parts.iter().map(|_| Vec::new()).collect();
        let mut problems = Vec::new();
        for source in &parts[0].0.source.abilities.find_errors {
            let findings = source.search(sought.clone()).await.unwrap_or_else(|error| {
                problems.push(error.message);
                Default::default()
            });
            problems.extend(findings.problems.into_iter().take(PROBLEMS_KEPT));
            for (index, error) in findings.errors {
                let (part, object) = inquiry.places[index].clone();
                entries[part].push(Entry { object, digest: inquiry.tasks[index].digest, error });
            }
        }
        let ended = Utc::now();
        for ((cell, listing), entries) in parts.iter().zip(entries) {
            self.join.add(cell, entries).await;
            let join = self.join.of(cell);
            let mut state = join.state();
            state.search_problems.clone_from(&problems);
            for object in &listing.objects {
                if let Some(unexplained) = state.unexplained.get_mut(&object.name) {
                    unexplained.note_search(began, ended);
                }
            }
        }
    }

    fn inquiry(&self, parts: &[Part<'_>], now: Time) -> Inquiry {
        let mut inquiry = Inquiry::default();
        for (index, (cell, listing)) in parts.iter().enumerate() {
            let join = self.join.of(cell);
            let state = join.state();
            for object in &listing.objects {
                for task in state.unexplained.get(&object.name).into_iter().flat_map(|known| &known.tasks) {
                    let sought = Sought { is_wanted: task.is_wanted(&state.found, now), ..task.sought.clone() };
                    inquiry.tasks.push(Task { sought, ..*task });
                    inquiry.places.push((index, object.name.clone()));
                }
            }
        }
        inquiry
    }

    async fn add_replay_times(&self, tasks: &mut [Task]) {
        let mut starts: HashMap<ReplayId, Option<Time>> = HashMap::new();
        for task in tasks {
            let Some(replay) = task.replay else { continue };
            let start = match starts.get(&replay) {
                Some(start) => *start,
                None => self.statuses.start_of(replay).await,
            };
            starts.insert(replay, start);
            // A replay that began after the death is another journal's of the same number.
            task.sought.not_before = start.filter(|start| *start <= task.sought.not_after);
        }
    }
}

fn sources_of(cell: &Cell) -> Vec<u64> {
    cell.source.abilities.find_errors.iter().map(|source| source.key()).collect()
}
