//! What a runner writes: "in flight" before each send, and how it ended after.

use std::collections::BTreeMap;

use dlqx_model::{Error, Locator, ReplayId, Result};
use sqlx::{QueryBuilder, Sqlite};

use crate::{Journal, Lease, Transaction, audit, failed, now};

pub struct PendingTask {
    pub seq: i64,
    pub locator: Locator,
    pub death_key: String,
    /// Whether an earlier attempt may have arrived.
    pub doubted: bool,
}

#[derive(Debug)]
pub struct Settled {
    pub seq: i64,
    pub outcome: Outcome,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Sent { possibly_duplicated: bool },
    Failed(String),
    InDoubt(String),
}

impl Journal {
    /// The next tasks in sending order, from position `from` on.
    pub async fn pending(&self, lease: &Lease, from: i64, limit: u32) -> Result<Vec<PendingTask>> {
        let select = "SELECT seq, locator, death_key, doubted FROM plan_tasks \
                      WHERE plan = $1 AND seq >= $2 AND state = 'pending' ORDER BY seq LIMIT $3";
        let rows: Vec<(i64, String, String, bool)> = sqlx::query_as(select)
            .bind(lease.plan)
            .bind(from)
            .bind(limit)
            .fetch_all(&self.pool)
            .await
            .map_err(failed)?;
        let task = |(seq, locator, death_key, doubted): (_, String, _, _)| {
            Ok(PendingTask { seq, locator: locator.parse()?, death_key, doubted })
        };
        rows.into_iter().map(task).collect()
    }

    /// Closes one window and opens the next, in one transaction. False means cancelled: `next` must not be sent.
    pub async fn advance(&self, lease: &Lease, settled: &[Settled], next: &[i64]) -> Result<bool> {
        let mut transaction = self.write().await?;
        let cancelled = lease.check(&mut transaction).await?;
        settle(&mut transaction, lease, settled).await?;
        if !cancelled && !next.is_empty() {
            let mut open = QueryBuilder::new("UPDATE plan_tasks SET state = 'in_flight', attempted_at = ");
            open.push_bind(now());
            update_tasks(&mut transaction, open, lease, next).await?;
        }
        transaction.commit().await.map_err(failed)?;
        Ok(!cancelled)
    }

    /// Closes the last window and lets go of the replay, which the next runner carries on with.
    pub async fn hand_back(&self, lease: Lease, settled: &[Settled]) -> Result<()> {
        self.advance(&lease, settled, &[]).await.map(drop)
    }

    /// Closes the last window and ends the replay. Tasks that are left were cancelled, and lose their claims.
    pub async fn finish(&self, lease: Lease, settled: &[Settled]) -> Result<()> {
        let mut transaction = self.write().await?;
        lease.check(&mut transaction).await?;
        settle(&mut transaction, &lease, settled).await?;
        let mut release = async |doubted: bool, state: &str, detail: &str| {
            let update =
                "UPDATE plan_tasks SET state = $3, detail = $4 WHERE plan = $1 AND state = 'pending' AND doubted = $2";
            let update = sqlx::query(update).bind(lease.plan).bind(doubted).bind(state).bind(detail);
            update.execute(&mut *transaction).await.map(|done| done.rows_affected() as i64).map_err(failed)
        };
        let skipped = release(false, "skipped", "The replay was cancelled first").await?;
        let in_doubt = release(true, "in_doubt", "Cancelled after an attempt that may have arrived").await?;
        let state = if skipped + in_doubt > 0 { "cancelled" } else { "done" };
        let end = "UPDATE replays SET state = $2, ended_at = $3, skipped = skipped + $4, in_doubt = in_doubt + $5 \
                   WHERE number = $1";
        let end = sqlx::query(end).bind(lease.replay.0).bind(state).bind(now()).bind(skipped).bind(in_doubt);
        end.execute(&mut *transaction).await.map_err(failed)?;
        audit(&mut transaction, lease.replay, "replay.ended", None, Some(state)).await?;
        transaction.commit().await.map_err(failed)?;
        _ = std::fs::remove_file(self.lock_path(lease.replay));
        Ok(())
    }

    /// Asks the runner, in whichever process, to stop before its next window.
    pub async fn request_cancel(&self, replay: ReplayId, actor: &str) -> Result<()> {
        let mut transaction = self.write().await?;
        let update =
            "UPDATE replays SET cancelled_by = coalesce(cancelled_by, $2) WHERE number = $1 AND state = 'running'";
        let update = sqlx::query(update).bind(replay.0).bind(actor).execute(&mut *transaction).await.map_err(failed)?;
        if update.rows_affected() == 0 {
            return Err(Error::conflict(format!("{replay} has already ended.")));
        }
        audit(&mut transaction, replay, "replay.cancel_requested", Some(actor), None).await?;
        transaction.commit().await.map_err(failed)
    }
}

async fn settle(transaction: &mut Transaction, lease: &Lease, settled: &[Settled]) -> Result<()> {
    let mut by_outcome: BTreeMap<&Outcome, Vec<i64>> = BTreeMap::new();
    settled.iter().for_each(|task| by_outcome.entry(&task.outcome).or_default().push(task.seq));
    for (outcome, seqs) in by_outcome {
        let (state, doubted, detail) = match outcome {
            Outcome::Sent { possibly_duplicated } => ("sent", *possibly_duplicated, None),
            Outcome::Failed(cause) => ("failed", false, Some(cause)),
            Outcome::InDoubt(cause) => ("in_doubt", true, Some(cause)),
        };
        let mut close = QueryBuilder::new("UPDATE plan_tasks SET state = ");
        close.push_bind(state).push(", doubted = ").push_bind(doubted).push(", detail = ").push_bind(detail);
        update_tasks(transaction, close, lease, &seqs).await?;

        // Each final state has a counter of the same name.
        let count = seqs.len() as i64;
        let mut add = QueryBuilder::new(format!("UPDATE replays SET {state} = {state} + "));
        add.push_bind(count).push(", possibly_duplicated = possibly_duplicated + ");
        add.push_bind(if state == "sent" && doubted { count } else { 0 });
        add.push(" WHERE number = ").push_bind(lease.replay.0);
        add.build().execute(&mut **transaction).await.map_err(failed)?;
    }
    Ok(())
}

async fn update_tasks(
    transaction: &mut Transaction,
    mut update: QueryBuilder<Sqlite>,
    lease: &Lease,
    seqs: &[i64],
) -> Result<()> {
    let mut list = update.push(" WHERE plan = ").push_bind(lease.plan).push(" AND seq IN (").separated(", ");
    seqs.iter().for_each(|seq| _ = list.push_bind(seq));
    update.push(")").build().execute(&mut **transaction).await.map_err(failed)?;
    Ok(())
}
