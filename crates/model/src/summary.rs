//! The first screen: counts over everything that a query matches.

use serde::{Deserialize, Serialize};

use crate::{
    Class, Facet, Gaps, Outlier, Pattern, ReplayMark, ScanReport, Spike, Status, Time,
    format::{count, plural},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Summary {
    /// Deaths that pass the whole filter.
    pub total: u64,
    /// Deaths in the scope, before any filter.
    pub in_range: u64,
    /// Deaths left after each step of the filter.
    pub after_step: Vec<u64>,
    /// It is of a scan that is still under way, so its counts will grow and its gaps are not known.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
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
    #[serde(default)]
    pub missing_errors: MissingErrors,
    pub scan: ScanReport,
}

/// The tasks whose error is not known, and how the search for it stands.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct MissingErrors {
    /// Those of `total`.
    pub tasks: u64,
    /// Where their errors are looked for. Empty if no cell has `errors`.
    pub looked_in: Vec<String>,
    /// What the last search could not read or use.
    pub problems: Vec<String>,
}

impl MissingErrors {
    /// Nothing when every task has its error.
    pub fn describe(&self) -> Option<String> {
        let tasks = format!("{} {}", plural(self.tasks, "task"), if self.tasks == 1 { "has" } else { "have" });
        let advice =
            "To get the cause from your workers' logs, pass --errors PATH_OR_URL, or give the source `errors`.";
        match &self.looked_in[..] {
            _ if self.tasks == 0 => None,
            [] => Some(format!("{tasks} no error. {advice}")),
            places => Some(format!("{tasks} no error yet: none was found in {}.", places.join(", "))),
        }
    }
}

impl Summary {
    /// Such as "40 open, 24 settled", or nothing while all are open.
    pub fn describe_open(&self) -> Option<String> {
        let is_settled = |status: &&ValueCount| Status::SETTLED.map(Status::key).contains(&status.value.as_str());
        let settled: u64 = self.values_of(Facet::Status).iter().filter(is_settled).map(|status| status.count).sum();
        (settled > 0).then(|| format!("{} open, {} settled", count(self.total.saturating_sub(settled)), count(settled)))
    }

    /// Those that are listed, and the others.
    pub fn pattern_count(&self) -> u64 {
        self.patterns.len() as u64 + self.other_patterns.values
    }

    /// The largest first.
    pub fn values_of(&self, facet: Facet) -> &[ValueCount] {
        self.facets.iter().find(|counts| counts.facet == facet).map_or(&[], |counts| &counts.values)
    }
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
