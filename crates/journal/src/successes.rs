//! The tasks that their framework completed after a send.

use dlqx_model::{ReplayId, Result, Time, time::from_micros};

use crate::{Journal, ReplayRow, failed, sql, statement::as_written};

const ROWS_PER_STATEMENT: usize = 1000;
const ROWS_PER_SELECT: u32 = 5000;

/// A task that was sent, and has neither succeeded nor died again.
pub struct Undecided {
    pub position: i64,
    /// An index into its plan's routes.
    pub route: usize,
    pub task_id: String,
    pub dead_at: Time,
}

impl Journal {
    /// The next page of them, in sending order.
    pub async fn undecided(&self, id: ReplayId, after: Option<i64>) -> Result<Vec<Undecided>> {
        let select = sql("SELECT seq, route, task_id, dead_at FROM plan_tasks \
            WHERE plan = (SELECT plan FROM replays WHERE number = $1) AND seq > $2 AND state = 'sent' AND succeeded_at IS NULL \
            AND NOT EXISTS (SELECT 1 FROM returns WHERE replay = $1 AND returns.seq = plan_tasks.seq) ORDER BY seq LIMIT $3");
        let select = select.bind(id.0).bind(after.unwrap_or(-1)).bind(ROWS_PER_SELECT);
        let rows: Vec<(i64, i64, String, i64)> = select.all(&mut *self.read().await?).await?;
        let task = |(position, route, task_id, dead_at)| Undecided {
            position,
            route: route as usize,
            task_id: as_written(task_id),
            dead_at: from_micros(dead_at),
        };
        Ok(rows.into_iter().map(task).collect())
    }

    /// Each is a task's position and when it was completed. Recording one again changes nothing.
    pub async fn record_successes(&self, id: ReplayId, successes: &[(i64, Time)]) -> Result<()> {
        for successes in successes.chunks(ROWS_PER_STATEMENT) {
            let mut transaction = self.write().await?;
            let update = sql("WITH done (seq, at) AS (VALUES ")
                .each("(?, ?)", successes, |row, (position, at)| row.bind(position).bind(at))
                .then(") UPDATE plan_tasks SET succeeded_at = done.at FROM done WHERE plan_tasks.seq = done.seq")
                .then(" AND plan = (SELECT plan FROM replays WHERE number = ?) AND succeeded_at IS NULL");
            let added = update.bind(id.0).run(&mut transaction).await?;
            let count = sql("UPDATE replays SET succeeded = succeeded + $2 WHERE number = $1");
            count.bind(id.0).bind(added as i64).run(&mut transaction).await?;
            transaction.commit().await.map_err(failed)?;
        }
        Ok(())
    }

    pub async fn successes_in_round(&self, row: &ReplayRow) -> Result<u64> {
        let count =
            sql("SELECT count(*) FROM plan_tasks WHERE plan = $1 AND attempted_at >= $2 AND succeeded_at IS NOT NULL");
        let count = count.bind(row.plan).bind(row.progress.round.began_at);
        count.one(&mut *self.read().await?).await.map(|(count,): (i64,)| count as u64)
    }
}
