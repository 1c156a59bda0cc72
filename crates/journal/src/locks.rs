//! Locks that outlast transactions, and that no dead process can keep.
//!
//! With SQLite each is a file lock. With PostgreSQL it is an advisory lock on a connection of its own, which the
//! database also closes when its holder is frozen or cut off.

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use dlqx_model::{ReplayId, Result};
use sqlx::{Connection, Executor, PgConnection};
use tokio::{sync::oneshot, task::JoinHandle};

use crate::{Journal, Location, failed, opening::connect, sql};

const HEARTBEAT: Duration = Duration::from_secs(2);
const END_WHEN_SILENT: &str = "SET idle_session_timeout = '15s'";

#[derive(Clone, Copy)]
pub(crate) enum Subject {
    Replay(ReplayId),
    /// By a hash of its environment and cell.
    Queue(i64),
}

impl Subject {
    fn file(self, journal: &Path) -> PathBuf {
        folder(journal).join(match self {
            Self::Replay(id) => id.to_string(),
            Self::Queue(hash) => format!("collect-{hash:x}"),
        })
    }

    /// The table's own number keeps apart the journals that share a database.
    fn table_and_number(self) -> (&'static str, i64) {
        match self {
            Self::Replay(id) => ("replays", id.0),
            Self::Queue(hash) => ("collections", hash & i64::from(i32::MAX)),
        }
    }
}

pub(crate) fn folder(journal: &Path) -> PathBuf {
    journal.with_added_extension("leases")
}

#[derive(Debug)]
pub(crate) enum Lock {
    File { _held: File },
    Session { wanted: oneshot::Sender<()>, keeper: JoinHandle<()> },
}

impl Lock {
    /// Unlike dropping it, this returns only once the lock is free.
    pub async fn release(self) {
        if let Self::Session { wanted, keeper } = self {
            drop(wanted);
            _ = keeper.await;
        }
    }
}

impl Journal {
    /// `None` if another holder outlasts `patience`.
    pub(crate) async fn lock(&self, subject: Subject, patience: Duration) -> Result<Option<Lock>> {
        let started = Instant::now();
        let waits_on = async || {
            tokio::time::sleep(Duration::from_millis(10)).await;
            started.elapsed() <= patience
        };
        match &self.location {
            Location::Sqlite(path) => {
                let file = File::create(subject.file(path)).map_err(failed)?;
                loop {
                    match file.try_lock() {
                        Ok(()) => return Ok(Some(Lock::File { _held: file })),
                        Err(TryLockError::WouldBlock) if waits_on().await => {}
                        Err(TryLockError::WouldBlock) => return Ok(None),
                        Err(TryLockError::Error(error)) => return Err(failed(error)),
                    }
                }
            }
            Location::Postgres(url) => {
                let (table, number) = subject.table_and_number();
                let mut session = connect(url).await.map_err(failed)?;
                session.execute(END_WHEN_SILENT).await.map_err(failed)?;
                let take = || sqlx::query_scalar("SELECT pg_try_advisory_lock($1::regclass::int, $2::int)");
                while !take().bind(table).bind(number).fetch_one(&mut session).await.map_err(failed)? {
                    if !waits_on().await {
                        return session.close().await.map(|()| None).map_err(failed);
                    }
                }
                let (wanted, until) = oneshot::channel();
                Ok(Some(Lock::Session { wanted, keeper: tokio::spawn(keep(session, until)) }))
            }
        }
    }

    pub(crate) async fn is_locked(&self, subject: Subject) -> Result<bool> {
        if let Location::Sqlite(path) = &self.location {
            let is_held = |file: File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
            return Ok(File::open(subject.file(path)).is_ok_and(is_held));
        }
        let (table, number) = subject.table_and_number();
        let holder = sql("SELECT 1 FROM pg_locks JOIN pg_database ON pg_database.oid = database \
             WHERE datname = current_database() AND locktype = 'advisory' AND granted \
             AND classid = $1::regclass AND objid::bigint = $2");
        Ok(holder.bind(table).bind(number).optional::<(i64,)>(&mut *self.read().await?).await?.is_some())
    }
}

async fn keep(mut session: PgConnection, mut until: oneshot::Receiver<()>) {
    while tokio::time::timeout(HEARTBEAT, &mut until).await.is_err() {
        if session.execute("SELECT 1").await.is_err() {
            return;
        }
    }
    _ = session.execute("SELECT pg_advisory_unlock_all()").await;
    _ = session.close().await;
}
