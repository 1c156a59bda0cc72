//! Sends each task back to the queue that it died in, which is one of those that redrive into its dead-letter queue.

use std::sync::Arc;

use async_trait::async_trait;
use dlqx_cell::destination::{Delivery, Destination, Health, Limits, Message, Unsendable};
use dlqx_model::{Broker, BrokerMessage, Error, Header, Result};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{SqsConfig, sender::Sender};
use crate::{connector::DestinationConfig, urls};

#[derive(Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct OriginsConfig {
    pub queue_urls: Vec<Url>,
    pub profile: Option<String>,
    pub role_arn: Option<String>,
    pub region: Option<String>,
    pub endpoint: Option<String>,
}

/// Never empty.
struct Origins(Vec<Sender>);

impl DestinationConfig for OriginsConfig {
    fn open(&self) -> Result<Arc<dyn Destination>> {
        if self.queue_urls.is_empty() {
            return Err(Error::invalid("`queue_urls` is empty. Name the queues that tasks may go back to."));
        }
        self.queue_urls.iter().try_for_each(urls::check_destination_is_web)?;
        let sender = |queue_url: &Url| {
            Sender::new(SqsConfig {
                queue_url: queue_url.clone(),
                profile: self.profile.clone(),
                role_arn: self.role_arn.clone(),
                region: self.region.clone(),
                endpoint: self.endpoint.clone(),
            })
        };
        Ok(Arc::new(Origins(self.queue_urls.iter().map(sender).collect())))
    }
}

impl Origins {
    /// For what all SQS queues have in common.
    fn any(&self) -> &Sender {
        &self.0[0]
    }

    /// A message that names no queue can have come only from the one that there is.
    fn index_for(&self, original: Option<&BrokerMessage>) -> Result<usize, Unsendable> {
        let index = match original.and_then(|original| original.origin.queue.as_deref()) {
            Some(name) => self.0.iter().position(|sender| sender.link.config.name() == name),
            None => (self.0.len() == 1).then_some(0),
        };
        index.ok_or(Unsendable::NoAddress {
            unknown: "which of its dead-letter queue's origins it died in",
            key: "queue_url",
        })
    }
}

#[async_trait]
impl Destination for Origins {
    fn label(&self) -> String {
        let urls: Vec<_> = self.0.iter().map(|sender| urls::public(&sender.link.config.queue_url)).collect();
        format!("SQS {}", urls.join(" or "))
    }

    fn unlabelled_address(&self) -> String {
        self.any().unlabelled_address()
    }

    /// A dead-letter queue and its origins are all FIFO, or none is.
    fn usual_limits(&self) -> Limits {
        self.any().usual_limits()
    }

    /// The strictest limits, the longest retries, and the sum of the backlogs.
    async fn probe(&self) -> Result<Health> {
        let sum = |all: Option<u64>, more: Option<u64>| Some(all? + more?);
        let mut all = self.any().probe().await?;
        for sender in &self.0[1..] {
            let health = sender.probe().await?;
            all.limits.message_bytes = all.limits.message_bytes.min(health.limits.message_bytes);
            all.backlog = sum(all.backlog, health.backlog);
            all.in_progress = sum(all.in_progress, health.in_progress);
            all.time_to_die = all.time_to_die.max(health.time_to_die);
        }
        Ok(all)
    }

    async fn unattended(&self, addresses: &[&str]) -> u64 {
        let mut messages = 0;
        for sender in &self.0 {
            if addresses.contains(&sender.link.config.name()) {
                messages += sender.unattended(&[]).await;
            }
        }
        messages
    }

    fn tells_backlog(&self) -> bool {
        true
    }

    async fn check_rights(&self) -> Result<bool> {
        for sender in &self.0 {
            sender.check_rights().await?;
        }
        Ok(true)
    }

    fn address(&self, original: Option<&BrokerMessage>) -> Result<Option<String>, Unsendable> {
        Ok(Some(self.0[self.index_for(original)?].link.config.name().to_owned()))
    }

    fn carries(&self, header: &Header) -> bool {
        self.any().carries(header)
    }

    fn carries_property(&self, from: Broker, name: &str) -> bool {
        self.any().carries_property(from, name)
    }

    fn header_name(&self, attribute: &str) -> String {
        self.any().header_name(attribute)
    }

    async fn send(&self, batch: &[&Message]) -> Vec<Delivery> {
        let mut deliveries = Vec::new();
        let index_for = |message: &Message| self.index_for(message.original.as_ref());
        for run in batch.chunk_by(|first, second| index_for(first).ok() == index_for(second).ok()).collect::<Vec<_>>() {
            match index_for(run[0]) {
                Ok(index) => deliveries.extend(self.0[index].send(run).await),
                Err(why) => deliveries.extend(vec![Delivery::Refused(why.into()); run.len()]),
            }
        }
        deliveries
    }
}
