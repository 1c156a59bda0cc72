//! The requests that an archive makes of the place where its objects lie.

use std::{ops::Range, path::PathBuf};

use async_trait::async_trait;
use bytes::Bytes;
use dlqx_cell::source::{Object, Unlisted};
use dlqx_model::Result;

use super::partition::Partition;

/// Names are relative to the archive. Reading an object that is not there gives `None`.
#[async_trait]
pub trait Storage: Send + Sync {
    /// With `at_any_depth`, the whole tree is listed, in one request where that can be done.
    async fn children(&self, folder: &Folder, at_any_depth: bool) -> Result<Children>;

    async fn head(&self, name: &str) -> Result<Option<Object>>;

    async fn get(&self, name: &str) -> Result<Option<Bytes>>;

    async fn get_ranges(&self, name: &str, ranges: &[Range<u64>]) -> Result<Option<Vec<Bytes>>>;

    /// Durably, and in one step.
    async fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()>;
}

#[derive(Clone, Default)]
pub struct Folder {
    pub name: String,
    pub partition: Partition,
    /// On this machine, the real paths of the folders that led here, and its own.
    pub way_here: Vec<PathBuf>,
}

impl Folder {
    pub fn enter(&self, child: &str) -> Self {
        let name = if self.name.is_empty() { child.to_owned() } else { format!("{}/{child}", self.name) };
        Self { name, partition: self.partition.enter(child), way_here: Vec::new() }
    }
}

#[derive(Default)]
pub struct Children {
    pub objects: Vec<Object>,
    pub links: Vec<Link>,
    pub folders: Vec<Folder>,
    pub unlisted: Vec<Unlisted>,
}

/// An object that was reached through a symbolic link.
pub struct Link {
    pub object: Object,
    pub real_path: PathBuf,
}

pub fn is_hidden(name: &str) -> bool {
    name.starts_with(['_', '.'])
}
