//! One pass over every object of a scope. Segments are folded as they arrive, so a range may exceed the cache.

use std::{
    sync::{Arc, Mutex, MutexGuard, atomic::Ordering::Relaxed},
    time::Instant,
};

use dlqx_model::{Error, Query, Result};
use futures::{FutureExt, StreamExt, future::join_all, stream};

use super::{Cell, Engine, Progress, coverage::Coverage, on_cpu, segment::Part};
use crate::{
    Table,
    archive::{Listing, Object},
    sql::{Inquiry, Need},
};

const CONCURRENT_OBJECTS: usize = 64;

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
    async fn visit(self: Arc<Self>, part: Part) {
        on_cpu(move || {
            let idle = || self.idle.lock().expect("never locked across a fold");
            let taken = idle().pop();
            let mut fold = taken.unwrap_or_else(|| self.blank.clone());
            fold.visit(&part);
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

impl Engine {
    /// Fails only if no cell can be read. `need` tells a SQL engine which rows the fold cannot do without.
    pub(crate) async fn sweep<F: Fold>(
        &self,
        query: &Query,
        need: Need,
        progress: &Progress,
        blank: F,
    ) -> Result<Sweep<'_, F>> {
        let (started, scope) = (Instant::now(), &query.scope);
        let cells: Vec<_> =
            scope.cells().iter().map(|name| self.cell(scope.environment(), name)).collect::<Result<_>>()?;
        let coverage = Mutex::new(Coverage::new(scope.range(), self.delivery_lag(scope.environment(), scope.cells())));
        let folds = Arc::new(Folds { blank, idle: Mutex::default() });
        let pass = Pass { engine: self, query, need: &need, progress, folds: &folds, coverage: &coverage };
        let outcomes = join_all(Vec::from_iter(cells.iter().map(|cell| pass.over(cell)))).await;

        let mut coverage = coverage.into_inner().expect("nothing panics under this lock");
        let failures =
            Vec::from_iter(cells.iter().zip(outcomes).filter_map(|(cell, outcome)| Some((cell, outcome.err()?))));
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

    async fn over(&self, cell: &'a Cell) -> Result<()> {
        match &cell.archive.table {
            Some(table) => self.over_table(cell, table).await,
            None => self.over_objects(cell).await,
        }
    }

    async fn over_table(&self, cell: &'a Cell, table: &'a Table) -> Result<()> {
        let visit = |part| self.folds.clone().visit(part).boxed();
        let asked = Inquiry::new(self.engine, cell, table, self.query).answer(self.need, &visit).await?;
        self.coverage().add_table(cell, &asked);
        self.progress.tables_done.lock().expect("nothing panics under this lock").push(cell.name.to_string());
        Ok(())
    }

    async fn over_objects(&self, cell: &'a Cell) -> Result<()> {
        let listing = self.engine.listing(cell, self.query, self.progress).await?;
        self.coverage().add_listing(cell, listing.clone());
        // Boxed, so that the objects that wait their turn hold no large future.
        let visits =
            stream::iter(0..listing.objects.len()).map(|index| self.visit(cell, &listing.objects[index]).boxed());
        visits.buffer_unordered(CONCURRENT_OBJECTS).collect::<()>().await;
        Ok(())
    }

    async fn visit(&self, cell: &Cell, object: &Object) {
        let segment = self.engine.objects.segment(cell, object).await;
        if let Ok(segment) = &segment {
            self.folds.clone().visit(cell.part(object, segment.clone())).await;
        }
        self.coverage().add_object(cell, object, segment.as_deref());
        self.progress.objects_done.fetch_add(1, Relaxed);
    }
}

impl Engine {
    async fn listing(&self, cell: &Cell, query: &Query, progress: &Progress) -> Result<Arc<Listing>> {
        let key = (cell.number, query.scope.range());
        let is_recent = |listing: &Arc<Listing>| query.listed_since.is_some_and(|since| listing.made_at >= since);
        let listing = match self.listings.get(&key).filter(is_recent) {
            Some(listing) => listing,
            None => {
                let listing = Arc::new(cell.archive.list(key.1).await?);
                self.listings.insert(key, listing.clone());
                listing
            }
        };
        progress.objects.fetch_add(listing.objects.len() as u64, Relaxed);
        Ok(listing)
    }
}
