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
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use dlqx_model::{Error, Result, ScanProgress, TimeRange};
use quick_cache::sync::Cache;

use crate::{
    Masks,
    archive::{Archive, Listing},
};
use cache::ObjectCache;
pub(crate) use cache::on_cpu;
pub use lookup::Exposure;
pub(crate) use sweep::Fold;

pub struct Engine {
    /// By environment and name.
    cells: HashMap<(String, String), Cell>,
    objects: ObjectCache,
    listings: Cache<(usize, TimeRange), Arc<Listing>>,
}

pub(crate) struct Cell {
    number: usize,
    name: Arc<str>,
    archive: Archive,
    masks: Arc<Masks>,
}

impl Engine {
    /// `cells` yields each cell's environment, name and archive. `memory` is in bytes.
    pub fn new(cells: impl IntoIterator<Item = (String, String, Archive)>, masks: Arc<Masks>, memory: u64) -> Self {
        let cells = cells.into_iter().enumerate().map(|(number, (environment, name, archive))| {
            ((environment, name.clone()), Cell { number, name: name.into(), archive, masks: masks.clone() })
        });
        Self { cells: cells.collect(), objects: ObjectCache::new(memory), listings: Cache::new(256) }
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
