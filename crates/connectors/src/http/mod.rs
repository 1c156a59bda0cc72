//! POSTs one task a request.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use async_trait::async_trait;
use dlqx_cell::destination::{Delivery, Destination, Health, Limits, Message};
use dlqx_model::{Broker, Error, Header, Result, SendFailure, format::shortened, time::parse_duration};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::{
    Client, Response,
    header::{HeaderMap, HeaderValue},
    redirect::Policy,
};
use serde::Deserialize;
use tokio::net::TcpStream;
use url::Url;

use crate::{
    connector::{Connector, DestinationConfig, destination_kind},
    urls,
};

pub const CONNECTOR: Connector = Connector {
    destinations: &[destination_kind::<HttpConfig>("http")],
    destination_from_url: |url, _| {
        Some(Box::new(HttpConfig { url: url.clone(), headers: BTreeMap::new(), timeout: None }))
    },
    ..Connector::NONE
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Line breaks and non-ASCII text cannot travel in a header, and spaces at its ends are dropped.
const HEADER_ESCAPES: &AsciiSet = &CONTROLS.add(b'%').add(b' ');

const PROPERTIES: [(&str, &str); 2] = [("content_type", "content-type"), ("content_encoding", "content-encoding")];

/// Parts of the names of parameters and headers that hold a credential, which may be changed while a replay is paused.
const CREDENTIALS: [&str; 9] =
    ["token", "secret", "password", "signature", "authorization", "cookie", "credential", "apikey", "accesskey"];

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct HttpConfig {
    url: Url,
    /// Sent with every request, such as `Authorization`.
    #[serde(default)]
    headers: BTreeMap<String, String>,
    timeout: Option<String>,
}

impl HttpConfig {
    /// The parameters and the headers, which may choose a queue or a tenant.
    fn unlabelled_address(&self) -> String {
        let is_credential = |name: &str| {
            let name = name.to_lowercase().replace(['-', '_'], "");
            name == "sig" || CREDENTIALS.iter().any(|part| name.contains(part))
        };
        let mut parts: Vec<_> = self.url.query_pairs().into_owned().chain(self.headers.clone()).collect();
        parts.retain(|(name, _)| !is_credential(name));
        // Without a password, the user is itself the token.
        parts.extend(self.url.password().map(|_| ("user".to_owned(), self.url.username().to_owned())));
        parts.sort();
        url::form_urlencoded::Serializer::new(String::new()).extend_pairs(parts).finish()
    }
}

impl DestinationConfig for HttpConfig {
    fn open(&self) -> Result<Arc<dyn Destination>> {
        urls::check_destination_is_web(&self.url)?;
        Ok(Arc::new(Http::new(self)?))
    }
}

struct Http {
    client: Client,
    url: Url,
    unlabelled_address: String,
}

impl Http {
    fn new(config: &HttpConfig) -> Result<Self> {
        let mut headers = HeaderMap::new();
        for (name, value) in &config.headers {
            let (Ok(name), Ok(value)) = (name.parse::<reqwest::header::HeaderName>(), value.parse()) else {
                return Err(Error::invalid(format!("The header {name:?} has a name or value that HTTP cannot carry.")));
            };
            headers.insert(name, value);
        }
        headers.entry("content-type").or_insert(HeaderValue::from_static("application/json"));
        let timeout = config.timeout.as_deref().map(parse_duration).transpose()?;
        let client = Client::builder()
            .default_headers(headers)
            // A redirect would turn the POST into a GET, whose 200 would look like a confirmation.
            .redirect(Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(timeout.and_then(|length| length.to_std().ok()).unwrap_or(DEFAULT_TIMEOUT))
            .build()
            .map_err(|error| Error::unavailable(format!("Cannot set up HTTP: {}.", Error::root_cause(&error))))?;
        Ok(Self { client, url: config.url.clone(), unlabelled_address: config.unlabelled_address() })
    }

    async fn post(&self, message: &Message) -> Delivery {
        let mut request = self.client.post(self.url.clone());
        for (name, value) in message.attributes.iter() {
            request = request.header(self.header_name(name), utf8_percent_encode(value, HEADER_ESCAPES).to_string());
        }
        for (property, header) in PROPERTIES {
            if let Some(value) = message.property(property).and_then(|value| HeaderValue::from_str(value).ok()) {
                request = request.header(header, value);
            }
        }
        match request.body(message.body.clone()).send().await {
            Ok(response) => judge(response).await,
            Err(error) if error.is_connect() => Delivery::TryAgain(failure("Cannot connect", error)),
            Err(error) => Delivery::InDoubt(failure("No answer", error)),
        }
    }
}

fn failure(headline: &str, error: reqwest::Error) -> SendFailure {
    SendFailure::new(headline).because(Error::root_cause(&error.without_url()))
}

async fn judge(mut response: Response) -> Delivery {
    let status = response.status();
    let retry_after = response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.parse().ok());
    let start_of_body = response.chunk().await.ok().flatten().unwrap_or_default();
    let said = shortened(String::from_utf8_lossy(&start_of_body).trim(), 200);
    let cause = SendFailure { quote: (!said.is_empty()).then_some(said), ..SendFailure::new(format!("HTTP {status}")) };
    match status.as_u16() {
        200..300 => Delivery::Confirmed,
        // A gateway gives these when it lost the worker's answer, which may have been yes.
        502 | 504 | 520..=527 => Delivery::InDoubt(cause),
        500 => Delivery::Errored(cause, Duration::from_secs(retry_after.unwrap_or(0))),
        408 | 425 | 429 | 503 => match retry_after {
            Some(seconds) => Delivery::Throttled(cause, Duration::from_secs(seconds)),
            None => Delivery::TryAgain(cause),
        },
        _ => Delivery::Refused(cause),
    }
}

#[async_trait]
impl Destination for Http {
    fn label(&self) -> String {
        format!("HTTP {}", urls::public(&self.url))
    }

    fn unlabelled_address(&self) -> String {
        self.unlabelled_address.clone()
    }

    fn usual_limits(&self) -> Limits {
        Limits { batch_messages: 1, ..Limits::NONE }
    }

    /// A message's own headers must not be able to set `Authorization` or `Host`.
    fn carries(&self, _: &Header) -> bool {
        false
    }

    fn carries_property(&self, _: Broker, name: &str) -> bool {
        PROPERTIES.iter().any(|(property, _)| *property == name)
    }

    fn header_name(&self, attribute: &str) -> String {
        let prefix = if attribute == "idempotency_key" { "" } else { "dlqx-" };
        format!("{prefix}{}", attribute.replace('_', "-"))
    }

    /// Only connects: a worker might take any request for a task.
    async fn probe(&self) -> Result<Health> {
        let port = self.url.port_or_known_default().unwrap_or_default();
        let connecting = TcpStream::connect(format!("{}:{port}", self.url.host_str().unwrap_or_default()));
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, connecting).await.unwrap_or_else(|late| Err(late.into()));
        connected.map_err(|error| Error::unavailable(format!("Cannot connect: {error}")).with_source(error))?;
        Ok(self.usual_limits().into())
    }

    async fn send(&self, batch: &[&Message]) -> Vec<Delivery> {
        let mut deliveries = Vec::new();
        for message in batch {
            deliveries.push(self.post(message).await);
        }
        deliveries
    }
}
