use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

use super::unique_name;

pub const ADDRESS: &str = "127.0.0.1:15432";
const SERVER: &str = "postgres://dlqx@127.0.0.1:15432/postgres";

/// The URL of a new schema.
pub fn empty_journal() -> String {
    let name = unique_name();
    execute(SERVER, format!("CREATE SCHEMA {name}")).unwrap();
    format!("{SERVER}?options=-csearch_path%3D{name}")
}

/// The URL of a new database, which begins as a copy of the one at `template`.
pub fn new_database(template: Option<&str>) -> String {
    let name = unique_name();
    let template = template.map_or("template0", |url| url.rsplit('/').next().unwrap());
    execute(SERVER, format!("CREATE DATABASE {name} TEMPLATE {template}")).unwrap();
    format!("postgres://dlqx@{ADDRESS}/{name}")
}

pub fn execute(url: &str, statement: String) -> Result<(), String> {
    let execute = async { PgConnection::connect(url).await?.execute(AssertSqlSafe(statement)).await };
    wait_for(execute).map(drop).map_err(|error| error.to_string())
}

/// The one text that a query gives.
pub fn text(url: &str, query: String) -> String {
    wait_for(async { sqlx::query_scalar(AssertSqlSafe(query)).fetch_one(&mut PgConnection::connect(url).await?).await })
        .unwrap()
}

/// On a thread of its own, so that tests with and without a runtime can call it.
fn wait_for<T: Send>(work: impl Future<Output = T> + Send) -> T {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    std::thread::scope(|scope| scope.spawn(|| runtime().block_on(work)).join().unwrap())
}

/// Statements that make the journal again in whichever schema they run in.
pub fn dump(url: &str) -> String {
    let schema = url.rsplit("%3D").next().unwrap();
    let mut command = std::process::Command::new(super::services("pg-dump-path"));
    command.args(["--dbname", SERVER, "--schema", schema, "--inserts", "--no-owner", "--no-comments"]);
    let dumped = super::run(command).text().replace(&format!("{schema}."), "");
    let is_statement = |line: &&str| {
        !["--", "\\", "SET ", "SELECT pg_catalog.set_config", "CREATE SCHEMA", "\n"]
            .iter()
            .any(|start| line.starts_with(start))
    };
    dumped.split_inclusive('\n').filter(is_statement).collect()
}
