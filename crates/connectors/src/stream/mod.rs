//! A stream as a source. It is read in place, by offset.

mod blocks;

use std::{ops::Range, sync::Arc};

use async_trait::async_trait;
use chrono::TimeDelta;
use dlqx_cell::source::{Abilities, Addressing, AfterReplay, Freshness, Source};
use dlqx_model::{Result, Time, time::optional_duration};
use dlqx_records::{
    Fields, Letter, Mapping,
    conventions::{Declared, Schemas},
};
use serde::Deserialize;

use crate::{
    SourceConfig,
    broker::{self, BrokerKnowledge},
};
use blocks::{BLOCK, Blocks};

/// For a message whose time of death is later than its arrival, by another machine's clock.
const FILING_MARGIN: TimeDelta = TimeDelta::hours(1);

/// Reading stores no offset and acknowledges nothing.
#[async_trait]
pub trait Stream: Send + Sync {
    /// Its kind and address, without credentials.
    fn label(&self) -> String;

    async fn partitions(&self) -> Result<Vec<String>>;

    async fn bounds(&self, partition: &str, since: Option<Time>) -> Result<Bounds>;

    /// `offsets` lie within the bounds. Some may hold no message.
    async fn read(&self, partition: &str, offsets: Range<u64>) -> Result<Vec<Letter>>;

    async fn retention(&self, partition: &str) -> Retention;

    /// Those by which its bodies are shown. `read` fetches what its letters need.
    fn schemas(&self) -> Option<Arc<dyn Schemas>> {
        None
    }

    /// It changes when letters that were read before would now be shown otherwise.
    async fn revision(&self) -> u64 {
        0
    }
}

#[derive(Clone, Debug)]
pub struct Bounds {
    pub offsets: Range<u64>,
    /// Every message before this offset arrived before `since`.
    pub since: u64,
}

pub struct Retention {
    pub max_age: Option<TimeDelta>,
    pub in_words: String,
}

/// A broker's own keys of a stream.
pub trait StreamConfig: std::fmt::Debug + Send + Sync {
    const KNOWS: BrokerKnowledge;

    fn open(&self) -> Result<Arc<dyn Stream>>;
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StreamSource<Broker> {
    #[serde(default)]
    start: Start,
    #[serde(default)]
    fields: Fields,
    #[serde(default)]
    conventions: Vec<Declared>,
    #[serde(default, deserialize_with = "optional_duration")]
    delivery_lag: Option<TimeDelta>,
    #[serde(flatten)]
    broker: Broker,
}

/// Where reading begins in each partition.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(untagged, expecting = "\"first\", \"last\", an offset, or a time in quotes such as \"2026-12-01T10:00:00Z\"")]
enum Start {
    #[default]
    #[serde(skip)]
    Unset,
    Offset(u64),
    End(End),
    Time(Time),
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum End {
    First,
    Last,
}

impl<Broker> StreamSource<Broker> {
    pub fn new(broker: Broker) -> Self {
        Self { start: Start::default(), fields: Fields::new(), conventions: Vec::new(), delivery_lag: None, broker }
    }
}

impl<Broker: StreamConfig> SourceConfig for StreamSource<Broker> {
    fn open(&self, _cell: &str) -> Result<Source> {
        let stream = self.broker.open()?;
        broker::check_fields(&self.fields)?;
        let label = stream.label();
        let mut mapping = Mapping::of_messages(&self.fields, &self.conventions)?;
        mapping.schemas = stream.schemas();
        let mapping = Arc::new(mapping);
        let blocks = Arc::new(Blocks::new(stream, self.start, mapping.clone()));
        Ok(Source {
            label,
            store: blocks.clone(),
            mapping,
            addressing: Addressing::StreamOffset { block: BLOCK },
            filing_margin: FILING_MARGIN,
            knowledge: Broker::KNOWS.completed(Freshness::Now, AfterReplay::Stays, self.delivery_lag),
            abilities: Abilities { report_partitions: Some(blocks), ..Abilities::default() },
        })
    }
}
