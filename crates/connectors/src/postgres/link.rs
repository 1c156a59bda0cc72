//! A few connections to one database. Every statement runs in a short transaction of its own, with a time limit.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use dlqx_model::{Error, Result};
use sqlx::{
    Arguments, AssertSqlSafe, ConnectOptions, Connection, Encode, FromRow, PgPool, Postgres, Type,
    postgres::{PgArguments, PgConnectOptions, PgPoolOptions, PgRow},
};
use tokio::sync::OnceCell;
use url::Url;

use crate::{shared::Shared, urls::public};

const CONNECTIONS: u32 = 3;
const PATIENCE: Duration = Duration::from_secs(10);
/// They end with the transaction, so that a pooler hands them to nobody else.
const SETTINGS: &str = "SET LOCAL statement_timeout = '10s'; SET LOCAL lock_timeout = '2s'; SET LOCAL TimeZone = 'UTC'; \
                        SET LOCAL idle_in_transaction_session_timeout = '10s'";

static LINKS: Shared<Link> = Shared::new();

pub struct Link {
    /// Without the login.
    pub address: String,
    options: PgConnectOptions,
    pool: OnceCell<PgPool>,
}

/// Its text holds only constants and quoted identifiers. Every value is bound.
pub struct Statement {
    text: String,
    values: PgArguments,
}

/// Each column's type, by its name.
pub type Columns = BTreeMap<String, String>;

pub trait Row: for<'r> FromRow<'r, PgRow> + Send + Unpin {}

impl<T: for<'r> FromRow<'r, PgRow> + Send + Unpin> Row for T {}

pub fn sql(text: impl Into<String>) -> Statement {
    Statement { text: text.into(), values: PgArguments::default() }
}

impl Statement {
    pub fn bind<'a>(mut self, value: impl Encode<'a, Postgres> + Type<Postgres>) -> Self {
        self.values.add(value).expect("numbers and text always encode");
        self
    }
}

pub fn quoted(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}

pub fn is_postgres(url: &Url) -> bool {
    matches!(url.scheme(), "postgres" | "postgresql")
}

impl Link {
    /// Makes no request yet.
    pub fn shared(url: &Url) -> Result<Arc<Self>> {
        let address = public(url);
        if !is_postgres(url) {
            return Err(Error::invalid(format!("{address} must start with postgres://.")));
        }
        let options =
            PgConnectOptions::from_url(url).map_err(|error| Error::invalid(format!("{address}: {error}.")))?;
        let options = options.application_name("dlq-explorer").disable_statement_logging();
        Ok(LINKS.share(url.to_string(), Self { address, options, pool: OnceCell::new() }))
    }

    pub async fn read<T: Row>(&self, statement: Statement) -> Result<Vec<T>> {
        self.run("READ ONLY", statement).await.map_err(|error| self.failed(error))
    }

    /// The inner error is the name of a unique index that refused it.
    pub async fn write<T: Row>(&self, statement: Statement) -> Result<Result<Vec<T>, String>> {
        match self.run("READ WRITE", statement).await {
            Ok(rows) => Ok(Ok(rows)),
            Err(sqlx::Error::Database(error)) if error.is_unique_violation() => {
                Ok(Err(error.constraint().unwrap_or_default().to_owned()))
            }
            Err(error) => Err(self.failed(error)),
        }
    }

    /// Empty if there is no such table. `table` is quoted.
    pub async fn columns(&self, table: &str) -> Result<Columns> {
        let select = "SELECT attname::text, format_type(atttypid, NULL) FROM pg_attribute \
                      WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped";
        Ok(self.read(sql(select).bind(table)).await?.into_iter().collect())
    }

    async fn run<T: Row>(&self, mode: &str, statement: Statement) -> sqlx::Result<Vec<T>> {
        let pool = self.pool.get_or_try_init(|| self.connect()).await?;
        let begin = AssertSqlSafe(format!("BEGIN ISOLATION LEVEL READ COMMITTED, {mode}; {SETTINGS}"));
        let mut transaction = pool.begin_with(begin).await?;
        let query = sqlx::query_as_with(AssertSqlSafe(statement.text), statement.values).persistent(false);
        let rows = query.fetch_all(&mut *transaction).await?;
        transaction.commit().await?;
        Ok(rows)
    }

    async fn connect(&self) -> sqlx::Result<PgPool> {
        // Not through the pool, which would report a refused connection as its own timeout.
        let first = tokio::time::timeout(PATIENCE, self.options.connect()).await.map_err(std::io::Error::from)??;
        first.close().await?;
        let pool =
            PgPoolOptions::new().max_connections(CONNECTIONS).idle_timeout(PATIENCE * 6).acquire_timeout(PATIENCE * 3);
        Ok(pool.connect_lazy_with(self.options.clone()))
    }

    fn failed(&self, error: sqlx::Error) -> Error {
        let address = &self.address;
        let Some(said) = error.as_database_error() else {
            return Error::unavailable(format!(
                "{address} cannot be reached: {error}. Check the host, the port and `sslmode`."
            ));
        };
        let message = said.message();
        match said.code().as_deref().unwrap_or_default() {
            "28000" | "28P01" => {
                Error::forbidden(format!("{address} refuses the login: {message}. Check the user and the password."))
            }
            "42501" | "25006" => Error::forbidden(format!("{address}: this login may not do that: {message}.")),
            // The connection, a conflict, a shortage, a lock or a time limit.
            code if ["08", "40", "53", "55", "57"].iter().any(|class| code.starts_with(class)) => {
                Error::unavailable(format!("{address}: {message}."))
            }
            _ => Error::conflict(format!("{address}: {message}.")),
        }
    }
}
