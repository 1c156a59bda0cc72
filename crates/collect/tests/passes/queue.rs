//! A queue in memory, which has a clock so that receiving can take time.

use std::{
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use async_trait::async_trait;
use base64::prelude::*;
use chrono::TimeDelta;
use dlqx_cell::source::{Hold, Queue, Receipt, Received, RemovableHold, Remove};
use dlqx_model::{BrokerMessage, Depth, Error, Result, Time};
use dlqx_records::Letter;
use serde_json::json;

pub const LONGEST_HOLD: Duration = Duration::from_secs(120);

#[derive(Clone, Default)]
pub struct MemoryQueue(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    pub now: Time,
    /// What each message takes to receive.
    pub time_to_receive: TimeDelta,
    pub has_ids: bool,
    pub refuses_removal: bool,
    pub messages: Vec<Stored>,
    last_number: u64,
}

pub struct Stored {
    pub body: String,
    number: u64,
    is_held: bool,
    was_received: bool,
}

impl MemoryQueue {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub fn bodies(&self) -> Vec<String> {
        self.state().messages.iter().map(|message| message.body.clone()).collect()
    }

    /// Returns its id, if the queue has ids.
    pub fn put(&self, body: &str) -> Option<String> {
        let mut state = self.state();
        state.last_number += 1;
        let number = state.last_number;
        state.messages.push(Stored { body: body.to_owned(), number, is_held: false, was_received: false });
        state.has_ids.then(|| number.to_string())
    }
}

#[async_trait]
impl Queue for MemoryQueue {
    fn label(&self) -> String {
        self.name()
    }

    fn name(&self) -> String {
        "dead".to_owned()
    }

    fn has_ids(&self) -> bool {
        self.state().has_ids
    }

    async fn depth(&self) -> Result<Depth> {
        Ok(Depth { waiting: self.state().messages.len() as u64, in_progress: 0, consumers: 0, retention_seconds: None })
    }

    async fn check_look_is_safe(&self) -> Result<()> {
        Ok(())
    }

    async fn check_rights(&self) -> Result<()> {
        Ok(())
    }

    async fn hold(&self) -> Result<Box<dyn Hold>> {
        Ok(Box::new(self.clone()))
    }
}

#[async_trait]
impl Hold for MemoryQueue {
    fn longest(&self) -> Duration {
        LONGEST_HOLD
    }

    /// One at a time, so that a short queue takes several batches.
    async fn take(&mut self, _most: usize) -> Result<Vec<Received>> {
        let state = &mut *self.state();
        let Some(stored) = state.messages.iter_mut().find(|stored| !stored.is_held) else { return Ok(Vec::new()) };
        let identity = if state.has_ids { stored.number.to_string() } else { stored.body.clone() };
        let message = json!({"broker": "sqs", "identity": identity, "body": BASE64_STANDARD.encode(&stored.body)});
        let mut letter =
            Letter::new(serde_json::from_value(message).unwrap(), Some(stored.body.clone().into()), "dead");
        letter.is_redelivered = stored.was_received;
        stored.is_held = true;
        stored.was_received = true;
        state.now += state.time_to_receive;
        Ok(vec![Received { receipt: Receipt(stored.number), letter }])
    }

    async fn release(self: Box<Self>) -> Result<()> {
        for stored in &mut self.state().messages {
            stored.is_held = false;
        }
        Ok(())
    }
}

#[async_trait]
impl RemovableHold for MemoryQueue {
    async fn remove(&mut self, receipts: &[Receipt]) -> Result<()> {
        let mut state = self.state();
        if state.refuses_removal {
            return Err(Error::unavailable("The connection was lost."));
        }
        state.messages.retain(|stored| !receipts.iter().any(|receipt| receipt.0 == stored.number));
        Ok(())
    }
}

#[async_trait]
impl Remove for MemoryQueue {
    async fn hold_to_remove(&self) -> Result<Box<dyn RemovableHold>> {
        Ok(Box::new(self.clone()))
    }

    async fn put_back(&self, messages: Vec<BrokerMessage>) -> Vec<Result<Option<String>>> {
        let body = |message: BrokerMessage| String::from_utf8(BASE64_STANDARD.decode(message.body.unwrap()).unwrap());
        messages.into_iter().map(|message| Ok(self.put(&body(message).unwrap()))).collect()
    }
}
