use anyhow::Result;
use dlqx_model::{Replay, format::count};

use crate::{arguments::History, terminal};

pub async fn run(history: History) -> Result<()> {
    let backend = history.place.open(None)?;
    let mut replays: Vec<Replay> = Vec::new();
    loop {
        let page = backend.history(replays.last().map(|replay| replay.id)).await?;
        if page.is_empty() {
            break;
        }
        replays.extend(page);
    }
    if history.json {
        return replays.iter().try_for_each(terminal::json_line);
    }
    if replays.is_empty() {
        return Ok(terminal::line("Nothing has been replayed yet.")?);
    }
    // Not a table: a reason needs the whole width of the terminal.
    for replay in replays {
        let cells: Vec<_> = replay.plan.routes.iter().map(|route| route.cell.as_str()).collect();
        let [sent, planned, failed, in_doubt] =
            [replay.sent, replay.planned, replay.failed, replay.in_doubt].map(count);
        terminal::line(format!("{}  {} UTC  by {}", replay.id, terminal::time(replay.started_at), replay.actor))?;
        terminal::line(format!("  {}", replay.reason))?;
        terminal::line(format!(
            "  {} in {}: {}",
            cells.join(", "),
            replay.plan.query.scope.environment(),
            replay.plan.describe_events()
        ))?;
        terminal::line(format!(
            "  {}: {sent} of {planned} sent, {failed} failed, {in_doubt} in doubt",
            replay.state.label()
        ))?;
        terminal::line("")?;
    }
    Ok(())
}
