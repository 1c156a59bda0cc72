use std::{collections::BTreeMap, io::IsTerminal};

use anyhow::{Result, bail, ensure};
use dlqx_model::{
    Action, ConfirmRequest, Control, GoOnRequest, Outcome, PreviewRequest, Replay, ReplayState, ReplayTasksRequest,
    Wait,
};

use super::{history::offer_leftovers, plan::preview_and_ask};
use crate::{
    arguments,
    backend::Backend,
    input,
    terminal::{self, note},
};

const TROUBLED_SHOWN: u32 = 100;

pub async fn run(arguments: arguments::Replay) -> Result<()> {
    let arguments::Replay { confirmation, rate, how, destination, steering, look } = arguments;
    let backend = look.open(destination).await?;
    let started = match steering.chosen() {
        Some((id, control)) => {
            let mut replay = backend.replay(id).await?;
            // First, so that a replay that is resumed more slowly never has a window at the old rate.
            if let Some(rate) = rate.filter(|_| replay.ended_at.is_none()) {
                replay = backend.set_rate(id, rate).await?;
            }
            match control {
                Some(Control::GoOn) => replay = go_on(&backend, &replay).await?,
                Some(control) => replay = backend.control(id, control).await?,
                None => {}
            }
            if let Some(rate) = rate.filter(|rate| *rate != replay.rollout.rate) {
                replay = backend.set_rate(id, rate).await?;
            }
            match control {
                Some(Control::Resume | Control::Retry) => replay,
                _ if backend.has_runner() => replay,
                Some(Control::Cancel) => return report(&backend, &follow(&backend, replay).await?, look.json).await,
                _ => return report(&backend, &replay, look.json).await,
            }
        }
        None => {
            let payload = how.payload.as_deref().map(input::read).transpose()?;
            let selection = match how.left_of {
                Some(id) => backend.replay(id).await?.request_for_leftovers(backend.setup().await?.now),
                None => look.query(&backend).await?.into(),
            };
            let request = PreviewRequest {
                action: how.action(),
                include_replayed: how.include_replayed,
                reset_retries: how.reset_retries,
                payload,
                transform: how.transform.clone(),
                max_replays: how.max_replays,
                ..selection
            };
            let with_rollout = |request| ConfirmRequest {
                rate,
                canary: how.canary,
                watch_seconds: how.watch,
                delivery_lag_seconds: how.delivery_lag,
                halt_over_percent: how.halt_over,
                delay_seconds: how.delay,
                jitter_seconds: how.jitter,
                closing_seconds: how.watch.filter(|_| how.canary.unwrap_or(0) == 0),
                remove_settled: how.remove_settled,
                ..request
            };
            let Some(request) = preview_and_ask(&backend, request, confirmation, look.json, with_rollout).await? else {
                return Ok(());
            };
            backend.confirm(request).await?
        }
    };
    let replay = follow(&backend, started).await?;
    report(&backend, &replay, look.json).await?;
    let id = replay.id;
    let is_removal_incomplete = replay.removal.is_some_and(|removal| removal.incomplete.is_some());
    match replay.state {
        ReplayState::Done if is_removal_incomplete => {
            bail!("Settled messages may be left in the queue. To try again, run `dlqx collect --remove-settled`.")
        }
        ReplayState::Done if replay.failed + replay.in_doubt == 0 => Ok(()),
        ReplayState::Done => bail!("Some tasks of {id} failed or are in doubt. To send only those, pass --retry {id}."),
        ReplayState::Cancelled => bail!("{id} was cancelled."),
        state => bail!(
            "{id} is {}. With the same source and destination, pass --resume {id} or --cancel {id}.",
            state.label().to_lowercase()
        ),
    }
}

pub async fn dismiss(arguments::Dismiss { confirmation, restore, look }: arguments::Dismiss) -> Result<()> {
    let backend = look.open(None).await?;
    let dismissal = match restore {
        Some(id) => backend.control(id, Control::Restore).await?,
        None => {
            let request = PreviewRequest { action: Action::Dismiss, ..look.query(&backend).await?.into() };
            let Some(request) = preview_and_ask(&backend, request, confirmation, look.json, |request| request).await?
            else {
                return Ok(());
            };
            backend.confirm(request).await?
        }
    };
    report(&backend, &dismissal, look.json).await
}

