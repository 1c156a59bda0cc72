//! Turns what a look found into alerts.

use chrono::Utc;
use dlqx_journal::Sighting;
use dlqx_model::{
    Alert, AlertKind, Facet, Filter, Gaps, Narrowing, Query, Result, Spike, Summary, TriageAction,
    format::{count, plural},
    time::rfc3339,
};
use dlqx_query::{Engine, Progress};

use crate::operations::triage_states::TriageStates;

/// One look names this many new patterns, and counts the rest.
const NAMED: usize = 5;

pub struct News<'a> {
    pub engine: &'a Engine,
    pub query: &'a Query,
    pub cell: &'a String,
    /// As they were before this look.
    pub states: &'a TriageStates,
    pub gaps: &'a Gaps,
    /// Some deaths count by when they were first seen, which is not where a view has them.
    pub goes_by_first_sight: bool,
}

impl News<'_> {
    pub async fn alerts(&self, seen: &[Sighting], spikes: &[Spike]) -> Result<Vec<Alert>> {
        let environment = self.query.scope.environment();
        let cell = self.cell;
        let states = self.states;
        let mut alerts = Vec::new();

        // Whoever has triaged a pattern knows of it.
        let is_new = |id: &&String| !states.was_seen(id) && states.decision(id, cell).is_none();
        let new: Vec<_> = seen.iter().map(|sighting| &sighting.pattern).filter(is_new).collect();
        let (named, rest) = new.split_at(new.len().min(NAMED));
        for id in named {
            alerts.push(self.about(id, AlertKind::NewPattern, format!("new/{environment}/{id}"), "New pattern").await?);
        }
        if let Some(id) = rest.first() {
            let title = plural(rest.len() as u64, "more new pattern");
            let text = "They are smaller than those just named.".to_owned();
            let location = self.location("triage", None);
            alerts.push(self.alert(AlertKind::NewPattern, format!("more/{environment}/{id}"), &title, text, location));
        }

        for fresh in seen {
            let id = &fresh.pattern;
            let Some(resolved) = states.decision(id, cell).filter(|entry| entry.action == TriageAction::Resolve) else {
                continue;
            };
            if fresh.last_seen > resolved.at
                && states.seen_between(id, cell).is_none_or(|(_, last)| last <= resolved.at)
            {
                let name = format!("regression/{environment}/{id}/{}", resolved.at.timestamp_micros());
                let alert = self.about(id, AlertKind::Regression, name, "A resolved pattern is back").await?;
                let text =
                    format!("{}. {} resolved it at {} UTC.", alert.text, resolved.actor, resolved.at.format("%F %R"));
                alerts.push(Alert { text, ..alert });
            }
        }

        for spike in spikes {
            alerts.push(self.about_spike(spike).await?);
        }
        if let Some(gaps) = self.gaps.describe() {
            for alert in &mut alerts {
                alert.text = format!("{}. Not counted: {gaps}.", alert.text.trim_end_matches('.'));
            }
        }
        Ok(alerts)
    }

    async fn about_spike(&self, spike: &Spike) -> Result<Alert> {
        let mut text =
            format!("Since {} UTC, where {} would be usual.", spike.from.format("%F %R"), count(spike.usual));
        let mut location = self.location("", None);
        if let Some(range) = spike.range().filter(|_| !self.goes_by_first_sight) {
            let patterns = self.summary(Narrowing::Died(range)).await?.patterns;
            let largest = patterns.iter().find(|row| !self.states.is_muted(&row.id, self.cell));
            text.extend(largest.map(|row| format!(" {} of them: {}", count(row.count), row.title())));
            location = self.location("", Some(("died", &format!("{}..{}", rfc3339(spike.from), rfc3339(spike.to)))));
        } else {
            text += " That is when they were first seen: they may have died earlier.";
        }
        let name = format!("spike/{}/{}/{}", self.query.scope.environment(), self.cell, rfc3339(spike.from));
        let title = format!("A spike of {}", plural(spike.count, "dead task"));
        Ok(self.alert(AlertKind::Spike, name, &title, text, location))
    }

    async fn about(&self, pattern: &str, kind: AlertKind, id: String, title: &str) -> Result<Alert> {
        let row = self.summary(Narrowing::is(Facet::Pattern, pattern)).await?.patterns.pop();
        let text = row.map_or(pattern.to_owned(), |row| {
            let tasks = plural(row.count, "task");
            let reach = plural(row.workspaces, "workspace");
            format!("{} ({}, {tasks}, {reach})", row.title(), row.class.key())
        });
        let alert = self.alert(kind, id, title, text, self.location("tasks", Some(("pattern", pattern))));
        Ok(Alert { pattern: Some(pattern.to_owned()), ..alert })
    }

    /// The address of a view of this cell, relative to the dashboard.
    fn location(&self, view: &str, narrowing: Option<(&str, &str)>) -> String {
        let scope = &self.query.scope;
        let from = rfc3339(scope.range().from());
        // It reaches ahead, so that whoever opens it later also sees what followed.
        let to = rfc3339(scope.range().to() + chrono::TimeDelta::hours(6));
        let mut pairs = vec![("env", scope.environment()), ("cells", self.cell), ("from", &from), ("to", &to)];
        pairs.extend(narrowing);
        format!("{view}?{}", serde_urlencoded::to_string(pairs).expect("pairs of text"))
    }

    fn alert(&self, kind: AlertKind, id: String, title: &str, text: String, location: String) -> Alert {
        let scope = &self.query.scope;
        let cell = self.cell;
        Alert {
            id,
            kind,
            at: Utc::now(),
            environment: scope.environment().to_owned(),
            cells: vec![cell.clone()],
            title: format!("{title} in {cell} of {}", scope.environment()),
            text,
            pattern: None,
            location,
        }
    }

    async fn summary(&self, step: Narrowing) -> Result<Summary> {
        let listed_since = Some(self.query.scope.range().to());
        self.engine
            .summary(&Query { filter: Filter(vec![step]), listed_since, ..self.query.clone() }, &Progress::default())
            .await
    }
}
