//! The operations, free of any transport.

mod investigate;
mod replays;
mod scans;

use std::{path::PathBuf, sync::Arc};

use chrono::Utc;
use dlqx_journal::Journal;
use dlqx_model::{Environment, Error, Result, Setup};
use dlqx_query::{Archive, Engine};
use dlqx_replay::Targets;
use tokio::sync::OnceCell;

use crate::config::{CellConfig, Config, SourceConfig};
pub use replays::Started;
use scans::Scans;

pub struct Explorer {
    environments: Vec<Environment>,
    engine: Arc<Engine>,
    targets: Arc<Targets>,
    journal_path: PathBuf,
    journal: OnceCell<Journal>,
    scans: Scans,
}

/// Who is acting, as the history will name them.
#[derive(Clone, Debug)]
pub struct Actor(String);

impl Actor {
    pub fn os_user() -> Self {
        Self(whoami::username().unwrap_or_else(|_| "unknown user".to_owned()))
    }
}

impl Explorer {
    /// Checks the configuration, but reads and creates nothing yet.
    pub fn new(config: Config) -> Result<Self> {
        let cache_bytes = config.cache_bytes();
        let (mut archives, mut targets, mut environments) = (Vec::new(), Targets::default(), Vec::<Environment>::new());
        for CellConfig { environment, name, source: SourceConfig::Archive(archive), destination } in config.cells {
            let in_cell = |error: Error| Error::new(error.kind, format!("{name} in {environment}: {error}"));
            if let Some(destination) = destination {
                targets.add(&environment, &name, destination).map_err(in_cell)?;
            }
            archives.push((environment.clone(), name.clone(), Archive::new(archive).map_err(in_cell)?));
            match environments.iter_mut().find(|known| known.name == environment) {
                Some(known) => known.cells.push(name),
                None => environments.push(Environment { name: environment, cells: vec![name] }),
            }
        }
        Ok(Self {
            environments,
            engine: Arc::new(Engine::new(archives, cache_bytes)),
            targets: Arc::new(targets),
            journal_path: config.journal,
            journal: OnceCell::new(),
            scans: Scans::default(),
        })
    }

    pub fn setup(&self, actor: &Actor) -> Setup {
        Setup { actor: actor.0.clone(), environments: self.environments.clone(), now: Utc::now() }
    }

    async fn journal(&self) -> Result<&Journal> {
        self.journal.get_or_try_init(|| Journal::open(&self.journal_path)).await
    }

    /// For operations that only look, and so must not create a journal.
    async fn existing_journal(&self) -> Result<Option<&Journal>> {
        if self.journal_path.exists() { self.journal().await.map(Some) } else { Ok(None) }
    }
}
