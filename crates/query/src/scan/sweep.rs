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
    Fold, Folds, Listed, Progress,
    coverage::Coverage,
    listing::{Contents, ListedCell},
    reading::Reading,
    segment::Depth,
};
use crate::{
    Engine, Statuses,
    sql::{Need, TableQuery},
};

const CONCURRENT_OBJECTS: usize = 128;
/// Cached objects are folded in batches, since handing a job to a thread costs about as much as folding a small one.
const ROWS_IN_A_BATCH: u64 = 32_000;

pub(crate) struct Sweep<'a, F> {
    pub fold: F,
    pub coverage: Coverage<'a>,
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
    pub async fn sweep<F: Fold>(&self, need: Need, blank: F) -> Result<Sweep<'a, F>> {
        self.sweep_into(need, Arc::new(Folds::new(blank))).await
    }

    /// For a caller that looks at the folds meanwhile.
    pub async fn sweep_into<F: Fold>(&self, need: Need, folds: Arc<Folds<F>>) -> Result<Sweep<'a, F>> {
        let Self { engine, query, progress, started, ref cells, ref stale_because } = *self;
        progress.begin_pass();
        let least_lag = cells.iter().map(|listed| listed.cell.source.knowledge.delivery_lag.least()).max();
        let coverage = Mutex::new(Coverage::new(query.scope.range(), least_lag.unwrap_or_default()));
        let fields = [&query.filter.compared_fields(), need.fields()].concat();
        let depth = fields.iter().map(Depth::of).fold(Depth::Fields, Depth::max);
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
        progress.end_pass();
        let fold = on_cpu(move || folds.finish()).await;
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
        let visit = |part| {
            let folds = self.folds.clone();
            on_cpu(move || folds.visit(&part)).boxed()
        };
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
        let reading = Reading::new(self.engine, cell, listed.handling.clone(), self.depth, self.folds.clone());
        let uncached = self.over_cached(listed, listing, &reading).await;
        // Boxed, so that the objects that wait their turn hold no large future.
        let visits = stream::iter(0..uncached.len()).map(|index| self.visit(listed, uncached[index], &reading).boxed());
        visits.buffer_unordered(CONCURRENT_OBJECTS).collect::<()>().await;
        Ok(())
    }

    /// Returns the objects of which memory holds too little, in the listing's order.
    async fn over_cached<'l>(
        &self,
        listed: &ListedCell<'a>,
        listing: &'l Listing,
        reading: &Arc<Reading<F>>,
    ) -> Vec<&'l Object> {
        let mut batches = vec![Vec::new()];
        let mut rows = 0;
        let mut uncached = Vec::new();
        for (place, object) in listing.objects.iter().enumerate() {
            let key = reading.key(listed.cell, object);
            let Some(counted) = self.engine.objects.counted(&key) else {
                uncached.push(place);
                continue;
            };
            rows += counted.tasks();
            let batch = (rows / ROWS_IN_A_BATCH) as usize;
            batches.resize_with(batch + 1, Vec::new);
            batches[batch].push((place, key, object.clone(), counted));
        }
        let fold = |batch: Vec<(usize, _, Object, Arc<_>)>| {
            let reading = reading.clone();
            let visit = move |(place, key, object, counted): (usize, _, Object, Arc<_>)| {
                (place, reading.visit_cached(&key, &object, &counted).then_some(counted))
            };
            on_cpu(move || Vec::from_iter(batch.into_iter().map(visit))).boxed()
        };
        let _turn = self.engine.turns.acquire().await;
        let mut folded = stream::iter(Vec::from_iter(batches.into_iter().map(fold)))
            .buffer_unordered(2 * rayon::current_num_threads());
        while let Some(batch) = folded.next().await {
            for (place, counted) in batch {
                match counted {
                    Some(counted) => self.coverage().add_object(listed.cell, &listing.objects[place], Ok(&counted)),
                    None => uncached.push(place),
                }
            }
        }
        self.progress.add_done(listing.objects.len() - uncached.len());
        uncached.sort_unstable();
        uncached.into_iter().map(|place| &listing.objects[place]).collect()
    }

    async fn visit(&self, listed: &ListedCell<'a>, object: &Object, reading: &Arc<Reading<F>>) {
        let counted = reading.clone().visit(self.engine, listed.cell, object).await;
        self.coverage().add_object(listed.cell, object, counted.as_deref());
        self.progress.add_done(1);
    }
}
