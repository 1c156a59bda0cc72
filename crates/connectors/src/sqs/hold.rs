//! SQS has no peek: a message that is received is hidden until it is deleted or given back.

use std::{collections::HashMap, time::Duration};

use async_trait::async_trait;
use aws_sdk_sqs::{
    error::{ProvideErrorMetadata, SdkError},
    types::{
        BatchResultErrorEntry, ChangeMessageVisibilityBatchRequestEntry, DeleteMessageBatchRequestEntry,
        MessageSystemAttributeName as System,
    },
};
use backon::{BackoffBuilder, ExponentialBuilder};
use chrono::TimeDelta;
use dlqx_cell::source::{Hold, Queue, Receipt, Received, RemovableHold};
use dlqx_model::{Broker, BrokerMessage, Depth, Error, Header, Result, Time};
use dlqx_records::{Letter, TimeBasis};
use futures::{StreamExt, future::join_all, stream};

use super::{CONCURRENT_REQUESTS, entry::TRACE, is_passing, queue::DeadLetters};

/// One empty answer does not mean that the queue is empty.
const EMPTY_ROUNDS: usize = 2;
/// SQS lets about 120,000 messages be in flight, and then answers a long poll as if the queue were empty.
const NEARLY_ALL_IN_FLIGHT: u64 = 110_000;
const RETRIES: usize = 4;

pub(super) struct Held {
    queue: DeadLetters,
    /// As it was before any was received.
    depth: Depth,
    /// By receipt. Nothing once the message is deleted.
    handles: Vec<Option<String>>,
    /// By message id.
    receipts: HashMap<String, usize>,
    /// Told after the messages that were received beside it.
    failure: Option<Error>,
}

enum Failed {
    ForNow(Error),
    ForGood(Error),
}

fn pauses() -> impl Iterator<Item = Duration> {
    ExponentialBuilder::new().with_min_delay(Duration::from_millis(100)).with_jitter().with_max_times(RETRIES).build()
}

impl Held {
    pub fn new(queue: DeadLetters, depth: Depth) -> Self {
        Self { queue, depth, handles: Vec::new(), receipts: HashMap::new(), failure: None }
    }

    async fn receive(&self) -> Result<Vec<aws_sdk_sqs::types::Message>> {
        let link = &self.queue.sender.link;
        let request = link.client().await.receive_message().queue_url(link.url()).max_number_of_messages(10);
        // Only a long poll asks every server.
        let request = request.wait_time_seconds(1).visibility_timeout(self.queue.hold_seconds);
        let request = request.message_attribute_names("All").message_system_attribute_names(System::All);
        let mut pauses = pauses();
        loop {
            match (request.clone().send().await, pauses.next()) {
                (Ok(answer), _) => return Ok(answer.messages.unwrap_or_default()),
                // After a lost answer, messages may be hidden that this pass would never see. So that ends it.
                (Err(error), Some(pause)) if is_passing(&error) => tokio::time::sleep(pause).await,
                (Err(error), _) => return Err(self.queue.failed("ReceiveMessage", &error)),
            }
        }
    }

    /// `None` for a message that was received before. Only its newest handle works.
    fn keep(&mut self, received: aws_sdk_sqs::types::Message) -> Option<Received> {
        let id = received.message_id.clone()?;
        let next = self.handles.len();
        let receipt = *self.receipts.entry(id).or_insert(next);
        if receipt < next {
            self.handles[receipt] = received.receipt_handle;
            return None;
        }
        self.handles.push(received.receipt_handle.clone());
        Some(Received { receipt: Receipt(receipt as u64), letter: self.letter(received) })
    }

    fn letter(&self, received: aws_sdk_sqs::types::Message) -> Letter {
        let system = received.attributes.unwrap_or_default();
        let header = |(name, value): (String, aws_sdk_sqs::types::MessageAttributeValue)| {
            let bytes = value.string_value().map(str::as_bytes).or(value.binary_value().map(AsRef::as_ref));
            Header::new(&name, value.data_type.clone(), bytes)
        };
        let mut headers = Vec::from_iter(received.message_attributes.into_iter().flatten().map(header));
        headers.sort_by(|a, b| a.name.cmp(&b.name));
        let body = received.body.unwrap_or_default().into_bytes();
        let mut message = BrokerMessage::new(Broker::Sqs, Some(&body), headers);
        message.identity = received.message_id.unwrap_or_default();
        message.group = system.get(&System::MessageGroupId).cloned();
        message.origin.queue =
            system.get(&System::DeadLetterQueueSourceArn).and_then(|arn| Some(arn.rsplit(':').next()?.into()));
        message.properties.extend(system.get(&System::AwsTraceHeader).map(|trace| (TRACE.into(), trace.clone())));

        let link = &self.queue.sender.link;
        let sent_at =
            system.get(&System::SentTimestamp).and_then(|time| Time::from_timestamp_millis(time.parse().ok()?));
        let basis = if link.is_fifo() { TimeBasis::EnteredQueue } else { TimeBasis::FirstSent };
        let receives = system.get(&System::ApproximateReceiveCount).and_then(|count| count.parse::<u64>().ok());
        let mut letter = Letter::new(message, Some(body), link.url().rsplit('/').next().unwrap_or_default());
        letter.other_time = sent_at.map(|time| (time, basis));
        letter.expires_at =
            sent_at.zip(self.depth.retention_seconds).map(|(time, kept)| time + TimeDelta::seconds(kept));
        // Less our own.
        letter.receives = receives.map(|count| count.saturating_sub(1)).filter(|count| *count > 0);
        letter
    }

