//! Lists and reads the dead rows of any table that has an id and a time of death.

use std::{collections::HashMap, ops::Range, sync::Arc};

use dlqx_model::{Error, Result, TimeRange};
use tokio::sync::OnceCell;

use super::link::{Link, Statement, quoted, sql};
use crate::dead_set::Entry;

const IDS_A_PAGE: i64 = 2000;

pub struct Rows {
    pub link: Arc<Link>,
    /// Quoted, with its schema.
    pub table: String,
    id_column: String,
    time_column: String,
    /// A row is dead if each of these columns has its value.
    only: Vec<(String, String)>,
    layout: OnceCell<Layout>,
}

/// The parts of a statement that depend on the columns' types. The table is called `job` in them.
pub struct Layout {
    pub id: String,
    /// Makes an array of ids from one of texts.
    pub as_ids: String,
    time: String,
    /// The time of death in microseconds.
    pub micros: String,
    /// It takes the statement's first value, which `Rows::statement` binds.
    pub is_dead: String,
}

/// The time that a value in microseconds stands for.
fn time_from(micros: &str) -> String {
    format!("(timestamptz 'epoch' + {micros} * interval '1 microsecond')")
}

fn micros_within_reach(score: f64) -> i64 {
    let ever = TimeRange::EVER.micros();
    (score as i64).clamp(ever.start, ever.end - 1_000_000)
}

impl Rows {
    pub fn new(
        link: Arc<Link>,
        table: String,
        [id_column, time_column]: [&str; 2],
        only: Vec<(String, String)>,
    ) -> Self {
        Self {
            link,
            table,
            id_column: id_column.into(),
            time_column: time_column.into(),
            only,
            layout: OnceCell::new(),
        }
    }

    pub fn label(&self) -> String {
        format!("{}, table {}", self.link.address, self.table.replace('"', ""))
    }

    pub fn statement(&self, text: String) -> Statement {
        sql(text).bind(Vec::from_iter(self.only.iter().map(|(_, value)| value.clone())))
    }

    pub async fn layout(&self) -> Result<&Layout> {
        self.layout.get_or_try_init(|| self.read_layout()).await
    }

    async fn read_layout(&self) -> Result<Layout> {
        let columns = self.link.columns(&self.table).await?;
        if columns.is_empty() {
            return Err(Error::invalid(format!("{}: there is no such table.", self.label())));
        }
        let type_of = |column: &String| {
            let known = || Vec::from_iter(columns.keys().cloned()).join(", ");
            columns
                .get(column)
                .ok_or_else(|| Error::invalid(format!("{} has no column {column:?}, only {}.", self.label(), known())))
        };
        if !type_of(&self.time_column)?.starts_with("timestamp") {
            return Err(Error::invalid(format!(
                "{}: the time of death, {:?}, must be a timestamp.",
                self.label(),
                self.time_column
            )));
        }
        let time = format!("job.{}", quoted(&self.time_column));
        let mut is_dead = format!("$1::text[] IS NOT NULL AND {time} >= timestamptz 'epoch' AND isfinite({time})");
        for (number, (column, _)) in (1..).zip(&self.only) {
            is_dead +=
                &format!(" AND job.{} = ($1::text[])[{number}]::{}", quoted(column), unbounded(type_of(column)?));
        }
        Ok(Layout {
            id: format!("job.{}", quoted(&self.id_column)),
            as_ids: format!("::text[]::{}[]", unbounded(type_of(&self.id_column)?)),
            micros: format!("(extract(epoch FROM {time}) * 1000000)::bigint"),
            time,
            is_dead,
        })
    }

    pub async fn counts(&self, bounds: &[f64]) -> Result<Vec<u64>> {
        let Layout { micros, is_dead, .. } = self.layout().await?;
        let select = format!(
            "SELECT width_bucket({micros}, $2), count(*) FROM {} AS job WHERE {is_dead} GROUP BY 1",
            self.table
        );
        let select = self.statement(select).bind(Vec::from_iter(bounds.iter().map(|bound| *bound as i64)));
        let mut counts = vec![0; bounds.len() + 1];
        for (run, count) in self.link.read::<(i32, i64)>(select).await? {
            counts[run as usize] = count as u64;
        }
        Ok(counts)
    }

    pub async fn entries(&self, scores: Range<f64>) -> Result<Vec<Entry>> {
        let Layout { id, time, micros, is_dead, .. } = self.layout().await?;
        let select = format!(
            "SELECT {micros}, {id}::text FROM {} AS job WHERE {is_dead} AND {time} >= {} AND {time} < {} \
             AND ({micros} > $2 OR $4::text IS NULL OR {id}::text > $4) AND {id} IS NOT NULL ORDER BY {time}, {id}::text LIMIT $5",
            self.table,
            time_from("$2"),
            time_from("$3"),
        );
        let mut entries: Vec<Entry> = Vec::new();
        loop {
            let from = entries.last().map_or(micros_within_reach(scores.start), |last| last.dead_at);
            let after = entries.last().map(|last| last.id.to_string());
            let page = self.statement(select.clone()).bind(from).bind(micros_within_reach(scores.end));
            let page: Vec<(i64, String)> = self.link.read(page.bind(after).bind(IDS_A_PAGE)).await?;
            let is_last = (page.len() as i64) < IDS_A_PAGE;
            let entry = |(dead_at, id): (i64, String)| Entry {
                score: dead_at as f64,
                dead_at,
                id: id.into(),
                member: Default::default(),
            };
            entries.extend(page.into_iter().map(entry));
            if is_last {
                return Ok(entries);
            }
        }
    }

    /// The rows of each death as JSON: none if it is no longer there, and several where ids are not unique.
    pub async fn read(&self, entries: &[Entry]) -> Result<Vec<Vec<String>>> {
        let Layout { id, as_ids, micros, is_dead, .. } = self.layout().await?;
        let select = format!(
            "SELECT {micros}, {id}::text, row_to_json(job.*)::text FROM {} AS job WHERE {is_dead} AND {id} = ANY($2{as_ids})",
            self.table
        );
        let ids: Vec<_> = entries.iter().map(|entry| &*entry.id).collect();
        let rows: Vec<(i64, String, String)> = self.link.read(self.statement(select).bind(ids)).await?;
        let mut by_death: HashMap<_, Vec<_>> = HashMap::new();
        for (dead_at, id, row) in rows {
            by_death.entry((dead_at, id)).or_default().push(row);
        }
        Ok(entries
            .iter()
            .map(|entry| by_death.remove(&(entry.dead_at, entry.id.to_string())).unwrap_or_default())
            .collect())
    }
}

/// A cast to `character` alone would keep one letter.
fn unbounded(column_type: &str) -> &str {
    if column_type == "character" { "bpchar" } else { column_type }
}
