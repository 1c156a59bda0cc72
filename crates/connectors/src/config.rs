//! How a destination is written in the configuration.

use std::{collections::BTreeMap, sync::Arc};

use dlqx_model::{BodyKind, Channel, Error, Lane, Purpose, Result};
use serde::Deserialize;
use url::Url;

use crate::{Destination, http::Http, sqs::Sqs};

/// Unknown keys are left to `kind`, which refuses them.
#[derive(Clone, Debug, Deserialize)]
pub struct DestinationConfig {
    #[serde(default)]
    pub body: BodyKind,
    #[serde(default)]
    channel: Channel,
    #[serde(default)]
    purpose: Purpose,
    #[serde(default)]
    lossy: bool,
    /// A replay waits while more messages than this do.
    pub max_backlog: Option<u64>,
    #[serde(flatten)]
    kind: Kind,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
enum Kind {
    Http(HttpConfig),
    Sqs(SqsConfig),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HttpConfig {
    pub url: Url,
    /// Sent with every request, such as `Authorization`.
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    pub timeout: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SqsConfig {
    pub queue_url: Url,
    pub profile: Option<String>,
    pub region: Option<String>,
    pub endpoint: Option<String>,
}

impl DestinationConfig {
    /// A URL whose path is an account number and a name is an SQS queue; any other takes HTTP POSTs.
    pub fn from_url(url: Url, profile: Option<String>) -> Self {
        let is_account = |part: &str| part.len() == 12 && part.bytes().all(|byte| byte.is_ascii_digit());
        let kind = match url.path().split('/').collect::<Vec<_>>()[..] {
            ["", account, _] if is_account(account) => {
                Kind::Sqs(SqsConfig { queue_url: url, profile, region: None, endpoint: None })
            }
            _ => Kind::Http(HttpConfig { url, headers: BTreeMap::new(), timeout: None }),
        };
        let Lane { channel, purpose, lossy } = Lane::default();
        Self { body: BodyKind::Payload, channel, purpose, lossy, max_backlog: None, kind }
    }

    /// Makes no request yet.
    pub fn open(&self) -> Result<Arc<dyn Destination>> {
        if !matches!(self.address().1.scheme(), "http" | "https") {
            return Err(Error::invalid("A destination's URL must start with http:// or https://."));
        }
        Ok(match &self.kind {
            Kind::Http(_) if self.max_backlog.is_some() => {
                return Err(Error::invalid("An HTTP destination tells no backlog. Remove `max_backlog`."));
            }
            Kind::Http(config) => Arc::new(Http::new(config)?),
            Kind::Sqs(config) => Arc::new(Sqs::new(config.clone())),
        })
    }

    /// Safe to show and to journal: it leaves out the login and the query, which may hold a token.
    pub fn label(&self) -> String {
        let (kind, url) = self.address();
        format!("{kind} {}{}", url.origin().ascii_serialization(), url.path())
    }

    pub fn lane(&self) -> Lane {
        Lane { channel: self.channel, purpose: self.purpose, lossy: self.lossy }
    }

    fn address(&self) -> (&'static str, &Url) {
        match &self.kind {
            Kind::Http(config) => ("HTTP", &config.url),
            Kind::Sqs(config) => ("SQS", &config.queue_url),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_tells_its_kind_and_its_label_keeps_no_secret() {
        let label = |url: &str| DestinationConfig::from_url(url.parse().unwrap(), None).label();
        let queue = "https://sqs.eu-west-1.amazonaws.com/123456789012/jobs.fifo";
        assert_eq!(label(queue), format!("SQS {queue}"));
        assert_eq!(label("http://me:secret@127.0.0.1:8081/tasks?token=secret"), "HTTP http://127.0.0.1:8081/tasks");
    }
}
