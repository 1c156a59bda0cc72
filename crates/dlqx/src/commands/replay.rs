use anyhow::{Result, bail, ensure};
use dlqx_model::{
    ConfirmRequest, Plan, PreviewRequest, Replay, ReplayState, TaskReplay,
    format::{count, plural},
};

use crate::{
    arguments,
    backend::Backend,
    terminal::{self, note},
};

const TROUBLED_SHOWN: usize = 100;

pub async fn run(arguments: arguments::Replay) -> Result<()> {
    let backend = arguments.look.place.open(arguments.destination.clone())?;
    let json = arguments.look.json;
    if let Some(id) = arguments.cancel {
        let replay = backend.cancel(id).await?;
        return report(&backend, &follow(&backend, replay).await?, json).await;
    }
    let started = match arguments.resume {
        Some(id) => backend.resume(id).await?,
        None => match plan_and_ask(&backend, arguments).await? {
            Some(request) => backend.confirm(request).await?,
            None => return Ok(()),
        },
    };
    let replay = follow(&backend, started).await?;
    report(&backend, &replay, json).await?;
    ensure!(replay.state == ReplayState::Done, "{} was cancelled.", replay.id);
    ensure!(replay.failed + replay.in_doubt == 0, "Some tasks of {} failed or are in doubt.", replay.id);
    Ok(())
}

/// Nothing when there is nothing to send.
async fn plan_and_ask(backend: &Backend, arguments: arguments::Replay) -> Result<Option<ConfirmRequest>> {
    let query = arguments.look.query(backend).await?;
    let request = PreviewRequest { include_replayed: arguments.include_replayed, ..query.into() };
    let plan = terminal::while_scanning(backend, backend.preview(request)).await?;
    let reason = arguments.reason.filter(|_| !arguments.dry_run && plan.to_send > 0);
    if arguments.look.json {
        describe(&plan).iter().for_each(note);
    } else {
        describe(&plan).iter().try_for_each(terminal::line)?;
    }
    terminal::warn_of(&plan.gaps);
    let Some(reason) = reason else {
        if arguments.look.json {
            terminal::json_line(&plan)?;
        } else {
            terminal::line("Nothing was sent.")?;
        }
        return Ok(None);
    };
    if !arguments.yes {
        let (tasks, environment) = (plural(plan.to_send, "task"), terminal::printable(plan.query.scope.environment()));
        eprint!("Send {tasks} in {environment} at {} a second? [y/N] ", arguments.rate);
        let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
        if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
            bail!("Nothing was sent. Answer y, or pass --yes.");
        }
    }
    Ok(Some(ConfirmRequest { plan_id: plan.plan_id, reason, rate: Some(arguments.rate) }))
}

fn describe(plan: &Plan) -> Vec<String> {
    let mut lines = vec![format!("{:>9}  selected", count(plan.selected))];
    lines.extend(plan.skipped().into_iter().map(|(tasks, why)| format!("{:>9}  skipped: {why}", count(tasks))));
    lines.push(format!("{:>9}  to send, in {}", count(plan.to_send), plural(plan.workspaces, "workspace")));
    lines.extend(
        plan.routes
            .iter()
            .map(|route| format!("{:>9}  from {} to {}", count(route.tasks), route.cell, route.destination)),
    );
    lines.extend(
        plan.patterns
            .iter()
            .map(|pattern| format!("{:>9}  {} ({})", count(pattern.count), pattern.label, pattern.class.key())),
    );
    if plan.other_patterns.count > 0 {
        lines.push(format!(
            "{:>9}  in {}",
            count(plan.other_patterns.count),
            plural(plan.other_patterns.values, "more pattern")
        ));
    }
    lines.extend(plan.warnings.iter().map(|warning| format!("warning: {warning}")));
    if plan.already_replayed > 0 {
        lines.push("To send replayed tasks again, add --include-replayed.".to_owned());
    }
    lines
}

/// The first Ctrl+C cancels cleanly. A second one leaves at once, as a crash would.
async fn follow(backend: &Backend, mut replay: Replay) -> Result<Replay> {
    let id = replay.id;
    if replay.cancelled_by.is_none() {
        note(format!("{id} is running. Ctrl+C cancels it."));
    }
    let bar = terminal::progress_bar("Sending", "tasks")?;
    bar.set_length(replay.planned);
    let (mut interrupt, mut is_cancelling) = (Box::pin(tokio::signal::ctrl_c()), false);
    while replay.state == ReplayState::Running {
        if tokio::time::timeout(terminal::TICK, &mut interrupt).await.is_ok() {
            ensure!(!is_cancelling, "{id} has not finished cancelling. See the history.");
            (interrupt, is_cancelling) = (Box::pin(tokio::signal::ctrl_c()), true);
            bar.set_message("(cancelling)");
            // It may have ended this instant, which the next line finds out.
            _ = backend.cancel(id).await;
        }
        replay = backend.replay(id).await?;
        bar.set_position(replay.settled());
    }
    bar.finish_and_clear();
    ensure!(
        replay.state.has_ended(),
        "{id} is interrupted. With the same source and destination, pass --resume {id} or --cancel {id}."
    );
    Ok(replay)
}

async fn report(backend: &Backend, replay: &Replay, json: bool) -> Result<()> {
    let troubled = backend.troubled_tasks(replay.id).await?;
    for ((cell, trouble), ids) in TaskReplay::by_trouble(&troubled) {
        let more =
            ids.len().checked_sub(TROUBLED_SHOWN).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
        note(format!(
            "{}{} in {cell}: {trouble}",
            ids[..ids.len().min(TROUBLED_SHOWN)].join(", "),
            more.unwrap_or_default()
        ));
    }
    if json {
        return terminal::json_line(replay);
    }
    let others = [
        (replay.possibly_duplicated, "of them possibly twice"),
        (replay.failed, "failed"),
        (replay.in_doubt, "in doubt"),
        (replay.skipped, "skipped"),
    ];
    let others: String = others
        .iter()
        .filter(|(tasks, _)| *tasks > 0)
        .map(|(tasks, what)| format!(", {} {what}", count(*tasks)))
        .collect();
    Ok(terminal::line(format!(
        "{} {}: {} sent{others}.",
        replay.id,
        replay.state.label().to_lowercase(),
        count(replay.sent)
    ))?)
}
