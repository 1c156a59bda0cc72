//! A queue as a source: it is collected into an archive of its own, and read from there.

use std::{path::Path, sync::Arc};

use chrono::TimeDelta;
use dlqx_cell::source::{Abilities, AfterReplay, Collect, Freshness, Queue, Remove, Source};
use dlqx_model::{Error, Result, time::optional_duration};
use dlqx_records::{Fields, Mapping, conventions::Declared};
use serde::Deserialize;

use crate::{
    SourceConfig,
    archive::{Archive, ArchiveConfig},
    broker::{self, BrokerKnowledge},
};

/// A broker's own keys of a queue.
pub trait QueueConfig: std::fmt::Debug + Send + Sync {
    type Queue: Queue + Remove + 'static;
    const KNOWS: BrokerKnowledge;

    /// `hold` is how long a received message should stay hidden, if that is configured.
    fn open(&self, hold: Option<TimeDelta>) -> Result<Self::Queue>;

    /// Fills in the archive's credentials from the queue's, where those serve both.
    fn share_credentials(&self, _archive: &mut ArchiveConfig) {}
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct QueueSource<Broker> {
    /// A folder or `s3://bucket/prefix`, for this queue alone.
    archive: String,
    archive_profile: Option<String>,
    archive_region: Option<String>,
    archive_role_arn: Option<String>,
    archive_endpoint: Option<String>,
    #[serde(default)]
    fields: Fields,
    #[serde(default)]
    conventions: Vec<Declared>,
    #[serde(default, deserialize_with = "optional_duration")]
    delivery_lag: Option<TimeDelta>,
    #[serde(default, deserialize_with = "optional_duration")]
    move_every: Option<TimeDelta>,
    #[serde(default, deserialize_with = "optional_duration")]
    hold: Option<TimeDelta>,
    #[serde(flatten)]
    broker: Broker,
}

impl<Broker> QueueSource<Broker> {
    pub fn new(broker: Broker, archive: &Path) -> Self {
        Self {
            archive: archive.display().to_string(),
            archive_profile: None,
            archive_region: None,
            archive_role_arn: None,
            archive_endpoint: None,
            fields: Fields::new(),
            conventions: Vec::new(),
            delivery_lag: None,
            move_every: None,
            hold: None,
            broker,
        }
    }
}

impl<Broker: QueueConfig> SourceConfig for QueueSource<Broker> {
    fn open(&self, _cell: &str) -> Result<Source> {
        if self.move_every.is_some_and(|pause| pause <= TimeDelta::zero()) {
            return Err(Error::invalid("`move_every` must be above zero. To stop moving, remove it."));
        }
        broker::check_fields(&self.fields)?;
        let mut config = ArchiveConfig {
            url: self.archive.clone(),
            profile: self.archive_profile.clone(),
            region: self.archive_region.clone(),
            role_arn: self.archive_role_arn.clone(),
            endpoint: self.archive_endpoint.clone(),
            fields: self.fields.clone(),
            ..ArchiveConfig::default()
        };
        self.broker.share_credentials(&mut config);
        let archive = Archive::collected(config.clone())?;
        let queue = Arc::new(self.broker.open(self.hold)?);
        Ok(Source {
            mapping: Arc::new(Mapping::of_messages(&self.fields, &self.conventions)?),
            knowledge: Broker::KNOWS.completed(
                Freshness::LastCollection,
                AfterReplay::StaysUntilRemoved,
                self.delivery_lag,
            ),
            abilities: Abilities {
                collect: Some(Collect::new(queue.clone(), archive.clone(), self.move_every)),
                remove: Some(queue),
                ..Abilities::default()
            },
            ..config.source_on(archive)?
        })
    }

    fn archive_url(&mut self) -> Option<&mut String> {
        Some(&mut self.archive)
    }

    fn collects_into(&self) -> Option<&str> {
        Some(&self.archive)
    }
}
