//! How each cell stands. No message is received.

use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use dlqx_cell::{Cell, source::Collect};
use dlqx_collect::check_is_unused;
use dlqx_model::{
    CellOverview, DeadSetState, Error, Filter, Gaps, OVERVIEW_HOURS, Overview, OverviewRequest, Query, Result, Role,
    TaskCounts, Time, TimeRange,
};
use futures::{FutureExt, StreamExt, future::BoxFuture, stream};

use super::{Explorer, discovering::label_of};
use crate::Actor;

const CELLS_AT_ONCE: usize = 32;

impl Explorer {
    /// What the brokers tell, and whether the login may read each queue.
    pub async fn queues(&self, actor: &Actor, request: OverviewRequest) -> Result<Overview> {
        self.each_cell(actor, &request, |cell| self.queue_with_rights(cell).boxed()).await
    }

    pub async fn overview(&self, actor: &Actor, request: OverviewRequest) -> Result<Overview> {
        let _slot = self.scans.take_slot()?;
        self.each_cell(actor, &request, |cell| self.cell_with_tasks(cell).boxed()).await
    }

    async fn each_cell<'a>(
        &'a self,
        actor: &Actor,
        request: &OverviewRequest,
        describe: impl Fn(&'a Cell) -> BoxFuture<'a, CellOverview>,
    ) -> Result<Overview> {
        let described: Vec<_> = self.requested_cells(actor, request)?.into_iter().map(|cell| describe(cell)).collect();
        let cells = stream::iter(described).buffer_unordered(CELLS_AT_ONCE).collect().await;
        Ok(Overview::new(cells, self.unseen_in(actor, &request.environment), Utc::now()))
    }

    fn requested_cells(&self, actor: &Actor, request: &OverviewRequest) -> Result<Vec<&Arc<Cell>>> {
        let environment = &request.environment;
        let visible = self.policy.visible_to(actor)?.into_iter().find(|known| known.name == *environment);
        let unknown = || Error::invalid(format!("There is no environment {environment:?}."));
        let names = request.cells.clone().or(visible.map(|known| known.cells)).ok_or_else(unknown)?;
        self.policy.require(actor, Role::Viewer, environment, &names)?;
        names.iter().map(|name| self.engine.cells.get(environment, name)).collect()
    }

    async fn queue_with_rights(&self, cell: &Cell) -> CellOverview {
        let mut overview = self.as_broker_tells(cell).await;
        if let Some(collect) = cell.source.abilities.collect.as_ref().filter(|_| overview.problem.is_none()) {
            overview.problem = collect.queue.check_may_read().await.err().map(|error| error.message);
        }
        overview
    }

    async fn cell_with_tasks(&self, cell: &Cell) -> CellOverview {
        let mut overview = self.as_broker_tells(cell).await;
        // Looking at such a cell may cost money, so nobody should do it by opening the page.
        if cell.source.abilities.count_in_sql.is_some() {
            return overview;
        }
        let now = Utc::now();
        match self.count_tasks(cell, now).await {
            Ok((tasks, gaps)) => {
                let others = Gaps { queues: 0, uncollected: 0, ..gaps };
                overview.problem = overview.problem.or(others.describe());
                overview.oldest = tasks.oldest_open.or(overview.oldest.filter(|_| overview.uncollected > 0));
                overview.read_at = if overview.is_queue { overview.read_at } else { Some(now) };
                overview.tasks = Some(tasks);
            }
            Err(error) => overview.problem = overview.problem.or(Some(error.message)),
        }
        overview
    }

    /// All that a broker's cell holds, and an archive's last hours.
    async fn count_tasks(&self, cell: &Cell, now: Time) -> Result<(TaskCounts, Gaps)> {
        let last_hours = TimeRange::new(now - TimeDelta::hours(OVERVIEW_HOURS as i64), now)?;
        let range = if cell.source.reports_state() { TimeRange::EVER } else { last_hours };
        let query = Query::new(cell.whole_scope()?.over(range), Filter::default());
        let (mut tasks, gaps) = self.engine.glance(&query, now).await?;
        tasks.first_death = tasks.first_death.map(|first| now - self.scans.within_limit(now - first));
        Ok((tasks, gaps))
    }

    async fn as_broker_tells(&self, cell: &Cell) -> CellOverview {
        let mut overview =
            CellOverview { name: cell.name.to_string(), label: label_of(cell), ..CellOverview::default() };
        if let Some(found) = self.found_as(cell) {
            overview.origins = found.origins;
            overview.oldest = found.oldest;
        }
        let asked = match (&cell.source.abilities.collect, &cell.source.abilities.report_dead_set) {
            (Some(collect), _) => self.add_queue(cell, collect, &mut overview).await,
            (_, Some(set)) => set.state().await.map(|state| add_dead_set(state, &mut overview)),
            (None, None) => add_partitions(cell, &mut overview).await,
        };
        overview.problem = asked.err().map(|error| error.message);
        overview
    }

    async fn add_queue(&self, cell: &Cell, collect: &Collect, overview: &mut CellOverview) -> Result<()> {
        let collected = self.collected(cell).await?;
        overview.is_queue = true;
        overview.read_at = collected.until;
        let depth = collect.queue.depth().await?;
        let held = depth.waiting + depth.in_progress;
        overview.depth = Some(held);
        overview.uncollected = held.saturating_sub(collected.archived_in_queue());
        if held == 0 {
            overview.oldest = None;
            return Ok(());
        }
        overview.expires_at = collected.last_pass.and_then(|pass| pass.expires_at);
        let is_safe = collect.queue.foresee_look_is_safe().await;
        overview.obstacle = is_safe.and(check_is_unused(cell, &depth)).err().map(|error| error.message);
        Ok(())
    }
}

fn add_dead_set(DeadSetState { depth, oldest, expires_at, retention }: DeadSetState, overview: &mut CellOverview) {
    overview.depth = Some(depth);
    overview.oldest = oldest;
    overview.expires_at = expires_at;
    overview.retention = Some(retention);
}

async fn add_partitions(cell: &Cell, overview: &mut CellOverview) -> Result<()> {
    let Some(stream) = &cell.source.abilities.report_partitions else { return Ok(()) };
    let partitions = stream.partitions().await?;
    overview.depth = Some(partitions.iter().map(|one| one.next_offset - one.first_offset).sum());
    overview.oldest = partitions.iter().filter_map(|one| one.oldest).min();
    overview.expires_at = partitions.iter().filter_map(|one| one.expires_at).min();
    Ok(())
}
