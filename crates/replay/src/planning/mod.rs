//! Freezes a selection into a plan.

mod collecting;
mod edit;
mod first_body;
mod order;
mod packing;
mod preflight;
mod probes;
mod recent;
mod reviving;
mod screening;
mod selecting;
mod strategy;
mod watch;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use dlqx_cell::{Cell, in_place};
use dlqx_journal::PlannedTask;
use dlqx_model::{
    Action, Plan, PlanPattern, PreviewRequest, Purpose, Query, Remainder, Result, Route, Transformed, ValueCount,
    Watch, format::plural,
};
use dlqx_query::{Progress, Selected};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Replayer;
use edit::{Edited, Edits};
pub(crate) use screening::is_too_old;

const NAMED_EVENTS: usize = 20;
const NAMED_PATTERNS: usize = 5;

/// A task on its way into a plan.
#[derive(Clone, Copy)]
struct Routed<'a> {
    cell: &'a Cell,
    death: Selected<'a>,
    /// An index into the plan's routes.
    route: u32,
    keeps_order: bool,
    edited: Option<&'a Edited>,
}

impl Routed<'_> {
    /// Shared by the tasks that must keep their order.
    fn order_key(&self) -> Option<i64> {
        let key = || xxh3_64_with_seed(&self.death.order_group_hash().to_le_bytes(), self.route.into()) as i64;
        self.keeps_order.then(key)
    }
}

impl Replayer {
    /// Sends nothing. Tasks that die after this are never part of the plan.
    pub async fn preview(&self, request: PreviewRequest, progress: &Progress) -> Result<Plan> {
        let PreviewRequest { query, tasks: picked, except, .. } = &request;
        let PreviewRequest { action, left_of, reset_retries, .. } = request;
        let environment = query.scope.environment().to_owned();
        let (deaths, gaps, warnings) = self.select(&request, progress).await?;

        let frozen_at = self.clock.now();
        let include_replayed = request.include_replayed && action != Action::Dismiss;
        let mut screened = self.screen(&request, &deaths, include_replayed).await?;
        let edits = self.edit(&request, &deaths, &mut screened.to_send).await?;
        let to_send = screened.to_send;
        let ((events, other_events), (patterns, other_patterns), workspaces, pattern_ids) = in_place(|| {
            let events = ValueCount::rank(count_by(&to_send, Selected::event), NAMED_EVENTS);
            let workspaces = count_by(&to_send, Selected::workspace_id).keys().filter(|id| !id.is_empty()).count();
            (events, patterns(&to_send), workspaces, pattern_ids(&to_send))
        });
        let (routes, mut routed) = in_place(|| self.route(&environment, to_send, action, &edits))?;
        let mut plan = Plan {
            plan_id: format!("{:032x}", rand::random::<u128>()),
            frozen_at,
            query: Query::new(query.scope.clone(), query.filter.clone()),
            action,
            picked: picked.is_some() || !except.is_empty() || left_of.is_some(),
            include_replayed,
            selected: deaths.count() as u64,
            earlier_deaths: screened.earlier_deaths,
            already_replayed: screened.already_replayed,
            already_dismissed: screened.already_dismissed,
            in_other_replay: screened.in_other_replay,
            too_old: screened.too_old,
            replayed_too_often: screened.replayed_too_often,
            to_send: routed.len() as u64,
            workspaces: workspaces as u64,
            routes,
            events,
            other_events,
            patterns,
            other_patterns,
            envelopes: Default::default(),
            spent_retries: 0,
            reset_retries,
            choices: Vec::new(),
            checks: Vec::new(),
            warnings,
            gaps,
            watch: Watch::default(),
            edited: request.edits_payloads(),
            diffs: Vec::new(),
            transformed: edits.transformed.clone().map(|counts| Transformed { failures: Vec::new(), ..counts }),
            changes: Vec::new(),
            first_body: None,
            notes: Vec::new(),
            pattern_ids,
        };
        self.check(&mut plan, &routed, &screened.earlier).await?;
        if request.max_replays.is_some() && plan.watch.unmarked > 0 {
            let tasks = plural(plan.watch.unmarked, "task");
            plan.warnings
                .push(format!("{tasks} may die again under another id, and then get past the limit of replays."));
        }

        let order = in_place(|| order::sending_order(&mut routed));
        let in_order = (0..order.len()).map(|seq| planned(routed[order[seq] as usize]));
        self.journal.freeze(&plan, in_order, edits.summary.as_deref()).await?;
        let first_body = match order.first() {
            Some(first) => self.first_body(&plan, routed[*first as usize]).await,
            None => None,
        };
        let Edits { changes, diffs, transformed, .. } = edits;
        Ok(Plan { changes, diffs, transformed, first_body, ..plan })
    }

