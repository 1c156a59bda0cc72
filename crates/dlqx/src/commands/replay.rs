use anyhow::{Context, Result, bail, ensure};
use dlqx_model::{
    ConfirmRequest, Plan, PreviewRequest, Replay, ReplayState,
    format::{count, plural},
};
use dlqx_server::{Actor, Explorer, Started};

use crate::{
    arguments,
    terminal::{self, note},
};

const TROUBLED_SHOWN: usize = 100;

pub async fn run(arguments: arguments::Replay) -> Result<()> {
    let explorer = arguments.look.place.open(arguments.destination.clone())?;
    let (actor, json) = (Actor::os_user(), arguments.look.json);
    let started = match arguments.resume {
        Some(id) => explorer.resume(&actor, id).await?,
        None => match plan_and_ask(&explorer, arguments).await? {
            Some(request) => explorer.confirm(&actor, request).await?,
            None => return Ok(()),
        },
    };
    let replay = follow(&explorer, &actor, started).await?;
    report(&explorer, &replay, json).await?;
    ensure!(replay.state == ReplayState::Done, "{} was cancelled.", replay.id);
    ensure!(replay.failed + replay.in_doubt == 0, "{} was not confirmed for every task.", replay.id);
    Ok(())
}

/// Nothing when there is nothing to send.
async fn plan_and_ask(explorer: &Explorer, arguments: arguments::Replay) -> Result<Option<ConfirmRequest>> {
    let query = arguments.look.query(explorer)?;
    let request = PreviewRequest { query, tasks: None, include_replayed: arguments.include_replayed };
    let plan = terminal::while_scanning(explorer, explorer.preview(request)).await?;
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
async fn follow(explorer: &Explorer, actor: &Actor, started: Started) -> Result<Replay> {
    let id = started.replay.id;
    let mut runner = started.runner.context("The plan had already been confirmed.")?;
    note(format!("{id} is running. Ctrl+C cancels it."));
    let bar = terminal::progress_bar("Sending", "tasks")?;
    bar.set_length(started.replay.planned);
    let how_to_resume = || format!("{id} is interrupted. Carry on with --resume {id}");
    let (mut interrupt, mut is_cancelling) = (Box::pin(tokio::signal::ctrl_c()), false);
    loop {
        tokio::select! {
            ended = &mut runner => {
                bar.finish_and_clear();
                ended?.with_context(how_to_resume)?;
                return Ok(explorer.replay(id).await?);
            }
            _ = &mut interrupt => {
                ensure!(!is_cancelling, how_to_resume());
                (interrupt, is_cancelling) = (Box::pin(tokio::signal::ctrl_c()), true);
                bar.set_message("(cancelling)");
                // It may have ended this instant, which the next turn of the loop reports.
                _ = explorer.cancel(actor, id).await;
            }
            () = tokio::time::sleep(terminal::TICK) => bar.set_position(explorer.replay(id).await?.settled()),
        }
    }
}

async fn report(explorer: &Explorer, replay: &Replay, json: bool) -> Result<()> {
    for task in explorer.troubled_tasks(replay.id).await?.into_iter().take(TROUBLED_SHOWN) {
        note(format!("{} in {}: {}", task.task_id, task.cell, task.trouble()));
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
