//! A frozen plan's cells, as they are configured now.

use std::collections::HashSet;

use dlqx_cell::{Cell, Target, source::Freshness};
use dlqx_model::{Error, Plan, Result, Route, Time};

use crate::Replayer;

/// A cell whose deaths show only once its queue is collected.
pub(crate) struct CollectedCell {
    pub name: String,
    /// The start of time, if it never was.
    pub until: Time,
}

impl Replayer {
    /// A plan is only ever sent where its preview said.
    pub fn check_unchanged(&self, plan: &Plan) -> Result<()> {
        self.targets(plan).map(drop)
    }

    /// One for each of the plan's routes, or none for a dismissal.
    pub(crate) fn targets(&self, plan: &Plan) -> Result<Vec<&Target>> {
        let mut targets = Vec::new();
        for frozen in &plan.routes {
            let is_unchanged = |cell: &Cell| {
                let route = cell.route(&frozen.event_prefix, plan.action);
                route.is_ok_and(|route| {
                    // A plan may have been frozen without a digest.
                    let address_digest = frozen.address_digest.as_ref().and(route.address_digest);
                    Route { tasks: frozen.tasks, address_digest, ..route } == *frozen
                })
            };
            match self.engine.cells.find(plan.query.scope.environment(), &frozen.cell) {
                Some(cell) if is_unchanged(cell) => {
                    targets.extend(cell.routes.target(&frozen.event_prefix, plan.action))
                }
                _ => {
                    return Err(Error::conflict(format!(
                        "The destination of {} has changed since the plan was frozen for {}. Restore it, or plan again.",
                        frozen.cell, frozen.destination
                    )));
                }
            }
        }
        Ok(targets)
    }

    /// Those that have tasks in the plan, and are still configured.
    pub(crate) fn cells_of(&self, plan: &Plan) -> Vec<&Cell> {
        let environment = plan.query.scope.environment();
        plan.cells().iter().filter_map(|name| Some(&**self.engine.cells.find(environment, name)?)).collect()
    }

    /// Whether a look at any of the plan's cells costs money.
    pub(crate) fn is_metered(&self, plan: &Plan) -> bool {
        self.cells_of(plan).iter().any(|cell| cell.source.is_metered())
    }

    /// How many messages are known to wait in the plan's destinations with no consumer at work.
    pub(crate) async fn unattended(&self, plan: &Plan) -> Result<u64> {
        let addresses: Vec<_> = plan.envelopes.addresses.iter().map(|address| address.value.as_str()).collect();
        let mut asked = HashSet::new();
        let mut messages = 0;
        for target in self.targets(plan)? {
            if asked.insert(target.destination.label()) {
                messages += target.destination.unattended(&addresses).await;
            }
        }
        Ok(messages)
    }

    /// When any of the plan's archives was last written to, if it has such a source.
    pub(crate) async fn last_written(&self, plan: &Plan) -> Option<Time> {
        let mut latest = None;
        for cell in self.cells_of(plan) {
            if cell.source.knowledge.freshness == Freshness::Listing {
                let listing = cell.source.list_newest().await.ok()?;
                latest = listing.objects.iter().map(|object| object.modified).chain(latest).max();
            }
        }
        latest
    }

    /// Of the plan's cells that are only as fresh as their last collection, the one that was collected longest ago.
    pub(crate) async fn stalest_queue(&self, plan: &Plan) -> Result<Option<CollectedCell>> {
        let mut collected = Vec::new();
        for cell in self.cells_of(plan) {
            if cell.source.knowledge.freshness == Freshness::LastCollection {
                let until = self.journal.collected(&cell.environment, &cell.name).await?.until;
                collected.push(CollectedCell { name: cell.name.to_string(), until: until.unwrap_or_default() });
            }
        }
        Ok(collected.into_iter().min_by_key(|cell| cell.until))
    }
}
