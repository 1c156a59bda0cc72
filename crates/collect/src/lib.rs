//! Brings a queue's messages into an archive, where everything else reads them.
//!
//! No message is acknowledged before the archive durably holds it, and none is received where giving it back could lose it,
//! except to move it.

mod inventory;
mod receiving;
mod restoring;

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use dlqx_connectors::Queue;
use dlqx_journal::Journal;
use dlqx_model::{CollectAction, Collection, Error, ErrorKind, Result};
use dlqx_query::{Archive, Engine};
use serde_json::json;
use tokio_util::sync::CancellationToken;

/// Long enough for a server that moves by itself to end a pass.
const WAIT_FOR_TURN: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Collector {
    pub environment: String,
    pub cell: String,
    pub queue: Arc<dyn Queue>,
    pub engine: Arc<Engine>,
}

struct Pass<'a> {
    collector: &'a Collector,
    archive: &'a Archive,
    journal: &'a Journal,
    stop: &'a CancellationToken,
    report: Collection,
    /// Messages were received and could be neither archived nor read.
    is_stuck: bool,
}

pub struct Collected {
    pub report: Collection,
    /// Another try would receive the same messages in vain, which a delivery limit counts against them.
    pub is_stuck: bool,
}

impl Collector {
    /// Fails if nothing was done. A pass that ends early says why in its report.
    ///
    /// The engine's statuses must be up to date, since they decide what is removed and what is restored.
    pub async fn run(
        &self,
        action: CollectAction,
        actor: Option<String>,
        journal: &Journal,
        stop: &CancellationToken,
    ) -> Result<Collected> {
        let busy = || {
            Error::new(
                ErrorKind::Busy,
                format!("{} is being collected already. Try again when that has ended.", self.cell),
            )
        };
        let _turn = journal.turn_to_collect(&self.environment, &self.cell, WAIT_FOR_TURN).await?.ok_or_else(busy)?;
        let report = Collection {
            action,
            cell: self.cell.clone(),
            actor,
            started_at: Utc::now(),
            seen: 0,
            added: 0,
            possible_duplicates: 0,
            removed: 0,
            restored: 0,
            expires_at: None,
            incomplete: None,
        };
        let mut pass = Pass { collector: self, archive: self.archive()?, journal, stop, report, is_stuck: false };
        if action == CollectAction::Restore {
            pass.restore().await?
        } else {
            pass.receive().await?
        }
        if pass.report.actor.is_some() || pass.report.seen > 0 {
            pass.audit("queue.pass_ended", json!(pass.report)).await?;
        }
        journal.record_collection(&self.environment, &pass.report).await?;
        Ok(Collected { report: pass.report, is_stuck: pass.is_stuck })
    }

    /// Fails if it cannot be written to, or holds another queue's messages, which a restore would put into this one.
    pub async fn claim_archive(&self) -> Result<()> {
        let (archive, name) = (self.archive()?, self.queue.name());
        if let Some(owner) = archive.read_folder("_owner").await?.iter().find(|owner| **owner != name) {
            return Err(Error::conflict(format!(
                "{} holds the queue {}. Give {name} an archive of its own, or if the queue was renamed, delete _owner there.",
                archive.label(),
                String::from_utf8_lossy(owner),
            )));
        }
        archive.put("_owner/queue", name.into()).await
    }

    pub fn move_warnings(&self) -> Vec<String> {
        let alarms = "Alarms on the queue's depth will go quiet. Alert on the server's dlqx_open_tasks gauge instead."
            .to_owned();
        let only_copy = self.archive().ok().filter(|archive| archive.is_on_this_machine()).map(|archive| {
            format!("The folder {} will hold the only copy. Back it up, or archive to S3.", archive.label())
        });
        std::iter::once(alarms).chain(only_copy).collect()
    }

    fn archive(&self) -> Result<&Archive> {
        self.engine.archive(&self.environment, &self.cell)
    }
}

impl Pass<'_> {
    async fn audit(&self, action: &str, what: serde_json::Value) -> Result<()> {
        let detail = json!({"environment": self.collector.environment, "cell": self.collector.cell, "what": what});
        self.journal.record(self.report.actor.as_deref(), action, &detail.to_string()).await
    }
}

/// Unique, and in the order of time.
fn new_name() -> String {
    format!("{}-{:08x}", Utc::now().format("%Y%m%dT%H%M%S%6f"), rand::random::<u32>())
}
