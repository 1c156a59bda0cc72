use anyhow::Result;
use dlqx_model::{Replay, format::count};

use crate::{arguments::History, terminal};

pub async fn run(history: History) -> Result<()> {
    let explorer = history.place.open(None)?;
    let mut replays: Vec<Replay> = Vec::new();
    loop {
        let page = explorer.history(replays.last().map(|replay| replay.id), u32::MAX).await?;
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
    let rows = replays.iter().map(|replay| {
        let cells: Vec<_> = replay.plan.routes.iter().map(|route| route.cell.as_str()).collect();
        [
            replay.id.to_string(),
            terminal::time(replay.started_at),
            replay.actor.clone(),
            replay.state.label().to_owned(),
            format!("{} of {}", count(replay.sent), count(replay.planned)),
            count(replay.failed),
            count(replay.in_doubt),
            format!("{} [{}: {}]", replay.reason, cells.join(", "), replay.plan.describe_events()),
        ]
    });
    Ok(terminal::table(
        ["Replay", "Started (UTC)", "Who", "State", ">Sent", ">Failed", ">In doubt", "Why [cells: events]"],
        rows,
    )?)
}
