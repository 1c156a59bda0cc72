//! Which send each death followed.

use dlqx_journal::{Journal, Lookalike, Returned};
use dlqx_model::{Replay, ReplayId, Result, TaskReplay, TaskState, Time, WITHOUT_ERROR};
use dlqx_query::{CLOCK_SKEW, Death, RETURN_HORIZON};

#[derive(Default)]
pub(super) struct Attributed<'a> {
    pub returns: Vec<Returned>,
    pub unexplained: Vec<&'a Death>,
}

/// `deaths` are oldest first.
pub(super) async fn attribute<'a>(
    journal: &Journal,
    environment: &str,
    replays: &[&Replay],
    deaths: &'a [Death],
) -> Result<Attributed<'a>> {
    let tasks = deaths.iter().map(|death| (&*death.locator.cell, &*death.id)).collect();
    let history = journal.task_history(environment, tasks).await?;
    let mut attributed = Attributed::default();
    let mut strays = Vec::new();
    for death in deaths {
        let past = history.of(&death.locator.cell, &death.id);
        let named = past.iter().find(|task| Some(task.replay) == death.origin.replay);
        match cause_of(death, past) {
            Some(send) => {
                let sent_at = send.at.unwrap_or(death.dead_at);
                let mut back = returned(death, send.replay, Some(send.position), sent_at, &send.pattern);
                back.has_error &= !was_sent_unexplained(send, replays);
                back.was_unexplained =
                    back.has_error && send.died_again_unexplained && send.died_again_at == Some(death.dead_at);
                if send.died_again.is_none() || back.was_unexplained {
                    attributed.returns.push(back);
                }
            }
            // A send that is in doubt has arrived after all. Any other is not settled yet, or came later.
            None if named.is_some_and(|task| task.state != TaskState::InDoubt) => {}
            None if death.origin.replay.is_some() => strays.push(death),
            None => attributed.unexplained.push(death),
        }
    }
    for replay in replays {
        let names_it =
            |death: &&Death| death.origin.replay == Some(replay.id) && death.dead_at >= replay.started_at - CLOCK_SKEW;
        let own: Vec<_> = strays.extract_if(.., |death| names_it(death)).collect();
        if !own.is_empty() {
            attributed.returns.extend(place_strays(journal, replay, own).await?);
        }
    }
    // They name some other replay, perhaps only because their records were sent whole.
    attributed.unexplained.extend(strays);
    Ok(attributed)
}

/// Whether the task had no error when it was planned, so that a return's has nothing to be compared with.
fn was_sent_unexplained(send: &TaskReplay, replays: &[&Replay]) -> bool {
    let mut patterns =
        replays.iter().filter(|replay| replay.id == send.replay).flat_map(|replay| &replay.plan.patterns);
    patterns.any(|pattern| pattern.id == send.pattern && pattern.label.starts_with(WITHOUT_ERROR))
}

/// The send that a death followed, if any did.
fn cause_of<'a>(death: &Death, past: &'a [TaskReplay]) -> Option<&'a TaskReplay> {
    // A death after a success is that of another job with the same id.
    let sends = past
        .iter()
        .filter(|task| task.state == TaskState::Sent && task.succeeded_at.is_none_or(|at| at > death.dead_at));
    let ranked = sends.filter_map(|send| {
        let at = send.at?;
        let is_named = death.origin.replay == Some(send.replay);
        let is_in_time = (at - CLOCK_SKEW..at + RETURN_HORIZON).contains(&death.dead_at);
        // A time that is only exact to the second, or that the worker has copied, is the same for both deaths.
        let is_close = is_in_time || send.dead_at == death.dead_at;
        let is_another =
            send.dead_at < death.dead_at || (is_named && is_close && send.locator.digest != death.locator.digest);
        // The later death goes before the name, which a record that was sent whole may have kept from an earlier round.
        (is_another && (is_named || is_in_time)).then_some(((send.dead_at, is_named, at <= death.dead_at, at), send))
    });
    ranked.max_by_key(|(rank, _)| *rank).map(|(_, send)| send)
}

/// For systems that give a task a new id each time, or none. Such a death is the task's that alone has its payload.
async fn place_strays(journal: &Journal, replay: &Replay, mut strays: Vec<&Death>) -> Result<Vec<Returned>> {
    let known = journal.keys_of_returns(replay.id).await?;
    strays.retain(|death| !known.contains(&death.key()));
    let fingerprints: Vec<_> = strays.iter().map(|death| death.fingerprint).collect();
    let lookalikes = journal.lookalikes(replay.id, &fingerprints).await?;
    let patterns = journal.patterns_of(replay.id).await?;
    let mut returns = Vec::new();
    for death in strays {
        match lookalikes.get(&death.fingerprint).map(Vec::as_slice) {
            // The next look will find it sent.
            Some([Lookalike { state: TaskState::InFlight, .. }]) => {}
            Some([task @ Lookalike { state: TaskState::Sent, .. }]) => {
                returns.push(returned(death, replay.id, Some(task.position), task.attempted_at, &task.pattern));
            }
            _ => {
                let pattern = death.pattern.id.to_string();
                let unplaced = returned(death, replay.id, None, death.dead_at.max(replay.started_at), &pattern);
                returns.push(Returned { same_error: patterns.iter().any(|sent| death.has_pattern(sent)), ..unplaced });
            }
        }
    }
    Ok(returns)
}

/// `pattern` is that of the death that was replayed.
fn returned(death: &Death, replay: ReplayId, position: Option<i64>, sent_at: Time, pattern: &str) -> Returned {
    Returned {
        replay,
        position,
        cell: death.locator.cell.clone(),
        task_id: death.id.clone(),
        death_key: death.key(),
        sent_at,
        dead_at: death.dead_at,
        pattern: pattern.to_owned(),
        same_error: death.has_pattern(pattern),
        has_error: death.has_error,
        was_unexplained: false,
    }
}
