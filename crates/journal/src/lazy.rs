use std::time::{Duration, Instant};

use dlqx_model::{Error, Result};
use tokio::sync::{Mutex, OnceCell};

use crate::{Journal, Location, failed, sql};

const PATIENCE: Duration = Duration::from_secs(3);
/// So that one request does not wait for a silent database several times over.
const REMEMBER_SILENCE: Duration = Duration::from_secs(3);

/// A journal that is opened when it is first needed, so that looking at a source creates no file.
pub struct LazyJournal {
    location: Location,
    opened: OnceCell<Journal>,
    last_silence: Mutex<Option<(Instant, Error)>>,
}

impl LazyJournal {
    pub fn new(location: Location) -> Self {
        Self { location, opened: OnceCell::new(), last_silence: Mutex::default() }
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Creates it if need be.
    pub async fn open(&self) -> Result<&Journal> {
        self.opened.get_or_try_init(|| Journal::open(&self.location)).await
    }

    /// The journal, unless it has yet to be created. For operations that only look.
    pub async fn existing(&self) -> Result<Option<&Journal>> {
        if self.location.may_exist() { self.open().await.map(Some) } else { Ok(None) }
    }

    /// As `existing`, but it fails within seconds if the database does not answer. For what can go on without it.
    pub async fn reachable(&self) -> Result<Option<&Journal>> {
        if let Location::Sqlite(_) = self.location {
            return self.existing().await;
        }
        if let Some((at, error)) = &*self.last_silence.lock().await
            && at.elapsed() < REMEMBER_SILENCE
        {
            return Err(error.clone());
        }
        let probed = self.probe().await;
        *self.last_silence.lock().await = probed.as_ref().err().map(|error| (Instant::now(), error.clone()));
        probed.map(Some)
    }

    async fn probe(&self) -> Result<&Journal> {
        let journal = self.open().await?;
        let ask = async { sql("SELECT 1").run(&mut *journal.read().await?).await };
        let silent = |_| failed(std::io::Error::other("its database does not answer"));
        tokio::time::timeout(PATIENCE, ask).await.map_err(silent)??;
        Ok(journal)
    }
}
