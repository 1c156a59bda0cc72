//! A job framework's own store of dead jobs as a source. It is read in place, and a replay is the framework's retry.

mod index;
mod kept;
mod record;
mod reviver;
mod store;

use std::{fmt::Debug, ops::Range, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use chrono::TimeDelta;
use dlqx_cell::{
    destination::DeathId,
    source::{
        Abilities, Addressing, AfterReplay, DeliveryLag, Errors, Fate, Freshness, Knowledge, ReturnMark, Source,
        TimeOfDeath,
    },
};
use dlqx_model::{Error, Result};
use dlqx_records::{Fields, Mapping};
use serde::Deserialize;
use url::Url;

use crate::{
    SourceConfig,
    archive::{Archive, ArchiveConfig},
};
use kept::Kept;
pub use record::{Job, JobRecord};
use reviver::Reviver;
use store::DeadSetStore;

/// Reading changes nothing, and each request is small enough not to hold the server up.
#[async_trait]
pub trait DeadSet: Send + Sync {
    /// Its kind and address, without credentials.
    fn label(&self) -> String;

    /// How many jobs there are below the first of these scores, between each two, and from the last on.
    async fn counts(&self, bounds: &[f64]) -> Result<Vec<u64>>;

    async fn entries(&self, scores: Range<f64>) -> Result<Vec<Entry>>;

    /// In order, with nothing for a death that is no longer there.
    async fn read(&self, entries: &[Entry]) -> Result<Vec<Option<Job>>>;

    /// Those of all the jobs together. A store may know a shorter way than to read each whole.
    async fn cautions(&self, entries: &[Entry]) -> Result<Vec<&'static str>> {
        Ok(self.read(entries).await?.into_iter().flatten().flat_map(|job| job.cautions).collect())
    }

    async fn retention(&self, newest: Option<&Entry>) -> Result<Retention>;

    /// In order.
    async fn fates(&self, deaths: &[DeathId]) -> Result<Vec<Fate>> {
        Ok(vec![Fate::Unknown; deaths.len()])
    }
}

/// The framework's own retry, which is our only write.
#[async_trait]
pub trait Retry: Send + Sync {
    /// Fails if it cannot be reached, has a layout or a version that we do not know, or may only be read.
    async fn check_layout(&self) -> Result<()>;

    /// Moves each job, in one atomic step, if that death of it is still there. It checks the layout first.
    /// After an error that is `Unavailable` any of them may have been moved, and after another none has.
    async fn retry(&self, jobs: &[Revival]) -> Result<Vec<Retried>>;
}

pub struct Revival {
    pub entry: Entry,
    /// JSON that replaces its arguments in the same step.
    pub arguments: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Retried {
    Done,
    NotDead,
    Refused(String),
}

/// One death, as the store lists it.
#[derive(Clone, Debug)]
pub struct Entry {
    /// What the store orders it by. It grows with `dead_at`.
    pub score: f64,
    /// In microseconds.
    pub dead_at: i64,
    pub id: Arc<str>,
    /// What the store knows it by, where that is not its id.
    pub member: Bytes,
}

pub struct Retention {
    /// Only where the store tells it.
    pub max_age: Option<TimeDelta>,
    pub in_words: String,
}

impl Retention {
    /// For a setting that lies in the application's code.
    pub fn untold(usual: &str) -> Self {
        Self { max_age: None, in_words: format!("{usual}, unless the application sets another limit") }
    }
}

/// A framework's own keys.
pub trait FrameworkConfig: Debug + Send + Sync {
    const SHOWS_SUCCESS: bool;

    type Store: DeadSet + Retry + 'static;

    fn open(&self) -> Result<Self::Store>;
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FrameworkSource<Framework> {
    /// A folder or `s3://bucket/prefix`, in which each job is kept before it is retried.
    archive: String,
    #[serde(default)]
    fields: Fields,
    #[serde(flatten)]
    framework: Framework,
}

impl<Framework: FrameworkConfig> SourceConfig for FrameworkSource<Framework> {
    fn open(&self, _cell: &str) -> Result<Source> {
        if let Some(field) = ["id", "dead_at"].into_iter().find(|field| self.fields.contains_key(*field)) {
            return Err(Error::invalid(format!("`fields.{field}` cannot be mapped: a retry goes by it. Remove it.")));
        }
        let archive = Archive::collected(ArchiveConfig { url: self.archive.clone(), ..ArchiveConfig::default() })?;
        let framework = Arc::new(self.framework.open()?);
        let store = Arc::new(DeadSetStore::new(framework.clone(), Some(Kept::new(archive))));
        let mut source = source_on(store.clone(), &self.fields)?;
        source.knowledge.after_replay = AfterReplay::Gone;
        source.knowledge.return_mark = ReturnMark::SameId;
        source.knowledge.shows_success = Framework::SHOWS_SUCCESS;
        source.abilities.revive = Some(Arc::new(Reviver { store, framework }));
        Ok(source)
    }

    fn archive_url(&mut self) -> Option<&mut String> {
        Some(&mut self.archive)
    }

    fn collects_into(&self) -> Option<&str> {
        Some(&self.archive)
    }
}

/// A parameter that was meant to narrow the URL must not be passed over, or a replay would take every queue.
pub fn check_names_whole_store(url: &Url) -> Result<()> {
    match url.query_pairs().find(|(key, _)| matches!(&**key, "queue" | "prefix" | "table")) {
        Some((key, _)) => Err(Error::invalid(format!(
            "This URL stands for a whole store, and takes no `{key}`. Leave that out, and choose with --cell from what `dlqx queues` lists."
        ))),
        None => Ok(()),
    }
}

/// For dead jobs that have no retry of their own, and are replayed to an ordinary destination.
#[cfg(feature = "postgres")]
pub fn source_without_retry(set: Arc<dyn DeadSet>, fields: &Fields) -> Result<Source> {
    source_on(Arc::new(DeadSetStore::new(set, None)), fields)
}

fn source_on(store: Arc<DeadSetStore>, fields: &Fields) -> Result<Source> {
    Ok(Source {
        label: store.set.label(),
        store: store.clone(),
        mapping: Arc::new(Mapping::new(fields)?),
        addressing: Addressing::TaskId,
        filing_margin: TimeDelta::zero(),
        knowledge: Knowledge {
            time_of_death: TimeOfDeath::Exact,
            errors: Errors::Always,
            return_mark: ReturnMark::IdOrReplayId,
            freshness: Freshness::Now,
            delivery_lag: DeliveryLag::Known(TimeDelta::zero()),
            after_replay: AfterReplay::Stays,
            shows_success: false,
            is_snapshot: None,
        },
        abilities: Abilities { report_dead_set: Some(store), ..Abilities::default() },
    })
}
