//! Publishes as mandatory and waits for the confirm. The broker also confirms what it could not route.

use async_trait::async_trait;
use dlqx_model::{Broker, BrokerMessage, Error, ErrorKind, Header, Result};
use lapin::{
    BasicProperties, Confirmation, ExchangeKind,
    options::{BasicPublishOptions, ExchangeDeclareOptions},
    types::{FieldTable, ShortString},
};

use super::{Link, short, values};
use crate::{Delivery, Destination, Health, Limits, Message, config::RabbitDestinationConfig};

/// The broker's default since 4.0.
const LARGEST_MESSAGE: usize = 16 << 20;
const PERSISTENT: u8 = 2;

pub struct Publisher {
    pub(super) link: Link,
    /// Empty for the default exchange, which routes to the one queue of that name.
    exchange: String,
    routing_key: Option<String>,
    message_bytes: usize,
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
        Ok(Self {
            link: Link::new(&url, &tls)?,
            exchange: exchange.unwrap_or_default(),
            routing_key: queue.or(stream).or(routing_key),
            message_bytes: max_message_bytes.unwrap_or(LARGEST_MESSAGE),
        })
    }

    pub(super) fn to_queue(link: Link, queue: &str) -> Self {
        Self { link, exchange: String::new(), routing_key: Some(queue.to_owned()), message_bytes: LARGEST_MESSAGE }
    }

    fn routing_key(&self, original: Option<&BrokerMessage>) -> Result<String, String> {
        let origin = original.map(|original| &original.origin);
        let (own, missing) = match self.exchange.is_empty() {
            true => (
                origin.and_then(|origin| origin.queue.clone()),
                "the queue that it died in. Give the destination a `queue`",
            ),
            false => (
                origin.and_then(|origin| origin.routing_key.clone()),
                "its routing key. Give the destination a `routing_key`",
            ),
        };
        self.routing_key.clone().or(own).ok_or_else(|| format!("The task does not tell {missing}"))
    }

    fn frame(&self, message: &Message) -> Result<(ShortString, BasicProperties), String> {
        let key = short(&self.routing_key(message.original.as_ref())?).map_err(|error| error.message)?;
        let ours = message
            .attributes
            .iter()
            .map(|(name, value)| Header::new(&self.header_name(name), "string", Some(value.as_bytes())));
        let headers = values::field_table(message.headers().iter().chain(&Vec::from_iter(ours)));
        let properties = match &message.original {
            Some(original) if original.broker == Broker::Rabbitmq => values::basic_properties(&original.properties),
            Some(_) => Some(BasicProperties::default().with_delivery_mode(PERSISTENT)),
            None => Some(
                BasicProperties::default().with_delivery_mode(PERSISTENT).with_content_type("application/json".into()),
            ),
        };
        let (properties, headers) =
            properties.zip(headers).ok_or("A stored header or property does not fit its type")?;
        Ok((key, if headers.inner().is_empty() { properties } else { properties.with_headers(headers) }))
    }

    /// Fails if nothing was published. The channel is the batch's own, so that each return belongs to it.
    async fn publish(&self, batch: &[&Message]) -> Result<Vec<Delivery>> {
        let (link, exchange) = (&self.link, short(&self.exchange)?);
        let channel = link.channel().await?;
        link.ask(channel.confirm_select(Default::default())).await?;
        let frames = Vec::from_iter(batch.iter().map(|message| self.frame(message)));
        let (mut pending, mut failure) = (Vec::new(), None);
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
        let (mut deliveries, mut returned) = (Vec::new(), Vec::new());
        for confirmation in futures::future::join_all(Vec::from_iter(confirms)).await {
            deliveries.push(match &confirmation {
                Ok(Confirmation::Ack(_)) => Delivery::Confirmed,
                Ok(_) => Delivery::TryAgain("The broker refused it: the queue may be full".to_owned()),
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
            let cause = match self.exchange.as_str() {
                "" => format!("{}: there is no queue {:?}", back.reply_text, back.routing_key.as_str()),
                exchange => {
                    format!("{}: {exchange} has no binding for {:?}", back.reply_text, back.routing_key.as_str())
                }
            };
            match (0..batch.len()).find(is_it) {
                Some(index) => deliveries[index] = Delivery::Refused(cause),
                None => return Ok(vec![Delivery::InDoubt(cause); batch.len()]),
            }
        }
        Ok(deliveries)
    }
}

/// A missing or forbidden exchange takes none of a batch. Any other failure is as `otherwise` says.
fn judge_failure(error: &Error, otherwise: fn(String) -> Delivery) -> Delivery {
    let is_final = matches!(error.kind, ErrorKind::NotFound | ErrorKind::Forbidden);
    if is_final { Delivery::Refused(error.message.clone()) } else { otherwise(error.message.clone()) }
}

#[async_trait]
impl Destination for Publisher {
    fn usual_limits(&self) -> Limits {
        Limits { message_bytes: self.message_bytes, ..Limits::NONE }
    }

    async fn probe(&self) -> Result<Health> {
        let (link, health) = (&self.link, Health::from(self.usual_limits()));
        let channel = link.channel().await?;
        if !self.exchange.is_empty() {
            let options = ExchangeDeclareOptions { passive: true, ..Default::default() };
            link.ask(channel.exchange_declare(
                short(&self.exchange)?,
                ExchangeKind::Direct,
                options,
                FieldTable::default(),
            ))
            .await?;
        } else if let Some(queue) = &self.routing_key {
            return Ok(Health { backlog: Some(link.find(&channel, queue).await?.message_count().into()), ..health });
        }
        Ok(health)
    }

    /// The broker checks the right when a message is published, even in a transaction that is then rolled back.
    async fn check_rights(&self) -> Result<bool> {
        let (link, channel) = (&self.link, self.link.channel().await?);
        link.ask(channel.tx_select()).await?;
        let key = short(self.routing_key.as_deref().unwrap_or_default())?;
        link.ask(channel.basic_publish(short(&self.exchange)?, key, Default::default(), &[], Default::default()))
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
        let exchange = if self.exchange.is_empty() { "amq.default" } else { &self.exchange };
        Err(Error::forbidden(format!(
            "The broker closed the channel. The login needs write access to exchange '{exchange}'."
        )))
    }

    fn address(&self, original: Option<&BrokerMessage>) -> Result<Option<String>, String> {
        Ok(Some(self.routing_key(original)?).filter(|_| self.exchange.is_empty() && self.routing_key.is_none()))
    }

    async fn probe_address(&self, queue: &str) -> Result<()> {
        self.link.look_up(queue).await.map(drop)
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
