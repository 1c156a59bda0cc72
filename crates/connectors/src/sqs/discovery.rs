//! Finds the dead-letter queues of one account and region: the targets of redrive policies, and queues named like one.

use std::{collections::BTreeMap, time::Duration};

use async_trait::async_trait;
use aws_config::timeout::TimeoutConfig;
use aws_sdk_sqs::{Client, types::QueueAttributeName};
use dlqx_model::{Error, Result, format::plural};
use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use super::{SqsConfig, cause, is_denied, origins::OriginsConfig};
use crate::{
    BrokerConfig, Discover, Discovered, Found, aws,
    broker::{is_named_like_dead_letters, keys},
};

/// Without a page size no token comes, and the list stops at this many.
const PAGE: i32 = 1000;
const CONCURRENT_REQUESTS: usize = 16;
const NAMED: usize = 10;

struct Account {
    region: String,
    profile: Option<String>,
    role_arn: Option<String>,
    endpoint: Option<String>,
    client: OnceCell<Client>,
}

struct Listed {
    url: Url,
    /// The ARN of its dead-letter queue. An error if its attributes cannot be read.
    target: Result<Option<String>>,
}

/// Reads `sqs://REGION`, and optionally `?profile=NAME&endpoint=URL`.
pub fn open(config: &BrokerConfig) -> Result<Option<Box<dyn Discover>>> {
    if config.url.scheme() != "sqs" {
        return Ok(None);
    }
    let mut parameters: BTreeMap<_, _> = config.url.query_pairs().into_owned().collect();
    let region = config.url.host_str().filter(|_| config.url.path().len() <= 1);
    let account = Account {
        region: region.ok_or_else(|| Error::invalid("Name the region and no more: sqs://eu-west-1."))?.to_lowercase(),
        profile: parameters.remove("profile").or(config.profile.clone()),
        role_arn: config.role_arn.clone(),
        endpoint: parameters.remove("endpoint"),
        client: OnceCell::new(),
    };
    match parameters.keys().next() {
        Some(key) => Err(Error::invalid(format!("An sqs:// URL takes no parameter {key:?}. Check its spelling."))),
        None => Ok(Some(Box::new(account))),
    }
}

#[async_trait]
impl Discover for Account {
    fn label(&self) -> String {
        format!("SQS in {}", self.region)
    }

    /// The profile stands for the account, which only a request could tell.
    fn place(&self) -> String {
        let profile = self.profile.clone().or(std::env::var("AWS_PROFILE").ok()).filter(|profile| profile != "default");
        format!("sqs {} {}", self.region, profile.unwrap_or_default())
    }

    async fn discover(&self) -> Result<Discovered> {
        let queues = self.list().await?;
        let mut discovered = Discovered { existing: queues.keys().cloned().collect(), ..Discovered::default() };
        let mut origins: BTreeMap<&str, Vec<&Url>> = BTreeMap::new();
        for (name, Listed { url, target }) in &queues {
            match target {
                Ok(Some(arn)) => origins.entry(arn.rsplit(':').next().unwrap_or(arn)).or_default().push(url),
                // One with a redrive policy is consumed, whatever it is called.
                Ok(None) | Err(_) if is_named_like_dead_letters(name) => _ = origins.entry(name).or_default(),
                Ok(None) | Err(_) => {}
            }
        }
        for (name, origins) in origins {
            match queues.get(name) {
                Some(Listed { target: Ok(Some(_)), .. }) if !is_named_like_dead_letters(name) => discovered.unseen.push(format!(
                    "{name} is passed over: it has a redrive policy itself, as a retry queue does. To read it, give its URL."
                )),
Some(queue) => discovered.found.push(self.found(name, &queue.url, origins)),
                None => discovered
                    .unseen
                    .push(format!("{name} is the target of a redrive policy, but is not listed to these credentials.")),
            }
        }
        discovered.unseen.extend(describe_unread(&queues));
        Ok(discovered)
    }
}

