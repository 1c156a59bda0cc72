//! How a queue is written, in the configuration and as a URL.

use std::sync::Arc;

use chrono::TimeDelta;
use dlqx_cell::{
    destination::Destination,
    source::{Errors, ReturnMark, TimeOfDeath},
};
use dlqx_model::Result;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{discovery, origins::OriginsConfig, queue::DeadLetters, sender::Sender};
use crate::{
    archive::ArchiveConfig,
    broker::BrokerKnowledge,
    connector::{Connector, DestinationConfig, SourceUrl, UrlSource, destination_kind, source_kind},
    queue::{QueueConfig, QueueSource},
    urls,
};

pub const CONNECTOR: Connector = Connector {
    sources: &[source_kind::<QueueSource<SqsConfig>>("sqs")],
    destinations: &[destination_kind::<SqsConfig>("sqs"), destination_kind::<OriginsConfig>("sqs-origins")],
    source_from_url,
    destination_from_url: |url, profile| Some(Box::new(SqsConfig::from_url(url, profile)?)),
    discovery: discovery::open,
    ..Connector::NONE
};

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct SqsConfig {
    pub queue_url: Url,
    pub profile: Option<String>,
    /// Assumed with the credentials that are found.
    pub role_arn: Option<String>,
    pub region: Option<String>,
    pub endpoint: Option<String>,
}

impl SqsConfig {
    fn from_url(url: &Url, profile: Option<&str>) -> Option<Self> {
        urls::is_sqs_queue(url).then(|| Self {
            queue_url: url.clone(),
            profile: profile.map(Into::into),
            role_arn: None,
            region: None,
            endpoint: None,
        })
    }

    pub fn name(&self) -> &str {
        self.queue_url.path().rsplit('/').next().unwrap_or_default()
    }

    pub fn label(&self) -> String {
        format!("SQS {}", urls::public(&self.queue_url))
    }
}

fn source_from_url(request: &SourceUrl) -> Result<Option<UrlSource>> {
    let Some(config) = SqsConfig::from_url(request.url, request.aws_profile) else { return Ok(None) };
    let name = config.name().to_owned();
    Ok(Some(UrlSource { name, config: Box::new(QueueSource::new(config, request.archive)), way_back: None }))
}

impl QueueConfig for SqsConfig {
    type Queue = DeadLetters;
    const KNOWS: BrokerKnowledge = BrokerKnowledge {
        time_of_death: TimeOfDeath::Unknown,
        errors: Errors::Rarely,
        return_mark: ReturnMark::OurAttributeIfRoom,
    };

    fn open(&self, hold: Option<TimeDelta>) -> Result<DeadLetters> {
        DeadLetters::new(self.clone(), hold)
    }

    fn share_credentials(&self, archive: &mut ArchiveConfig) {
        archive.profile = archive.profile.take().or(self.profile.clone());
        archive.role_arn = archive.role_arn.take().or(self.role_arn.clone());
    }
}

impl DestinationConfig for SqsConfig {
    fn open(&self) -> Result<Arc<dyn Destination>> {
        urls::check_destination_is_web(&self.queue_url)?;
        Ok(Arc::new(Sender::new(self.clone())))
    }
}
