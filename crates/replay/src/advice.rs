//! The playbook for each pattern of a selection, with what its tasks show.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use dlqx_journal::Journal;
use dlqx_model::{
    Action, Advice, Channel, Class, Lane, Purpose, Query, Result, Rewind, Status, Strategy, TaskReplay, TaskState,
    format::plural,
};
use dlqx_query::{Crowd, Death, Engine, Gather, Grain, PatternKey, Progress};

use crate::Routing;

const PATTERNS: usize = 20;
/// So many replayed or dismissed tasks of each pattern are looked up in the journal.
const HANDLED_SAMPLE: usize = 2000;
/// More than the playbook's instant retries.
const MANY_ATTEMPTS: u32 = 4;

#[derive(Clone)]
struct Groups {
    routing: Arc<Routing>,
    environment: String,
    has_stream: bool,
    groups: HashMap<(PatternKey, Lane), Group>,
}

#[derive(Clone, Default)]
struct Group {
    label: String,
    count: u64,
    with_many_attempts: u64,
    handled: Vec<Death>,
    /// By cell and partition.
    rewind: BTreeMap<(String, String), Rewind>,
}

impl Group {
    fn rewind_to(&mut self, place: Rewind) {
        let entry = self.rewind.entry((place.cell.clone(), place.partition.clone()));
        // A missing offset is the least, so one record without it leaves only the time to go by.
        let earliest = |known: &mut Rewind| {
            (known.offset, known.time) = (known.offset.min(place.offset), known.time.min(place.time));
            known.tasks += place.tasks;
        };
        entry.and_modify(earliest).or_insert(place.clone());
    }
}

impl Groups {
    fn group_of(&mut self, death: &Death) -> (&mut Group, Lane) {
        let (_, lane) = self.routing.cell(&self.environment, &death.locator.cell).lane(&death.event);
        let blank = || Group { label: death.label(), ..Group::default() };
        (self.groups.entry((death.pattern, lane)).or_insert_with(blank), lane)
    }
}

impl Gather for Groups {
    /// Where to rewind a stream to depends on every task's offset.
    fn grain(&self) -> Grain {
        if self.has_stream { Grain::Each } else { Grain::CrowdsOfOpenTasks }
    }

    fn add_crowd(&mut self, latest: Death, crowd: &Crowd) {
        let (group, _) = self.group_of(&latest);
        group.count += crowd.count;
        group.with_many_attempts += crowd.with_attempts_from(MANY_ATTEMPTS);
    }

    fn add(&mut self, death: Death) {
        let (group, lane) = self.group_of(&death);
        group.count += 1;
        group.with_many_attempts += u64::from(death.origin.attempts >= Some(MANY_ATTEMPTS));
        if lane.channel == Channel::Stream {
            let (cell, partition) = (death.locator.cell.clone(), death.origin.partition.clone());
            let time = death.enqueued_at.unwrap_or(death.dead_at);
            group.rewind_to(Rewind { cell, partition, offset: death.origin.offset, time, tasks: 1 });
        }
        if death.status != Status::Open && group.handled.len() < HANDLED_SAMPLE {
            group.handled.push(death);
        }
    }

    fn merge(&mut self, other: Self) {
        for (key, more) in other.groups {
            let group = self.groups.entry(key).or_insert_with(|| Group { label: more.label, ..Group::default() });
            group.count += more.count;
            group.with_many_attempts += more.with_many_attempts;
            group.handled.extend(more.handled);
            more.rewind.into_values().for_each(|place| group.rewind_to(place));
        }
    }
}

/// For the largest patterns, largest first. A pattern whose tasks lie on two kinds of channel has two entries.
pub async fn advise(
    engine: &Engine,
    journal: Option<&Journal>,
    routing: &Arc<Routing>,
    query: &Query,
    progress: &Progress,
) -> Result<Vec<Advice>> {
    let environment = query.scope.environment();
    let mut destinations = query.scope.cells().iter().flat_map(|cell| routing.cell(environment, cell).destinations());
    let has_stream = destinations.any(|(config, _)| config.lane().channel == Channel::Stream);
    let blank =
        Groups { routing: routing.clone(), environment: environment.to_owned(), has_stream, groups: HashMap::new() };
    let mut groups = Vec::from_iter(engine.gather(query, progress, blank).await?.found.groups);
    groups.sort_by_key(|((pattern, lane), group)| (Reverse(group.count), pattern.id, *lane));
    groups.truncate(PATTERNS);
    let mut all = Vec::new();
    for ((PatternKey { id, class }, lane), group) in groups {
        let mut findings = Vec::new();
        if class == Class::Permanent && group.with_many_attempts > 0 {
            let tasks = plural(group.with_many_attempts, "task");
            findings.push(format!(
                "One retry policy for every error: {tasks} had {MANY_ATTEMPTS} attempts or more, though a permanent error should go straight to the dead letters."
            ));
        }
        if let Some(journal) = journal {
            let events: HashMap<_, _> =
                group.handled.iter().map(|death| ((&*death.locator.cell, &*death.id), &*death.event)).collect();
            let pasts = journal.pasts(environment, events.keys().copied().collect()).await?;
            let tasks: Vec<_> =
                events.iter().map(|((cell, id), event)| (routing.is_idempotent(event), pasts.of(cell, id))).collect();
            findings.extend(misuses(lane, &tasks, group.handled.len() >= HANDLED_SAMPLE));
        }
        let (recommended, summary) = lane.recommend(class);
        all.push(Advice {
            pattern: id.to_string(),
            label: group.label,
            class,
            count: group.count,
            lane,
            recommended,
            summary,
            strategies: Strategy::ALL.map(|strategy| lane.judge_for(strategy, class)).to_vec(),
            findings,
            rewind: group.rewind.into_values().collect(),
        });
    }
    Ok(all)
}

/// `tasks` holds whether each task's event is idempotent, and its past.
fn misuses(lane: Lane, tasks: &[(bool, &[TaskReplay])], is_sample: bool) -> Vec<String> {
    let (mut poison, mut ignored, mut resent_to_all, mut repeated) = (0, 0, 0, 0);
    for (is_idempotent, past) in tasks {
        let sends = || past.iter().filter(|task| task.state == TaskState::Sent);
        let is_strict = |purpose| lane.purpose == purpose && !lane.lossy;
        poison += u64::from(sends().filter(|task| task.died_again.is_some()).count() >= 2);
        ignored += u64::from(is_strict(Purpose::Read) && past.iter().any(|task| task.state == TaskState::Dismissed));
        resent_to_all +=
            u64::from(is_strict(Purpose::Shared) && sends().any(|task| task.action != Action::ErrorChannel));
        repeated += u64::from(!is_idempotent && sends().next().is_some());
    }
    let findings = [
        (poison, "Poison", "died again after two replays or more"),
        (ignored, "Ignoring on a projection", "left a gap in it by being dismissed"),
        (resent_to_all, "Resending to a shared topic", "reached the other groups twice"),
        (repeated, "Replaying a non-idempotent event", "may have had side effects twice"),
    ];
    let least = if is_sample { "at least " } else { "" };
    let found = findings.into_iter().filter(|(tasks, ..)| *tasks > 0);
    found.map(|(tasks, name, what)| format!("{name}: {least}{} {what}.", plural(tasks, "task"))).collect()
}
