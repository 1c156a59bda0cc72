//! What travels with a task's body.

use dlqx_cell::destination::Attributes;
use dlqx_model::ReplayId;
use dlqx_query::Death;
use xxhash_rust::xxh3::xxh3_128;

/// Hashes the plan's random id, since two journals can both have an R-1.
pub fn idempotency_key(plan_id: &str, cell: &str, death_key: &str) -> String {
    format!("{:032x}", xxh3_128(format!("{plan_id} {death_key} {cell}").as_bytes()))
}

/// A message from a broker has its own headers, from which the rest was read.
pub fn attributes(death: &Death, replay: ReplayId, key: &str) -> Attributes {
    let about = [
        ("event", &*death.event),
        ("task_group", &death.task_group),
        ("workspace_id", &death.workspace_id),
        ("actor", &death.actor),
    ];
    let replay = replay.to_string();
    let ids = [("task_id", &*death.id), ("replay_id", &replay), ("idempotency_key", key)];
    if death.origin.message.is_some() { Attributes::new(ids) } else { Attributes::new(about.into_iter().chain(ids)) }
}
