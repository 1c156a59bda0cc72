//! The client that sending to a queue and collecting from one share, and the wording of its errors.

mod config;
mod discovery;
mod entry;
mod hold;
mod origins;
mod queue;
mod sender;

use std::{
    sync::{Arc, LazyLock},
    time::Duration,
};

use aws_config::{retry::RetryConfig, timeout::TimeoutConfig};
use aws_sdk_sqs::{
    Client,
    error::{ProvideErrorMetadata, SdkError},
};
use dlqx_model::{Error, Result, SendFailure};
use regex::Regex;
use tokio::sync::OnceCell;

use crate::{
    aws::{self, causes, lacks_credentials},
    shared::Shared,
};
pub use config::CONNECTOR;
use config::SqsConfig;

const CONCURRENT_REQUESTS: usize = 8;

static CLIENTS: Shared<OnceCell<Client>> = Shared::new();

struct Link {
    config: SqsConfig,
    client: Arc<OnceCell<Client>>,
}

impl Link {
    fn new(config: SqsConfig) -> Self {
        let SqsConfig { queue_url, profile, role_arn, region, endpoint } = &config;
        let key = format!("{:?}", (queue_url.origin(), profile, role_arn, region, endpoint));
        Self { client: CLIENTS.share(key, OnceCell::new()), config }
    }

    fn url(&self) -> &str {
        self.config.queue_url.as_str()
    }

    fn is_fifo(&self) -> bool {
        self.config.queue_url.path().ends_with(".fifo")
    }

    async fn client(&self) -> &Client {
        self.client.get_or_init(|| self.connect()).await
    }

    async fn connect(&self) -> Client {
        let url = &self.config.queue_url;
        let region = self.config.region.as_deref().or(url.host_str().and_then(region_in));
        let shared = aws::load(self.config.profile.as_deref(), region, self.config.role_arn.as_deref()).await;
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

/// That of a queue's usual, legacy, FIPS or VPC host.
fn region_in(host: &str) -> Option<&str> {
    static REGION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?:^|\.)sqs(?:-fips)?\.([a-z][a-z-]+-\d+)\.|^([a-z][a-z-]+-\d+)\.queue\.")
            .expect("a valid constant")
    });
    let named = REGION.captures(host).and_then(|found| found.get(1).or(found.get(2)));
    named.map(|region| region.as_str()).or((host == "queue.amazonaws.com").then_some("us-east-1"))
}

/// Judges the answer to a request that was made invalid on purpose: only a denial or a silence is a failure.
fn allowed<T, E: ProvideErrorMetadata + std::error::Error + 'static>(
    action: &str,
    answer: Result<T, SdkError<E>>,
) -> Result<()> {
    match answer {
        Err(error) if is_denied(&error) => Err(Error::forbidden(format!(
            "These credentials need sqs:{action} on the queue ({}).",
            cause(&error).detail
        ))),
        Ok(_) | Err(SdkError::ServiceError(_)) => Ok(()),
        Err(error) => Err(Error::unavailable(cause(&error).detail)),
    }
}

/// For want of a right in SQS itself. A denial by KMS has a code that starts with its name.
fn is_denied(error: &impl ProvideErrorMetadata) -> bool {
    error.code().is_some_and(|code| code.starts_with("AccessDenied"))
}

/// Whether SQS refused for now, or was never reached. After a lost answer the request may have been carried out.
fn is_passing<E: ProvideErrorMetadata + std::error::Error + 'static>(error: &SdkError<E>) -> bool {
    match error {
        SdkError::ServiceError(service) => {
            service.raw().status().is_server_error() || error.code().is_some_and(|code| code.contains("Throttl"))
        }
        _ => never_connected(error),
    }
}

fn never_connected(error: &(dyn std::error::Error + 'static)) -> bool {
    // The SDK does not expose hyper's error type, only its wording.
    causes(error).any(|cause| cause.to_string().contains("(Connect)"))
}

fn cause<E: ProvideErrorMetadata + std::error::Error + 'static>(error: &SdkError<E>) -> SendFailure {
    aws::cause("SQS", error)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_host_gives_its_region() {
        for (host, region) in [
            ("sqs.eu-west-1.amazonaws.com", Some("eu-west-1")),
            ("sqs-fips.us-gov-west-1.amazonaws.com", Some("us-gov-west-1")),
            ("sqs.cn-north-1.amazonaws.com.cn", Some("cn-north-1")),
            ("eu-west-1.queue.amazonaws.com", Some("eu-west-1")),
            ("queue.amazonaws.com", Some("us-east-1")),
            ("vpce-0a1b-c2d3-eu-west-1a.sqs.eu-west-1.vpce.amazonaws.com", Some("eu-west-1")),
            ("sqs.internal.example.com", None),
        ] {
            assert_eq!(region_in(host), region, "{host}");
        }
    }
}
