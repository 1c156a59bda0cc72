//! Finds the deaths that came of a replay.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use chrono::TimeDelta;
use dlqx_journal::{Bookmark, Returned};
use dlqx_model::{Filter, Gaps, Query, Replay, ReplayId, Result, Scope, TaskReplay, TaskState, TimeRange};
use dlqx_query::{BloomFilter, CLOCK_SKEW, Death, Gather, Granularity, Progress, RETURN_HORIZON};

use crate::Replayer;

/// Where a look costs money, so much time lies between two, unless a canary's verdict is due.
pub(crate) const METERED_REST: TimeDelta = TimeDelta::minutes(1);

/// Remembers which task ids were sent, so that each look reads only the newer ones from the journal.
/// The journal weeds out what the Bloom filter lets through by mistake.
pub(crate) struct ReturnFinder {
    sent: Arc<BloomFilter>,
    bookmarks: HashMap<ReplayId, Bookmark>,
}

/// The deaths that may be returns.
#[derive(Clone)]
struct Suspects {
    sent: Arc<BloomFilter>,
    deaths: Vec<Death>,
}

impl Gather for Suspects {
    fn add(&mut self, death: Death) {
        if death.origin.replay.is_some() || self.sent.may_hold(&death.id) {
            self.deaths.push(death);
        }
    }

    fn granularity(&self) -> Granularity {
        Granularity::GroupsOutside(self.sent.clone())
    }

    fn merge(&mut self, other: Self) {
        self.deaths.extend(other.deaths);
    }
}

impl ReturnFinder {
    pub fn new() -> Self {
        Self { sent: Arc::default(), bookmarks: HashMap::new() }
    }

    /// Reads the sources afresh and journals the returns. The replays must share their environment and cells.
    ///
    /// Every look starts where the replays did, so a death that is delivered however late is found.
    pub async fn look(&mut self, replayer: &Replayer, replays: &[&Replay]) -> Result<Gaps> {
        let journal = &replayer.journal;
        let began = replayer.clock.now();
        let Some(first) = replays.iter().min_by_key(|replay| replay.started_at) else { return Ok(Gaps::default()) };
        for replay in replays {
            let bookmark = self.bookmarks.entry(replay.id).or_default();
            let sent = Arc::make_mut(&mut self.sent);
            journal.handled_since(replay.id, bookmark, |task| sent.insert(&task.task_id)).await?;
        }
        let last_send = replays
            .iter()
            .map(|replay| if replay.state.is_active() { began } else { replay.last_sent_at.unwrap_or(began) });
        let range = TimeRange::new(first.started_at - CLOCK_SKEW, last_send.max().unwrap_or(began) + RETURN_HORIZON)?;
        let environment = first.plan.query.scope.environment();
        let query = Query::new(Scope::new(environment.to_owned(), first.plan.cells(), range)?, Filter::default());
        let blank = Suspects { sent: self.sent.clone(), deaths: Vec::new() };
        let stalest = replayer.stalest_queue(&first.plan).await?;
        let read = replayer.engine.gather(&query, &Progress::default(), blank).await?;

        let mut deaths = read.found.deaths;
        deaths.sort_by_key(|death| death.dead_at);
        let history = journal
            .task_history(environment, deaths.iter().map(|death| (&*death.locator.cell, &*death.id)).collect())
            .await?;
        let mut returns = Vec::new();
        let mut strays = Vec::new();
        for death in &deaths {
            let past = history.of(&death.locator.cell, &death.id);
            match cause_of(death, past) {
                Some(send) if send.died_again.is_none() => returns.push(returned(death, send)),
                Some(_) => {}
                None if past.iter().any(|task| Some(task.replay) == death.origin.replay) => {}
                None => strays.push(death),
            }
        }
        for replay in replays {
            let names_it = |death: &&&Death| {
                death.origin.replay == Some(replay.id) && death.dead_at >= replay.started_at - CLOCK_SKEW
            };
            let own: Vec<_> = strays.iter().filter(names_it).collect();
            if !own.is_empty() {
                let patterns = journal.patterns_of(replay.id).await?;
                returns.extend(own.into_iter().map(|death| stray(death, replay, &patterns)));
            }
        }
        journal.record_returns(&returns).await?;
        if read.gaps.cells + read.gaps.objects == 0 {
            let as_of = stalest.map_or(began, |stalest| stalest.until);
            let seen_whole =
                Vec::from_iter(replays.iter().filter(|replay| replay.started_at <= as_of).map(|replay| replay.id));
            if !seen_whole.is_empty() {
                journal.mark_checked(&seen_whole, as_of).await?;
            }
        }
        Ok(read.gaps)
    }
}

impl Replayer {
    /// Brings the outcomes of every recent replay up to date. A source that fails leaves its replays' `checked_at` behind.
    pub async fn look_for_returns(&self) -> Result<()> {
        let replays = self.journal.awaiting_returns(RETURN_HORIZON).await?;
        let mut by_source: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for replay in &replays {
            by_source.entry((replay.plan.query.scope.environment(), replay.plan.cells())).or_default().push(replay);
        }
        let mut outcome = Ok(());
        let now = self.clock.now();
        for replays in by_source.into_values() {
            // Each look scans all the time since the replay, so the rest grows with that.
            let is_due = |replay: &&Replay| {
                replay.checked_at.is_none_or(|at| now - at > METERED_REST.max((at - replay.started_at) / 2))
            };
            if self.is_metered(&replays[0].plan) && !replays.iter().any(is_due) {
                continue;
            }
            outcome = outcome.and(ReturnFinder::new().look(self, &replays).await.map(drop));
        }
        outcome
    }
}

/// The send that a death followed, if any did.
fn cause_of<'a>(death: &Death, past: &'a [TaskReplay]) -> Option<&'a TaskReplay> {
    let sends = past.iter().filter(|task| task.state == TaskState::Sent && task.dead_at < death.dead_at);
    let ranked = sends.filter_map(|send| {
        let at = send.at?;
        let is_named = death.origin.replay == Some(send.replay);
        let is_in_time = (at - CLOCK_SKEW..at + RETURN_HORIZON).contains(&death.dead_at);
        // The later death goes before the name, which a record that was sent whole may have kept from an earlier round.
        (is_named || is_in_time).then_some(((send.dead_at, is_named, at <= death.dead_at, at), send))
    });
    ranked.max_by_key(|(rank, _)| *rank).map(|(_, send)| send)
}

fn returned(death: &Death, send: &TaskReplay) -> Returned {
    Returned {
        replay: send.replay,
        position: Some(send.position),
        death_key: death.key(),
        sent_at: send.at.unwrap_or(death.dead_at),
        dead_at: death.dead_at,
        same_error: send.pattern == death.pattern.id.to_string(),
        pattern: send.pattern.clone(),
    }
}

/// For systems that give a task a new id each time, or none.
fn stray(death: &Death, replay: &Replay, patterns: &HashSet<String>) -> Returned {
    let pattern = death.pattern.id.to_string();
    Returned {
        replay: replay.id,
        position: None,
        death_key: death.key(),
        sent_at: death.dead_at.max(replay.started_at),
        dead_at: death.dead_at,
        same_error: patterns.contains(&pattern),
        pattern,
    }
}
