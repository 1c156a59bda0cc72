//! Works out each pattern's triage state from its sightings and from what the team did.

use std::collections::HashMap;

use chrono::{TimeDelta, Utc};
use dlqx_journal::{Journal, Sighting, Watch};
use dlqx_model::{Pattern, Result, Time, Triage, TriageAction, TriageEntry, TriageState};

const NEW_FOR: TimeDelta = TimeDelta::days(1);

pub struct TriageStates {
    pub watches: HashMap<String, Watch>,
    /// Newest first.
    pub entries: Vec<TriageEntry>,
    pub sightings: HashMap<String, Vec<Sighting>>,
}

impl TriageStates {
    /// Has the sightings of these patterns, and of all that were ever triaged.
    pub async fn read(journal: &Journal, environment: &str, patterns: impl Iterator<Item = &str>) -> Result<Self> {
        let entries = journal.triage_entries(Some(environment)).await?;
        let mut wanted: Vec<&str> = entries.iter().map(|entry| entry.pattern.as_str()).collect();
        for pattern in patterns {
            wanted.push(pattern);
        }
        wanted.sort_unstable();
        wanted.dedup();
        let sightings = journal.sightings(environment, &wanted).await?;
        Ok(Self { watches: journal.watches(environment).await?, entries, sightings })
    }

    /// Since when all of the cells have been watched, if they all are.
    pub fn watching_since(&self, cells: &[String]) -> Option<Time> {
        self.latest(cells, |watch| watch.since)
    }

    /// The last thing that was decided about the pattern in this cell.
    pub fn decision(&self, pattern: &str, cell: &String) -> Option<&TriageEntry> {
        let decides = |entry: &&TriageEntry| {
            entry.pattern == pattern && entry.action != TriageAction::Note && entry.cells.contains(cell)
        };
        self.entries.iter().find(decides)
    }

    pub fn sighting(&self, pattern: &str, cell: &str) -> Option<&Sighting> {
        self.sightings.get(pattern)?.iter().find(|sighting| sighting.cell == cell)
    }

    pub fn is_muted(&self, pattern: &str, cell: &String) -> bool {
        self.decided_state(pattern, cell, None) == Some(TriageState::Muted)
    }

    /// The most urgent of its states in the cells that have shown it. `row` may be newer than the last look.
    pub fn state(&self, pattern: &str, cells: &[String], row: Option<&Pattern>) -> Option<TriageState> {
        let has_shown = |cell: &&String| self.sighting(pattern, cell).is_some();
        let is_unseen = !cells.iter().any(|cell| has_shown(&cell));
        let undecided = self.latest(cells, |watch| watch.new_after).map(|new_after| {
            let first_seen = self.first_seen(pattern, cells, row);
            if first_seen > Some(new_after.max(Utc::now() - NEW_FOR)) { TriageState::New } else { TriageState::Ongoing }
        });
        let state_in = |cell| self.decided_state(pattern, cell, row.map(|row| (cells, row.last_seen))).or(undecided);
        cells.iter().filter(|cell| is_unseen || has_shown(cell)).filter_map(state_in).min()
    }

    pub fn triage(&self, row: &Pattern, cells: &[String], entries: &[TriageEntry]) -> Option<Triage> {
        let entries = Vec::from_iter(entries.iter().filter(|entry| entry.pattern == row.id).cloned());
        let state = self.state(&row.id, cells, Some(row)).or((!entries.is_empty()).then_some(TriageState::Ongoing))?;
        Some(Triage { state, first_seen: self.first_seen(&row.id, cells, Some(row)), entries })
    }

    /// `also_seen` is a death in any of some cells.
    fn decided_state(&self, pattern: &str, cell: &String, also_seen: Option<(&[String], Time)>) -> Option<TriageState> {
        let decision = self.decision(pattern, cell)?;
        let also_seen =
            also_seen.filter(|(cells, _)| cells.iter().all(|cell| decision.cells.contains(cell))).map(|(_, at)| at);
        let last_seen = self.sighting(pattern, cell).map(|sighting| sighting.last_seen).max(also_seen);
        Some(match decision.action {
            TriageAction::Resolve if last_seen > Some(decision.at) => TriageState::Regressed,
            TriageAction::Resolve => TriageState::Resolved,
            TriageAction::Mute if decision.until > Some(Utc::now()) => TriageState::Muted,
            TriageAction::Acknowledge => TriageState::Acknowledged,
            _ => TriageState::Ongoing,
        })
    }

    fn first_seen(&self, pattern: &str, cells: &[String], row: Option<&Pattern>) -> Option<Time> {
        let sighted = cells.iter().filter_map(|cell| Some(self.sighting(pattern, cell)?.first_seen));
        sighted.chain(row.map(|row| row.first_seen)).min()
    }

    fn latest(&self, cells: &[String], time: fn(&Watch) -> Time) -> Option<Time> {
        cells.iter().map(|cell| self.watches.get(cell).map(time)).collect::<Option<Vec<_>>>()?.into_iter().max()
    }
}
