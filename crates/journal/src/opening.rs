//! Where a journal is, and connecting to it.

use std::{
    fmt::{self, Display},
    path::{Path, PathBuf},
    time::Duration,
};

use dlqx_model::Result;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use sqlx::{AnyPool, Connection, Executor, PgConnection, any::AnyPoolOptions};
use url::Url;

use crate::{Journal, JournalError, locks, migrations};

/// "In flight" must be on the disk before the message leaves, hence `synchronous`.
const SQLITE_SETTINGS: &str =
    "PRAGMA busy_timeout = 60000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA cache_size = -32000";
/// A server that freezes inside a transaction must not keep the write lock.
/// Statistics lag behind a plan that was just written, so they would choose scans.
const POSTGRES_SETTINGS: &str = "SET idle_in_transaction_session_timeout = '15s'; SET lock_timeout = '60s'; \
                                 SET enable_seqscan = off; SET enable_bitmapscan = off; SET jit = off";
const CONNECTING: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Url),
}

impl Default for Location {
    fn default() -> Self {
        Self::Sqlite("journal.db".into())
    }
}

impl TryFrom<String> for Location {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.split_once("://") {
            None => Ok(Self::Sqlite(text.into())),
            Some(("postgres" | "postgresql", _)) => {
                text.parse().map(Self::Postgres).map_err(|error| format!("the journal's URL is invalid: {error}."))
            }
            Some(_) => Err("`journal` must be the path of a SQLite file, or a postgres:// URL.".to_owned()),
        }
    }
}

/// Without the login.
impl Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(url) => {
                write!(f, "postgres://{}", &url[url::Position::BeforeHost..url::Position::AfterPath])
            }
        }
    }
}

impl Location {
    /// False only for a file that no one has written to yet.
    pub fn may_exist(&self) -> bool {
        !matches!(self, Self::Sqlite(path) if !path.exists())
    }
}

impl Journal {
    /// Creates a SQLite file and its folder if need be, and brings the schema up to date.
    pub async fn open(location: &Location) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let pool = match location {
            Location::Sqlite(path) => open_sqlite(path).await,
            Location::Postgres(url) => open_postgres(url).await,
        };
        let pool = pool.map_err(|source| JournalError::CannotOpen { location: location.clone(), source })?;
        Ok(Self { pool, location: location.clone() })
    }
}

async fn open_sqlite(path: &Path) -> Result<AnyPool, sqlx::Error> {
    std::fs::create_dir_all(locks::folder(path))?;
    // SQLite has no lock for migrations, and two processes may open a new journal at once.
    let alone = std::fs::File::create(locks::folder(path).join("migrations"))?;
    let _alone =
        tokio::task::spawn_blocking(move || alone.lock().map(|()| alone)).await.map_err(std::io::Error::from)??;
    let url = format!("sqlite:{}?mode=rwc", utf8_percent_encode(&path.to_string_lossy(), NON_ALPHANUMERIC));
    let pool = pool(SQLITE_SETTINGS).connect(&url).await?;
    migrations::for_sqlite().run(&pool).await?;
    Ok(pool)
}

async fn open_postgres(url: &Url) -> Result<AnyPool, sqlx::Error> {
    // Not through the pool, which would report a refused connection as its own timeout.
    let mut first = connect(url).await?;
    migrations::for_postgres().run_direct(None, &mut first, false).await?;
    first.close().await?;
    pool(POSTGRES_SETTINGS).connect_lazy(url.as_str())
}

pub(crate) async fn connect(url: &Url) -> Result<PgConnection, sqlx::Error> {
    tokio::time::timeout(CONNECTING, PgConnection::connect(url.as_str())).await.map_err(std::io::Error::from)?
}

fn pool(settings: &'static str) -> AnyPoolOptions {
    AnyPoolOptions::new()
        .max_connections(8)
        .after_connect(move |connection, _| Box::pin(async move { connection.execute(settings).await.map(drop) }))
}
