//! Oban's `oban_jobs`, as Elixir's and the Python port write it.

use std::ops::Range;

use async_trait::async_trait;
use dlqx_model::Result;
use dlqx_records::Failure;

use super::{
    jobs::{Framework, Row},
    link::{Columns, Link, sql},
};
use crate::dead_set::{JobRecord, Retention};

/// Each with the keys of `meta` that tell of it.
const CAUTIONS: [(&[&str], &str); 2] = [
    (&["uniq_key", "uniq"], "unique, which a retry does not check, so a twin may run too"),
    (
        &["workflow_id", "batch_id", "chain_id"],
        "part of a workflow, a batch or a chain, whose other jobs are not revived",
    ),
];

#[derive(Debug)]
pub struct Oban;

#[async_trait]
impl Framework for Oban {
    const NAME: &str = "Oban";
    const KIND: &str = "oban";
    const USUAL_SCHEMA: &str = "public";
    const TABLE: &str = "oban_jobs";
    const COLUMNS: &[&str] = &[
        "id",
        "state",
        "worker",
        "queue",
        "args",
        "errors",
        "attempt",
        "max_attempts",
        "discarded_at",
        "completed_at",
        "scheduled_at",
    ];
    const QUEUE_COLUMN: &str = "queue";
    const ARGUMENTS_COLUMN: &str = "args";
    const DEAD_STATE: &str = "discarded";
    const DEAD_AT_COLUMN: &str = "discarded_at";
    const COMPLETED_AT_COLUMN: &str = "completed_at";
    const VERSIONS: Range<i64> = 9..15;

    fn record(row: &Row) -> JobRecord {
        let meta = row.object("meta");
        let cautions = CAUTIONS.into_iter().filter(|(keys, _)| keys.iter().any(|key| meta.json(key).is_some()));
        JobRecord {
            event: row.text("worker"),
            queue: row.text("queue"),
            arguments: row.json("args").unwrap_or("{}").to_owned(),
            attempts: row.number("attempt"),
            enqueued_at: row.time("inserted_at"),
            details: row.details(&["meta", "tags", "priority", "attempted_by"]),
            cautions: cautions.map(|(_, caution)| caution).collect(),
            ..row.with_errors(|error| Failure::printed(&error.text("error")))
        }
    }

    fn retention(_: Option<&Row>) -> Retention {
        Retention::untold(
            "kept for 60 s by Elixir's pruner, if that is on, or for a day by its installer and by the Python port",
        )
    }

    /// Elixir's migrations leave it as the table's comment.
    async fn version(link: &Link, schema: &str) -> Result<Option<i64>> {
        let select =
            sql("SELECT obj_description(to_regclass($1), 'pg_class')").bind(format!("{schema}.{}", Self::TABLE));
        Ok(link.read::<(Option<String>,)>(select).await?.pop().and_then(|(comment,)| comment?.parse().ok()))
    }

    fn retry(columns: &Columns) -> String {
        let usual = "state = 'available', scheduled_at = now(), completed_at = NULL, cancelled_at = NULL, discarded_at = NULL, \
                     max_attempts = greatest(job.max_attempts, job.attempt + 1)";
        // Elixir's `errors` is an array of `jsonb`.
        let is_python = columns.get("errors").is_some_and(|kind| kind == "jsonb");
        if is_python { format!("{usual}, meta = jsonb_set(job.meta, '{{uniq_bmp}}', '[]')") } else { usual.to_owned() }
    }
}
