//! An archive of dead tasks: a folder, a file or an S3 prefix, whose folders may be named after times.

mod config;
mod folder;
mod listing;
mod partition;
pub(crate) mod storage;
mod writing;

use std::{
    collections::HashMap,
    ops::Range,
    path::{Component, Path},
    sync::{Arc, Mutex},
};

use async_trait::async_trait;
use bytes::Bytes;
use dlqx_cell::source::{Listing, Object, Store};
use dlqx_model::{Error, Result, Time, TimeRange};

use crate::connector::{Connector, source_kind};
pub use config::ArchiveConfig;
use folder::LocalFolder;
use storage::{Storage, is_hidden};

pub(crate) const CONNECTOR: Connector =
    Connector { sources: &[source_kind::<ArchiveConfig>("archive")], ..Connector::NONE };

pub struct Archive {
    config: ArchiveConfig,
    storage: Box<dyn Storage>,
    /// Its hidden folders that have been read, each of which keeps its connection.
    hidden: Mutex<HashMap<String, Arc<Self>>>,
}

impl Archive {
    /// Checks the URL. Nothing is read yet.
    pub fn new(config: ArchiveConfig) -> Result<Arc<Self>> {
        Self::open(config, false)
    }

    /// One that collecting fills, so that its folder is missing until the first collection.
    pub fn collected(config: ArchiveConfig) -> Result<Arc<Self>> {
        Self::open(config, true)
    }

    fn open(config: ArchiveConfig, may_be_missing: bool) -> Result<Arc<Self>> {
        let storage: Box<dyn Storage> = match config.local_path() {
            Some(root) => Box::new(LocalFolder { root, label: config.url.clone(), may_be_missing }),
            None if config.url.starts_with("s3://") => bucket(&config)?,
            None => return Err(config.not_an_archive()),
        };
        Ok(Self::on(config, storage))
    }

    pub(crate) fn on(config: ArchiveConfig, storage: Box<dyn Storage>) -> Arc<Self> {
        Arc::new(Self { config, storage, hidden: Mutex::default() })
    }

    fn gone(&self, name: &str) -> Error {
        let name = if name.is_empty() { &self.config.url } else { name };
        Error::not_found(format!("{name} is no longer in the archive."))
    }
}

#[cfg(feature = "s3")]
fn bucket(config: &ArchiveConfig) -> Result<Box<dyn Storage>> {
    Ok(Box::new(crate::s3::Bucket::new(config.clone())?))
}

#[cfg(not(feature = "s3"))]
fn bucket(_: &ArchiveConfig) -> Result<Box<dyn Storage>> {
    Err(crate::registry::not_built("S3"))
}

#[async_trait]
impl Store for Archive {
    async fn list(&self, range: TimeRange) -> Result<Listing> {
        self.list_partitions(range).await
    }

    async fn find(&self, name: &str) -> Result<Object> {
        // `..` counts as hidden, so a locator cannot leave the archive.
        let is_inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
            && !name.split('/').any(is_hidden);
        if !is_inside {
            return Err(Error::forbidden(format!("{name:?} is not an object of this archive.")));
        }
        self.storage.head(name).await?.ok_or_else(|| self.gone(name))
    }

    async fn fetch(&self, object: &Object) -> Result<Bytes> {
        self.storage.get(&object.name).await?.ok_or_else(|| self.gone(&object.name))
    }

    async fn fetch_ranges(&self, object: &Object, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.storage.get_ranges(&object.name, ranges).await?.ok_or_else(|| self.gone(&object.name))
    }

    fn has_ranges(&self) -> bool {
        true
    }

    fn lasting_name(&self) -> Option<String> {
        match self.config.local_path() {
            Some(path) => Some(format!("{:?}", path.canonicalize().ok()?)),
            None => Some(format!("{} {:?}", self.config.url, self.config.endpoint)),
        }
    }

    async fn nearest_outside(&self, range: TimeRange) -> Option<Time> {
        self.nearest_partition(range).await
    }
}
