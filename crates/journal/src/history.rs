//! The replays, read back.

use chrono::TimeDelta;
use dlqx_model::{CheckName, HistoryFilter, Leftovers, Plan, Replay, ReplayId, Result, Time, time::from_micros};

use crate::{
    Journal, Json, ReplayProgress, Statement, replay_row::no_such_replay, retention, row, sql, stage::Standing,
};

row! {
    struct Row {
        number: i64,
        epoch: i64,
        actor: String,
        reason: String,
        accepted: Json<Vec<CheckName>>,
        override_reason: Option<String>,
        started_at: i64,
        course: Json<ReplayProgress>,
        last_sent_at: Option<i64>,
        checked_at: Option<i64>,
        in_flight: i64,
        /// Tasks that wait to be sent again, having perhaps arrived.
        waiting_in_doubt: i64,
        sent: i64,
        failed: i64,
        in_doubt: i64,
        skipped: i64,
        possibly_duplicated: i64,
        died_again_same: i64,
        died_again_other: i64,
        died_again_unexplained: i64,
        is_check_behind: i64,
        succeeded: i64,
        retired: Option<i64>,
        preview: Json<Plan>,
    }
}

impl Journal {
    /// Newest first. `actor` and `text` are left to the caller, since SQLite folds only ASCII.
    pub async fn history(&self, filter: &HistoryFilter, limit: u32) -> Result<Vec<Replay>> {
        let select = select()
            .then_with(" AND replays.number < ?", filter.before.map(|id| id.0))
            .then_with(" AND started_at >= ?", filter.from)
            .then_with(" AND started_at < ?", filter.to)
            .then_with(" AND environment = ?", filter.environment.as_ref())
            .then(" AND EXISTS (SELECT 1 FROM plan_kinds WHERE plan_kinds.plan = replays.plan")
            .then_with(" AND cell = ?", filter.cell.as_ref())
            .then_with(" AND substr(event, 1, length(?))", filter.event_prefix.as_ref())
            .then_with(" = ?", filter.event_prefix.as_ref());
        self.replays(select.then(") ORDER BY replays.number DESC LIMIT ?").bind(limit)).await
    }

    pub async fn replay(&self, id: ReplayId) -> Result<Replay> {
        self.replays(select_one(id.0)).await?.pop().ok_or_else(|| no_such_replay(id))
    }

    pub async fn interrupted(&self) -> Result<Vec<ReplayId>> {
        let select = sql("SELECT number FROM replays WHERE is_active = 1 ORDER BY number");
        let active: Vec<(i64,)> = select.all(&mut *self.read().await?).await?;
        let mut interrupted = Vec::new();
        for (number,) in active {
            if !self.has_runner(ReplayId(number)).await? {
                interrupted.push(ReplayId(number));
            }
        }
        Ok(interrupted)
    }

    /// Those that were confirmed, or sent a task, at or after `since`.
    pub async fn active_since(&self, environment: &str, since: Time) -> Result<Vec<Replay>> {
        let active = " AND environment = ? AND coalesce(last_sent_at, started_at) >= ? ORDER BY replays.number";
        self.replays(select().then(active).bind(environment).bind(since)).await
    }

    /// Those that have sent something, and have not been looked after for `horizon` past their last send.
    pub async fn awaiting_returns(&self, horizon: TimeDelta) -> Result<Vec<Replay>> {
        let awaiting = " AND sent > 0 AND coalesce(checked_at, 0) < last_sent_at + ?";
        self.replays(select().then(awaiting).bind(horizon.num_microseconds())).await
    }

    async fn replays(&self, select: Statement) -> Result<Vec<Replay>> {
        let rows: Vec<Row> = select.all(&mut *self.read().await?).await?;
        let mut replays = Vec::new();
        for mut row in rows {
            let may_have_runner =
                |row: &Row| matches!(row.course.0.stage.standing, Standing::Active | Standing::Paused);
            let has_runner = loop {
                if !may_have_runner(&row) || self.has_runner(ReplayId(row.number)).await? {
                    break may_have_runner(&row);
                }
                // The runner may have ended the replay, or a new one begun, since the row was read.
                let again: Row = select_one(row.number).one(&mut *self.read().await?).await?;
                let is_unchanged = (again.epoch, again.course.0.stage) == (row.epoch, row.course.0.stage);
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

fn select() -> Statement {
    sql("SELECT replays.*, preview, (SELECT count(*) FROM plan_tasks {INDEXED BY doubted_tasks} \
         WHERE plan_tasks.plan = replays.plan AND doubted = 1 AND attempted_at IS NOT NULL \
         AND state IN ('planned', 'pending')) AS waiting_in_doubt \
         FROM replays, plans WHERE plans.number = replays.plan")
}

fn select_one(number: i64) -> Statement {
    select().then(" AND replays.number = ?").bind(number)
}

impl Row {
    fn into_replay(self, has_runner: bool) -> Replay {
        let progress = self.course.0;
        let plan = self.preview.0;
        let state = progress.stage.state(has_runner);
        let abandoned = if has_runner { 0 } else { self.in_flight + self.waiting_in_doubt };
        let retired = self.retired.filter(|tasks| *tasks > 0).map(retention::describe);
        Replay {
            id: ReplayId(self.number),
            action: plan.action,
            actor: self.actor,
            reason: self.reason,
            accepted: self.accepted.0,
            override_reason: self.override_reason,
            state,
            controls: progress.controls(state, self.failed + self.in_doubt > 0),
            phase: progress.stage.phase.wait().filter(|_| progress.ended_at.is_none()),
            note: progress.whole_note().into_iter().chain(retired).reduce(|first, second| format!("{first} {second}")),
            removal: progress.removal.clone(),
            rollout: progress.rollout,
            started_at: from_micros(self.started_at),
            due_at: if progress.ended_at.is_none() { progress.due_at } else { None },
            last_sent_at: self.last_sent_at.map(from_micros),
            ended_at: progress.ended_at,
            cancelled_by: progress.cancelled_by,
            planned: plan.to_send,
            sent: self.sent as u64,
            in_flight: if has_runner { self.in_flight as u64 } else { 0 },
            failed: self.failed as u64,
            in_doubt: (self.in_doubt + abandoned) as u64,
            skipped: self.skipped as u64,
            possibly_duplicated: self.possibly_duplicated as u64,
            died_again_same: self.died_again_same as u64,
            died_again_other: self.died_again_other as u64,
            succeeded: self.succeeded as u64,
            not_seen_again: (self.sent - self.succeeded - self.died_again_same - self.died_again_other).max(0) as u64,
            died_again_unexplained: self.died_again_unexplained as u64,
            checked_at: self.checked_at.map(from_micros),
            is_check_behind: self.is_check_behind == 1,
            left: Leftovers::default(),
            plan,
        }
    }
}
