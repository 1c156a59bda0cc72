//! Publishes as mandatory and waits for the confirm. The broker also confirms what it could not route.

use std::sync::Arc;

use async_trait::async_trait;
use dlqx_cell::destination::{Delivery, Destination, Health, Limits, Message, Unsendable};
use dlqx_model::{Broker, BrokerMessage, Channel, Error, ErrorKind, Header, Lane, Purpose, Result, SendFailure};
use lapin::{
    BasicProperties, Confirmation, ExchangeKind,
    options::{BasicPublishOptions, ExchangeDeclareOptions},
    types::{FieldTable, ShortString},
};

use super::{Link, Use, config::RabbitDestinationConfig, routing_keys::RoutingKeys, short, values};

/// The broker's default since 4.0.
const LARGEST_MESSAGE: usize = 16 << 20;
const PERSISTENT: u8 = 2;

pub struct Publisher {
    link: Arc<Link>,
    recipient: Recipient,
    message_bytes: usize,
    routing_keys: RoutingKeys,
}

enum Recipient {
    /// The queue that each task died in.
    OwnQueue,
    Queue(String),
    Stream(String),
    /// Without a routing key, each task keeps its own.
    Exchange {
        name: String,
        routing_key: Option<String>,
    },
}

impl Recipient {
    /// Empty for the default exchange, which routes to the one queue that the key names.
    fn exchange(&self) -> &str {
        match self {
            Self::OwnQueue | Self::Queue(_) | Self::Stream(_) => "",
            Self::Exchange { name, .. } => name,
        }
    }

    /// The key that every task is sent with, if there is one.
    fn routing_key(&self) -> Option<&str> {
        match self {
            Self::OwnQueue => None,
            Self::Queue(name) | Self::Stream(name) => Some(name),
            Self::Exchange { routing_key, .. } => routing_key.as_deref(),
        }
    }
}

impl Publisher {
    pub fn new(config: &RabbitDestinationConfig) -> Result<Self> {
        let RabbitDestinationConfig { url, tls, queue, stream, exchange, routing_key, max_message_bytes } =
            config.clone();
        if [&queue, &stream, &exchange].iter().filter(|name| name.is_some()).count() > 1 {
            return Err(Error::invalid("A RabbitMQ destination takes one of `queue`, `stream` and `exchange`."));
        }
        if routing_key.is_some() && exchange.is_none() {
            return Err(Error::invalid("`routing_key` needs an `exchange`. To send to one queue, set `queue`."));
        }
        let recipient = match (queue, stream, exchange) {
            (Some(queue), _, _) => Recipient::Queue(queue),
            (_, Some(stream), _) => Recipient::Stream(stream),
            (_, _, Some(name)) => Recipient::Exchange { name, routing_key },
            (None, None, None) => Recipient::OwnQueue,
        };
        Ok(Self {
            link: Link::shared(&url, &tls, Use::Publishing)?,
            recipient,
            message_bytes: max_message_bytes.unwrap_or(LARGEST_MESSAGE),
            routing_keys: RoutingKeys::default(),
        })
    }

    pub(super) fn to_queue(link: Arc<Link>, queue: &str) -> Self {
        let recipient = Recipient::Queue(queue.to_owned());
        Self { link, recipient, message_bytes: LARGEST_MESSAGE, routing_keys: RoutingKeys::default() }
    }

    fn routing_key(&self, original: Option<&BrokerMessage>) -> Result<String, Unsendable> {
        if let Some(key) = self.recipient.routing_key() {
            return Ok(key.to_owned());
        }
        let origin = original.map(|original| &original.origin);
        if self.recipient.exchange().is_empty() {
            let queue = origin.and_then(|origin| origin.queue.clone());
            queue.ok_or(Unsendable::NoAddress { unknown: "the queue that it died in", key: "queue" })
        } else {
            let key = origin.and_then(|origin| origin.routing_key.clone());
            key.ok_or(Unsendable::NoAddress { unknown: "its routing key", key: "routing_key" })
        }
    }

