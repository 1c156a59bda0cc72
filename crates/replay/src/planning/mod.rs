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
mod strategy;
mod watch;

use std::collections::{BTreeMap, HashMap, HashSet};

use dlqx_cell::Cell;
use dlqx_journal::PlannedTask;
use dlqx_model::{
    Action, Locator, Plan, PlanPattern, PreviewRequest, Purpose, Query, Remainder, Result, Route, Transformed,
    ValueCount, Watch, format::plural,
};
use dlqx_query::{Death, Progress};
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
    death: &'a Death,
    /// An index into the plan's routes.
    route: usize,
    order_key: Option<i64>,
    edited: Option<&'a Edited>,
}

impl Replayer {
    /// Sends nothing. Tasks that die after this are never part of the plan.
    pub async fn preview(&self, request: PreviewRequest, progress: &Progress) -> Result<Plan> {
        let PreviewRequest { query, tasks: picked, except, .. } = &request;
        let PreviewRequest { action, left_of, reset_retries, .. } = request;
        let environment = query.scope.environment().to_owned();
        let (mut deaths, gaps) = self.engine.all(query, progress).await?;
        let mut warnings = Vec::from_iter(query.filter.ids().and_then(|ids| warn_of_missing(ids, &deaths)));
        if let Some(replay) = left_of {
            let left = self.journal.leftovers(replay).await?;
            deaths.retain(|death| left.holds(&environment, &death.locator.cell, &death.id));
            if self.journal.replay(replay).await?.plan.edited && !request.edits_payloads() {
                warnings.push(format!("{replay} sent edited payloads. This plan sends them as they are stored."));
            }
        }
        warnings.extend(self.pick(&environment, &mut deaths, picked.as_deref(), except));
        if let Some(unread) = gaps.unread() {
            warnings.push(format!("Not everything could be read ({unread}). Tasks there are not in this plan."));
        }
        warnings.extend(gaps.others().iter().map(|gap| format!("This plan may lack tasks: {gap}.")));

        let frozen_at = self.clock.now();
        let include_replayed = request.include_replayed && action != Action::Dismiss;
        let mut screened = self.screen(&request, &deaths, include_replayed).await?;
        let edits = self.edit(&request, &deaths, &mut screened.to_send).await?;
        let to_send = &screened.to_send;
        let (routes, routed) = self.route(&environment, to_send, action, &edits)?;
        let (events, other_events) = ValueCount::rank(count_by(to_send, |death| &*death.event), NAMED_EVENTS);
        let (patterns, other_patterns) = patterns(to_send);
        let workspaces = count_by(to_send, |death| &*death.workspace_id).keys().filter(|id| !id.is_empty()).count();
        let mut plan = Plan {
            plan_id: format!("{:032x}", rand::random::<u128>()),
            frozen_at,
            query: Query::new(query.scope.clone(), query.filter.clone()),
            action,
            picked: picked.is_some() || !except.is_empty() || left_of.is_some(),
            include_replayed,
            selected: deaths.len() as u64,
            earlier_deaths: screened.earlier_deaths,
            already_replayed: screened.already_replayed,
            already_dismissed: screened.already_dismissed,
            in_other_replay: screened.in_other_replay,
            too_old: screened.too_old,
            replayed_too_often: screened.replayed_too_often,
            to_send: to_send.len() as u64,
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
            pattern_ids: pattern_ids(to_send),
        };
        self.check(&mut plan, &routed, &screened.earlier).await?;
        if request.max_replays.is_some() && plan.watch.unmarked > 0 {
            let tasks = plural(plan.watch.unmarked, "task");
            plan.warnings
                .push(format!("{tasks} may die again under another id, and then get past the limit of replays."));
        }

        let ordered = order::sending_order(routed);
        self.journal
            .freeze(&plan, (0..ordered.len()).map(|seq| planned(ordered[seq])), edits.summary.as_deref())
            .await?;
        let first_body = match ordered.first() {
            Some(first) => self.first_body(&plan, *first).await,
            None => None,
        };
        let Edits { changes, diffs, transformed, .. } = edits;
        Ok(Plan { changes, diffs, transformed, first_body, ..plan })
    }

