//! Every kind of source and destination behind one face, for the conformance suites.

use reqwest::Method;
use serde_json::json;

use crate::support::{
    Site,
    kafka::Kafka,
    mail::Mail,
    rabbit::{Rabbit, manage},
    receiver::Receiver,
    run, sqs,
};

const PARTITIONS: [&str; 3] = ["0", "1", "2"];

/// In RabbitMQ its name is always `it`.
pub enum Place {
    Http(Receiver),
    Sqs(sqs::Queue),
    Queue(Rabbit),
    Exchange(Rabbit),
    Stream(Rabbit),
    SuperStream(Rabbit),
    Kafka(Kafka, String),
}

impl Place {
    pub async fn http() -> Self {
        Self::Http(Receiver::accepting())
    }

    pub async fn sqs() -> Self {
        Self::Sqs(sqs::Queue::new("", &[]).await)
    }

    pub async fn sqs_fifo() -> Self {
        Self::Sqs(sqs::Queue::new(".fifo", &[("FifoQueue", "true")]).await)
    }

    pub async fn classic_queue() -> Self {
        Self::Queue(declared("classic", json!({})).await)
    }

    pub async fn quorum_queue() -> Self {
        Self::Queue(declared("quorum", json!({"x-delivery-limit": -1})).await)
    }

    pub async fn exchange() -> Self {
        let rabbit = declared("classic", json!({})).await;
        rabbit.declare_exchange("it", "direct").await;
        rabbit.bind("it", "it", json!({"routing_key": "key"})).await;
        Self::Exchange(rabbit)
    }

    pub async fn stream() -> Self {
        Self::Stream(declared("stream", json!({})).await)
    }

    pub async fn super_stream() -> Self {
        let rabbit = Rabbit::new().await;
        rabbit.declare_super_stream("it", &PARTITIONS).await;
        Self::SuperStream(rabbit)
    }

    pub async fn kafka() -> Self {
        let kafka = Kafka::new().await;
        let topic = kafka.topic().await;
        Self::Kafka(kafka, topic)
    }

    pub fn source(&self) -> String {
        match self {
            Self::Sqs(queue) => queue.source(),
            Self::Queue(rabbit) => rabbit.source("queue", "it"),
            Self::Stream(rabbit) | Self::SuperStream(rabbit) => rabbit.source("stream", "it"),
            Self::Kafka(kafka, topic) => kafka.keys(Some(topic)),
            Self::Http(_) | Self::Exchange(_) => panic!("it is no source"),
        }
    }

    pub fn destination(&self) -> String {
        let keys = match self {
            Self::Http(receiver) => receiver.destination(),
            Self::Sqs(queue) => queue.keys(),
            Self::Queue(rabbit) => rabbit.destination(", queue = 'it'"),
            Self::Exchange(rabbit) => rabbit.destination(", exchange = 'it', routing_key = 'key'"),
            Self::Stream(rabbit) => rabbit.destination(", stream = 'it'"),
            Self::Kafka(kafka, topic) => kafka.keys(Some(topic)),
            Self::SuperStream(_) => panic!("it is no destination"),
        };
        keys + ", purpose = 'write'"
    }

    pub async fn put(&self, mails: &[Mail]) {
        match self {
            Self::Sqs(queue) => queue.put(mails).await,
            Self::Queue(rabbit) | Self::Stream(rabbit) => rabbit.put("it", mails).await,
            Self::SuperStream(rabbit) => {
                for (mail, key) in mails.iter().zip(PARTITIONS.iter().cycle()) {
                    rabbit.put(&format!("it-{key}"), std::slice::from_ref(mail)).await;
                }
            }
            Self::Kafka(kafka, topic) => kafka.put(topic, mails).await,
            Self::Http(_) | Self::Exchange(_) => panic!("it is no source"),
        }
    }

    /// What a consumer gets. Only the first call tells, since it empties a queue.
    pub async fn consume(&self) -> Vec<Mail> {
        match self {
            Self::Http(receiver) => Vec::from_iter(receiver.received().iter().map(|request| {
                request
                    .headers
                    .iter()
                    .fold(Mail::new(&request.body), |mail, (name, value)| mail.with(name.as_str(), value))
            })),
            Self::Sqs(queue) => queue.drain().await,
            Self::Queue(rabbit) | Self::Exchange(rabbit) => rabbit.drain("it").await,
            Self::Stream(rabbit) => rabbit.read_stream("it").await,
            Self::SuperStream(rabbit) => {
                let reads = PARTITIONS.map(async |key| rabbit.read_stream(&format!("it-{key}")).await);
                futures::future::join_all(reads).await.concat()
            }
            Self::Kafka(kafka, topic) => kafka.contents(topic),
        }
    }

    /// Afterwards nothing is where its keys point.
    pub async fn remove(&mut self) {
        match self {
            Self::Http(receiver) => receiver.url = closed_url(),
            Self::Sqs(queue) => queue.delete().await,
            Self::Queue(rabbit) | Self::Exchange(rabbit) | Self::Stream(rabbit) => {
                manage(Method::DELETE, &format!("queues/{}/it", rabbit.vhost), json!({})).await
            }
            Self::SuperStream(rabbit) => rabbit.vhost += "-gone",
            Self::Kafka(_, topic) => *topic += "-gone",
        }
    }

    /// Makes what lies there visible to the site, without changing the place.
    pub fn look(&self, site: &Site) {
        if matches!(self, Self::Sqs(_) | Self::Queue(_)) {
            run(site.collect(&[])).text();
        }
    }

    /// The header that one of the explorer's attributes travels in.
    pub fn header_name(&self, attribute: &str) -> String {
        if matches!(self, Self::Sqs(_)) { attribute.into() } else { format!("dlqx-{}", attribute.replace('_', "-")) }
    }
}

async fn declared(kind: &str, arguments: serde_json::Value) -> Rabbit {
    let rabbit = Rabbit::new().await;
    rabbit.declare("it", kind, arguments).await;
    rabbit
}

fn closed_url() -> String {
    format!("http://{}", closed_address())
}

pub fn closed_address() -> String {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string()
}
