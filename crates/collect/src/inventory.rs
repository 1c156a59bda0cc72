//! Which messages the archive holds, and which of those are still in the queue.
//!
//! A record says whether it was copied or moved, and the ledger what has happened to its message since.

use std::collections::HashMap;

use chrono::NaiveDate;
use dlqx_cell::{Cell, source::Collect};
use dlqx_model::{Error, Filter, Holdings, Locator, ProblemKind, Query, Result, Status, Time};
use dlqx_query::{Death, Engine, Gather};

use crate::{
    ability_of,
    ledger::{Change, read_ledger},
};

pub struct Inventory {
    /// By what the queue knows a message as: its id, or the hash of its content.
    alike: HashMap<String, Alike>,
    has_ids: bool,
    /// Otherwise it holds only what this pass has met.
    pub is_whole: bool,
    /// Those that messages are filed under, with when the last of them was collected.
    pub days: HashMap<NaiveDate, Time>,
    /// The archive's records that could not be read.
    pub unreadable: u64,
    /// Its objects in cold storage. A message that seems new may lie in one of them.
    pub cold_objects: u64,
}

#[derive(Default)]
struct Alike {
    /// Those that this pass has not met yet. Settled ones come last, and so are met first.
    in_queue: Vec<Entry>,
    out_of_queue: Vec<Entry>,
    last_occurrence: u64,
}

#[derive(Clone)]
pub struct Entry {
    pub identity: String,
    pub locator: Locator,
    pub is_settled: bool,
    dead_at: Time,
    collected_at: Time,
    in_queue: bool,
}

pub enum Sighting {
    Archived(Entry),
    New {
        identity: String,
        /// An identical message was archived and should have left the queue, or may lie in cold storage.
        has_gone_twin: bool,
    },
}

#[derive(Clone)]
struct Entries(Vec<Entry>);

impl Gather for Entries {
    fn add(&mut self, death: Death) {
        self.0.extend(death.origin.message.as_ref().map(|message| Entry {
            identity: message.identity.clone(),
            locator: death.locator.clone(),
            is_settled: Status::SETTLED.contains(&death.status),
            dead_at: death.dead_at,
            collected_at: death.collected_at.unwrap_or(death.dead_at),
            in_queue: !message.moved,
        }));
    }

    fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

/// How many messages each kind of pass would touch. None is received.
pub async fn holdings(engine: &Engine, cell: &Cell) -> Result<Holdings> {
    let collect = ability_of(cell)?;
    let in_queue = collect.queue.depth().await?.waiting;
    let inventory = Inventory::read(engine, cell, collect).await?;
    let archived = inventory.alike.values().flat_map(|alike| &alike.in_queue);
    // A message may have expired, or been taken by someone else, since it was archived.
    let settled_in_queue = in_queue.min(archived.filter(|entry| entry.is_settled).count() as u64);
    Ok(Holdings { in_queue, settled_in_queue, restorable: inventory.restorable().len() as u64 })
}

impl Inventory {
    pub async fn read(engine: &Engine, cell: &Cell, collect: &Collect) -> Result<Self> {
        let query = Query::new(cell.whole_scope()?, Filter::default());
        let (Entries(entries), gaps) = engine.gather_without_search(&query, Entries(Vec::new())).await?;
        let problem = gaps.problems.iter().rfind(|problem| problem.kind == ProblemKind::Object);
        // Waiting would not help with a cold one, and the worst that comes of it is a second copy.
        if let Some(problem) = problem.filter(|_| gaps.objects > gaps.cold_objects) {
            return Err(Error::conflict(format!(
                "The archive cannot be read whole, so what is new cannot be told. {}: {}",
                problem.place(),
                problem.cause
            )));
        }
        if gaps.stale_statuses {
            return Err(Error::unavailable("The journal cannot be read, so what is settled cannot be told."));
        }
        let mut inventory =
            Self { is_whole: true, unreadable: gaps.records, ..Self::unread(collect, gaps.cold_objects) };
        inventory.add_all(entries, read_ledger(collect).await?);
        Ok(inventory)
    }

    pub fn unread(collect: &Collect, cold_objects: u64) -> Self {
        let has_ids = collect.queue.has_ids();
        Self { alike: HashMap::new(), has_ids, is_whole: false, days: HashMap::new(), unreadable: 0, cold_objects }
    }

    /// What the queue knows the archive's messages as.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.alike.keys().map(String::as_str)
    }

    pub fn has_met(&self, key: &str) -> bool {
        self.alike.contains_key(key)
    }

    /// `ledger` is oldest first.
    fn add_all(&mut self, mut entries: Vec<Entry>, ledger: Vec<Change>) {
        for entry in &entries {
            let written_at = self.days.entry(entry.dead_at.date_naive()).or_insert(entry.collected_at);
            *written_at = entry.collected_at.max(*written_at);
        }
        let mut latest: HashMap<String, Change> = HashMap::new();
        for change in ledger {
            let new_id = change.new_id.or_else(|| latest.remove(&change.identity)?.new_id);
            latest.insert(change.identity.clone(), Change { new_id, ..change });
        }
        entries.sort_by(|a, b| (a.is_settled, &a.identity).cmp(&(b.is_settled, &b.identity)));
        entries.dedup_by(|a, b| a.identity == b.identity);
        for entry in entries {
            self.add(latest.remove(&entry.identity), entry);
        }
    }

    fn add(&mut self, change: Option<Change>, mut entry: Entry) {
        // Without ids, an identity is the content's hash and the number of its occurrence.
        let (key, occurrence) = match entry.identity.rsplit_once('.') {
            Some((hash, number)) if !self.has_ids => (hash, number.parse().unwrap_or(0)),
            _ => (&*entry.identity, 0),
        };
        let key = change.as_ref().and_then(|change| change.new_id.as_deref()).unwrap_or(key);
        let alike = self.alike.entry(key.to_owned()).or_default();
        alike.last_occurrence = alike.last_occurrence.max(occurrence);
        entry.in_queue = change.map_or(entry.in_queue, |change| change.in_queue);
        if entry.in_queue {
            alike.in_queue.push(entry);
        } else {
            alike.out_of_queue.push(entry);
        }
    }

    /// Matches a received message with one record, so that two identical messages need two.
    pub fn meet(&mut self, key: &str) -> Sighting {
        let alike = self.alike.entry(key.to_owned()).or_default();
        if let Some(entry) = alike.in_queue.pop() {
            return Sighting::Archived(entry);
        }
        // With ids there is no doubt: the message is the archived one, whose deletion did not take.
        if self.has_ids
            && let Some(entry) = alike.out_of_queue.pop()
        {
            return Sighting::Archived(entry);
        }
        alike.last_occurrence += 1;
        let identity = if self.has_ids { key.to_owned() } else { format!("{key}.{}", alike.last_occurrence) };
        Sighting::New { identity, has_gone_twin: !alike.out_of_queue.is_empty() || self.cold_objects > 0 }
    }

    /// Those that are out of the queue and still open, oldest first.
    pub fn restorable(self) -> Vec<Entry> {
        let mut entries = Vec::from_iter(
            self.alike.into_values().flat_map(|alike| alike.out_of_queue).filter(|entry| !entry.is_settled),
        );
        entries.sort_by(|a, b| (a.dead_at, &a.locator).cmp(&(b.dead_at, &b.locator)));
        entries
    }
}
