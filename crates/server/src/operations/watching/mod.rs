//! Looks at each cell again and again, to learn which patterns are new and to raise alerts.

mod deaths;
mod news;

use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use dlqx_journal::Watch;
use dlqx_model::{Filter, Query, Result, Scope, TimeRange};
use dlqx_query::Progress;
use tokio::sync::Mutex;

use super::{Explorer, triage_states::TriageStates};
use crate::config::{Config, TriageConfig, WebhookConfig};
use deaths::Deaths;
use news::News;

/// Enough to know what is usual, and to meet the deaths that were delivered late.
const LOOK_BACK: TimeDelta = TimeDelta::hours(6);
/// A pattern that shows up this soon after the oldest death may have been there before it.
const WARM_UP: TimeDelta = TimeDelta::days(1);

/// What a server does unasked.
pub struct Watcher {
    pub triage: TriageConfig,
    pub webhooks: Vec<WebhookConfig>,
    /// Whether this process is the one that moves the queues that have `move_every`.
    pub moves_queues: bool,
    looks_at_cells: bool,
    /// Held during a look, so that two cannot both take a pattern for new.
    looking: Mutex<()>,
}

impl Watcher {
    pub fn new(config: &Config) -> Self {
        Self {
            triage: config.triage.clone(),
            webhooks: config.webhooks.clone(),
            moves_queues: !config.is_personal && !config.server.read_only,
            looks_at_cells: config.triage.watch.unwrap_or(!config.is_ad_hoc),
            looking: Mutex::default(),
        }
    }
}

impl Explorer {
    /// Watches the cells and tells the webhooks, until the explorer is shut down or dropped.
    /// `url` is the dashboard's address, for the links.
    pub async fn keep_watch(self: &Arc<Self>, url: &str) -> Result<()> {
        self.start_webhooks(url).await?;
        self.tend_queues();
        let weak = Arc::downgrade(self);
        let pause = self.watcher.triage.look_every().to_std().unwrap_or_default();
        let watch = async move {
            while let Some(explorer) = weak.upgrade().filter(|explorer| explorer.watcher.looks_at_cells) {
                explorer.look_at_every_cell().await;
                drop(explorer);
                tokio::time::sleep(pause).await;
            }
        };
        self.background.run_until_stopped(watch);
        Ok(())
    }

    async fn look_at_every_cell(&self) {
        for cell in self.engine.cells.iter() {
            // Where a look costs money, it takes a word in the configuration.
            if cell.source.is_metered() && self.watcher.triage.watch != Some(true) {
                continue;
            }
            if let Err(error) = self.look_at(&cell.environment, &cell.name.to_string(), &Progress::default()).await {
                tracing::warn!("{} in {} is not being watched: {error}", cell.name, cell.environment);
            }
        }
    }

    /// The first look reads back to the horizon, and raises nothing.
    pub(super) async fn look_at(&self, environment: &str, cell: &String, progress: &Progress) -> Result<()> {
        let _alone = self.watcher.looking.lock().await;
        let journal = self.journal.open().await?;
        let now = Utc::now();
        let before = TriageStates::read(journal, environment, std::iter::empty()).await?;
        let known = before.watches.get(cell).copied();
        let horizon = TimeRange::ending_at(now, self.watcher.triage.horizon())?;
        let from = known.map_or(horizon.from(), |watch| horizon.from().max(watch.looked_at.min(now) - LOOK_BACK));
        let scope = Scope::new(environment.to_owned(), vec![cell.clone()], TimeRange::new(from, now)?)?;
        let muted = before.entries.iter().map(|entry| entry.pattern.clone()).filter(|id| before.is_muted(id, cell));
        let blank = Deaths::new(scope.range(), LOOK_BACK, muted.collect());
        let query = Query::new(scope, Filter::default());
        let deaths = self.engine.gather(&query, progress, blank).await?.found;

        let mut seen = deaths.sightings(cell);
        let ids: Vec<_> = seen.iter().map(|sighting| sighting.pattern.as_str()).collect();
        let states = TriageStates::read(journal, environment, ids.into_iter()).await?;
        let oldest = seen.iter().map(|sighting| sighting.first_seen).min();
        let mut watch = known.unwrap_or(Watch {
            since: oldest.unwrap_or(from),
            new_after: (oldest.unwrap_or(from) + WARM_UP).min(now),
            looked_at: now,
            spike_until: None,
        });
        watch.looked_at = now;
        let spikes = deaths.new_spikes(&mut watch.spike_until, self.watcher.triage.least_spike());
        let news = News { engine: &self.engine, query: &query, cell, states: &states };
        let alerts = if known.is_some() { news.alerts(&seen, &spikes).await? } else { Vec::new() };
        seen.retain(|fresh| {
            let known = states.sighting(&fresh.pattern, cell);
            known.is_none_or(|known| fresh.first_seen < known.first_seen || fresh.last_seen > known.last_seen)
        });
        journal.record_look(environment, cell, known, watch, &seen, &alerts).await
    }
}
