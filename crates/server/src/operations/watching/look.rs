//! One look at one cell.

use chrono::{TimeDelta, Utc};
use dlqx_cell::Cell;
use dlqx_collect::earliest_filing;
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
        let known = journal.watches(environment).await?.remove(name);
        let horizon = TimeRange::ending_at(now, self.watcher.triage.horizon())?;
        let last_looked_at = known.as_ref().map(|watch| watch.looked_at);
        // After an upgrade, all that was known must be seen once under its new id.
        let from = known
            .as_ref()
            .filter(|watch| watch.p1_ids.is_some())
            .map_or(horizon.from(), |watch| horizon.from().max(watch.looked_at.min(now) - LOOK_BACK));
        let scope = cell.whole_scope()?;
        let since = |from| TimeRange::new(from, now).map(|range| Query::new(scope.over(range), Filter::default()));

        let blank = Deaths::new(TimeRange::new(from, now)?, LOOK_BACK);
        let scanned = since(earliest_filing(journal, cell, from).await?)?;
        let (deaths, gaps) = self.engine.gather(&scanned, progress, blank).await?.into_parts();
        let seen = deaths.sightings(name);
        let states = TriageStates::read(journal, environment, deaths.patterns()).await?;

        let oldest = seen.iter().map(|sighting| sighting.first_seen).min();
        let mut watch = known.unwrap_or(Watch {
            since: oldest.unwrap_or(from),
            new_after: (oldest.unwrap_or(from) + WARM_UP).min(now),
            looked_at: now,
            spike_until: None,
            p1_ids: None,
        });
        let p1_ids = watch.p1_ids.get_or_insert_default();
        for (pattern, id) in states.triaged_p1_ids() {
            p1_ids.entry(pattern.clone()).or_default().insert(id.clone());
        }
        watch.looked_at = now;
        let is_muted = |id: &str| states.is_muted(id, name);
        let spikes = deaths.new_spikes(is_muted, &mut watch.spike_until, self.watcher.triage.least_spike());
        let query = &since(deaths.earliest_filed.map_or(from, |earliest| earliest.min(from)))?;
        let goes_by_first_sight = deaths.earliest_filed.is_some();
        let news = News { engine: &self.engine, query, cell: name, states: &states, gaps: &gaps, goes_by_first_sight };
        let alerts = if last_looked_at.is_some() { news.alerts(&seen, &spikes).await? } else { Vec::new() };
        let seen = Vec::from_iter(seen.into_iter().filter_map(|fresh| states.to_record(fresh)));
        journal.record_look(environment, name, last_looked_at, watch, &seen, &alerts).await
    }
}
