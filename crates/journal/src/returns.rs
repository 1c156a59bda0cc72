//! The deaths that followed a send.

use std::collections::{BTreeSet, HashSet};

use dlqx_model::{ReplayId, Result, Time};

use crate::{Journal, ReplayRow, failed, sql};

const ROWS_PER_INSERT: usize = 500;

pub struct Returned {
    pub replay: ReplayId,
    /// `None` for a death that names the replay but none of its tasks.
    pub position: Option<i64>,
    pub death_key: String,
    pub sent_at: Time,
    pub dead_at: Time,
    /// Of the death that was replayed.
    pub pattern: String,
    pub same_error: bool,
}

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
            let insert =
                sql("INSERT INTO returns (replay, seq, death_key, sent_at, dead_at, pattern, same_error) VALUES ");
            let insert = insert.each("(?, ?, ?, ?, ?, ?, ?)", returns, |row, death| {
                let row = row.bind(death.replay.0).bind(death.position).bind(&death.death_key);
                row.bind(death.sent_at).bind(death.dead_at).bind(&death.pattern).bind(death.same_error)
            });
            insert.then(" ON CONFLICT DO NOTHING").run(&mut transaction).await?;
        }
        for replay in BTreeSet::from_iter(returns.iter().map(|death| death.replay)) {
            let recount = "UPDATE replays SET (died_again_same, died_again_other) = (SELECT count(*) FILTER (WHERE same_error = 1), \
                           count(*) FILTER (WHERE same_error = 0) FROM returns WHERE replay = $1) WHERE number = $1";
            sql(recount).bind(replay.0).run(&mut transaction).await?;
        }
        transaction.commit().await.map_err(failed)
    }

    /// Notes that the sources of these replays were read whole, as of `at`.
    pub async fn mark_checked(&self, replays: &[ReplayId], at: Time) -> Result<()> {
        let update =
            sql("UPDATE replays SET checked_at = ? WHERE number").bind(at).among(replays.iter().map(|id| id.0));
        update.run(&mut *self.autocommit().await?).await.map(drop)
    }

    pub async fn patterns_of(&self, id: ReplayId) -> Result<HashSet<String>> {
        let select = sql("SELECT pattern FROM plan_kinds JOIN replays USING (plan) WHERE number = $1");
        Ok(select.bind(id.0).all(&mut *self.read().await?).await?.into_iter().map(|(pattern,)| pattern).collect())
    }

    pub async fn returns_in_round(&self, row: &ReplayRow) -> Result<u64> {
        let count = sql("SELECT count(*) FROM returns WHERE replay = $1 AND sent_at >= $2");
        let count = count.bind(row.number).bind(row.progress.round.began_at);
        count.one(&mut *self.read().await?).await.map(|(count,): (i64,)| count as u64)
    }

    pub async fn returns_in_round_by_pattern(&self, row: &ReplayRow) -> Result<Vec<PatternReturns>> {
        let select = "SELECT pattern, count(*) AS sent, (SELECT count(*) FROM returns WHERE replay = $1 AND sent_at >= $2 \
                      AND returns.pattern = plan_tasks.pattern) AS returned FROM plan_tasks \
                      WHERE plan = $3 AND state = 'sent' AND attempted_at >= $2 GROUP BY pattern ORDER BY pattern";
        let select = sql(select).bind(row.number).bind(row.progress.round.began_at);
        let counts: Vec<(String, i64, i64)> = select.bind(row.plan).all(&mut *self.read().await?).await?;
        Ok(counts
            .into_iter()
            .map(|(pattern, sent, returned)| PatternReturns { pattern, sent: sent as u64, returned: returned as u64 })
            .collect())
    }
}
