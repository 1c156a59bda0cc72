//! RabbitMQ over AMQP 0-9-1: the connection that reading and publishing share, and the wording of its errors.

mod arrivals;
mod config;
mod discovery;
mod management;
mod publisher;
mod queue;
mod routing_keys;
mod stream;
mod topology;
mod values;

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use dlqx_model::{Error, ErrorKind, Result};
use lapin::{
    Channel, Connection, ConnectionProperties, DefaultConnectionBuilder,
    options::QueueDeclareOptions,
    tcp::{OwnedIdentity, OwnedTLSConfig},
    types::{FieldTable, ShortString},
    uri::AMQPUri,
};
use tokio::sync::{Mutex, Semaphore};
use url::Url;

use crate::{shared::Shared, tls::TlsConfig, urls::public};
pub use config::CONNECTOR;

/// How long the broker may stay silent.
const PATIENCE: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The client ignores any other.
const URL_PARAMETERS: [&str; 5] = ["auth_mechanism", "channel_max", "connection_timeout", "frame_max", "heartbeat"];
const NOT_FOUND: u16 = 404;
const ACCESS_REFUSED: u16 = 403;
const RESOURCE_LOCKED: u16 = 405;
const PRECONDITION_FAILED: u16 = 406;

/// Far fewer than the channels that a connection may have.
const LOOK_UPS_AT_ONCE: usize = 32;

static LINKS: Shared<Link> = Shared::new();

struct Link {
    uri: AMQPUri,
    label: String,
    tls: TlsConfig,
    state: Mutex<LinkState>,
    look_ups: Semaphore,
}

#[derive(Default)]
struct LinkState {
    connection: Option<Connection>,
    /// When connecting last failed, and why.
    failure: Option<(Instant, Error)>,
}

/// A broker that is short of memory blocks the connections that publish, so questions go over another.
#[derive(Debug)]
enum Use {
    Asking,
    Publishing,
}

impl Link {
    fn shared(url: &Url, tls: &TlsConfig, purpose: Use) -> Result<Arc<Self>> {
        Ok(LINKS.share(format!("{url} {tls:?} {purpose:?}"), Self::new(url, tls)?))
    }

    fn unconnected(uri: AMQPUri, label: String, tls: TlsConfig) -> Self {
        Self { uri, label, tls, state: Mutex::default(), look_ups: Semaphore::new(LOOK_UPS_AT_ONCE) }
    }

    /// To the same broker, over a connection that ends with it.
    fn another(&self) -> Self {
        Self::unconnected(self.uri.clone(), self.label.clone(), self.tls.clone())
    }

    fn new(url: &Url, tls: &TlsConfig) -> Result<Self> {
        let invalid =
            |_| Error::invalid(format!("{} is not an AMQP URL such as amqp://user:password@host/vhost.", public(url)));
        let mut uri: AMQPUri = url.as_str().parse().map_err(invalid)?;
        if let Some((key, _)) = url.query_pairs().find(|(key, _)| !URL_PARAMETERS.contains(&&**key)) {
            return Err(Error::invalid(format!(
                "{} takes no parameter {key:?} here. Check its spelling.",
                public(url)
            )));
        }
        // By the letter a trailing slash names an empty virtual host, which nobody means.
        if uri.vhost.is_empty() {
            uri.vhost = "/".to_owned();
        }
        if tls.cert_file.is_some() != tls.key_file.is_some() {
            return Err(Error::invalid("`tls` needs both `cert_file` and `key_file`, or neither."));
        }
        if url.scheme() != "amqps" && (tls.ca_file.is_some() || tls.cert_file.is_some()) {
            return Err(Error::invalid("`tls` is set, so the URL must start with amqps://."));
        }
        Ok(Self::unconnected(uri, format!("RabbitMQ {}", public(url)), tls.clone()))
    }

