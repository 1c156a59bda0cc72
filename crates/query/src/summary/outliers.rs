//! Values that are far more common in the matching tasks than in the other tasks of the range.

use std::{collections::BinaryHeap, sync::Arc};

use dlqx_model::{Facet, Filter, Narrowing, Outlier, json};
use foldhash::{HashMap, HashSet};

use crate::scan::segment::{Column, Part, Row};

const SAMPLE_SIZE: usize = 1000;
const SHOWN: usize = 4;
const LEAST_DIFFERENCE: f64 = 0.2;
/// In standard errors. High, because hundreds of values are compared.
const LEAST_SIGNIFICANCE: f64 = 4.5;
const DEEPEST_PATH: usize = 4;
const LARGEST_PAYLOAD: usize = 16 << 10;

#[derive(Clone, Default)]
pub struct Samples {
    matching: Sample,
    others: Sample,
}

/// The tasks with the smallest digests: a fair sample that is the same on every run.
#[derive(Clone, Default)]
struct Sample {
    tasks: BinaryHeap<Task>,
    population: u64,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Task {
    digest: u64,
    facets: [(Facet, Arc<str>); 3],
    payload: String,
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Value<'a> {
    Facet(Facet, &'a str),
    Payload(String, &'a str),
}

impl Samples {
    pub fn offer(&mut self, part: &Part, row: &Row, matches: bool) {
        let sample = if matches { &mut self.matching } else { &mut self.others };
        sample.population += 1;
        if sample.tasks.len() < SAMPLE_SIZE || sample.tasks.peek().is_some_and(|largest| row.digest < largest.digest) {
            let name = |column| part.segment.name(row, column).text.clone();
            let facets = [
                (Facet::Event, name(Column::Event)),
                (Facet::Workspace, name(Column::Workspace)),
                (Facet::Cell, part.cell.clone()),
            ];
            let payload = Some(part.segment.payload(row)).filter(|payload| payload.len() <= LARGEST_PAYLOAD);
            sample.keep(Task { digest: row.digest, facets, payload: payload.unwrap_or_default().to_owned() });
        }
    }

    pub fn merge(&mut self, other: Self) {
        for (sample, more) in [(&mut self.matching, other.matching), (&mut self.others, other.others)] {
            sample.population += more.population;
            more.tasks.into_iter().for_each(|task| sample.keep(task));
        }
    }

    pub fn outliers(&self, filter: &Filter) -> Vec<Outlier> {
        let sizes = [&self.matching, &self.others].map(|sample| sample.tasks.len() as f64);
        let elsewhere = self.others.count_values();
        let candidates = self.matching.count_values().into_iter().filter_map(|(value, count)| {
            let other_count = elsewhere.get(&value).copied().unwrap_or_default();
            let shares = [count / sizes[0], other_count / sizes[1]];
            let pooled = (count + other_count) / (sizes[0] + sizes[1]);
            let standard_error = (pooled * (1.0 - pooled) * (1.0 / sizes[0] + 1.0 / sizes[1])).sqrt();
            let difference = shares[0] - shares[1];
            // One or two tasks have everything in common with themselves.
            let stands_out = count >= 10.0 && difference >= LEAST_DIFFERENCE.max(LEAST_SIGNIFICANCE * standard_error);
            (stands_out && !filter.0.iter().any(|step| value.restates(step))).then_some((difference, value, shares))
        });
        let mut candidates: Vec<_> = candidates.collect();
        candidates.sort_by(|a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
        let sampled = self.matching.population.max(self.others.population) > SAMPLE_SIZE as u64;
        candidates.into_iter().take(SHOWN).map(|(_, value, shares)| value.into_outlier(shares, sampled)).collect()
    }
}

impl Sample {
    fn keep(&mut self, task: Task) {
        self.tasks.push(task);
        if self.tasks.len() > SAMPLE_SIZE {
            self.tasks.pop();
        }
    }

    fn count_values(&self) -> HashMap<Value<'_>, f64> {
        let mut counts = HashMap::default();
        for task in &self.tasks {
            let facets = task.facets.iter().filter(|(_, text)| !text.is_empty());
            let mut values: HashSet<_> = facets.map(|(facet, text)| Value::Facet(*facet, text)).collect();
            add_leaves(&task.payload, "", 0, &mut values);
            values.into_iter().for_each(|value| *counts.entry(value).or_default() += 1.0);
        }
        counts
    }
}

/// Arrays are left out: a position in a list rarely means anything.
fn add_leaves<'a>(json: &'a str, pointer: &str, depth: usize, values: &mut HashSet<Value<'a>>) {
    if json.starts_with('{') && depth < DEEPEST_PATH {
        for (key, child) in json::children(json).unwrap_or_default() {
            add_leaves(child, &json::child_pointer(pointer, &key), depth + 1, values);
        }
    } else if !json.is_empty() && !json.starts_with(['{', '[']) {
        values.insert(Value::Payload(pointer.to_owned(), json));
    }
}

impl Value<'_> {
    fn restates(&self, step: &Narrowing) -> bool {
        match (self, step) {
            (Self::Facet(Facet::Event, _), Narrowing::EventPrefix { .. }) => true,
            (Self::Facet(own, _), Narrowing::Facet { facet, .. }) => own == facet,
            (Self::Payload(own, _), Narrowing::Payload { pointer, .. }) => own == pointer,
            _ => false,
        }
    }

    fn into_outlier(self, [share, share_elsewhere]: [f64; 2], sampled: bool) -> Outlier {
        let (field, value, narrow) = match self {
            Self::Facet(facet, text) => (facet.key().to_owned(), text.to_owned(), Narrowing::is(facet, text)),
            Self::Payload(pointer, value) => (
                json::dotted(&pointer),
                json::text(value).into_owned(),
                Narrowing::Payload { pointer, value: value.to_owned(), exclude: false },
            ),
        };
        Outlier { field, value, share, share_elsewhere, sampled, narrow }
    }
}
