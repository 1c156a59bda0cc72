//! Logs expire, so a queue's errors are kept beside its messages: in hidden files of its archive.

use std::{collections::HashSet, sync::Arc};

use chrono::Utc;
use dlqx_cell::Cell;
use dlqx_model::Time;
use dlqx_records::FoundError;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::Join;

const FOLDER: &str = "_errors";

/// One line of such a file. Archives store it, so a new field needs a default.
#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub object: Arc<str>,
    /// Of the task's record.
    pub digest: u64,
    pub error: FoundError,
}

/// How much of the folder has been read.
#[derive(Default)]
pub(super) struct Kept {
    files: HashSet<Arc<str>>,
    read_at: Option<Time>,
}

impl Join {
    /// Reads what this process or another has kept, unless that was done since the given time, or at all if none is.
    pub async fn read_kept(&self, cell: &Cell, since: Option<Time>) {
        let Some(collect) = &cell.source.abilities.collect else { return };
        let join = self.of(cell);
        let mut kept = join.kept.lock().await;
        if kept.read_at.is_some() && kept.read_at >= since {
            return;
        }
        let began = Utc::now();
        let read = collect.archive.read_new(FOLDER, &kept.files).await;
        kept.read_at = Some(began);
        let mut state = join.state();
        let files = read.unwrap_or_else(|error| {
            state.keeping_problem = Some(format!("The errors that were kept cannot be read. {error}"));
            Vec::new()
        });
        for (name, lines) in files {
            for entry in serde_json::Deserializer::from_slice(&lines).into_iter::<Entry>() {
                match entry {
                    Ok(entry) => _ = Arc::make_mut(&mut state.found).add(&entry.object, entry.digest, &entry.error),
                    Err(error) => state.keeping_problem = Some(format!("{FOLDER}/{name} is damaged: {error}.")),
                }
            }
            kept.files.insert(name);
        }
    }

    /// Takes in what a search has found, and keeps what is news.
    pub(super) async fn add(&self, cell: &Cell, mut entries: Vec<Entry>) {
        let join = self.of(cell);
        entries.retain(|entry| Arc::make_mut(&mut join.state().found).add(&entry.object, entry.digest, &entry.error));
        let Some(collect) = cell.source.abilities.collect.as_ref().filter(|_| !entries.is_empty()) else { return };
        let line = |entry| serde_json::to_string(entry).expect("an entry is plain data") + "\n";
        let lines: String = entries.iter().map(line).collect();
        let name = format!("{}-{:016x}.jsonl", Utc::now().format("%Y%m%dT%H%M%S%6f"), xxh3_64(lines.as_bytes()));
        match collect.archive.put(&format!("{FOLDER}/{name}"), lines.into()).await {
            Ok(()) => _ = join.kept.lock().await.files.insert(name.into()),
            Err(error) => {
                join.state().keeping_problem = Some(format!("The errors that were found are not kept. {error}"))
            }
        }
    }
}
