//! The configuration that is made up for a path or a URL.

use std::path::PathBuf;

use directories::ProjectDirs;
use dlqx_connectors::{AdHocSource, DestinationSpec};
use dlqx_journal::Location;
use dlqx_model::{Error, Labels, Result};
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

use super::{CellConfig, Config, DiscoverConfig, NOT_IN_NAMES, secrets::without_passwords};

pub const AD_HOC_ENVIRONMENT: &str = "local";

/// The user's data folder, in which each place has a journal and each queue an archive.
#[derive(Clone, Debug)]
pub struct OwnFolder(PathBuf);

impl OwnFolder {
    fn find() -> Result<Self> {
        let folders = ProjectDirs::from("", "", "dlq-explorer");
        let folders =
            folders.ok_or_else(|| Error::invalid("There is no home folder for the journal. Use --config."))?;
        Ok(Self(folders.data_dir().to_owned()))
    }

    pub fn journal(&self, place: &str) -> PathBuf {
        self.path("journals", place).with_extension("db")
    }

    pub fn archive(&self, place: &str) -> PathBuf {
        self.path("collected", place)
    }

    fn path(&self, folder: &str, place: &str) -> PathBuf {
        self.0.join(folder).join(format!("{:016x}", xxh3_64(place.as_bytes())))
    }
}

impl Config {
    /// The environment `local`, with a cell for what the location names, or for each dead-letter queue of a broker.
    pub fn for_source(location: &str, profile: Option<String>, destination: Option<Url>) -> Result<Self> {
        let folder = OwnFolder::find()?;
        let broker = Url::parse(location.trim()).ok().map(|url| DiscoverConfig {
            profile: profile.clone(),
            destination_url: destination.clone(),
            own_folder: Some(folder.clone()),
            ..DiscoverConfig::new(AD_HOC_ENVIRONMENT, url)
        });
        let config = match Self::for_broker(broker, &folder).transpose() {
            Some(config) => config,
            None => Self::for_named(location, profile.as_deref(), destination.as_ref(), &folder),
        };
        let config = config.map_err(|error| Error::new(error.kind, without_passwords(&error.message)))?;
        Ok(Self { is_ad_hoc: true, ..config })
    }

    /// Nothing unless the URL is that of a whole broker.
    fn for_broker(broker: Option<DiscoverConfig>, folder: &OwnFolder) -> Result<Option<Self>> {
        let Some(broker) = broker else { return Ok(None) };
        Ok(broker.broker().open()?.map(|finder| Self {
            journal: Location::Sqlite(folder.journal(&finder.place())),
            discover: vec![broker],
            labels: Labels::of_broker(),
            ..Self::default()
        }))
    }

    /// Several queues share the journal of the first.
    fn for_named(location: &str, profile: Option<&str>, destination: Option<&Url>, folder: &OwnFolder) -> Result<Self> {
        let sources = AdHocSource::all_at(location, profile, |place| folder.archive(place))?;
        let journal = folder.journal(&sources[0].place);
        let labels = if sources[0].is_in_broker { Labels::of_broker() } else { Labels::default() };
        let mut cells = Vec::new();
        for AdHocSource { name, place, source, way_back, .. } in sources {
            cells.push(CellConfig {
                environment: AD_HOC_ENVIRONMENT.to_owned(),
                name: name.replace(NOT_IN_NAMES, "-"),
                source,
                destination: destination.map(|url| DestinationSpec::from_url(url, profile)).transpose()?.or(way_back),
                routes: Vec::new(),
                error_channel: None,
                allow_edit: false,
                replay_through: None,
                has_made_up_name: true,
                other_journal: Some(folder.journal(&place)).filter(|own| *own != journal),
            });
        }
        let config = Self { journal: Location::Sqlite(journal), cells, labels, ..Self::default() };
        config.check_names().map_err(Error::invalid)?;
        Ok(config)
    }
}