    /// The plan's routes, by cell and event prefix, and each task with its own.
    fn route<'a>(
        &'a self,
        environment: &str,
        deaths: &[&'a Death],
        action: Action,
        edits: &'a Edits,
    ) -> Result<(Vec<Route>, Vec<Routed<'a>>)> {
        let mut routed = Vec::with_capacity(deaths.len());
        for &death in deaths {
            let cell = self.engine.cells.get(environment, &death.locator.cell)?;
            routed.push(Routed { cell, death, route: 0, order_key: None, edited: edits.bodies.get(&death.locator) });
        }
        let key = |task: &Routed<'a>| (&*task.cell.name, task.cell.routes.prefix(task.death.routing_event()));
        let examples: BTreeMap<_, _> = routed.iter().map(|task| (key(task), *task)).collect();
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
            let is_ordered = routes[route].lane.purpose == Purpose::Read || (is_fifo && !group.is_empty());
            task.route = route;
            let hash = task.death.order_group_hash().to_le_bytes();
            task.order_key = is_ordered.then(|| xxh3_64_with_seed(&hash, route as u64) as i64);
        }
        Ok((routes, routed))
    }

    /// Returns a warning if some of the picked tasks are gone.
    fn pick(
        &self,
        environment: &str,
        deaths: &mut Vec<Death>,
        picked: Option<&[Locator]>,
        except: &[Locator],
    ) -> Option<String> {
        if picked.is_none() && except.is_empty() {
            return None;
        }
        // A store whose contents change may have regrouped its objects since the task was listed.
        let identity = |locator: &Locator| {
            let cell = self.engine.cells.find(environment, &locator.cell);
            let regroups = cell.is_some_and(|cell| cell.source.abilities.report_dead_set.is_some());
            Locator { object: if regroups { String::new() } else { locator.object.clone() }, ..locator.clone() }
        };
        let picked: Option<HashSet<_>> = picked.map(|picked| picked.iter().map(identity).collect());
        deaths.retain(|death| picked.as_ref().is_none_or(|picked| picked.contains(&identity(&death.locator))));
        let missing = picked.map_or(0, |picked| picked.len().saturating_sub(deaths.len()));
        let except: HashSet<_> = except.iter().map(identity).collect();
        deaths.retain(|death| !except.contains(&identity(&death.locator)));
        (missing > 0).then(|| {
            format!("{} can no longer be found and will be left out.", plural(missing as u64, "selected task"))
        })
    }
}

fn warn_of_missing(ids: &[String], deaths: &[Death]) -> Option<String> {
    let framework_ids = deaths.iter().filter_map(|death| death.origin.message.as_ref()?.framework_id.as_ref());
    let found: HashSet<_> = deaths.iter().map(|death| &death.id).chain(framework_ids).collect();
    let missing = ids.iter().filter(|id| !found.contains(id)).count() as u64;
    (missing > 0).then(|| format!("No task of this range and filter was found for {}.", plural(missing, "listed id")))
}

fn planned(Routed { death, route, order_key, edited, .. }: Routed) -> PlannedTask {
    PlannedTask {
        locator: &death.locator,
        task_id: &death.id,
        event: &death.event,
        dead_at: death.dead_at,
        death_key: death.key(),
        pattern: death.pattern.id.to_string(),
        fingerprint: edited.map_or(death.fingerprint, |edited| edited.fingerprint),
        body: edited.map(|edited| &edited.body[..]),
        route: route as u32,
        order_key,
    }
}

fn count_by<'a, K: Eq + std::hash::Hash>(deaths: &[&'a Death], key: impl Fn(&'a Death) -> K) -> HashMap<K, u64> {
    let mut counts = HashMap::new();
    for death in deaths.iter() {
        *counts.entry(key(death)).or_default() += 1;
    }
    counts
}

fn patterns(deaths: &[&Death]) -> (Vec<PlanPattern>, Remainder) {
    let mut all = HashMap::new();
    for death in deaths {
        let blank = || PlanPattern {
            id: death.pattern.id.to_string(),
            label: death.label(),
            class: death.pattern.class,
            count: 0,
        };
        all.entry(death.pattern).or_insert_with(|| (blank(), &death.event)).0.count += 1;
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

fn pattern_ids(deaths: &[&Death]) -> Vec<String> {
    let ids = deaths.iter().flat_map(|death| death.former_patterns.iter().map(|(id, _)| id).chain([death.pattern.id]));
    std::collections::BTreeSet::from_iter(ids).iter().map(ToString::to_string).collect()
}