    /// Ten handles a request. Every request is made, whatever becomes of the others.
    async fn settle(&self, handles: Vec<String>, delete: bool) -> Result<()> {
        let requests = Vec::from_iter(handles.chunks(10).map(|batch| self.settle_batch(batch, delete)));
        stream::iter(requests).buffer_unordered(CONCURRENT_REQUESTS).collect::<Vec<_>>().await.into_iter().collect()
    }

    /// Doing either twice does no harm, so whatever failed through no fault of ours is tried again.
    async fn settle_batch(&self, handles: &[String], delete: bool) -> Result<()> {
        let mut left: Vec<_> = handles.iter().enumerate().map(|(index, handle)| (index.to_string(), handle)).collect();
        let mut refusal = None;
        let mut pauses = pauses();
        loop {
            let failure = match self.settle_once(&left, delete).await {
                Ok(failed) => {
                    let error = |entry: &BatchResultErrorEntry| {
                        Error::unavailable(format!("{}: {}.", self.queue.label(), entry.code()))
                    };
                    refusal = refusal.or(failed.iter().find(|entry| entry.sender_fault()).map(error));
                    left.retain(|(id, _)| failed.iter().any(|entry| entry.id() == id && !entry.sender_fault()));
                    match failed.iter().find(|entry| !entry.sender_fault()) {
                        Some(entry) => error(entry),
                        None => return refusal.map_or(Ok(()), Err),
                    }
                }
                Err(Failed::ForNow(error)) => error,
                Err(Failed::ForGood(error)) => return Err(error),
            };
            tokio::time::sleep(pauses.next().ok_or(failure)?).await;
        }
    }

    /// Each handle has the id of its entry. Returns the entries that failed.
    async fn settle_once(
        &self,
        handles: &[(String, &String)],
        delete: bool,
    ) -> Result<Vec<BatchResultErrorEntry>, Failed> {
        let client = self.queue.sender.link.client().await;
        let url = self.queue.sender.link.url();
        if delete {
            let entry = |(id, handle): &(String, &String)| {
                DeleteMessageBatchRequestEntry::builder().id(id).receipt_handle(*handle).build()
            };
            let request = client
                .delete_message_batch()
                .queue_url(url)
                .set_entries(Some(handles.iter().flat_map(entry).collect()));
            return Ok(request.send().await.map_err(|error| self.judge("DeleteMessage", &error))?.failed);
        }
        let entry = |(id, handle): &(String, &String)| {
            ChangeMessageVisibilityBatchRequestEntry::builder()
                .visibility_timeout(0)
                .id(id)
                .receipt_handle(*handle)
                .build()
        };
        let request = client
            .change_message_visibility_batch()
            .queue_url(url)
            .set_entries(Some(handles.iter().flat_map(entry).collect()));
        Ok(request.send().await.map_err(|error| self.judge("ChangeMessageVisibility", &error))?.failed)
    }

    fn judge<E: ProvideErrorMetadata + std::error::Error + 'static>(
        &self,
        action: &str,
        error: &SdkError<E>,
    ) -> Failed {
        let is_refused = matches!(error, SdkError::ServiceError(_)) && !is_passing(error);
        let error = self.queue.failed(action, error);
        if is_refused { Failed::ForGood(error) } else { Failed::ForNow(error) }
    }

    fn check_room_in_flight(&self) -> Result<()> {
        if self.depth.in_progress + (self.handles.iter().flatten().count() as u64) < NEARLY_ALL_IN_FLIGHT {
            return Ok(());
        }
        Err(Error::unavailable(
            "SQS lets only about 120,000 messages be held at once, so a copy cannot see more. Move them.",
        ))
    }
}

#[async_trait]
impl Hold for Held {
    fn longest(&self) -> Duration {
        Duration::from_secs(self.queue.hold_seconds as u64)
    }

    async fn take(&mut self, most: usize) -> Result<Vec<Received>> {
        if let Some(error) = self.failure.take() {
            return Err(error);
        }
        let is_fifo = self.queue.sender.link.is_fifo();
        let started = std::time::Instant::now();
        let mut taken = Vec::new();
        let mut empty_rounds = 0;
        while taken.len() < most && empty_rounds < EMPTY_ROUNDS && self.failure.is_none() {
            let before = taken.len();
            let at_once = if is_fifo { 1 } else { (most - taken.len()).div_ceil(10).min(CONCURRENT_REQUESTS) };
            for answer in join_all((0..at_once).map(|_| self.receive())).await {
                match answer {
                    Ok(messages) => taken.extend(messages.into_iter().filter_map(|message| self.keep(message))),
                    Err(error) => self.failure = Some(error),
                }
            }
            empty_rounds = if taken.len() == before { empty_rounds + 1 } else { 0 };
            // A FIFO group gives no more until these are settled.
            if !taken.is_empty() && (is_fifo || empty_rounds > 0 || started.elapsed() > self.longest() / 4) {
                break;
            }
        }
        if taken.is_empty() {
            self.failure.take().map_or_else(|| self.check_room_in_flight(), Err)?;
        }
        Ok(taken)
    }

    async fn release(self: Box<Self>) -> Result<()> {
        self.settle(self.handles.iter().flatten().cloned().collect(), false).await
    }
}

#[async_trait]
impl RemovableHold for Held {
    async fn remove(&mut self, receipts: &[Receipt]) -> Result<()> {
        self.settle(receipts.iter().filter_map(|receipt| self.handles[receipt.0 as usize].clone()).collect(), true)
            .await?;
        for receipt in receipts.iter() {
            self.handles[receipt.0 as usize] = None;
        }
        Ok(())
    }
}
