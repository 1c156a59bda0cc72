//! pg-boss's `job`.

use std::ops::Range;

use async_trait::async_trait;
use chrono::TimeDelta;
use dlqx_model::{Result, format::duration};
use dlqx_records::Failure;

use super::{
    jobs::{Framework, Row},
    link::{Columns, Link, sql},
};
use crate::dead_set::{JobRecord, Retention};

const HAS_A_COPY: &str = "also copied to a dead-letter queue, and run twice if that copy is redriven or worked";
const SINGLETON: &str = "under a queue policy or a singleton key, which may refuse the retry while another job is live";
const IN_A_FLOW: &str = "part of a flow, in which other jobs wait for it";

#[derive(Debug)]
pub struct PgBoss;

#[async_trait]
impl Framework for PgBoss {
    const NAME: &str = "pg-boss";
    const KIND: &str = "pg-boss";
    const USUAL_SCHEMA: &str = "pgboss";
    const TABLE: &str = "job";
    const COLUMNS: &[&str] = &[
        "id",
        "state",
        "name",
        "data",
        "output",
        "retry_count",
        "retry_limit",
        "completed_on",
        "start_after",
        "keep_until",
    ];
    const QUEUE_COLUMN: &str = "name";
    const ARGUMENTS_COLUMN: &str = "data";
    const DEAD_STATE: &str = "failed";
    const DEAD_AT_COLUMN: &str = "completed_on";
    const COMPLETED_AT_COLUMN: &str = "completed_on";
    /// From pg-boss 10 to 12.40.
    const VERSIONS: Range<i64> = 21..49;

    fn record(row: &Row) -> JobRecord {
        let has_policy = !matches!(row.text("policy").as_str(), "" | "standard");
        let ties = [
            (row.json("dead_letter").is_some(), HAS_A_COPY),
            (has_policy || row.json("singleton_key").is_some(), SINGLETON),
            (row.json("blocking") == Some("true"), IN_A_FLOW),
        ];
        JobRecord {
            event: row.text("name"),
            queue: row.text("name"),
            arguments: row.json("data").unwrap_or("null").to_owned(),
            failure: failure(row),
            attempts: row.number("retry_count").map(|retries| retries + 1),
            enqueued_at: row.time("created_on"),
            earlier_attempts: Vec::new(),
            details: row.details(&["priority", "singleton_key", "dead_letter", "source_name"]),
            cautions: ties.into_iter().filter(|(holds, _)| *holds).map(|(_, caution)| caution).collect(),
        }
    }

    /// Each job has its own, so the newest stands for all.
    fn retention(newest: Option<&Row>) -> Retention {
        match newest.and_then(|row| row.number("deletion_seconds")) {
            None => Retention::untold("kept for 7 days"),
            Some(0) => Retention { max_age: None, in_words: "kept for ever".to_owned() },
            Some(seconds) => Retention {
                max_age: TimeDelta::try_seconds(seconds as i64),
                in_words: format!("kept for {}", duration(seconds as i64)),
            },
        }
    }

    async fn version(link: &Link, schema: &str) -> Result<Option<i64>> {
        let select = sql(format!("SELECT max(version)::bigint FROM {schema}.version"));
        Ok(link.read(select).await?.pop().and_then(|(version,)| version))
    }

    /// That of 12.40. Earlier versions leave some of the times, by which their upkeep may delete the job before it runs.
    fn retry(_: &Columns) -> String {
        "state = 'retry', retry_limit = job.retry_limit + 1, completed_on = NULL, start_after = greatest(job.start_after, now()), \
         keep_until = greatest(job.start_after, now()) + (job.keep_until - job.start_after)"
            .to_owned()
    }
}

/// An `Error` is stored by its keys. pg-boss's own reasons, and whatever else is thrown, lie under `value`.
fn failure(row: &Row) -> Failure {
    let output = row.object("output");
    let is_error = |error: &Row| error.json("message").is_some();
    match [row.object("output"), output.object("value")].into_iter().find(is_error) {
        Some(error) => {
            Failure { error_type: error.text("name"), message: error.text("message"), stack: error.text("stack") }
        }
        None if output.json("value").is_some() => Failure { message: output.text("value"), ..Failure::default() },
        None => Failure { message: row.text("output"), ..Failure::default() },
    }
}
