//! Checks every source, destination and permission. No message is received or sent.

use dlqx_cell::{
    Cell,
    destination::Destination,
    source::{Collect, Queue},
};
use dlqx_collect::check_archive;
use dlqx_model::{Diagnosis, Result, format::plural};
use futures::{StreamExt, stream};

use super::Explorer;

const CELLS_AT_ONCE: usize = 32;

/// A check's name, and what it found.
type Finding = (&'static str, Result<String>);

impl Explorer {
    /// For whoever holds the configuration, so it takes no role.
    pub async fn diagnose(&self) -> Vec<Diagnosis> {
        let journal = self.journal.open().await.map(|_| self.journal.location().to_string());
        let mut diagnoses = vec![Diagnosis::new("", "", "journal", journal)];
        for discoverer in &self.discoverers {
            let label = discoverer.discovery.finder.label();
            let found = discoverer.run(&self.engine.cells).await.map(|queues| {
                let found = format!("{label} has {}", plural(queues as u64, "dead-letter queue"));
                Vec::from_iter([found].into_iter().chain(discoverer.unseen())).join("\n")
            });
            diagnoses.push(Diagnosis::new("", "", "discover", found));
        }
        let by_cell: Vec<_> = self.engine.cells.iter().map(|cell| self.diagnose_cell(cell)).collect();
        let by_cell: Vec<_> = stream::iter(by_cell).buffered(CELLS_AT_ONCE).collect().await;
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
        for source in &cell.source.abilities.find_errors {
            findings.push(("errors", source.check().await));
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
    let claimed = check_archive(collect).await.map(|()| "It can be written to".to_owned());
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
