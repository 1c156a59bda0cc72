//! Looks at each cell again and again, to learn which patterns are new and to raise alerts.

mod deaths;
mod look;
mod news;
mod queues;

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use dlqx_cell::{Cell, CellId};
use dlqx_model::{Error, Result, format::duration};
use dlqx_query::Progress;
use tokio::sync::Mutex;

use super::{Explorer, background::caught};
use crate::config::{Config, TriageConfig, WebhookConfig};

/// What a server does unasked.
pub struct Watcher {
    pub triage: TriageConfig,
    pub webhooks: Vec<WebhookConfig>,
    /// Whether this process is the one that moves the queues that have `move_every`.
    moves_queues: bool,
    is_ad_hoc: bool,
    cells: std::sync::Mutex<HashMap<CellId, Arc<CellWatch>>>,
}

#[derive(Default)]
struct CellWatch {
    has_begun: AtomicBool,
    /// The last look failed, or ran out of time.
    is_stalled: AtomicBool,
    /// Held during a look, so that two cannot both take a pattern for new.
    looking: Mutex<()>,
}

impl Watcher {
    pub fn new(config: &Config) -> Self {
        Self {
            triage: config.triage.clone(),
            webhooks: config.webhooks.clone(),
            moves_queues: !config.is_personal && !config.server.read_only,
            is_ad_hoc: config.is_ad_hoc,
            cells: Default::default(),
        }
    }

    fn of(&self, cell: &Cell) -> Arc<CellWatch> {
        self.cells.lock().expect("nothing panics under this lock").entry(cell.id()).or_default().clone()
    }

    /// Where a look costs money, it takes a word in the configuration.
    fn is_wanted(&self, cell: &Cell) -> bool {
        self.triage.watch.unwrap_or(!self.is_ad_hoc && !cell.source.is_metered())
    }

    async fn in_time<T>(&self, look: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = self.triage.look_timeout();
        let too_slow = |_| {
            let limit = duration(limit.num_seconds());
            Err(Error::unavailable(format!(
                "A look took over {limit}. Check the source, or raise `triage.look_timeout`."
            )))
        };
        tokio::time::timeout(limit.to_std().unwrap_or_default(), look).await.unwrap_or_else(too_slow)
    }
}

impl Explorer {
    /// Watches the cells and tells the webhooks, until the explorer is shut down or dropped.
    /// `url` is the dashboard's address, for the links.
    pub async fn keep_watch(self: &Arc<Self>, url: &str) -> Result<()> {
        self.background.is_resident.store(true, Relaxed);
        self.engine.expect_more_questions();
        if self.auth.has_sign_in() {
            // Now, so that sessions outlast a journal that goes away before the first request.
            self.signer().await?;
        }
        self.start_webhooks(url).await?;
        self.watch_new_cells();
        self.keep_discovering();
        self.keep_retiring();
        Ok(())
    }

    pub(super) fn watch_new_cells(self: &Arc<Self>) {
        let pause = self.watcher.triage.look_every().to_std().unwrap_or_default();
        for cell in self.engine.cells.iter().filter(|cell| !self.watcher.of(cell).has_begun.swap(true, Relaxed)) {
            self.keep_tending(cell);
            if self.watcher.is_wanted(cell) {
                let failure = format!("{} in {} is not being watched", cell.name, cell.environment);
                self.repeat_for(cell, pause, failure, |explorer, cell| async move { explorer.watch_once(&cell).await });
            }
        }
    }

    /// Each round gets the cell as it is then, and none runs while discovery has withdrawn it.
    fn repeat_for<Round>(
        self: &Arc<Self>,
        cell: &Cell,
        pause: Duration,
        failure: String,
        round: fn(Arc<Self>, Arc<Cell>) -> Round,
    ) where
        Round: Future<Output = Result<()>> + Send + 'static,
    {
        let environment = cell.environment.clone();
        let name = cell.name.clone();
        self.repeat(pause, failure, move |explorer| {
            let cell = explorer.engine.cells.find_listed(&environment, &name).cloned();
            async move {
                match cell {
                    Some(cell) => round(explorer, cell).await,
                    None => Ok(()),
                }
            }
        });
    }

    async fn watch_once(&self, cell: &Cell) -> Result<()> {
        let looked = self.watcher.in_time(caught(self.look_at(cell, &Progress::default()))).await;
        self.watcher.of(cell).is_stalled.store(looked.is_err(), Relaxed);
        looked
    }

    /// Each with whether its watch has stalled.
    pub(crate) fn watched_cells(&self) -> impl Iterator<Item = (&Cell, bool)> {
        let watched = self.engine.cells.iter().filter(|cell| self.watcher.is_wanted(cell));
        watched.map(|cell| (&**cell, self.watcher.of(cell).is_stalled.load(Relaxed)))
    }
}
