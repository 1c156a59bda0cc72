//! Redis: the dead jobs of BullMQ and Sidekiq, and Celery's results.

mod bullmq;
mod discovery;
mod link;
mod results;
mod sidekiq;

use crate::{
    connector::{Connector, source_kind},
    dead_set::{FrameworkSource, Retried},
};

pub const CONNECTOR: Connector = Connector {
    sources: &[
        source_kind::<FrameworkSource<bullmq::BullConfig>>("bullmq"),
        source_kind::<FrameworkSource<sidekiq::SidekiqConfig>>("sidekiq"),
    ],
    discovery: discovery::open,
    errors: results::ResultBackend::open,
    ..Connector::NONE
};

/// Reads what a retry script answers for one job.
fn retried(answer: String) -> Retried {
    match answer.as_str() {
        "done" => Retried::Done,
        "not dead" => Retried::NotDead,
        _ => Retried::Refused(answer),
    }
}
