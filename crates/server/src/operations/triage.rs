//! Working through the patterns: what is still open, and what the team decides about each.

use std::collections::HashSet;

use chrono::Utc;
use dlqx_journal::Journal;
use dlqx_model::{
    Error, Facet, HistoryFilter, Query, Result, Role, Scope, Status, Summary, TriageAction, TriageEntry, TriageRequest,
    Triaged,
};
use dlqx_query::PatternId;

use super::{
    Explorer,
    corrections::{id_to_decide_on, not_found, only_pattern},
    triage_states::TriageStates,
};
use crate::Actor;

impl Explorer {
    /// The query's counts, with a table of the patterns that are neither muted nor resolved, most urgent first.
    pub async fn open_patterns(&self, actor: &Actor, query: &Query) -> Result<Summary> {
        let scan = self.start_scan(actor, Role::Viewer, query)?;
        let scope = &query.scope;
        scan.unless_cancelled(async {
            if self.unless_database_is_away(self.journal.open()).await?.is_none() {
                return self.count(actor, query, HashSet::new(), &scan).await;
            }
            for cell in scope.cells() {
                // The summary names a cell that cannot be read.
                _ = self.look_at(self.engine.cells.get(scope.environment(), cell)?, scan.progress()).await;
            }
            let states = TriageStates::read(self.journal.open().await?, scope.environment(), []).await?;
            let is_set_aside =
                |id: &String| states.state(id, scope.cells(), None).is_some_and(|state| state.is_set_aside());
            // A later decision on a `p1` id may have overruled any of the others.
            let triaged = states.entries.iter().take_while(|entry| !PatternId::is_p1(&entry.pattern));
            let triaged = triaged.map(|entry| entry.pattern.clone());
            let mut set_aside: HashSet<_> = triaged.filter(is_set_aside).collect();
            // Only a count tells which patterns have taken over a decision from an earlier id.
            let mut summary = loop {
                let summary = self.count(actor, query, set_aside.clone(), &scan).await?;
                let known = set_aside.len();
                set_aside.extend(summary.patterns.iter().filter(|row| row.is_set_aside()).map(|row| row.id.clone()));
                if set_aside.len() == known {
                    break summary;
                }
            };
            summary.patterns.sort_by_key(|pattern| pattern.triage.as_ref().map(|triage| triage.state));
            Ok(summary)
        })
        .await
    }

    /// The query's counts, with a table of the patterns that are muted or resolved.
    pub async fn set_aside_patterns(&self, actor: &Actor, query: &Query) -> Result<Summary> {
        let scan = self.start_scan(actor, Role::Viewer, query)?;
        let mut open = HashSet::new();
        // Open patterns that fill the table make room for the smaller ones below them.
        loop {
            let summary = scan.unless_cancelled(self.count(actor, query, open.clone(), &scan)).await?;
            let known = open.len();
            open.extend(summary.patterns.iter().filter(|row| !row.is_set_aside()).map(|row| row.id.clone()));
            if open.len() == known {
                return Ok(summary);
            }
        }
    }

    pub async fn triage(&self, actor: &Actor, request: TriageRequest) -> Result<Triaged> {
        let TriageRequest { action, until, ref note, .. } = request;
        let query = only_pattern(&request.query, &request.pattern);
        let scan = self.start_scan(actor, Role::Operator, &query)?;
        let at = Utc::now();
        self.check_may_change(actor, &query.scope)?;
        match (action, until) {
            (TriageAction::Mute, until) if until <= Some(at) => {
                Err(Error::invalid("A mute needs an end that is in the future."))
            }
            (TriageAction::Mute, _) => Ok(()),
            (_, Some(_)) => Err(Error::invalid("Only a mute has an `until`.")),
            (TriageAction::Note, _) if note.is_none() => Err(Error::invalid("The note is empty. Write something.")),
            _ if action.is_correction() => self.check_may_correct(actor, query.scope.environment()),
            _ => Ok(()),
        }?;
        let summary = scan.unless_cancelled(self.count(actor, &query, HashSet::new(), &scan)).await?;
        let row = summary.patterns.first().ok_or_else(|| not_found(&request.pattern))?;
        let corrections = self.engine.corrections(query.scope.environment()).await;
        let (pattern, correction) = if action.is_correction() {
            scan.unless_cancelled(self.correct(actor, &request, &summary.patterns, &corrections, &scan)).await?
        } else {
            (id_to_decide_on(&request, &summary.patterns, &corrections)?, None)
        };
        let row = summary.patterns.iter().find(|row| row.id == pattern).unwrap_or(row);
        let entry = TriageEntry {
            at,
            actor: actor.name.clone(),
            environment: query.scope.environment().to_owned(),
            cells: query.scope.cells().to_vec(),
            title: row.title(),
            event: row.top_event.clone(),
            pattern,
            action,
            until,
            note: note.as_ref().map(|note| note.as_str().to_owned()),
            part_of: row.split_from.clone().filter(|_| correction.is_some()),
            correction,
        };
        self.journal.open().await?.add_triage_entry(&entry).await?;
        let statuses = summary.values_of(Facet::Status).iter();
        let left = statuses.filter(|status| !Status::SETTLED.map(Status::key).contains(&&*status.value));
        let left = left.map(|status| status.count).sum();
        Ok(Triaged { entry, left, gaps: summary.gaps })
    }

