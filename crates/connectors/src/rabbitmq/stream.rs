//! Reads a stream or a super stream. Nothing is acknowledged: the prefetch alone grants the credit.

use std::{ops::Range, time::Duration};

use async_trait::async_trait;
use chrono::TimeDelta;
use dlqx_model::{Error, ErrorKind, Result, Time, format};
use dlqx_records::Letter;
use futures::StreamExt;
use lapin::{
    Channel, Consumer,
    message::Delivery,
    types::{AMQPValue, FieldTable},
};
use serde_json::Value;

use super::{Link, PATIENCE, arrivals::Arrivals, config::RabbitStreamConfig, management::Management, short, values};
use crate::stream::{Bounds, Retention, Stream};

/// A stream has no end marker, so one that says it is empty and stays silent this long is taken to be.
const SILENCE: Duration = Duration::from_secs(1);
const OFFSET: &str = "x-stream-offset";

pub struct Reader {
    pub(super) link: Link,
    name: String,
    management: Option<Management>,
    pub(super) arrivals: Arrivals,
}

impl Reader {
    pub fn new(config: &RabbitStreamConfig) -> Result<Self> {
        let link = Link::new(&config.url, &config.tls)?;
        let management = Management::new(&config.management_url)?;
        Ok(Self { link, name: config.stream.clone(), management, arrivals: Arrivals::default() })
    }

    async fn exists(&self, stream: &str) -> Result<bool> {
        match self.link.look_up(stream).await {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(false),
            found => found.map(|_| true),
        }
    }

    async fn consume(&self, channel: &Channel, stream: &str, from: AMQPValue, most: u16) -> Result<Consumer> {
        let mut arguments = FieldTable::default();
        arguments.insert(OFFSET.into(), from);
        self.link.ask(channel.basic_qos(most, Default::default())).await?;
        // The broker refuses the argument for a queue, before it delivers anything.
        let consuming = self.link.ask(channel.basic_consume(short(stream)?, "".into(), Default::default(), arguments));
        consuming.await.map_err(|error| match error.kind {
            ErrorKind::Conflict => Error::invalid(format!(
                "{stream} is not a stream. Use kind = \"rabbitmq-queue\", or ?queue= in a URL. {error}"
            )),
            _ => error,
        })
    }

    async fn next(&self, consumer: &mut Consumer, patience: Duration) -> Result<Option<Delivery>> {
        let next = tokio::time::timeout(patience, consumer.next()).await.ok().flatten();
        next.transpose().map_err(|error| self.link.explain(&error))
    }

    /// `None` for an empty stream. A chunk is delivered whole, so it ends before the answer to a cancel.
    async fn last_chunk(&self, stream: &str) -> Result<Option<Range<u64>>> {
        let channel = self.link.channel().await?;
        let patience = if self.link.find(&channel, stream).await?.message_count() > 0 { PATIENCE } else { SILENCE };
        let mut last = self.consume(&channel, stream, named("last"), u16::MAX).await?;
        let mut offsets = match self.next(&mut last, patience).await? {
            Some(delivery) => offset_of(&delivery)?..offset_of(&delivery)? + 1,
            None if patience == SILENCE => return Ok(None),
            None => return Err(self.link.silent()),
        };
        self.link.ask(channel.basic_cancel(last.tag(), Default::default())).await?;
        while let Some(delivery) = self.next(&mut last, PATIENCE).await? {
            offsets.end = offset_of(&delivery)? + 1;
        }
        Ok(Some(offsets))
    }

    /// Where `start` leads to, in a stream that is not empty.
    ///
    /// The broker serves a channel's consumers together. So once a witness that starts at the last chunk has a message,
    /// anything for the first consumer comes before the answer to a cancel, and no timeout has to mark the end.
    pub(super) async fn seek(&self, stream: &str, start: AMQPValue) -> Result<Boundary> {
        let channel = self.link.channel().await?;
        let mut wanted = self.consume(&channel, stream, start, 1).await?;
        let mut patience = PATIENCE / 256;
        let reached = |delivery| Ok(Boundary { offset: offset_of(&delivery)?, is_final: true });
        // A second consumer's message can overtake its `consume-ok`, and the client then drops it. So it may take several.
        while patience <= PATIENCE {
            let mut witness = self.consume(&channel, stream, named("last"), 1).await?;
            let witnessed = tokio::select! {
                found = self.next(&mut wanted, PATIENCE) => return reached(found?.ok_or_else(|| self.link.silent())?),
                witnessed = self.next(&mut witness, patience) => witnessed?,
            };
            if let Some(last) = witnessed {
                self.link.ask(channel.basic_cancel(wanted.tag(), Default::default())).await?;
                let end = Boundary { offset: offset_of(&last)?, is_final: false };
                return self.next(&mut wanted, PATIENCE).await?.map_or(Ok(end), reached);
            }
            patience *= 2;
        }
        Err(self.link.silent())
    }
}

/// The messages before `offset` arrived before the time that was sought.
#[derive(Clone, Copy)]
pub(super) struct Boundary {
    pub offset: u64,
    /// Otherwise no message had arrived since that time, and it says nothing about later offsets.
    pub is_final: bool,
}

