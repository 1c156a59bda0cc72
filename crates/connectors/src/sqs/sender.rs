//! Sends to a standard or FIFO queue with `SendMessageBatch`.

use async_trait::async_trait;
use aws_sdk_sqs::{
    error::{ProvideErrorMetadata, SdkError},
    operation::send_message_batch::SendMessageBatchOutput,
    types::QueueAttributeName,
};
use chrono::TimeDelta;
use dlqx_cell::destination::{Delivery, Destination, Health, Limits, Message};
use dlqx_model::{Broker, Error, Header, Result, SendFailure, json};

use super::{Link, SqsConfig, allowed, cause, entry, is_denied, lacks_credentials, never_connected};

const LARGEST_MESSAGE: usize = 1_048_576;

pub struct Sender {
    pub(super) link: Link,
}

impl Sender {
    pub fn new(config: SqsConfig) -> Self {
        Self { link: Link::new(config) }
    }

    /// The id that each message was given, or why it has none.
    pub(super) async fn send_for_ids(&self, batch: &[&Message]) -> Vec<Result<String, Delivery>> {
        let mut sendable = Vec::new();
        let build = |(index, message): (usize, &&Message)| {
            sendable.push(entry::build(index, message, self.link.is_fifo())?);
            Ok(index.to_string())
        };
        let entries: Vec<Result<String, String>> = batch.iter().enumerate().map(build).collect();
        let answer = if sendable.is_empty() {
            Err(Delivery::Refused(SendFailure::new("No message of the batch can be sent")))
        } else {
            let request = self.link.client().await.send_message_batch().queue_url(self.link.url());
            // In a task of its own, so that a window's requests are encoded and signed on every core.
            match tokio::spawn(request.set_entries(Some(sendable)).send()).await {
                Ok(answer) => answer.map_err(|error| judge_failure(&error)),
                Err(error) => Err(Delivery::InDoubt(SendFailure::new(error.to_string()))),
            }
        };
        let judge = |entry: Result<String, String>| match (entry, &answer) {
            (Err(cause), _) => Err(Delivery::Refused(SendFailure::new(cause))),
            (Ok(_), Err(for_all)) => Err(for_all.clone()),
            (Ok(id), Ok(answer)) => judge_entry(&id, answer),
        };
        entries.into_iter().map(judge).collect()
    }
}

#[async_trait]
impl Destination for Sender {
    fn label(&self) -> String {
        self.link.config.label()
    }

    fn unlabelled_address(&self) -> String {
        self.link.config.endpoint.clone().unwrap_or_default()
    }

    fn tells_backlog(&self) -> bool {
        true
    }

    fn usual_limits(&self) -> Limits {
        let batch_bytes = LARGEST_MESSAGE;
        let message_bytes = LARGEST_MESSAGE;
        Limits { batch_messages: 10, batch_bytes, message_bytes, headers: 10, ordered: self.link.is_fifo() }
    }

    async fn probe(&self) -> Result<Health> {
        use QueueAttributeName::*;

        let request = self.link.client().await.get_queue_attributes().queue_url(self.link.url());
        let attributes = match request.attribute_names(All).send().await {
            Ok(answer) => answer.attributes.unwrap_or_default(),
            // The right to send does not include the right to ask.
            Err(error) if is_denied(&error) => return Ok(self.usual_limits().into()),
            Err(error) => return Err(Error::unavailable(cause(&error).detail)),
        };
        let number = |name| attributes.get(&name)?.parse::<u64>().ok();
        let message_bytes = number(MaximumMessageSize).map_or(LARGEST_MESSAGE, |size| size as usize);
        let policy = |key| setting_of(attributes.get(&RedrivePolicy)?, key);
        let receives = policy("maxReceiveCount").and_then(|receives| receives.parse::<u64>().ok());
        let retrying = receives.zip(number(VisibilityTimeout)).map(|(receives, seconds)| receives * seconds);
        Ok(Health {
            limits: Limits { message_bytes, ..self.usual_limits() },
            backlog: number(ApproximateNumberOfMessages),
            in_progress: number(ApproximateNumberOfMessagesNotVisible),
            time_to_die: retrying
                .map(|seconds| TimeDelta::seconds((seconds + number(DelaySeconds).unwrap_or(0)) as i64)),
            dead_letter_queue: policy("deadLetterTargetArn").and_then(|arn| account_and_name(&arn)),
        })
    }

    async fn unattended(&self, _: &[&str]) -> u64 {
        let idle = self.probe().await.ok().filter(|health| health.in_progress == Some(0));
        idle.and_then(|health| health.backlog).unwrap_or(0)
    }

    async fn check_rights(&self) -> Result<bool> {
        let request = self.link.client().await.send_message_batch().queue_url(self.link.url());
        allowed("SendMessage", request.set_entries(Some(Vec::new())).send().await).map(|()| true)
    }

    fn carries(&self, header: &Header) -> bool {
        entry::is_attribute(header)
    }

    fn carries_property(&self, _: Broker, name: &str) -> bool {
        name == entry::TRACE
    }

    fn header_name(&self, attribute: &str) -> String {
        attribute.to_owned()
    }

    async fn send(&self, batch: &[&Message]) -> Vec<Delivery> {
        self.send_for_ids(batch).await.into_iter().map(|sent| sent.err().unwrap_or(Delivery::Confirmed)).collect()
    }
}

/// A policy keeps a count as it was written: as a number, or as text.
fn setting_of(policy: &str, key: &str) -> Option<String> {
    Some(json::text(json::values_at(policy, &[key.to_owned()]).pop()?).into_owned())
}

/// As they stand in the path of a queue's URL.
fn account_and_name(arn: &str) -> Option<String> {
    let mut parts = arn.rsplit(':');
    let name = parts.next()?;
    Some(format!("{}/{name}", parts.next()?))
}

/// A batch that answers 200 can still hold failed entries.
fn judge_entry(id: &str, answer: &SendMessageBatchOutput) -> Result<String, Delivery> {
    if let Some(sent) = answer.successful().iter().find(|sent| sent.id() == id) {
        return Ok(sent.message_id().to_owned());
    }
    let Some(failure) = answer.failed().iter().find(|failure| failure.id() == id) else {
        return Err(Delivery::InDoubt(SendFailure::new("SQS did not answer for this message")));
    };
    let cause = SendFailure::new(failure.code()).because(failure.message().unwrap_or_default());
    Err(if failure.sender_fault() { Delivery::Refused(cause) } else { Delivery::TryAgain(cause) })
}

fn judge_failure<E: ProvideErrorMetadata + std::error::Error + 'static>(error: &SdkError<E>) -> Delivery {
    let cause = cause(error);
    match error {
        SdkError::ServiceError(_) if error.code().is_some_and(|code| code.contains("Throttl")) => {
            Delivery::TryAgain(cause)
        }
        SdkError::ServiceError(service) if service.raw().status().is_client_error() => Delivery::Refused(cause),
        SdkError::ConstructionFailure(_) => Delivery::Refused(cause),
        SdkError::DispatchFailure(_) if lacks_credentials(error) => Delivery::Refused(cause),
        SdkError::DispatchFailure(_) if never_connected(error) => Delivery::TryAgain(cause),
        _ => Delivery::InDoubt(cause),
    }
}
