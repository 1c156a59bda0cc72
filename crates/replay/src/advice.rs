//! The playbook for each pattern of a selection, with what its tasks show.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use dlqx_cell::Cells;
use dlqx_journal::Journal;
use dlqx_model::{
    Action, Advice, Channel, Class, Gaps, Lane, Purpose, Query, Result, Rewind, Status, Strategy, TaskReplay,
    TaskState, format::plural,
};
use dlqx_query::{Death, Engine, Gather, Granularity, Group, PatternKey, Progress};

const PATTERNS: usize = 20;
/// So many replayed or dismissed tasks of each pattern are looked up in the journal.
const HANDLED_SAMPLE: usize = 2000;
/// More than the playbook's instant retries.
const MANY_ATTEMPTS: u32 = 4;

#[derive(Clone)]
struct Patterns {
    cells: Arc<Cells>,
    environment: String,
    has_stream: bool,
    patterns: HashMap<(PatternKey, Lane), PatternTasks>,
}

#[derive(Clone, Default)]
struct PatternTasks {
    label: String,
    count: u64,
    with_many_attempts: u64,
    handled: Vec<Death>,
    /// By cell and partition.
    rewind: BTreeMap<(String, String), Rewind>,
}

impl PatternTasks {
    fn rewind_to(&mut self, place: Rewind) {
        let entry = self.rewind.entry((place.cell.clone(), place.partition.clone()));
        // A missing offset is the least, so one record without it leaves only the time to go by.
        let earliest = |known: &mut Rewind| {
            known.offset = known.offset.min(place.offset);
            known.time = known.time.min(place.time);
            known.tasks += place.tasks;
        };
        entry.and_modify(earliest).or_insert(place.clone());
    }
}

impl Patterns {
    fn tasks_like(&mut self, death: &Death) -> (&mut PatternTasks, Lane) {
        let cell = self.cells.find(&self.environment, &death.locator.cell);
        let lane = cell.map(|cell| cell.routes.lane(death.routing_event())).unwrap_or_default();
        let blank = || PatternTasks { label: death.label(), ..PatternTasks::default() };
        (self.patterns.entry((death.pattern, lane)).or_insert_with(blank), lane)
    }
}

impl Gather for Patterns {
    /// Where to rewind a stream to depends on every task's offset.
    fn granularity(&self) -> Granularity {
        if self.has_stream { Granularity::Each } else { Granularity::GroupsOfOpenTasks }
    }

    fn add_group(&mut self, latest: Death, group: &Group) {
        let (alike, _) = self.tasks_like(&latest);
        alike.count += group.count;
        alike.with_many_attempts += group.with_attempts_from(MANY_ATTEMPTS);
    }

    fn add(&mut self, death: Death) {
        let (alike, lane) = self.tasks_like(&death);
        alike.count += 1;
        alike.with_many_attempts += u64::from(death.origin.attempts >= Some(MANY_ATTEMPTS));
        if lane.channel == Channel::Stream {
            let cell = death.locator.cell.clone();
            let partition = death.origin.partition.clone();
            let time = death.enqueued_at.unwrap_or(death.dead_at);
            alike.rewind_to(Rewind { cell, partition, offset: death.origin.offset, time, tasks: 1 });
        }
        if death.status != Status::Open && alike.handled.len() < HANDLED_SAMPLE {
            alike.handled.push(death);
        }
    }

    fn merge(&mut self, other: Self) {
        for (key, more) in other.patterns {
            let alike = self
                .patterns
                .entry(key)
                .or_insert_with(|| PatternTasks { label: more.label, ..PatternTasks::default() });
            alike.count += more.count;
            alike.with_many_attempts += more.with_many_attempts;
            alike.handled.extend(more.handled);
            for place in more.rewind.into_values() {
                alike.rewind_to(place);
            }
        }
    }
}

/// For the largest patterns, largest first. A pattern whose tasks lie on two kinds of channel has two entries.
pub async fn advise(
    engine: &Engine,
    journal: Option<&Journal>,

    query: &Query,
    progress: &Progress,
) -> Result<(Vec<Advice>, Gaps)> {
    let environment = query.scope.environment();
    let cells = engine.cells.in_scope(&query.scope)?;
    let has_stream =
        cells.iter().flat_map(|cell| cell.routes.targets()).any(|target| target.lane.channel == Channel::Stream);
    let blank = Patterns {
        cells: engine.cells.clone(),
        environment: environment.to_owned(),
        has_stream,
        patterns: HashMap::new(),
    };
    let (found, gaps) = engine.gather(query, progress, blank).await?.into_parts();
    let mut patterns = Vec::from_iter(found.patterns);
    patterns.sort_by_key(|((pattern, lane), alike)| (Reverse(alike.count), pattern.id, *lane));
    patterns.truncate(PATTERNS);
    let mut all = Vec::new();
    for ((PatternKey { id, class }, lane), alike) in patterns {
        let mut findings = Vec::new();
        if class == Class::Permanent && alike.with_many_attempts > 0 {
            let tasks = plural(alike.with_many_attempts, "task");
            findings.push(format!(
                "One retry policy for every error: {tasks} had {MANY_ATTEMPTS} attempts or more, though a permanent error should go straight to the dead letters."
            ));
        }
        if let Some(journal) = journal {
            let events: HashMap<_, _> =
                alike.handled.iter().map(|death| ((&*death.locator.cell, &*death.id), death.routing_event())).collect();
            let history = journal.task_history(environment, events.keys().copied().collect()).await?;
            let mut tasks = Vec::new();
            for ((cell, id), event) in &events {
                let is_idempotent = engine.cells.get(environment, cell)?.rules.is_idempotent(event);
                tasks.push((is_idempotent, history.of(cell, id)));
            }
            findings.extend(misuses(lane, &tasks, alike.handled.len() >= HANDLED_SAMPLE));
        }
        let (recommended, summary) = lane.recommend(class);
        all.push(Advice {
            pattern: id.to_string(),
            label: alike.label,
            class,
            count: alike.count,
            lane,
            recommended,
            summary,
            strategies: Strategy::ALL.map(|strategy| lane.judge_for(strategy, class)).to_vec(),
            findings,
            rewind: alike.rewind.into_values().collect(),
        });
    }
    Ok((all, gaps))
}

/// `tasks` holds whether each task's event is idempotent, and its past.
fn misuses(lane: Lane, tasks: &[(bool, &[TaskReplay])], is_sample: bool) -> Vec<String> {
    let mut poison = 0;
    let mut ignored = 0;
    let mut resent_to_all = 0;
    let mut repeated = 0;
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
