//! A framework's table of jobs. What differs between frameworks is in a `Framework`.

use std::{borrow::Cow, collections::HashMap, fmt::Debug, marker::PhantomData, ops::Range};

use async_trait::async_trait;
use dlqx_cell::{destination::DeathId, source::Fate};
use dlqx_model::{Error, Result, Time, json, time::from_micros};
use dlqx_records::Failure;
use dlqx_records::parse_time;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{
    link::{Columns, Link, quoted, sql},
    rows::{Layout, Rows},
};
use crate::dead_set::{DeadSet, Entry, FrameworkConfig, Job, JobRecord, Retention, Retried, Retry, Revival};

#[async_trait]
pub trait Framework: Debug + Send + Sync + 'static {
    const NAME: &str;
    /// Its `kind` in the configuration.
    const KIND: &str;
    const USUAL_SCHEMA: &str;
    const TABLE: &str;
    /// By these a table is known to be this framework's.
    const COLUMNS: &[&str];
    const QUEUE_COLUMN: &str;
    const ARGUMENTS_COLUMN: &str;
    const DEAD_STATE: &str;
    const DEAD_AT_COLUMN: &str;
    const COMPLETED_AT_COLUMN: &str;
    /// Its retry is known to be what `retry` says in these versions of its schema.
    const VERSIONS: Range<i64>;

    fn record(row: &Row) -> JobRecord;

    fn retention(newest: Option<&Row>) -> Retention;

    /// Nothing if the schema does not tell. `schema` is quoted.
    async fn version(link: &Link, schema: &str) -> Result<Option<i64>>;

    /// The assignments of its own retry. The table is called `job`.
    fn retry(columns: &Columns) -> String;
}

#[derive(Debug, Deserialize, Serialize)]
pub struct JobsConfig<F> {
    pub url: Url,
    pub schema: Option<String>,
    #[serde(skip)]
    pub framework: PhantomData<F>,
}

pub struct Jobs<F> {
    rows: Rows,
    /// Quoted.
    schema: String,
    framework: PhantomData<F>,
}

/// A JSON object whose values are still JSON text.
pub struct Row<'a>(Vec<(Cow<'a, str>, &'a str)>);

impl<'a> Row<'a> {
    pub fn new(object: &'a str) -> Self {
        Self(json::children(object).unwrap_or_default())
    }

    pub fn json(&self, key: &str) -> Option<&'a str> {
        self.0.iter().find(|(own, _)| own == key).map(|(_, value)| *value).filter(|value| *value != "null")
    }

    pub fn text(&self, key: &str) -> String {
        json::text(self.json(key).unwrap_or_default()).into_owned()
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        self.json(key)?.parse().ok()
    }

    pub fn time(&self, key: &str) -> Option<Time> {
        parse_time(&self.text(key))
    }

    pub fn object(&self, key: &str) -> Self {
        Self::new(self.json(key).unwrap_or_default())
    }

    /// Those of these keys that hold something.
    pub fn details(&self, keys: &[&str]) -> Vec<(String, String)> {
        let values = keys.iter().filter_map(|key| Some((key.to_string(), self.json(key)?.to_owned())));
        values.filter(|(_, value)| value != "{}" && value != "[]").collect()
    }

    /// A record with the last of the row's `errors`, and the others as its earlier attempts.
    pub fn with_errors(&self, read: fn(&Row) -> Failure) -> JobRecord {
        let mut errors: Vec<_> = self.object("errors").0.into_iter().map(|(_, error)| Self::new(error)).collect();
        JobRecord {
            failure: errors.pop().as_ref().map(read).unwrap_or_default(),
            earlier_attempts: errors.iter().map(|error| read(error).as_attempt(error.time("at"))).collect(),
            ..JobRecord::default()
        }
    }
}

impl<F: Framework> FrameworkConfig for JobsConfig<F> {
    const SHOWS_SUCCESS: bool = true;

    type Store = Jobs<F>;

    fn open(&self) -> Result<Jobs<F>> {
        let schema = quoted(self.schema.as_deref().unwrap_or(F::USUAL_SCHEMA));
        let table = format!("{schema}.{}", quoted(F::TABLE));
        let only = vec![("state".to_owned(), F::DEAD_STATE.to_owned())];
        let rows = Rows::new(Link::shared(&self.url)?, table, ["id", F::DEAD_AT_COLUMN], only);
        Ok(Jobs { rows, schema, framework: PhantomData })
    }
}

impl<F: Framework> Jobs<F> {
    /// Fails for a layout that we do not know.
    async fn assignments(&self) -> Result<String> {
        let Rows { link, table, .. } = &self.rows;
        let columns = link.columns(table).await?;
        if let Some(missing) = F::COLUMNS.iter().find(|column| !columns.contains_key(**column)) {
            return Err(Error::conflict(format!(
                "{table} has no column {missing}, so its layout is not one of {} that is known.",
                F::NAME
            )));
        }
        if let Some(version) = F::version(link, &self.schema).await?.filter(|version| !F::VERSIONS.contains(version)) {
            return Err(Error::conflict(format!(
                "{} has version {version} of its schema here, and only the retry of versions {} to {} is known.",
                F::NAME,
                F::VERSIONS.start,
                F::VERSIONS.end - 1
            )));
        }
        Ok(F::retry(&columns))
    }

