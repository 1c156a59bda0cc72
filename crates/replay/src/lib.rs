//! Plans replays, runs them, and finds out what became of their tasks.
//!
//! Nothing is sent that the journal has not first recorded as in flight, and nothing is called sent that the
//! destination has not confirmed.

mod advice;
mod batching;
mod envelope;
mod plan_cells;
mod planning;
mod returns;
mod running;
mod statuses;

use std::sync::Arc;

pub use advice::advise;
use dlqx_journal::Journal;
use dlqx_model::Clock;
use dlqx_query::Engine;
pub use statuses::JournalStatuses;

#[derive(Clone)]
pub struct Replayer {
    pub engine: Arc<Engine>,
    pub journal: Journal,
    pub clock: Clock,
}
