//! A source whose contents change, like a job framework's dead set: a task that is revived leaves it.

use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use bytes::Bytes;
use chrono::{TimeDelta, Utc};
use dlqx_cell::{
    destination::{DeathId, Delivery, Destination, Health, Limits, Message},
    source::{
        Abilities, Addressing, AfterReplay, DeliveryLag, Errors, Freshness, Knowledge, Listing, Object, ReturnMark,
        Source, Store, TimeOfDeath,
    },
};
use dlqx_model::{Broker, Header, Result, TimeRange, time::rfc3339};
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

#[derive(Default)]
pub struct DeadSet(Mutex<Contents>);

#[derive(Default)]
pub struct Contents {
    pub dead: Vec<Value>,
    /// The id and the payload of each task that was revived.
    pub live: Vec<(String, Bytes)>,
}

impl DeadSet {
    pub fn contents(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap()
    }

    pub fn source(self: &Arc<Self>) -> Source {
        Source {
            label: self.label(),
            store: self.clone(),
            mapping: Arc::default(),
            addressing: Addressing::TaskId,
            filing_margin: TimeDelta::zero(),
            knowledge: Knowledge {
                time_of_death: TimeOfDeath::Exact,
                errors: Errors::Always,
                return_mark: ReturnMark::SameId,
                freshness: Freshness::Now,
                delivery_lag: DeliveryLag::Known(TimeDelta::minutes(1)),
                after_replay: AfterReplay::Gone,
                shows_success: false,
                is_snapshot: None,
            },
            abilities: Abilities { revive: Some(self.clone()), ..Abilities::default() },
        }
    }

    fn text(&self) -> String {
        self.contents().dead.iter().map(|task| format!("{task}\n")).collect()
    }

    fn revive(&self, message: &Message) -> Delivery {
        let DeathId { task_id, dead_at } = message.death.as_ref().unwrap();
        let mut contents = self.contents();
        let is_that_death = |task: &Value| task["id"] == **task_id && task["dead_at"] == rfc3339(*dead_at);
        let Some(index) = contents.dead.iter().position(is_that_death) else {
            return Delivery::Refused("It is no longer dead".into());
        };
        contents.dead.remove(index);
        contents.live.push((task_id.clone(), message.body.clone()));
        Delivery::Confirmed
    }
}

#[async_trait]
impl Store for DeadSet {
    async fn list(&self, _: TimeRange) -> Result<Listing> {
        Ok(Listing::new(vec![self.find("dead").await?], Vec::new(), Utc::now()))
    }

    async fn find(&self, name: &str) -> Result<Object> {
        let text = self.text();
        Ok(Object {
            name: name.into(),
            version: xxh3_64(text.as_bytes()).to_string().into(),
            size: text.len() as u64,
            is_size_guessed: false,
            modified: Utc::now(),
        })
    }

    async fn fetch(&self, _: &Object) -> Result<Bytes> {
        Ok(self.text().into())
    }
}

#[async_trait]
impl Destination for DeadSet {
    fn label(&self) -> String {
        "the dead set".to_owned()
    }

    fn usual_limits(&self) -> Limits {
        Limits::NONE
    }

    async fn probe(&self) -> Result<Health> {
        Ok(Limits::NONE.into())
    }

    fn carries(&self, _: &Header) -> bool {
        false
    }

    fn carries_property(&self, _: Broker, _: &str) -> bool {
        false
    }

    async fn send(&self, batch: &[&Message]) -> Vec<Delivery> {
        batch.iter().map(|message| self.revive(message)).collect()
    }
}
