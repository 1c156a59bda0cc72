//! Finding a broker's dead-letter queues. What is found is configuration, as a user could have written it.

use std::collections::HashSet;

use async_trait::async_trait;
use dlqx_model::{Result, Time};
use toml::Table;
use url::Url;

use crate::registry::{self, CONNECTORS};

/// A whole broker, and how to sign in to it.
#[derive(Clone, Debug)]
pub struct BrokerConfig {
    pub url: Url,
    pub tls: Option<Table>,
    pub profile: Option<String>,
    pub role_arn: Option<String>,
}

/// Discovering takes no message from any queue.
#[async_trait]
pub trait Discover: Send + Sync {
    /// Its kind and address, without credentials.
    fn label(&self) -> String;

    /// Names the broker whatever the login or the spelling. Users' journals are filed under a hash of it.
    fn place(&self) -> String;

    async fn discover(&self) -> Result<Discovered>;
}

#[derive(Default)]
pub struct Discovered {
    pub found: Vec<Found>,
    /// The names of all of the broker's queues or topics, dead or not.
    pub existing: HashSet<String>,
    /// What the login may not see, and what was passed over in doubt.
    pub unseen: Vec<String>,
}

/// One dead-letter queue, stream or topic.
#[derive(Clone, Debug)]
pub struct Found {
    pub name: String,
    /// The queues or topics whose tasks die into it.
    pub origins: Vec<String>,
    /// The time of its first message, if the broker tells that.
    pub oldest: Option<Time>,
    /// The URL that opens it alone.
    pub url: Url,
    /// Its keys as a source. A queue's lack `archive`.
    pub source: Table,
    pub needs_archive: bool,
    /// The keys of the destination that sends each task back to where it died.
    pub way_back: Option<Table>,
}

impl BrokerConfig {
    /// Nothing if the URL is not that of a whole broker.
    pub fn open(&self) -> Result<Option<Box<dyn Discover>>> {
        registry::check_url_is_built(&self.url)?;
        CONNECTORS.iter().find_map(|connector| (connector.discovery)(self).transpose()).transpose()
    }
}
