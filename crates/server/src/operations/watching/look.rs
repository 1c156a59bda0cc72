//! One look at one cell.

use chrono::{TimeDelta, Utc};
use dlqx_cell::{Cell, source::Freshness};
use dlqx_journal::Watch;
use dlqx_model::{Filter, Query, Result, TimeRange};
use dlqx_query::Progress;

use super::{deaths::Deaths, news::News};
use crate::{Explorer, operations::triage_states::TriageStates};

/// Enough to know what is usual, and to meet the deaths that were delivered late.
const LOOK_BACK: TimeDelta = TimeDelta::hours(6);
/// A pattern that shows up this soon after the oldest death may have been there before it.
const WARM_UP: TimeDelta = TimeDelta::days(1);

impl Explorer {
    /// The first look reads back to the horizon, and raises nothing.
    pub(in crate::operations) async fn look_at(&self, cell: &Cell, progress: &Progress) -> Result<()> {
        let own = self.watcher.of(cell);
        let _alone = own.looking.lock().await;
        let environment = &*cell.environment;
        let name = &cell.name.to_string();
        let journal = self.journal.open().await?;
        let now = Utc::now();
        let before = TriageStates::read(journal, environment, std::iter::empty()).await?;
        let known = before.watches.get(name).copied();
        let horizon = TimeRange::ending_at(now, self.watcher.triage.horizon())?;
        let from = known.map_or(horizon.from(), |watch| horizon.from().max(watch.looked_at.min(now) - LOOK_BACK));
        let scope = cell.whole_scope()?;
        let since = |from| TimeRange::new(from, now).map(|range| Query::new(scope.over(range), Filter::default()));

        let muted = before.entries.iter().map(|entry| entry.pattern.clone()).filter(|id| before.is_muted(id, name));
        let blank = Deaths::new(TimeRange::new(from, now)?, LOOK_BACK, muted.collect());
        // A message that has only just reached a queue may be filed under a time of days ago.
        let is_collected = cell.source.knowledge.freshness == Freshness::LastCollection;
        let scanned = since(if is_collected { TimeRange::EVER.from() } else { from })?;
        let (deaths, gaps) = self.engine.gather(&scanned, progress, blank).await?.into_parts();
        let mut seen = deaths.sightings(name);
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
        let query = &since(deaths.earliest_filed.map_or(from, |earliest| earliest.min(from)))?;
        let goes_by_first_sight = deaths.earliest_filed.is_some();
        let news = News { engine: &self.engine, query, cell: name, states: &states, gaps: &gaps, goes_by_first_sight };
        let alerts = if known.is_some() { news.alerts(&seen, &spikes).await? } else { Vec::new() };
        seen.retain(|fresh| {
            let known = states.sighting(&fresh.pattern, name);
            known.is_none_or(|known| fresh.first_seen < known.first_seen || fresh.last_seen > known.last_seen)
        });
        journal.record_look(environment, name, known, watch, &seen, &alerts).await
    }
}
