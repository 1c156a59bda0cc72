use anyhow::{Context, Result};
use chrono::{TimeDelta, Utc};
use dlqx_model::{
    Narrowing, Status, Summary, TriageRequest, Triaged,
    format::{count, plural},
};

use crate::{
    arguments::Triage,
    terminal::{self, line, time},
};

pub async fn run(triage: Triage) -> Result<()> {
    let look = &triage.look;
    let backend = triage.look.open(None).await?;
    let horizon = TimeDelta::seconds(backend.setup().await?.horizon_seconds);
    let mut query = look.query_or_since(Some(horizon), &backend).await?;
    let Some((action, pattern)) = triage.action().zip(look.selection.pattern.clone()) else {
        query.filter.0.extend(Status::SETTLED.map(Narrowing::hiding));
        let summary = terminal::while_scanning(&backend, backend.open_patterns(&query)).await?;
        terminal::warn_of(&summary.gaps);
        return if look.json { summary.patterns.iter().try_for_each(terminal::json_line) } else { print(&summary) };
    };
    let until =
        triage.decision.mute.map(|length| Utc::now().checked_add_signed(length).context("That mute is too long."));
    let request = TriageRequest { query, pattern, action, until: until.transpose()?, note: triage.note };
    let done = terminal::while_scanning(&backend, backend.triage(request)).await?;
    terminal::warn_of(&done.gaps);
    if look.json {
        return terminal::json_line(&done);
    }
    let Triaged { entry, left, .. } = done;
    line(format!("{}: {}", entry.describe(|until| format!("{} UTC", time(until))), entry.title))?;
    if left > 0 && action == dlqx_model::TriageAction::Resolve {
        line(format!("Still open: {}. See `dlqx replay` and `dlqx dismiss`.", plural(left, "task")))?;
    }
    Ok(())
}

fn print(summary: &Summary) -> Result<()> {
    summary.watching_since.iter().try_for_each(|since| line(format!("Watching since {} UTC.", time(*since))))?;
    if summary.patterns.is_empty() {
        let gaps = summary.gaps.describe().map(|gaps| format!(" in what could be seen ({gaps})")).unwrap_or_default();
        return Ok(line(format!("Nothing is left to triage{gaps}."))?);
    }
    let rows = summary.patterns.iter().map(|pattern| {
        let triage = pattern.triage.as_ref();
        let note = triage.and_then(|triage| triage.entries.iter().find_map(|entry| entry.note.as_ref()));
        let error = pattern.title() + &note.map(|note| format!(" (note: {note})")).unwrap_or_default();
        let state = triage.map_or("", |triage| triage.state.label()).to_owned();
        [state, count(pattern.count), pattern.id.clone(), time(pattern.last_seen), error]
    });
    terminal::table(["State", ">Open", "Pattern", "Last seen (UTC)", "Error"], rows)?;
    let other = summary.other_patterns;
    if other.values > 0 {
        line(format!("and {} in {}", plural(other.count, "task"), plural(other.values, "smaller pattern")))?;
    }
    Ok(())
}
