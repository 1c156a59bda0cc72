//! Sends to a standard or FIFO queue with `SendMessageBatch`.

mod entry;

use std::time::Duration;

use async_trait::async_trait;
use aws_config::{retry::RetryConfig, timeout::TimeoutConfig};
use aws_sdk_sqs::{
    Client,
    error::{ProvideErrorMetadata, SdkError},
    operation::send_message_batch::SendMessageBatchOutput,
    types::QueueAttributeName,
};
use dlqx_model::{Error, Result};
use tokio::sync::OnceCell;

use crate::{Delivery, Destination, Health, Limits, Message, SqsConfig, aws};

const LARGEST_MESSAGE: usize = 1_048_576;

pub struct Sqs {
    config: SqsConfig,
    client: OnceCell<Client>,
}

impl Sqs {
    pub fn new(config: SqsConfig) -> Self {
        Self { config, client: OnceCell::new() }
    }

    fn is_fifo(&self) -> bool {
        self.config.queue_url.path().ends_with(".fifo")
    }

    async fn client(&self) -> &Client {
        self.client.get_or_init(|| self.connect()).await
    }

    async fn connect(&self) -> Client {
        let url = &self.config.queue_url;
        let region_in_url = url.host_str().and_then(|host| host.strip_prefix("sqs.")?.split('.').next());
        let shared = aws::load(self.config.profile.as_deref(), self.config.region.as_deref().or(region_in_url)).await;
        let timeouts = TimeoutConfig::builder().connect_timeout(Duration::from_secs(5));
        let config = aws_sdk_sqs::config::Builder::from(&shared)
            // The request goes where the queue's URL says, so that the preview names the real destination.
            .endpoint_url(self.config.endpoint.clone().unwrap_or_else(|| url.origin().ascii_serialization()))
            // A retry inside the SDK would hide that the first attempt may have arrived.
            .retry_config(RetryConfig::disabled())
            .timeout_config(timeouts.operation_timeout(Duration::from_secs(30)).build());
        Client::from_conf(config.build())
    }
}

#[async_trait]
impl Destination for Sqs {
    fn usual_limits(&self) -> Limits {
        Limits {
            batch_messages: 10,
            batch_bytes: LARGEST_MESSAGE,
            message_bytes: LARGEST_MESSAGE,
            ordered: self.is_fifo(),
        }
    }

    async fn probe(&self) -> Result<Health> {
        use QueueAttributeName::*;
        let names = [MaximumMessageSize, ApproximateNumberOfMessages, ApproximateNumberOfMessagesNotVisible];
        let request = self.client().await.get_queue_attributes().queue_url(self.config.queue_url.as_str());
        let answer = match request.set_attribute_names(Some(names.to_vec())).send().await {
            Ok(answer) => answer,
            // The right to send does not include the right to ask.
            Err(error) if error.code().is_some_and(|code| code.contains("AccessDenied")) => {
                return Ok(self.usual_limits().into());
            }
            Err(error) => return Err(Error::unavailable(cause(&error))),
        };
        let [size, backlog, in_progress] = names.map(|name| answer.attributes()?.get(&name)?.parse::<u64>().ok());
        let message_bytes = size.map_or(LARGEST_MESSAGE, |size| size as usize);
        Ok(Health { limits: Limits { message_bytes, ..self.usual_limits() }, backlog, in_progress })
    }

    async fn send(&self, batch: &[&Message]) -> Vec<Delivery> {
        let entries: Vec<_> =
            batch.iter().enumerate().map(|(index, message)| entry::build(index, message, self.is_fifo())).collect();
        let sendable: Vec<_> = entries.iter().flatten().cloned().collect();
        let answer = if sendable.is_empty() {
            Err(Delivery::Refused(String::new()))
        } else {
            let request = self.client().await.send_message_batch().queue_url(self.config.queue_url.as_str());
            request.set_entries(Some(sendable)).send().await.map_err(|error| judge_failure(&error))
        };
        let judge = |entry| match (entry, &answer) {
            (Err(cause), _) => Delivery::Refused(cause),
            (Ok(_), Err(for_all)) => for_all.clone(),
            (Ok(entry), Ok(answer)) => judge_entry(&entry, answer),
        };
        entries.into_iter().map(judge).collect()
    }
}

/// A batch that answers 200 can still hold failed entries.
fn judge_entry(entry: &entry::Entry, answer: &SendMessageBatchOutput) -> Delivery {
    if answer.successful().iter().any(|sent| sent.id() == entry.id()) {
        return Delivery::Confirmed;
    }
    let Some(failure) = answer.failed().iter().find(|failure| failure.id() == entry.id()) else {
        return Delivery::InDoubt("SQS did not answer for this message".to_owned());
    };
    let cause = format!("{}: {}", failure.code(), failure.message().unwrap_or_default());
    if failure.sender_fault() { Delivery::Refused(cause) } else { Delivery::TryAgain(cause) }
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

fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |error| error.source())
}

fn lacks_credentials(error: &(dyn std::error::Error + 'static)) -> bool {
    causes(error).any(|cause| cause.is::<aws_credential_types::provider::error::CredentialsError>())
}

fn never_connected(error: &(dyn std::error::Error + 'static)) -> bool {
    // The SDK does not expose hyper's error type, only its wording.
    causes(error).any(|cause| cause.to_string().contains("(Connect)"))
}

fn cause<E: ProvideErrorMetadata + std::error::Error + 'static>(error: &SdkError<E>) -> String {
    match error.code() {
        Some(code) => format!("{code}: {}", error.message().unwrap_or_default()),
        None if lacks_credentials(error) => format!("No usable AWS credentials. {}", aws::CREDENTIALS_HELP),
        None => format!("No answer from SQS: {}", Error::root_cause(error)),
    }
}
