//! A virtual host of its own on the RabbitMQ that `scripts/services` runs.

use std::time::Duration;

use futures::StreamExt;
use lapin::{
    BasicProperties, Channel, Connection,
    message::Delivery,
    options::{BasicGetOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable},
};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::{eventually, mail::Mail, services, unique_name};

pub const MANAGEMENT: &str = "http://127.0.0.1:15672";

/// A test that crashes the broker has it alone.
static BROKER: RwLock<()> = RwLock::const_new(());

pub struct Rabbit {
    pub vhost: String,
    connection: Connection,
    _shared: Option<RwLockReadGuard<'static, ()>>,
    sole: Option<RwLockWriteGuard<'static, ()>>,
}

impl Rabbit {
    pub async fn new() -> Self {
        Self::named(&unique_name()).await
    }

    pub async fn named(vhost: &str) -> Self {
        let shared = Some(BROKER.read().await);
        Self { _shared: shared, ..Self::open(vhost.to_owned()).await }
    }

    pub async fn alone() -> Self {
        let sole = Some(BROKER.write().await);
        Self { sole, ..Self::open(unique_name()).await }
    }

    async fn open(vhost: String) -> Self {
        manage(Method::PUT, &format!("vhosts/{vhost}"), json!({})).await;
        Self { connection: connect(&vhost).await, vhost, _shared: None, sole: None }
    }

    pub async fn crash(&mut self) {
        assert!(self.sole.is_some());
        services("crash-rabbitmq");
        self.connection = connect(&self.vhost).await;
    }

    pub fn url(&self) -> String {
        url(&self.vhost)
    }

    /// Its keys as a destination, with more.
    pub fn destination(&self, more: &str) -> String {
        format!("kind = 'rabbitmq', url = '{}'{more}", self.url())
    }

    /// `kind` is `queue` or `stream`.
    pub fn source(&self, kind: &str, name: &str) -> String {
        let archive = if kind == "queue" { ", archive = 'collected'" } else { "" };
        format!(
            "kind = 'rabbitmq-{kind}', url = '{}', management_url = '{MANAGEMENT}', {kind} = '{name}'{archive}",
            self.url()
        )
    }

    /// `kind` is `classic`, `quorum` or `stream`.
    pub async fn declare(&self, name: &str, kind: &str, mut arguments: Value) {
        arguments["x-queue-type"] = kind.into();
        let queue = json!({"durable": true, "arguments": arguments});
        manage(Method::PUT, &format!("queues/{}/{name}", self.vhost), queue).await;
    }

    pub async fn declare_exchange(&self, name: &str, kind: &str) {
        manage(Method::PUT, &format!("exchanges/{}/{name}", self.vhost), json!({"type": kind, "durable": true})).await;
    }

    pub async fn bind(&self, exchange: &str, queue: &str, binding: Value) {
        manage(Method::POST, &format!("bindings/{}/e/{exchange}/q/{queue}", self.vhost), binding).await;
    }

    /// Makes what `rabbitmq-streams add_super_stream` makes.
    pub async fn declare_super_stream(&self, name: &str, keys: &[&str]) {
        let exchange = json!({"type": "direct", "durable": true, "arguments": {"x-super-stream": true}});
        manage(Method::PUT, &format!("exchanges/{}/{name}", self.vhost), exchange).await;
        for (order, key) in keys.iter().enumerate() {
            let stream = format!("{name}-{key}");
            self.declare(&stream, "stream", json!({})).await;
            self.bind(name, &stream, json!({"routing_key": key, "arguments": {"x-stream-partition-order": order}}))
                .await;
        }
    }

    pub async fn channel(&self) -> Channel {
        self.connection.create_channel().await.unwrap()
    }

    pub async fn publish(
        &self,
        exchange: &str,
        key: &str,
        messages: impl IntoIterator<Item = (Vec<u8>, BasicProperties)>,
    ) {
        let channel = self.channel().await;
        let mut confirms = Vec::new();
        channel.confirm_select(Default::default()).await.unwrap();
        for (body, properties) in messages {
            let properties = properties.with_delivery_mode(2);
            confirms.push(
                channel
                    .basic_publish(exchange.into(), key.into(), Default::default(), &body, properties)
                    .await
                    .unwrap(),
            );
        }
        for confirm in confirms {
            assert!(confirm.await.unwrap().is_ack());
        }
    }

