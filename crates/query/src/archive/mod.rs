//! A folder, a file or an S3 prefix of dead tasks.

mod listing;
mod partition;
mod s3;

use std::{collections::BTreeMap, ops::Range, path::PathBuf, sync::Arc};

use bytes::Bytes;
use chrono::TimeDelta;
use dlqx_model::{Error, ErrorKind, Result, time::parse_duration};
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, local::LocalFileSystem, path::Path};
use serde::Deserialize;
use tokio::sync::OnceCell;

pub(crate) use listing::Listing;

use crate::decode::Mapping;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArchiveConfig {
    /// `s3://bucket/prefix`, or the path of a folder or file.
    pub url: String,
    pub profile: Option<String>,
    pub region: Option<String>,
    pub endpoint: Option<String>,
    /// JSON Pointers for the fields that records keep under other names.
    #[serde(default)]
    pub fields: BTreeMap<String, String>,
    /// How far from its own hour a record may be filed.
    pub partition_margin: Option<String>,
}

impl ArchiveConfig {
    /// The folder or file, unless the archive is remote.
    pub fn local_path(&self) -> Option<PathBuf> {
        match url::Url::parse(&self.url) {
            Ok(url) if url.scheme() == "file" => url.to_file_path().ok(),
            _ => (!self.url.contains("://")).then(|| self.url.clone().into()),
        }
    }
}

pub struct Archive {
    config: ArchiveConfig,
    pub(crate) mapping: Arc<Mapping>,
    margin: TimeDelta,
    root: OnceCell<Root>,
}

struct Root {
    store: Arc<dyn ObjectStore>,
    path: Path,
}

/// One version of one object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Object {
    /// Relative to the archive; empty when the archive is this one file.
    pub name: Arc<str>,
    pub version: Arc<str>,
    pub size: u64,
}

impl Archive {
    /// Checks the configuration. Nothing is read yet, so one cell that is down cannot stop the others.
    pub fn new(config: ArchiveConfig) -> Result<Self> {
        if config.local_path().is_none() {
            s3::bucket_and_prefix(&config.url)?;
        }
        let margin = config.partition_margin.as_deref().map_or(Ok(TimeDelta::hours(1)), parse_duration)?;
        Ok(Self { mapping: Arc::new(Mapping::new(&config.fields)?), margin, config, root: OnceCell::new() })
    }

    /// An archive on a store of the caller's own, such as one that counts or delays requests.
    pub fn on_store(config: ArchiveConfig, store: Arc<dyn ObjectStore>) -> Result<Self> {
        Ok(Self { root: OnceCell::from(Root { store, path: Path::default() }), ..Self::new(config)? })
    }

    async fn root(&self) -> Result<&Root> {
        let connect = || async {
            let Some(path) = self.config.local_path() else { return s3::connect(&self.config).await };
            self.check_exists()?;
            let path = Path::from_filesystem_path(path).map_err(|error| self.explain(&error.into()))?;
            Ok(Root { store: Arc::new(LocalFileSystem::new()), path })
        };
        self.root.get_or_try_init(connect).await
    }

    /// A store lists a missing folder as an empty one, which would read as "nothing died".
    fn check_exists(&self) -> Result<()> {
        let Some(Err(error)) = self.config.local_path().map(std::fs::metadata) else { return Ok(()) };
        Err(Error::unavailable(format!("Cannot read {}: {error}. Check the path.", self.config.url)))
    }

    /// The current version of an object. `name` may come from a client.
    pub(crate) async fn find(&self, name: &str) -> Result<Object> {
        let root = self.root().await?;
        let meta = root.store.head(&root.path_of(name)?).await.map_err(|error| self.explain_for(name, &error))?;
        root.object(&meta).ok_or_else(|| self.gone(name))
    }

    pub(crate) async fn fetch(&self, object: &Object) -> Result<Bytes> {
        let root = self.root().await?;
        let path = root.path_of(&object.name)?;
        async { root.store.get(&path).await?.bytes().await }
            .await
            .map_err(|error| self.explain_for(&object.name, &error))
    }

    pub(crate) async fn fetch_ranges(&self, object: &Object, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let root = self.root().await?;
        let path = root.path_of(&object.name)?;
        root.store.get_ranges(&path, ranges).await.map_err(|error| self.explain_for(&object.name, &error))
    }

    pub(crate) fn display_name(&self, object: &str) -> String {
        if object.is_empty() { self.config.url.clone() } else { object.to_owned() }
    }

    fn gone(&self, name: &str) -> Error {
        Error::not_found(format!("{} is no longer in the archive.", self.display_name(name)))
    }

    fn explain_for(&self, name: &str, error: &object_store::Error) -> Error {
        if matches!(error, object_store::Error::NotFound { .. }) { self.gone(name) } else { self.explain(error) }
    }

    fn explain(&self, error: &object_store::Error) -> Error {
        let cause = match self.config.local_path() {
            Some(_) => format!("{error}."),
            None => s3::explain(error),
        };
        Error::unavailable(format!("Cannot read {}: {cause}", self.config.url))
    }
}

impl Root {
    fn path_of(&self, name: &str) -> Result<Path> {
        // Parsing refuses `..`, so a locator cannot leave the archive.
        let inside = Path::parse(format!("{}/{name}", self.path)).ok().filter(|_| !name.split('/').any(is_hidden));
        inside.ok_or_else(|| Error::new(ErrorKind::Forbidden, format!("{name:?} is not an object of this archive.")))
    }

    /// Nothing for what is not data: hidden files, markers and empty objects.
    fn object(&self, meta: &ObjectMeta) -> Option<Object> {
        let name = meta.location.as_ref().strip_prefix(self.path.as_ref())?.trim_start_matches('/');
        let version = meta.e_tag.clone().unwrap_or_else(|| meta.last_modified.to_rfc3339());
        (meta.size > 0 && !name.split('/').any(is_hidden)).then(|| Object {
            name: name.into(),
            version: version.into(),
            size: meta.size,
        })
    }
}

fn is_hidden(name: &str) -> bool {
    name.starts_with(['_', '.'])
}
