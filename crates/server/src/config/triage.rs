//! The `[triage]` and `[[webhooks]]` sections.

use chrono::TimeDelta;
use dlqx_model::{AlertKind, time::optional_duration};
use serde::Deserialize;
use url::Url;

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct TriageConfig {
    #[serde(deserialize_with = "optional_duration")]
    horizon: Option<TimeDelta>,
    #[serde(deserialize_with = "optional_duration")]
    look_every: Option<TimeDelta>,
    #[serde(deserialize_with = "optional_duration")]
    look_timeout: Option<TimeDelta>,
    pub watch: Option<bool>,
    least_spike: Option<u64>,
}

impl TriageConfig {
    pub fn horizon(&self) -> TimeDelta {
        self.horizon.unwrap_or(TimeDelta::days(7))
    }

    pub fn look_every(&self) -> TimeDelta {
        self.look_every.unwrap_or(TimeDelta::minutes(1))
    }

    pub fn look_timeout(&self) -> TimeDelta {
        let ten_rounds = self.look_every().checked_mul(10).unwrap_or(TimeDelta::MAX);
        self.look_timeout.unwrap_or(ten_rounds.max(TimeDelta::seconds(30)))
    }

    pub fn least_spike(&self) -> u64 {
        self.least_spike.unwrap_or(50)
    }

    pub(super) fn check(
        &self,
        webhooks: &[WebhookConfig],
        is_environment: impl Fn(&str) -> bool,
    ) -> Result<(), String> {
        let environments = webhooks.iter().flat_map(|webhook| webhook.environments.iter().flatten());
        if let Some(unknown) = environments.into_iter().find(|name| !is_environment(name)) {
            return Err(format!("a webhook names the environment {unknown:?}, which no cell has."));
        }
        let rules = [
            (self.horizon() >= TimeDelta::minutes(1), "`triage.horizon` must be a minute or more"),
            (
                self.look_every() > TimeDelta::zero(),
                "`triage.look_every` must be above zero. To stop looking, set `watch = false`",
            ),
            (self.look_timeout() > TimeDelta::zero(), "`triage.look_timeout` must be above zero"),
            (
                webhooks.iter().all(|webhook| matches!(webhook.url.scheme(), "http" | "https")),
                "a webhook's `url` must start with https:// or http://",
            ),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(format!("{rule}.")))
    }
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebhookConfig {
    pub url: Url,
    #[serde(default)]
    pub format: WebhookFormat,
    /// Left out, either means all of them.
    pub on: Option<Vec<AlertKind>>,
    pub environments: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WebhookFormat {
    #[default]
    Json,
    Slack,
}
