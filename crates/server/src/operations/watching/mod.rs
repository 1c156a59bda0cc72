//! Looks at each cell again and again, to learn which patterns are new and to raise alerts.

mod deaths;
mod news;

use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use dlqx_journal::Watch;
use dlqx_model::{Filter, Query, Result, Scope, TimeRange};
use dlqx_query::Progress;

use super::{Explorer, standings::Standings};
use deaths::Deaths;
use news::News;

/// Enough to know what is usual, and to meet the deaths that were delivered late.
const LOOK_BACK: TimeDelta = TimeDelta::hours(6);
/// A pattern that shows up this soon after the oldest death may have been there before it.
const WARM_UP: TimeDelta = TimeDelta::days(1);

impl Explorer {
    /// Watches the cells and tells the webhooks, until the explorer is shut down or dropped.
    /// `url` is the dashboard's address, for the links.
    pub async fn keep_watch(self: &Arc<Self>, url: &str) -> Result<()> {
        self.start_webhooks(url).await?;
        self.tend_queues();
        let (weak, pause) = (Arc::downgrade(self), self.triage.look_every().to_std().unwrap_or_default());
        let watch = async move {
            while let Some(explorer) = weak.upgrade().filter(|explorer| explorer.keeps_watch) {
                explorer.look_at_every_cell().await;
                drop(explorer);
                tokio::time::sleep(pause).await;
            }
        };
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(watch));
        Ok(())
    }

    async fn look_at_every_cell(&self) {
        for environment in &self.policy.environments {
            // Where a look costs money, it takes a word in the configuration.
            let is_free = |cell: &&String| !self.engine.is_metered(&environment.name, std::slice::from_ref(cell));
            for cell in environment.cells.iter().filter(|cell| self.triage.watch == Some(true) || is_free(cell)) {
                if let Err(error) = self.look_at(&environment.name, cell, &Progress::default()).await {
                    tracing::warn!("{cell} in {} is not being watched: {error}", environment.name);
                }
            }
        }
    }

    /// The first look reads back to the horizon, and raises nothing.
    pub(super) async fn look_at(&self, environment: &str, cell: &String, progress: &Progress) -> Result<()> {
        let (_alone, journal, now) = (self.looking.lock().await, self.journal().await?, Utc::now());
        let before = Standings::read(journal, environment, std::iter::empty()).await?;
        let (known, horizon) = (before.watches.get(cell).copied(), TimeRange::ending_at(now, self.triage.horizon())?);
        let from = known.map_or(horizon.from(), |watch| horizon.from().max(watch.looked_at.min(now) - LOOK_BACK));
        let scope = Scope::new(environment.to_owned(), vec![cell.clone()], TimeRange::new(from, now)?)?;
        let muted = before.entries.iter().map(|entry| entry.pattern.clone()).filter(|id| before.is_muted(id, cell));
        let blank = Deaths::new(scope.range(), LOOK_BACK, muted.collect());
        let query = Query::new(scope, Filter::default());
        let deaths = self.engine.gather(&query, progress, blank).await?.found;

        let mut seen = deaths.sightings(cell);
        let ids: Vec<_> = seen.iter().map(|sighting| sighting.pattern.as_str()).collect();
        let standings = Standings::read(journal, environment, ids.into_iter()).await?;
        let oldest = seen.iter().map(|sighting| sighting.first_seen).min();
        let mut watch = known.unwrap_or(Watch {
            since: oldest.unwrap_or(from),
            new_after: (oldest.unwrap_or(from) + WARM_UP).min(now),
            looked_at: now,
            spike_until: None,
        });
        watch.looked_at = now;
        let spikes = deaths.new_spikes(&mut watch.spike_until, self.triage.least_spike());
        let news = News { engine: &self.engine, query: &query, cell, standings: &standings };
        let alerts = if known.is_some() { news.alerts(&seen, &spikes).await? } else { Vec::new() };
        seen.retain(|fresh| {
            let known = standings.sighting(&fresh.pattern, cell);
            known.is_none_or(|known| fresh.first_seen < known.first_seen || fresh.last_seen > known.last_seen)
        });
        journal.record_look(environment, cell, (known, watch), &seen, &alerts).await
    }
}
