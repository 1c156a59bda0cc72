//! The configuration that is made up for a single source, given as a path or a URL.

use directories::ProjectDirs;
use dlqx_connectors::DestinationConfig;
use dlqx_journal::Location;
use dlqx_model::{Error, Result};
use dlqx_query::{Archive, ArchiveConfig};
use url::Url;
use xxhash_rust::xxh3::xxh3_64;

use super::{CellConfig, Config, NOT_IN_NAMES, SourceConfig, secrets::without_passwords};

impl Config {
    /// One cell in the environment `local`. Each source has a journal of its own in the user's data folder.
    pub fn for_source(location: &str, profile: Option<String>, destination: Option<Url>) -> Result<Self> {
        let folders = ProjectDirs::from("", "", "dlq-explorer");
        let folders =
            folders.ok_or_else(|| Error::invalid("There is no home folder for the journal. Use --config."))?;
        let own_path = |folder: &str, place: &str| {
            folders.data_dir().join(folder).join(format!("{:016x}", xxh3_64(place.as_bytes())))
        };

        let url = Url::parse(location.trim()).ok();
        let mut place = url.as_ref().map(place_of).unwrap_or_default();
        let broker =
            url.as_ref().map(|url| SourceConfig::from_url(url, profile.clone(), &own_path("collected", &place)));
        let (source, name) = match broker.transpose()?.flatten() {
            Some(found) => found,
            None => {
                let (url, profile) = (location.trim_end_matches('/').to_owned(), profile.clone());
                let mut archive = ArchiveConfig { url, profile, ..ArchiveConfig::default() };
                if let Some(path) = archive.local_path() {
                    let cannot_read = |error| {
                        Error::invalid(without_passwords(&format!("Cannot read {location}: {error}. Check the path.")))
                    };
                    archive.url = path.canonicalize().map_err(cannot_read)?.display().to_string();
                }
                // Here, where the error for a broker's URL that is mistyped can be rid of its password.
                Archive::new(archive.clone()).map_err(|error| Error::invalid(without_passwords(&error.message)))?;
                place.clone_from(&archive.url);
                (SourceConfig::Archive(archive), place.rsplit(['/', '\\']).next().unwrap_or_default().to_owned())
            }
        };
        let destination = destination.map(|url| DestinationConfig::from_url(url, profile));
        let cell = CellConfig {
            environment: "local".to_owned(),
            name: name.replace(NOT_IN_NAMES, "-"),
            source,
            destination: destination.or_else(|| DestinationConfig::back_to_origin(url?)),
            routes: Vec::new(),
            error_channel: None,
            allow_edit: false,
            replay_through: None,
        };
        Ok(Self {
            journal: Location::Sqlite(own_path("journals", &place).with_extension("db")),
            cells: vec![cell],
            is_ad_hoc: true,
            ..Self::default()
        })
    }
}

/// Names a broker's queue or stream whatever the login or the spelling, so that it has one journal and one archive.
fn place_of(url: &Url) -> String {
    let name = url.query_pairs().find(|(key, _)| key == "queue" || key == "stream").map(|(_, name)| name);
    let host = url.host_str().unwrap_or_default().to_lowercase();
    let host = if matches!(&*host, "127.0.0.1" | "[::1]") { "localhost" } else { &host };
    let port = url.port().filter(|port| !matches!(port, 5671 | 5672 | 9092)).unwrap_or_default();
    let path = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy();
    format!("{host} {port} {} {}", path.trim_matches('/'), name.unwrap_or_default())
}
