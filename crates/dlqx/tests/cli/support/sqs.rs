//! Queues in moto, or in the account that the `DLQX_TEST_SQS_*` variables give.

use aws_sdk_sqs::{
    Client,
    config::{BehaviorVersion, Credentials, Region},
    types::{Message, MessageAttributeValue, MessageSystemAttributeName, QueueAttributeName},
};

use super::{mail::Mail, unique_name};

fn setting(name: &str, usual: &str) -> String {
    std::env::var(format!("DLQX_TEST_SQS_{name}")).unwrap_or(usual.to_owned())
}

fn credentials() -> Credentials {
    let token = Some(setting("SESSION_TOKEN", "")).filter(|token| !token.is_empty());
    Credentials::new(
        setting("ACCESS_KEY_ID", "testkey"),
        setting("SECRET_ACCESS_KEY", "testsecret"),
        token,
        None,
        "tests",
    )
}

/// The profile `sqs`, as a section of `~/.aws/config`.
pub fn profile() -> String {
    let credentials = credentials();
    let id = credentials.access_key_id();
    let secret = credentials.secret_access_key();
    let token = credentials.session_token().map(|token| format!("aws_session_token = {token}\n")).unwrap_or_default();
    format!("[profile sqs]\naws_access_key_id = {id}\naws_secret_access_key = {secret}\n{token}")
}

pub struct Queue {
    client: Client,
    pub url: String,
}

impl Queue {
    pub async fn new(suffix: &str, attributes: &[(&str, &str)]) -> Self {
        Self::in_region(&setting("REGION", "us-east-1"), &format!("dlqx-test-{}{suffix}", unique_name()), attributes)
            .await
    }

    pub async fn in_region(region: &str, name: &str, attributes: &[(&str, &str)]) -> Self {
        let config = aws_sdk_sqs::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .credentials_provider(credentials())
            .region(Region::new(region.to_owned()))
            .endpoint_url(setting("ENDPOINT", "http://127.0.0.1:5000"));
        let client = Client::from_conf(config.build());
        let request = client.create_queue().queue_name(name);
        let request =
            attributes.iter().fold(request, |request, (name, value)| request.attributes((*name).into(), *value));
        Self { url: request.send().await.unwrap().queue_url.unwrap(), client }
    }

    pub fn name(&self) -> &str {
        self.url.rsplit('/').next().unwrap()
    }

    /// A queue that gives a message up to this one after one try.
    pub async fn with_origin(&self, region: &str) -> Self {
        let policy = serde_json::json!({"deadLetterTargetArn": self.attribute("QueueArn").await, "maxReceiveCount": 1});
        let attributes = [("RedrivePolicy", &*policy.to_string()), ("VisibilityTimeout", "3")];
        Self::in_region(region, &format!("work-{}", unique_name()), &attributes).await
    }

    pub async fn until_depth(&self, depth: usize) {
        super::eventually(async || {
            (self.attribute("ApproximateNumberOfMessages").await == depth.to_string()).then_some(())
        })
        .await;
    }

    /// Its keys as a destination.
    pub fn keys(&self) -> String {
        format!("kind = 'sqs', queue_url = '{}', profile = 'sqs'", self.url)
    }

    pub fn source(&self) -> String {
        format!("{}, archive = 'collected'", self.keys())
    }

    pub async fn attribute(&self, name: &str) -> String {
        let request = self.client.get_queue_attributes().queue_url(&self.url).attribute_names(name.into());
        request.send().await.unwrap().attributes.unwrap().remove(&QueueAttributeName::from(name)).unwrap()
    }

    pub async fn put(&self, mails: &[Mail]) {
        for mail in mails {
            let mut request = self.client.send_message().queue_url(&self.url);
            for (name, value) in &mail.headers {
                let value =
                    MessageAttributeValue::builder().data_type("String").string_value(str::from_utf8(value).unwrap());
                request = request.message_attributes(name, value.build().unwrap());
            }
            if self.url.ends_with(".fifo") {
                request = request.message_group_id("group").message_deduplication_id(unique_name());
            }
            request.message_body(str::from_utf8(&mail.body).unwrap()).send().await.unwrap();
        }
    }

    pub async fn receive(&self, hidden_seconds: i32) -> Vec<Message> {
        let request = self.client.receive_message().queue_url(&self.url).max_number_of_messages(10);
        let request =
            request.message_attribute_names("All").message_system_attribute_names(MessageSystemAttributeName::All);
        request
            .visibility_timeout(hidden_seconds)
            .wait_time_seconds(1)
            .send()
            .await
            .unwrap()
            .messages
            .unwrap_or_default()
    }

    pub async fn drain_messages(&self) -> Vec<Message> {
        let mut all = Vec::new();
        while let messages = self.receive(60).await
            && !messages.is_empty()
        {
            for message in messages {
                let request = self.client.delete_message().queue_url(&self.url);
                request.set_receipt_handle(message.receipt_handle.clone()).send().await.unwrap();
                all.push(message);
            }
        }
        all
    }

    pub async fn drain(&self) -> Vec<Mail> {
        let mail = |message: Message| {
            let attributes = message.message_attributes.into_iter().flatten();
            attributes.fold(Mail::new(message.body.unwrap()), |mail, (name, value)| {
                mail.with(&name, value.string_value.unwrap())
            })
        };
        self.drain_messages().await.into_iter().map(mail).collect()
    }

    pub async fn delete(&self) {
        self.client.delete_queue().queue_url(&self.url).send().await.unwrap();
    }
}
