//! The durable record of replays and triage: plans, each task's state, patterns seen, alerts, and who did what.
//!
//! It holds no payload but edited ones, and no credential of another system.
//! Its schema changes only through `migrations/`.

mod alerts;
mod audit;
mod checkpoints;
mod claims;
mod collections;
mod controls;
mod error;
mod history;
mod lazy;
mod lease;
mod leftovers;
mod locks;
mod migrations;
mod opening;
mod plans;
mod replay_row;
mod retention;
mod returns;
mod run;
mod stage;
mod statement;
mod successes;
mod tasks;
mod triage;

use chrono::Utc;
use dlqx_model::Result;
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{Any, AnyPool, pool::PoolConnection};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use audit::audit;
pub use checkpoints::{ArchiveEnd, Checkpoint, CollectedDay, DayCount, HandledSoFar, QueueCheckpoints};
pub use collections::Collected;
use error::{JournalError, failed};
pub use lazy::LazyJournal;
pub use lease::Lease;
pub use leftovers::LeftTasks;
pub use opening::Location;
pub use plans::PlannedTask;
pub use replay_row::{ReplayProgress, ReplayRow, Round};
pub use returns::{Lookalike, PatternReturns, Returned};
pub use run::{Ending, PendingTask, Report, Sending, Settled};
pub use stage::Phase;
use statement::{Json, Statement, row, sql};
pub use successes::Undecided;
pub use tasks::{Bookmark, Handled, SentRecord, TaskHistory};
pub use triage::{Sighting, Watch};

#[derive(Clone)]
pub struct Journal {
    pool: AnyPool,
    location: Location,
}

type Transaction = sqlx::Transaction<'static, Any>;

impl Journal {
    /// A random key, made on first use, that every server on this journal shares.
    pub async fn secret(&self) -> Result<Vec<u8>> {
        let keep = sql("INSERT INTO secrets VALUES ('server', $1) \
             ON CONFLICT (name) DO UPDATE SET value = secrets.value RETURNING value");
        let (secret,) = keep.bind(&rand::random::<[u8; 32]>()[..]).one(&mut *self.autocommit().await?).await?;
        Ok(secret)
    }

    /// A connection for statements that change nothing.
    async fn read(&self) -> Result<PoolConnection<Any>> {
        self.pool.acquire().await.map_err(failed)
    }

    /// A connection for a write that is one statement and depends on no other, so that it needs no write lock.
    async fn autocommit(&self) -> Result<PoolConnection<Any>> {
        self.pool.acquire().await.map_err(failed)
    }

    /// Takes the journal's one write lock at once: in SQLite, a reader that upgrades later fails without waiting.
    async fn write(&self) -> Result<Transaction> {
        let begin = match self.location {
            Location::Sqlite(_) => "BEGIN IMMEDIATE",
            Location::Postgres(_) => "BEGIN; SELECT pg_advisory_xact_lock('plans'::regclass::int, 0)",
        };
        // In a task of its own: a caller that gives up halfway must not leave the lock with an idle connection.
        let pool = self.pool.clone();
        tokio::spawn(async move { pool.begin_with(begin).await }).await.map_err(failed)?.map_err(failed)
    }
}

/// Names a task across replays.
fn task_key(environment: &str, cell: &str, task_id: &str) -> i64 {
    [environment, cell, task_id].iter().fold(0, |hash, part| xxh3_64_with_seed(part.as_bytes(), hash)) as i64
}

/// An enum is stored under its name in JSON.
fn name_of(variant: impl Serialize) -> Option<String> {
    serde_json::to_value(variant).ok()?.as_str().map(Into::into)
}

fn named<T: DeserializeOwned>(name: String) -> Result<T> {
    serde_json::from_value(name.into()).map_err(failed)
}

fn now() -> i64 {
    Utc::now().timestamp_micros()
}
