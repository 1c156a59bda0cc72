//! Works out each pattern's triage state from its sightings and from what the team did.

use std::collections::HashMap;

use chrono::{TimeDelta, Utc};
use dlqx_journal::{Journal, Sighting, Watch};
use dlqx_model::{FormerId, Pattern, Result, Time, Triage, TriageAction, TriageEntry, TriageState};

use dlqx_query::PatternId;

const NEW_FOR: TimeDelta = TimeDelta::days(1);

pub struct TriageStates {
    pub watches: HashMap<String, Watch>,
    /// Newest first.
    pub entries: Vec<TriageEntry>,
    sightings: HashMap<String, Vec<Sighting>>,
    /// By pattern. What is known of a former id is known of the pattern.
    formers: HashMap<String, Vec<FormerId>>,
}

impl TriageStates {
    /// Has the sightings of these patterns, of their former ids, and of all that were ever triaged.
    pub async fn read(
        journal: &Journal,
        environment: &str,
        patterns: impl IntoIterator<Item = (String, Vec<FormerId>)>,
    ) -> Result<Self> {
        let mut formers = HashMap::<_, _>::from_iter(patterns);
        let watches = journal.watches(environment).await?;
        // The tasks that had them may lie outside the range by now.
        for (pattern, ids) in watches.values().flat_map(|watch| watch.p1_ids.iter().flatten()) {
            let known = ids.iter().map(|id| FormerId { id: id.clone(), is_merged_away: false });
            formers.entry(pattern.clone()).or_default().extend(known);
        }
        let entries = journal.triage_entries(Some(environment)).await?;
        let mut wanted: Vec<&str> = entries.iter().map(|entry| entry.pattern.as_str()).collect();
        wanted.extend(formers.keys().map(String::as_str));
        wanted.extend(formers.values().flatten().map(|former| former.id.as_str()));
        wanted.sort_unstable();
        wanted.dedup();
        let sightings = journal.sightings(environment, &wanted).await?;
        Ok(Self { watches, entries, sightings, formers })
    }

    /// Since when all of the cells have been watched, if they all are.
    pub fn watching_since(&self, cells: &[String]) -> Option<Time> {
        self.latest(cells, |watch| watch.since)
    }

    /// The last thing that was decided about the pattern in this cell.
    pub fn decision(&self, pattern: &str, cell: &String) -> Option<&TriageEntry> {
        let decides = |entry: &&TriageEntry| {
            let is_inherited =
                || self.formers(pattern).any(|former| former.id == entry.pattern && !former.is_merged_away);
            entry.action.is_decision() && entry.cells.contains(cell) && (entry.pattern == pattern || is_inherited())
        };
        self.entries.iter().find(decides)
    }

    fn formers(&self, pattern: &str) -> impl Iterator<Item = &FormerId> {
        self.formers.get(pattern).into_iter().flatten()
    }

    /// Each pattern with each `p1` id that it has taken over notes or decisions from.
    pub fn triaged_p1_ids(&self) -> impl Iterator<Item = (&String, &String)> {
        let all =
            self.formers.iter().flat_map(|(pattern, formers)| formers.iter().map(move |former| (pattern, former)));
        let own = all.filter(|(_, former)| !former.is_merged_away && PatternId::is_p1(&former.id));
        let triaged = own.filter(|(_, former)| self.entries.iter().any(|entry| entry.pattern == former.id));
        triaged.map(|(pattern, former)| (pattern, &former.id))
    }

    /// In every cell, under any id that the pattern has had.
    fn all_sightings(&self, pattern: &str) -> impl Iterator<Item = &Sighting> {
        let formers = self.formers(pattern).filter_map(|former| self.sightings.get(&former.id));
        formers.chain(self.sightings.get(pattern)).flatten()
    }

    pub fn was_seen(&self, pattern: &str) -> bool {
        self.all_sightings(pattern).next().is_some()
    }

