//! The deaths that followed a send.

use std::collections::{BTreeSet, HashMap, HashSet};

use dlqx_model::{ReplayId, Result, TaskState, Time, time::from_micros};

use crate::{Journal, ReplayRow, failed, named, sql, task_key};

const ROWS_PER_INSERT: usize = 500;
const KEYS_PER_SELECT: usize = 10_000;

pub struct Returned {
    pub replay: ReplayId,
    /// `None` for a death that names the replay but none of its tasks.
    pub position: Option<i64>,
    pub cell: String,
    pub task_id: String,
    pub death_key: String,
    pub sent_at: Time,
    pub dead_at: Time,
    /// Of the death that was replayed.
    pub pattern: String,
    pub same_error: bool,
    /// Whether both deaths have an error, without which `same_error` says nothing.
    pub has_error: bool,
    /// It was recorded before, without its error.
    pub was_unexplained: bool,
}

/// A task of a replay that has the event and the payload of a later death.
pub struct Lookalike {
    pub position: i64,
    pub state: TaskState,
    pub attempted_at: Time,
    pub pattern: String,
}

pub struct PatternReturns {
    pub pattern: String,
    pub sent: u64,
    pub returned: u64,
}

impl Journal {
    /// A task's first return stands. Recording it again adds only its error, if that has been found since.
    pub async fn record_returns(&self, environment: &str, returns: &[Returned]) -> Result<()> {
        if returns.is_empty() {
            return Ok(());
        }
        let mut transaction = self.write().await?;
        for returns in returns.chunks(ROWS_PER_INSERT) {
            let insert = sql(
                "INSERT INTO returns (replay, seq, death_key, sent_at, dead_at, pattern, same_error, has_error, task_key) VALUES ",
            );
            let insert = insert.each("(?, ?, ?, ?, ?, ?, ?, ?, ?)", returns, |row, death| {
                let row = row.bind(death.replay.0).bind(death.position).bind(&death.death_key);
                let row = row.bind(death.sent_at).bind(death.dead_at).bind(&death.pattern).bind(death.same_error);
                row.bind(death.has_error).bind(task_key(environment, &death.cell, &death.task_id))
            });
            insert.then(" ON CONFLICT DO NOTHING").run(&mut transaction).await?;
        }
        for death in returns.iter().filter(|death| death.was_unexplained) {
            let explain = "UPDATE returns SET has_error = 1, same_error = $3 WHERE replay = $1 AND death_key = $2";
            sql(explain)
                .bind(death.replay.0)
                .bind(&death.death_key)
                .bind(death.same_error)
                .run(&mut transaction)
                .await?;
        }
        for replay in BTreeSet::from_iter(returns.iter().map(|death| death.replay)) {
            let recount = "UPDATE replays SET (died_again_same, died_again_other, died_again_unexplained) = (SELECT \
                count(*) FILTER (WHERE same_error = 1), count(*) FILTER (WHERE same_error = 0), \
                count(*) FILTER (WHERE has_error = 0) FROM returns WHERE replay = $1) WHERE number = $1";
            sql(recount).bind(replay.0).run(&mut transaction).await?;
        }
        transaction.commit().await.map_err(failed)
    }

    /// Notes as of when a replay's sources were read whole, if they were, and whether returns may lie unseen.
    pub async fn record_check(&self, id: ReplayId, whole_as_of: Option<Time>, is_behind: bool) -> Result<()> {
        let update =
            sql("UPDATE replays SET checked_at = coalesce($2, checked_at), is_check_behind = $3 WHERE number = $1");
        update.bind(id.0).bind(whole_as_of).bind(is_behind).run(&mut *self.autocommit().await?).await.map(drop)
    }

    pub async fn keys_of_returns(&self, id: ReplayId) -> Result<HashSet<String>> {
        let select = sql("SELECT death_key FROM returns WHERE replay = $1").bind(id.0);
        Ok(select.all(&mut *self.read().await?).await?.into_iter().map(|(key,)| key).collect())
    }

    /// Whether a death has named the replay, and could be put down to none of its tasks.
    pub async fn has_unplaced_returns(&self, id: ReplayId) -> Result<bool> {
        let select = sql("SELECT 1 FROM returns WHERE replay = $1 AND seq IS NULL LIMIT 1").bind(id.0);
        Ok(select.optional::<(i64,)>(&mut *self.read().await?).await?.is_some())
    }

    /// The replay's tasks that have been tried, by each of these fingerprints.
    pub async fn lookalikes(&self, id: ReplayId, fingerprints: &[u64]) -> Result<HashMap<u64, Vec<Lookalike>>> {
        let mut found: HashMap<_, Vec<_>> = HashMap::new();
        for fingerprints in fingerprints.chunks(KEYS_PER_SELECT) {
            let select =
                sql("SELECT fingerprint, seq, state, attempted_at, pattern FROM plan_tasks JOIN replays USING (plan) \
                WHERE number = ? AND attempted_at IS NOT NULL AND fingerprint");
            let select = select.bind(id.0).among(fingerprints.iter().map(|fingerprint| *fingerprint as i64));
            let rows: Vec<(i64, i64, String, i64, String)> = select.all(&mut *self.read().await?).await?;
            for (fingerprint, position, state, attempted_at, pattern) in rows {
                let task =
                    Lookalike { position, state: named(state)?, attempted_at: from_micros(attempted_at), pattern };
                found.entry(fingerprint as u64).or_default().push(task);
            }
        }
        Ok(found)
    }

    /// Of the round's tasks that have or may have arrived, and have not come back.
    pub async fn fingerprints_in_round(&self, row: &ReplayRow) -> Result<HashSet<u64>> {
        let select = sql("SELECT fingerprint FROM plan_tasks WHERE plan = $1 AND attempted_at >= $2 \
            AND fingerprint IS NOT NULL AND (state = 'sent' OR doubted = 1 OR errored = 1) \
            AND NOT EXISTS (SELECT 1 FROM returns WHERE replay = $3 AND returns.seq = plan_tasks.seq)");
        let select = select.bind(row.plan).bind(row.progress.round.began_at).bind(row.number);
        let rows: Vec<(i64,)> = select.all(&mut *self.read().await?).await?;
        Ok(rows.into_iter().map(|(fingerprint,)| fingerprint as u64).collect())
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
