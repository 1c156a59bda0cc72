//! What an answer read, what that took, and what it could not read.

use serde::{Deserialize, Serialize};

use crate::{Time, format::plural};

/// The response header that names the gaps of an answer whose body has no place for them.
pub const GAPS_HEADER: &str = "dlqx-gaps";

/// What an answer could not read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Gaps {
    pub records: u64,
    pub objects: u64,
    pub cells: u64,
    /// Those that hold messages which are not collected yet, or that could not be asked.
    #[serde(default)]
    pub queues: u64,
    /// The messages in those.
    #[serde(default)]
    pub uncollected: u64,
    /// The journal could not be read, so a task may have been replayed or dismissed without showing it.
    #[serde(default)]
    pub stale_statuses: bool,
    /// Those of the `objects` that lie in cold storage, such as Glacier.
    #[serde(default)]
    pub cold_objects: u64,
    /// What leaves the counts exact, but tasks with less to show: a mapping that matches nothing, or bodies that stay hex.
    #[serde(default)]
    pub notices: Vec<String>,
    /// The first few, cells before objects before records.
    pub problems: Vec<Problem>,
}

impl Gaps {
    /// Such as "1 cell and 7 records", or nothing when all that is stored was read.
    pub fn unread(&self) -> Option<String> {
        let parts = [(self.cells, "cell"), (self.objects, "object"), (self.records, "record")];
        let named: Vec<_> = parts.iter().filter(|part| part.0 > 0).map(|&(count, noun)| plural(count, noun)).collect();
        (!named.is_empty()).then(|| named.join(" and "))
    }

    /// Such as "7 records unreadable, 371 messages not collected", or nothing when the answer is exact.
    pub fn describe(&self) -> Option<String> {
        let unread = self.unread().map(|unread| format!("{unread} unreadable"));
        let parts: Vec<_> = unread.into_iter().chain(self.others()).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }

    /// The gaps that are no failure to read what is stored.
    pub fn others(&self) -> Vec<String> {
        let mut parts = Vec::new();
        match (self.queues, self.uncollected) {
            (0, _) => {}
            (queues, 0) => parts.push(format!("{} not checked", plural(queues, "queue"))),
            (_, messages) => parts.push(format!("{} not collected", plural(messages, "message"))),
        }
        if self.stale_statuses {
            parts.push("statuses stale".to_owned());
        }
        parts
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Problem {
    pub kind: ProblemKind,
    pub cell: String,
    pub object: Option<String>,
    pub line: Option<u64>,
    pub cause: String,
    /// The start of a broken record, with bytes that are not UTF-8 written as `\xNN`.
    pub excerpt: Option<String>,
}

impl Problem {
    pub fn place(&self) -> String {
        match (&self.object, self.line) {
            (Some(object), Some(line)) => format!("{}: {object}, line {line}", self.cell),
            (Some(object), None) => format!("{}: {object}", self.cell),
            (None, _) => self.cell.clone(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum ProblemKind {
    Cell,
    Object,
    Record,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ScanReport {
    pub objects: u64,
    /// As stored, so compressed where the objects are.
    pub bytes: u64,
    pub records: u64,
    pub seconds: f64,
    /// When the oldest listing that the scan used was made.
    pub listed_at: Time,
    /// Nothing unless a cell is read by Athena or Trino.
    pub sql: Option<SqlUsage>,
}

/// What one answer took. An answer that reuses earlier results takes no statement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SqlUsage {
    pub statements: u64,
    pub bytes_scanned: u64,
    /// An estimate. Nothing where scanning has no price.
    pub cost_usd: Option<f64>,
    /// Of every statement on these cells since the process began.
    pub cost_so_far_usd: Option<f64>,
}

impl SqlUsage {
    pub fn add(&mut self, more: Self) {
        let sum = |own: Option<f64>, more: Option<f64>| own.into_iter().chain(more).reduce(|a, b| a + b);
        self.statements += more.statements;
        self.bytes_scanned += more.bytes_scanned;
        self.cost_usd = sum(self.cost_usd, more.cost_usd);
        self.cost_so_far_usd = sum(self.cost_so_far_usd, more.cost_so_far_usd);
    }

    /// Such as "1 SQL scan of 280 MB, about $0.0014".
    pub fn describe(&self) -> String {
        let dollars = |usd: f64| format!("${usd:.*}", if usd < 0.1 { 4 } else { 2 });
        let scans = match self.statements {
            0 => "no new SQL scan".to_owned(),
            some => {
                format!("{} of {}", plural(some, "SQL scan"), crate::format::bytes(self.bytes_scanned))
            }
        };
        let cost = self.cost_usd.map(|usd| format!(", about {}", dollars(usd.max(0.0001)))).unwrap_or_default();
        let so_far = self.cost_so_far_usd.filter(|all| Some(*all) > self.cost_usd);
        format!("{scans}{cost}{}", so_far.map(|usd| format!(" ({} so far)", dollars(usd))).unwrap_or_default())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ScanProgress {
    /// Grows as each cell's listing ends.
    pub objects: u64,
    pub objects_done: u64,
    /// The SQL cells that have answered. Asking for these alone, with the same `listed_since`, scans nothing.
    pub cells_answered: Vec<String>,
}

impl ScanReport {
    pub fn empty(listed_at: Time) -> Self {
        Self { objects: 0, bytes: 0, records: 0, seconds: 0.0, listed_at, sql: None }
    }
}