    pub async fn put(&self, queue: &str, mails: &[Mail]) {
        self.publish("", queue, mails.iter().map(framed)).await;
    }

    pub async fn depth(&self, queue: &str) -> u32 {
        let options = QueueDeclareOptions { passive: true, ..Default::default() };
        self.channel().await.queue_declare(queue.into(), options, Default::default()).await.unwrap().message_count()
    }

    pub async fn until_depth(&self, queue: &str, depth: u32) {
        eventually(async || (self.depth(queue).await == depth).then_some(())).await;
    }

    /// Receives and rejects that many times, as a failing worker would.
    pub async fn reject(&self, queue: &str, times: usize, requeue: bool) {
        let channel = self.channel().await;
        for _ in 0..times {
            let got = eventually(async || channel.basic_get(queue.into(), Default::default()).await.unwrap()).await;
            got.reject(lapin::options::BasicRejectOptions { requeue }).await.unwrap();
        }
        channel.close(200, "".into()).await.unwrap();
    }

    pub async fn drain_deliveries(&self, queue: &str) -> Vec<Delivery> {
        let channel = self.channel().await;
        let mut all = Vec::new();
        while let Some(got) = channel.basic_get(queue.into(), BasicGetOptions { no_ack: true }).await.unwrap() {
            all.push(got.delivery);
        }
        all
    }

    pub async fn drain(&self, queue: &str) -> Vec<Mail> {
        self.drain_deliveries(queue).await.iter().map(mail).collect()
    }

    /// An end mark is appended, since a stream has none, and is left out of the answer.
    pub async fn read_stream(&self, stream: &str) -> Vec<Mail> {
        let channel = self.channel().await;
        let end = Mail::new(unique_name());
        self.put(stream, std::slice::from_ref(&end)).await;
        channel.basic_qos(u16::MAX, Default::default()).await.unwrap();
        let from = table([("x-stream-offset", text("first"))]);
        let consumer = channel.basic_consume(stream.into(), "".into(), Default::default(), from).await.unwrap();
        let all = consumer.map(|got| mail(&got.unwrap())).take_while(|got| std::future::ready(got.body != end.body));
        tokio::time::timeout(Duration::from_secs(120), all.collect()).await.unwrap()
    }
}

fn url(vhost: &str) -> String {
    format!("amqp://guest:guest@127.0.0.1:5672/{vhost}")
}

async fn connect(vhost: &str) -> Connection {
    eventually(async || Connection::connect(&url(vhost), Default::default()).await.ok()).await
}

pub async fn manage(method: Method, path: &str, body: Value) {
    let request = reqwest::Client::new().request(method, format!("{MANAGEMENT}/api/{path}"));
    let answer = request.basic_auth("guest", Some("guest")).json(&body).send().await.unwrap();
    assert!(answer.status().is_success(), "{path}: {}", answer.text().await.unwrap());
}

pub fn text(value: impl AsRef<[u8]>) -> AMQPValue {
    AMQPValue::LongString(value.as_ref().to_vec().into())
}

pub fn table<'a>(entries: impl IntoIterator<Item = (&'a str, AMQPValue)>) -> FieldTable {
    std::collections::BTreeMap::from_iter(entries.into_iter().map(|(name, value)| (name.into(), value))).into()
}

pub fn framed(mail: &Mail) -> (Vec<u8>, BasicProperties) {
    let headers = table(mail.headers.iter().map(|(name, value)| (&**name, text(value))));
    (mail.body.clone(), BasicProperties::default().with_headers(headers))
}

/// With the headers that are strings.
fn mail(delivery: &Delivery) -> Mail {
    let headers = delivery.properties.headers().iter().flatten();
    let strings = headers.filter_map(|(name, value)| Some((name, value.as_long_string()?)));
    strings.fold(Mail::new(&delivery.data), |mail, (name, value)| mail.with(name.as_str(), value.as_bytes()))
}
