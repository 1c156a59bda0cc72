//! What each event allows: the `[[events]]` sections.

use std::cmp::Reverse;

use chrono::TimeDelta;
use dlqx_model::time::optional_duration;
use serde::Deserialize;

/// Each key is taken from the longest prefix that sets it.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EventRule {
    pub prefix: String,
    pub idempotent: Option<bool>,
    #[serde(default, deserialize_with = "optional_duration")]
    pub max_age: Option<TimeDelta>,
}

/// Longest prefix first.
#[derive(Default)]
pub struct EventRules(Vec<EventRule>);

impl EventRules {
    pub fn new(mut rules: Vec<EventRule>) -> Self {
        rules.sort_by_key(|rule| Reverse(rule.prefix.len()));
        Self(rules)
    }

    pub fn is_idempotent(&self, event: &str) -> bool {
        self.matching(event).find_map(|rule| rule.idempotent).unwrap_or(true)
    }

    pub fn max_age(&self, event: &str) -> Option<TimeDelta> {
        self.matching(event).find_map(|rule| rule.max_age)
    }

    pub(crate) fn prefixes(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|rule| rule.prefix.as_str())
    }

    fn matching(&self, event: &str) -> impl Iterator<Item = &EventRule> {
        self.0.iter().filter(move |rule| event.starts_with(&rule.prefix))
    }
}
