use std::sync::{Arc, Mutex};

use dlqx_cell::{Cell, Cells};
use dlqx_connectors::{archive::ArchiveConfig, s3::source_on_store};
use dlqx_model::{Filter, Narrowing, Query, Scope, Summary, TaskDetail, TimeRange};
use dlqx_query::{AllOpen, Death, Engine, EngineOptions, Exposure, Progress};
use dlqx_records::{Masks, MasksConfig, Places};
use futures::stream::BoxStream;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, ObjectStoreExt,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result, memory::InMemory, path::Path,
};

pub struct Rig {
    pub engine: Engine,
    pub store: Arc<Watched>,
}

impl Rig {
    pub fn new() -> Self {
        Self::with(&[], 64 << 20)
    }

    pub fn with(fields: &[(&str, &str)], memory: u64) -> Self {
        Self::build(fields, MasksConfig::default(), memory)
    }

    /// `keys` are more of an archive's, as JSON.
    pub fn configured(mut keys: serde_json::Value, masks: MasksConfig) -> Self {
        keys["url"] = "s3://test".into();
        Self::of(serde_json::from_value(keys).unwrap(), masks, 64 << 20)
    }

    pub fn build(fields: &[(&str, &str)], masks: MasksConfig, memory: u64) -> Self {
        let fields = fields.iter().map(|(field, pointer)| (field.to_string(), Places(vec![pointer.to_string()])));
        Self::of(
            ArchiveConfig { url: "s3://test".into(), fields: fields.collect(), ..Default::default() },
            masks,
            memory,
        )
    }

    fn of(config: ArchiveConfig, masks: MasksConfig, memory: u64) -> Self {
        let options = EngineOptions {
            masks: Masks::new(&masks).unwrap(),
            rules: Default::default(),
            statuses: Arc::new(AllOpen),
            cache_bytes: memory,
            disk_cache: None,
        };
        let store = Arc::new(Watched::default());
        let cell = Cell::new("prod", "a", source_on_store(config, store.clone()).unwrap());
        Self { engine: Engine::new(Arc::new(Cells::new([cell])), options), store }
    }

    pub async fn holding(bytes: impl Into<Vec<u8>>) -> Self {
        let rig = Self::new();
        rig.put("part", bytes).await;
        rig
    }

    pub async fn put(&self, name: &str, bytes: impl Into<Vec<u8>>) {
        self.store.inner.put(&Path::parse(name).unwrap(), bytes.into().into()).await.unwrap();
    }

    pub async fn summary(&self, query: &Query) -> Summary {
        self.engine.summary(query, &Progress::default()).await.unwrap()
    }

    pub async fn all(&self, query: &Query) -> Vec<Death> {
        let (selection, _) = self.engine.select(query, None, &Progress::default()).await.unwrap();
        selection.iter().map(|death| death.to_death()).collect()
    }

    /// Every task of the day, newest first.
    pub async fn details(&self) -> Vec<TaskDetail> {
        let mut details = Vec::new();
        for death in self.all(&day([])).await {
            details.push(self.engine.detail("prod", &death.locator, Exposure::Masked).await.unwrap());
        }
        details
    }
}

pub fn range(from: &str, to: &str) -> TimeRange {
    let time = |day_and_hour| format!("2026-12-{day_and_hour}:00:00Z").parse().unwrap();
    TimeRange::new(time(from), time(to)).unwrap()
}

pub fn over(range: TimeRange) -> Query {
    Query::new(Scope::new("prod".into(), vec!["a".into()], range).unwrap(), Filter::default())
}

/// The 1st of December, narrowed.
pub fn day(steps: impl Into<Vec<Narrowing>>) -> Query {
    Query { filter: Filter(steps.into()), ..over(range("01T00", "02T00")) }
}

#[derive(Debug, Default)]
pub struct Watched {
    inner: InMemory,
    fetched: Mutex<Vec<String>>,
    listed: Mutex<Vec<String>>,
}

impl Watched {
    /// Since the last call, in name order.
    pub fn fetched(&self) -> Vec<String> {
        let mut names = std::mem::take(&mut *self.fetched.lock().unwrap());
        names.sort();
        names
    }

    pub fn listed(&self) -> Vec<String> {
        std::mem::take(&mut *self.listed.lock().unwrap())
    }

    fn note_listing(&self, prefix: Option<&Path>) {
        self.listed.lock().unwrap().push(prefix.map(Path::to_string).unwrap_or_default());
    }
}

impl std::fmt::Display for Watched {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.inner.fmt(f)
    }
}

#[async_trait::async_trait]
impl ObjectStore for Watched {
    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        self.fetched.lock().unwrap().extend((!options.head).then(|| location.to_string()));
        self.inner.get_opts(location, options).await
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.note_listing(prefix);
        self.inner.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.note_listing(prefix);
        self.inner.list_with_delimiter(prefix).await
    }

    async fn put_opts(&self, _: &Path, _: PutPayload, _: PutOptions) -> Result<PutResult> {
        panic!("looking must not write")
    }

    async fn put_multipart_opts(&self, _: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        panic!("looking must not write")
    }

    fn delete_stream(&self, _: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        panic!("looking must not delete")
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        panic!("looking must not write")
    }
}
