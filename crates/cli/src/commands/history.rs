use std::io;

use anyhow::Result;
use dlqx_model::{HistoryFilter, Outcome, Replay, ReplayId, ReplayTasksRequest, TriageEntry};

use crate::{
    arguments::History,
    backend::Backend,
    terminal::{self, line, time},
};

pub async fn run(history: History) -> Result<()> {
    let backend = history.place.open_for_history().await?;
    let mut filter = HistoryFilter::from(history.entries);
    if let Err(error) = backend.look_for_returns().await {
        terminal::note(format!("warning: outcomes may be out of date. {error}"));
    }
    if let Some(id) = history.replay {
        return show_one(&backend, id, history.outcome, history.json).await;
    }
    if history.triage {
        let entries = backend.triage_history(filter).await?;
        let print =
            |entry: &TriageEntry| Ok(describe_entry(entry).into_iter().chain([String::new()]).try_for_each(line)?);
        return entries.iter().try_for_each(if history.json { terminal::json_line } else { print });
    }
    if history.csv {
        return Ok(terminal::file(&backend.history_csv(filter).await?)?);
    }
    let is_filtered = filter != HistoryFilter::default();
    while let replays @ [.., oldest] = &backend.history(filter.clone()).await?[..] {
        filter.before = Some(oldest.id);
        replays
            .iter()
            .try_for_each(|replay| if history.json { terminal::json_line(replay) } else { Ok(print(replay)?) })?;
    }
    if filter.before.is_none() && !history.json {
        line(if is_filtered { "No entry matches." } else { "Nothing has been replayed yet." })?;
    }
    Ok(())
}

/// Not a table: a reason needs the whole width of the terminal.
fn print(replay: &Replay) -> io::Result<()> {
    let plan = &replay.plan;
    line(format!("{}  {} UTC  {} by {}", replay.id, time(replay.started_at), replay.action.label(), replay.actor))?;
    line(format!("  {}", replay.reason))?;
    replay.override_reason.iter().try_for_each(|why| line(format!("  Overrode the playbook: {why}")))?;
    line(format!("  {} in {}: {}", plan.cells().join(", "), plan.query.scope.environment(), plan.describe_events()))?;
    line(format!("  {}: {}", replay.state.label(), replay.describe_counts()))?;
    replay.note.iter().try_for_each(|note| line(format!("  {note}")))?;
    offer_leftovers(replay).iter().try_for_each(|offer| line(format!("  {offer}")))?;
    line("")
}

pub fn offer_leftovers(replay: &Replay) -> Option<String> {
    Some(format!("{} To replay them, pass --left-of {}.", replay.left.describe()?, replay.id))
}

pub fn describe_entry(entry: &TriageEntry) -> Vec<String> {
    let what = entry.describe(|until| format!("{} UTC", time(until)));
    let heading = format!("{} UTC  {what}: {}", time(entry.at), entry.title);
    std::iter::once(heading).chain(entry.note.iter().map(|note| format!("  {note}"))).collect()
}

async fn show_one(backend: &Backend, id: ReplayId, outcome: Option<Outcome>, json: bool) -> Result<()> {
    if !json {
        print(&backend.replay(id).await?)?;
        let events = backend.replay_events(id).await?.into_iter();
        let rows = events.map(|event| {
            [time(event.at), event.actor.unwrap_or_default(), event.action, event.detail.unwrap_or_default()]
        });
        terminal::table(["When (UTC)", "Who", "What", "Detail"], rows)?;
        line("")?;
    }
    let mut request = ReplayTasksRequest { outcome, after: None, limit: Some(u32::MAX) };
    while let tasks @ [.., last] = &backend.replay_tasks(id, request.clone()).await?[..] {
        request.after = Some(last.position);
        if json {
            tasks.iter().try_for_each(terminal::json_line)?;
            continue;
        }
        let rows = tasks.iter().map(|task| {
            let tried = task.at.map(time).unwrap_or_default();
            let trouble = task.trouble().unwrap_or_default();
            [task.task_id.clone(), task.locator.cell.clone(), tried, task.label().into(), trouble.into()]
        });
        terminal::table(["Task", "Cell", "Tried (UTC)", "Outcome", "Detail"], rows)?;
    }
    Ok(())
}
