//! A `[[discover]]` section, and the cells that it makes of what it finds.

use chrono::TimeDelta;
use dlqx_connectors::{
    BrokerConfig, DestinationSpec, Discover, ErrorsConfig, Found, SourceSpec, one_or_more_errors, place_of,
};
use dlqx_model::{Error, Result, time::optional_duration};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, de::DeserializeOwned};
use toml::Table;
use url::Url;

use super::{CellConfig, NOT_IN_NAMES, ad_hoc::OwnFolder, secrets::without_passwords};

const USUAL_PAUSE: TimeDelta = TimeDelta::minutes(1);
const NOT_IN_FOLDERS: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DiscoverConfig {
    pub environment: String,
    pub url: Url,
    pub tls: Option<Table>,
    pub profile: Option<String>,
    pub role_arn: Option<String>,
    /// A folder or `s3://bucket/prefix`, in which each queue gets an archive.
    #[serde(default = "usual_archives")]
    pub archives: String,
    #[serde(default, deserialize_with = "one_or_more_errors")]
    pub errors: Vec<ErrorsConfig>,
    #[serde(default, deserialize_with = "optional_duration")]
    pub every: Option<TimeDelta>,
    /// More keys for each source.
    #[serde(default)]
    pub source: Table,
    /// More keys for each destination.
    #[serde(default)]
    pub destination: Table,
    #[serde(default)]
    pub allow_edit: bool,
    pub replay_through: Option<Url>,
    /// Takes the place of each queue's way back.
    #[serde(skip)]
    pub destination_url: Option<Url>,
    /// Set for a broker that was opened by its URL. Its queues then have the archives that their own URLs have.
    #[serde(skip)]
    pub own_folder: Option<OwnFolder>,
}

/// A section that has been opened.
pub struct Discovery {
    pub config: DiscoverConfig,
    pub finder: Box<dyn Discover>,
}

fn usual_archives() -> String {
    "collected".to_owned()
}

impl DiscoverConfig {
    pub fn new(environment: &str, url: Url) -> Self {
        Self {
            environment: environment.to_owned(),
            url,
            tls: None,
            profile: None,
            role_arn: None,
            archives: usual_archives(),
            errors: Vec::new(),
            every: None,
            source: Table::new(),
            destination: Table::new(),
            allow_edit: false,
            replay_through: None,
            destination_url: None,
            own_folder: None,
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let rules = [
            (!self.environment.is_empty(), "[[discover]] needs an environment."),
            (self.pause() > TimeDelta::zero(), "`every` must be above zero."),
            (
                !self.source.contains_key("move_every"),
                "a move always names its queues, so [[discover]] takes no `move_every`. Give such a queue a [[cells]] section.",
            ),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(rule.to_owned()))
    }

    pub fn pause(&self) -> TimeDelta {
        self.every.unwrap_or(USUAL_PAUSE)
    }

    pub(super) fn broker(&self) -> BrokerConfig {
        let Self { url, tls, profile, role_arn, .. } = self.clone();
        BrokerConfig { url, tls, profile, role_arn }
    }

    /// Makes no request yet.
    pub fn open(self) -> Result<Discovery> {
        let not_a_broker = || {
            Error::invalid(
                "Queues are discovered in a whole broker: amqp://host/vhost, sqs://REGION, kafka://host:9092, redis://host or postgres://host/database.",
            )
        };
        for errors in &self.errors {
            errors.open()?;
        }
        let finder = self.broker().open().map_err(|error| Error::new(error.kind, without_passwords(&error.message)))?;
        Ok(Discovery { finder: finder.ok_or_else(not_a_broker)?, config: self })
    }

    pub fn cell_name(found: &Found) -> String {
        found.name.replace(NOT_IN_NAMES, "-")
    }

    pub fn cell(&self, found: &Found) -> Result<CellConfig> {
        let mut source: SourceSpec = read(self.source_keys(found))?;
        source.errors.extend(self.errors.iter().cloned());
        let destination = match (&self.destination_url, found.way_back.clone()) {
            (Some(url), _) => Some(DestinationSpec::from_url(url, self.profile.as_deref())?),
            (None, Some(keys)) => Some(read(keys.into_iter().chain(self.destination.clone()).collect())?),
            (None, None) => None,
        };
        Ok(CellConfig {
            environment: self.environment.clone(),
            name: Self::cell_name(found),
            source,
            destination,
            routes: Vec::new(),
            error_channel: None,
            allow_edit: self.allow_edit,
            replay_through: self.replay_through.clone(),
            has_made_up_name: true,
            other_journal: self.own_folder.as_ref().map(|folder| folder.journal(&place_of(&found.url))),
        })
    }

    pub(super) fn source_keys(&self, found: &Found) -> Table {
        let mut keys = found.source.clone();
        keys.extend(self.source.clone());
        if found.needs_archive {
            keys.insert("archive".to_owned(), self.archive_of(found).into());
        }
        keys
    }

    fn archive_of(&self, found: &Found) -> String {
        if let Some(folder) = &self.own_folder {
            return folder.archive(&place_of(&found.url)).display().to_string();
        }
        // Whoever may declare a queue chooses its name, which must not lead out of the folder.
        let name = utf8_percent_encode(&found.name, NOT_IN_FOLDERS).to_string();
        let name = name.strip_prefix('.').map_or(name.clone(), |rest| format!("%2E{rest}"));
        format!("{}/{name}", self.archives.trim_end_matches('/'))
    }
}

fn read<T: DeserializeOwned>(keys: Table) -> Result<T> {
    keys.try_into().map_err(|error| Error::invalid(without_passwords(error.message())))
}
