//! The durable record of replays and triage: plans, each task's state, patterns seen, alerts, and who did what.
//!
//! It holds no payload but an edited one, and no credential of another system.
//! Its schema changes only through `migrations/`.

mod alerts;
mod audit;
mod claims;
mod collections;
mod controls;
mod course;
mod history;
mod lease;
mod plans;
mod returns;
mod run;
mod stage;
mod tasks;
mod triage;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use chrono::Utc;
use dlqx_model::{Error, Result};
use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use audit::audit;
pub use course::{Course, Orders, Round};
pub use lease::Lease;
pub use plans::{Edit, PlannedTask};
pub use returns::{PatternReturns, Returned};
pub use run::{Ending, PendingTask, Report, Sending, Settled};
pub use stage::Phase;
pub use tasks::{Bookmark, Handled, Pasts};
pub use triage::{Sighting, Watch};

#[derive(Clone)]
pub struct Journal {
    pool: SqlitePool,
    /// Holds one lock file for each replay that has a runner.
    leases: PathBuf,
}

type Transaction = sqlx::Transaction<'static, sqlx::Sqlite>;

impl Journal {
    /// Creates the file and its folder if need be, and brings the schema up to date.
    pub async fn open(path: &Path) -> Result<Self> {
        let cannot_open = |error: &dyn std::fmt::Display| {
            Error::unavailable(format!(
                "Cannot open the journal {}: {error}. Check the `journal` path.",
                path.display()
            ))
        };
        let leases = path.with_added_extension("leases");
        std::fs::create_dir_all(&leases).map_err(|error| cannot_open(&error))?;
        // SQLite has no lock for migrations, and two processes may open a new journal at once.
        let _alone = lease::lock(&leases.join("migrations"), Duration::from_secs(60)).await?;
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            // "In flight" must be on the disk before the message leaves.
            .synchronous(SqliteSynchronous::Full)
            .pragma("cache_size", "-32000")
            .busy_timeout(Duration::from_secs(60));
        let pool = SqlitePoolOptions::new().max_connections(8).connect_with(options).await;
        let pool = pool.map_err(|error| cannot_open(&error))?;
        sqlx::migrate!().run(&pool).await.map_err(|error| cannot_open(&error))?;
        Ok(Self { pool, leases })
    }

    /// A random key, made on first use, that every server on this journal shares.
    pub async fn secret(&self) -> Result<Vec<u8>> {
        let keep = "INSERT INTO secrets VALUES ('server', $1) ON CONFLICT DO UPDATE SET value = value RETURNING value";
        let mut transaction = self.write().await?;
        let keep = sqlx::query_scalar(keep).bind(rand::random::<[u8; 32]>().to_vec());
        let secret = keep.fetch_one(&mut *transaction).await.map_err(failed)?;
        transaction.commit().await.map_err(failed)?;
        Ok(secret)
    }

    /// Takes the write lock at once: a reader that upgrades later fails without waiting.
    async fn write(&self) -> Result<Transaction> {
        self.pool.begin_with("BEGIN IMMEDIATE").await.map_err(failed)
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

fn failed(error: impl std::fmt::Display) -> Error {
    Error::unavailable(format!("The journal failed: {error}. Check its disk and its permissions."))
}
