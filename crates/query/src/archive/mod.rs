//! A folder, a file, an S3 prefix or a stream of dead tasks.

mod bucket;
mod folder;
mod listing;
mod partition;
mod s3;
mod stream;
mod writing;

use std::{
    collections::BTreeMap,
    io,
    ops::Range,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use bytes::Bytes;
use chrono::TimeDelta;
use dlqx_connectors::Stream;
use dlqx_model::{
    Error, PartitionState, Result, Time,
    time::{optional_duration, parse_duration},
};
use object_store::{ObjectStore, ObjectStoreExt, path::Path as Key};
use serde::Deserialize;
use tokio::sync::OnceCell;

use bucket::Bucket;
pub(crate) use listing::Listing;
use listing::{Children, Folder};
pub(crate) use partition::Partition;
pub(crate) use stream::BLOCK;
use stream::Blocks;
pub use stream::Start;

use crate::{Table, decode::Mapping};

const FOLDER_LAG: TimeDelta = TimeDelta::seconds(5);
/// The longest that Firehose buffers.
const BUCKET_LAG: TimeDelta = TimeDelta::minutes(15);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ArchiveConfig {
    /// `s3://bucket/prefix`, or the path of a folder or file.
    pub url: String,
    pub profile: Option<String>,
    pub region: Option<String>,
    /// Assumed with the credentials that are found.
    pub role_arn: Option<String>,
    pub endpoint: Option<String>,
    /// A JSON Pointer, or `header:NAME`, for each field that records keep under another name.
    #[serde(default)]
    pub fields: BTreeMap<String, String>,
    /// How far from its own hour a record may be filed.
    pub partition_margin: Option<String>,
    /// How long a death may take to show in the archive.
    #[serde(default, deserialize_with = "optional_duration")]
    pub delivery_lag: Option<TimeDelta>,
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
    pub(crate) margin: TimeDelta,
    /// A SQL engine that counts and finds the tasks in our place.
    pub(crate) table: Option<Table>,
    store: OnceCell<Store>,
    /// A queue fills it, so it is missing until the first collection.
    is_collected: bool,
}

enum Store {
    Folder(PathBuf),
    Bucket(Bucket),
    Stream(Blocks),
}

/// What the offset in a locator means.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Offsets {
    InText,
    /// Unlike a place in the text, this stays when retention takes the start of a block.
    InStream,
    /// A hash of the task's id and time, since SQL does not tell where a line lies.
    ById,
}

/// One version of one object.
#[derive(Clone, Debug)]
pub(crate) struct Object {
    /// Relative to the archive; empty when the archive is this one file.
    pub name: Arc<str>,
    pub version: Arc<str>,
    pub size: u64,
    pub modified: Time,
}

impl Archive {
    /// Checks the configuration. Nothing is read yet, so one cell that is down cannot stop the others.
    pub fn new(config: ArchiveConfig) -> Result<Self> {
        let store = OnceCell::new_with(config.local_path().map(Store::Folder));
        if !store.initialized() {
            s3::bucket_and_prefix(&config.url)?;
        }
        let margin = config.partition_margin.as_deref().map_or(Ok(TimeDelta::hours(1)), parse_duration)?;
        Ok(Self {
            mapping: Arc::new(Mapping::new(&config.fields)?),
            margin,
            table: None,
            config,
            store,
            is_collected: false,
        })
    }

    /// One that collecting fills.
    pub fn of_queue(config: ArchiveConfig) -> Result<Self> {
        let delivery_lag = config.delivery_lag.or(Some(FOLDER_LAG));
        Ok(Self { is_collected: true, ..Self::new(ArchiveConfig { delivery_lag, ..config })? })
    }

    /// One whose objects are read only for a task's detail and its replay.
    pub fn of_table(config: ArchiveConfig, table: Table) -> Result<Self> {
        let archive = Self { table: Some(table), ..Self::new(config)? };
        if archive.mapping.reads_headers() {
            return Err(Error::invalid("A SQL source cannot map a field to a header. Use a JSON Pointer."));
        }
        Ok(archive)
    }

    /// The statement that creates its table.
    pub fn ddl(&self) -> Option<String> {
        let url = self.config.local_path().and_then(|path| std::path::absolute(path).ok());
        let url = url.map_or(self.config.url.clone(), |path| format!("file://{}", path.display()));
        Some(self.table.as_ref()?.ddl(url.trim_end_matches('/')))
    }

    /// Whether every look at it costs money.
    pub fn is_metered(&self) -> bool {
        self.table.as_ref().is_some_and(Table::is_metered)
    }

    /// The configuration's `url` plays no part.
    pub fn of_stream(stream: Arc<dyn Stream>, start: Start, config: ArchiveConfig) -> Result<Self> {
        let mut archive = Self::of_queue(ArchiveConfig { url: String::new(), ..config })?;
        archive.config.url = stream.label();
        Ok(Self { store: Store::Stream(Blocks::new(stream, start)).into(), is_collected: false, ..archive })
    }

    /// The path, the URL, or the stream's kind and address.
    pub fn label(&self) -> &str {
        &self.config.url
    }

    pub(crate) fn offsets(&self) -> Offsets {
        match self.store.get() {
            Some(Store::Stream(_)) => Offsets::InStream,
            _ if self.table.is_some() => Offsets::ById,
            _ => Offsets::InText,
        }
    }