    /// The plan's routes, by cell and event prefix, and each task with its own.
    fn route<'a>(
        &'a self,
        environment: &str,
        deaths: Vec<Selected<'a>>,
        action: Action,
        edits: &'a Edits,
    ) -> Result<(Vec<Route>, Vec<Routed<'a>>)> {
        let mut routed = Vec::with_capacity(deaths.len());
        for death in deaths {
            let cell = self.engine.cells.get(environment, death.cell())?;
            routed.push(Routed { cell, death, route: 0, keeps_order: false, edited: edits.bodies.get(&death.place()) });
        }
        let key = |task: &Routed<'a>| (&*task.cell.name, task.cell.routes.prefix(task.death.routing_event()));
        let mut examples = BTreeMap::new();
        examples.extend(routed.iter().map(|task| (key(task), *task)));
        let mut routes = Vec::new();
        let mut known = HashMap::new();
        for ((name, prefix), Routed { cell, death, .. }) in examples {
            let is_fifo =
                cell.routes.target(prefix, action).is_some_and(|target| target.destination.usual_limits().ordered);
            known.insert((name, prefix), (routes.len(), is_fifo));
            routes.push(cell.route(death.routing_event(), action)?);
        }
        for task in &mut routed {
            let (route, is_fifo) = known[&key(task)];
            routes[route].tasks += 1;
            let group = task.death.order_group();
            // On a read channel, tasks without a key keep their order among each other.
            task.keeps_order = routes[route].lane.purpose == Purpose::Read || (is_fifo && !group.is_empty());
            task.route = route as u32;
        }
        Ok((routes, routed))
    }
}

fn planned(task @ Routed { death, route, edited, .. }: Routed) -> PlannedTask {
    let whole = death.to_death();
    PlannedTask {
        task_id: death.id(),
        event: death.event(),
        dead_at: whole.dead_at,
        death_key: whole.key(),
        pattern: whole.pattern.id.to_string(),
        fingerprint: edited.map_or(whole.fingerprint, |edited| edited.fingerprint),
        body: edited.map(|edited| &edited.body[..]),
        record_bytes: whole.record_bytes,
        route,
        order_key: task.order_key(),
        locator: whole.locator,
    }
}

fn count_by<'a, K: Eq + std::hash::Hash>(deaths: &[Selected<'a>], key: impl Fn(Selected<'a>) -> K) -> HashMap<K, u64> {
    let mut counts = HashMap::new();
    for death in deaths.iter() {
        *counts.entry(key(*death)).or_default() += 1;
    }
    counts
}

fn patterns(deaths: &[Selected]) -> (Vec<PlanPattern>, Remainder) {
    let mut all = HashMap::new();
    for death in deaths {
        let blank = || PlanPattern {
            id: death.pattern().id.to_string(),
            label: death.to_death().label(),
            class: death.pattern().class,
            count: 0,
        };
        all.entry(death.pattern()).or_insert_with(|| (blank(), death.event())).0.count += 1;
    }
    let mut all: Vec<_> = all.into_values().collect();
    all.sort_by(|(a, _), (b, _)| b.count.cmp(&a.count).then_with(|| a.id.cmp(&b.id)));
    let (named, rest) = all.split_at(all.len().min(NAMED_PATTERNS));
    let told_apart = named.iter().map(|(pattern, event)| {
        let mut pattern = pattern.clone();
        if named.iter().filter(|(other, _)| other.label == pattern.label).count() > 1 {
            pattern.label = format!("{}, such as in {event} ({})", pattern.label, pattern.id);
        }
        pattern
    });
    (
        told_apart.collect(),
        Remainder { values: rest.len() as u64, count: rest.iter().map(|(pattern, _)| pattern.count).sum() },
    )
}

fn pattern_ids(deaths: &[Selected]) -> Vec<String> {
    let mut ids = BTreeSet::new();
    for death in deaths {
        ids.extend(death.former_patterns().iter().map(|(id, _)| id).chain([death.pattern().id]));
    }
    ids.iter().map(ToString::to_string).collect()
}
