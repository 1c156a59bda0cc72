//! The replays' tasks, read back.

use std::collections::HashMap;

use dlqx_model::{Locator, Outcome, ReplayId, Result, Return, TaskReplay, Time, TimeRange, time::from_micros};

use crate::{Journal, Statement, named, row, sql, statement::as_written, task_key};

const KEYS_PER_SELECT: usize = 1000;
const ROWS_PER_SELECT: u32 = 20_000;

row! {
    struct Row {
        replay: i64,
        action: String,
        seq: i64,
        task_key: i64,
        locator: String,
        task_id: String,
        dead_at: i64,
        pattern: String,
        state: String,
        attempted_at: Option<i64>,
        doubted: i64,
        errored: i64,
        detail: Option<String>,
        quote: Option<String>,
        same_error: Option<i64>,
        returned_at: Option<i64>,
        has_error: Option<i64>,
        is_check_behind: i64,
        succeeded_at: Option<i64>,
    }
}

/// What the replays have done with some tasks.
pub struct TaskHistory<'a> {
    environment: &'a str,
    by_key: HashMap<i64, Vec<TaskReplay>>,
}

impl TaskHistory<'_> {
    /// Oldest first.
    pub fn of(&self, cell: &str, task_id: &str) -> &[TaskReplay] {
        self.by_key.get(&task_key(self.environment, cell, task_id)).map_or(&[], Vec::as_slice)
    }
}

/// A task that was sent or dismissed.
pub struct Handled {
    /// An index into its plan's routes.
    pub route: usize,
    pub task_id: String,
    pub dead_at: Time,
    pub at: Time,
}

/// A record that a replay has sent, may have sent or is about to.
pub struct SentRecord {
    pub replay: ReplayId,
    pub locator: Locator,
}

/// How far a replay's handled tasks have been read.
#[derive(Clone, Copy, Default)]
pub struct Bookmark {
    epoch: i64,
    seq: i64,
}

