//! River's `river_job`.

use std::ops::Range;

use async_trait::async_trait;
use dlqx_model::Result;
use dlqx_records::Failure;

use super::{
    jobs::{Framework, Row},
    link::{Columns, Link, sql},
};
use crate::dead_set::{JobRecord, Retention};

const UNIQUE: &str = "unique, so the retry is refused while another job has the same key";
const IN_A_WORKFLOW: &str = "part of a workflow, whose later steps are not revived";

#[derive(Debug)]
pub struct River;

#[async_trait]
impl Framework for River {
    const NAME: &str = "River";
    const KIND: &str = "river";
    const USUAL_SCHEMA: &str = "public";
    const TABLE: &str = "river_job";
    const COLUMNS: &[&str] = &[
        "id",
        "state",
        "kind",
        "queue",
        "args",
        "errors",
        "attempt",
        "max_attempts",
        "finalized_at",
        "scheduled_at",
        "metadata",
    ];
    const QUEUE_COLUMN: &str = "queue";
    const ARGUMENTS_COLUMN: &str = "args";
    const DEAD_STATE: &str = "discarded";
    const DEAD_AT_COLUMN: &str = "finalized_at";
    const COMPLETED_AT_COLUMN: &str = "finalized_at";
    const VERSIONS: Range<i64> = 4..9;

    fn record(row: &Row) -> JobRecord {
        // Only a panic has a stack, and an error of Go's has no type in its text.
        let failure = |error: &Row| {
            let stack = error.text("trace");
            let error_type = if stack.is_empty() { "" } else { "panic" };
            Failure { error_type: error_type.to_owned(), message: error.text("error"), stack }
        };
        let ties = [(row.json("unique_key"), UNIQUE), (row.object("metadata").json("workflow_id"), IN_A_WORKFLOW)];
        JobRecord {
            event: row.text("kind"),
            queue: row.text("queue"),
            arguments: row.json("args").unwrap_or("{}").to_owned(),
            attempts: row.number("attempt"),
            enqueued_at: row.time("created_at"),
            details: row.details(&["metadata", "tags", "priority", "attempted_by"]),
            cautions: ties.into_iter().filter_map(|(value, caution)| value.map(|_| caution)).collect(),
            ..row.with_errors(failure)
        }
    }

    fn retention(_: Option<&Row>) -> Retention {
        Retention::untold("kept for 7 days")
    }

    async fn version(link: &Link, schema: &str) -> Result<Option<i64>> {
        let table = format!("{schema}.river_migration");
        if link.columns(&table).await?.is_empty() {
            return Ok(None);
        }
        // The column `line` came with version 5.
        let select = format!(
            "SELECT max(version)::bigint FROM {table} AS step WHERE coalesce(to_jsonb(step) ->> 'line', 'main') = 'main'"
        );
        Ok(link.read(sql(select)).await?.pop().and_then(|(version,)| version))
    }

    fn retry(_: &Columns) -> String {
        "state = 'available', scheduled_at = now(), finalized_at = NULL, metadata = job.metadata - 'cancel_attempted_at', \
         max_attempts = greatest(job.max_attempts, job.attempt + 1)"
            .to_owned()
    }
}
