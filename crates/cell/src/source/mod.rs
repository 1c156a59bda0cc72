//! Where a cell's dead tasks lie. A source lists and fetches; all else is an ability that it has or lacks.

mod dead_set;
mod errors;
mod knowledge;
mod queue;
mod store;

use std::sync::Arc;

use async_trait::async_trait;
use chrono::{TimeDelta, Utc};
use dlqx_model::{PartitionState, Result, Time, TimeRange};
use dlqx_records::Mapping;

use crate::{destination::Destination, sql::Table};
pub use dead_set::{Fate, ReportDeadSet};
pub use errors::{ErrorSource, Findings, Sought};
pub use knowledge::{AfterReplay, DeliveryLag, Errors, Freshness, Knowledge, ReturnMark, TimeOfDeath};
pub use queue::{Collect, CollectedArchive, Hold, OpenTasks, Queue, Receipt, Received, RemovableHold, Remove};
pub use store::{Addressing, Listing, Object, Store, Unlisted};

pub struct Source {
    /// The path, the URL, or the kind and address of what is read. It holds no credentials.
    pub label: String,
    pub store: Arc<dyn Store>,
    pub mapping: Arc<Mapping>,
    pub addressing: Addressing,
    /// How far from its own time a record may be filed, and so how much more than a range is listed.
    pub filing_margin: TimeDelta,
    pub knowledge: Knowledge,
    pub abilities: Abilities,
}

#[derive(Default)]
pub struct Abilities {
    /// Receives a queue's messages into the archive that `store` reads.
    pub collect: Option<Collect>,
    /// Takes collected messages out of their queue.
    pub remove: Option<Arc<dyn Remove>>,
    /// Makes a dead task live again where it lies. It is the cell's destination, unless the configuration names one.
    /// It must refuse a task whose `Message::death` is no longer the one in the store.
    pub revive: Option<Arc<dyn Destination>>,
    /// Counts and finds tasks in our place. Objects are then fetched only for a task's detail and its replay.
    pub count_in_sql: Option<Table>,
    /// Tells each partition's offsets and retention.
    pub report_partitions: Option<Arc<dyn ReportPartitions>>,
    /// Tells its depth and retention, and what became of a task that was revived.
    pub report_dead_set: Option<Arc<dyn ReportDeadSet>>,
    /// Looks up the errors of tasks that carry none.
    pub find_errors: Vec<Arc<dyn ErrorSource>>,
}

#[async_trait]
pub trait ReportPartitions: Send + Sync {
    async fn partitions(&self) -> Result<Vec<PartitionState>>;
}

impl Source {
    /// The objects that may hold a death of the range.
    pub async fn list(&self, range: TimeRange) -> Result<Listing> {
        self.store.list(range.widened(self.filing_margin)).await
    }

    /// The last day's objects, or else the last that there are.
    pub async fn list_newest(&self) -> Result<Listing> {
        let from_day_before = |time: Time| TimeRange::new(time - TimeDelta::days(1), TimeRange::EVER.to());
        let last_day = from_day_before(Utc::now())?;
        let recent = self.list(last_day).await?;
        if !recent.objects.is_empty() {
            return Ok(recent);
        }
        match self.store.nearest_outside(last_day.widened(self.filing_margin)).await {
            Some(time) => self.list(from_day_before(time)?).await,
            None => self.list(TimeRange::EVER).await,
        }
    }

    /// Whether every look at it costs money.
    pub fn is_metered(&self) -> bool {
        self.abilities.count_in_sql.as_ref().is_some_and(|table| table.client.is_metered())
    }

    /// Whether it can tell its depth or its extent.
    pub fn reports_state(&self) -> bool {
        let Abilities { collect, report_partitions, report_dead_set, .. } = &self.abilities;
        collect.is_some() || report_partitions.is_some() || report_dead_set.is_some()
    }

    /// An object's name for a person. A source that is a single file has one object, without a name.
    pub fn display_name(&self, object: &str) -> String {
        if object.is_empty() { self.label.clone() } else { object.to_owned() }
    }
}