    /// Newest first, and only as far as the actor may see their cells. `before` plays no part.
    pub async fn triage_history(&self, actor: &Actor, filter: HistoryFilter) -> Result<Vec<TriageEntry>> {
        self.policy.visible_to(actor)?;
        let Some(journal) = self.journal.existing().await? else { return Ok(Vec::new()) };
        let holds = |text: &str, part: &Option<String>| {
            part.as_ref().is_none_or(|part| text.to_lowercase().contains(&part.to_lowercase()))
        };
        let matches = |entry: &TriageEntry| {
            holds(&entry.actor, &filter.actor)
                && [entry.note.as_deref().unwrap_or_default(), &entry.title]
                    .iter()
                    .any(|text| holds(text, &filter.text))
                && filter.cell.as_ref().is_none_or(|cell| entry.cells.contains(cell))
                && filter.event_prefix.as_ref().is_none_or(|prefix| entry.event.starts_with(prefix))
                && filter.from.is_none_or(|from| entry.at >= from)
                && filter.to.is_none_or(|to| entry.at < to)
        };
        let entries = journal.triage_entries(filter.environment.as_deref()).await?.into_iter();
        let entries = entries.filter_map(|entry| self.visible_part(actor, entry)).filter(matches);
        Ok(entries.take(filter.limit.map_or(usize::MAX, |limit| limit as usize)).collect())
    }

    /// A note is for whoever works in any of its cells. Its title and its event may come from another's tasks.
    fn visible_part(&self, actor: &Actor, mut entry: TriageEntry) -> Option<TriageEntry> {
        if !self.may_see(actor, &entry.environment, &entry.cells) {
            entry.cells.retain(|cell| self.policy.has(actor, Role::Viewer, &entry.environment, cell));
            entry.title.clone_from(&entry.pattern);
            entry.event.clear();
            entry.correction = None;
        }
        (!entry.cells.is_empty()).then_some(entry)
    }

    pub(super) async fn add_triage(
        &self,
        journal: &Journal,
        actor: &Actor,
        scope: &Scope,
        summary: &mut Summary,
    ) -> Result<()> {
        let patterns = summary.patterns.iter().map(|row| (row.id.clone(), row.former_ids.clone()));
        let states = TriageStates::read(journal, scope.environment(), patterns.collect::<Vec<_>>()).await?;
        let entries = self.entries_in(actor, scope).await?;
        summary.watching_since = states.watching_since(scope.cells());
        for row in summary.patterns.iter_mut() {
            row.triage = states.triage(row, scope.cells(), &entries);
        }
        Ok(())
    }

    /// Those that concern any cell of the scope.
    pub(super) async fn entries_in(&self, actor: &Actor, scope: &Scope) -> Result<Vec<TriageEntry>> {
        let filter = HistoryFilter { environment: Some(scope.environment().to_owned()), ..HistoryFilter::default() };
        let mut entries = self.triage_history(actor, filter).await?;
        entries.retain(|entry| entry.cells.iter().any(|cell| scope.cells().contains(cell)));
        Ok(entries)
    }

    pub(super) fn may_see(&self, actor: &Actor, environment: &str, cells: &[String]) -> bool {
        cells.iter().all(|cell| self.policy.has(actor, Role::Viewer, environment, cell))
    }
}
