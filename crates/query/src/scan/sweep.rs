//! One pass over every object of a scope. Segments are folded as they arrive, so a range may exceed the cache.

use std::sync::{Arc, Mutex, MutexGuard};

use dlqx_cell::{
    on_cpu,
    source::{Listing, Object},
    sql::Table,
};
use dlqx_model::{Error, Facet, Query, Result};
use futures::{FutureExt, StreamExt, future::join_all, stream};

use super::{
    Listed, Progress,
    coverage::Coverage,
    listing::{Contents, ListedCell},
    part::Part,
    segment::Depth,
};
use crate::{
    Engine, Statuses,
    sql::{Need, TableQuery},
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
            for part in parts.iter() {
                fold.visit(part);
            }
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
        let listed = if need.shows_statuses() || query.filter.narrows_by(Facet::Status) {
            self.list(query, progress).await?
        } else {
            self.list_with(&Statuses::default(), query, progress).await?
        };
        listed.sweep(need, blank).await
    }
}

impl<'a> Listed<'a, '_> {
    pub async fn sweep<F: Fold>(self, need: Need, blank: F) -> Result<Sweep<'a, F>> {
        let Self { engine, query, progress, started, cells, stale_because } = self;
        let least_lag = cells.iter().map(|listed| listed.cell.source.knowledge.delivery_lag.least()).max();
        let coverage = Mutex::new(Coverage::new(query.scope.range(), least_lag.unwrap_or_default()));
        let folds = Arc::new(Folds { blank, idle: Mutex::default() });
        let fields = [&query.filter.compared_fields(), need.fields()].concat();
        let depth = Depth::for_fields(fields.iter());
        let pass = Pass { engine, query, need: &need, depth, progress, folds: &folds, coverage: &coverage };
        let passes: Vec<_> = cells.iter().map(|listed| pass.over(listed)).collect();
        let outcomes = join_all(passes).await;

        if outcomes.iter().all(Result::is_err) {
            let causes: Vec<_> = outcomes.into_iter().filter_map(Result::err).map(|error| error.message).collect();
            return Err(Error::unavailable(causes.join("\n")));
        }
        let mut coverage = coverage.into_inner().expect("nothing panics under this lock");
        for (listed, outcome) in cells.iter().zip(outcomes) {
            if let Err(error) = outcome {
                coverage.add_failure(listed.cell, error);
            }
            coverage.add_uncollected(listed.cell, &listed.uncollected);
            if let Some(cause) = &stale_because {
                coverage.add_stale_statuses(listed.cell, cause);
            }
        }
        for field in query.filter.compared_fields().iter().filter(|field| engine.masks.hides(field)) {
            coverage.gaps.notices.push(format!("{field} is masked, so a comparison sees only the mask."));
        }
        let fold = on_cpu(move || folds.merged()).await;
        coverage.finish();
        coverage.report.seconds = started.elapsed().as_secs_f64();
        Ok(Sweep { fold, coverage })
    }
}

struct Pass<'a, 'b, F> {
    engine: &'a Engine,
    query: &'b Query,
    need: &'b Need,
    depth: Depth,
    progress: &'b Progress,
    folds: &'b Arc<Folds<F>>,
    coverage: &'b Mutex<Coverage<'a>>,
}

impl<'a, F: Fold> Pass<'a, '_, F> {
    fn coverage(&self) -> MutexGuard<'_, Coverage<'a>> {
        self.coverage.lock().expect("nothing panics under this lock")
    }

    async fn over(&self, listed: &ListedCell<'a>) -> Result<()> {
        match &listed.contents {
            Contents::Table(table) => self.over_table(listed, table).await,
            Contents::Objects(listing) => self.over_objects(listed, &*listing.clone()?).await,
        }
    }

    async fn over_table(&self, listed: &ListedCell<'a>, table: &'a Table) -> Result<()> {
        let visit = |part| self.folds.clone().visit(vec![part]).boxed();
        let question =
            TableQuery::new(self.engine, listed.cell, table, self.query, listed.handling.clone(), self.depth);
        let answer = question.answer(self.need, &visit).await?;
        if table.skips_cold_objects {
            match self.engine.listing(listed.cell, self.query).await {
                Ok(listing) => self.coverage().add_unlisted(listed.cell, &listing),
                Err(error) => self.coverage().add_unknown_storage(listed.cell, &error),
            }
        }
        self.coverage().add_table(listed.cell, &answer);
        self.progress.add_table_done(&listed.cell.name);
        Ok(())
    }

    async fn over_objects(&self, listed: &ListedCell<'a>, listing: &Listing) -> Result<()> {
        let cell = listed.cell;
        self.coverage().add_listing(cell, listing);
        let reader = self.engine.reader(cell, self.depth);
        let mut batches = vec![Vec::new()];
        let mut rows = 0;
        let mut uncached = Vec::new();
        for object in &listing.objects {
            let Some(segment) = self.engine.objects.cached(cell, object, &reader) else {
                uncached.push(object);
                continue;
            };
            self.coverage().add_object(cell, object, Ok(&segment));
            rows += segment.rows.len();
            batches.resize_with(rows / ROWS_IN_A_BATCH + 1, Vec::new);
            batches[rows / ROWS_IN_A_BATCH].push(Part::whole(cell, object, segment, &listed.handling));
        }
        self.progress.add_done(listing.objects.len() - uncached.len());
        let turn = self.engine.turns.acquire().await;
        let batches = stream::iter(batches).map(|parts| self.folds.clone().visit(parts).boxed());
        batches.buffer_unordered(2 * rayon::current_num_threads()).collect::<()>().await;
        drop(turn);
        // Boxed, so that the objects that wait their turn hold no large future.
        let visits = stream::iter(0..uncached.len()).map(|index| self.visit(listed, uncached[index]).boxed());
        visits.buffer_unordered(CONCURRENT_OBJECTS).collect::<()>().await;
        Ok(())
    }

    async fn visit(&self, listed: &ListedCell<'a>, object: &Object) {
        let segment = self.engine.segment(listed.cell, object, self.depth).await;
        if let Ok(segment) = &segment {
            let part = Part::whole(listed.cell, object, segment.clone(), &listed.handling);
            self.folds.clone().visit(vec![part]).await;
        }
        self.coverage().add_object(listed.cell, object, segment.as_deref());
        self.progress.add_done(1);
    }
}
