//! A folder, a file, an S3 prefix or a stream of dead tasks.

mod bucket;
mod config;
mod folder;
mod listing;
mod partition;
mod reading;
mod s3;
mod stream;
mod writing;

use std::{path::PathBuf, sync::Arc};

use chrono::TimeDelta;
use dlqx_connectors::Stream;
use dlqx_model::{Error, PartitionState, Result, Time, time::parse_duration};
use object_store::ObjectStore;
use tokio::sync::OnceCell;

use bucket::Bucket;
pub use config::ArchiveConfig;
pub(crate) use listing::Listing;
pub(crate) use partition::Partition;
pub(crate) use stream::BLOCK;
use stream::Blocks;
pub use stream::Start;

use crate::{Table, decode::Mapping};

const FOLDER_LAG: TimeDelta = TimeDelta::seconds(5);
/// The longest that Firehose buffers.
const BUCKET_LAG: TimeDelta = TimeDelta::minutes(15);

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
}

fn is_hidden(name: &str) -> bool {
    name.starts_with(['_', '.'])
}
