//! Finds a cluster's dead-letter topics. Kafka has only their names, and what their records' headers say.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{LazyLock, Mutex},
};

use async_trait::async_trait;
use dlqx_model::Result;
use futures::{StreamExt, stream};
use regex::Regex;
use url::Url;

use super::{KafkaConfig, topic::Topic};
use crate::{
    BrokerConfig, Discover, Discovered, Found,
    broker::{is_named_like_dead_letters, keys},
    stream::Stream,
    tls::TlsConfig,
    urls::place_of,
};

const SAMPLED_RECORDS: u64 = 5;
const CONCURRENT_TOPICS: usize = 8;

/// Such a name needs no confirming. `dlq-metrics` does.
static DEAD_ENDING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)(?:^|[._-])(?:dlq|dlt|dead[._-]?letters?(?:[._-](?:queue|topic))?)$").expect("a valid constant")
});

struct Cluster {
    url: Url,
    config: KafkaConfig,
    /// Stands for no topic: it only asks for the list.
    lister: Topic,
    /// Of the topics whose records have told them.
    origins: Mutex<HashMap<String, Vec<String>>>,
}

pub fn open(broker: &BrokerConfig) -> Result<Option<Box<dyn Discover>>> {
    let Some(mut config) = KafkaConfig::from_url(&broker.url).filter(|config| config.topic.is_none()) else {
        return Ok(None);
    };
    config.tls = TlsConfig::of(broker)?.or(config.tls);
    let lister = Topic::new(&config, "")?;
    Ok(Some(Box::new(Cluster { url: broker.url.clone(), config, lister, origins: Mutex::default() })))
}

#[async_trait]
impl Discover for Cluster {
    fn label(&self) -> String {
        format!("Kafka {}", self.config.brokers)
    }

    fn place(&self) -> String {
        format!("kafka {}", place_of(&self.url))
    }

    async fn discover(&self) -> Result<Discovered> {
        let names = BTreeSet::from_iter(self.lister.all_names().await?);
        let candidates: Vec<_> = names.iter().filter(|name| is_named_like_dead_letters(name)).collect();
        let samples: Vec<_> = candidates.iter().map(|name| self.origins_of(name)).collect();
        let samples: Vec<_> = stream::iter(samples).buffered(CONCURRENT_TOPICS).collect().await;
        let mut discovered = Discovered::default();
        for (name, origins) in candidates.into_iter().zip(samples) {
            let origins = origins.unwrap_or_else(|error| {
                discovered.unseen.push(error.message);
                Vec::new()
            });
            // A retry topic's records have the same headers, and are still to be consumed.
            if DEAD_ENDING.is_match(name) || (!origins.is_empty() && !name.contains("retry")) {
                discovered.found.push(self.found(name, origins));
            } else {
                discovered.unseen.push(format!(
                    "{name} is passed over: its records do not show it to be dead. To read it, name it in the URL."
                ));
            }
        }
        if self.config.sasl.is_some() {
            discovered.unseen.push(
                "Kafka lists only the topics that this login may describe, and does not tell of others.".to_owned(),
            );
        }
        Ok(Discovered { existing: names.into_iter().collect(), ..discovered })
    }
}

impl Cluster {
    fn config_of(&self, topic: &str) -> KafkaConfig {
        KafkaConfig { topic: Some(topic.to_owned()), ..self.config.clone() }
    }

    async fn origins_of(&self, name: &str) -> Result<Vec<String>> {
        let known = || self.origins.lock().expect("nothing panics under this lock");
        if let Some(origins) = known().get(name) {
            return Ok(origins.clone());
        }
        let origins = sample_origins(Topic::new(&self.config_of(name), name)?).await?;
        if !origins.is_empty() {
            known().insert(name.to_owned(), origins.clone());
        }
        Ok(origins)
    }

    fn found(&self, name: &str, origins: Vec<String>) -> Found {
        let mut url = self.url.clone();
        url.set_path(name);
        Found {
            name: name.to_owned(),
            origins,
            oldest: None,
            url,
            source: keys("kafka", &self.config_of(name)),
            needs_archive: false,
            way_back: Some(keys("kafka", &self.config.way_back())),
        }
    }
}

/// From the last few records of one partition. Reading them commits nothing.
async fn sample_origins(topic: Topic) -> Result<Vec<String>> {
    for partition in topic.partitions().await? {
        let offsets = topic.bounds(&partition, None).await?.offsets;
        if !offsets.is_empty() {
            let last = offsets.start.max(offsets.end.saturating_sub(SAMPLED_RECORDS))..offsets.end;
            let letters = topic.read(&partition, last).await?;
            return Ok(BTreeSet::from_iter(letters.iter().filter_map(|letter| letter.origin().topic))
                .into_iter()
                .collect());
        }
    }
    Ok(Vec::new())
}
