//! The replays, read back.

use chrono::TimeDelta;
use dlqx_model::{CheckName, HistoryFilter, Plan, Replay, ReplayId, Result, Time, time::from_micros};
use sqlx::{FromRow, QueryBuilder, Sqlite};

use crate::{Course, Journal, course::no_such_replay, failed, stage::Standing};

#[derive(FromRow)]
struct Row {
    number: i64,
    epoch: i64,
    actor: String,
    reason: String,
    #[sqlx(json)]
    accepted: Vec<CheckName>,
    override_reason: Option<String>,
    started_at: i64,
    #[sqlx(json)]
    course: Course,
    last_sent_at: Option<i64>,
    checked_at: Option<i64>,
    in_flight: u64,
    /// Tasks that wait to be sent again, having perhaps arrived.
    waiting_in_doubt: u64,
    sent: u64,
    failed: u64,
    in_doubt: u64,
    skipped: u64,
    possibly_duplicated: u64,
    died_again_same: u64,
    died_again_other: u64,
    #[sqlx(json)]
    preview: Plan,
}

impl Journal {
    /// Newest first. `actor` and `text` are left to the caller, since SQLite folds only ASCII.
    pub async fn history(&self, filter: &HistoryFilter, limit: u32) -> Result<Vec<Replay>> {
        let mut select = select();
        let micros = |time: Option<Time>| time.map(|time| time.timestamp_micros());
        let bounds = [
            (" AND replays.number < ", filter.before.map(|id| id.0)),
            (" AND started_at >= ", micros(filter.from)),
            (" AND started_at < ", micros(filter.to)),
        ];
        for (condition, value) in bounds.into_iter().filter(|(_, value)| value.is_some()) {
            select.push(condition).push_bind(value);
        }
        if let Some(environment) = &filter.environment {
            select.push(" AND environment = ").push_bind(environment);
        }
        select.push(" AND EXISTS (SELECT 1 FROM plan_kinds WHERE plan_kinds.plan = replays.plan");
        if let Some(cell) = &filter.cell {
            select.push(" AND cell = ").push_bind(cell);
        }
        if let Some(prefix) = &filter.event_prefix {
            select.push(" AND substr(event, 1, length(").push_bind(prefix).push(")) = ").push_bind(prefix);
        }
        select.push(") ORDER BY replays.number DESC LIMIT ").push_bind(limit);
        self.replays(select).await
    }

    pub async fn replay(&self, id: ReplayId) -> Result<Replay> {
        self.replays(select_one(id.0)).await?.pop().ok_or_else(|| no_such_replay(id))
    }

    pub async fn interrupted(&self) -> Result<Vec<ReplayId>> {
        let select = sqlx::query_scalar("SELECT number FROM replays WHERE is_active ORDER BY number");
        let active = select.fetch_all(&self.pool).await.map_err(failed)?;
        Ok(active.into_iter().map(ReplayId).filter(|id| !self.has_runner(*id)).collect())
    }

    /// Those that were confirmed, or sent a task, at or after `since`.
    pub async fn active_since(&self, environment: &str, since: Time) -> Result<Vec<Replay>> {
        let mut select = select();
        select.push(" AND environment = ").push_bind(environment);
        select.push(" AND coalesce(last_sent_at, started_at) >= ").push_bind(since.timestamp_micros());
        select.push(" ORDER BY replays.number");
        self.replays(select).await
    }

    /// Those that have sent something, and have not been looked after for `horizon` past their last send.
    pub async fn awaiting_returns(&self, horizon: TimeDelta) -> Result<Vec<Replay>> {
        let mut select = select();
        select
            .push(" AND sent > 0 AND coalesce(checked_at, 0) < last_sent_at + ")
            .push_bind(horizon.num_microseconds());
        self.replays(select).await
    }

    async fn replays(&self, mut select: QueryBuilder<Sqlite>) -> Result<Vec<Replay>> {
        let mut replays = Vec::new();
        for mut row in select.build_query_as::<Row>().fetch_all(&self.pool).await.map_err(failed)? {
            let may_have_runner = |row: &Row| matches!(row.course.stage.standing, Standing::Active | Standing::Paused);
            let has_runner = loop {
                if !may_have_runner(&row) || self.has_runner(ReplayId(row.number)) {
                    break may_have_runner(&row);
                }
                // The runner may have ended the replay, or a new one begun, since the row was read.
                let mut again = select_one(row.number);
                let again: Row = again.build_query_as().fetch_one(&self.pool).await.map_err(failed)?;
                let is_unchanged = (again.epoch, again.course.stage) == (row.epoch, row.course.stage);
                row = again;
                if is_unchanged {
                    break false;
                }
            };
            replays.push(row.into_replay(has_runner));
        }
        Ok(replays)
    }
}

fn select() -> QueryBuilder<Sqlite> {
    QueryBuilder::new(
        "SELECT replays.*, preview, (SELECT count(*) FROM plan_tasks INDEXED BY doubted_tasks \
         WHERE plan_tasks.plan = replays.plan AND doubted AND attempted_at IS NOT NULL \
         AND state IN ('planned', 'pending')) AS waiting_in_doubt \
         FROM replays, plans WHERE plans.number = replays.plan",
    )
}

fn select_one(number: i64) -> QueryBuilder<Sqlite> {
    let mut select = select();
    select.push(" AND replays.number = ").push_bind(number);
    select
}

impl Row {
    fn into_replay(self, has_runner: bool) -> Replay {
        let (course, plan) = (self.course, self.preview);
        let state = course.stage.state(has_runner);
        Replay {
            id: ReplayId(self.number),
            action: plan.action,
            actor: self.actor,
            reason: self.reason,
            accepted: self.accepted,
            override_reason: self.override_reason,
            state,
            controls: course.controls(state, self.failed + self.in_doubt > 0),
            note: course.note.or(course.canary_note),
            rollout: course.rollout,
            started_at: from_micros(self.started_at),
            due_at: course.due_at.filter(|_| course.ended_at.is_none()),
            last_sent_at: self.last_sent_at.map(from_micros),
            ended_at: course.ended_at,
            cancelled_by: course.cancelled_by,
            planned: plan.to_send,
            sent: self.sent,
            failed: self.failed,
            in_doubt: self.in_doubt + if has_runner { 0 } else { self.in_flight + self.waiting_in_doubt },
            skipped: self.skipped,
            possibly_duplicated: self.possibly_duplicated,
            died_again_same: self.died_again_same,
            died_again_other: self.died_again_other,
            not_seen_again: self.sent.saturating_sub(self.died_again_same + self.died_again_other),
            checked_at: self.checked_at.map(from_micros),
            plan,
        }
    }
}
