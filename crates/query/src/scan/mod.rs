//! The scan engine: list the partitions in range, decode each object once, and fold the rows into an answer.

mod builder;
mod cache;
pub(crate) mod errors;
pub(crate) mod filter;
mod lookup;
mod search;
pub(crate) mod segment;
mod sweep;
mod tasks;

use std::{
    collections::HashMap,
    sync::{
        Arc, RwLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use chrono::{TimeDelta, Utc};
use dlqx_model::{Error, Result, ScanProgress, TimeRange, format::plural};
use quick_cache::sync::Cache;

use crate::{
    Marks, Masks, Rules,
    archive::{Archive, Listing, Object},
};
use cache::ObjectCache;
pub(crate) use cache::on_cpu;
pub use lookup::{Exposure, Parcel};
use segment::{Part, Segment};
pub(crate) use sweep::Fold;
pub use tasks::{Gather, Gathered};

pub struct Engine {
    /// By environment and name.
    cells: HashMap<(String, String), Cell>,
    objects: ObjectCache,
    pub(crate) rules: Arc<Rules>,
    listings: Cache<(usize, TimeRange), Arc<Listing>>,
}

pub(crate) struct Cell {
    number: usize,
    name: Arc<str>,
    archive: Archive,
    masks: Arc<Masks>,
    marks: RwLock<Arc<Marks>>,
}

impl Cell {
    fn part(&self, object: &Object, segment: Arc<Segment>) -> Part {
        let marks = self.marks.read().expect("nothing panics under this lock").clone();
        Part { cell: self.name.clone(), object: object.name.clone(), segment, marks }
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
        let cells = cells.into_iter().enumerate().map(|(number, (environment, name, archive))| {
            (
                (environment, name.clone()),
                Cell { number, name: name.into(), archive, masks: masks.clone(), marks: RwLock::default() },
            )
        });
        Self {
            cells: cells.collect(),
            objects: ObjectCache::new(memory, rules.clone()),
            rules,
            listings: Cache::new(256),
        }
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
        let recent = cell.archive.list(TimeRange::new(Utc::now() - TimeDelta::days(1), TimeRange::EVER.to())?).await?;
        let listing = if recent.objects.is_empty() { cell.archive.list(TimeRange::EVER).await? } else { recent };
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

    fn cell(&self, environment: &str, name: &str) -> Result<&Cell> {
        let cell = self.cells.get(&(environment.to_owned(), name.to_owned()));
        cell.ok_or_else(|| Error::invalid(format!("There is no cell {name:?} in {environment:?}.")))
    }
}

/// How far a scan has come. It can be read while the scan runs.
#[derive(Debug, Default)]
pub struct Progress {
    objects: AtomicU64,
    objects_done: AtomicU64,
}

impl Progress {
    pub fn now(&self) -> ScanProgress {
        ScanProgress { objects: self.objects.load(Relaxed), objects_done: self.objects_done.load(Relaxed) }
    }
}
