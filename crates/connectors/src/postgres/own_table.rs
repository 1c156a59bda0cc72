//! Any other table of failures, such as Laravel's `failed_jobs` or an outbox. Each row is a record with its columns as keys.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use async_trait::async_trait;
use dlqx_cell::source::Source;
use dlqx_model::{Error, Result, json};
use dlqx_records::{Fields, Places};
use serde::Deserialize;
use url::Url;

use super::{
    link::{Link, quoted},
    rows::Rows,
};
use crate::{
    SourceConfig,
    dead_set::{self, DeadSet, Entry, Job, Retention},
};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OwnTableConfig {
    url: Url,
    /// Without it, the table is looked for along the login's search path.
    schema: Option<String>,
    table: String,
    #[serde(default)]
    fields: Fields,
    /// A row counts only if each of these columns has its value.
    #[serde(default)]
    only: BTreeMap<String, toml::Value>,
}

struct OwnTable(Rows);

impl SourceConfig for OwnTableConfig {
    fn open(&self, _cell: &str) -> Result<Source> {
        let table: Vec<_> = self.schema.iter().chain([&self.table]).map(|name| quoted(name)).collect();
        let text = |value: &toml::Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
        let only = self.only.iter().map(|(column, value)| (column.clone(), text(value))).collect();
        let columns = [self.column_of("id")?, self.column_of("dead_at")?];
        let rows = Rows::new(Link::shared(&self.url)?, table.join("."), [&columns[0], &columns[1]], only);
        dead_set::source_without_retry(Arc::new(OwnTable(rows)), &self.fields)
    }
}

impl OwnTableConfig {
    fn column_of(&self, field: &str) -> Result<String> {
        let Some(Places(pointers)) = self.fields.get(field) else { return Ok(field.to_owned()) };
        match pointers
            .first()
            .filter(|_| pointers.len() == 1)
            .and_then(|pointer| json::pointer_keys(pointer))
            .as_deref()
        {
            Some([column]) => Ok(column.clone()),
            _ => Err(Error::invalid(format!(
                "`fields.{field}` must be one of the table's columns, written as \"/name\"."
            ))),
        }
    }
}

#[async_trait]
impl DeadSet for OwnTable {
    fn label(&self) -> String {
        format!("PostgreSQL {}", self.0.label())
    }

    async fn counts(&self, bounds: &[f64]) -> Result<Vec<u64>> {
        self.0.counts(bounds).await
    }

    async fn entries(&self, scores: Range<f64>) -> Result<Vec<Entry>> {
        self.0.entries(scores).await
    }

    async fn read(&self, entries: &[Entry]) -> Result<Vec<Option<Job>>> {
        let job = |rows: Vec<String>| {
            (!rows.is_empty()).then(|| Job { record: rows.join("\n").into(), is_readable: true, cautions: Vec::new() })
        };
        Ok(self.0.read(entries).await?.into_iter().map(job).collect())
    }

    async fn retention(&self, _: Option<&Entry>) -> Result<Retention> {
        Ok(Retention { max_age: None, in_words: "kept until the application deletes them".to_owned() })
    }
}
