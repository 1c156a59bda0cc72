//! Finds the deaths that came of a replay.

mod attribution;
mod successes;
mod suspects;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use chrono::TimeDelta;
use dlqx_cell::{Cell, source::ReturnMark};
use dlqx_journal::Bookmark;
use dlqx_model::{Filter, Gaps, Query, Replay, ReplayId, Result, Scope, Time, TimeRange};
use dlqx_query::{BloomFilter, CLOCK_SKEW, Progress, RETURN_HORIZON};

use crate::Replayer;
use attribution::attribute;
pub(crate) use suspects::Stranger;
use suspects::Suspects;

/// Where a look costs money, so much time lies between two, unless a canary's verdict is due.
pub(crate) const METERED_REST: TimeDelta = TimeDelta::minutes(1);

/// Remembers which task ids were sent, so that each look reads only the newer ones from the journal.
/// The journal weeds out what the Bloom filter lets through by mistake.
pub(crate) struct ReturnFinder {
    sent: Arc<BloomFilter>,
    bookmarks: HashMap<ReplayId, Bookmark>,
}

/// What one look found, besides the returns that it journalled.
pub(crate) struct Look {
    pub gaps: Gaps,
    /// The recent deaths that nothing ties to a replay.
    pub strangers: Vec<Stranger>,
    /// The sent tasks that their framework shows as waiting, running or cancelled.
    pub unfinished: u64,
}

impl ReturnFinder {
    pub fn new() -> Self {
        Self { sent: Arc::default(), bookmarks: HashMap::new() }
    }

    /// Reads the sources afresh and journals the returns. The replays must share their environment and cells.
    ///
    /// Every look starts where the replays did, so a death that is delivered however late is found.
    pub async fn look(
        &mut self,
        replayer: &Replayer,
        replays: &[&Replay],
        strangers_since: Option<Time>,
    ) -> Result<Look> {
        let began = replayer.clock.now();
        let plan = &replays[0].plan;
        let stalest = replayer.stalest_queue(plan).await?;
        let first_start = replays.iter().map(|replay| replay.started_at).fold(began, Time::min);
        let found = self.find(replayer, replays, first_start - CLOCK_SKEW, strangers_since).await;
        let gaps = found.as_ref().ok().map(|look| &look.gaps);
        let is_whole = gaps.is_some_and(|gaps| gaps.cells + gaps.objects == 0);
        let is_all_collected = gaps.is_some_and(|gaps| gaps.queues == 0);
        let as_of = stalest.as_ref().map_or(began, |stalest| stalest.until);
        for replay in replays {
            let whole_as_of = (is_whole && replay.started_at <= as_of).then_some(as_of);
            let is_collected_since =
                stalest.is_none() || Some(as_of) >= replay.last_sent_at.max(Some(replay.started_at));
            let is_behind = !(is_whole && is_all_collected && is_collected_since);
            replayer.journal.record_check(replay.id, whole_as_of, is_behind).await?;
        }
        found
    }

    /// A worker may write a task back with its old time of death, or by a clock that is far behind. What cannot be
    /// read there is no gap: the preview has told of it, and it says nothing about the new deaths.
    pub async fn look_among_earlier_deaths(&mut self, replayer: &Replayer, replay: &Replay) {
        let is_archive = |cell: &&Cell| cell.source.knowledge.return_mark == ReturnMark::IdOrReplayId;
        if replayer.cells_of(&replay.plan).iter().any(is_archive) && !replayer.is_metered(&replay.plan) {
            _ = self.find(replayer, &[replay], replay.plan.query.scope.range().from(), None).await;
        }
    }

    async fn find(
        &mut self,
        replayer: &Replayer,
        replays: &[&Replay],
        from: Time,
        strangers_since: Option<Time>,
    ) -> Result<Look> {
        let journal = &replayer.journal;
        let began = replayer.clock.now();
        let plan = &replays[0].plan;
        for replay in replays {
            let bookmark = self.bookmarks.entry(replay.id).or_default();
            let sent = Arc::make_mut(&mut self.sent);
            journal.handled_since(replay.id, bookmark, |task| sent.insert(&task.task_id)).await?;
        }
        let last_send = replays
            .iter()
            .map(|replay| if replay.state.is_active() { began } else { replay.last_sent_at.unwrap_or(began) });
        let range = TimeRange::new(from, last_send.max().unwrap_or(began) + RETURN_HORIZON)?;
        let environment = plan.query.scope.environment();
        let query = Query::new(Scope::new(environment.to_owned(), plan.cells(), range)?, Filter::default());
        let blank = Suspects::new(self.sent.clone(), strangers_since);
        let (mut suspects, gaps) = replayer.engine.gather(&query, &Progress::default(), blank).await?.into_parts();

        let mut deaths = std::mem::take(&mut suspects.deaths);
        deaths.sort_by_key(|death| death.dead_at);
        let attributed = attribute(journal, environment, replays, &deaths).await?;
        journal.record_returns(environment, &attributed.returns).await?;
        for death in attributed.unexplained {
            suspects.add_stranger(death, 1);
        }
        let mut unfinished = 0;
        for replay in replays {
            unfinished += replayer.look_for_successes(replay, strangers_since.is_some()).await?;
        }
        Ok(Look { gaps, strangers: suspects.strangers, unfinished })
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
            outcome = outcome.and(ReturnFinder::new().look(self, &replays, None).await.map(drop));
        }
        outcome
    }
}
