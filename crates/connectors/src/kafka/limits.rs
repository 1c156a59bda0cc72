//! What a topic's own configuration limits: how long it keeps a record, and how large a batch may be.

use std::{collections::HashMap, time::Duration};

use chrono::TimeDelta;
use dlqx_model::format::{bytes, duration};
use rdkafka::{
    ClientConfig,
    admin::{AdminClient, AdminOptions, ResourceSpecifier},
};

use super::LastError;
use crate::stream::Retention;

const PATIENCE: Duration = Duration::from_secs(3);

/// Empty where the login may not ask, or the broker does not tell.
#[derive(Clone, Default)]
pub struct TopicLimits(HashMap<String, String>);

impl TopicLimits {
    pub async fn of(topic: &str, settings: &ClientConfig) -> Self {
        let Ok(admin) = settings.create_with_context::<_, AdminClient<_>>(LastError::default()) else {
            return Self::default();
        };
        let options = AdminOptions::new().request_timeout(Some(PATIENCE));
        let answers = admin.describe_configs(&[ResourceSpecifier::Topic(topic)], &options).await;
        // Dropping it waits for its thread.
        tokio::task::spawn_blocking(move || drop(admin));
        let entries = answers.into_iter().flatten().flatten().flat_map(|resource| resource.entries);
        Self(entries.filter_map(|entry| Some((entry.name, entry.value?))).collect())
    }

    /// Nothing for `-1`, which means no limit.
    fn number(&self, name: &str) -> Option<u64> {
        self.0.get(name)?.parse().ok()
    }

    pub fn largest_batch(&self) -> Option<usize> {
        self.number("max.message.bytes").map(|bytes| bytes as usize)
    }

    pub fn retention(&self) -> Retention {
        let Some(policy) = self.0.get("cleanup.policy") else {
            let in_words = "Unknown. It takes DescribeConfigs on the topic.".to_owned();
            return Retention { max_age: None, in_words };
        };
        let limit = |name| self.number(name).filter(|_| policy.contains("delete"));
        let max_age = limit("retention.ms").and_then(|age| TimeDelta::try_milliseconds(age as i64));
        let parts = [
            max_age.map(|age| duration(age.num_seconds())),
            limit("retention.bytes").map(|size| format!("{} a partition", bytes(size))),
            policy.contains("compact").then(|| "compacted, so that only a key's last record stays".to_owned()),
        ];
        let in_words = Vec::from_iter(parts.into_iter().flatten()).join(", ");
        Retention { max_age, in_words: if in_words.is_empty() { "No limit".to_owned() } else { in_words } }
    }
}
