//! The durable record of replays: their plans, each task's state, and who did what.
//!
//! It never holds a payload, nor a credential of another system. Its schema changes only through `migrations/`.

mod audit;
mod history;
mod lease;
mod plans;
mod run;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use chrono::Utc;
use dlqx_model::{Error, Result};
use sqlx::{
    SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};

use audit::audit;
pub use lease::Lease;
pub use plans::{Draft, PlannedTask, Screening};
pub use run::{Outcome, PendingTask, Settled};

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

fn now() -> i64 {
    Utc::now().timestamp_micros()
}

fn failed(error: impl std::fmt::Display) -> Error {
    Error::unavailable(format!("The journal failed: {error}. Check its disk and its permissions."))
}
