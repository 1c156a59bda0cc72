use anyhow::{Result, bail, ensure};
use dlqx_model::{CollectAction, CollectRequest, Collection, ErrorKind, OverviewRequest, SourceState, format::plural};
use futures::{StreamExt, stream};

use crate::{
    arguments::{Additions, Chosen, Collect},
    backend::Backend,
    terminal::{self, line, note},
};

/// An empty SQS queue takes seconds to say so.
const UNNAMED_AT_ONCE: usize = 8;

pub async fn run(Collect { json, place, cells, instead, errors }: Collect) -> Result<()> {
    let backend = place.open(Additions { errors: Some(&errors), ..Additions::default() }).await?;
    let chosen = place.choose(&cells, &backend).await?;
    chosen.check_has_cells()?;
    let states = backend.sources(&chosen.environment.name, &chosen.cells).await?;
    let action = instead.action();
    if instead.status {
        ensure!(!states.is_empty(), "These cells read archives, which have no depth and no offsets.");
        states
            .iter()
            .try_for_each(|state| if json { terminal::json_line(state) } else { Ok(line(describe(state))?) })?;
        ensure!(states.iter().all(|state| state.problem.is_none()), "Not every broker could be asked.");
        return Ok(());
    }
    let queues: Vec<_> = states.iter().filter(|state| state.queue.is_some()).map(|state| state.cell.clone()).collect();
    if !chosen.are_named {
        ensure!(!queues.is_empty(), "These cells are read where they lie, so there is nothing to collect.");
        let changes_all = matches!(action, CollectAction::Move | CollectAction::Restore);
        ensure!(
            !changes_all,
            "A move or a restore always names its queues. Add --cell with any of: {}.",
            queues.join(", ")
        );
    }
    let warnings = states.iter().filter_map(|state| state.queue.as_ref()).flat_map(|queue| &queue.move_warnings);
    for warning in warnings.filter(|_| action == CollectAction::Move) {
        note(format!("warning: {warning}"));
    }
    let passes = Passes { backend: &backend, chosen: &chosen, action, json };
    let all = async { if chosen.are_named { passes.over_named().await } else { passes.over_unnamed(&queues).await } };
    let mut all = std::pin::pin!(all);
    let outcome = tokio::select! {
        outcome = &mut all => outcome,
        // What is held goes back to the queue first.
        _ = crate::interrupt::take() => return tokio::join!(all, backend.shut_down()).0,
    };
    if matches!(backend, Backend::Local(..)) && chosen.environment.finds_errors {
        // Counting them looks for their errors, which are kept before the logs expire.
        backend
            .overview(OverviewRequest { environment: chosen.environment.name.clone(), cells: Some(queues.clone()) })
            .await?;
    }
    outcome
}

struct Passes<'a> {
    backend: &'a Backend,
    chosen: &'a Chosen,
    action: CollectAction,
    json: bool,
}

impl Passes<'_> {
    async fn over_named(&self) -> Result<()> {
        for cell in &self.chosen.cells {
            self.report(self.over(cell).await?)?;
        }
        Ok(())
    }

    /// One that is in use, or that a look could harm, is passed over. One that fails does not stop the others.
    async fn over_unnamed(&self, queues: &[String]) -> Result<()> {
        let mut passes =
            stream::iter(queues).map(|cell| async move { (cell, self.over(cell).await) }).buffered(UNNAMED_AT_ONCE);
        let mut failed = 0;
        while let Some((cell, pass)) = passes.next().await {
            let is_by_design = pass.as_ref().is_err_and(|error| error.kind == ErrorKind::Conflict);
            if let Err(error) = pass.map_err(Into::into).and_then(|report| self.report(report)) {
                let outcome = if is_by_design { "passed over" } else { "not read whole" };
                format!("warning: {cell} is {outcome}. {error}").lines().for_each(note);
                failed += u64::from(!is_by_design);
            }
        }
        ensure!(failed == 0, "{} could not be collected.", plural(failed, "queue"));
        Ok(())
    }

    async fn over(&self, cell: &str) -> dlqx_model::Result<Collection> {
        let request = CollectRequest {
            environment: self.chosen.environment.name.clone(),
            cell: cell.to_owned(),
            action: self.action,
            only_if_unused: !self.chosen.are_named,
        };
        self.backend.collect(request).await
    }

    fn report(&self, report: Collection) -> Result<()> {
        if self.json {
            terminal::json_line(&report)?;
        } else {
            line(format!("{}: {}", report.cell, report.describe()))?;
        }
        if let Some(at) = report.expires_at {
            note(format!("The oldest message in the queue expires {} UTC.", terminal::time(at)));
        }
        if let Some(why) = report.incomplete {
            bail!("The pass over {} is incomplete, and nothing is lost. {why}", report.cell);
        }
        Ok(())
    }
}

pub fn describe(state: &SourceState) -> String {
    let facts = state.facts(|time| format!("{} UTC", terminal::time(time)));
    format!("{} ({}): {}", state.cell, state.label, facts.join(", "))
}