impl Account {
    async fn connect(&self) -> Client {
        let shared = aws::load(self.profile.as_deref(), Some(&self.region), self.role_arn.as_deref()).await;
        let timeouts = TimeoutConfig::builder().operation_timeout(Duration::from_secs(30)).build();
        let mut config = aws_sdk_sqs::config::Builder::from(&shared).timeout_config(timeouts);
        if let Some(endpoint) = &self.endpoint {
            config = config.endpoint_url(endpoint);
        }
        Client::from_conf(config.build())
    }

    /// By name.
    async fn list(&self) -> Result<BTreeMap<String, Listed>> {
        let client = self.client.get_or_init(|| self.connect()).await;
        let pages = client.list_queues().max_results(PAGE).into_paginator().items().send();
        let urls = pages.try_collect().await.map_err(|error| {
            let cause =
                if is_denied(&error) { "these credentials need sqs:ListQueues".into() } else { cause(&error).detail };
            Error::unavailable(format!("{}: {}.", self.label(), cause.trim_end_matches('.')))
        })?;
        let reads: Vec<_> =
            urls.iter().filter_map(|url| url.parse().ok()).map(|url| read_policy(client, url)).collect();
        let queues: Vec<_> = stream::iter(reads).buffered(CONCURRENT_REQUESTS).collect().await;
        Ok(queues.into_iter().map(|queue| (name_in(&queue.url), queue)).collect())
    }

    fn found(&self, name: &str, url: &Url, origins: Vec<&Url>) -> Found {
        let source = SqsConfig {
            queue_url: url.clone(),
            profile: self.profile.clone(),
            role_arn: self.role_arn.clone(),
            region: Some(self.region.clone()),
            endpoint: self.endpoint.clone(),
        };
        let SqsConfig { profile, role_arn, region, endpoint, .. } = source.clone();
        let way_back = OriginsConfig {
            queue_urls: origins.iter().copied().cloned().collect(),
            profile,
            role_arn,
            region,
            endpoint,
        };
        Found {
            name: name.to_owned(),
            origins: origins.iter().map(|origin| name_in(origin)).collect(),
            oldest: None,
            url: url.clone(),
            source: keys("sqs", &source),
            needs_archive: true,
            way_back: (!origins.is_empty()).then(|| keys("sqs-origins", &way_back)),
        }
    }
}

async fn read_policy(client: &Client, url: Url) -> Listed {
    let request = client.get_queue_attributes().queue_url(url.as_str()).attribute_names(QueueAttributeName::All);
    let target = match request.send().await {
        Ok(answer) => Ok(answer.attributes().and_then(|attributes| {
            let policy: Value = serde_json::from_str(attributes.get(&QueueAttributeName::RedrivePolicy)?).ok()?;
            policy["deadLetterTargetArn"].as_str().map(Into::into)
        })),
        Err(error) if is_denied(&error) => Err(Error::forbidden("These credentials need sqs:GetQueueAttributes")),
        Err(error) => Err(Error::unavailable(cause(&error).detail)),
    };
    Listed { url, target }
}

fn name_in(queue_url: &Url) -> String {
    queue_url.path().rsplit('/').next().unwrap_or_default().to_owned()
}

fn describe_unread(queues: &BTreeMap<String, Listed>) -> Option<String> {
    let unread: Vec<_> =
        queues.iter().filter_map(|(name, queue)| Some((name.as_str(), queue.target.as_ref().err()?))).collect();
    let (_, cause) = unread.first()?;
    let names: Vec<_> = unread.iter().take(NAMED).map(|(name, _)| *name).collect();
    Some(format!(
        "The redrive policy of {} cannot be read ({}{}), so a dead-letter queue or an origin may be missing. {}.",
        plural(unread.len() as u64, "queue"),
        names.join(", "),
        if unread.len() > NAMED { " and more" } else { "" },
        cause.message.trim_end_matches('.'),
    ))
}
