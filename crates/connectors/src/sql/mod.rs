//! Runs statements on Athena or Trino, within limits, and stops those that nobody waits for.

mod athena;
mod trino;

use std::{
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use dlqx_model::{
    Error, ErrorKind, Result,
    format::{bytes, duration},
};
use tokio::{sync::mpsc, time::Instant};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use athena::AthenaConfig;
pub use trino::TrinoConfig;

/// Athena's limits, which Trino is held to as well, so that tests there mean something.
const LONGEST_STATEMENT: usize = 262_144;
const LONGEST_PARAMETER: usize = 1024;
/// Athena bills at least this much for a statement.
const LEAST_BILLED: u64 = 10_000_000;

static RUNNING: LazyLock<TaskTracker> = LazyLock::new(TaskTracker::new);
static ENDING: LazyLock<CancellationToken> = LazyLock::new(CancellationToken::new);

/// For a process that is about to end, whose statements would otherwise run on and be billed.
pub async fn stop_statements() {
    ENDING.cancel();
    RUNNING.close();
    _ = tokio::time::timeout(Duration::from_secs(5), RUNNING.wait()).await;
}

#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct Statement {
    pub text: String,
    pub parameters: Parameters,
}

/// Each is a quoted string, since both engines read a parameter as SQL.
#[derive(Clone, Debug, Default, Hash, PartialEq, Eq)]
pub struct Parameters(Vec<String>);

impl Parameters {
    /// Returns the SQL that stands for the text. Calls must come in the order of the statement.
    pub fn add(&mut self, text: &str) -> String {
        let characters = Vec::from_iter(text.chars());
        // A character may take four bytes, or be a quote that is doubled.
        let pieces = characters.chunks(LONGEST_PARAMETER / 4 - 1).map(|piece| quoted(&String::from_iter(piece)));
        let before = self.0.len();
        self.0.extend(pieces);
        match self.0.len() - before {
            0 => "''".to_owned(),
            1 => "?".to_owned(),
            several => format!("({})", vec!["?"; several].join(" || ")),
        }
    }
}

pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// Every column is text. NULL differs from empty text.
pub type Row = Vec<Option<String>>;

#[async_trait]
trait Service: Send + Sync {
    async fn start(&self, statement: &Statement, limits: &Limits) -> Result<Box<dyn Execution>>;
}

#[async_trait]
trait Execution: Send {
    /// Asks once. No rows means not yet, and nothing means the end.
    async fn next(&mut self) -> Result<Option<Vec<Row>>>;
    fn bytes_scanned(&self) -> u64;
    async fn stop(&mut self);
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub bytes: u64,
    pub time: Duration,
    /// Nothing where scanning is free.
    pub usd_per_tb: Option<f64>,
}

pub struct Client {
    service: Arc<dyn Service>,
    label: String,
    pub limits: Limits,
    /// Since the process began, stopped statements included.
    billed: Arc<AtomicU64>,
}

/// Dropping it stops the statement.
pub struct Answer {
    pages: mpsc::Receiver<Result<Vec<Row>>>,
    scanned: Arc<AtomicU64>,
}

impl Answer {
    pub async fn next_page(&mut self) -> Result<Option<Vec<Row>>> {
        self.pages.recv().await.transpose()
    }

    pub fn bytes_scanned(&self) -> u64 {
        self.scanned.load(Relaxed)
    }
}

impl Client {
    /// Makes no request yet.
    pub fn athena(config: AthenaConfig, limits: Limits) -> Self {
        let label = format!("Athena, workgroup {}", config.workgroup);
        Self { service: Arc::new(athena::Athena::new(config)), label, limits, billed: Arc::default() }
    }

    pub fn trino(config: TrinoConfig, limits: Limits) -> Result<Self> {
        let label = format!("Trino {}", crate::config::public(&config.url));
        Ok(Self { service: Arc::new(trino::Trino::new(config)?), label, limits, billed: Arc::default() })
    }

    /// Of one statement that scanned so much.
    pub fn cost(&self, bytes: u64) -> Option<f64> {
        Some(self.limits.usd_per_tb? * bytes.max(LEAST_BILLED) as f64 / 1e12)
    }

    pub fn cost_so_far(&self) -> Option<f64> {
        Some(self.limits.usd_per_tb? * self.billed.load(Relaxed) as f64 / 1e12)
    }

    pub fn run(&self, statement: Statement) -> Answer {
        let ((sender, pages), scanned) = (mpsc::channel(2), Arc::new(AtomicU64::new(0)));
        let (service, label, billed) = (self.service.clone(), self.label.clone(), self.billed.clone());
        let run = Run { limits: self.limits, sender, scanned: scanned.clone() };
        // In a task of its own, which outlives a caller that gives up even while the statement is starting.
        RUNNING.spawn(async move {
            let started = Instant::now();
            let outcome = run.to_its_end(&*service, &statement).await;
            let (bytes, seconds) = (run.scanned.load(Relaxed), started.elapsed().as_secs_f64());
            billed.fetch_add(if outcome.is_ok() { bytes.max(LEAST_BILLED) } else { bytes }, Relaxed);
            tracing::info!(target: "dlqx_sql", engine = label, bytes, seconds, ok = outcome.is_ok(), "statement");
            if let Err(error) = outcome {
                _ = run.sender.send(Err(Error::new(error.kind, format!("{label}: {error}")))).await;
            }
        });
        Answer { pages, scanned }
    }
}

struct Run {
    limits: Limits,
    sender: mpsc::Sender<Result<Vec<Row>>>,
    scanned: Arc<AtomicU64>,
}

impl Run {
    async fn to_its_end(&self, service: &dyn Service, statement: &Statement) -> Result<()> {
        if statement.text.len() > LONGEST_STATEMENT {
            return Err(Error::new(ErrorKind::TooLarge, "the selection holds too many different errors. Narrow it."));
        }
        let mut execution = service.start(statement, &self.limits).await?;
        let outcome = tokio::select! {
            outcome = self.follow(&mut *execution) => outcome,
            () = self.sender.closed() => Err(Error::new(ErrorKind::Cancelled, "nobody waits for it.")),
            () = ENDING.cancelled() => Err(Error::new(ErrorKind::Cancelled, "the query was stopped.")),
        };
        if outcome.is_err() {
            execution.stop().await;
        }
        outcome
    }

    async fn follow(&self, execution: &mut dyn Execution) -> Result<()> {
        let mut deadline = Instant::now() + self.limits.time;
        let too_slow = |_| {
            let limit = duration(self.limits.time.as_secs() as i64);
            Error::unavailable(format!("no rows within {limit}. Shorten the range, or raise `timeout`."))
        };
        loop {
            let page = tokio::time::timeout_at(deadline, execution.next()).await.map_err(too_slow);
            self.scanned.store(execution.bytes_scanned(), Relaxed);
            if execution.bytes_scanned() > self.limits.bytes {
                return Err(over_the_limit(&self.limits));
            }
            let Some(rows) = page?? else { return Ok(()) };
            if !rows.is_empty() {
                _ = self.sender.send(Ok(rows)).await;
                deadline = Instant::now() + self.limits.time;
            }
        }
    }
}

fn over_the_limit(limits: &Limits) -> Error {
    let limit = bytes(limits.bytes);
    let advice = format!("the query scans over its limit of {limit}. Shorten the range, or raise `max_scan_gb`.");
    Error::new(ErrorKind::TooLarge, advice)
}
