//! What a runner writes: "in flight" before each send, how it ended after, and how far the replay has come.

use std::collections::BTreeMap;

use chrono::Utc;
use dlqx_model::{Locator, Removal, Result, SendFailure, TaskState, Time};

use crate::{
    Journal, Lease, ReplayRow, Transaction, alerts, audit, claims, controls, failed, name_of, now, row, sql,
    stage::{Event, Phase},
};

pub struct PendingTask {
    pub seq: i64,
    pub locator: Locator,
    pub death_key: String,
    pub route: u32,
    pub order_key: Option<i64>,
    /// Whether an earlier attempt may have arrived.
    pub doubted: bool,
    pub errored: bool,
    /// Whether it was in flight when the last runner stopped.
    pub cut_off: bool,
    /// Of its record and its edited body.
    pub bytes: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settled {
    pub seq: i64,
    pub result: Sending,
    /// Whether an attempt without an answer may have arrived. Such a task is in doubt, never failed or skipped.
    pub doubted: bool,
    /// Whether a worker has failed on it, and so may have done part of its work.
    pub errored: bool,
    /// The order key whose later tasks must not follow a failure.
    pub holds_back: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sending {
    Confirmed,
    Failed {
        cause: SendFailure,
        temporary: bool,
    },
    /// A failure of the task itself, which says nothing about the destination.
    Unsendable(String),
    Skipped(String),
    /// The runner was told to stop before its tries were used up.
    Postponed,
}

impl Sending {
    fn state(&self, doubted: bool) -> TaskState {
        match self {
            Self::Confirmed => TaskState::Sent,
            Self::Postponed => TaskState::Pending,
            Self::Failed { .. } | Self::Unsendable(_) | Self::Skipped(_) if doubted => TaskState::InDoubt,
            Self::Failed { .. } | Self::Unsendable(_) => TaskState::Failed,
            Self::Skipped(_) => TaskState::Skipped,
        }
    }
}

/// What a runner tells the journal between windows.
pub enum Report {
    DelayOver,
    /// What the source holds that cannot have come of the canary.
    BeforeCanary {
        unreadable: u64,
        deaths: Vec<u64>,
    },
    /// No task was left to try.
    NoCanary,
    CanarySent {
        watch_until: Time,
    },
    /// The canary's watch begins anew.
    WatchUntil(Time),
    CanaryPassed(String),
    WaitingFor(Option<String>),
    Removed(Removal),
}

/// Why a runner lets go.
pub enum Ending {
    /// It saw a pause or a cancellation.
    Told,
    Halt(String),
    RanOutOfTasks,
}

row! {
    struct PendingRow {
        seq: i64,
        locator: String,
        death_key: String,
        route: i64,
        order_key: Option<i64>,
        doubted: i64,
        errored: i64,
        cut_off: i64,
        bytes: i64,
    }
}

impl Journal {
    /// The next tasks in sending order, from position `from` on.
    pub async fn pending(&self, lease: &Lease, from: i64, limit: u32) -> Result<Vec<PendingTask>> {
        let select = "SELECT seq, locator, death_key, route, order_key, doubted, errored, cut_off, bytes FROM plan_tasks \
                      WHERE plan = $1 AND seq >= $2 AND state = 'pending' ORDER BY seq LIMIT $3";
        let rows = sql(select).bind(lease.plan).bind(from).bind(limit).all(&mut *self.read().await?).await?;
        let task = |PendingRow { seq, locator, death_key, route, order_key, doubted, errored, cut_off, bytes }| {
            Ok(PendingTask {
                seq,
                locator: locator.parse()?,
                death_key,
                route: route as u32,
                order_key,
                doubted: doubted == 1,
                errored: errored == 1,
                cut_off: cut_off == 1,
                bytes: bytes as usize,
            })
        };
        rows.into_iter().map(task).collect()
    }

    pub async fn replay_row(&self, lease: &Lease) -> Result<ReplayRow> {
        lease.check(&mut *self.read().await?).await
    }

    /// Closes one window and opens the next, in one transaction. Returns those of `next` that may be sent.
    pub async fn advance(&self, lease: &Lease, settled: &[Settled], next: &[i64]) -> Result<(ReplayRow, Vec<i64>)> {
        let mut transaction = self.write().await?;
        settle(&mut transaction, lease, settled).await?;
        let row = lease.check(&mut transaction).await?;
        let mut opened = Vec::new();
        if row.progress.may_go_on() && !next.is_empty() {
            let open = sql("UPDATE plan_tasks SET state = 'in_flight', attempted_at = ? WHERE plan = ? AND seq");
            let open = open.bind(now()).bind(lease.plan).among(next).then(" AND state = 'pending' RETURNING seq");
            opened.extend(open.all(&mut transaction).await?.into_iter().map(|(seq,): (i64,)| seq));
            let count = sql("UPDATE replays SET in_flight = $2, last_sent_at = $3 WHERE number = $1");
            count.bind(lease.replay.0).bind(opened.len() as i64).bind(now()).run(&mut transaction).await?;
        }
        transaction.commit().await.map_err(failed)?;
        Ok((row, opened))
    }

    /// A report that an operator has overtaken changes nothing.
    pub async fn report(&self, lease: &Lease, report: Report) -> Result<ReplayRow> {
        let mut transaction = self.write().await?;
        let mut row = lease.check(&mut transaction).await?;
        let progress = &mut row.progress;
        match report {
            _ if !progress.may_go_on() => {}
            Report::DelayOver => _ = progress.apply(Event::Completed(Phase::Scheduled)),
            Report::BeforeCanary { unreadable, deaths } if progress.stage.phase == Phase::Canary => {
                progress.round.began_at = Utc::now();
                progress.round.unreadable_before = Some(unreadable);
                progress.round.deaths_before = deaths;
                progress.note = None;
            }
            Report::NoCanary if progress.apply(Event::Completed(Phase::Canary)) => {
                progress.apply(Event::Completed(Phase::Watching));
            }
            Report::CanarySent { watch_until } if progress.apply(Event::Completed(Phase::Canary)) => {
                progress.due_at = Some(watch_until);
            }
            Report::WatchUntil(end) if progress.stage.phase == Phase::Watching => progress.due_at = Some(end),
            Report::CanaryPassed(evidence) if progress.apply(Event::Completed(Phase::Watching)) => {
                audit(&mut transaction, lease.replay, "canary.passed", None, Some(&evidence)).await?;
                progress.canary_note = Some(evidence);
            }
            Report::WaitingFor(what) => progress.note = what,
            Report::Removed(removal) => progress.removal = Some(removal),
            Report::BeforeCanary { .. }
            | Report::NoCanary
            | Report::CanarySent { .. }
            | Report::WatchUntil(_)
            | Report::CanaryPassed(_) => {}
        }
        row.save(&mut transaction).await?;
        transaction.commit().await.map_err(failed)?;
        Ok(row)
    }

    /// Closes the last window and lets go. The lease comes back if the replay was resumed in the meantime.
    pub async fn leave(&self, lease: Lease, settled: &[Settled], ending: Ending) -> Result<Option<Lease>> {
        let mut transaction = self.write().await?;
        settle(&mut transaction, &lease, settled).await?;
        let mut row = lease.check(&mut transaction).await?;
        match ending {
            _ if row.progress.cancelled_by.is_some() => controls::cancel(&mut transaction, &mut row).await?,
            Ending::Halt(why) if row.progress.apply(Event::Halted) => {
                claims::release(&mut transaction, lease.plan).await?;
                audit(&mut transaction, lease.replay, "replay.halted", None, Some(&why)).await?;
                alerts::raise_halt(&mut transaction, &row, &why).await?;
                row.progress.note = Some(why);
            }
            Ending::RanOutOfTasks if row.progress.apply(Event::RanOutOfTasks) => {
                row.progress.ended_at = Some(Utc::now());
                audit(&mut transaction, lease.replay, "replay.ended", None, Some("done")).await?;
            }
            _ if row.progress.may_go_on() => return transaction.commit().await.map(|()| Some(lease)).map_err(failed),
            _ => {
                // Paused. Letting go before the commit means that whoever resumes next finds the lock free.
                lease.release().await;
                return transaction.commit().await.map(|()| None).map_err(failed);
            }
        }
        row.save(&mut transaction).await?;
        transaction.commit().await.map_err(failed)?;
        Ok(None)
    }
}

/// The caller checks the lease before it commits.
async fn settle(transaction: &mut Transaction, lease: &Lease, settled: &[Settled]) -> Result<()> {
    let mut alike: BTreeMap<_, Vec<i64>> = BTreeMap::new();
    for task in settled.iter() {
        alike.entry((&task.result, task.doubted, task.errored)).or_default().push(task.seq);
    }
    for ((result, doubted, errored), seqs) in alike {
        let may_run_twice = errored && *result == Sending::Confirmed;
        let doubted = doubted || may_run_twice;
        let state = result.state(doubted);
        let (detail, quote) = match result {
            _ if may_run_twice => (Some("Possibly twice: a worker had failed on an earlier attempt".to_owned()), None),
            Sending::Confirmed | Sending::Postponed => (None, None),
            Sending::Failed { cause, .. } => (Some(cause.detail.clone()), cause.quote.as_ref()),
            Sending::Unsendable(why) | Sending::Skipped(why) => (Some(why.clone()), None),
        };
        let temporary = matches!(result, Sending::Failed { temporary: true, .. });
        let close =
            sql("UPDATE plan_tasks SET state = ?, doubted = ?, errored = ?, detail = ?, quote = ?, temporary = ?, \
            cut_off = 0 WHERE plan = ? AND seq");
        let close = close.bind(name_of(state)).bind(doubted).bind(errored).bind(detail).bind(quote).bind(temporary);
        close.bind(lease.plan).among(&seqs).run(transaction).await?;
        count(transaction, lease, state, doubted, seqs.len() as u64).await?;
    }
    let failures = settled.iter().filter(|task| matches!(task.result, Sending::Failed { .. } | Sending::Unsendable(_)));
    for order_key in failures.filter_map(|task| task.holds_back) {
        let hold = "UPDATE plan_tasks {INDEXED BY tasks_in_order} SET state = 'held_back', \
                    detail = 'An earlier task of its key was not sent' WHERE plan = $1 AND order_key = $2 AND state = 'pending'";
        let held = sql(hold).bind(lease.plan).bind(order_key).run(transaction).await?;
        count(transaction, lease, TaskState::Skipped, false, held).await?;
    }
    Ok(())
}

async fn count(
    transaction: &mut Transaction,
    lease: &Lease,
    state: TaskState,
    doubted: bool,
    tasks: u64,
) -> Result<()> {
    let add = sql("UPDATE replays SET in_flight = 0, sent = sent + ?, failed = failed + ?, in_doubt = in_doubt + ?, \
         skipped = skipped + ?, possibly_duplicated = possibly_duplicated + ? WHERE number = ?");
    let tasks_if = |grows: bool| if grows { tasks as i64 } else { 0 };
    let add = add
        .bind(tasks_if(state == TaskState::Sent))
        .bind(tasks_if(state == TaskState::Failed))
        .bind(tasks_if(state == TaskState::InDoubt))
        .bind(tasks_if(state == TaskState::Skipped))
        .bind(tasks_if(state == TaskState::Sent && doubted));
    add.bind(lease.replay.0).run(transaction).await.map(drop)
}
