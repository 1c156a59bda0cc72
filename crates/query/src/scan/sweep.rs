//! One pass over every object of a scope. Segments are folded as they arrive, so a range may exceed the cache.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, Mutex, MutexGuard, atomic::Ordering::Relaxed},
    time::Instant,
};

use chrono::Utc;
use dlqx_model::{Error, Query, Result};
use futures::{FutureExt, StreamExt, future::join_all, stream};

use super::{Cell, Engine, Progress, coverage::Coverage, on_cpu, segment::Part};
use crate::{
    Table,
    archive::{Listing, Object},
    sql::{Inquiry, Need},
};

const CONCURRENT_OBJECTS: usize = 128;
/// Cached objects are folded in batches, since handing a job to a thread costs about as much as folding a small one.
const ROWS_IN_A_BATCH: usize = 32_000;

/// An answer in the making. Each thread fills a clone of the blank one, and the clones are merged.
pub(crate) trait Fold: Clone + Send + Sync + 'static {
    fn visit(&mut self, part: &Part);
    fn merge(&mut self, other: Self);
}

pub(crate) struct Sweep<'a, F> {
    pub fold: F,
    pub coverage: Coverage<'a>,
}

/// The clones that no thread is filling just now.
struct Folds<F> {
    blank: F,
    idle: Mutex<Vec<F>>,
}

impl<F: Fold> Folds<F> {
    async fn visit(self: Arc<Self>, parts: Vec<Part>) {
        on_cpu(move || {
            let idle = || self.idle.lock().expect("never locked across a fold");
            let taken = idle().pop();
            let mut fold = taken.unwrap_or_else(|| self.blank.clone());
            parts.iter().for_each(|part| fold.visit(part));
            idle().push(fold);
        })
        .await;
    }

    fn merged(&self) -> F {
        let merge = |mut all: F, other| {
            all.merge(other);
            all
        };
        let folds = std::mem::take(&mut *self.idle.lock().expect("never locked across a fold"));
        folds.into_iter().reduce(merge).unwrap_or_else(|| self.blank.clone())
    }
}

/// A query whose cells have been listed.
pub(crate) struct Listed<'a, 'b> {
    engine: &'a Engine,
    query: &'b Query,
    progress: &'b Progress,
    started: Instant,
    cells: Vec<(&'a Cell, Source<'a>)>,
}

enum Source<'a> {
    Objects(Result<Arc<Listing>>),
    Table(&'a Table),
}

impl Engine {
    /// Fails only if no cell can be read. `need` tells a SQL engine which rows the fold cannot do without.
    pub(crate) async fn sweep<F: Fold>(
        &self,
        query: &Query,
        need: Need,
        progress: &Progress,
        blank: F,
    ) -> Result<Sweep<'_, F>> {
        self.list(query, progress).await?.sweep(need, blank).await
    }

    pub(crate) async fn list<'b>(&self, query: &'b Query, progress: &'b Progress) -> Result<Listed<'_, 'b>> {
        let (started, scope) = (Instant::now(), &query.scope);
        let cells: Vec<_> =
            scope.cells().iter().map(|name| self.cell(scope.environment(), name)).collect::<Result<_>>()?;
        let sources = cells.iter().map(|&cell| async move {
            match &cell.archive.table {
                Some(table) => (cell, Source::Table(table)),
                None => (cell, Source::Objects(self.listing(cell, query, progress).await)),
            }
        });
        Ok(Listed { engine: self, query, progress, started, cells: join_all(Vec::from_iter(sources)).await })
    }
}

impl<'a> Listed<'a, '_> {
    /// Equal for equal questions about equal data. Nothing with a table, whose scans are shared anyway.
    pub fn fingerprint(&self, more: impl Hash) -> Option<u64> {
        let mut hasher = DefaultHasher::new();
        (self.query.scope.range(), format!("{:?}", self.query.filter), more).hash(&mut hasher);
        for (cell, source) in &self.cells {
            let Source::Objects(Ok(listing)) = source else { return None };
            (cell.number, cell.marks().version).hash(&mut hasher);
            listing.objects.iter().for_each(|object| (&object.name, &object.version, object.size).hash(&mut hasher));
        }
        Some(hasher.finish())
    }

    pub async fn sweep<F: Fold>(self, need: Need, blank: F) -> Result<Sweep<'a, F>> {
        let Self { engine, query, progress, started, cells } = self;
        let scope = &query.scope;
        let coverage =
            Mutex::new(Coverage::new(scope.range(), engine.delivery_lag(scope.environment(), scope.cells())));
        let folds = Arc::new(Folds { blank, idle: Mutex::default() });
        let pass = Pass { engine, query, need: &need, progress, folds: &folds, coverage: &coverage };
        let outcomes = join_all(Vec::from_iter(cells.iter().map(|(cell, source)| pass.over(cell, source)))).await;

        let mut coverage = coverage.into_inner().expect("nothing panics under this lock");
        let failures =
            Vec::from_iter(cells.iter().zip(outcomes).filter_map(|((cell, _), outcome)| Some((cell, outcome.err()?))));
        if failures.len() == cells.len() {
            let causes = Vec::from_iter(failures.iter().map(|(_, error)| error.message.as_str()));
            return Err(Error::unavailable(causes.join("\n")));
        }
        failures.into_iter().for_each(|(cell, error)| coverage.add_failure(cell, error));
        let fold = on_cpu(move || folds.merged()).await;
        coverage.trim_problems();
        coverage.report.seconds = started.elapsed().as_secs_f64();
        Ok(Sweep { fold, coverage })
    }
}

