//! Freezing a plan, and turning it into a replay.

use std::num::NonZeroU32;

use chrono::TimeDelta;
use dlqx_model::{Error, Locator, Plan, Reason, ReplayId, Result, Time};
use sqlx::QueryBuilder;

use crate::{Journal, Lease, Transaction, audit, failed, now};

/// An older preview says too little about the present to be confirmed.
const PLAN_LIFETIME: TimeDelta = TimeDelta::hours(1);
const ROWS_PER_INSERT: usize = 500;
/// Short transactions leave the journal free for the replays that are running.
const ROWS_PER_TRANSACTION: usize = 20_000;

/// Tests whether the task of the outer `plan_tasks` row has a row in another plan that meets a condition.
macro_rules! elsewhere {
    ($index:literal, $condition:literal) => {
        concat!(
            " WHERE plan = $1 AND state = 'planned' AND EXISTS (SELECT 1 FROM plan_tasks AS other INDEXED BY ",
            $index,
            " WHERE other.environment = plan_tasks.environment AND other.cell = plan_tasks.cell",
            " AND other.task_id = plan_tasks.task_id AND ",
            $condition,
            ") RETURNING seq"
        )
    };
}

pub struct PlannedTask {
    pub locator: Locator,
    pub task_id: String,
    pub dead_at: Time,
    pub death_key: String,
    pub pattern: String,
}

/// A plan that is still being written.
pub struct Draft {
    number: i64,
    pub id: String,
}

/// Positions in the plan of the tasks that other replays have touched.
pub struct Screening {
    pub in_other_replay: Vec<i64>,
    pub already_replayed: Vec<i64>,
    /// These stay in the plan, though an earlier attempt may have arrived.
    pub in_doubt: Vec<i64>,
}

impl Journal {
    /// Writes the tasks in sending order, less those that must not be sent.
    pub async fn draft(
        &self,
        environment: &str,
        frozen_at: Time,
        include_replayed: bool,
        tasks: impl Iterator<Item = PlannedTask>,
    ) -> Result<(Draft, Screening)> {
        let id = format!("{:032x}", rand::random::<u128>());
        let mut transaction = self.write().await?;
        let expired =
            sqlx::query("DELETE FROM plans WHERE frozen_at < $1 AND number NOT IN (SELECT plan FROM replays)");
        expired.bind(oldest_valid()).execute(&mut *transaction).await.map_err(failed)?;
        let insert = "INSERT INTO plans (id, frozen_at, include_replayed) VALUES ($1, $2, $3) RETURNING number";
        let insert = sqlx::query_scalar(insert).bind(&id).bind(frozen_at.timestamp_micros()).bind(include_replayed);
        let number: i64 = insert.fetch_one(&mut *transaction).await.map_err(failed)?;

        let mut tasks = tasks.enumerate().peekable();
        while let Some(&(written, _)) = tasks.peek() {
            if written > 0 && written % ROWS_PER_TRANSACTION == 0 {
                transaction.commit().await.map_err(failed)?;
                transaction = self.write().await?;
            }
            let columns =
                "INSERT INTO plan_tasks (plan, seq, environment, cell, task_id, dead_at, death_key, locator, pattern) ";
            let mut insert = QueryBuilder::new(columns);
            insert.push_values(tasks.by_ref().take(ROWS_PER_INSERT), |mut row, (seq, task)| {
                row.push_bind(number).push_bind(seq as i64).push_bind(environment).push_bind(&task.locator.cell);
                row.push_bind(task.task_id).push_bind(task.dead_at.timestamp_micros()).push_bind(task.death_key);
                row.push_bind(task.locator.to_string()).push_bind(task.pattern);
            });
            insert.build().execute(&mut *transaction).await.map_err(failed)?;
        }
        let screening = screen(&mut transaction, number).await?;
        let drop_skipped = sqlx::query("DELETE FROM plan_tasks WHERE plan = $1 AND state = 'skipped'");
        drop_skipped.bind(number).execute(&mut *transaction).await.map_err(failed)?;
        transaction.commit().await.map_err(failed)?;
        Ok((Draft { number, id }, screening))
    }

    /// Only now can the plan be confirmed.
    pub async fn freeze(&self, draft: Draft, plan: &Plan) -> Result<()> {
        let update = sqlx::query("UPDATE plans SET preview = $2 WHERE number = $1").bind(draft.number);
        update.bind(serde_json::to_string(plan).map_err(failed)?).execute(&self.pool).await.map_err(failed)?;
        Ok(())
    }