    /// The message's own key, unless that would take it to another queue too.
    async fn key_to_keep<'a>(&self, message: &'a Message) -> Result<Option<&'a str>> {
        let Some(key) = &message.routing_key else { return Ok(None) };
        Ok(self.routing_keys.check(&self.link, key).await?.is_ok().then_some(key))
    }

    fn frame(&self, message: &Message, kept_key: Option<&str>) -> Result<(ShortString, BasicProperties), SendFailure> {
        let usual_key = self.routing_key(message.original.as_ref())?;
        let key = short(kept_key.unwrap_or(&usual_key))?;
        let string = |name: &str, value: &str| Header::new(name, "string", Some(value.as_bytes()));
        let mut ours: Vec<_> =
            message.attributes.iter().map(|(name, value)| string(&self.header_name(name), value)).collect();
        if kept_key.is_some() {
            ours.push(Header { items: Some(vec![string("", &usual_key)]), ..Header::new("BCC", "array", None) });
        }
        let headers = values::field_table(message.headers().iter().chain(&ours));
        let properties = match &message.original {
            Some(original) if original.broker == Broker::Rabbitmq => values::basic_properties(&original.properties),
            Some(_) => Some(BasicProperties::default().with_delivery_mode(PERSISTENT)),
            None => Some(
                BasicProperties::default().with_delivery_mode(PERSISTENT).with_content_type("application/json".into()),
            ),
        };
        let (properties, headers) = properties
            .zip(headers)
            .ok_or_else(|| SendFailure::new("A stored header or property does not fit its type"))?;
        Ok((key, if headers.inner().is_empty() { properties } else { properties.with_headers(headers) }))
    }

    /// Fails if nothing was published. The channel is the batch's own, so that each return belongs to it.
    async fn publish(&self, batch: &[&Message]) -> Result<Vec<Delivery>> {
        let link = &self.link;
        let exchange = short(self.recipient.exchange())?;
        let channel = link.channel().await?;
        link.ask(channel.confirm_select(Default::default())).await?;
        let mut frames = Vec::new();
        for message in batch {
            frames.push(self.frame(message, self.key_to_keep(message).await?));
        }
        let mut pending = Vec::new();
        let mut failure = None;
        for (message, frame) in batch.iter().zip(&frames) {
            pending.push(match (frame.clone(), &failure) {
                (Err(cause), _) => Err(Delivery::Refused(cause)),
                (_, Some(error)) => Err(judge_failure(error, Delivery::TryAgain)),
                (Ok((key, properties)), None) => {
                    let options = BasicPublishOptions { mandatory: true, immediate: false };
                    let published =
                        link.ask(channel.basic_publish(exchange.clone(), key, options, &message.body, properties));
                    published.await.map_err(|error| judge_failure(failure.insert(error), Delivery::InDoubt))
                }
            });
        }
        let confirms = pending
            .into_iter()
            .map(async |confirm| link.ask(confirm?).await.map_err(|error| judge_failure(&error, Delivery::InDoubt)));
        // The client hands a return to whichever confirm comes next, so it is matched by its content.
        let mut deliveries = Vec::new();
        let mut returned = Vec::new();
        for confirmation in futures::future::join_all(Vec::from_iter(confirms)).await {
            deliveries.push(match &confirmation {
                Ok(Confirmation::Ack(_)) => Delivery::Confirmed,
                Ok(_) => Delivery::TryAgain(SendFailure::new("The broker refused it").because("the queue may be full")),
                Err(failure) => failure.clone(),
            });
            returned.extend(confirmation.ok().and_then(Confirmation::take_message));
        }
        for back in returned {
            let is_it = |index: &usize| {
                let has_frame = |(key, properties): &(ShortString, BasicProperties)| {
                    let id = |properties: &BasicProperties| {
                        properties.headers().as_ref()?.inner().get("dlqx-idempotency-key").cloned()
                    };
                    *key == back.routing_key && id(properties) == id(&back.properties)
                };
                !matches!(deliveries[*index], Delivery::Refused(_))
                    && batch[*index].body == back.data
                    && frames[*index].as_ref().is_ok_and(has_frame)
            };
            let index = (0..batch.len()).find(is_it);
            let usual_key = index.and_then(|index| self.routing_key(batch[index].original.as_ref()).ok());
            let key = usual_key.as_deref().unwrap_or(back.routing_key.as_str());
            let cause = SendFailure::new(back.reply_text.as_str()).because(match self.recipient.exchange() {
                "" => format!("there is no queue {key:?}"),
                exchange => format!("{exchange} has no binding for {key:?}"),
            });
            match index {
                Some(index) => deliveries[index] = Delivery::Refused(cause),
                None => return Ok(vec![Delivery::InDoubt(cause); batch.len()]),
            }
        }
        Ok(deliveries)
    }
}

/// A missing or forbidden exchange takes none of a batch. Any other failure is as `otherwise` says.
fn judge_failure(error: &Error, otherwise: fn(SendFailure) -> Delivery) -> Delivery {
    let is_final = matches!(error.kind, ErrorKind::NotFound | ErrorKind::Forbidden);
    if is_final { Delivery::Refused(error.clone().into()) } else { otherwise(error.clone().into()) }
}

