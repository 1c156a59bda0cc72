//! Brings one object's pieces to a fold: from memory, from the disk or from its store, whichever has enough of them.

use std::sync::{Arc, OnceLock};

use dlqx_cell::{
    Cell, on_cpu,
    source::{Freshness, Object},
};
use dlqx_model::{Error, Result};
use xxhash_rust::xxh3::xxh3_128;

use super::{
    Fold, Folds,
    builder::Reader,
    cache::{Key, ObjectCache},
    counting_part::{CountedObject, CountingPart},
    disk::DiskCache,
    fetching::Stored,
    part::{Handling, Part, Role},
    segment::{Depth, Segment},
};
use crate::Engine;

/// One cell's objects on their way into one fold.
pub(crate) struct Reading<F> {
    folds: Arc<Folds<F>>,
    reader: Reader,
    handling: Handling,
    is_collected: bool,
    cache: Arc<ObjectCache>,
    /// Stands for the source and for all that decides how it is read. Nothing if it may not be kept on disk.
    setup: OnceLock<Option<u128>>,
}

impl<F: Fold> Reading<F> {
    pub fn new(engine: &Engine, cell: &Cell, handling: Handling, depth: Depth, folds: Arc<Folds<F>>) -> Arc<Self> {
        let is_collected = cell.source.knowledge.freshness == Freshness::LastCollection;
        let (reader, cache) = (engine.reader(cell, depth), engine.objects.clone());
        Arc::new(Self { folds, reader, handling, is_collected, cache, setup: OnceLock::new() })
    }

    pub fn key(&self, cell: &Cell, object: &Object) -> Key {
        Key::new(cell, object, self.reader.revision(&object.name))
    }

    /// Blocks. False, with nothing visited, if the fold needs texts that are not in memory.
    pub fn visit_cached(&self, key: &Key, object: &Object, counted: &CountedObject) -> bool {
        let part = |(place, counting): (usize, &Arc<CountingPart>)| {
            let mut part = self.part(object, Segment::from(counting.clone()).into());
            if self.folds.needs_texts(&part) {
                part.segment = self.cache.piece(key, place, self.reader.depth)?;
            }
            Some(part)
        };
        let parts: Option<Vec<_>> = counted.pieces.iter().enumerate().map(part).collect();
        parts.iter().flatten().for_each(|part| self.folds.visit(part));
        parts.is_some()
    }

    /// Callers that ask for the same object at once take turns, and so share one fetch.
    pub async fn visit(self: Arc<Self>, engine: &Engine, cell: &Cell, object: &Object) -> Result<Arc<CountedObject>> {
        let key = self.key(cell, object);
        let _turn = engine.object_turns.take(key.clone()).await;
        let known = self.counted(engine, cell, &key).await;
        let own = (self.clone(), key.clone(), object.clone());
        if let Some(counted) = known.clone() {
            let (reading, key, object) = own.clone();
            if let Some(counted) =
                on_cpu(move || reading.visit_cached(&key, &object, &counted).then_some(counted)).await
            {
                return Ok(counted);
            }
        }
        let file = self.file(engine, cell, &key).filter(|_| known.is_none());
        let decode = move |stored: &mut Stored| {
            let (reading, key, object) = own;
            let counted = reading.decode(&key, &object, stored)?;
            if let Some((disk, name)) = file {
                disk.write(&name, &counted);
            }
            Some(counted)
        };
        let counted = engine.fetcher.decode(cell, object, decode).await?;
        counted.ok_or_else(|| Error::unavailable("It could not be fetched to its end."))
    }

    /// From memory or from the disk.
    async fn counted(&self, engine: &Engine, cell: &Cell, key: &Key) -> Option<Arc<CountedObject>> {
        if let Some(counted) = self.cache.counted(key) {
            return Some(counted);
        }
        let (disk, name) = self.file(engine, cell, key)?;
        let errors = self.reader.errors.clone();
        let counted = Arc::new(on_cpu(move || disk.read(&name, &errors)).await?);
        self.cache.keep_counted(key.clone(), counted.clone());
        Some(counted)
    }

    fn decode(&self, key: &Key, object: &Object, stored: &mut Stored) -> Option<Arc<CountedObject>> {
        let mut place = 0;
        let take = |segment: Arc<Segment>| {
            // Without texts wherever that will do, so that no answer depends on what was cached.
            let mut part = self.part(object, Segment::from(segment.counting.clone()).into());
            let needs_texts = self.folds.needs_texts(&part);
            self.cache.keep_piece(key, place, &segment, needs_texts);
            if needs_texts {
                part.segment = segment;
            }
            self.folds.visit(&part);
            place += 1;
        };
        let counted = Arc::new(self.reader.read(&object.name, stored, take)?);
        self.cache.keep_counted(key.clone(), counted.clone());
        Some(counted)
    }

    fn part(&self, object: &Object, segment: Arc<Segment>) -> Part {
        let mut part = Part::new(self.reader.cell.clone(), object.name.clone(), segment, &self.handling, Role::Whole);
        part.collected_at = self.is_collected.then_some(object.modified);
        part
    }

    fn file(&self, engine: &Engine, cell: &Cell, key: &Key) -> Option<(Arc<DiskCache>, String)> {
        let describe = || {
            let source = cell.source.store.lasting_name()?;
            let setup = format!("{source} {:?} {} {:?}", cell.source.mapping, engine.masks.describe(), engine.rules);
            Some(xxh3_128(setup.as_bytes()))
        };
        let setup = (*self.setup.get_or_init(describe))?;
        Some((engine.disk()?, format!("{:?}", (setup, &key.object, &key.version, key.size, key.revision))))
    }
}

/// For a caller that wants only an object's counting part.
#[derive(Clone)]
struct Nothing;

impl Fold for Nothing {
    fn needs_texts(&self, _: &Part) -> bool {
        false
    }

    fn visit(&mut self, _: &Part) {}

    fn merge(&mut self, _: Self) {}
}

impl Engine {
    /// Folds one object, without statuses.
    pub(crate) async fn fold_object<F: Fold>(
        &self,
        cell: &Cell,
        object: &Object,
        blank: F,
    ) -> Result<(F, Arc<CountedObject>)> {
        self.join.read_kept(cell, None).await;
        let folds = Arc::new(Folds::new(blank));
        let reading = Reading::new(self, cell, self.without_statuses(cell), Depth::Fields, folds.clone());
        let counted = reading.visit(self, cell, object).await?;
        Ok((folds.finish(), counted))
    }

    pub(crate) async fn counted(&self, cell: &Cell, object: &Object) -> Result<Arc<CountedObject>> {
        Ok(self.fold_object(cell, object, Nothing).await?.1)
    }
}
