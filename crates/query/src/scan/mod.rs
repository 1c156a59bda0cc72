//! The scan engine: list the partitions in range, decode each object once, and fold the rows into an answer.

pub(crate) mod builder;
pub(crate) mod cache;
mod coverage;
mod cpu;
pub(crate) mod errors;
pub(crate) mod filter;
mod lookup;
mod search;
pub(crate) mod segment;
mod sharing;
mod sweep;
mod tasks;

use std::{
    collections::HashMap,
    sync::{
        Arc, Mutex, RwLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use chrono::TimeDelta;
use dlqx_model::{Error, Outlier, Result, ScanProgress, Summary, TimeRange, format::plural};
use quick_cache::sync::Cache;
use tokio::sync::Semaphore;

use crate::{
    Marks, Masks, Rules,
    archive::{Archive, Listing, Object},
    sql::Censuses,
};
use builder::Reader;
use cache::ObjectCache;
pub(crate) use cpu::on_cpu;
use errors::SharedErrors;
pub use lookup::{Exposure, Parcel};
use segment::{Part, Role, Segment};
use sharing::UnderWay;
pub(crate) use sweep::{Fold, Listed};
pub use tasks::{Gather, Gathered, Grain};

pub struct Engine {
    /// By environment and name.
    cells: HashMap<(String, String), Cell>,
    pub(crate) objects: ObjectCache,
    pub(crate) censuses: Censuses,
    pub(crate) summaries: UnderWay<Summary>,
    pub(crate) outliers: UnderWay<Vec<Outlier>>,
    /// To fold cached objects. More questions at once would end no sooner, and each holds its counts in memory.
    turns: Semaphore,
    pub(crate) rules: Arc<Rules>,
    listings: Cache<(usize, TimeRange), Arc<Listing>>,
}

pub(crate) struct Cell {
    pub number: usize,
    pub name: Arc<str>,
    pub archive: Archive,
    pub reader: Reader,
    marks: RwLock<Arc<Marks>>,
}

impl Cell {
    pub fn marks(&self) -> Arc<Marks> {
        self.marks.read().expect("nothing panics under this lock").clone()
    }

    pub fn part(&self, object: &Object, segment: Arc<Segment>) -> Part {
        Part { cell: self.name.clone(), object: object.name.clone(), segment, marks: self.marks(), role: Role::Whole }
    }
}

impl Engine {
    /// `cells` yields each cell's environment, name and archive. `memory` is in bytes.
    pub fn new(
        cells: impl IntoIterator<Item = (String, String, Archive)>,
        masks: Arc<Masks>,
        rules: Rules,
        memory: u64,
    ) -> Self {
        let rules = Arc::new(rules);
        let errors = Arc::new(SharedErrors::new(rules.clone()));
        let cell = |(number, (environment, name, archive)): (usize, (String, String, Archive))| {
            let (mapping, offsets) = (archive.mapping.clone(), archive.offsets());
            let reader = Reader { mapping, masks: masks.clone(), errors: errors.clone(), offsets };
            ((environment, name.clone()), Cell { number, name: name.into(), archive, reader, marks: RwLock::default() })
        };
        let cells: HashMap<_, _> = cells.into_iter().enumerate().map(cell).collect();
        let for_sql = if cells.values().any(|cell| cell.archive.table.is_some()) { memory / 2 } else { 0 };
        let (objects, censuses) = (ObjectCache::new(memory - for_sql), Censuses::new(for_sql));
        Self {
            cells,
            objects,
            censuses,
            summaries: UnderWay::default(),
            outliers: UnderWay::default(),
            turns: Semaphore::new(3),
            rules,
            listings: Cache::new(256),
        }
    }

    /// Whether a look at any of these cells costs money.
    pub fn is_metered(&self, environment: &str, cells: &[String]) -> bool {
        cells.iter().any(|name| self.archive(environment, name).is_ok_and(Archive::is_metered))
    }

    /// How late a death may show in these cells, before anything is known of their objects.
    pub fn delivery_lag(&self, environment: &str, cells: &[String]) -> TimeDelta {
        let cells = cells.iter().filter_map(|name| self.cell(environment, name).ok());
        cells.map(|cell| cell.archive.delivery_lag(TimeDelta::zero())).max().unwrap_or_default()
    }

    /// Later scans take their statuses from these. A cell that has left the configuration is passed over.
    pub fn set_marks(&self, environment: &str, cell: &str, marks: Arc<Marks>) {
        if let Ok(cell) = self.cell(environment, cell) {
            *cell.marks.write().expect("nothing panics under this lock") = marks;
        }
    }

    /// Lists the source and decodes its newest object. Says what it found.
    pub async fn try_reading(&self, environment: &str, name: &str) -> Result<String> {
        let cell = self.cell(environment, name)?;
        let listing = cell.archive.list_newest().await?;
        if let Some((name, cause)) = listing.problems.first() {
            return Err(Error::unavailable(format!("{name}: {cause}")));
        }
        let Some(newest) = listing.objects.iter().max_by_key(|object| object.modified) else {
            return Ok(format!("{} can be listed, and is empty", cell.archive.label()));
        };
        let (segment, name) = (self.objects.segment(cell, newest).await?, cell.archive.display_name(&newest.name));
        match segment.problem.as_ref().or(segment
            .bad_records
            .first()
            .map(|bad| &bad.cause)
            .filter(|_| segment.rows.is_empty()))
        {
            Some(cause) => Err(Error::invalid(format!("{name}: {cause}"))),
            None => {
                Ok(format!("{}: {name} holds {}", cell.archive.label(), plural(segment.rows.len() as u64, "dead task")))
            }
        }
    }

    pub fn archive(&self, environment: &str, cell: &str) -> Result<&Archive> {
        Ok(&self.cell(environment, cell)?.archive)
    }

    pub(crate) fn cell(&self, environment: &str, name: &str) -> Result<&Cell> {
        let cell = self.cells.get(&(environment.to_owned(), name.to_owned()));
        cell.ok_or_else(|| Error::invalid(format!("There is no cell {name:?} in {environment:?}.")))
    }
}

/// How far a scan has come. It can be read while the scan runs.
#[derive(Debug, Default)]
pub struct Progress {
    objects: AtomicU64,
    objects_done: AtomicU64,
    tables_done: Mutex<Vec<String>>,
}

impl Progress {
    pub fn now(&self) -> ScanProgress {
        ScanProgress {
            objects: self.objects.load(Relaxed),
            objects_done: self.objects_done.load(Relaxed),
            cells_answered: self.tables_done.lock().expect("nothing panics under this lock").clone(),
        }
    }
}
