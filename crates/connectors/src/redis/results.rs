//! Celery's result backend on Redis as a source of errors. Only JSON is read: unpickling would run the writer's code.

use std::sync::Arc;

use async_trait::async_trait;
use dlqx_cell::source::{ErrorSource, Findings, Sought};
use dlqx_model::{ErrorOrigin, Result, format::plural};
use dlqx_records::{FoundError, parse_time};

use serde::Deserialize;
use serde_json::Value;
use url::Url;

use super::link::{Link, is_redis};
use crate::ErrorsConfig;

/// Few enough not to hold the server up.
const KEYS_AT_ONCE: usize = 200;

pub struct ResultBackend {
    link: Arc<Link>,
    label: String,
    key: u64,
    /// Celery's `global_keyprefix`, and its own.
    key_prefix: String,
}

/// The result of a task's last attempt.
#[derive(Deserialize)]
struct TaskResult {
    status: String,
    #[serde(default)]
    result: Value,
    traceback: Option<String>,
    date_done: Option<String>,
}

impl ResultBackend {
    pub fn open(config: &ErrorsConfig) -> Result<Option<Arc<dyn ErrorSource>>> {
        let Some(url) = Url::parse(&config.url).ok().filter(is_redis) else { return Ok(None) };
        let link = Link::shared(&url, None)?;
        let label = link.address.clone();
        let own_prefix = url.query_pairs().find(|(key, _)| key == "key_prefix").map(|(_, prefix)| prefix);
        let key_prefix = format!("{}celery-task-meta-", own_prefix.unwrap_or_default());
        Ok(Some(Arc::new(Self { link, label, key: config.key(), key_prefix })))
    }

    async fn results_of(&self, ids: &[&str]) -> Result<Vec<Option<Vec<u8>>>> {
        let keys: Vec<_> = ids.iter().map(|id| format!("{}{id}", self.key_prefix)).collect();
        self.link.ask_one(redis::cmd("MGET").arg(keys)).await
    }
}

impl TaskResult {
    fn into_error(self, place: String) -> Option<FoundError> {
        if !matches!(self.status.as_str(), "FAILURE" | "RETRY") {
            return None;
        }
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let message = match &self.result["exc_message"] {
            Value::Array(arguments) => Vec::from_iter(arguments.iter().map(text)).join(", "),
            Value::Null => String::new(),
            other => text(other),
        };
        Some(FoundError {
            error_type: self.result["exc_type"].as_str()?.to_owned(),
            message,
            stack: self.traceback.unwrap_or_default(),
            origin: ErrorOrigin { place, at: self.date_done.as_deref().and_then(parse_time), is_ambiguous: false },
            is_indirect: false,
        })
    }
}

#[async_trait]
impl ErrorSource for ResultBackend {
    fn label(&self) -> String {
        self.label.clone()
    }

    fn key(&self) -> u64 {
        self.key
    }

    async fn check(&self) -> Result<String> {
        self.results_of(&["none"]).await?;
        Ok(format!("{} may be asked for Celery's results", self.label))
    }

    async fn search(&self, tasks: Arc<[Sought]>) -> Result<Findings> {
        let wanted: Vec<_> = tasks.iter().enumerate().filter(|(_, task)| task.is_wanted).collect();
        let mut findings = Findings::default();
        let mut not_json = 0;
        for batch in wanted.chunks(KEYS_AT_ONCE) {
            let ids: Vec<_> = batch.iter().map(|(_, task)| task.task.as_str()).collect();
            for ((index, task), stored) in batch.iter().zip(self.results_of(&ids).await?) {
                let Some(stored) = stored else { continue };
                let Ok(result) = serde_json::from_slice::<TaskResult>(&stored) else {
                    not_json += 1;
                    continue;
                };
                let error = result.into_error(format!("{}, key {}{}", self.label, self.key_prefix, task.task));
                findings.errors.extend(
                    error.filter(|error| task.may_have_failed_at(error.origin.at)).map(|error| (*index, error)),
                );
            }
        }
        if not_json > 0 {
            findings.problems.push(format!(
                "{} has {} in a format other than JSON. A pickle is never loaded: set result_serializer = \"json\".",
                self.label,
                plural(not_json, "result")
            ));
        }
        Ok(findings)
    }
}
