//! Checks every source, destination and permission. No message is received or sent.

use dlqx_model::{Diagnosis, Result, format::plural};
use futures::future::join_all;

use super::{Explorer, collecting::QueueCell};

impl Explorer {
    /// For whoever holds the configuration, so it takes no role.
    pub async fn diagnose(&self) -> Vec<Diagnosis> {
        let journal = self.journal().await.map(|_| self.journal_location.to_string());
        let cells = self
            .policy
            .environments
            .iter()
            .flat_map(|known| known.cells.iter().map(|cell| self.diagnose_cell(&known.name, cell)));
        let cells = join_all(Vec::from_iter(cells)).await.into_iter().flatten();
        std::iter::once(Diagnosis::new("", "", "journal", journal)).chain(cells).collect()
    }

    async fn diagnose_cell(&self, environment: &str, cell: &str) -> Vec<Diagnosis> {
        let mut checks = vec![("read", self.engine.try_reading(environment, cell).await)];
        checks.extend(self.engine.try_table(environment, cell).await.map(|outcome| ("table", outcome)));
        if let Some(queue) = self.queue(environment, cell) {
            checks.extend(diagnose_queue(queue).await);
        }
        for (config, destination) in self.routing.cell(environment, cell).destinations() {
            let checked = async {
                destination.probe().await?;
                let rights = if destination.check_rights().await? {
                    "may be sent to"
                } else {
                    "answers; the right to send cannot be checked"
                };
                Ok(format!("{} {rights}", config.label()))
            };
            checks.push(("replay", checked.await));
        }
        checks.into_iter().map(|(check, outcome)| Diagnosis::new(environment, cell, check, outcome)).collect()
    }
}

async fn diagnose_queue(cell: &QueueCell) -> Vec<(&'static str, Result<String>)> {
    let (collector, queue) = (&cell.collector, &cell.collector.queue);
    let mut checks = vec![("archive", collector.claim_archive().await.map(|()| "It can be written to".to_owned()))];
    let reached = async {
        let depth = queue.depth().await?;
        queue
            .check_rights()
            .await
            .map(|()| format!("{} has {}, and may be received from", queue.label(), plural(depth.waiting, "message")))
    };
    let reached = reached.await;
    let is_reached = reached.is_ok();
    checks.push(("queue", reached));
    if is_reached && cell.move_every.is_none() {
        checks.push(("copy", queue.check_look_is_safe().await.map(|()| "A look loses and blocks nothing".to_owned())));
    }
    checks
}
