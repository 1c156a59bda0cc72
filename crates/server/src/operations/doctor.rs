//! Checks every source, destination and permission. No message is received or sent.

use dlqx_cell::{
    Cell,
    destination::Destination,
    source::{Collect, Queue},
};
use dlqx_collect::claim_archive;
use dlqx_model::{Diagnosis, Result, format::plural};
use futures::future::join_all;

use super::Explorer;

/// A check's name, and what it found.
type Finding = (&'static str, Result<String>);

impl Explorer {
    /// For whoever holds the configuration, so it takes no role.
    pub async fn diagnose(&self) -> Vec<Diagnosis> {
        let journal = self.journal.open().await.map(|_| self.journal.location().to_string());
        let mut diagnoses = vec![Diagnosis::new("", "", "journal", journal)];
        let by_cell = join_all(Vec::from_iter(self.engine.cells.iter().map(|cell| self.diagnose_cell(cell)))).await;
        diagnoses.extend(by_cell.into_iter().flatten());
        diagnoses
    }

    async fn diagnose_cell(&self, cell: &Cell) -> Vec<Diagnosis> {
        let mut findings = vec![("read", self.engine.try_reading(cell).await)];
        if let Some(table) = &cell.source.abilities.count_in_sql {
            findings.push(("table", self.engine.try_table(cell, table).await));
        }
        if let Some(collect) = &cell.source.abilities.collect {
            findings.extend(diagnose_collecting(collect).await);
        }
        for target in cell.routes.targets() {
            findings.push(("replay", try_destination(&*target.destination).await));
        }
        findings
            .into_iter()
            .map(|(check, outcome)| Diagnosis::new(&cell.environment, &cell.name, check, outcome))
            .collect()
    }
}

async fn diagnose_collecting(collect: &Collect) -> Vec<Finding> {
    let claimed = claim_archive(collect).await.map(|()| "It can be written to".to_owned());
    let reached = try_queue(&*collect.queue).await;
    let is_reached = reached.is_ok();
    let mut findings = vec![("archive", claimed), ("queue", reached)];
    if is_reached && collect.move_every.is_none() {
        let is_safe = collect.queue.check_look_is_safe().await;
        findings.push(("copy", is_safe.map(|()| "A look loses and blocks nothing".to_owned())));
    }
    findings
}

async fn try_queue(queue: &dyn Queue) -> Result<String> {
    let depth = queue.depth().await?;
    queue.check_rights().await?;
    Ok(format!("{} has {}, and may be received from", queue.label(), plural(depth.waiting, "message")))
}

async fn try_destination(destination: &dyn Destination) -> Result<String> {
    destination.probe().await?;
    let is_allowed = destination.check_rights().await?;
    let rights = if is_allowed { "may be sent to" } else { "answers; the right to send cannot be checked" };
    Ok(format!("{} {rights}", destination.label()))
}
