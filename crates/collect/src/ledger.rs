//! What has happened to a message since it was collected: hidden files in the archive, so that they go wherever it goes.

use dlqx_cell::source::Collect;
use dlqx_model::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::Pass;

const FOLDER: &str = "_queue";

/// One line of the ledger. Archives store it, so a new field needs a default.
#[derive(Serialize, Deserialize)]
pub struct Change {
    pub identity: String,
    pub in_queue: bool,
    /// SQS gives a message that is put back a new id.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new_id: Option<String>,
}

/// Oldest first.
pub async fn read_ledger(collect: &Collect) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for file in collect.archive.read_folder(FOLDER).await? {
        for change in serde_json::Deserializer::from_slice(&file).into_iter() {
            changes.push(change.map_err(|error| {
                Error::conflict(format!("A file in the archive's {FOLDER} folder is damaged: {error}."))
                    .with_source(error)
            })?);
        }
    }
    Ok(changes)
}

impl Pass<'_> {
    pub(crate) async fn add_to_ledger(&self, changes: &[Change]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        let line = |change| serde_json::to_string(change).expect("a change is plain data") + "\n";
        let lines: String = changes.iter().map(line).collect();
        self.collect.archive.put(&format!("{FOLDER}/{}.jsonl", self.new_name()), lines.into()).await
    }
}
