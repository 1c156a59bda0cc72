//! Which of the selected deaths go into the plan, given what other replays have done.

use std::collections::{BTreeSet, HashMap, HashSet};

use chrono::TimeDelta;
use dlqx_cell::{Cell, in_place};
use dlqx_model::{Action, PreviewRequest, ReplayId, Result, Status, TaskReplay, TaskState, Time, TimeRange};
use dlqx_query::{Death, Selected, Selection};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use crate::Replayer;

/// So many tasks' histories are in memory at once.
const SCREENED_AT_ONCE: usize = 10_000;

#[derive(Default)]
pub struct Screened<'a> {
    /// Newest first.
    pub to_send: Vec<Selected<'a>>,
    pub earlier_deaths: u64,
    pub already_replayed: u64,
    pub already_dismissed: u64,
    pub in_other_replay: u64,
    pub too_old: u64,
    pub replayed_too_often: u64,
    pub earlier: Earlier,
}

/// How earlier replays of the selected tasks went.
#[derive(Default)]
pub struct Earlier {
    pub replays: BTreeSet<ReplayId>,
    pub sent: u64,
    pub died_again: u64,
    pub succeeded: u64,
    /// Those that may have died again where it cannot be seen.
    pub unchecked: u64,
    /// Tasks of the plan that have come back from two replays or more.
    pub poison: u64,
    /// Tasks of the plan of which an attempt may have arrived.
    pub in_doubt: u64,
    /// Tasks of the plan that have no id, and whose very record was sent from another object.
    pub moved: u64,
    pub replays_of_moved: BTreeSet<ReplayId>,
    /// Tasks of the plan that have no id, and whose very record the plan also takes from another object.
    pub copies: u64,
}

impl Replayer {
    /// Each task is taken from its latest death.
    pub(super) async fn screen<'a>(
        &self,
        request: &PreviewRequest,
        deaths: &'a Selection,
        include_replayed: bool,
    ) -> Result<Screened<'a>> {
        let environment = request.query.scope.environment();
        let latest = in_place(|| latest_of_each_task(deaths));
        let mut screened = Screened { earlier_deaths: (deaths.count() - latest.len()) as u64, ..Screened::default() };
        screened.to_send.reserve(latest.len());
        for deaths in latest.chunks(SCREENED_AT_ONCE) {
            self.screen_some(request, deaths, include_replayed, &mut screened).await?;
        }
        self.find_moved(environment, &mut screened).await?;
        Ok(screened)
    }

    async fn screen_some<'a>(
        &self,
        request: &PreviewRequest,
        deaths: &[Selected<'a>],
        include_replayed: bool,
        screened: &mut Screened<'a>,
    ) -> Result<()> {
        let environment = request.query.scope.environment();
        let tasks = deaths.iter().map(|death| (death.cell(), death.id())).collect();
        let history = self.journal.task_history(environment, tasks).await?;
        let now = self.clock.now();
        for &death in deaths {
            let cell = self.engine.cells.get(environment, death.cell())?;
            let past = history.of(death.cell(), death.id());
            let covers = |state| past.iter().any(|task| task.state == state && task.dead_at >= death.dead_at());
            // Retention leaves a task its status and no history.
            let status = death.status();
            let left_out = if past.iter().any(|task| matches!(task.state, TaskState::Pending | TaskState::InFlight)) {
                Some(&mut screened.in_other_replay)
            } else if (covers(TaskState::Sent) || status == Status::Replayed) && !include_replayed {
                Some(&mut screened.already_replayed)
            } else if (covers(TaskState::Dismissed) || status == Status::Dismissed) && !include_replayed {
                Some(&mut screened.already_dismissed)
            } else if request.action == Action::Dismiss {
                None
            } else if is_too_old(cell, death.routing_event(), death.enqueued_at(), death.dead_at(), now) {
                Some(&mut screened.too_old)
            } else if request
                .max_replays
                .is_some_and(|most| replays_of(death, past).is_none_or(|sent| sent >= most.get()))
            {
                Some(&mut screened.replayed_too_often)
            } else {
                None
            };
            screened.earlier.add(death, past, left_out.is_none());
            match left_out {
                Some(count) => *count += 1,
                None => screened.to_send.push(death),
            }
        }
        Ok(())
    }

    /// A made-up id depends on the record's object, so a file that is rotated gives its tasks new ones.
    async fn find_moved(&self, environment: &str, screened: &mut Screened<'_>) -> Result<()> {
        let nameless: Vec<_> =
            screened.to_send.iter().filter(|death| death.id().starts_with(Death::MADE_UP_ID)).collect();
        let (Some(newest), Some(oldest)) = (nameless.first(), nameless.last()) else { return Ok(()) };
        let range = TimeRange::new(oldest.dead_at(), newest.dead_at() + TimeDelta::seconds(1))?;
        let sent = self.journal.sent_records(environment, Death::MADE_UP_ID, range).await?;
        let mut by_digest: HashMap<_, Vec<_>> = HashMap::new();
        for record in &sent {
            by_digest.entry((&*record.locator.cell, record.locator.digest)).or_default().push(record);
        }
        let mut first_objects = HashMap::new();
        for death in nameless {
            let record = (death.cell(), death.digest());
            screened.earlier.copies +=
                u64::from(*first_objects.entry(record).or_insert(death.object()) != death.object());
            let mut same = by_digest.get(&record).into_iter().flatten();
            if let Some(record) = same.find(|record| record.locator.object != death.object()) {
                screened.earlier.moved += 1;
                screened.earlier.replays_of_moved.insert(record.replay);
            }
        }
        Ok(())
    }
}

