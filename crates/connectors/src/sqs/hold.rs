//! SQS has no peek: a message that is received is hidden until it is deleted or given back.

use std::{collections::HashMap, time::Duration};

use async_trait::async_trait;
use aws_sdk_sqs::types::{
    BatchResultErrorEntry, ChangeMessageVisibilityBatchRequestEntry, DeleteMessageBatchRequestEntry,
    MessageSystemAttributeName as System,
};
use chrono::TimeDelta;
use dlqx_cell::source::{Hold, Queue, Receipt, Received, RemovableHold};
use dlqx_model::{Broker, BrokerMessage, Error, Header, Result, Time};
use dlqx_records::{Letter, TimeBasis};
use futures::{StreamExt, future::join_all, stream};

use super::{CONCURRENT_REQUESTS, entry::TRACE, queue::DeadLetters};

/// One empty answer does not mean that the queue is empty.
const EMPTY_ROUNDS: usize = 2;

pub(super) struct Held {
    queue: DeadLetters,
    retention: Option<TimeDelta>,
    /// By receipt. Nothing once the message is deleted.
    handles: Vec<Option<String>>,
    /// By message id.
    receipts: HashMap<String, usize>,
    /// Told after the messages that were received beside it.
    failure: Option<Error>,
}

impl Held {
    pub fn new(queue: DeadLetters, retention: Option<TimeDelta>) -> Self {
        Self { queue, retention, handles: Vec::new(), receipts: HashMap::new(), failure: None }
    }

    async fn receive(&self) -> Result<Vec<aws_sdk_sqs::types::Message>> {
        let link = &self.queue.sender.link;
        let request = link.client().await.receive_message().queue_url(link.url()).max_number_of_messages(10);
        // Only a long poll asks every server.
        let request = request.wait_time_seconds(1).visibility_timeout(self.queue.hold_seconds);
        let answer = request.message_attribute_names("All").message_system_attribute_names(System::All).send().await;
        Ok(answer.map_err(|error| self.queue.failed("ReceiveMessage", &error))?.messages.unwrap_or_default())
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
        letter.expires_at = sent_at.zip(self.retention).map(|(time, retention)| time + retention);
        // Less our own.
        letter.receives = receives.map(|count| count.saturating_sub(1)).filter(|count| *count > 0);
        letter
    }

    /// Ten handles a request. Every request is made, whatever becomes of the others.
    async fn settle(&self, handles: Vec<String>, delete: bool) -> Result<()> {
        let client = self.queue.sender.link.client().await;
        let url = self.queue.sender.link.url();
        let request = |batch: Vec<String>| async move {
            let numbered = batch.into_iter().enumerate().map(|(index, handle)| (index.to_string(), handle));
            let failed: Vec<BatchResultErrorEntry> = if delete {
                let entries = numbered.flat_map(|(id, handle)| {
                    DeleteMessageBatchRequestEntry::builder().id(id).receipt_handle(handle).build()
                });
                let answer =
                    client.delete_message_batch().queue_url(url).set_entries(Some(entries.collect())).send().await;
                answer.map_err(|error| self.queue.failed("DeleteMessage", &error))?.failed
            } else {
                let entry = || ChangeMessageVisibilityBatchRequestEntry::builder().visibility_timeout(0);
                let entries = numbered.flat_map(|(id, handle)| entry().id(id).receipt_handle(handle).build());
                let answer = client
                    .change_message_visibility_batch()
                    .queue_url(url)
                    .set_entries(Some(entries.collect()))
                    .send()
                    .await;
                answer.map_err(|error| self.queue.failed("ChangeMessageVisibility", &error))?.failed
            };
            failed
                .first()
                .map_or(Ok(()), |entry| Err(Error::unavailable(format!("{}: {}.", self.queue.label(), entry.code()))))
        };
        let requests = Vec::from_iter(handles.chunks(10).map(|batch| request(batch.to_vec())));
        stream::iter(requests).buffer_unordered(CONCURRENT_REQUESTS).collect::<Vec<_>>().await.into_iter().collect()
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
        if taken.is_empty()
            && let Some(error) = self.failure.take()
        {
            return Err(error);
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
