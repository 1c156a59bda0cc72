//! Finds a virtual host's dead-letter queues and streams through the management API.

use std::sync::Arc;

use async_trait::async_trait;
use dlqx_model::{Error, Result, Time};
use futures::future::join_all;
use serde_json::Value;
use url::Url;

use super::{
    Link, Use,
    config::{
        RabbitDestinationConfig, RabbitQueueConfig, RabbitStreamConfig, is_amqp, take_management_url,
        usual_management_url,
    },
    management::{Management, Queues},
    topology::{Binding, Exchange, Queue, Topology},
};
use crate::{BrokerConfig, Discover, Discovered, Found, broker::keys, tls::TlsConfig, urls::place_of};

struct VirtualHost {
    /// Without our own parameters.
    url: Url,
    tls: TlsConfig,
    management_url: Url,
    link: Arc<Link>,
    management: Arc<Management>,
}

pub fn open(config: &BrokerConfig) -> Result<Option<Box<dyn Discover>>> {
    let names_one = config.url.query_pairs().any(|(key, _)| key == "queue" || key == "stream");
    if !is_amqp(&config.url) || names_one {
        return Ok(None);
    }
    let mut url = config.url.clone();
    let usual = usual_management_url(&url);
    let no_host = || Error::invalid("The URL names no host. Write amqp://user:password@host/vhost.");
    let management_url = take_management_url(&mut url)?.or(usual).ok_or_else(no_host)?;
    let tls = TlsConfig::of(config)?.unwrap_or_default();
    let link = Link::shared(&url, &tls, Use::Asking)?;
    let management = Management::shared(&management_url, &link)?;
    Ok(Some(Box::new(VirtualHost { url, tls, management_url, link, management })))
}

#[async_trait]
impl Discover for VirtualHost {
    fn label(&self) -> String {
        self.link.label.clone()
    }

    fn place(&self) -> String {
        format!("rabbitmq {}", place_of(&self.url))
    }

    async fn discover(&self) -> Result<Discovered> {
        // First, since its errors tell a wrong address, login and virtual host apart.
        self.link.channel().await?;
        let lists = tokio::try_join!(
            self.management.queues(&self.link),
            self.management.get(&self.link, "exchanges", &[]),
            self.management.get(&self.link, "bindings", &[]),
        );
        let (queues, exchanges, bindings) = lists.map_err(|error| {
            let way_out = "Queues are found through it. Without it, name each: ?queue=NAME&queue=OTHER.";
            Error::new(error.kind, format!("{error} {way_out}"))
        })?;
        let topology = Topology::new(
            self.read_queues(&queues).await,
            items(&exchanges).map(exchange),
            items(&bindings).map(binding),
        );
        let (dead, doubtful) = topology.dead_letter_queues();
        let passed_over = doubtful.into_iter().map(|name| {
            format!("{name} is passed over: by how it is fed, it may be a live queue. To read it, name it with ?queue= or in [[cells]].")
        });
        Ok(Discovered {
            found: dead.into_iter().map(|(name, origins)| self.found(name, origins, &queues[name])).collect(),
            existing: queues.keys().cloned().collect(),
            unseen: passed_over.collect(),
        })
    }
}

impl VirtualHost {
    /// An exclusive queue is its connection's own, and nobody else can read it.
    async fn read_queues(&self, queues: &Queues) -> Vec<Queue> {
        let shared = queues.iter().filter(|(_, queue)| queue["exclusive"] != true);
        join_all(Vec::from_iter(shared.map(|(name, queue)| self.read_queue(name, queue)))).await
    }

    async fn read_queue(&self, name: &str, queue: &Value) -> Queue {
        // An argument wins over a policy.
        let setting =
            |key: &str| queue["arguments"].get(format!("x-{key}")).or(queue["effective_policy_definition"].get(key));
        let text = |key| setting(key).and_then(Value::as_str).map(str::to_owned);
        let has_ttl = setting("message-ttl").is_some();
        let mut has_consumers = queue["consumers"].as_u64() > Some(0);
        // The API's statistics are seconds old, and here the answer decides what is taken for dead.
        if has_ttl && let Ok(found) = self.link.look_up(name).await {
            has_consumers = found.consumer_count() > 0;
        }
        Queue {
            name: name.to_owned(),
            dead_letter_exchange: text("dead-letter-exchange"),
            dead_letter_key: text("dead-letter-routing-key"),
            has_ttl,
            has_consumers,
        }
    }

    fn found(&self, name: &str, origins: Vec<String>, queue: &Value) -> Found {
        let url = self.url.clone();
        let tls = self.tls.clone();
        let management_url = Some(self.management_url.clone());
        let way_back = RabbitDestinationConfig {
            url: url.clone(),
            tls: tls.clone(),
            queue: None,
            stream: None,
            exchange: None,
            routing_key: None,
            max_message_bytes: None,
        };
        let is_stream = queue["type"] == "stream";
        let mut own_url = url.clone();
        own_url.query_pairs_mut().append_pair(if is_stream { "stream" } else { "queue" }, name);
        let source = if is_stream {
            keys("rabbitmq-stream", &RabbitStreamConfig { url, tls, stream: name.to_owned(), management_url })
        } else {
            keys("rabbitmq-queue", &RabbitQueueConfig { url, tls, queue: name.to_owned(), management_url })
        };
        Found {
            name: name.to_owned(),
            origins,
            oldest: queue["head_message_timestamp"].as_i64().and_then(time_of),
            url: own_url,
            source,
            needs_archive: !is_stream,
            way_back: Some(keys("rabbitmq", &way_back)),
        }
    }
}

fn time_of(timestamp: i64) -> Option<Time> {
    dlqx_records::parse_time(&timestamp.to_string())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn exchange(listed: &Value) -> Exchange {
    let arguments = &listed["arguments"];
    Exchange {
        name: text(&listed["name"]),
        // The delayed-message plugin's exchange routes as the kind that it wraps.
        kind: text(arguments.get("x-delayed-type").unwrap_or(&listed["type"])),
        alternate: arguments.get("alternate-exchange").map(text),
    }
}

fn binding(listed: &Value) -> Binding {
    Binding {
        source: text(&listed["source"]),
        destination: text(&listed["destination"]),
        is_to_queue: listed["destination_type"] == "queue",
        key: text(&listed["routing_key"]),
    }
}
