//! What a queue's archive is known to hold, so that neither a pass nor the count of open tasks reads all of it.

use chrono::NaiveDate;
use dlqx_model::{
    Result, Time,
    time::{from_micros, start_of},
};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Journal, Json, sql, task_key};

const ROWS_PER_STATEMENT: usize = 1000;

/// While the archive's end is this one, its messages and its days are all in the journal.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub end: ArchiveEnd,
    /// Objects that could not be read when it was made.
    pub cold_objects: u64,
}

/// It changes whenever anyone begins to write to the archive.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ArchiveEnd {
    /// The last folder of pass marks.
    pub page: u64,
    pub marks: usize,
    /// Of the names of those marks, and of the version of the owner's mark.
    pub digest: u64,
}

pub struct CollectedDay {
    pub day: NaiveDate,
    pub written_at: Time,
    pub counted: Option<DayCount>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct DayCount {
    pub open: u64,
    pub at: Time,
    pub handled: HandledSoFar,
}

/// It changes whenever a status in the environment does.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct HandledSoFar {
    /// Grows with whatever can settle a task.
    pub settling: i64,
    /// Grows with whatever can open one again.
    pub reopening: i64,
}

/// One queue's part of the journal.
pub struct QueueCheckpoints<'a> {
    journal: &'a Journal,
    queue: i64,
}

impl Journal {
    pub fn checkpoints_of(&self, environment: &str, cell: &str) -> QueueCheckpoints<'_> {
        QueueCheckpoints { journal: self, queue: task_key(environment, cell, "") }
    }

    pub async fn handled_so_far(&self, environment: &str) -> Result<HandledSoFar> {
        let select = "SELECT CAST(coalesce(sum(sent + 1), 0) AS BIGINT), \
                      count(*) FILTER (WHERE EXISTS (SELECT 1 FROM audit_events \
                      WHERE replay = replays.number AND action = 'replay.restore')) \
                      FROM replays JOIN plans ON plans.number = plan WHERE environment = $1";
        let (settling, reopening) = sql(select).bind(environment).one(&mut *self.read().await?).await?;
        Ok(HandledSoFar { settling, reopening })
    }
}

impl QueueCheckpoints<'_> {
    pub async fn last(&self) -> Result<Option<Checkpoint>> {
        let select = sql("SELECT checkpoint FROM checkpoints WHERE queue = $1").bind(self.queue);
        let found: Option<(Json<Checkpoint>,)> = select.optional(&mut *self.journal.read().await?).await?;
        Ok(found.map(|(Json(checkpoint),)| checkpoint))
    }

    pub async fn keep(&self, checkpoint: &Checkpoint) -> Result<()> {
        let keep = "INSERT INTO checkpoints VALUES ($1, $2) ON CONFLICT (queue) DO UPDATE SET checkpoint = excluded.checkpoint";
        sql(keep).bind(self.queue).bind(Json(checkpoint)).run(&mut *self.journal.autocommit().await?).await.map(drop)
    }

    /// `keys` are what the queue knows its messages as.
    pub async fn add_messages(&self, keys: Vec<&str>) -> Result<()> {
        let mut hashes: Vec<_> = keys.into_iter().map(hash).collect();
        hashes.sort_unstable();
        for hashes in hashes.chunks(ROWS_PER_STATEMENT) {
            let insert = sql("INSERT INTO collected_messages VALUES ");
            let insert = insert.each("(?, ?)", hashes, |row, hash| row.bind(self.queue).bind(hash));
            insert.then(" ON CONFLICT DO NOTHING").run(&mut *self.journal.autocommit().await?).await?;
        }
        Ok(())
    }

    pub async fn may_hold_any(&self, keys: &[&str]) -> Result<bool> {
        for keys in keys.chunks(ROWS_PER_STATEMENT) {
            let select = sql("SELECT message FROM collected_messages WHERE queue = ? AND message").bind(self.queue);
            let select = select.among(keys.iter().copied().map(hash)).then(" LIMIT 1");
            if select.optional::<(i64,)>(&mut *self.journal.read().await?).await?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Each with when it was last written to. Their counts are forgotten.
    pub async fn add_days(&self, days: &[(NaiveDate, Time)]) -> Result<()> {
        for days in days.chunks(ROWS_PER_STATEMENT) {
            let insert = sql("INSERT INTO collected_days (queue, day, written_at) VALUES ");
            let insert =
                insert.each("(?, ?, ?)", days, |row, (day, at)| row.bind(self.queue).bind(start_of(*day)).bind(at));
            let insert =
                insert.then(" ON CONFLICT (queue, day) DO UPDATE SET written_at = excluded.written_at, counted = NULL");
            insert.run(&mut *self.journal.autocommit().await?).await?;
        }
        Ok(())
    }

    /// Oldest first.
    pub async fn days(&self) -> Result<Vec<CollectedDay>> {
        let select =
            sql("SELECT day, written_at, coalesce(counted, 'null') FROM collected_days WHERE queue = $1 ORDER BY day");
        let rows = select.bind(self.queue).all(&mut *self.journal.read().await?).await?;
        let day = |(day, written_at, Json(counted))| CollectedDay {
            day: from_micros(day).date_naive(),
            written_at: from_micros(written_at),
            counted,
        };
        Ok(rows.into_iter().map(day).collect())
    }

    /// Does nothing if a pass has begun to write since the checkpoint.
    pub async fn keep_count(&self, day: NaiveDate, count: DayCount, since: &Checkpoint) -> Result<()> {
        let keep = "UPDATE collected_days SET counted = $3 WHERE queue = $1 AND day = $2 \
                    AND EXISTS (SELECT 1 FROM checkpoints WHERE queue = $1 AND checkpoint = $4)";
        let keep = sql(keep).bind(self.queue).bind(start_of(day)).bind(Json(count)).bind(Json(since));
        keep.run(&mut *self.journal.autocommit().await?).await.map(drop)
    }
}

fn hash(key: &str) -> i64 {
    xxh3_64(key.as_bytes()) as i64
}