    /// Its first and its last death in the cell.
    pub fn seen_between(&self, pattern: &str, cell: &str) -> Option<(Time, Time)> {
        let spans =
            self.all_sightings(pattern).filter(|seen| seen.cell == cell).map(|seen| (seen.first_seen, seen.last_seen));
        spans.reduce(|all, one| (all.0.min(one.0), all.1.max(one.1)))
    }

    /// What to record of a look's sighting under the pattern's own id. Nothing if all of that is recorded.
    pub fn to_record(&self, mut fresh: Sighting) -> Option<Sighting> {
        if let Some((first, _)) = self.seen_between(&fresh.pattern, &fresh.cell) {
            fresh.first_seen = fresh.first_seen.min(first);
        }
        let own = self.sightings.get(&fresh.pattern).and_then(|all| all.iter().find(|own| own.cell == fresh.cell));
        own.is_none_or(|own| fresh.first_seen < own.first_seen || fresh.last_seen > own.last_seen).then_some(fresh)
    }

    pub fn is_muted(&self, pattern: &str, cell: &String) -> bool {
        self.decided_state(pattern, cell, None) == Some(TriageState::Muted)
    }

    /// The most urgent of its states in the cells that have shown it. `row` may be newer than the last look.
    pub fn state(&self, pattern: &str, cells: &[String], row: Option<&Pattern>) -> Option<TriageState> {
        let has_shown = |cell: &&String| self.seen_between(pattern, cell).is_some();
        let is_unseen = !cells.iter().any(|cell| has_shown(&cell));
        let undecided = self.latest(cells, |watch| watch.new_after).map(|new_after| {
            let first_seen = self.first_seen(pattern, cells, row);
            if first_seen > Some(new_after.max(Utc::now() - NEW_FOR)) { TriageState::New } else { TriageState::Ongoing }
        });
        let state_in = |cell| self.decided_state(pattern, cell, row.map(|row| (cells, row.last_seen))).or(undecided);
        cells.iter().filter(|cell| is_unseen || has_shown(cell)).filter_map(state_in).min()
    }

    pub fn triage(&self, row: &Pattern, cells: &[String], entries: &[TriageEntry]) -> Option<Triage> {
        let is_about_it = |entry: &&TriageEntry| {
            entry.pattern == row.id || self.formers(&row.id).any(|former| former.id == entry.pattern)
        };
        let entries = Vec::from_iter(entries.iter().filter(is_about_it).cloned());
        let state = self.state(&row.id, cells, Some(row)).or((!entries.is_empty()).then_some(TriageState::Ongoing))?;
        Some(Triage { state, first_seen: self.first_seen(&row.id, cells, Some(row)), entries })
    }

    /// `also_seen` is a death in any of some cells.
    fn decided_state(&self, pattern: &str, cell: &String, also_seen: Option<(&[String], Time)>) -> Option<TriageState> {
        let decision = self.decision(pattern, cell)?;
        let also_seen =
            also_seen.filter(|(cells, _)| cells.iter().all(|cell| decision.cells.contains(cell))).map(|(_, at)| at);
        let last_seen = self.seen_between(pattern, cell).map(|(_, last)| last).max(also_seen);
        Some(match decision.action {
            TriageAction::Resolve if last_seen > Some(decision.at) => TriageState::Regressed,
            TriageAction::Resolve => TriageState::Resolved,
            TriageAction::Mute if decision.until > Some(Utc::now()) => TriageState::Muted,
            TriageAction::Acknowledge => TriageState::Acknowledged,
            _ => TriageState::Ongoing,
        })
    }

    fn first_seen(&self, pattern: &str, cells: &[String], row: Option<&Pattern>) -> Option<Time> {
        let sighted = cells.iter().filter_map(|cell| Some(self.seen_between(pattern, cell)?.0));
        sighted.chain(row.map(|row| row.first_seen)).min()
    }

    fn latest(&self, cells: &[String], time: fn(&Watch) -> Time) -> Option<Time> {
        cells.iter().map(|cell| self.watches.get(cell).map(time)).collect::<Option<Vec<_>>>()?.into_iter().max()
    }
}
