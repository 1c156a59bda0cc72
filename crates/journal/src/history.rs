//! The journal read back: replays, and what became of their tasks.

use std::{collections::BTreeMap, num::NonZeroU32};

use dlqx_model::{Error, Plan, Replay, ReplayId, ReplayState, Result, TaskReplay, TaskRow, time::from_micros};
use sqlx::{FromRow, QueryBuilder};

use crate::{Journal, failed};

const TASK_COLUMNS: &str = "SELECT replays.number AS replay, cell, task_id, dead_at, plan_tasks.state, attempted_at, \
                            doubted, detail FROM plan_tasks";

#[derive(FromRow)]
struct ReplayRow {
    number: i64,
    actor: String,
    reason: String,
    rate: NonZeroU32,
    state: String,
    started_at: i64,
    ended_at: Option<i64>,
    cancelled_by: Option<String>,
    sent: u64,
    failed: u64,
    in_doubt: u64,
    skipped: u64,
    possibly_duplicated: u64,
    preview: String,
}

#[derive(FromRow)]
struct TaskReplayRow {
    replay: i64,
    cell: String,
    task_id: String,
    dead_at: i64,
    state: String,
    attempted_at: Option<i64>,
    doubted: bool,
    detail: Option<String>,
}

impl Journal {
    /// Newest first, starting with the one before `before`.
    pub async fn history(&self, before: Option<ReplayId>, limit: u32) -> Result<Vec<Replay>> {
        let before = before.map_or(i64::MAX, |id| id.0);
        let mut replays = self.read_replays(before, limit).await?;
        for replay in replays.iter_mut().filter(|replay| !replay.state.has_ended() && !self.has_runner(replay.id)) {
            // The runner may have finished since the row was read.
            match self.read_replays(replay.id.0 + 1, 1).await?.pop().filter(|again| again.state.has_ended()) {
                Some(ended) => *replay = ended,
                None => {
                    replay.state = ReplayState::Interrupted;
                    replay.in_doubt += self.unsettled_doubts(replay.id).await?;
                }
            }
        }
        Ok(replays)
    }

    pub async fn replay(&self, id: ReplayId) -> Result<Replay> {
        let found =
            self.history(Some(ReplayId(id.0.saturating_add(1))), 1).await?.pop().filter(|replay| replay.id == id);
        found.ok_or_else(|| Error::not_found(format!("There is no replay {id} in this journal.")))
    }

    pub async fn interrupted(&self) -> Result<Vec<ReplayId>> {
        let select = sqlx::query_scalar("SELECT number FROM replays WHERE state = 'running' ORDER BY number");
        let running = select.fetch_all(&self.pool).await.map_err(failed)?;
        Ok(running.into_iter().map(ReplayId).filter(|id| !self.has_runner(*id)).collect())
    }

    /// A replay's tasks that failed, are in doubt or may have arrived twice.
    pub async fn troubled_tasks(&self, id: ReplayId, limit: u32) -> Result<Vec<TaskReplay>> {
        let mut select = QueryBuilder::new(TASK_COLUMNS);
        select.push(" JOIN replays USING (plan) WHERE replays.number = ").push_bind(id.0);
        select
            .push(" AND (doubted OR plan_tasks.state IN ('failed', 'in_flight')) ORDER BY doubted DESC, seq LIMIT ")
            .push_bind(limit);
        let rows: Vec<TaskReplayRow> = select.build_query_as().fetch_all(&self.pool).await.map_err(failed)?;
        rows.into_iter().map(TryInto::try_into).collect()
    }

    /// Fills in each row's `replays`.
    pub async fn add_replays(&self, environment: &str, rows: &mut [TaskRow]) -> Result<()> {
        let mut by_cell: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        rows.iter().for_each(|row| by_cell.entry(&row.locator.cell).or_default().push(&row.id));
        let mut found: BTreeMap<(String, String), Vec<TaskReplay>> = BTreeMap::new();
        for (cell, ids) in by_cell {
            let mut select = QueryBuilder::new("");
            let halves = [
                ("", "attempts", "attempted_at IS NOT NULL"),
                (" UNION ", "claims", "plan_tasks.state IN ('pending', 'in_flight')"),
            ];
            for (joint, index, condition) in halves {
                select.push(format!(
                    "{joint}{TASK_COLUMNS} INDEXED BY {index} JOIN replays USING (plan) WHERE {condition}"
                ));
                select.push(" AND environment = ").push_bind(environment).push(" AND cell = ").push_bind(cell);
                let mut list = select.push(" AND task_id IN (").separated(", ");
                ids.iter().for_each(|id| _ = list.push_bind(id));
                select.push(")");
            }
            let select = select.push(" ORDER BY replay").build_query_as::<TaskReplayRow>();
            for row in select.fetch_all(&self.pool).await.map_err(failed)? {
                found.entry((row.cell.clone(), row.task_id.clone())).or_default().push(row.try_into()?);
            }
        }
        for row in rows {
            row.replays = found.get(&(row.locator.cell.clone(), row.id.clone())).cloned().unwrap_or_default();
        }
        Ok(())
    }

    /// The tasks that an interrupted replay may have sent without recording it.
    async fn unsettled_doubts(&self, id: ReplayId) -> Result<u64> {
        let count = "SELECT count(*) FROM plan_tasks JOIN replays USING (plan) WHERE replays.number = $1 \
                     AND (plan_tasks.state = 'in_flight' OR (plan_tasks.state = 'pending' AND doubted))";
        sqlx::query_scalar(count).bind(id.0).fetch_one(&self.pool).await.map_err(failed)
    }

    async fn read_replays(&self, before: i64, limit: u32) -> Result<Vec<Replay>> {
        let select = "SELECT replays.*, preview FROM replays JOIN plans ON plans.number = plan \
                      WHERE replays.number < $1 ORDER BY replays.number DESC LIMIT $2";
        let rows: Vec<ReplayRow> =
            sqlx::query_as(select).bind(before).bind(limit).fetch_all(&self.pool).await.map_err(failed)?;
        rows.into_iter().map(TryInto::try_into).collect()
    }
}

impl TryFrom<ReplayRow> for Replay {
    type Error = Error;

    fn try_from(row: ReplayRow) -> Result<Self> {
        let plan: Plan = serde_json::from_str(&row.preview).map_err(failed)?;
        Ok(Self {
            id: ReplayId(row.number),
            actor: row.actor,
            reason: row.reason,
            state: serde_json::from_value(row.state.into()).map_err(failed)?,
            rate: row.rate,
            started_at: from_micros(row.started_at),
            ended_at: row.ended_at.map(from_micros),
            cancelled_by: row.cancelled_by,
            planned: plan.to_send,
            sent: row.sent,
            failed: row.failed,
            in_doubt: row.in_doubt,
            skipped: row.skipped,
            possibly_duplicated: row.possibly_duplicated,
            plan,
        })
    }
}

impl TryFrom<TaskReplayRow> for TaskReplay {
    type Error = Error;

    fn try_from(row: TaskReplayRow) -> Result<Self> {
        Ok(Self {
            replay: ReplayId(row.replay),
            cell: row.cell,
            task_id: row.task_id,
            dead_at: from_micros(row.dead_at),
            possibly_duplicated: row.doubted && row.state == "sent",
            state: serde_json::from_value(row.state.into()).map_err(failed)?,
            at: row.attempted_at.map(from_micros),
            detail: row.detail,
        })
    }
}
