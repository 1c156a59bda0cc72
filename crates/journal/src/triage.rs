//! Which patterns each cell has shown, and what the team did about them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use dlqx_model::{Alert, Result, Time, TriageEntry, time::from_micros};
use serde::{Deserialize, Serialize};

use crate::{Journal, Json, alerts, audit, failed, name_of, row, sql};

const ROWS_PER_STATEMENT: usize = 500;

/// Stored as JSON, so a new field needs a default.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Watch {
    /// From when on the cell's patterns are known.
    pub since: Time,
    /// A pattern that was first seen before this may be older than it looks.
    pub new_after: Time,
    pub looked_at: Time,
    /// The end of the last spike.
    pub spike_until: Option<Time>,
    /// By pattern, the triaged `p1` ids that were seen among its tasks. Nothing until the first look by the `p2` rules.
    pub p1_ids: Option<BTreeMap<String, BTreeSet<String>>>,
}

#[derive(Clone, Debug)]
pub struct Sighting {
    pub cell: String,
    pub pattern: String,
    pub first_seen: Time,
    pub last_seen: Time,
}

row! {
    struct SightingRow {
        cell: String,
        pattern: String,
        first_seen: i64,
        last_seen: i64,
    }
}

impl Journal {
    /// By cell.
    pub async fn watches(&self, environment: &str) -> Result<HashMap<String, Watch>> {
        let select = sql("SELECT cell, watch FROM watches WHERE environment = $1").bind(environment);
        let rows: Vec<(String, Json<Watch>)> = select.all(&mut *self.read().await?).await?;
        Ok(rows.into_iter().map(|(cell, watch)| (cell, watch.0)).collect())
    }

    /// By pattern, in every cell of the environment.
    pub async fn sightings(&self, environment: &str, patterns: &[&str]) -> Result<HashMap<String, Vec<Sighting>>> {
        let mut found: HashMap<_, Vec<_>> = HashMap::new();
        for patterns in patterns.chunks(ROWS_PER_STATEMENT) {
            let select =
                sql("SELECT cell, pattern, first_seen, last_seen FROM sightings WHERE environment = ? AND pattern");
            let rows: Vec<SightingRow> = select.bind(environment).among(patterns).all(&mut *self.read().await?).await?;
            for SightingRow { cell, pattern, first_seen, last_seen } in rows {
                let first_seen = from_micros(first_seen);
                let last_seen = from_micros(last_seen);
                found.entry(pattern.clone()).or_default().push(Sighting { cell, pattern, first_seen, last_seen });
            }
        }
        Ok(found)
    }

    /// In one transaction, so that a crash cannot leave a pattern known and its alert unraised.
    /// A look is dropped if another server has recorded one since, so that nothing is news twice.
    pub async fn record_look(
        &self,
        environment: &str,
        cell: &str,
        last_looked_at: Option<Time>,
        watch: Watch,
        seen: &[Sighting],
        raised: &[Alert],
    ) -> Result<()> {
        let mut transaction = self.write().await?;
        let stored = sql("SELECT watch FROM watches WHERE environment = $1 AND cell = $2").bind(environment).bind(cell);
        let stored: Option<(Json<Watch>,)> = stored.optional(&mut transaction).await?;
        if stored.map(|(Json(watch),)| watch.looked_at) != last_looked_at {
            return Ok(());
        }
        let keep = "INSERT INTO watches VALUES ($1, $2, $3) ON CONFLICT (environment, cell) DO UPDATE SET watch = excluded.watch";
        sql(keep).bind(environment).bind(cell).bind(Json(watch)).run(&mut transaction).await?;
        for seen in seen.chunks(ROWS_PER_STATEMENT) {
            let insert = sql("INSERT INTO sightings VALUES ").each("(?, ?, ?, ?, ?)", seen, |row, one| {
                row.bind(environment).bind(&one.pattern).bind(&one.cell).bind(one.first_seen).bind(one.last_seen)
            });
            let widen = " ON CONFLICT (environment, pattern, cell) DO UPDATE SET \
                first_seen = CASE WHEN excluded.first_seen < sightings.first_seen THEN excluded.first_seen ELSE sightings.first_seen END, \
                last_seen = CASE WHEN excluded.last_seen > sightings.last_seen THEN excluded.last_seen ELSE sightings.last_seen END";
            insert.then(widen).run(&mut transaction).await?;
        }
        for alert in raised {
            alerts::raise(&mut transaction, alert).await?;
        }
        transaction.commit().await.map_err(failed)
    }

    pub async fn add_triage_entry(&self, entry: &TriageEntry) -> Result<()> {
        let mut transaction = self.write().await?;
        let insert = sql("INSERT INTO triage_entries (environment, entry) VALUES ($1, $2)");
        insert.bind(&entry.environment).bind(Json(entry)).run(&mut transaction).await?;
        let action = format!("pattern.{}", name_of(entry.action).unwrap_or_default());
        let detail = serde_json::to_string(entry).map_err(failed)?;
        audit(&mut transaction, None, &action, Some(&entry.actor), Some(&detail)).await?;
        transaction.commit().await.map_err(failed)
    }

    pub async fn count_triage_entries(&self, environment: &str) -> Result<i64> {
        let select = sql("SELECT count(*) FROM triage_entries WHERE environment = $1").bind(environment);
        let rows: Vec<(i64,)> = select.all(&mut *self.read().await?).await?;
        Ok(rows.first().map_or(0, |(count,)| *count))
    }

    /// Newest first. People write these, so they are few enough to read whole.
    pub async fn triage_entries(&self, environment: Option<&str>) -> Result<Vec<TriageEntry>> {
        let select =
            "SELECT entry FROM triage_entries WHERE environment = coalesce($1, environment) ORDER BY number DESC";
        let rows: Vec<(Json<TriageEntry>,)> = sql(select).bind(environment).all(&mut *self.read().await?).await?;
        Ok(rows.into_iter().map(|(Json(entry),)| entry).collect())
    }
}