fn named(place: &str) -> AMQPValue {
    AMQPValue::LongString(place.into())
}

fn offset_of(delivery: &Delivery) -> Result<u64> {
    let offset =
        delivery.properties.headers().as_ref().and_then(|headers| headers.inner().get(OFFSET)?.as_long_long_int());
    offset
        .map(|offset| offset as u64)
        .ok_or_else(|| Error::invalid("A message came without an offset, so this is not a stream."))
}

#[async_trait]
impl Stream for Reader {
    fn label(&self) -> String {
        format!("{}, stream {}", self.link.label, self.name)
    }

    async fn partitions(&self) -> Result<Vec<String>> {
        if self.exists(&self.name).await? {
            return Ok(vec![self.name.clone()]);
        }
        let mut partitions = Vec::new();
        if let Some(management) = &self.management
            && let Ok(Value::Array(bindings)) =
                management.get(&self.link, "exchanges", &[&self.name, "bindings", "source"]).await
        {
            let is_partition = |binding: &&Value| binding["arguments"]["x-stream-partition-order"].is_number();
            partitions.extend(
                bindings
                    .iter()
                    .filter(is_partition)
                    .filter_map(|binding| Some(binding["destination"].as_str()?.to_owned())),
            );
        }
        if partitions.is_empty() {
            while let next = format!("{}-{}", self.name, partitions.len())
                && self.exists(&next).await?
            {
                partitions.push(next);
            }
        }
        if partitions.is_empty() {
            let hint = "A super stream whose partitions are named, not numbered, needs `management_url`";
            return Err(Error::not_found(format!("{}: there is no such stream. {hint}.", self.label())));
        }
        Ok(partitions)
    }

    async fn bounds(&self, partition: &str, since: Option<Time>) -> Result<Bounds> {
        let Some(last_chunk) = self.last_chunk(partition).await? else { return Ok(Bounds { offsets: 0..0, since: 0 }) };
        let seek = async |start| self.seek(partition, start).await.map(|found| found.offset.min(last_chunk.end));
        let first = seek(named("first")).await?;
        let since = match since {
            Some(time) => seek(AMQPValue::Timestamp(time.timestamp().max(0) as u64)).await?,
            None => first,
        };
        Ok(Bounds { offsets: first..last_chunk.end, since })
    }

    async fn read(&self, partition: &str, offsets: Range<u64>) -> Result<Vec<Letter>> {
        let channel = self.link.channel().await?;
        let mut letters = Vec::new();
        let most =
            u16::try_from(offsets.end - offsets.start).map_err(|_| Error::invalid("Too many offsets at once."))?;
        let mut consumer =
            self.consume(&channel, partition, AMQPValue::LongLongInt(offsets.start as i64), most).await?;
        loop {
            let delivery = self.next(&mut consumer, PATIENCE).await?.ok_or_else(|| self.link.silent())?;
            let offset = offset_of(&delivery)?;
            if offsets.contains(&offset) {
                let mut letter = values::letter(delivery, &self.name).at(partition, offset);
                letter.message.headers.retain(|header| header.name != OFFSET);
                letters.push(letter);
            }
            if offset + 1 >= offsets.end {
                break;
            }
        }
        self.add_arrivals(partition, &mut letters).await?;
        Ok(letters)
    }

    async fn retention(&self, partition: &str) -> Retention {
        let unknown = |why: String| Retention { max_age: None, in_words: format!("Unknown. {why}") };
        let Some(management) = &self.management else { return unknown("Only `management_url` would tell.".into()) };
        let stream = match management.get(&self.link, "queues", &[partition]).await {
            Ok(stream) => stream,
            Err(error) => return unknown(error.message),
        };
        // For a stream, a policy wins over an argument.
        let setting = |name: &str| {
            [&stream["effective_policy_definition"][name], &stream["arguments"][format!("x-{name}")]]
                .into_iter()
                .find(|value| !value.is_null())
        };
        let max_age = setting("max-age").and_then(|age| parse_age(age.as_str()?));
        let max_bytes = setting("max-length-bytes").and_then(Value::as_u64);
        let limits = [max_age.map(|age| format::duration(age.num_seconds())), max_bytes.map(format::bytes)];
        let limits = Vec::from_iter(limits.into_iter().flatten()).join(" or ");
        Retention {
            max_age,
            in_words: if limits.is_empty() { "No limit".into() } else { format!("{limits}, by whole segments") },
        }
    }
}

/// Such as `7D`.
fn parse_age(age: &str) -> Option<TimeDelta> {
    const DAY: i64 = 86_400;
    let units = [('Y', 365 * DAY), ('M', 30 * DAY), ('D', DAY), ('h', 3600), ('m', 60), ('s', 1)];
    units.into_iter().find_map(|(unit, seconds)| {
        TimeDelta::try_seconds(age.strip_suffix(unit)?.parse::<i64>().ok()?.checked_mul(seconds)?)
    })
}
