//! What a runner writes: "in flight" before each send, how it ended after, and how far the replay has come.

use std::collections::BTreeMap;

use chrono::Utc;
use dlqx_model::{Locator, Result, Time};
use sqlx::{FromRow, QueryBuilder, Sqlite};

use crate::{
    Journal, Lease, Orders, Transaction, alerts, audit, claims, controls, failed, now,
    stage::{Event, Phase},
};

#[derive(FromRow)]
pub struct PendingTask {
    pub seq: i64,
    #[sqlx(try_from = "String")]
    pub locator: Locator,
    pub death_key: String,
    pub route: u32,
    pub order_key: Option<i64>,
    /// Whether an earlier attempt may have arrived.
    pub doubted: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Settled {
    pub seq: i64,
    pub result: Sending,
    /// Whether an attempt without an answer may have arrived. Such a task is in doubt, never failed or skipped.
    pub doubted: bool,
    /// The order key whose later tasks must not follow a failure.
    pub holds_back: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Sending {
    Confirmed,
    Failed {
        cause: String,
        temporary: bool,
    },
    /// A failure of the task itself, which says nothing about the destination.
    Unsendable(String),
    Skipped(String),
    /// The runner was told to stop before its tries were used up.
    Postponed,
}

/// What a runner tells the journal between windows.
pub enum Report {
    DelayOver,
    UnreadableBeforeCanary(u64),
    CanarySent { watch_until: Time },
    CanaryPassed(String),
    WaitingFor(Option<String>),
}

/// Why a runner lets go.
pub enum Ending {
    /// It saw a pause or a cancellation.
    Told,
    Halt(String),
    RanOutOfTasks,
}

impl Journal {
    /// The next tasks in sending order, from position `from` on.
    pub async fn pending(&self, lease: &Lease, from: i64, limit: u32) -> Result<Vec<PendingTask>> {
        let select = "SELECT seq, locator, death_key, route, order_key, doubted FROM plan_tasks \
                      WHERE plan = $1 AND seq >= $2 AND state = 'pending' ORDER BY seq LIMIT $3";
        sqlx::query_as(select).bind(lease.plan).bind(from).bind(limit).fetch_all(&self.pool).await.map_err(failed)
    }

    pub async fn orders(&self, lease: &Lease) -> Result<Orders> {
        lease.check(&mut *self.pool.acquire().await.map_err(failed)?).await
    }

    /// Closes one window and opens the next, in one transaction. Returns those of `next` that may be sent.
    pub async fn advance(&self, lease: &Lease, settled: &[Settled], next: &[i64]) -> Result<(Orders, Vec<i64>)> {
        let mut transaction = self.write().await?;
        settle(&mut transaction, lease, settled).await?;
        let (orders, mut opened) = (lease.check(&mut transaction).await?, Vec::new());
        if orders.course.may_go_on() && !next.is_empty() {
            let mut open = QueryBuilder::new("UPDATE plan_tasks SET state = 'in_flight', attempted_at = ");
            open.push_bind(now());
            where_tasks(&mut open, lease, next).push(" AND state = 'pending' RETURNING seq");
            opened = open.build_query_scalar().fetch_all(&mut *transaction).await.map_err(failed)?;
            let count = sqlx::query("UPDATE replays SET in_flight = $2, last_sent_at = $3 WHERE number = $1");
            count
                .bind(lease.replay.0)
                .bind(opened.len() as i64)
                .bind(now())
                .execute(&mut *transaction)
                .await
                .map_err(failed)?;
        }
        transaction.commit().await.map_err(failed)?;
        Ok((orders, opened))
    }

    /// A report that an operator has overtaken changes nothing.
    pub async fn report(&self, lease: &Lease, report: Report) -> Result<Orders> {
        let mut transaction = self.write().await?;
        let mut orders = lease.check(&mut transaction).await?;
        let course = &mut orders.course;
        match report {
            _ if !course.may_go_on() => {}
            Report::DelayOver => _ = course.apply(Event::Completed(Phase::Scheduled)),
            Report::UnreadableBeforeCanary(records) => course.round.unreadable_before = Some(records),
            Report::CanarySent { watch_until } if course.apply(Event::Completed(Phase::Canary)) => {
                course.due_at = Some(watch_until);
            }
            Report::CanaryPassed(evidence) if course.apply(Event::Completed(Phase::Watching)) => {
                audit(&mut transaction, lease.replay, "canary.passed", None, Some(&evidence)).await?;
                course.canary_note = Some(evidence);
            }
            Report::WaitingFor(what) => course.note = what,
            Report::CanarySent { .. } | Report::CanaryPassed(_) => {}
        }
        orders.save(&mut transaction).await?;
        transaction.commit().await.map_err(failed)?;
        Ok(orders)
    }

    /// Closes the last window and lets go. The lease comes back if the replay was resumed in the meantime.
    pub async fn leave(&self, lease: Lease, settled: &[Settled], ending: Ending) -> Result<Option<Lease>> {
        let mut transaction = self.write().await?;
        settle(&mut transaction, &lease, settled).await?;
        let mut orders = lease.check(&mut transaction).await?;
        match ending {
            _ if orders.course.cancelled_by.is_some() => controls::cancel(&mut transaction, &mut orders).await?,
            Ending::Halt(why) if orders.course.apply(Event::Halted) => {
                claims::release(&mut transaction, lease.plan).await?;
                audit(&mut transaction, lease.replay, "replay.halted", None, Some(&why)).await?;
                alerts::raise_halt(&mut transaction, &orders, &why).await?;
                orders.course.note = Some(why);
            }
            Ending::RanOutOfTasks if orders.course.apply(Event::RanOutOfTasks) => {
                orders.course.ended_at = Some(Utc::now());
                audit(&mut transaction, lease.replay, "replay.ended", None, Some("done")).await?;
            }
            _ => {
                // Paused. Letting go before the commit means that whoever resumes next finds the lock free.
                let kept = Some(lease).filter(|_| orders.course.may_go_on());
                return transaction.commit().await.map(|()| kept).map_err(failed);
            }
        }
        orders.save(&mut transaction).await?;
        transaction.commit().await.map_err(failed)?;
        Ok(None)
    }
}

/// The caller checks the lease before it commits.
async fn settle(transaction: &mut Transaction, lease: &Lease, settled: &[Settled]) -> Result<()> {
    let mut alike: BTreeMap<_, Vec<i64>> = BTreeMap::new();
    settled.iter().for_each(|task| alike.entry((&task.result, task.doubted)).or_default().push(task.seq));
    for ((result, doubted), seqs) in alike {
        let (state, detail, temporary) = match (result, doubted) {
            (Sending::Confirmed, _) => ("sent", None, false),
            (Sending::Postponed, _) => ("pending", None, false),
            (Sending::Failed { cause, temporary }, true) => ("in_doubt", Some(cause), *temporary),
            (Sending::Failed { cause, temporary }, false) => ("failed", Some(cause), *temporary),
            (Sending::Unsendable(why), false) => ("failed", Some(why), false),
            (Sending::Unsendable(why) | Sending::Skipped(why), true) => ("in_doubt", Some(why), false),
            (Sending::Skipped(why), false) => ("skipped", Some(why), false),
        };
        let mut close = QueryBuilder::new("UPDATE plan_tasks SET state = ");
        close.push_bind(state).push(", doubted = ").push_bind(doubted).push(", detail = ").push_bind(detail);
        close.push(", temporary = ").push_bind(temporary);
        where_tasks(&mut close, lease, &seqs).build().execute(&mut **transaction).await.map_err(failed)?;

        // Each final state has a counter of the same name.
        let counters = Some(state).filter(|state| *state != "pending").into_iter();
        let counters = counters.chain((state == "sent" && doubted).then_some("possibly_duplicated"));
        count(transaction, lease, counters, seqs.len() as u64).await?;
    }
    let failures = settled.iter().filter(|task| matches!(task.result, Sending::Failed { .. } | Sending::Unsendable(_)));
    for order_key in failures.filter_map(|task| task.holds_back) {
        let hold = "UPDATE plan_tasks INDEXED BY tasks_in_order SET state = 'held_back', \
                    detail = 'An earlier task of its key was not sent' WHERE plan = $1 AND order_key = $2 AND state = 'pending'";
        let held =
            sqlx::query(hold).bind(lease.plan).bind(order_key).execute(&mut **transaction).await.map_err(failed)?;
        count(transaction, lease, ["skipped"].into_iter(), held.rows_affected()).await?;
    }
    Ok(())
}

async fn count(
    transaction: &mut Transaction,
    lease: &Lease,
    counters: impl Iterator<Item = &str>,
    tasks: u64,
) -> Result<()> {
    let mut add = QueryBuilder::new("UPDATE replays SET in_flight = 0");
    counters.for_each(|counter| _ = add.push(format!(", {counter} = {counter} + ")).push_bind(tasks as i64));
    add.push(" WHERE number = ").push_bind(lease.replay.0).build().execute(&mut **transaction).await.map_err(failed)?;
    Ok(())
}

fn where_tasks<'a>(update: &'a mut QueryBuilder<Sqlite>, lease: &Lease, seqs: &[i64]) -> &'a mut QueryBuilder<Sqlite> {
    let mut list = update.push(" WHERE plan = ").push_bind(lease.plan).push(" AND seq IN (").separated(", ");
    seqs.iter().for_each(|seq| _ = list.push_bind(seq));
    update.push(")")
}
