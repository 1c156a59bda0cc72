//! Which patterns each cell has shown, and what the team did about them.

use std::collections::HashMap;

use dlqx_model::{Alert, Result, Time, TriageEntry, time::from_micros};
use serde::{Deserialize, Serialize};
use sqlx::{QueryBuilder, types::Json};

use crate::{Journal, alerts, audit, failed, name_of};

const ROWS_PER_STATEMENT: usize = 500;

/// Stored as JSON, so a new field needs a default.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Watch {
    /// From when on the cell's patterns are known.
    pub since: Time,
    /// A pattern that was first seen before this may be older than it looks.
    pub new_after: Time,
    pub looked_at: Time,
    /// The end of the last spike.
    pub spike_until: Option<Time>,
}

#[derive(Clone, Debug)]
pub struct Sighting {
    pub cell: String,
    pub pattern: String,
    pub first_seen: Time,
    pub last_seen: Time,
}

impl Journal {
    /// By cell.
    pub async fn watches(&self, environment: &str) -> Result<HashMap<String, Watch>> {
        let select = sqlx::query_as("SELECT cell, watch FROM watches WHERE environment = $1").bind(environment);
        let rows: Vec<(String, Json<Watch>)> = select.fetch_all(&self.pool).await.map_err(failed)?;
        Ok(rows.into_iter().map(|(cell, watch)| (cell, watch.0)).collect())
    }

    /// By pattern, in every cell of the environment.
    pub async fn sightings(&self, environment: &str, patterns: &[&str]) -> Result<HashMap<String, Vec<Sighting>>> {
        let mut found: HashMap<_, Vec<_>> = HashMap::new();
        for patterns in patterns.chunks(ROWS_PER_STATEMENT) {
            let mut select =
                QueryBuilder::new("SELECT cell, pattern, first_seen, last_seen FROM sightings WHERE environment = ");
            let mut list = select.push_bind(environment).push(" AND pattern IN (").separated(", ");
            patterns.iter().for_each(|pattern| _ = list.push_bind(pattern));
            let rows: Vec<(String, String, i64, i64)> =
                select.push(")").build_query_as().fetch_all(&self.pool).await.map_err(failed)?;
            for (cell, pattern, first, last) in rows {
                let (first_seen, last_seen) = (from_micros(first), from_micros(last));
                found.entry(pattern.clone()).or_default().push(Sighting { cell, pattern, first_seen, last_seen });
            }
        }
        Ok(found)
    }

    /// In one transaction, so that a crash cannot leave a pattern known and its alert unraised.
    pub async fn record_look(
        &self,
        environment: &str,
        cell: &str,
        watch: Watch,
        seen: &[Sighting],
        raised: &[Alert],
    ) -> Result<()> {
        let mut transaction = self.write().await?;
        let keep = "INSERT INTO watches VALUES ($1, $2, $3) ON CONFLICT (environment, cell) DO UPDATE SET watch = excluded.watch";
        sqlx::query(keep)
            .bind(environment)
            .bind(cell)
            .bind(Json(watch))
            .execute(&mut *transaction)
            .await
            .map_err(failed)?;
        for seen in seen.chunks(ROWS_PER_STATEMENT) {
            let mut insert = QueryBuilder::new("INSERT INTO sightings ");
            insert.push_values(seen, |mut row, sighting| {
                row.push_bind(environment).push_bind(&sighting.pattern).push_bind(&sighting.cell);
                row.push_bind(sighting.first_seen.timestamp_micros()).push_bind(sighting.last_seen.timestamp_micros());
            });
            insert.push(
                " ON CONFLICT (environment, pattern, cell) DO UPDATE SET \
                 first_seen = min(first_seen, excluded.first_seen), last_seen = max(last_seen, excluded.last_seen)",
            );
            insert.build().execute(&mut *transaction).await.map_err(failed)?;
        }
        for alert in raised {
            alerts::raise(&mut transaction, alert).await?;
        }
        transaction.commit().await.map_err(failed)
    }

    pub async fn add_triage_entry(&self, entry: &TriageEntry) -> Result<()> {
        let mut transaction = self.write().await?;
        let insert = sqlx::query("INSERT INTO triage_entries (environment, entry) VALUES ($1, $2)");
        insert.bind(&entry.environment).bind(Json(entry)).execute(&mut *transaction).await.map_err(failed)?;
        let action = format!("pattern.{}", name_of(entry.action).unwrap_or_default());
        let detail = serde_json::to_string(entry).map_err(failed)?;
        audit(&mut transaction, None, &action, Some(&entry.actor), Some(&detail)).await?;
        transaction.commit().await.map_err(failed)
    }

    /// Newest first. People write these, so they are few enough to read whole.
    pub async fn triage_entries(&self, environment: Option<&str>) -> Result<Vec<TriageEntry>> {
        let select =
            "SELECT entry FROM triage_entries WHERE environment = coalesce($1, environment) ORDER BY number DESC";
        let rows: Vec<Json<TriageEntry>> =
            sqlx::query_scalar(select).bind(environment).fetch_all(&self.pool).await.map_err(failed)?;
        Ok(rows.into_iter().map(|entry| entry.0).collect())
    }
}