    /// Connects, or connects again, if need be. The channel closes when it is dropped.
    async fn channel(&self) -> Result<Channel> {
        let asked_at = Instant::now();
        let mut state = self.state.lock().await;
        if let Some(connection) = &state.connection
            && let Ok(channel) = self.ask(connection.create_channel()).await
        {
            return Ok(channel);
        }
        state.connection = None;
        // Those who waited behind an attempt share its failure, or 500 queues would wait for 500 time-outs.
        if let Some((_, error)) = state.failure.as_ref().filter(|(failed_at, _)| *failed_at > asked_at) {
            return Err(error.clone());
        }
        let connection =
            self.connect().await.inspect_err(|error| state.failure = Some((Instant::now(), error.clone())))?;
        self.ask(state.connection.insert(connection).create_channel()).await
    }

    async fn connect(&self) -> Result<Connection> {
        let identity = read_pem(&self.tls.cert_file)?.zip(read_pem(&self.tls.key_file)?);
        let identity = identity.map(|(pem, key)| OwnedIdentity::PKCS8 { pem: pem.into(), key: key.into() });
        let builder = DefaultConnectionBuilder::new().map_err(|error| self.explain(&error))?.with_uri(self.uri.clone());
        let builder = builder
            .with_tls_config(OwnedTLSConfig { identity, cert_chain: read_pem(&self.tls.ca_file)? })
            .with_properties(ConnectionProperties::default().with_connection_name("DLQ Explorer".into()));
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, builder.connect()).await.map_err(|_| self.silent())?;
        connected.map_err(|error| {
            let fix = if code(&error).is_some() { "the login and the virtual host" } else { "the address and `tls`" };
            Error::unavailable(format!("{} Check {fix}.", self.explain(&error)))
        })
    }

    async fn ask<T>(&self, request: impl Future<Output = lapin::Result<T>>) -> Result<T> {
        tokio::time::timeout(PATIENCE, request).await.map_err(|_| self.silent())?.map_err(|error| self.explain(&error))
    }

    /// Its depth and its consumers, for a queue or a stream alike. Declaring passively creates nothing.
    async fn find(&self, channel: &Channel, name: &str) -> Result<lapin::Queue> {
        let options = QueueDeclareOptions { passive: true, ..Default::default() };
        self.ask(channel.queue_declare(short(name)?, options, FieldTable::default())).await
    }

    /// On a channel of its own, since the broker closes the one on which it finds nothing.
    async fn look_up(&self, name: &str) -> Result<lapin::Queue> {
        let _turn = self.look_ups.acquire().await;
        self.find(&self.channel().await?, name).await
    }

    fn silent(&self) -> Error {
        Error::unavailable(format!("{} does not answer.", self.label))
    }

    fn explain(&self, error: &lapin::Error) -> Error {
        let (kind, said) = match error.kind() {
            lapin::ErrorKind::ProtocolError(refusal) => {
                let kind = match refusal.get_id() {
                    NOT_FOUND => ErrorKind::NotFound,
                    ACCESS_REFUSED => ErrorKind::Forbidden,
                    RESOURCE_LOCKED => ErrorKind::Busy,
                    PRECONDITION_FAILED => ErrorKind::Conflict,
                    _ => ErrorKind::Unavailable,
                };
                (kind, refusal.get_message().to_string())
            }
            lapin::ErrorKind::ParsingError(_) => (
                ErrorKind::Invalid,
                "its answer cannot be read. A property or a header's name may not be UTF-8".to_owned(),
            ),
            _ => (ErrorKind::Unavailable, Error::root_cause(error)),
        };
        Error::new(kind, format!("{}: {}.", self.label, said.trim_end_matches('.'))).with_source(error.clone())
    }
}

fn code(error: &lapin::Error) -> Option<u16> {
    if let lapin::ErrorKind::ProtocolError(refusal) = error.kind() { Some(refusal.get_id()) } else { None }
}

fn short(name: &str) -> Result<ShortString> {
    ShortString::try_new(name).map_err(|_| Error::invalid(format!("{name:?} is over AMQP's limit of 255 bytes.")))
}

fn read_pem(path: &Option<PathBuf>) -> Result<Option<String>> {
    let read = |path: &PathBuf| {
        std::fs::read_to_string(path)
            .map_err(|error| Error::invalid(format!("Cannot read {}: {error}.", path.display())))
    };
    path.as_ref().map(read).transpose()
}