    pub fn is_on_this_machine(&self) -> bool {
        matches!(self.store.get(), Some(Store::Folder(_)))
    }

    /// None unless it is a stream.
    pub async fn partitions(&self) -> Result<Vec<PartitionState>> {
        if let Some(Store::Stream(blocks)) = self.store.get() { blocks.states().await } else { Ok(Vec::new()) }
    }

    /// An archive on a store of the caller's own, such as one that counts or delays requests.
    pub fn on_store(config: ArchiveConfig, store: Arc<dyn ObjectStore>) -> Result<Self> {
        let bucket = Bucket { store, prefix: Default::default() };
        Ok(Self { store: Store::Bucket(bucket).into(), ..Self::new(config)? })
    }

    /// As configured. Otherwise the usual one, or what was `seen` if that is longer.
    pub(crate) fn delivery_lag(&self, seen: TimeDelta) -> TimeDelta {
        let usual = if self.config.local_path().is_some() { FOLDER_LAG } else { BUCKET_LAG };
        self.config.delivery_lag.unwrap_or(usual.max(seen))
    }

    async fn store(&self) -> Result<&Store> {
        self.store.get_or_try_init(|| async { s3::connect(&self.config).await.map(Store::Bucket) }).await
    }

    /// With `at_any_depth`, a store that can list a whole tree in one request does.
    async fn children(&self, folder: &Folder, at_any_depth: bool) -> Result<Children> {
        match self.store().await? {
            Store::Bucket(bucket) => {
                bucket.children(folder, at_any_depth).await.map_err(|error| self.s3_failure(&error))
            }
            Store::Stream(_) => Ok(Children::default()),
            Store::Folder(root) if self.is_collected && root.try_exists().is_ok_and(|exists| !exists) => {
                Ok(Children::default())
            }
            Store::Folder(root) => {
                let (root, folder) = (root.clone(), folder.clone());
                blocking(move || folder::children(&root, &folder)).await.map_err(|error| self.disk_failure(&error))
            }
        }
    }

    /// The current version of an object. `name` may come from a client.
    pub(crate) async fn find(&self, name: &str) -> Result<Object> {
        if let Store::Stream(blocks) = self.store().await? {
            return blocks.find(name).await?.ok_or_else(|| self.gone(name));
        }
        // `..` counts as hidden, so a locator cannot leave the archive.
        let is_inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
            && !name.split('/').any(is_hidden);
        if !is_inside {
            return Err(Error::forbidden(format!("{name:?} is not an object of this archive.")));
        }
        let own_name = name.to_owned();
        let on_disk = move |path: &Path| Ok(folder::object(&own_name, &path.metadata()?));
        let in_bucket = |bucket: Bucket, key| async move { Ok(bucket.object(&bucket.store.head(&key).await?)) };
        self.read(name, on_disk, in_bucket).await?.ok_or_else(|| self.gone(name))
    }

    pub(crate) async fn fetch(&self, object: &Object) -> Result<Bytes> {
        if let Store::Stream(blocks) = self.store().await? {
            return blocks.fetch(object).await;
        }
        let in_bucket = |bucket: Bucket, key| async move { bucket.store.get(&key).await?.bytes().await };
        self.read(&object.name, |path| std::fs::read(path).map(Bytes::from), in_bucket).await
    }

    pub(crate) async fn fetch_ranges(&self, object: &Object, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let owned = ranges.to_vec();
        let in_bucket = |bucket: Bucket, key| async move { bucket.store.get_ranges(&key, ranges).await };
        self.read(&object.name, move |path| folder::read_ranges(path, &owned), in_bucket).await
    }

    async fn read<T: Send + 'static, Reading: Future<Output = object_store::Result<T>>>(
        &self,
        name: &str,
        on_disk: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
        in_bucket: impl FnOnce(Bucket, Key) -> Reading,
    ) -> Result<T> {
        match self.store().await? {
            Store::Stream(_) => Err(self.gone(name)),
            Store::Folder(root) => {
                let path = folder::locate(root, name);
                blocking(move || on_disk(&path)).await.map_err(|error| match error.kind() {
                    io::ErrorKind::NotFound => self.gone(name),
                    _ => self.disk_failure(&error),
                })
            }
            Store::Bucket(bucket) => in_bucket(bucket.clone(), bucket.key(name).map_err(|_| self.gone(name))?)
                .await
                .map_err(|error| match error {
                    object_store::Error::NotFound { .. } => self.gone(name),
                    error => self.s3_failure(&error),
                }),
        }
    }

    pub(crate) fn display_name(&self, object: &str) -> String {
        if object.is_empty() { self.config.url.clone() } else { object.to_owned() }
    }

    fn gone(&self, name: &str) -> Error {
        Error::not_found(format!("{} is no longer in the archive.", self.display_name(name)))
    }

    fn disk_failure(&self, error: &io::Error) -> Error {
        Error::unavailable(format!("Cannot read {}: {error}. Check the path and its permissions.", self.config.url))
    }

    fn s3_failure(&self, error: &object_store::Error) -> Error {
        Error::unavailable(format!("Cannot read {}: {}", self.config.url, s3::explain(error)))
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

fn is_hidden(name: &str) -> bool {
    name.starts_with(['_', '.'])
}
