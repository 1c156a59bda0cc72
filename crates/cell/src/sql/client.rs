//! Runs statements within limits, and stops those that nobody waits for.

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

use super::statement::{LONGEST_STATEMENT, Statement};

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

/// Every column is text. NULL differs from empty text.
pub type Row = Vec<Option<String>>;

/// A SQL engine's own protocol.
#[async_trait]
pub trait Service: Send + Sync {
    async fn start(&self, statement: &Statement, limits: &Limits) -> Result<Box<dyn Execution>>;
}

/// A statement that has started.
#[async_trait]
pub trait Execution: Send {
    /// Asks once. No rows means not yet, and nothing means the end.
    async fn next(&mut self) -> Result<Option<Vec<Row>>>;
    fn bytes_scanned(&self) -> u64;
    async fn stop(&mut self);
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub bytes: u64,
    pub time: Duration,
    /// `None` where scanning is free.
    pub usd_per_tb: Option<f64>,
}

impl Limits {
    /// The failure of a statement that scans too much.
    pub fn exceeded(&self) -> Error {
        let limit = bytes(self.bytes);
        let advice = format!("the query scans over its limit of {limit}. Shorten the range, or raise `max_scan_gb`.");
        Error::new(ErrorKind::TooLarge, advice)
    }
}

pub struct Client {
    service: Arc<dyn Service>,
    label: String,
    limits: Limits,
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
    pub fn new(service: Arc<dyn Service>, label: String, limits: Limits) -> Self {
        Self { service, label, limits, billed: Arc::default() }
    }

    pub fn is_metered(&self) -> bool {
        self.limits.usd_per_tb.is_some()
    }

    /// Of one statement that scanned so much.
    pub fn cost(&self, bytes: u64) -> Option<f64> {
        Some(self.limits.usd_per_tb? * bytes.max(LEAST_BILLED) as f64 / 1e12)
    }

    pub fn cost_so_far(&self) -> Option<f64> {
        Some(self.limits.usd_per_tb? * self.billed.load(Relaxed) as f64 / 1e12)
    }

    pub fn run(&self, statement: Statement) -> Answer {
        let (sender, pages) = mpsc::channel(2);
        let scanned = Arc::new(AtomicU64::new(0));
        let service = self.service.clone();
        let label = self.label.clone();
        let billed = self.billed.clone();
        let run = Run { limits: self.limits, sender, scanned: scanned.clone() };
        // In a task of its own, which outlives a caller that gives up even while the statement is starting.
        RUNNING.spawn(async move {
            let started = Instant::now();
            let outcome = run.to_its_end(&*service, &statement).await;
            let bytes = run.scanned.load(Relaxed);
            let seconds = started.elapsed().as_secs_f64();
            billed.fetch_add(if outcome.is_ok() { bytes.max(LEAST_BILLED) } else { bytes }, Relaxed);
            tracing::info!(target: "dlqx_sql", engine = label, bytes, seconds, ok = outcome.is_ok(), "statement");
            if let Err(error) = outcome {
                _ = run.sender.send(Err(error.within(label))).await;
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
                return Err(self.limits.exceeded());
            }
            let Some(rows) = page?? else { return Ok(()) };
            if !rows.is_empty() {
                _ = self.sender.send(Ok(rows)).await;
                deadline = Instant::now() + self.limits.time;
            }
        }
    }
}
