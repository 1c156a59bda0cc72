//! The deaths that followed a send.

use std::collections::{BTreeSet, HashSet};

use dlqx_model::{ReplayId, Result, Time};
use sqlx::{FromRow, QueryBuilder};

use crate::{Journal, Orders, failed};

const ROWS_PER_INSERT: usize = 500;

pub struct Returned {
    pub replay: ReplayId,
    /// Nothing for a death that names the replay but none of its tasks.
    pub position: Option<i64>,
    pub death_key: String,
    pub sent_at: Time,
    pub dead_at: Time,
    /// Of the death that was replayed.
    pub pattern: String,
    pub same_error: bool,
}

#[derive(FromRow)]
pub struct PatternReturns {
    pub pattern: String,
    pub sent: u64,
    pub returned: u64,
}

impl Journal {
    /// A task's first return stands, so recording one again changes nothing.
    pub async fn record_returns(&self, returns: &[Returned]) -> Result<()> {
        if returns.is_empty() {
            return Ok(());
        }
        let mut transaction = self.write().await?;
        for returns in returns.chunks(ROWS_PER_INSERT) {
            let mut insert = QueryBuilder::new(
                "INSERT INTO returns (replay, seq, death_key, sent_at, dead_at, pattern, same_error) ",
            );
            insert.push_values(returns, |mut row, death| {
                row.push_bind(death.replay.0).push_bind(death.position).push_bind(&death.death_key);
                row.push_bind(death.sent_at.timestamp_micros()).push_bind(death.dead_at.timestamp_micros());
                row.push_bind(&death.pattern).push_bind(death.same_error);
            });
            insert.push(" ON CONFLICT DO NOTHING").build().execute(&mut *transaction).await.map_err(failed)?;
        }
        for replay in BTreeSet::from_iter(returns.iter().map(|death| death.replay)) {
            let recount = "UPDATE replays SET (died_again_same, died_again_other) = (SELECT count(*) FILTER (WHERE same_error), \
                           count(*) FILTER (WHERE NOT same_error) FROM returns WHERE replay = $1) WHERE number = $1";
            sqlx::query(recount).bind(replay.0).execute(&mut *transaction).await.map_err(failed)?;
        }
        transaction.commit().await.map_err(failed)
    }

    /// Notes that the sources of these replays were read whole, as of `at`.
    pub async fn mark_checked(&self, replays: &[ReplayId], at: Time) -> Result<()> {
        let mut update = QueryBuilder::new("UPDATE replays SET checked_at = ");
        let mut list = update.push_bind(at.timestamp_micros()).push(" WHERE number IN (").separated(", ");
        replays.iter().for_each(|id| _ = list.push_bind(id.0));
        update.push(")").build().execute(&self.pool).await.map_err(failed)?;
        Ok(())
    }

    pub async fn patterns_of(&self, id: ReplayId) -> Result<HashSet<String>> {
        let select = sqlx::query_scalar("SELECT pattern FROM plan_kinds JOIN replays USING (plan) WHERE number = $1");
        Ok(select.bind(id.0).fetch_all(&self.pool).await.map_err(failed)?.into_iter().collect())
    }

    pub async fn returns_in_round(&self, orders: &Orders) -> Result<u64> {
        let count = sqlx::query_scalar("SELECT count(*) FROM returns WHERE replay = $1 AND sent_at >= $2");
        let count = count.bind(orders.number).bind(orders.course.round.began_at.timestamp_micros());
        count.fetch_one(&self.pool).await.map_err(failed)
    }

    pub async fn returns_in_round_by_pattern(&self, orders: &Orders) -> Result<Vec<PatternReturns>> {
        let select = "SELECT pattern, count(*) AS sent, (SELECT count(*) FROM returns WHERE replay = $1 AND sent_at >= $2 \
                      AND returns.pattern = plan_tasks.pattern) AS returned FROM plan_tasks \
                      WHERE plan = $3 AND state = 'sent' AND attempted_at >= $2 GROUP BY pattern ORDER BY pattern";
        let select = sqlx::query_as(select).bind(orders.number).bind(orders.course.round.began_at.timestamp_micros());
        select.bind(orders.plan).fetch_all(&self.pool).await.map_err(failed)
    }
}
