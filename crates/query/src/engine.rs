use std::{
    collections::HashMap,
    sync::{Arc, LazyLock, Mutex},
};

use dlqx_cell::{Cell, CellId, Cells, source::Listing};
use dlqx_model::{Gaps, Outlier, Summary, TimeRange};
use dlqx_records::Masks;
use quick_cache::sync::Cache;
use tokio::sync::Semaphore;

use crate::{
    Corrections, Rules, StatusSource,
    join::Join,
    scan::{
        builder::Reader,
        cache::{Key, ObjectCache},
        disk::{DiskCache, DiskCacheOptions},
        errors::SharedErrors,
        fetching::Fetcher,
        part::Handling,
        segment::Depth,
        single_flight::{SingleFlight, Turns},
        uncollected::SilentQueues,
    },
    sql::AggregateCache,
};

/// More questions at once would end no sooner, and each holds its counts in memory.
const FOLDS_AT_ONCE: usize = 3;
const LISTINGS_KEPT: usize = 256;

type OpenDisk = Box<dyn FnOnce() -> Option<Arc<DiskCache>> + Send>;

pub struct Engine {
    pub cells: Arc<Cells>,
    pub masks: Arc<Masks>,
    pub(crate) rules: Arc<Rules>,
    pub(crate) statuses: Arc<dyn StatusSource>,
    errors: Arc<SharedErrors>,
    /// By environment, as they were when they were last asked for.
    corrections: Mutex<HashMap<String, Arc<Corrections>>>,
    pub(crate) listings: Cache<(CellId, TimeRange), Arc<Listing>>,
    pub(crate) silent_queues: SilentQueues,
    pub(crate) objects: Arc<ObjectCache>,
    pub(crate) object_turns: Turns<Key>,
    pub(crate) fetcher: Fetcher,
    /// Its folder is made when the first object is read.
    disk: LazyLock<Option<Arc<DiskCache>>, OpenDisk>,
    pub(crate) join: Join,
    pub(crate) aggregates: AggregateCache,
    pub(crate) summaries: SingleFlight<Summary>,
    pub(crate) outliers: SingleFlight<(Vec<Outlier>, Gaps)>,
    /// To fold cached objects.
    pub(crate) turns: Semaphore,
}

pub struct EngineOptions {
    pub masks: Masks,
    pub rules: Rules,
    /// Asked before every answer that shows a status or filters by one.
    pub statuses: Arc<dyn StatusSource>,
    pub cache_bytes: u64,
    pub disk_cache: Option<DiskCacheOptions>,
}

impl Engine {
    pub fn new(cells: Arc<Cells>, options: EngineOptions) -> Self {
        let rules = Arc::new(options.rules);
        let has_table = cells.iter().any(|cell| cell.source.abilities.count_in_sql.is_some());
        let for_sql = if has_table { options.cache_bytes / 2 } else { 0 };
        Self {
            cells,
            masks: Arc::new(options.masks),
            errors: Arc::new(SharedErrors::new(rules.clone())),
            rules,
            corrections: Mutex::default(),
            statuses: options.statuses,
            listings: Cache::new(LISTINGS_KEPT),
            silent_queues: Cache::new(LISTINGS_KEPT),
            objects: Arc::new(ObjectCache::new(options.cache_bytes - for_sql)),
            object_turns: Turns::default(),
            fetcher: Fetcher::new(options.cache_bytes - for_sql),
            disk: LazyLock::new(Box::new(move || DiskCache::open(options.disk_cache?).map(Arc::new))),
            join: Join::default(),
            aggregates: AggregateCache::new(for_sql),
            summaries: SingleFlight::default(),
            outliers: SingleFlight::default(),
            turns: Semaphore::new(FOLDS_AT_ONCE),
        }
    }

    /// For a process that stays, in which a search is likely to follow a count.
    pub fn expect_more_questions(&self) {
        self.objects.read_ahead_while_there_is_room();
    }

    pub(crate) fn disk(&self) -> Option<Arc<DiskCache>> {
        self.disk.clone()
    }

    /// Asks for them anew. Objects are decoded by the newest that were asked for.
    pub async fn corrections(&self, environment: &str) -> Arc<Corrections> {
        let fresh = self.statuses.corrections(environment).await;
        let mut all = self.corrections.lock().expect("nothing panics under this lock");
        let known = all.entry(environment.to_owned()).or_default();
        if fresh.version > known.version {
            *known = fresh;
        }
        known.clone()
    }

    pub(crate) fn known_corrections(&self, cell: &Cell) -> Arc<Corrections> {
        let all = self.corrections.lock().expect("nothing panics under this lock");
        all.get(&*cell.environment).cloned().unwrap_or_default()
    }

    pub(crate) fn without_statuses(&self, cell: &Cell) -> Handling {
        Handling { statuses: Arc::default(), corrections: self.known_corrections(cell), masks: self.masks.clone() }
    }

    pub(crate) fn reader(&self, cell: &Cell, depth: Depth) -> Reader {
        Reader {
            depth,
            cell: cell.name.clone(),
            event_prefixes: cell.event_prefixes().map(Into::into).collect(),
            mapping: cell.source.mapping.clone(),
            masks: self.masks.clone(),
            errors: self.errors.clone(),
            addressing: cell.source.addressing,
            found: self.join.found(cell),
            corrections: self.known_corrections(cell),
        }
    }
}
