//! The values of a sampled task, and which of them could tell something.

use std::sync::LazyLock;

use dlqx_model::{Facet, Narrowing, OwnField, TaskField, expression, json};
use foldhash::{HashMap, HashSet};
use regex::Regex;

use crate::{
    sample::Sample,
    scan::{counting_part::Row, part::Part},
};

const DEEPEST_PATH: usize = 8;
/// A position further down a list rarely means anything.
const LIST_ITEMS: usize = 8;
const LARGEST_PAYLOAD: usize = 64 << 10;

/// One allocation, since most tasks that enter a sample are pushed out again.
#[derive(Clone)]
pub struct Task {
    /// The facets' values, then the payload.
    text: Box<str>,
    /// Zero for a facet that has no outliers.
    lengths: [u32; Facet::ALL.len()],
}

impl Task {
    pub fn of(part: &Part, row: &Row) -> Self {
        let payload = part.segment.payload(row);
        let payload = if payload.len() <= LARGEST_PAYLOAD { payload } else { "" };
        let values: [_; Facet::ALL.len()] = std::array::from_fn(|index| {
            let facet = Facet::ALL[index];
            if facet.has_outliers() { part.value(row, facet) } else { "".into() }
        });
        let mut text = String::with_capacity(values.iter().map(|value| value.len()).sum::<usize>() + payload.len());
        text.extend(values.iter().map(|value| &**value));
        text.push_str(payload);
        Self { text: text.into(), lengths: values.map(|value| value.len() as u32) }
    }
}

#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Value<'a> {
    Facet(Facet, &'a str),
    /// A pointer and JSON text.
    Payload(String, &'a str),
}

/// How many tasks hold each value.
pub fn count(sample: &Sample<Task>) -> HashMap<Value<'_>, u32> {
    let mut counts = HashMap::default();
    let mut values = HashSet::default();
    for task in sample.tasks() {
        let mut rest = &*task.text;
        for (facet, length) in Facet::ALL.iter().copied().zip(task.lengths) {
            let text;
            (text, rest) = rest.split_at(length as usize);
            values.extend((length > 0).then_some(Value::Facet(facet, text)));
        }
        add_leaves(rest, String::new(), 0, &mut values);
        for value in values.drain() {
            *counts.entry(value).or_default() += 1;
        }
    }
    counts
}

fn add_leaves<'a>(json: &'a str, pointer: String, depth: usize, values: &mut HashSet<Value<'a>>) {
    if !json.starts_with(['{', '[']) {
        values.extend((!json.is_empty()).then_some(Value::Payload(pointer, json)));
    } else if depth < DEEPEST_PATH {
        let most = if json.starts_with('[') { LIST_ITEMS } else { usize::MAX };
        for (key, child) in json::children(json).unwrap_or_default().into_iter().take(most) {
            add_leaves(child, json::child_pointer(&pointer, &key), depth + 1, values);
        }
    }
}

impl Value<'_> {
    pub fn text(&self) -> String {
        match self {
            Self::Facet(_, text) => (*text).to_owned(),
            Self::Payload(_, value) => json::text(value).into_owned(),
        }
    }

    pub fn field(&self) -> String {
        match self {
            Self::Facet(facet, _) => facet.key().to_owned(),
            Self::Payload(pointer, _) => json::dotted(pointer),
        }
    }

    pub fn narrowing(&self) -> Narrowing {
        match self {
            Self::Facet(facet, text) => Narrowing::is(*facet, *text),
            Self::Payload(pointer, value) => {
                Narrowing::Payload { pointer: pointer.clone(), value: (*value).to_owned(), exclude: false }
            }
        }
    }

    pub fn pointer(&self) -> Option<&str> {
        if let Self::Payload(pointer, _) = self { Some(pointer) } else { None }
    }

    pub fn is_shaped_like_an_id(&self) -> bool {
        static ID: LazyLock<Regex> = LazyLock::new(|| Regex::new("^[0-9a-fA-F-]{16,}$").expect("a valid constant"));
        self.pointer().is_some() && ID.is_match(&self.text())
    }

    /// Whether the step alone explains that the matching tasks hold this value.
    pub fn restates(&self, step: &Narrowing) -> bool {
        let text = self.text();
        match (self, step) {
            (Self::Facet(own, _), Narrowing::Facet { facet, .. }) if own == facet => true,
            (Self::Payload(own, _), Narrowing::Payload { pointer, .. }) if own == pointer => true,
            (Self::Facet(Facet::Event, _), Narrowing::Facet { facet: Facet::TaskGroup, value, .. }) => {
                text.starts_with(value)
            }
            (_, Narrowing::Facet { value, .. }) => text == *value,
            (_, Narrowing::Payload { value, .. }) => is_distinctive(&text) && text == json::text(value),
            (_, Narrowing::EventPrefix { prefix }) => text.starts_with(prefix),
            (_, Narrowing::Text { text: searched }) => text.to_lowercase().contains(&searched.to_lowercase()),
            (_, Narrowing::Where { expression }) => {
                expression::parse(expression).is_ok_and(|condition| condition.fields().any(|field| self.is_of(field)))
            }
            (_, Narrowing::Died(_) | Narrowing::Ids { .. }) => false,
        }
    }

    fn is_of(&self, field: &TaskField) -> bool {
        match (self, field) {
            (Self::Facet(own, _), TaskField::Own(OwnField::Facet(facet))) => own == facet,
            (Self::Payload(pointer, _), TaskField::Payload(keys)) => {
                json::pointer_keys(pointer).is_some_and(|own| own.starts_with(keys))
            }
            _ => false,
        }
    }

    /// Tasks of one time share their dates.
    pub fn is_a_time(&self) -> bool {
        static TIME: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new("^(?:20[0-9]{2}-[0-9]{2}-[0-9]{2}|1[5-9][0-9]{8}(?:[0-9]{3})?$)").expect("a valid constant")
        });
        self.pointer().is_some() && TIME.is_match(&self.text())
    }
}

/// Whether two fields that both hold this text are likely to be copies of one another.
pub fn is_distinctive(text: &str) -> bool {
    text.len() > 2 && !matches!(text, "true" | "false" | "null")
}