fn latest_of_each_task(deaths: &Selection) -> Vec<Selected<'_>> {
    let mut tasks = HashSet::with_capacity(deaths.count());
    let task = |death: &Selected| xxh3_128_with_seed(death.id().as_bytes(), xxh3_64(death.cell().as_bytes()));
    deaths.iter().filter(|death| tasks.insert(task(death))).collect()
}

/// How often it was sent, or may have been. Nothing if it has come back from a replay under another id.
fn replays_of(death: Selected, past: &[TaskReplay]) -> Option<u32> {
    let sends = past.iter().filter(|task| task.state == TaskState::Sent || task.possibly_duplicated).count();
    (sends > 0 || death.status() != Status::DiedAgain).then_some(sends as u32)
}

/// Whether the task is past its event's `max_age`. Age counts from when it was enqueued, or else from its death.
pub fn is_too_old(cell: &Cell, event: &str, enqueued_at: Option<Time>, dead_at: Time, now: Time) -> bool {
    cell.rules.max_age(event).is_some_and(|most| now - enqueued_at.unwrap_or(dead_at) > most)
}

impl Earlier {
    fn add(&mut self, death: Selected, past: &[TaskReplay], is_in_plan: bool) {
        let sends = || past.iter().filter(|task| task.state == TaskState::Sent);
        let came_back = |task: &&TaskReplay| {
            task.died_again.is_some() || (death.status() == Status::DiedAgain && task.dead_at < death.dead_at())
        };
        self.replays.extend(sends().map(|task| task.replay));
        self.sent += u64::from(sends().next().is_some());
        self.died_again += u64::from(sends().next_back().filter(came_back).is_some());
        self.succeeded +=
            u64::from(sends().next_back().is_some_and(|task| task.succeeded_at.is_some() && !came_back(&task)));
        self.unchecked += u64::from(sends().next_back().is_some_and(|task| task.is_check_behind && !came_back(&task)));
        self.poison += u64::from(is_in_plan && sends().filter(came_back).count() >= 2);
        let is_doubtful = |task: &TaskReplay| {
            task.possibly_duplicated
                && matches!(task.state, TaskState::InDoubt | TaskState::Planned | TaskState::Failed)
                && task.dead_at >= death.dead_at()
        };
        self.in_doubt += u64::from(is_in_plan && past.iter().any(is_doubtful));
    }
}
