//! The tasks that a replay has left dead, and that nothing has taken since.

use std::collections::HashSet;

use dlqx_model::{Leftovers, ReplayId, Result};

use crate::{Journal, Statement, claims::CANCELLED_FIRST, sql, task_key};

/// Tests that no other replay has the task of the row `own`.
macro_rules! not_taken {
    () => {
        " AND NOT EXISTS (SELECT 1 FROM plan_tasks AS other WHERE other.confirmed = 1 AND other.task_key = own.task_key \
         AND other.plan <> replays.plan AND other.dead_at >= own.dead_at \
         AND other.state IN ('pending', 'in_flight', 'sent', 'dismissed'))"
    };
}

pub struct LeftTasks(HashSet<i64>);

impl LeftTasks {
    pub fn holds(&self, environment: &str, cell: &str, task_id: &str) -> bool {
        self.0.contains(&task_key(environment, cell, task_id))
    }
}

impl Journal {
    pub async fn count_leftovers(&self, id: ReplayId) -> Result<Leftovers> {
        let connection = &mut *self.read().await?;
        let (died_again,): (i64,) = died_again("SELECT count(DISTINCT own.task_key)", id).one(connection).await?;
        let (never_sent,): (i64,) = never_sent("SELECT count(*)", id).one(connection).await?;
        Ok(Leftovers { died_again: died_again as u64, never_sent: never_sent as u64 })
    }

    pub async fn leftovers(&self, id: ReplayId) -> Result<LeftTasks> {
        let connection = &mut *self.read().await?;
        let mut keys: Vec<(i64,)> = died_again("SELECT own.task_key", id).all(connection).await?;
        keys.extend(never_sent("SELECT own.task_key", id).all::<(i64,)>(connection).await?);
        Ok(LeftTasks(keys.into_iter().map(|(key,)| key).collect()))
    }
}

fn died_again(select: &'static str, id: ReplayId) -> Statement {
    let from = " FROM returns AS own JOIN replays ON number = replay WHERE replay = ? AND own.task_key IS NOT NULL";
    sql(select).then(from).then(not_taken!()).bind(id.0)
}

fn never_sent(select: &'static str, id: ReplayId) -> Statement {
    let from = " FROM plan_tasks AS own JOIN replays USING (plan) \
        WHERE number = ? AND skipped > 0 AND state = 'skipped' AND detail = ?";
    sql(select).then(from).then(not_taken!()).bind(id.0).bind(CANCELLED_FIRST)
}
