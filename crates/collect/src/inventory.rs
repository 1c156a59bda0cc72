//! Which messages the archive holds, and which of those are still in the queue.
//!
//! A record says whether it was copied or moved. What has happened to its message since is in the ledger: hidden files in the
//! archive, so that they go wherever it goes.

use std::collections::HashMap;

use dlqx_model::{Error, Filter, Locator, Query, Result, Scope, Status, TimeRange};
use dlqx_query::{Archive, Death, Gather, Progress};
use serde::{Deserialize, Serialize};

use crate::{Collector, new_name};

const LEDGER: &str = "_queue";

pub struct Inventory {
    /// By what the queue knows a message as: its id, or the hash of its content.
    alike: HashMap<String, Alike>,
    has_ids: bool,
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
    dead_at: dlqx_model::Time,
    in_queue: bool,
}

/// One line of the ledger. Archives store it, so a new field needs a default.
#[derive(Serialize, Deserialize)]
pub struct Change {
    pub identity: String,
    pub in_queue: bool,
    /// SQS gives a message that is put back a new id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new_id: Option<String>,
}

pub enum Sighting {
    Archived(Entry),
    New {
        identity: String,
        /// An identical message was archived and should have left the queue.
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
            in_queue: !message.moved,
        }));
    }

    fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

impl Inventory {
    pub async fn read(collector: &Collector) -> Result<Self> {
        let scope = Scope::new(collector.environment.clone(), vec![collector.cell.clone()], TimeRange::EVER)?;
        let read = collector
            .engine
            .gather(&Query::new(scope, Filter::default()), &Progress::default(), Entries(Vec::new()))
            .await?;
        if let Some(problem) = read.gaps.problems.first().filter(|_| read.gaps.objects > 0) {
            let (place, cause) = (problem.place(), &problem.cause);
            return Err(Error::conflict(format!(
                "The archive cannot be read whole, so what is new cannot be told. {place}: {cause}"
            )));
        }
        let mut changes: HashMap<String, Change> = HashMap::new();
        for file in collector.archive()?.read_folder(LEDGER).await? {
            for change in serde_json::Deserializer::from_slice(&file).into_iter::<Change>() {
                let change = change.map_err(|error| {
                    Error::conflict(format!("A file in the archive's {LEDGER} folder is damaged: {error}."))
                })?;
                let new_id = change.new_id.or_else(|| changes.remove(&change.identity)?.new_id);
                changes.insert(change.identity.clone(), Change { new_id, ..change });
            }
        }
        let (mut inventory, mut entries) =
            (Self { alike: HashMap::new(), has_ids: collector.queue.has_ids() }, read.found.0);
        entries.sort_by(|a, b| (a.is_settled, &a.identity).cmp(&(b.is_settled, &b.identity)));
        entries.dedup_by(|a, b| a.identity == b.identity);
        entries.into_iter().for_each(|entry| inventory.add(changes.remove(&entry.identity), entry));
        Ok(inventory)
    }

    fn add(&mut self, change: Option<Change>, mut entry: Entry) {
        let numbered = entry.identity.rsplit_once('.').filter(|_| !self.has_ids);
        let (key, occurrence) =
            numbered.map_or((&*entry.identity, 0), |(hash, number)| (hash, number.parse().unwrap_or(0)));
        let key = change.as_ref().and_then(|change| change.new_id.as_deref()).unwrap_or(key);
        let alike = self.alike.entry(key.to_owned()).or_default();
        alike.last_occurrence = alike.last_occurrence.max(occurrence);
        entry.in_queue = change.map_or(entry.in_queue, |change| change.in_queue);
        if entry.in_queue { &mut alike.in_queue } else { &mut alike.out_of_queue }.push(entry);
    }

    /// Matches a received message with one record, so that two identical messages need two.
    pub fn meet(&mut self, key: &str) -> Sighting {
        let alike = self.alike.entry(key.to_owned()).or_default();
        // With ids there is no doubt: the message is the archived one, whose deletion did not take.
        if let Some(entry) = alike.in_queue.pop().or_else(|| alike.out_of_queue.pop_if(|_| self.has_ids)) {
            return Sighting::Archived(entry);
        }
        alike.last_occurrence += 1;
        let identity = if self.has_ids { key.to_owned() } else { format!("{key}.{}", alike.last_occurrence) };
        Sighting::New { identity, has_gone_twin: !alike.out_of_queue.is_empty() }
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

pub async fn note(archive: &Archive, changes: &[Change]) -> Result<()> {
    let lines: String =
        changes.iter().map(|change| serde_json::to_string(change).expect("a change is plain data") + "\n").collect();
    if changes.is_empty() { Ok(()) } else { archive.put(&format!("{LEDGER}/{}.jsonl", new_name()), lines.into()).await }
}