struct Pass<'a, 'b, F> {
    engine: &'a Engine,
    query: &'b Query,
    need: &'b Need,
    progress: &'b Progress,
    folds: &'b Arc<Folds<F>>,
    coverage: &'b Mutex<Coverage<'a>>,
}

impl<'a, F: Fold> Pass<'a, '_, F> {
    fn coverage(&self) -> MutexGuard<'_, Coverage<'a>> {
        self.coverage.lock().expect("nothing panics under this lock")
    }

    async fn over(&self, cell: &'a Cell, source: &Source<'a>) -> Result<()> {
        match source {
            Source::Table(table) => self.over_table(cell, table).await,
            Source::Objects(listing) => self.over_objects(cell, listing.clone()?).await,
        }
    }

    async fn over_table(&self, cell: &'a Cell, table: &'a Table) -> Result<()> {
        let visit = |part| self.folds.clone().visit(vec![part]).boxed();
        let asked = Inquiry::new(self.engine, cell, table, self.query).answer(self.need, &visit).await?;
        self.coverage().add_table(cell, &asked);
        self.progress.tables_done.lock().expect("nothing panics under this lock").push(cell.name.to_string());
        Ok(())
    }

    async fn over_objects(&self, cell: &'a Cell, listing: Arc<Listing>) -> Result<()> {
        self.coverage().add_listing(cell, listing.clone());
        let (mut batches, mut rows, mut uncached) = (vec![Vec::new()], 0, Vec::new());
        for object in &listing.objects {
            let Some(segment) = self.engine.objects.cached(cell, object) else {
                uncached.push(object);
                continue;
            };
            self.coverage().add_object(cell, object, Ok(&segment));
            rows += segment.rows.len();
            batches.resize_with(rows / ROWS_IN_A_BATCH + 1, Vec::new);
            batches[rows / ROWS_IN_A_BATCH].push(cell.part(object, segment));
        }
        self.progress.objects_done.fetch_add((listing.objects.len() - uncached.len()) as u64, Relaxed);
        let turn = self.engine.turns.acquire().await;
        let batches = stream::iter(batches).map(|parts| self.folds.clone().visit(parts).boxed());
        batches.buffer_unordered(2 * rayon::current_num_threads()).collect::<()>().await;
        drop(turn);
        // Boxed, so that the objects that wait their turn hold no large future.
        let visits = stream::iter(0..uncached.len()).map(|index| self.visit(cell, uncached[index]).boxed());
        visits.buffer_unordered(CONCURRENT_OBJECTS).collect::<()>().await;
        Ok(())
    }

    async fn visit(&self, cell: &Cell, object: &Object) {
        let segment = self.engine.objects.segment(cell, object).await;
        if let Ok(segment) = &segment {
            self.folds.clone().visit(vec![cell.part(object, segment.clone())]).await;
        }
        self.coverage().add_object(cell, object, segment.as_deref());
        self.progress.objects_done.fetch_add(1, Relaxed);
    }
}

impl Engine {
    async fn listing(&self, cell: &Cell, query: &Query, progress: &Progress) -> Result<Arc<Listing>> {
        let (key, asked_at) = ((cell.number, query.scope.range()), Utc::now());
        let is_recent = |listing: &Arc<Listing>| query.listed_since.is_some_and(|since| listing.made_at >= since);
        self.listings.remove_if(&key, |listing| !is_recent(listing));
        // One that is under way may have begun too early.
        let list = || async { cell.archive.list(key.1).await.map(Arc::new) };
        let listing = match self.listings.get_or_insert_async(&key, list()).await? {
            listing if listing.made_at >= query.listed_since.unwrap_or(asked_at).min(asked_at) => listing,
            _ => list().await?,
        };
        progress.objects.fetch_add(listing.objects.len() as u64, Relaxed);
        Ok(listing)
    }
}