/// Skips only the phase that the replay was seen in. A script, which cannot be asked, is taken at its word.
async fn go_on(backend: &Backend, replay: &Replay) -> Result<Replay> {
    if replay.phase == Some(Wait::Canary) && std::io::stdin().is_terminal() {
        let question = format!("Send the rest of {} without its canary's verdict?", replay.id);
        ensure!(terminal::agrees(&question)?, "Nothing was skipped.");
    }
    Ok(backend.go_on(replay.id, GoOnRequest { phase: replay.phase }).await?)
}

/// Until it stops. The first Ctrl+C cancels cleanly; a second one leaves at once, as a crash would.
async fn follow(backend: &Backend, mut replay: Replay) -> Result<Replay> {
    let id = replay.id;
    if replay.cancelled_by.is_none() {
        note(format!("{id} has begun. Ctrl+C cancels it."));
    }
    let bar = terminal::progress_bar("Sending", "tasks")?;
    bar.set_length(replay.planned);
    let mut interrupt = Box::pin(crate::interrupt::take());
    let mut is_cancelling = false;
    let mut told = None;
    while replay.state.is_active() {
        let news = news(&replay);
        if let Some(text) = news.as_ref().filter(|_| news != told) {
            bar.suspend(|| note(text));
        }
        told = news;
        if tokio::time::timeout(terminal::TICK, &mut interrupt).await.is_ok() {
            ensure!(!is_cancelling, "{id} has not finished cancelling. See the history.");
            interrupt = Box::pin(crate::interrupt::take());
            is_cancelling = true;
            bar.set_message("(cancelling)");
            // It may have ended this instant, which the next line finds out.
            _ = backend.control(id, Control::Cancel).await;
        }
        replay = backend.replay(id).await?;
        bar.set_position(replay.settled());
    }
    bar.finish_and_clear();
    // A paused runner may still be settling its window.
    backend.shut_down().await;
    Ok(backend.replay(id).await?)
}

fn news(replay: &Replay) -> Option<String> {
    let Some(due) = replay.due_at else { return replay.note.clone() };
    let wait = format!("{} until {} UTC.", replay.state.label(), terminal::time(due));
    let note = replay.note.as_ref().unwrap_or(&wait);
    Some(format!("{note} To go on now, pass --go-on {} in another terminal.", replay.id))
}

async fn report(backend: &Backend, replay: &Replay, json: bool) -> Result<()> {
    let troubles = [
        (Outcome::PossiblyDuplicated, replay.possibly_duplicated),
        (Outcome::InDoubt, replay.in_doubt),
        (Outcome::Failed, replay.failed),
    ];
    for (outcome, tasks) in troubles.into_iter().filter(|(_, tasks)| *tasks > 0) {
        let request = ReplayTasksRequest { outcome: Some(outcome), after: None, limit: Some(TROUBLED_SHOWN) };
        let shown = backend.replay_tasks(replay.id, request).await?;
        let mut by_cause = BTreeMap::<_, Vec<_>>::new();
        for task in &shown {
            let cause = format!(
                "in {}: {}: {}",
                task.locator.cell,
                task.label(),
                task.trouble().unwrap_or("No answer was recorded")
            );
            by_cause.entry(cause).or_default().push(task.task_id.as_str());
        }
        for (cause, ids) in by_cause {
            note(format!("{} {cause}", ids.join(", ")));
        }
        if tasks > shown.len() as u64 {
            note(format!(
                "And {} more, which `dlqx history --replay {}` lists.",
                tasks - shown.len() as u64,
                replay.id
            ));
        }
    }
    let outcome = format!("{} {}: {}.", replay.id, replay.state.label().to_lowercase(), replay.describe_counts());
    let remarks: Vec<_> = replay.note.clone().into_iter().chain(offer_leftovers(replay)).collect();
    let outcome = format!("{outcome} {}", remarks.join(" "));
    if json {
        remarks.iter().for_each(note);
        return terminal::json_line(replay);
    }
    Ok(terminal::line(outcome.trim_end())?)
}