    /// One statement. The inner error is the name of a unique index that refused it.
    async fn update(&self, assignments: &str, jobs: &[Revival]) -> Result<Result<Vec<Retried>, String>> {
        let Layout { id, as_ids, micros, is_dead, .. } = self.rows.layout().await?;
        let arguments: Vec<_> = jobs.iter().map(|job| job.arguments.as_deref()).collect();
        // Only then, since a login may have the right to update some columns alone.
        let edit = if arguments.iter().any(Option::is_some) {
            format!(", {0} = coalesce(death.edited::jsonb, job.{0})", F::ARGUMENTS_COLUMN)
        } else {
            String::new()
        };
        let update = format!(
            "UPDATE {} AS job SET {assignments}{edit} \
             FROM unnest($2{as_ids}, $3::bigint[], $4::text[]) AS death (job_id, micros, edited) \
             WHERE {is_dead} AND {id} = death.job_id AND {micros} = death.micros RETURNING {id}::text",
            self.rows.table
        );
        let (ids, times): (Vec<_>, Vec<_>) = jobs.iter().map(|job| (&*job.entry.id, job.entry.dead_at)).unzip();
        let update = self.rows.statement(update).bind(&ids).bind(times).bind(arguments);
        let updated = self.rows.link.write::<(String,)>(update).await?;
        Ok(updated.map(|updated| {
            let outcome =
                |id: &&str| if updated.iter().any(|(own,)| own == id) { Retried::Done } else { Retried::NotDead };
            ids.iter().map(outcome).collect()
        }))
    }
}

#[async_trait]
impl<F: Framework> DeadSet for Jobs<F> {
    fn label(&self) -> String {
        format!("{} {}", F::NAME, self.rows.label())
    }

    async fn counts(&self, bounds: &[f64]) -> Result<Vec<u64>> {
        self.rows.counts(bounds).await
    }

    async fn entries(&self, scores: Range<f64>) -> Result<Vec<Entry>> {
        self.rows.entries(scores).await
    }

    async fn read(&self, entries: &[Entry]) -> Result<Vec<Option<Job>>> {
        let rows = self.rows.read(entries).await?;
        Ok(entries
            .iter()
            .zip(rows)
            .map(|(entry, rows)| Some(F::record(&Row::new(rows.first()?)).into_job(entry)))
            .collect())
    }

    async fn retention(&self, newest: Option<&Entry>) -> Result<Retention> {
        let row = self.rows.read(newest.map(std::slice::from_ref).unwrap_or_default()).await?.concat().pop();
        Ok(F::retention(row.as_deref().map(Row::new).as_ref()))
    }

    async fn fates(&self, deaths: &[DeathId]) -> Result<Vec<Fate>> {
        let ids: Vec<_> = deaths.iter().map(|death| death.task_id.as_str()).collect();
        let Layout { id, as_ids, .. } = self.rows.layout().await?;
        let select = format!(
            "SELECT {id}::text, job.state::text, (extract(epoch FROM job.{}) * 1000000)::bigint FROM {} AS job \
             WHERE {id} = ANY($1{as_ids})",
            F::COMPLETED_AT_COLUMN,
            self.rows.table
        );
        let rows: Vec<(String, String, Option<i64>)> = self.rows.link.read(sql(select).bind(&ids)).await?;
        let fate = |state: &str, completed_at: Option<i64>| match (state, completed_at) {
            ("completed", Some(micros)) => Fate::Succeeded(from_micros(micros)),

            _ if state == F::DEAD_STATE => Fate::Dead,
            _ => Fate::Unfinished,
        };
        let mut fates = HashMap::new();
        for (id, state, completed_at) in rows {
            // pg-boss lets jobs of different queues share an id. Then it has succeeded only if all have.
            if fates.get(&id).is_none_or(|known| matches!(known, Fate::Succeeded(_))) {
                fates.insert(id, fate(&state, completed_at));
            }
        }
        Ok(ids.iter().map(|id| fates.get(*id).copied().unwrap_or(Fate::Unknown)).collect())
    }
}

#[async_trait]
impl<F: Framework> Retry for Jobs<F> {
    async fn check_layout(&self) -> Result<()> {
        self.assignments().await?;
        let may_update = sql("SELECT has_any_column_privilege($1, 'UPDATE')").bind(&self.rows.table);
        if self.rows.link.read::<(bool,)>(may_update).await? == [(true,)] {
            return Ok(());
        }
        Err(Error::forbidden(format!("This login may only read. A retry needs UPDATE on {}.", self.rows.table)))
    }

    async fn retry(&self, jobs: &[Revival]) -> Result<Vec<Retried>> {
        let assignments = self.assignments().await?;
        if let Ok(outcomes) = self.update(&assignments, jobs).await? {
            return Ok(outcomes);
        }
        // One job that has a live twin must not hold the others back.
        let mut outcomes = Vec::new();
        for job in jobs.chunks(1) {
            // Some may have been moved by now, whatever the error is.
            match self.update(&assignments, job).await.map_err(|error| Error::unavailable(error.message))? {
                Ok(outcome) => outcomes.extend(outcome),
                Err(index) => {
                    outcomes.push(Retried::Refused(format!("Another job has its unique key, by the index {index}")))
                }
            }
        }
        Ok(outcomes)
    }
}
