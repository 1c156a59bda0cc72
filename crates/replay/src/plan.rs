//! Freezes a selection into a plan.

use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::Utc;
use dlqx_journal::PlannedTask;
use dlqx_model::{Plan, PlanPattern, PreviewRequest, Remainder, Result, Route, ValueCount, format::plural};
use dlqx_query::{Death, Progress};
use futures::future::join_all;

use crate::{Replayer, order::sending_order, preflight};

const NAMED_EVENTS: usize = 20;
const NAMED_PATTERNS: usize = 5;

impl Replayer {
    /// Sends nothing. Tasks that die after this are never part of the plan.
    pub async fn preview(&self, request: PreviewRequest, progress: &Progress) -> Result<Plan> {
        let PreviewRequest { mut query, tasks: picked, except, include_replayed } = request;
        let environment = query.scope.environment().to_owned();
        let (mut deaths, gaps) = self.engine.all(&query, progress).await?;
        (query.scan_id, query.listed_since) = (None, None);

        let mut warnings = Vec::new();
        if let Some(picked) = &picked {
            let picked: HashSet<_> = picked.iter().collect();
            deaths.retain(|death| picked.contains(&death.locator));
            if deaths.len() < picked.len() {
                let missing = plural((picked.len() - deaths.len()) as u64, "selected task");
                warnings.push(format!("{missing} can no longer be found and will not be sent."));
            }
        }
        let except: HashSet<_> = except.into_iter().collect();
        deaths.retain(|death| !except.contains(&death.locator));
        if let Some(unread) = gaps.describe() {
            warnings.push(format!("Not everything could be read ({unread}). Tasks there are not in this plan."));
        }
        let ordered = sending_order(&deaths);
        // Before anything is written, so that a cell without a destination leaves no plan behind.
        by_cell(&ordered).keys().try_for_each(|cell| self.targets.get(&environment, cell).map(drop))?;

        let frozen_at = Utc::now();
        let tasks = (0..ordered.len()).map(|seq| planned(ordered[seq]));
        let (draft, screening) = self.journal.draft(&environment, frozen_at, include_replayed, tasks).await?;
        let skipped: HashSet<_> = screening.in_other_replay.iter().chain(&screening.already_replayed).collect();
        let to_send: Vec<_> =
            (0..).zip(&ordered).filter(|(seq, _)| !skipped.contains(seq)).map(|(_, death)| *death).collect();
        if !screening.in_doubt.is_empty() {
            let doubtful = plural(screening.in_doubt.len() as u64, "task");
            warnings.push(format!("An earlier replay left {doubtful} in doubt, which may now arrive twice."));
        }

        let (cells, mut routes, mut checks) = (by_cell(&to_send), Vec::new(), Vec::new());
        for (&cell, deaths) in &cells {
            let target = self.targets.get(&environment, cell)?;
            let (destination, body) = (target.config.label(), target.config.body());
            routes.push(Route { cell: cell.to_owned(), destination, body, tasks: deaths.len() as u64 });
            checks.push(preflight::warnings(cell, target, deaths));
        }
        warnings.extend(join_all(checks).await.concat());

        let (events, other_events) = ValueCount::rank(count_by(&to_send, |death| &*death.event), NAMED_EVENTS);
        let (patterns, other_patterns) = patterns(&to_send);
        let plan = Plan {
            plan_id: draft.id.clone(),
            frozen_at,
            query,
            picked: picked.is_some() || !except.is_empty(),
            include_replayed,
            selected: deaths.len() as u64,
            earlier_deaths: (deaths.len() - ordered.len()) as u64,
            already_replayed: screening.already_replayed.len() as u64,
            in_other_replay: screening.in_other_replay.len() as u64,
            to_send: to_send.len() as u64,
            workspaces: count_by(&to_send, |death| &*death.workspace_id).keys().filter(|id| !id.is_empty()).count()
                as u64,
            routes,
            events,
            other_events,
            patterns,
            other_patterns,
            warnings,
            gaps,
        };
        self.journal.freeze(draft, &plan).await?;
        Ok(plan)
    }
}

fn planned(death: &Death) -> PlannedTask {
    PlannedTask {
        locator: death.locator.clone(),
        task_id: death.id.clone(),
        dead_at: death.dead_at,
        death_key: death.key(),
        pattern: death.pattern.id.to_string(),
    }
}

fn by_cell<'a>(deaths: &[&'a Death]) -> BTreeMap<&'a str, Vec<&'a Death>> {
    let mut cells: BTreeMap<_, Vec<_>> = BTreeMap::new();
    deaths.iter().for_each(|death| cells.entry(death.locator.cell.as_str()).or_default().push(*death));
    cells
}

fn count_by<'a, K: Eq + std::hash::Hash>(deaths: &[&'a Death], key: impl Fn(&'a Death) -> K) -> HashMap<K, u64> {
    let mut counts = HashMap::new();
    deaths.iter().for_each(|death| *counts.entry(key(death)).or_default() += 1);
    counts
}

fn patterns(deaths: &[&Death]) -> (Vec<PlanPattern>, Remainder) {
    let counts = count_by(deaths, |death| (death.pattern, &*death.error_type)).into_iter();
    let mut all: Vec<_> = counts
        .map(|((key, error_type), count)| {
            let id = key.id.to_string();
            let label = if error_type.is_empty() { id.clone() } else { error_type.to_owned() };
            PlanPattern { id, label, class: key.class, count }
        })
        .collect();
    all.sort_by(|a, b| b.count.cmp(&a.count).then_with(|| a.id.cmp(&b.id)));
    let rest = all.split_off(all.len().min(NAMED_PATTERNS));
    (all, Remainder { values: rest.len() as u64, count: rest.iter().map(|pattern| pattern.count).sum() })
}
