//! The configuration that is made up for a single source, given as a path or a URL.

use directories::ProjectDirs;
use dlqx_connectors::{AdHocSource, DestinationSpec};
use dlqx_journal::Location;
use dlqx_model::{Error, Result};
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

use super::{CellConfig, Config, NOT_IN_NAMES, secrets::without_passwords};

impl Config {
    /// One cell in the environment `local`. Each source has a journal of its own in the user's data folder.
    pub fn for_source(location: &str, profile: Option<String>, destination: Option<Url>) -> Result<Self> {
        let folders = ProjectDirs::from("", "", "dlq-explorer");
        let folders =
            folders.ok_or_else(|| Error::invalid("There is no home folder for the journal. Use --config."))?;
        let own_path = |folder: &str, place: &str| {
            folders.data_dir().join(folder).join(format!("{:016x}", xxh3_64(place.as_bytes())))
        };

        let found = AdHocSource::at(location, profile.as_deref(), |place| own_path("collected", place));
        let AdHocSource { name, place, source, way_back } =
            found.map_err(|error| Error::new(error.kind, without_passwords(&error.message)))?;
        let destination = match destination {
            Some(url) => Some(DestinationSpec::from_url(&url, profile.as_deref())?),
            None => way_back,
        };
        let cell = CellConfig {
            environment: "local".to_owned(),
            name: name.replace(NOT_IN_NAMES, "-"),
            source,
            destination,
            routes: Vec::new(),
            error_channel: None,
            allow_edit: false,
            replay_through: None,
            has_made_up_name: true,
        };
        Ok(Self {
            journal: Location::Sqlite(own_path("journals", &place).with_extension("db")),
            cells: vec![cell],
            is_ad_hoc: true,
            ..Self::default()
        })
    }
}