    pub async fn plan(&self, plan_id: &str) -> Result<Plan> {
        let select =
            sqlx::query_scalar("SELECT preview FROM plans WHERE id = $1 AND preview IS NOT NULL").bind(plan_id);
        let preview: Option<String> = select.fetch_optional(&self.pool).await.map_err(failed)?;
        serde_json::from_str(&preview.ok_or_else(no_such_plan)?).map_err(failed)
    }

    /// Claims the plan's tasks and starts its replay. A plan that was confirmed before yields no lease.
    pub async fn confirm(
        &self,
        plan_id: &str,
        actor: &str,
        reason: &Reason,
        rate: NonZeroU32,
    ) -> Result<(ReplayId, Option<Lease>)> {
        let mut transaction = self.write().await?;
        let select = "SELECT plans.number, frozen_at, replays.number FROM plans LEFT JOIN replays ON plan = plans.number \
                      WHERE id = $1 AND preview IS NOT NULL";
        let found: Option<(i64, i64, Option<i64>)> =
            sqlx::query_as(select).bind(plan_id).fetch_optional(&mut *transaction).await.map_err(failed)?;
        let plan = match found {
            Some((_, _, Some(replay))) => return Ok((ReplayId(replay), None)),
            Some((plan, frozen_at, None)) if frozen_at >= oldest_valid() => plan,
            _ => return Err(no_such_plan()),
        };

        // Other replays may have taken tasks since the preview.
        let screening = screen(&mut transaction, plan).await?;
        let skipped = (screening.in_other_replay.len() + screening.already_replayed.len()) as i64;
        let claim = sqlx::query("UPDATE plan_tasks SET state = 'pending' WHERE plan = $1 AND state = 'planned'");
        claim.bind(plan).execute(&mut *transaction).await.map_err(failed)?;
        let insert = "INSERT INTO replays (plan, actor, reason, rate, started_at, skipped) \
                      VALUES ($1, $2, $3, $4, $5, $6) RETURNING number, epoch";
        let insert = sqlx::query_as(insert).bind(plan).bind(actor).bind(reason.as_str()).bind(rate.get());
        let (number, epoch) = insert.bind(now()).bind(skipped).fetch_one(&mut *transaction).await.map_err(failed)?;
        let replay = ReplayId(number);
        audit(&mut transaction, replay, "replay.confirmed", Some(actor), Some(reason.as_str())).await?;
        let lock = self.lock_replay(replay).await?.ok_or_else(|| failed(format!("the lock of {replay} is taken")))?;
        transaction.commit().await.map_err(failed)?;
        Ok((replay, Some(Lease { replay, plan, epoch, _lock: lock })))
    }
}

/// Marks the planned tasks that another replay holds, or has sent from this death or a later one.
async fn screen(transaction: &mut Transaction, plan: i64) -> Result<Screening> {
    let mut update = async |sql: &'static str| {
        sqlx::query_scalar(sql).bind(plan).fetch_all(&mut **transaction).await.map_err(failed)
    };
    Ok(Screening {
        in_other_replay: update(concat!(
            "UPDATE plan_tasks SET state = 'skipped', detail = 'Another replay was sending it'",
            elsewhere!("claims", "other.state IN ('pending', 'in_flight')")
        ))
        .await?,
        // Including replayed tasks on purpose covers only the sends that the preview knew of.
        already_replayed: update(concat!(
            "UPDATE plan_tasks SET state = 'skipped', detail = 'Another replay had sent it'",
            elsewhere!(
                "attempts",
                "other.attempted_at IS NOT NULL AND other.state = 'sent' AND other.dead_at >= plan_tasks.dead_at \
                 AND other.attempted_at >= (SELECT frozen_at * include_replayed FROM plans WHERE number = $1)"
            )
        ))
        .await?,
        in_doubt: update(concat!(
            "UPDATE plan_tasks SET doubted = 1",
            elsewhere!(
                "attempts",
                "other.attempted_at IS NOT NULL AND other.state = 'in_doubt' AND other.dead_at >= plan_tasks.dead_at"
            )
        ))
        .await?,
    })
}

fn oldest_valid() -> i64 {
    (chrono::Utc::now() - PLAN_LIFETIME).timestamp_micros()
}

fn no_such_plan() -> Error {
    Error::not_found("That plan is unknown or over an hour old. Preview the replay again.")
}
