pub mod athena;
pub mod guide;
pub mod kafka;
pub mod mail;
pub mod postgres;
pub mod rabbit;
pub mod receiver;
pub mod redis;
pub mod server;
pub mod sqs;
pub mod team;
pub mod trino;

use std::{
    fs,
    path::PathBuf,
    process::{Child, Command, Output, Stdio},
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use sqlx::{Connection, Executor, SqliteConnection, sqlite::SqliteConnectOptions};
use tempfile::TempDir;

pub const DAY: [&str; 4] = ["--from", "2026-12-01T00:00:00Z", "--to", "2026-12-02T00:00:00Z"];
pub const MINIO: &str = "http://127.0.0.1:9000";
/// Numbers and a repeated key that any re-encoding would change.
pub const AWKWARD_PAYLOAD: &str = r#"{"n":9007199254740993,"m":18446744073709551615,"p":1.10,"n":2}"#;
pub const HOSTILE: &str = "<img src=x onerror=alert(1)>'; DROP TABLE replays;--=1+1\r\nX-Evil: 1\u{1b}[31m";

/// A folder with a configuration for the cell `a` in `prod`, whose archive is `dead/`.
/// With `DLQX_TEST_POSTGRES` set, its journal is on PostgreSQL.
pub struct Site(TempDir, Option<String>);

impl Site {
    pub fn new(destination: &str) -> Self {
        Self::with_journal(destination, std::env::var_os("DLQX_TEST_POSTGRES").map(|_| postgres::empty_journal()))
    }

    /// Without a URL, the journal is the usual file.
    pub fn with_journal(destination: &str, journal: Option<String>) -> Self {
        let site = Self(TempDir::new().unwrap(), journal);
        fs::create_dir(site.path("dead")).unwrap();
        fs::create_dir(site.path(".aws")).unwrap();
        fs::write(site.path(".aws/config"), sqs::profile()).unwrap();
        site.configure(&cell("a", "url = 'dead'", destination));
        site
    }

    /// The cell `a` reads from a broker.
    pub fn reading(source: &str, destination: &str) -> Self {
        let site = Self::new("");
        site.configure(&cell("a", "@", destination).replace("kind = 'archive', @", source));
        site
    }

    pub fn configure(&self, text: &str) {
        let journal = self.1.as_ref().map(|url| format!("journal = '{url}'\n")).unwrap_or_default();
        fs::write(self.path("dlqx.toml"), journal.clone() + &text.replace(&journal, "")).unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn add(&self, object: &str, records: impl IntoIterator<Item = impl ToString>) {
        let lines: String = records.into_iter().map(|record| record.to_string() + "\n").collect();
        // In one step, since a server may be looking.
        fs::write(self.path("partial"), lines).unwrap();
        let path = self.path("dead").join(object);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::rename(self.path("partial"), path).unwrap();
    }

    /// `dlqx` with dummy keys, a loopback endpoint and a home of its own.
    pub fn dlqx(&self, arguments: &[&str]) -> Command {
        let mut command =
            Command::new(std::env::var("DLQX_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_dlqx").to_owned()));
        command.args(arguments).current_dir(self.0.path()).stdin(Stdio::null()).env_clear().envs([
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_ACCESS_KEY_ID", "testkey"),
            ("AWS_SECRET_ACCESS_KEY", "testsecret"),
            ("AWS_ENDPOINT_URL", MINIO),
            ("HOME", self.0.path().to_str().unwrap()),
        ]);
        command
    }

    /// A command over the whole day in the configured cell.
    pub fn on_day(&self, arguments: &[&str]) -> Command {
        self.dlqx(&[arguments, &["--config", "dlqx.toml", "--env", "prod", "--cell", "a"], &DAY].concat())
    }

    pub fn replay(&self, arguments: &[&str]) -> Command {
        self.on_day(&[&["replay", "--yes", "--json", "--reason", "fixed", "--rate", "100000"], arguments].concat())
    }

    /// `dlqx replay --resume R-1` and its like.
    pub fn steer(&self, flag: &str, id: &str) -> Command {
        self.dlqx(&["replay", "--config", "dlqx.toml", flag, id, "--json"])
    }

    /// A destination that writes the death that `fate` gives a task, if any, into this site's archive.
    pub fn worker(
        &self,
        fate: impl Fn(&receiver::Received) -> Option<Value> + Send + Sync + 'static,
    ) -> receiver::Receiver {
        let archive = self.path("dead");
        receiver::Receiver::answering(move |request| {
            if let Some(changes) = fate(request) {
                let mut death = task_with(0, json!({"id": request.task_id(), "dead_at": chrono::Utc::now()}));
                death.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
                fs::write(archive.join(".new"), death.to_string()).unwrap();
                fs::rename(archive.join(".new"), archive.join(request.header("idempotency-key"))).unwrap();
            }
            (200, String::new())
        })
    }

    /// A command over every death there is.
    pub fn ever(&self, arguments: &[&str]) -> Command {
        let scope =
            ["--config", "dlqx.toml", "--env", "prod", "--cell", "a", "--from", DAY[1], "--to", "2100-01-01T00:00:00Z"];
        self.dlqx(&[arguments, &scope].concat())
    }

    /// Every task there is, newest first.
    pub fn tasks(&self) -> Vec<Value> {
        run(self.ever(&["tasks", "--json"])).json_lines()
    }

    /// Replays tasks that have only just died, which takes a word for each caution.
    pub fn replay_now(&self, arguments: &[&str]) -> Command {
        let cautions = "strategy,still-failing,permanent,replayed-before";
        let usual = ["replay", "--yes", "--json", "--reason", "fixed", "--rate", "100000", "--accept", cautions];
        // A replay from a queue would otherwise wait a while for returns.
        let watch: &[&str] = if arguments.contains(&"--canary") { &[] } else { &["--watch", "0s"] };
        self.ever(&[&usual, watch, arguments].concat())
    }

    pub fn collect(&self, arguments: &[&str]) -> Command {
        self.dlqx(
            &[&["collect", "--json", "--config", "dlqx.toml", "--env", "prod", "--cell", "a"], arguments].concat(),
        )
    }

    pub async fn execute_in_journal(&self, statement: &'static str) {
        if let Some(url) = &self.1 {
            postgres::execute(url, statement.to_owned()).unwrap();
            return;
        }
        let options = SqliteConnectOptions::new().filename(self.path("journal.db"));
        SqliteConnection::connect_with(&options).await.unwrap().execute(statement).await.unwrap();
    }

    pub fn history(&self) -> Vec<Value> {
        run(self.dlqx(&["history", "--config", "dlqx.toml", "--json"])).json_lines()
    }
}

pub fn cell(name: &str, source: &str, destination: &str) -> String {
    let destination = if destination.is_empty() { String::new() } else { format!("destination = {{ {destination} }}") };
    format!(
        "[[cells]]\nenvironment = 'prod'\nname = '{name}'\nsource = {{ kind = 'archive', {source} }}\n{destination}\n"
    )
}

/// Dies `number` milliseconds after ten o'clock.
pub fn task(number: usize) -> Value {
    json!({
        "id": format!("t-{number}"), "event": "mail.send", "task_group": "mail", "workspace_id": format!("ws_{}", number % 3),
        "actor": "user_1", "payload": {"n": number}, "error_type": "TimeoutError", "error_message": "timed out",
        "dead_at": 1_796_119_200_000 + number,
    })
}

pub fn task_with(number: usize, changes: Value) -> Value {
    let mut task = task(number);
    task.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    task
}

/// Of this error type, and dead for so many minutes.
pub fn recent(error_type: &str, minutes: i64) -> Value {
    let dead_at = chrono::Utc::now() - chrono::TimeDelta::minutes(minutes);
    task_with(0, json!({"id": format!("{error_type}-{dead_at}"), "error_type": error_type, "dead_at": dead_at}))
}

pub fn invalid() -> Value {
    json!({"error_type": "ValidationError", "error_message": "field is invalid"})
}

pub fn task_with_payload(number: usize, payload: &str) -> String {
    task_with(number, json!({"payload": "@"})).to_string().replace(r#""@""#, payload)
}

pub struct Ran {
    pub succeeded: bool,
    pub out: String,
    pub err: String,
}

pub fn run(mut command: Command) -> Ran {
    let Output { status, stdout, stderr } = command.output().unwrap();
    Ran {
        succeeded: status.success(),
        out: String::from_utf8(stdout).unwrap(),
        err: String::from_utf8(stderr).unwrap(),
    }
}

impl Ran {
    #[track_caller]
    pub fn text(self) -> String {
        assert!(self.succeeded, "{}", self.err);
        self.out
    }

    #[track_caller]
    pub fn json_lines(self) -> Vec<Value> {
        self.text().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    #[track_caller]
    pub fn fails_with(self, words: &[&str]) -> String {
        assert!(
            !self.succeeded && words.iter().all(|word| self.err.contains(word)),
            "expected {words:?} in: {}",
            self.err
        );
        self.out
    }
}

/// Killed when it is dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// The deadline only keeps a broken build from hanging; nothing here measures speed.
pub async fn eventually<T>(mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(value) = check().await {
            return value;
        }
        assert!(Instant::now() < deadline, "it never happened");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// A name that no other test, in this run or an earlier one, has used on the shared services.
pub fn unique_name() -> String {
    format!("t{}", TempDir::new().unwrap().path().file_name().unwrap().to_str().unwrap()[4..].to_lowercase())
}

/// Runs `scripts/services`, and returns what it printed.
pub fn services(action: &str) -> String {
    let mut command = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/services"));
    command.arg(action);
    run(command).text().trim().to_owned()
}

/// The values under `key`, sorted, with a string's quotes left off.
pub fn sorted(all: &[Value], key: &str) -> Vec<String> {
    let mut values = Vec::from_iter(all.iter().map(|one| one[key].as_str().map_or(one[key].to_string(), Into::into)));
    values.sort();
    values
}
