use anyhow::{Result, bail, ensure};
use dlqx_model::{CollectAction, CollectRequest, SourceState};

use crate::{
    arguments::Collect,
    terminal::{self, line, note},
};

pub async fn run(Collect { json, place, env, cell, instead }: Collect) -> Result<()> {
    let backend = place.open()?;
    let (environment, cells) = place.cells(&env, &cell, &backend).await?;
    let states = backend.sources(&environment, &cells).await?;
    let action = instead.action();
    if instead.status {
        ensure!(!states.is_empty(), "These cells read archives, which have no depth and no offsets.");
        states
            .iter()
            .try_for_each(|state| if json { terminal::json_line(state) } else { Ok(line(describe(state))?) })?;
        ensure!(states.iter().all(|state| state.problem.is_none()), "Not every broker could be asked.");
        return Ok(());
    }
    let warnings = states.iter().filter_map(|state| state.queue.as_ref()).flat_map(|queue| &queue.move_warnings);
    for warning in warnings.filter(|_| action == CollectAction::Move) {
        note(format!("warning: {warning}"));
    }
    for cell in cells {
        let mut pass =
            std::pin::pin!(backend.collect(CollectRequest { environment: environment.clone(), cell, action }));
        let report = tokio::select! {
            report = &mut pass => report?,
            // What is held goes back to the queue first.
            _ = crate::interrupt::take() => tokio::join!(pass, backend.shut_down()).0?,
        };
        if json {
            terminal::json_line(&report)?
        } else {
            line(format!("{}: {}", report.cell, report.describe()))?
        }
        report
            .expires_at
            .inspect(|at| note(format!("The oldest message in the queue expires {} UTC.", terminal::time(*at))));
        if let Some(why) = report.incomplete {
            bail!("The pass over {} is incomplete, and nothing is lost. {why}", report.cell);
        }
    }
    Ok(())
}

pub fn describe(state: &SourceState) -> String {
    format!(
        "{} ({}): {}",
        state.cell,
        state.label,
        state.facts(|time| format!("{} UTC", terminal::time(time))).join(", ")
    )
}
