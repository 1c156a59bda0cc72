//! A source and the worker that writes to it, in memory. A death shows once its time has come, however late the reader is.

use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use bytes::Bytes;
use chrono::{TimeDelta, Utc};
use dlqx_cell::{
    destination::{Delivery, Destination, Health, Limits, Message},
    source::{
        Abilities, Addressing, AfterReplay, DeliveryLag, Errors, Freshness, Knowledge, Listing, Object, ReturnMark,
        Source, Store, TimeOfDeath,
    },
};
use dlqx_model::{Broker, BrokerMessage, Header, Result, Time, TimeRange};
use dlqx_records::{Letter, TimeBasis};
use rand::{RngExt, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};

pub const WATCH_SECONDS: u32 = 1;
const LAG: TimeDelta = TimeDelta::seconds(1);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Archive,
    ArchiveWithoutIds,
    Snapshot,
    DeadSet,
    RabbitQueue,
    SqsQueue,
    /// Its messages leave no room for our attributes.
    CrowdedSqsQueue,
    KafkaTopic,
}

impl Kind {
    pub const ALL: [Self; 8] = [
        Self::Archive,
        Self::ArchiveWithoutIds,
        Self::Snapshot,
        Self::DeadSet,
        Self::RabbitQueue,
        Self::SqsQueue,
        Self::CrowdedSqsQueue,
        Self::KafkaTopic,
    ];

    fn broker(self) -> Option<Broker> {
        match self {
            Self::RabbitQueue => Some(Broker::Rabbitmq),
            Self::SqsQueue | Self::CrowdedSqsQueue => Some(Broker::Sqs),
            Self::KafkaTopic => Some(Broker::Kafka),
            Self::Archive | Self::ArchiveWithoutIds | Self::Snapshot | Self::DeadSet => None,
        }
    }

    fn freshness(self) -> Freshness {
        match self {
            Self::RabbitQueue | Self::SqsQueue | Self::CrowdedSqsQueue => Freshness::LastCollection,
            Self::KafkaTopic | Self::DeadSet => Freshness::Now,
            Self::Archive | Self::ArchiveWithoutIds | Self::Snapshot => Freshness::Listing,
        }
    }
}

#[derive(Debug)]
pub struct Worker {
    pub fails: f64,
    /// It takes the message, and nothing is ever heard of it.
    pub loses: f64,
    /// It takes the message, and its answer is lost.
    pub does_not_answer: f64,
    pub drops_task_id: f64,
    pub drops_replay_id: f64,
    /// In place of a task id that it dropped.
    pub makes_up_ids: bool,
}

pub struct World {
    kind: Kind,
    worker: Worker,
    state: Mutex<State>,
}

pub struct State {
    random: StdRng,
    deaths: Vec<Death>,
    /// A queue shows only what had reached it by then.
    pub collected_at: Time,
    /// The body of each message that arrived for the first time, and whether its task died.
    pub fates: Vec<(Bytes, bool)>,
}

struct Death {
    shows_at: Time,
    line: Vec<u8>,
}

