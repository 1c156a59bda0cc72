//! One question to one cell's table: which statements it takes, and what they cost.

use std::sync::{Arc, Mutex};

use chrono::Utc;
use dlqx_cell::{
    Cell, on_cpu,
    sql::{Answer, Statement, Table},
};
use dlqx_model::{Narrowing, Query, Result, SqlUsage, Time, TimeRange, time::Buckets};
use futures::future::BoxFuture;

use super::{
    Need,
    aggregate::{Aggregate, read},
    lines::{self, Fetch, Line, LineSelector},
    tasks::Tasks,
};
use crate::{
    Engine, Granularity,
    scan::{
        part::{Handling, Part, Role},
        segment::{Depth, Segment},
    },
};

type Visit<'a> = &'a (dyn Fn(Part) -> BoxFuture<'static, ()> + Sync);

pub(crate) struct TableQuery<'a> {
    pub(super) engine: &'a Engine,
    pub(super) cell: &'a Cell,
    pub(super) table: &'a Table,
    pub(super) query: &'a Query,
    pub(super) began: Time,
    pub(super) depth: Depth,
    /// As they were when it began, so that the Bloom filter and the statuses agree.
    handling: Handling,
    usage: Mutex<SqlUsage>,
}

pub(crate) struct TableAnswer {
    /// Has the unreadable lines.
    pub aggregate: Arc<Aggregate>,
    pub usage: SqlUsage,
}

impl<'a> TableQuery<'a> {
    pub fn new(
        engine: &'a Engine,
        cell: &'a Cell,
        table: &'a Table,
        query: &'a Query,
        handling: Handling,
        depth: Depth,
    ) -> Self {
        Self { depth, engine, cell, table, query, began: Utc::now(), handling, usage: Mutex::default() }
    }

    pub(super) fn tasks<'b>(&'b self, bloom_filter: Option<&'b str>) -> Tasks<'b> {
        Tasks {
            source: &self.cell.source,
            is_masked: !self.engine.masks.is_empty(),
            table: self.table,
            rules: &self.engine.rules,
            corrections: &self.handling.corrections,
            filter: &self.query.filter,
            grouped_by: None,
            bloom_filter,
            object: None,
        }
    }

    pub async fn answer(self, need: &Need, visit: Visit<'_>) -> Result<TableAnswer> {
        let range = if let Need::Contrast(contrast) = need { contrast.range } else { self.query.scope.range() };
        let (bloom_filter, bucket_seconds) = match need {
            Need::Deaths(Granularity::Groups(seconds)) => (None, *seconds),
            Need::Deaths(Granularity::GroupsOutside(bloom_filter)) => {
                (Some(bloom_filter.clone()), Buckets::of(range).seconds())
            }
            _ => (self.handling.statuses.bloom_filter().map(Arc::new), Buckets::of(range).seconds()),
        };
        let bloom_filter = bloom_filter.map(|bloom_filter| bloom_filter.may_hold_in_sql("id"));
        let grouped_by = if let Need::Values(field) = need { Some(field) } else { None };
        let tasks = Tasks { grouped_by, ..self.tasks(bloom_filter.as_deref()) };
        // A selection that is outside the range leaves nothing to match, whatever is counted.
        let selection = self.selection_in(range).unwrap_or(range);
        let selected = self.aggregate(tasks, selection, bucket_seconds);

        if matches!(need, Need::Counts) && selection != range {
            let (whole, selected) = tokio::try_join!(self.aggregate(tasks, range, bucket_seconds), selected)?;
            self.hand_over(whole.segments(), Role::Backdrop, visit).await;
            self.hand_over(selected.segments(), Role::Selected, visit).await;
            return Ok(self.finish(whole));
        }

        let aggregate = selected.await?;
        let representatives = self.part("", &aggregate.representatives, Role::Backdrop);
        let selector = || LineSelector::new(&representatives, &self.query.filter, selection, bucket_seconds);
        let fetch = match *need {
            Need::Deaths(Granularity::Each) => selector()?.newest(None, None),
            Need::Counts
            | Need::Values(_)
            | Need::Deaths(Granularity::Groups(_) | Granularity::GroupsOfOpenTasks | Granularity::GroupsOutside(_)) => {
                self.hand_over(aggregate.segments(), Role::Whole, visit).await;
                return Ok(self.finish(aggregate));
            }
            Need::Newest { until, limit, .. } => selector()?.newest(until, Some(limit)),
            Need::Sample(size) => {
                visit(representatives.clone()).await;
                Some(Fetch { window: selection, select: selector()?.samples(size, None) })
            }
            Need::Contrast(contrast) => Some(Fetch {
                window: self.query.scope.range(),
                select: selector()?.samples(contrast.size, Some(contrast)),
            }),
        };
        self.hand_over(aggregate.whole_lines(), Role::Whole, visit).await;
        if let Some(Fetch { window, select }) = fetch {
            self.fetch(tasks.statement(window, &select), visit).await?;
        }
        Ok(self.finish(aggregate))
    }

    fn finish(&self, aggregate: Arc<Aggregate>) -> TableAnswer {
        let usage = *self.usage.lock().expect("nothing panics under this lock");
        TableAnswer { aggregate, usage: SqlUsage { cost_so_far_usd: self.table.client.cost_so_far(), ..usage } }
    }

    fn selection_in(&self, range: TimeRange) -> Option<TimeRange> {
        self.query.filter.0.iter().filter_map(Narrowing::time).try_fold(range, |range, time| time.overlap(&range))
    }

    async fn fetch(&self, statement: Statement, visit: Visit<'_>) -> Result<()> {
        let mut answer = self.table.client.run(statement);
        let line = |row| {
            lines::columns(row).and_then(|[object, text, copies]| Ok(Line { object, text, copies: read(&copies)? }))
        };
        while let Some(rows) = answer.next_page().await? {
            let reader = self.engine.reader(self.cell, self.depth);
            let lines = rows.into_iter().map(line).collect::<Result<_>>()?;
            for (object, segment) in on_cpu(move || lines::by_object(&reader, lines)).await {
                if let Some(bad) = segment.bad_records.first() {
                    return Err(lines::unexpected(format!("a line of {object}: {}", bad.cause)));
                }
                visit(self.part(&object, &segment, Role::Selected)).await;
            }
        }
        self.note(&answer);
        Ok(())
    }

    fn hand_over<'b>(
        &self,
        segments: impl Iterator<Item = (&'b str, &'b Arc<Segment>)>,
        role: Role,
        visit: Visit<'_>,
    ) -> BoxFuture<'static, ()> {
        let visits = Vec::from_iter(segments.map(|(object, segment)| visit(self.part(object, segment, role))));
        Box::pin(async move { _ = futures::future::join_all(visits).await })
    }

    fn part(&self, object: &str, segment: &Arc<Segment>, role: Role) -> Part {
        Part::new(self.cell.name.clone(), object.into(), segment.clone(), &self.handling, role)
    }

    pub(super) fn note(&self, answer: &Answer) {
        let bytes_scanned = answer.bytes_scanned();
        let one = SqlUsage {
            statements: 1,
            bytes_scanned,
            cost_usd: self.table.client.cost(bytes_scanned),
            cost_so_far_usd: None,
        };
        self.usage.lock().expect("nothing panics under this lock").add(one);
    }
}
