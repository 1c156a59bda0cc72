//! A dead-letter queue: its depth, whether a look is safe, and putting messages back.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use aws_sdk_sqs::{
    error::{ProvideErrorMetadata, SdkError},
    types::QueueAttributeName as Name,
};
use chrono::TimeDelta;
use dlqx_cell::{
    destination::Message,
    source::{Hold, Queue, RemovableHold, Remove},
};
use dlqx_model::{BrokerMessage, Depth, Error, Result};
use futures::{StreamExt, stream};

use super::{CONCURRENT_REQUESTS, SqsConfig, allowed, cause, hold::Held, sender::Sender};

const USUAL_HOLD: TimeDelta = TimeDelta::minutes(5);

#[derive(Clone)]
pub struct DeadLetters {
    pub(super) sender: Arc<Sender>,
    pub(super) hold_seconds: i32,
}

impl DeadLetters {
    pub fn new(config: SqsConfig, hold: Option<TimeDelta>) -> Result<Self> {
        let seconds = hold.unwrap_or(USUAL_HOLD).num_seconds();
        if !(5..=43_200).contains(&seconds) {
            return Err(Error::invalid("`hold` must be between 5s and 12h."));
        }
        Ok(Self { sender: Arc::new(Sender::new(config)), hold_seconds: seconds as i32 })
    }

    async fn attributes(&self) -> Result<HashMap<Name, String>> {
        let request = self.sender.link.client().await.get_queue_attributes().queue_url(self.sender.link.url());
        let answer = request.attribute_names(Name::All).send().await;
        Ok(answer.map_err(|error| self.failed("GetQueueAttributes", &error))?.attributes.unwrap_or_default())
    }

    pub(super) fn failed<E: ProvideErrorMetadata + std::error::Error + 'static>(
        &self,
        action: &str,
        error: &SdkError<E>,
    ) -> Error {
        let said = cause(error).detail;
        let cause =
            if super::is_denied(error) { format!("these credentials need sqs:{action} ({said})") } else { said };
        Error::unavailable(format!("{}: {}.", self.label(), cause.trim_end_matches('.')))
    }
}

#[async_trait]
impl Queue for DeadLetters {
    fn label(&self) -> String {
        self.sender.link.config.label()
    }

    fn name(&self) -> String {
        self.sender.link.config.queue_url.path().trim_matches('/').to_owned()
    }

    fn has_ids(&self) -> bool {
        true
    }

    async fn depth(&self) -> Result<Depth> {
        let attributes = self.attributes().await?;
        let number = |name| attributes.get(&name).and_then(|text| text.parse::<u64>().ok());
        Ok(Depth {
            waiting: number(Name::ApproximateNumberOfMessages).unwrap_or(0),
            in_progress: number(Name::ApproximateNumberOfMessagesNotVisible).unwrap_or(0),
            consumers: 0,
            retention_seconds: number(Name::MessageRetentionPeriod).map(|seconds| seconds as i64),
        })
    }

    fn estimates_depth(&self) -> bool {
        true
    }

    async fn check_look_is_safe(&self) -> Result<()> {
        let danger = if self.sender.link.is_fifo() {
            "is a FIFO queue: a message that is held blocks its group, so a look would miss the rest. Move its messages instead".to_owned()
        } else if self.attributes().await?.get(&Name::RedrivePolicy).is_some_and(|policy| !policy.is_empty()) {
            format!(
                "has a redrive policy of its own, and each look counts towards its maxReceiveCount. Move its messages instead, \
                 or remove the policy: aws sqs set-queue-attributes --queue-url {} --attributes '{{\"RedrivePolicy\":\"\"}}'",
                crate::urls::public(&self.sender.link.config.queue_url)
            )
        } else {
            return Ok(());
        };
        Err(Error::conflict(format!("{} {danger}", self.label())))
    }

    async fn check_rights(&self) -> Result<()> {
        let client = self.sender.link.client().await;
        let url = self.sender.link.url();
        allowed("ReceiveMessage", client.receive_message().queue_url(url).max_number_of_messages(11).send().await)?;
        allowed("DeleteMessage", client.delete_message().queue_url(url).receipt_handle("none").send().await)?;
        let change = client.change_message_visibility().queue_url(url).receipt_handle("none").visibility_timeout(0);
        allowed("ChangeMessageVisibility", change.send().await)
    }

    async fn hold(&self) -> Result<Box<dyn Hold>> {
        Ok(self.hold_to_remove().await?)
    }
}

#[async_trait]
impl Remove for DeadLetters {
    async fn hold_to_remove(&self) -> Result<Box<dyn RemovableHold>> {
        Ok(Box::new(Held::new(self.clone(), self.depth().await?)))
    }

    /// One at a time, which keeps a FIFO queue's order and any size within the limit of a request.
    async fn put_back(&self, messages: Vec<BrokerMessage>) -> Vec<Result<Option<String>>> {
        let send = |original: BrokerMessage| async {
            let body = original.body_bytes().unwrap_or_default().into();
            let group = original.group.clone().unwrap_or_default();
            let key = format!("{:032x}", rand::random::<u128>());
            let message = Message { body, key, group, original: Some(original), ..Message::default() };
            match self.sender.send_for_ids(&[&message]).await.remove(0) {
                Ok(id) => Ok(Some(id)),
                Err(delivery) => delivery.into_result().map(|()| None),
            }
        };
        let at_once = if self.sender.link.is_fifo() { 1 } else { CONCURRENT_REQUESTS };
        stream::iter(Vec::from_iter(messages.into_iter().map(send))).buffered(at_once).collect().await
    }
}
