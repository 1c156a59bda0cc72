//! Whether the tasks are likely to die again, and how soon that would show.

use std::collections::HashMap;

use chrono::TimeDelta;
use dlqx_model::{
    Check, CheckName, Filter, Plan, Query, Scope, Time, TimeRange, Verdict, Watch,
    format::{duration, plural},
};
use dlqx_query::{CLOCK_SKEW, Death, Gather, Granularity, PatternKey, Progress};

use super::{Routed, preflight::check};
use crate::Replayer;

const LOOK_BACK: TimeDelta = TimeDelta::hours(2);
/// A pattern is still failing unless it has been quiet for this long, plus the source's lag.
const QUIET: TimeDelta = TimeDelta::minutes(5);
const DEFAULT_WATCH_SECONDS: u32 = 300;
const SHORTEST_WATCH_SECONDS: i64 = 5;
const LONGEST_WATCH_SECONDS: i64 = 3600;

pub struct Recent {
    /// When the look ended.
    now: Time,
    latest: Latest,
    /// What could not be read.
    blind_spot: Option<String>,
    pub delivery_lag: TimeDelta,
}

/// When each pattern last had a death.
#[derive(Clone, Default)]
struct Latest(HashMap<PatternKey, Time>);

impl Latest {
    fn note(&mut self, pattern: PatternKey, time: Time) {
        self.0.entry(pattern).and_modify(|latest| *latest = time.max(*latest)).or_insert(time);
    }
}

impl Gather for Latest {
    fn add(&mut self, death: Death) {
        self.note(death.pattern, death.dead_at);
    }

    fn granularity(&self) -> Granularity {
        Granularity::Groups(LOOK_BACK.num_seconds())
    }

    fn merge(&mut self, other: Self) {
        for (pattern, time) in other.0 {
            self.note(pattern, time);
        }
    }
}

impl Replayer {
    /// A fresh look at the plan's cells, whatever time and filter the plan was made from.
    pub(super) async fn recent_deaths(&self, plan: &Plan) -> Recent {
        let environment = plan.query.scope.environment();
        let look = async {
            let range = TimeRange::ending_at(self.clock.now() + CLOCK_SKEW, LOOK_BACK)?;
            let query = Query::new(Scope::new(environment.to_owned(), plan.cells(), range)?, Filter::default());
            self.engine.gather(&query, &Progress::default(), Latest::default()).await
        };
        let read = look.await;
        let now = self.clock.now();
        let read = match read {
            Ok(read) => read,
            Err(error) => {
                let lags = self.cells_of(plan).into_iter().map(|cell| cell.source.knowledge.delivery_lag.least());
                let delivery_lag = lags.max().unwrap_or_default();
                return Recent { now, latest: Latest::default(), blind_spot: Some(error.message), delivery_lag };
            }
        };
        let blind_spot = if read.gaps.cells > 0 {
            read.gaps.describe().map(|what| format!("{what} could not be read."))
        } else if let Ok(Some(stalest)) = self.stalest_queue(plan).await
            && now - stalest.until > QUIET
        {
            Some(format!("the queue of {} has not been collected lately.", stalest.name))
        } else {
            None
        };
        Recent { now, latest: read.found, blind_spot, delivery_lag: read.delivery_lag }
    }
}

impl Recent {
    pub(super) fn still_failing(&self, tasks: &[Routed]) -> Check {
        let examples: HashMap<_, _> = tasks.iter().map(|task| (task.death.pattern, task.death)).collect();
        let mut seen: Vec<_> =
            examples.iter().filter_map(|(key, death)| Some((self.now - *self.latest.0.get(key)?, *death))).collect();
        seen.sort_by_key(|(ago, _)| *ago);
        let failing = seen.iter().filter(|(ago, _)| *ago < QUIET + self.delivery_lag).count() as u64;
        let words = |length: TimeDelta| duration(length.num_seconds());
        let (verdict, detail) = match (seen.first(), &self.blind_spot) {
            (Some((ago, death)), _) if failing > 0 => {
                let others = if failing > 1 {
                    format!(", and {} lately", plural(failing - 1, "more pattern"))
                } else {
                    String::new()
                };
                let lag = if *ago >= QUIET {
                    format!(" The source may be {} behind.", words(self.delivery_lag))
                } else {
                    String::new()
                };
                (Verdict::Caution, format!("{} last killed a task {} ago{others}.{lag}", death.label(), words(*ago)))
            }
            (_, Some(cause)) => (Verdict::Caution, format!("Cannot tell: {cause}")),
            (Some((ago, _)), None) => (Verdict::Ok, format!("No. The last death was {} ago.", words(*ago))),
            (None, None) => (Verdict::Ok, format!("No death in the last {}.", words(LOOK_BACK))),
        };
        check(CheckName::StillFailing, verdict, detail)
    }
}

/// A task that is going to die again will probably take as long as it did before.
pub(super) fn watch(tasks: &[Routed], delivery_lag: TimeDelta) -> Watch {
    let lifetimes =
        tasks.iter().filter_map(|task| Some((task.death.dead_at - task.death.enqueued_at?).num_milliseconds()));
    let mut lifetimes: Vec<_> = lifetimes.filter(|milliseconds| *milliseconds >= 0).collect();
    lifetimes.sort_unstable();
    let (suggested_seconds, basis) =
        match lifetimes.get(lifetimes.len() * 9 / 10).map(|milliseconds| (milliseconds + 999) / 1000) {
            Some(seconds) => {
                let suggested = (seconds + seconds / 4).clamp(SHORTEST_WATCH_SECONDS, LONGEST_WATCH_SECONDS);
                let short = if suggested < seconds { " A shorter watch may miss returns." } else { "" };
                (
                    suggested as u32,
                    format!("Nine in ten of these tasks died within {} of being enqueued.{short}", duration(seconds)),
                )
            }
            None => (DEFAULT_WATCH_SECONDS, "The records do not say how long these tasks took to die.".to_owned()),
        };
    Watch { suggested_seconds, basis, delivery_lag_seconds: delivery_lag.num_seconds().try_into().unwrap_or(u32::MAX) }
}
