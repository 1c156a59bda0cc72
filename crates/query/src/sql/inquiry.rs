//! One question to one cell's table: which statements it takes, and what they cost.

use std::sync::{Arc, Mutex};

use chrono::Utc;
use dlqx_connectors::sql::{Answer, Statement};
use dlqx_model::{Narrowing, Query, Result, SqlUsage, Time, TimeRange, time::Buckets};
use futures::future::BoxFuture;

use super::{
    Need, Table,
    census::{Census, read},
    lines::{self, Aim},
    tasks::Tasks,
};
use crate::{
    Engine, Grain, Marks,
    scan::{
        Cell, on_cpu,
        segment::{Part, Role, Segment},
    },
};

type Visit<'a> = &'a (dyn Fn(Part) -> BoxFuture<'static, ()> + Sync);

pub(crate) struct Inquiry<'a> {
    pub(super) engine: &'a Engine,
    pub(super) cell: &'a Cell,
    pub(super) table: &'a Table,
    pub(super) query: &'a Query,
    pub(super) began: Time,
    /// As they were when it began, so that the sieve and the statuses agree.
    marks: Arc<Marks>,
    usage: Mutex<SqlUsage>,
}

pub(crate) struct Findings {
    /// Has the unreadable lines.
    pub census: Arc<Census>,
    pub usage: SqlUsage,
}

impl<'a> Inquiry<'a> {
    pub fn new(engine: &'a Engine, cell: &'a Cell, table: &'a Table, query: &'a Query) -> Self {
        Self { engine, cell, table, query, began: Utc::now(), marks: cell.marks(), usage: Mutex::default() }
    }

    pub(super) fn tasks<'b>(&'b self, sieve: Option<&'b str>) -> Tasks<'b> {
        Tasks {
            cell: self.cell,
            table: self.table,
            rules: &self.engine.rules,
            filter: &self.query.filter,
            sieve,
            object: None,
        }
    }

    pub async fn answer(self, need: &Need, visit: Visit<'_>) -> Result<Findings> {
        let range = if let Need::Contrast(contrast) = need { contrast.range } else { self.query.scope.range() };
        let (sieve, bucket_seconds) = match need {
            Need::Deaths(Grain::Crowds(seconds)) => (None, *seconds),
            Need::Deaths(Grain::CrowdsOutside(sieve)) => (Some(sieve.clone()), Buckets::of(range).seconds()),
            _ => (self.marks.sieve().map(Arc::new), Buckets::of(range).seconds()),
        };
        let sieve = sieve.map(|sieve| sieve.may_hold_in_sql("id"));
        let tasks = self.tasks(sieve.as_deref());
        // A selection that is outside the range leaves nothing to match, whatever is counted.
        let selection = self.selection_in(range).unwrap_or(range);
        let selected = self.census(tasks, selection, bucket_seconds);

        let census = match need {
            Need::Counts if selection != range => {
                let (whole, selected) = tokio::try_join!(self.census(tasks, range, bucket_seconds), selected)?;
                self.hand_over(whole.segments(), Role::Backdrop, visit).await;
                self.hand_over(selected.segments(), Role::Selected, visit).await;
                whole
            }
            _ => selected.await?,
        };
        let aim =
            || Aim::new(&self.part("", &census.stand_ins, Role::Whole), &self.query.filter, selection, bucket_seconds);
        let aimed = match *need {
            Need::Counts if selection != range => None,
            Need::Deaths(Grain::Each) => Some(aim()?.newest(None, None)),
            Need::Counts | Need::Deaths(_) => {
                self.hand_over(census.segments(), Role::Whole, visit).await;
                None
            }
            Need::Newest { until, limit } => Some(aim()?.newest(until, Some(limit))),
            Need::Sample(size) => {
                visit(self.part("", &census.stand_ins, Role::Backdrop)).await;
                Some(Some((selection, aim()?.samples(size, None))))
            }
            Need::Contrast(contrast) => {
                Some(Some((self.query.scope.range(), aim()?.samples(contrast.size, Some(contrast)))))
            }
        };
        if let Some(aimed) = aimed {
            self.hand_over(census.whole_lines(), Role::Whole, visit).await;
            if let Some((window, select)) = aimed {
                self.fetch(tasks.statement(window, &select), visit).await?;
            }
        }
        let usage = self.usage.into_inner().expect("nothing panics under this lock");
        Ok(Findings { census, usage: SqlUsage { cost_so_far_usd: self.table.client.cost_so_far(), ..usage } })
    }

    fn selection_in(&self, range: TimeRange) -> Option<TimeRange> {
        self.query.filter.0.iter().try_fold(range, |range, step| match step {
            Narrowing::Died(time) => time.overlap(&range),
            _ => Some(range),
        })
    }

    async fn fetch(&self, statement: Statement, visit: Visit<'_>) -> Result<()> {
        let mut answer = self.table.client.run(statement);
        let line = |row| lines::columns(row).and_then(|[object, line, copies]| Ok((object, line, read(&copies)?)));
        while let Some(rows) = answer.next_page().await? {
            let (reader, lines) = (self.cell.reader.clone(), rows.into_iter().map(line).collect::<Result<_>>()?);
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
        Part {
            cell: self.cell.name.clone(),
            object: object.into(),
            segment: segment.clone(),
            marks: self.marks.clone(),
            role,
        }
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
