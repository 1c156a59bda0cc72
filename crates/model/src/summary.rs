//! The first screen: counts over everything that a query matches.

use serde::{Deserialize, Serialize};

use crate::{Facet, Frame, Ground, Narrowing, ReplayMark, Spike, Time, Triage};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Summary {
    /// Deaths that pass the whole filter.
    pub total: u64,
    /// Deaths in the scope, before any filter.
    pub in_range: u64,
    /// Deaths left after each step of the filter.
    pub after_step: Vec<u64>,
    /// Records and objects that could not be read, and so are in no count.
    pub unreadable: u64,
    pub gaps: Gaps,
    pub bucket_seconds: i64,
    /// Covers the whole range: it passes every step of the filter except `died`.
    pub histogram: Vec<Bucket>,
    /// The histogram's largest patterns, which each bucket's `by_series` follows.
    pub series: Vec<Series>,
    /// Runs of the histogram that are far above its usual height, largest first.
    pub spikes: Vec<Spike>,
    /// The largest patterns, largest first.
    pub patterns: Vec<Pattern>,
    pub other_patterns: Remainder,
    /// Those that the matching tasks name.
    pub workspaces: u64,
    pub facets: Vec<FacetCounts>,
    pub outliers: Vec<Outlier>,
    /// Those that started in the range, in any of its cells.
    pub replays: Vec<ReplayMark>,
    /// Where the data is, when the range holds none.
    pub nearest: Option<Time>,
    /// From when on every pattern of these cells is known. "New" means first seen since then.
    pub watching_since: Option<Time>,
    pub scan: ScanReport,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Bucket {
    pub start: Time,
    pub end: Time,
    pub count: u64,
    pub by_series: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Series {
    pub pattern: String,
    pub label: String,
    pub class: Class,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Pattern {
    pub id: String,
    pub error_type: String,
    /// The latest task's message with each value replaced by a name in `‹›`.
    pub template: String,
    pub class: Class,
    pub class_evidence: String,
    /// What its id is made of.
    pub grouped_by: Vec<Ground>,
    /// Nothing while its cells are not watched and nobody has triaged it.
    pub triage: Option<Triage>,
    /// What the playbook recommends for its class and its top event.
    pub advice: String,
    /// The innermost application frame.
    pub frame: Option<Frame>,
    pub count: u64,
    pub workspaces: u64,
    pub top_event: String,
    pub events: u64,
    pub first_seen: Time,
    pub last_seen: Time,
    /// Deaths in each of at most `SPARK_BARS` equal runs of the histogram's buckets.
    pub spark: Vec<u64>,
}

pub const SPARK_BARS: usize = 24;

impl Pattern {
    /// The type without its package.
    pub fn short_type(&self) -> &str {
        self.error_type.rsplit('.').next().filter(|name| !name.is_empty()).unwrap_or(&self.error_type)
    }

    /// The type and the template, on one line.
    pub fn title(&self) -> String {
        let both = format!("{} {}", self.short_type(), self.template);
        if both.trim().is_empty() { self.label() } else { both.trim() }.to_owned()
    }

    pub fn label(&self) -> &str {
        [self.short_type(), &self.template].into_iter().find(|text| !text.is_empty()).unwrap_or("No error")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Transient,
    Permanent,
    Unknown,
}

impl Class {
    pub const ALL: [Self; 3] = [Self::Transient, Self::Permanent, Self::Unknown];

    pub fn key(self) -> &'static str {
        match self {
            Self::Transient => "transient",
            Self::Permanent => "permanent",
            Self::Unknown => "unknown",
        }
    }
}

/// What a ranked list leaves out: how many values, and their tasks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Remainder {
    pub values: u64,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ValueCount {
    pub value: String,
    pub count: u64,
}

impl ValueCount {
    /// The `most` largest counts, ties in name order, and what is left.
    pub fn rank<'a>(counts: impl IntoIterator<Item = (&'a str, u64)>, most: usize) -> (Vec<Self>, Remainder) {
        let mut counts: Vec<_> = counts.into_iter().filter(|(_, count)| *count > 0).collect();
        let order = |&(value, count): &(&'a str, u64)| (std::cmp::Reverse(count), value);
        let shown = most.min(counts.len());
        if shown < counts.len() {
            counts.select_nth_unstable_by_key(shown, order);
        }
        counts[..shown].sort_unstable_by_key(order);
        let (top, rest) = counts.split_at(shown);
        let top = top.iter().map(|&(value, count)| Self { value: value.to_owned(), count }).collect();
        (top, Remainder { values: rest.len() as u64, count: rest.iter().map(|(_, count)| count).sum() })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct FacetCounts {
    pub facet: Facet,
    pub values: Vec<ValueCount>,
    pub other: Remainder,
}

/// A value that is far more common in the matching tasks than in the other dead tasks around them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Outlier {
    /// A dotted path such as `payload.client.version`.
    pub field: String,
    pub value: String,
    pub share: f64,
    pub share_elsewhere: f64,
    pub against: Baseline,
    /// Whether the shares come from a sample.
    pub sampled: bool,
    /// The step that narrows to this value.
    pub narrow: Narrowing,
}

/// What `share_elsewhere` is the share of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Baseline {
    /// The tasks of the range that do not match.
    OtherTasks,
    /// The median hour of those, from twelve hours before a time selection to twelve hours after it.
    UsualHour,
}

impl Baseline {
    pub fn label(self) -> &'static str {
        match self {
            Self::OtherTasks => "Others in range",
            Self::UsualHour => "Usual hour",
        }
    }
}

/// What an answer could not read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Gaps {
    pub records: u64,
    pub objects: u64,
    pub cells: u64,
    /// The first few, cells before objects before records.
    pub problems: Vec<Problem>,
}

impl Gaps {
    /// Such as "1 cell and 7 records", or nothing when the answer is exact.
    pub fn describe(&self) -> Option<String> {
        let parts = [(self.cells, "cell"), (self.objects, "object"), (self.records, "record")];
        let named: Vec<_> =
            parts.iter().filter(|part| part.0 > 0).map(|&(count, noun)| crate::format::plural(count, noun)).collect();
        (!named.is_empty()).then(|| named.join(" and "))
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
                format!("{} of {}", crate::format::plural(some, "SQL scan"), crate::format::bytes(self.bytes_scanned))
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