#[async_trait]
impl Destination for Publisher {
    fn label(&self) -> String {
        let recipient = match &self.recipient {
            Recipient::OwnQueue => "each task's own queue".to_owned(),
            Recipient::Queue(name) => format!("queue {name}"),
            Recipient::Stream(name) => format!("stream {name}"),
            Recipient::Exchange { name, routing_key: None } => format!("exchange {name}"),
            Recipient::Exchange { name, routing_key: Some(key) } => format!("exchange {name}, routing key {key}"),
        };
        format!("{}, {recipient}", self.link.label)
    }

    fn usual_lane(&self) -> Lane {
        match self.recipient {
            Recipient::OwnQueue | Recipient::Queue(_) => Lane::default(),
            Recipient::Stream(_) => Lane { channel: Channel::Stream, purpose: Purpose::Shared, lossy: false },
            Recipient::Exchange { .. } => Lane { purpose: Purpose::Shared, ..Lane::default() },
        }
    }

    fn tells_backlog(&self) -> bool {
        matches!(self.recipient, Recipient::Queue(_))
    }

    fn usual_limits(&self) -> Limits {
        Limits { message_bytes: self.message_bytes, ..Limits::NONE }
    }

    async fn probe(&self) -> Result<Health> {
        let link = &self.link;
        let health = Health::from(self.usual_limits());
        let channel = link.channel().await?;
        if !self.recipient.exchange().is_empty() {
            let options = ExchangeDeclareOptions { passive: true, ..Default::default() };
            link.ask(channel.exchange_declare(
                short(self.recipient.exchange())?,
                ExchangeKind::Direct,
                options,
                FieldTable::default(),
            ))
            .await?;
        } else if let Some(queue) = self.recipient.routing_key() {
            return Ok(Health { backlog: Some(link.find(&channel, queue).await?.message_count().into()), ..health });
        }
        Ok(health)
    }

    /// The broker checks the right when a message is published, even in a transaction that is then rolled back.
    async fn check_rights(&self) -> Result<bool> {
        let link = &self.link;
        let channel = self.link.channel().await?;
        link.ask(channel.tx_select()).await?;
        let key = short(self.recipient.routing_key().unwrap_or_default())?;
        link.ask(channel.basic_publish(
            short(self.recipient.exchange())?,
            key,
            Default::default(),
            &[],
            Default::default(),
        ))
        .await?;
        // A refusal that arrives before the rollback is sent leaves only a closed channel, without its reason.
        let roll_back = async {
            match channel.tx_rollback().await {
                Err(error) if matches!(error.kind(), lapin::ErrorKind::InvalidChannelState(..)) => Ok(false),
                other => other.map(|()| true),
            }
        };
        if link.ask(roll_back).await? {
            return Ok(true);
        }
        let exchange = if self.recipient.exchange().is_empty() { "amq.default" } else { self.recipient.exchange() };
        Err(Error::forbidden(format!(
            "The broker closed the channel. The login needs write access to exchange '{exchange}'."
        )))
    }

    fn address(&self, original: Option<&BrokerMessage>) -> Result<Option<String>, Unsendable> {
        let goes_to_own_queue = self.recipient.exchange().is_empty() && self.recipient.routing_key().is_none();
        let key = self.routing_key(original)?;
        Ok(goes_to_own_queue.then_some(key))
    }

    async fn probe_address(&self, queue: &str) -> Result<()> {
        self.link.look_up(queue).await.map(drop)
    }

    fn keeps_routing_key(&self, original: &BrokerMessage) -> bool {
        original.broker == Broker::Rabbitmq && matches!(self.recipient, Recipient::OwnQueue | Recipient::Queue(_))
    }

    async fn unattended(&self, addresses: &[&str]) -> u64 {
        let queues = match &self.recipient {
            Recipient::OwnQueue => addresses,
            Recipient::Queue(name) => &[name.as_str()],
            Recipient::Stream(_) | Recipient::Exchange { .. } => &[],
        };
        let mut messages = 0;
        for name in queues {
            let queue = self.link.look_up(name).await.ok().filter(|queue| queue.consumer_count() == 0);
            messages += queue.map_or(0, |queue| u64::from(queue.message_count()));
        }
        messages
    }

    async fn probe_routing_key(&self, key: &str) -> Result<()> {
        self.routing_keys.check(&self.link, key).await?
    }

    fn carries(&self, header: &Header) -> bool {
        header.name.len() <= 255
    }

    /// The broker refuses a `user_id` that is not the connection's.
    fn carries_property(&self, from: Broker, name: &str) -> bool {
        from == Broker::Rabbitmq && name != "user_id"
    }

    async fn send(&self, batch: &[&Message]) -> Vec<Delivery> {
        self.publish(batch).await.unwrap_or_else(|error| vec![judge_failure(&error, Delivery::TryAgain); batch.len()])
    }
}
