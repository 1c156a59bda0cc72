//! Cuts old replays' tasks down to what their statuses need. Audit events, and tasks that are still open, stay whole.

use chrono::TimeDelta;
use dlqx_model::{ReplayId, Result, Time, format::plural};

use crate::{Journal, audit, failed, sql};

/// Short transactions leave the journal free for the replays that are running.
const TASKS_PER_TRANSACTION: i64 = 20_000;

/// The settled tasks at the positions from `$3` to `$4` of the plan `$1`, whose replay is `$2`.
///
/// Two kinds keep a task from being sent twice, and so stay: one that another replay has too, which may yet claim it, and
/// one whose id is made up, starting with `$5`, which is known again by its locator.
macro_rules! settled_tasks {
    () => {
        " FROM plan_tasks WHERE plan = $1 AND seq >= $3 AND seq < $4 AND state IN ('sent', 'dismissed') AND doubted = 0 \
         AND substr(task_id, 1, length($5)) <> $5 \
         AND NOT EXISTS (SELECT 1 FROM returns WHERE replay = $2 AND returns.seq = plan_tasks.seq) \
         AND NOT EXISTS (SELECT 1 FROM plan_tasks AS other \
         WHERE other.confirmed = 1 AND other.task_key = plan_tasks.task_key AND other.plan <> $1)"
    };
}

impl Journal {
    /// Of the replays that last did anything before this. One that could still send something is left alone, and so is one
    /// whose returns have not been looked for over all of `horizon`.
    pub async fn retire_tasks(&self, before: Time, horizon: TimeDelta, made_up_id: &str) -> Result<()> {
        let select = "SELECT number, plan FROM replays WHERE retired IS NULL AND is_active = 0 AND failed + in_doubt = 0 \
                      AND (sent = 0 OR checked_at >= last_sent_at + $2) \
                      AND coalesce(last_sent_at, started_at) < $1 AND NOT EXISTS (SELECT 1 FROM plan_tasks \
                      WHERE plan_tasks.plan = replays.plan AND state IN ('planned', 'pending', 'in_flight')) ORDER BY number";
        let select = sql(select).bind(before).bind(horizon.num_microseconds());
        let due: Vec<(i64, i64)> = select.all(&mut *self.read().await?).await?;
        for (replay, plan) in due {
            self.retire_tasks_of(replay, plan, made_up_id).await?;
        }
        Ok(())
    }

    async fn retire_tasks_of(&self, replay: i64, plan: i64, made_up_id: &str) -> Result<()> {
        let last = sql("SELECT coalesce(max(seq), -1) FROM plan_tasks WHERE plan = $1").bind(plan);
        let (last,): (i64,) = last.one(&mut *self.read().await?).await?;
        for from in (0..=last).step_by(TASKS_PER_TRANSACTION as usize) {
            let mut transaction = self.write().await?;
            for statement in [
                concat!(
                    "INSERT INTO retired_tasks SELECT plan, seq, route, task_id, dead_at, attempted_at",
                    settled_tasks!()
                ),
                concat!("DELETE FROM plan_bodies WHERE plan = $1 AND seq IN (SELECT seq", settled_tasks!(), ")"),
                concat!("DELETE", settled_tasks!()),
            ] {
                let statement = sql(statement).bind(plan).bind(replay).bind(from).bind(from + TASKS_PER_TRANSACTION);
                statement.bind(made_up_id).run(&mut transaction).await?;
            }
            transaction.commit().await.map_err(failed)?;
        }
        let mut transaction = self.write().await?;
        let finish = "UPDATE replays SET retired = (SELECT count(*) FROM retired_tasks WHERE plan = $1) \
                      WHERE plan = $1 AND retired IS NULL RETURNING retired";
        if let Some((retired @ 1..,)) = sql(finish).bind(plan).optional::<(i64,)>(&mut transaction).await? {
            audit(&mut transaction, ReplayId(replay), "replay.retired", None, Some(&describe(retired))).await?;
        }
        transaction.commit().await.map_err(failed)
    }
}

pub(crate) fn describe(retired: i64) -> String {
    format!("`retention` has removed all but the status of {}.", plural(retired as u64, "task"))
}