impl Journal {
    /// `tasks` yields cells and task ids.
    pub async fn task_history<'a>(&self, environment: &'a str, tasks: Vec<(&str, &str)>) -> Result<TaskHistory<'a>> {
        let mut by_key: HashMap<_, Vec<_>> = HashMap::new();
        let mut keys: Vec<_> = tasks.into_iter().map(|(cell, id)| task_key(environment, cell, id)).collect();
        keys.sort_unstable();
        keys.dedup();
        for keys in keys.chunks(KEYS_PER_SELECT) {
            let select = select()
                .then(" WHERE confirmed = 1 AND plan_tasks.task_key")
                .among(keys)
                .then(" ORDER BY replays.number");
            for row in select.all::<Row>(&mut *self.read().await?).await? {
                by_key.entry(row.task_key).or_default().push(row.into_task()?);
            }
        }
        Ok(TaskHistory { environment, by_key })
    }

    /// Those that died in the range, and whose id starts with this.
    pub async fn sent_records(&self, environment: &str, id_prefix: &str, range: TimeRange) -> Result<Vec<SentRecord>> {
        let select = sql("SELECT replays.number, locator FROM plans JOIN replays ON replays.plan = plans.number \
            JOIN plan_tasks ON plan_tasks.plan = plans.number \
            WHERE environment = $1 AND substr(task_id, 1, length($2)) = $2 AND dead_at >= $3 AND dead_at < $4 \
            AND state IN ('pending', 'in_flight', 'sent', 'in_doubt')");
        let select = select.bind(environment).bind(id_prefix).bind(range.from()).bind(range.to());
        let rows: Vec<(i64, String)> = select.all(&mut *self.read().await?).await?;
        let record =
            |(replay, locator): (i64, String)| Ok(SentRecord { replay: ReplayId(replay), locator: locator.parse()? });
        rows.into_iter().map(record).collect()
    }

    /// In sending order.
    pub async fn replay_tasks(
        &self,
        id: ReplayId,
        outcome: Option<Outcome>,
        after: Option<i64>,
        limit: u32,
    ) -> Result<Vec<TaskReplay>> {
        let condition = outcome.map_or("TRUE", |outcome| match outcome {
            Outcome::Failed => "state = 'failed'",
            Outcome::InDoubt => {
                "(state IN ('in_doubt', 'in_flight') OR state IN ('planned', 'pending') AND doubted = 1 AND attempted_at IS NOT NULL)"
            }
            Outcome::PossiblyDuplicated => "state = 'sent' AND doubted = 1",
            Outcome::DiedAgainSame => "same_error = 1",
            Outcome::DiedAgainOther => "same_error = 0",
            Outcome::NotSeenAgain => "state = 'sent' AND same_error IS NULL AND succeeded_at IS NULL",
            Outcome::Succeeded => "succeeded_at IS NOT NULL",
            Outcome::Skipped => "state IN ('skipped', 'held_back')",
            Outcome::Waiting => "state IN ('planned', 'pending') AND NOT (doubted = 1 AND attempted_at IS NOT NULL)",
        });
        let select = select().then(" WHERE replays.number = ? AND plan_tasks.seq > ? AND ").then(condition);
        let select = select.then(" ORDER BY plan_tasks.seq LIMIT ?").bind(id.0).bind(after.unwrap_or(-1)).bind(limit);
        let rows: Vec<Row> = select.all(&mut *self.read().await?).await?;
        rows.into_iter().map(Row::into_task).collect()
    }

    /// Hands over each task that was sent or dismissed since the bookmark, and moves that on. Some may come twice.
    pub async fn handled_since(
        &self,
        id: ReplayId,
        bookmark: &mut Bookmark,
        mut take: impl FnMut(Handled),
    ) -> Result<()> {
        let head = sql("SELECT plan, epoch FROM replays WHERE number = $1").bind(id.0);
        let (plan, epoch): (i64, i64) = head.one(&mut *self.read().await?).await?;
        // A new runner may have gone back to tasks that had failed.
        let mut from = if epoch == bookmark.epoch { bookmark.seq } else { 0 };
        let unsettled = "SELECT seq FROM plan_tasks WHERE plan = $1 AND seq >= $2 AND state IN ('pending', 'in_flight') \
                         ORDER BY seq LIMIT 1";
        let unsettled: Option<(i64,)> = sql(unsettled).bind(plan).bind(from).optional(&mut *self.read().await?).await?;
        loop {
            let select = "SELECT seq, route, task_id, dead_at, attempted_at FROM plan_tasks \
                          WHERE plan = $1 AND seq >= $2 AND state IN ('sent', 'dismissed') \
                          UNION ALL SELECT seq, route, task_id, dead_at, attempted_at FROM retired_tasks \
                          WHERE plan = $1 AND seq >= $2 ORDER BY seq LIMIT $3";
            let select = sql(select).bind(plan).bind(from).bind(ROWS_PER_SELECT);
            let columns = "seq, route, task_id, dead_at, attempted_at";
            let rows: Vec<(i64, usize, String, i64, i64)> =
                select.all_at_once(columns, &mut *self.read().await?).await?;
            let is_last = rows.len() < ROWS_PER_SELECT as usize;
            for (seq, route, task_id, dead_at, attempted_at) in rows {
                from = from.max(seq + 1);
                let task_id = as_written(task_id);
                take(Handled { route, task_id, dead_at: from_micros(dead_at), at: from_micros(attempted_at) });
            }
            if is_last {
                *bookmark = Bookmark { epoch, seq: unsettled.map_or(from, |(seq,)| seq) };
                return Ok(());
            }
        }
    }
}

fn select() -> Statement {
    sql(
        "SELECT replays.number AS replay, action, plan_tasks.seq, plan_tasks.task_key, locator, task_id, plan_tasks.dead_at, \
         plan_tasks.pattern, state, attempted_at, doubted, errored, detail, quote, same_error, returns.dead_at AS returned_at, \
        has_error, is_check_behind, succeeded_at \
         FROM plan_tasks JOIN replays USING (plan) \
         LEFT JOIN returns ON returns.replay = replays.number AND returns.seq = plan_tasks.seq",
    )
}

impl Row {
    fn into_task(self) -> Result<TaskReplay> {
        Ok(TaskReplay {
            replay: ReplayId(self.replay),
            action: named(self.action)?,
            position: self.seq,
            locator: self.locator.parse()?,
            task_id: as_written(self.task_id),
            dead_at: from_micros(self.dead_at),
            pattern: self.pattern,
            state: named(self.state)?,
            at: self.attempted_at.map(from_micros),
            possibly_duplicated: self.doubted == 1 || self.errored == 1,
            detail: self.detail,
            quote: self.quote,
            died_again: self.same_error.map(|same| if same == 1 { Return::Same } else { Return::Other }),
            died_again_at: self.returned_at.map(from_micros),
            died_again_unexplained: self.has_error == Some(0),
            is_check_behind: self.is_check_behind == 1,
            succeeded_at: self.succeeded_at.map(from_micros),
        })
    }
}