impl World {
    pub fn new(kind: Kind, worker: Worker, seed: u64, tasks: usize) -> Arc<Self> {
        let state = State {
            random: StdRng::seed_from_u64(seed),
            deaths: Vec::new(),
            collected_at: Utc::now(),
            fates: Vec::new(),
        };
        let world = Self { kind, worker, state: state.into() };
        let long_ago = Utc::now() - TimeDelta::hours(3);
        for number in 0..tasks {
            let own_headers = if kind == Kind::CrowdedSqsQueue { 0..8 } else { 0..0 };
            let mut headers: Vec<_> = own_headers.map(|own| (format!("own{own}"), "x".to_owned())).collect();
            if kind.broker().is_none() && kind != Kind::ArchiveWithoutIds {
                headers.push(("id".to_owned(), format!("t-{number}")));
            }
            let line = world.record(json!({"n": number}).to_string().as_bytes(), headers, number, long_ago, long_ago);
            world.state().deaths.push(Death { shows_at: long_ago, line });
        }
        Arc::new(world)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn source(self: &Arc<Self>) -> Source {
        Source {
            label: self.label(),
            store: self.clone(),
            mapping: Arc::default(),
            addressing: if self.kind == Kind::DeadSet { Addressing::TaskId } else { Addressing::TextOffset },
            filing_margin: TimeDelta::zero(),
            knowledge: Knowledge {
                time_of_death: TimeOfDeath::Exact,
                errors: Errors::Usually,
                return_mark: ReturnMark::IdOrReplayId,
                freshness: self.kind.freshness(),
                delivery_lag: DeliveryLag::Known(LAG),
                after_replay: AfterReplay::Stays,
                shows_success: false,
                is_snapshot: Some(self.kind == Kind::Snapshot),
            },
            abilities: Abilities { revive: Some(self.clone()), ..Abilities::default() },
        }
    }

    /// A broker's message goes through the product's own conventions. In our own record, `marks` are fields.
    fn record(
        &self,
        body: &[u8],
        marks: Vec<(String, String)>,
        number: usize,
        sent_at: Time,
        dead_at: Time,
    ) -> Vec<u8> {
        let Some(broker) = self.kind.broker() else {
            let payload: Value = serde_json::from_slice(body).unwrap();
            let mut record =
                json!({"event": "mail.send", "payload": payload, "error_type": "Timeout", "dead_at": dead_at});
            for (name, value) in marks {
                record[name] = value.into();
            }
            return format!("{record}\n").into();
        };
        let headers = marks.iter().map(|(name, value)| Header::new(name, "string", Some(value.as_bytes())));
        let mut letter =
            Letter::new(BrokerMessage::new(broker, Some(body), headers.collect()), Some(body.into()), "dead");
        letter.message.identity = format!("m-{number}");
        letter.other_time = Some(match broker {
            Broker::Sqs => (sent_at, TimeBasis::FirstSent),
            Broker::Kafka => (dead_at, TimeBasis::RecordTimestamp),
            Broker::Rabbitmq => (dead_at, TimeBasis::EnteredQueue),
        });
        let mut line = Vec::new();
        letter.write_record(dead_at, &[], &mut line);
        line
    }

    fn work_on(&self, message: &Message) -> Delivery {
        let state = &mut *self.state();
        if state.fates.iter().any(|(body, _)| *body == message.body) {
            return Delivery::Confirmed;
        }
        let dies = !state.random.random_bool(self.worker.loses) && state.random.random_bool(self.worker.fails);
        state.fates.push((message.body.clone(), dies));
        if dies && self.kind != Kind::Snapshot {
            let sent_at = Utc::now();
            let dead_at = sent_at + TimeDelta::seconds(WATCH_SECONDS.into()) * state.random.random_range(0..=100) / 100;
            let shows_at = dead_at + LAG * state.random.random_range(0..=100) / 100;
            let marks = self.marks_left_on(message, &mut state.random);
            let line = self.record(&message.body, marks, state.deaths.len(), sent_at, dead_at);
            state.deaths.push(Death { shows_at, line });
        }
        if state.random.random_bool(self.worker.does_not_answer) {
            Delivery::InDoubt("No answer".into())
        } else {
            Delivery::Confirmed
        }
    }

    fn marks_left_on(&self, message: &Message, random: &mut StdRng) -> Vec<(String, String)> {
        let keeps_task_id = !random.random_bool(self.worker.drops_task_id) && self.kind != Kind::ArchiveWithoutIds;
        let keeps_replay_id = !random.random_bool(self.worker.drops_replay_id);
        let mut marks = Vec::new();
        for (name, value) in message.attributes.iter() {
            let value = match name {
                "task_id" if !keeps_task_id && self.worker.makes_up_ids => random.random::<u64>().to_string(),
                "task_id" if !keeps_task_id => continue,
                "replay_id" if !keeps_replay_id => continue,
                _ => value.to_owned(),
            };
            marks.push((self.header_name(name), value));
        }
        marks
    }

    fn text(&self) -> Vec<u8> {
        let state = self.state();
        let as_of = if self.kind.freshness() == Freshness::LastCollection { state.collected_at } else { Utc::now() };
        let mut shown: Vec<_> = state.deaths.iter().filter(|death| death.shows_at <= as_of).collect();
        shown.sort_by_key(|death| death.shows_at);
        shown.iter().flat_map(|death| death.line.clone()).collect()
    }
}

#[async_trait]
impl Store for World {
    async fn list(&self, _: TimeRange) -> Result<Listing> {
        let made_at = Utc::now();
        Ok(Listing::new(vec![self.find("dead").await?], Vec::new(), made_at))
    }

    async fn find(&self, name: &str) -> Result<Object> {
        let size = self.text().len() as u64;
        Ok(Object {
            name: name.into(),
            version: size.to_string().into(),
            size,
            is_size_guessed: false,
            modified: Utc::now(),
        })
    }

    async fn fetch(&self, _: &Object) -> Result<Bytes> {
        Ok(self.text().into())
    }
}

#[async_trait]
impl Destination for World {
    fn label(&self) -> String {
        format!("{:?}", self.kind)
    }

    fn usual_limits(&self) -> Limits {
        if self.kind.broker() == Some(Broker::Sqs) { Limits { headers: 10, ..Limits::NONE } } else { Limits::NONE }
    }

    async fn probe(&self) -> Result<Health> {
        Ok(self.usual_limits().into())
    }

    fn carries(&self, _: &Header) -> bool {
        true
    }

    fn carries_property(&self, _: Broker, _: &str) -> bool {
        true
    }

    fn header_name(&self, attribute: &str) -> String {
        match self.kind.broker() {
            None if attribute == "task_id" => "id".to_owned(),
            None | Some(Broker::Sqs) => attribute.to_owned(),
            Some(Broker::Rabbitmq | Broker::Kafka) => format!("dlqx-{}", attribute.replace('_', "-")),
        }
    }

    async fn send(&self, batch: &[&Message]) -> Vec<Delivery> {
        batch.iter().map(|message| self.work_on(message)).collect()
    }
}
