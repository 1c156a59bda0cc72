//! Plans replays and runs them.
//!
//! Nothing is sent that the journal has not first recorded as in flight, and nothing is called sent that the
//! destination has not confirmed.

mod delivery;
mod envelope;
mod order;
mod plan;
mod preflight;
mod runner;

use std::{collections::HashMap, sync::Arc};

use dlqx_connectors::{Destination, DestinationConfig};
use dlqx_journal::Journal;
use dlqx_model::{Error, Plan, Result};
use dlqx_query::Engine;

#[derive(Clone)]
pub struct Replayer {
    pub engine: Arc<Engine>,
    pub journal: Journal,
    pub targets: Arc<Targets>,
}

/// Each cell's destination.
#[derive(Default)]
pub struct Targets(HashMap<(String, String), Target>);

struct Target {
    config: DestinationConfig,
    destination: Arc<dyn Destination>,
}

impl Targets {
    pub fn add(&mut self, environment: &str, cell: &str, config: DestinationConfig) -> Result<()> {
        self.0.insert((environment.to_owned(), cell.to_owned()), Target { destination: config.open()?, config });
        Ok(())
    }

    fn get(&self, environment: &str, cell: &str) -> Result<&Target> {
        self.0.get(&(environment.to_owned(), cell.to_owned())).ok_or_else(|| {
            Error::invalid(format!(
                "{cell} has no destination to replay to. Add `destination` to the cell, or pass --destination URL."
            ))
        })
    }

    /// A plan is only ever sent where its preview said.
    pub fn check_unchanged(&self, plan: &Plan) -> Result<()> {
        for route in &plan.routes {
            let config = &self.get(plan.query.scope.environment(), &route.cell)?.config;
            if config.label() != route.destination || config.body() != route.body {
                return Err(Error::conflict(format!(
                    "The destination of {} has changed since the plan was frozen for {}. Restore it, or plan again.",
                    route.cell, route.destination
                )));
            }
        }
        Ok(())
    }
}
