//! Moves a plan's tasks in bulk: into the replay's claim, out of it, and back.
//!
//! Every caller holds the write lock, which is what keeps two replays from claiming one task.

use dlqx_model::Result;

use crate::{Transaction, sql};

/// Tests whether the planned task of the outer row has a row in another replay that meets a condition.
macro_rules! elsewhere {
    ($condition:literal) => {
        concat!(
            " WHERE plan = $1 AND state = 'planned' AND EXISTS (SELECT 1 FROM plan_tasks AS other",
            " WHERE other.confirmed = 1 AND other.task_key = plan_tasks.task_key AND other.task_id = plan_tasks.task_id",
            " AND other.plan <> $1 AND ",
            $condition,
            ")"
        )
    };
}

/// Claims the planned tasks, less those that other replays have taken since the preview.
pub(crate) async fn claim(transaction: &mut Transaction, plan: i64) -> Result<()> {
    let steps = [
        // Including replayed tasks on purpose covers only the sends that the preview knew of.
        concat!(
            "UPDATE plan_tasks SET state = 'skipped', detail = 'Another replay or a dismissal had taken it'",
            elsewhere!(
                "(other.state IN ('pending', 'in_flight') OR other.state IN ('sent', 'dismissed') \
                 AND other.dead_at >= plan_tasks.dead_at \
                 AND other.attempted_at >= (SELECT frozen_at * include_replayed FROM plans WHERE number = $1))"
            )
        ),
        concat!(
            "UPDATE plan_tasks SET doubted = 1",
            elsewhere!(
                "other.doubted = 1 AND other.state IN ('in_doubt', 'planned') AND other.dead_at >= plan_tasks.dead_at"
            )
        ),
        concat!(
            "UPDATE plan_tasks SET errored = 1",
            elsewhere!("other.errored = 1 AND other.state <> 'sent' AND other.dead_at >= plan_tasks.dead_at")
        ),
        "UPDATE plan_tasks SET state = 'pending', confirmed = 1 WHERE plan = $1 AND state = 'planned'",
        KEEP_DOUBT,
    ];
    run(transaction, plan, &steps).await
}

/// A task that may have arrived is never shown as skipped.
const KEEP_DOUBT: &str = "UPDATE plan_tasks SET state = 'in_doubt', temporary = 0 \
                          WHERE plan = $1 AND doubted = 1 AND state = 'skipped' AND attempted_at IS NOT NULL";

/// For a new runner: what the last one had in flight may have arrived.
pub(crate) async fn doubt_in_flight(transaction: &mut Transaction, plan: i64) -> Result<()> {
    let doubt =
        "UPDATE plan_tasks SET state = 'pending', doubted = 1, cut_off = 1 WHERE plan = $1 AND state = 'in_flight'";
    run(transaction, plan, &[doubt]).await
}

/// Plans the tasks again whose failure may have passed, or all that failed, and what they held back.
pub(crate) async fn reopen(transaction: &mut Transaction, plan: i64, all: bool) -> Result<()> {
    let failures = if all {
        "UPDATE plan_tasks SET state = 'planned', detail = NULL, quote = NULL, cut_off = 0 \
         WHERE plan = $1 AND state IN ('failed', 'in_doubt')"
    } else {
        "UPDATE plan_tasks SET state = 'planned', detail = NULL, quote = NULL, cut_off = 0 \
         WHERE plan = $1 AND state IN ('failed', 'in_doubt') AND temporary = 1"
    };
    let held_back = "UPDATE plan_tasks SET state = 'planned', detail = NULL WHERE plan = $1 AND state = 'held_back' \
                     AND order_key NOT IN (SELECT order_key FROM plan_tasks \
                     WHERE plan = $1 AND order_key IS NOT NULL AND state IN ('failed', 'in_doubt'))";
    run(transaction, plan, &[failures, held_back]).await
}

/// Frees the unsent tasks for other replays. Resuming claims those that are still free.
pub(crate) async fn release(transaction: &mut Transaction, plan: i64) -> Result<()> {
    run(transaction, plan, &["UPDATE plan_tasks SET state = 'planned' WHERE plan = $1 AND state = 'pending'"]).await
}

/// The detail by which the tasks that were given up are found again.
pub(crate) const CANCELLED_FIRST: &str = "The replay was cancelled first";

/// Gives up on the unsent tasks, and says whether there were any.
pub(crate) async fn abandon(transaction: &mut Transaction, plan: i64) -> Result<bool> {
    let skip =
        "UPDATE plan_tasks SET state = 'skipped', detail = $2 WHERE plan = $1 AND state IN ('planned', 'pending')";
    let skipped = sql(skip).bind(plan).bind(CANCELLED_FIRST).run(transaction).await?;
    run(transaction, plan, &[KEEP_DOUBT]).await?;
    Ok(skipped > 0)
}

pub(crate) async fn dismiss(transaction: &mut Transaction, plan: i64) -> Result<()> {
    let dismiss = "UPDATE plan_tasks SET state = 'dismissed', doubted = 0, \
                   attempted_at = (SELECT started_at FROM replays WHERE plan = $1) WHERE plan = $1 AND state = 'pending'";
    run(transaction, plan, &[dismiss]).await
}

pub(crate) async fn restore(transaction: &mut Transaction, plan: i64) -> Result<()> {
    run(transaction, plan, &["UPDATE plan_tasks SET state = 'restored' WHERE plan = $1 AND state = 'dismissed'"]).await
}

/// Brings the replay's counts into line after any of the above.
pub(crate) async fn recount(transaction: &mut Transaction, plan: i64) -> Result<()> {
    let recount = "UPDATE replays SET (in_flight, sent, failed, in_doubt, skipped, possibly_duplicated) = (SELECT \
                   count(*) FILTER (WHERE state = 'in_flight'), count(*) FILTER (WHERE state = 'sent') + coalesce(replays.retired, 0), \
                   count(*) FILTER (WHERE state = 'failed'), count(*) FILTER (WHERE state = 'in_doubt'), \
                   count(*) FILTER (WHERE state IN ('skipped', 'held_back')), \
                   count(*) FILTER (WHERE state = 'sent' AND doubted = 1) FROM plan_tasks WHERE plan = $1) WHERE plan = $1";
    run(transaction, plan, &[recount]).await
}

async fn run(transaction: &mut Transaction, plan: i64, statements: &[&'static str]) -> Result<()> {
    for statement in statements {
        sql(statement).bind(plan).run(transaction).await?;
    }
    Ok(())
}
