//! One object's tasks that carry no error, and when to look for them again.

use std::{ops::ControlFlow, sync::Arc};

use chrono::TimeDelta;
use dlqx_cell::{
    Cell,
    source::{Freshness, Object, Sought},
};
use dlqx_model::{ReplayId, Result, Time};
use dlqx_records::{Field, Mapping, Record, conventions, read_records};

use super::FoundErrors;
use crate::{CLOCK_SKEW, Engine};

/// For this long after a death, a later failure than the one that was found may still reach the logs.
const LOGS_SETTLE: TimeDelta = TimeDelta::minutes(15);
/// A process looks for the same task for this long.
const GIVE_UP_AFTER: TimeDelta = TimeDelta::days(1);
const LEAST_REST: TimeDelta = TimeDelta::seconds(1);
/// So that searching takes about a tenth of the time.
const REST_AFTER_SEARCH: i32 = 10;

pub(super) struct Unexplained {
    pub version: Arc<str>,
    pub tasks: Vec<Task>,
    searches: Option<Searches>,
}

#[derive(Clone)]
pub(super) struct Task {
    pub digest: u64,
    /// The replay that it died in.
    pub replay: Option<ReplayId>,
    pub sought: Sought,
}

struct Searches {
    first: Time,
    last: Time,
    next: Time,
}

impl Task {
    pub fn is_wanted(&self, found: &FoundErrors, now: Time) -> bool {
        !found.has(self.digest) || now - self.sought.not_after < LOGS_SETTLE
    }
}

impl Unexplained {
    /// `as_of` is the time of the data that was asked for, so that narrowing never waits for a search.
    pub fn is_due(&self, found: &FoundErrors, as_of: Time, now: Time) -> bool {
        let is_rested =
            |searches: &Searches| searches.last < as_of && searches.next <= now && now - searches.first < GIVE_UP_AFTER;
        self.searches.as_ref().is_none_or(is_rested) && self.tasks.iter().any(|task| task.is_wanted(found, now))
    }

    /// The rest grows with the time that has been spent in vain.
    pub fn note_search(&mut self, began: Time, ended: Time) {
        let first = self.searches.as_ref().map_or(began, |searches| searches.first);
        let rest = LEAST_REST.max((ended - began) * REST_AFTER_SEARCH).max((ended - first) / 4);
        self.searches = Some(Searches { first, last: ended, next: ended + rest });
    }
}

impl Engine {
    pub(super) async fn read_unexplained(&self, cell: &Cell, object: &Object) -> Result<Unexplained> {
        let sources = &cell.source.abilities.find_errors;
        let reading = Reading {
            mapping: cell.source.mapping.clone(),
            id_fields: sources.iter().flat_map(|source| source.id_fields()).cloned().collect(),
            written_at: object.modified,
            is_collected: cell.source.knowledge.freshness == Freshness::LastCollection,
        };
        let tasks = self.fetcher.decode(cell, object, move |stored| reading.tasks_in(stored)).await?;
        Ok(Unexplained { version: object.version.clone(), tasks, searches: None })
    }
}

struct Reading {
    mapping: Arc<Mapping>,
    id_fields: Vec<String>,
    written_at: Time,
    is_collected: bool,
}

impl Reading {
    /// What cannot be read is for the scan to report.
    fn tasks_in(&self, stored: impl std::io::Read) -> Vec<Task> {
        let mut tasks = Vec::new();
        read_records(stored, &self.mapping, |found| {
            if let Ok((_, stored)) = found {
                let view = stored.view(&self.mapping, None);
                let viewed = view.as_ref().map(|view| stored.viewed(view, &self.mapping));
                let record = viewed.as_ref().unwrap_or(&stored);
                if !record.has_error() {
                    tasks.push(self.task(stored.digest(), record));
                }
            }
            ControlFlow::Continue(())
        });
        tasks
    }

    fn task(&self, digest: u64, record: &Record) -> Task {
        let own_id = Some(record.text(Field::Id).into_owned()).filter(|id| !id.is_empty());
        let framework_id = record.message_head().and_then(|_| conventions::framework_id(record));
        let goes_by_first_sight = self.is_collected || record.is_time_guessed();
        let direct_ids = conventions::direct_ids_of(record, &self.id_fields);
        let mut indirect_ids = conventions::indirect_ids_of(record);
        indirect_ids.retain(|id| !direct_ids.contains(id));
        let sought = Sought {
            task: framework_id.or(own_id).unwrap_or_else(|| digest.to_string()),
            ids: [direct_ids, indirect_ids.clone()].concat(),
            indirect_ids,
            is_wanted: false,
            first_known: record.enqueued_at().map_or(record.dead_at, |enqueued| enqueued.min(record.dead_at)),
            not_before: None,
            not_after: if goes_by_first_sight { self.written_at } else { record.dead_at + CLOCK_SKEW },
        };
        Task { digest, replay: record.text(Field::ReplayId).parse().ok(), sought }
    }
}
