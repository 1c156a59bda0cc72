//! Hands alerts to whoever asks, and to each webhook once.

use std::{sync::Arc, time::Duration};

use chrono::{TimeDelta, Utc};
use dlqx_journal::{Journal, LazyJournal};
use dlqx_model::{Alert, AlertPage, AlertsRequest, Error, Result};
use reqwest::{Client, StatusCode, redirect::Policy};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use xxhash_rust::xxh3::xxh3_128;

use super::{Explorer, background::caught};
use crate::{
    Actor,
    config::{WebhookConfig, WebhookFormat},
};

const POLL: Duration = Duration::from_millis(500);
const TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than a delivery can take.
const HOLD: TimeDelta = TimeDelta::seconds(30);
const LONGEST_PAUSE: TimeDelta = TimeDelta::minutes(5);
const GIVE_UP_AFTER: TimeDelta = TimeDelta::days(1);

impl Explorer {
    pub async fn alerts(&self, actor: &Actor, request: AlertsRequest) -> Result<AlertPage> {
        self.policy.visible_to(actor)?;
        let found = match self.journal.existing().await? {
            Some(journal) => journal.alerts(request.after).await?,
            None => Vec::new(),
        };
        let last = found.last().map(|(number, _)| *number).or(request.after).unwrap_or_default();
        let alerts = found.into_iter().map(|(_, alert)| alert);
        Ok(AlertPage {
            alerts: alerts.filter(|alert| self.may_see(actor, &alert.environment, &alert.cells)).collect(),
            last,
        })
    }

    pub(super) async fn start_webhooks(&self, dashboard: &str) -> Result<()> {
        for config in self.watcher.webhooks.iter().cloned() {
            let http = Client::builder().redirect(Policy::none()).timeout(TIMEOUT).build();
            // Two sections may share an address and differ in what they are told.
            let name = format!("{} {:?} {:?}", config.url, config.on, config.environments);
            let webhook = Webhook {
                name: format!("{:032x}", xxh3_128(name.as_bytes())),
                http: http.map_err(|error| Error::unavailable(error.to_string()))?,
                journal: self.journal.clone(),
                added: OnceCell::new(),
                dashboard: format!("{}/", dashboard.trim_end_matches('/')),
                config,
            };
            self.unless_database_is_away(webhook.journal()).await?;
            let stop = self.background.stop.clone();
            // A delivery under way is seen through, so that a restart does not repeat it.
            self.background.jobs.spawn(async move {
                while !stop.is_cancelled() {
                    let has_more = caught(webhook.deliver_next())
                        .await
                        .inspect_err(|error| tracing::warn!("Alerts wait: {error}"));
                    if has_more != Ok(true) {
                        stop.run_until_cancelled(tokio::time::sleep(POLL)).await;
                    }
                }
            });
        }
        Ok(())
    }
}

struct Webhook {
    name: String,
    config: WebhookConfig,
    http: Client,
    journal: Arc<LazyJournal>,
    added: OnceCell<()>,
    dashboard: String,
}

struct PostFailure {
    cause: String,
    /// Whether another try might succeed.
    may_pass: bool,
}

impl Webhook {
    /// The journal, once it knows of this webhook.
    async fn journal(&self) -> Result<&Journal> {
        let journal = self.journal.open().await?;
        self.added.get_or_try_init(|| journal.add_webhook(&self.name)).await?;
        Ok(journal)
    }

    /// False when there was nothing to do.
    async fn deliver_next(&self) -> Result<bool> {
        let journal = self.journal().await?;
        let Some((number, alert)) = journal.take_alert(&self.name, HOLD).await? else { return Ok(false) };
        let is_wanted = self.config.on.as_ref().is_none_or(|kinds| kinds.contains(&alert.kind))
            && self.config.environments.as_ref().is_none_or(|names| names.contains(&alert.environment));
        let age = Utc::now() - alert.at;
        if is_wanted && let Err(PostFailure { cause, may_pass }) = self.post(&alert).await {
            let tries_again = may_pass && age < GIVE_UP_AFTER;
            // The rest of the address is a secret.
            let host = self.config.url.host_str();
            let fate = if tries_again { "will be tried again" } else { "is given up" };
            tracing::warn!("The webhook at {} {cause}; the alert {} {fate}", host.unwrap_or_default(), alert.id);
            if tries_again {
                let pause = (age / 2).clamp(TimeDelta::seconds(1), LONGEST_PAUSE);
                return journal.settle_alerts(&self.name, number - 1, pause).await.map(|()| false);
            }
        }
        journal.settle_alerts(&self.name, number, TimeDelta::zero()).await.map(|()| true)
    }

    async fn post(&self, alert: &Alert) -> Result<(), PostFailure> {
        let key = format!("{:032x}", xxh3_128(alert.id.as_bytes()));
        let request = self.http.post(self.config.url.clone()).header("idempotency-key", key).json(&self.body(alert));
        let answer = request.send().await.map_err(|error| PostFailure {
            cause: format!("does not answer ({})", Error::root_cause(&error.without_url())),
            may_pass: true,
        })?;
        let status = answer.status();
        let may_pass =
            status.is_server_error() || matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT);
        if status.is_success() { Ok(()) } else { Err(PostFailure { cause: format!("answered {status}"), may_pass }) }
    }

    fn body(&self, alert: &Alert) -> Value {
        let url = format!("{}{}", self.dashboard, alert.location);
        match self.config.format {
            WebhookFormat::Json => {
                let mut body = json!(alert);
                body["url"] = url.into();
                body
            }
            WebhookFormat::Slack => {
                let escaped = |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
                let heading = format!("*<{}|{}>*", escaped(&url), escaped(&alert.title));
                // Slack finds no mention, link or markup in plain text, and takes 3,000 characters of it.
                let text = dlqx_model::format::shortened(&alert.text, 500);
                json!({"text": escaped(&alert.title), "blocks": [
                    {"type": "section", "text": {"type": "mrkdwn", "text": heading, "verbatim": true}},
                    {"type": "section", "text": {"type": "plain_text", "text": escaped(&text), "emoji": false}},
                ]})
            }
        }
    }
}
