//! `[[links]]`: addresses of logs and traces, filled in from a task.

use std::sync::LazyLock;

use chrono::TimeDelta;
use dlqx_model::{Link, TaskDetail, json, time::rfc3339};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::{Captures, Regex};
use serde::Deserialize;

/// Other braces stay, since some tools keep JSON in their addresses.
static PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{([a-z_]+)(/[^{}]*)?\}").expect("a valid constant"));
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const NAMES: [&str; 12] = [
    "id",
    "event",
    "task_group",
    "workspace_id",
    "actor",
    "cell",
    "environment",
    "dead_at",
    "from",
    "to",
    "from_ms",
    "to_ms",
];
const MARGIN: TimeDelta = TimeDelta::minutes(5);

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LinkConfig {
    label: String,
    url: String,
    environments: Option<Vec<String>>,
}

impl LinkConfig {
    pub(super) fn check(&self, is_environment: impl Fn(&str) -> bool) -> Result<(), String> {
        let fault = |what: String| Err(format!("the link {:?} {what}", self.label));
        let Some(rest) = self.url.strip_prefix("https://").or(self.url.strip_prefix("http://")) else {
            return fault("must start with https:// or http://.".into());
        };
        let is_known = |found: &Captures| match found.get(2) {
            Some(_) => matches!(&found[1], "payload" | "record"),
            None => NAMES.contains(&&found[1]),
        };
        if let Some(unknown) = PLACEHOLDER.captures_iter(rest).find(|found| !is_known(found)) {
            return fault(format!(
                "uses {}. Choose from {}, payload/POINTER and record/POINTER.",
                &unknown[0],
                NAMES.join(", ")
            ));
        }
        let host = rest.split(['/', '?', '#']).next().unwrap_or_default();
        if host.replace("{cell}", "").replace("{environment}", "").contains('{') {
            return fault("lets a task choose its host. Only {cell} and {environment} may stand there.".into());
        }
        let unknown = self.environments.iter().flatten().find(|name| !is_environment(name));
        unknown.map_or(Ok(()), |name| fault(format!("names the environment {name:?}, which no cell has.")))
    }

    /// `None` when the task lacks one of the values.
    pub fn fill(&self, environment: &str, task: &TaskDetail) -> Option<Link> {
        let mut applies = self.environments.as_ref().is_none_or(|names| names.iter().any(|name| name == environment));
        let url = PLACEHOLDER.replace_all(&self.url, |found: &Captures| {
            let pointer = found.get(2).map_or("", |pointer| pointer.as_str());
            let value = value(&found[1], pointer, environment, task).unwrap_or_default();
            applies &= !value.is_empty();
            utf8_percent_encode(&value, RESERVED).to_string()
        });
        applies.then(|| Link { label: self.label.clone(), url: url.into() })
    }
}

fn value(name: &str, pointer: &str, environment: &str, TaskDetail { row, record, .. }: &TaskDetail) -> Option<String> {
    let from = record.enqueued_at.unwrap_or(row.dead_at) - MARGIN;
    let to = row.dead_at + MARGIN;
    let inside = |json: &str| {
        let found = json::values_at(json, &json::pointer_keys(pointer)?).pop().filter(|found| *found != "null")?;
        Some(json::text(found).into_owned())
    };
    Some(match name {
        "id" => row.id.clone(),
        "event" => row.event.clone(),
        "task_group" => record.task_group.clone(),
        "workspace_id" => row.workspace_id.clone(),
        "actor" => record.actor.clone(),
        "cell" => row.locator.cell.clone(),
        "environment" => environment.to_owned(),
        "dead_at" => rfc3339(row.dead_at),
        "from" => rfc3339(from),
        "to" => rfc3339(to),
        "from_ms" => from.timestamp_millis().to_string(),
        "to_ms" => to.timestamp_millis().to_string(),
        "payload" => inside(record.payload.as_ref()?)?,
        _ => inside(&record.text)?,
    })
}
