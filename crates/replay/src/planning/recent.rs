//! Whether the plan's patterns are still killing tasks.

use std::collections::HashMap;

use chrono::TimeDelta;
use dlqx_cell::Cell;
use dlqx_collect::earliest_filing;
use dlqx_model::{
    Check, CheckName, Filter, Gaps, Plan, Query, Result, Time, TimeRange, Verdict,
    format::{duration, plural},
};
use dlqx_query::{CLOCK_SKEW, Death, Gather, Gathered, Granularity, PatternKey, Progress};
use futures::future::join_all;

use super::{Routed, preflight::check, watch::snapshot_among};
use crate::Replayer;

const LOOK_BACK: TimeDelta = TimeDelta::hours(2);
/// A pattern is still failing unless it has been quiet for this long, plus the source's lag.
const QUIET: TimeDelta = TimeDelta::minutes(5);

#[derive(Default)]
pub struct Recent {
    /// When the look ended.
    now: Time,
    latest: Latest,
    /// Why a whole cell's recent deaths may be missing.
    blind_spot: Option<String>,
    /// What else could not be read.
    unread: Option<String>,
    pub delivery_lag: TimeDelta,
}

/// Each pattern's last death.
#[derive(Clone, Default)]
struct Latest(HashMap<PatternKey, LastDeath>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct LastDeath {
    by: Time,
    /// That is when it was collected, since its message does not tell when it died.
    is_first_sight: bool,
}

impl Latest {
    fn note(&mut self, pattern: PatternKey, death: LastDeath) {
        self.0.entry(pattern).and_modify(|latest| *latest = death.max(*latest)).or_insert(death);
    }
}

impl Gather for Latest {
    fn add(&mut self, death: Death) {
        let by = death.dead_by();
        self.note(death.pattern, LastDeath { by, is_first_sight: by != death.dead_at });
    }

    fn granularity(&self) -> Granularity {
        Granularity::Groups(LOOK_BACK.num_seconds())
    }

    fn merge(&mut self, other: Self) {
        for (pattern, death) in other.0 {
            self.note(pattern, death);
        }
    }
}

impl Replayer {
    /// A fresh look at the plan's cells, whatever time and filter the plan was made from.
    pub(super) async fn recent_deaths(&self, plan: &Plan) -> Recent {
        let cells = self.cells_of(plan);
        let looks: Vec<_> = cells.iter().map(|cell| self.latest_in(cell)).collect();
        let reads = join_all(looks).await;
        let mut recent = Recent { now: self.clock.now(), ..Recent::default() };
        for (cell, read) in cells.iter().zip(reads) {
            let lag = read.as_ref().map_or(cell.source.knowledge.delivery_lag.least(), |read| read.delivery_lag);
            recent.delivery_lag = recent.delivery_lag.max(lag);
            match read.map(Gathered::into_parts) {
                Ok((latest, gaps)) => recent.add(cell, latest, &gaps),
                Err(error) => recent.blind_spot = Some(error.message),
            }
        }
        if let Ok(Some(stalest)) = self.stalest_queue(plan).await
            && recent.now - stalest.until > QUIET
        {
            recent.blind_spot = Some(format!("the queue of {} has not been collected lately.", stalest.name));
        }
        recent
    }

    async fn latest_in(&self, cell: &Cell) -> Result<Gathered<Latest>> {
        let lately = TimeRange::ending_at(self.clock.now() + CLOCK_SKEW, LOOK_BACK)?;
        let range = TimeRange::new(earliest_filing(&self.journal, cell, lately.from()).await?, lately.to())?;
        let query = Query::new(cell.whole_scope()?.over(range), Filter::default());
        self.engine.gather(&query, &Progress::default(), Latest::default()).await
    }
}

impl Recent {
    fn add(&mut self, cell: &Cell, latest: Latest, gaps: &Gaps) {
        self.latest.merge(latest);
        if gaps.uncollected > 0 {
            let messages = plural(gaps.uncollected, "message");
            self.blind_spot = Some(format!("the queue of {} holds {messages} more than was collected.", cell.name));
        }
        if gaps.objects + gaps.queues > 0 {
            self.unread = gaps.describe();
        }
    }

    /// Fails with why it cannot tell, where that is the source's nature or a small gap, and so only worth a warning.
    pub(super) fn still_failing(&self, tasks: &[Routed]) -> Result<Check, String> {
        // Not collected, which would make room for every task.
        let mut examples = HashMap::new();
        for task in tasks {
            examples.insert(task.death.pattern(), task.death);
        }
        let mut seen: Vec<_> =
            examples.iter().filter_map(|(key, death)| Some((*self.latest.0.get(key)?, *death))).collect();
        seen.sort_by_key(|(last, _)| self.now - last.by);
        let failing = seen.iter().filter(|(last, _)| self.now - last.by < QUIET + self.delivery_lag).count() as u64;
        let caution = |detail| Ok(check(CheckName::StillFailing, Verdict::Caution, detail));
        if let Some((last, death)) = seen.first().filter(|_| failing > 0) {
            return caution(self.describe_failing(*last, &death.to_death(), failing - 1));
        }
        if let Some(cause) = &self.blind_spot {
            return caution(format!("Cannot tell: {cause}"));
        }
        if let Some(cause) = self.unread.clone().or_else(|| why_quiet_proves_nothing(tasks)) {
            return Err(cause);
        }
        let detail = match seen.first() {
            Some((last, _)) => format!("No. The last death was {} ago.", in_words(self.now - last.by)),
            None => format!("No death in the last {}.", in_words(LOOK_BACK)),
        };
        Ok(check(CheckName::StillFailing, Verdict::Ok, detail))
    }

    fn describe_failing(&self, last: LastDeath, death: &Death, other_patterns: u64) -> String {
        let ago = self.now - last.by;
        let what = if last.is_first_sight { "may have killed a task as little as" } else { "last killed a task" };
        let mut text = format!("{} {what} {} ago", death.label(), in_words(ago));
        if other_patterns > 0 {
            text += &format!(", and {} lately", plural(other_patterns, "more pattern"));
        }
        text += ".";
        if last.is_first_sight {
            text += " That is when it was first seen: its message does not tell when it died.";
        } else if ago >= QUIET {
            text += &format!(" The source may be {} behind.", in_words(self.delivery_lag));
        }
        text
    }
}

fn why_quiet_proves_nothing(tasks: &[Routed]) -> Option<String> {
    if let Some(cell) = snapshot_among(tasks) {
        return Some(format!("{cell} is a snapshot"));
    }
    let is_untimed = |task: &&Routed| task.death.origin().is_time_guessed && task.death.collected_at().is_none();
    tasks.iter().find(is_untimed).map(|task| format!("the messages of {} do not tell when they died", task.cell.name))
}

fn in_words(length: TimeDelta) -> String {
    duration(length.num_seconds())
}
