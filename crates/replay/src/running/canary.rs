//! A few tasks first: sending them, and gathering the evidence for their verdict.

use std::{cmp::Reverse, collections::HashSet, mem::replace, time::Duration};

use chrono::{TimeDelta, Utc};
use dlqx_journal::{Ending, Report};
use dlqx_model::{Result, Time};
use dlqx_query::CLOCK_SKEW;
use tokio::time::Instant;

use super::{
    Runner, Step, breaker,
    verdict::{self, Evidence, Verdict},
};
use crate::returns::Stranger;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// More deaths than this in the minute before a canary count as if they had followed it.
const DEATHS_REMEMBERED: usize = 1000;
/// A source that was silent for this long before the canary gets a word in the verdict.
const LONG_SILENCE: TimeDelta = TimeDelta::minutes(1);

impl Runner<'_> {
    pub(super) async fn send_canary(&mut self) -> Step {
        self.flush().await?;
        if self.row.progress.round.unreadable_before.is_none() {
            return self.prepare_canary().await.map(|()| None);
        }
        let rollout = self.row.progress.rollout;
        let sent = self.row.sent_in_round();
        let unsent = self.row.unsent_in_round();
        let left = u64::from(rollout.canary).saturating_sub(sent + unsent);
        if left > 0 {
            match self.send_window(left).await? {
                Some(Ending::RanOutOfTasks) => {}
                other => return Ok(other),
            }
        }
        if let Some(why) = verdict::too_many_unsent(unsent, sent, rollout.halt_over_percent) {
            return Ok(Some(Ending::Halt(why)));
        }
        if sent == 0 {
            return self.report(Report::NoCanary).await.map(|()| None);
        }
        self.report(Report::CanarySent { watch_until: self.end_of_a_watch_from_now() }).await?;
        self.next_look = Instant::now();
        self.is_canary_untried = false;
        Ok(None)
    }

    fn end_of_a_watch_from_now(&self) -> Time {
        let rollout = self.row.progress.rollout;
        let wait = i64::from(rollout.watch_seconds) + i64::from(rollout.lag_seconds(&self.replay.plan));
        self.replayer.clock.now() + TimeDelta::seconds(wait)
    }

    /// Notes what the source holds already, which cannot have come of this canary.
    async fn prepare_canary(&mut self) -> Result<()> {
        if self.is_earlier_canary_in_the_way().await? {
            let why =
                "The last canary's tasks come back under new ids, so the next waits until that one's watch is over.";
            self.note(Some(why.to_owned())).await?;
            return self.rest(LOOK_EVERY).await.map(drop);
        }
        self.collect(None).await?;
        let Some(read) = self.look(Duration::ZERO, Some(Utc::now() - CLOCK_SKEW)).await? else { return Ok(()) };
        let (unreadable, mut strangers) = read.map(|look| (look.gaps.records, look.strangers)).unwrap_or_default();
        strangers.sort_by_key(|stranger| Reverse(stranger.dead_at));
        let deaths = strangers.iter().take(DEATHS_REMEMBERED).map(|stranger| stranger.hash).collect();
        self.report(Report::BeforeCanary { unreadable, deaths }).await
    }

    /// Whether its late deaths could not be told from this one's.
    async fn is_earlier_canary_in_the_way(&self) -> Result<bool> {
        Ok(self.row.progress.round.earlier_watch_until > Some(self.replayer.clock.now())
            && self.journal.has_unplaced_returns(self.replay.id).await?
            && !self.journal.pending(&self.lease, 0, 1).await?.is_empty())
    }

    pub(super) async fn watch_canary(&mut self) -> Step {
        let due_at = self.row.progress.due_at.unwrap_or_default();
        let until_look = self.next_look.saturating_duration_since(Instant::now());
        if !self
            .rest((due_at - self.replayer.clock.now()).to_std().map_or(until_look, |left| left.min(until_look)))
            .await?
        {
            return Ok(None);
        }
        let began_at = self.replayer.clock.now();
        let is_over = began_at >= due_at;
        let unattended = if is_over { self.replayer.unattended(&self.replay.plan).await? } else { 0 };
        self.collect(is_over.then_some(due_at)).await?;
        let stalest_queue = self.replayer.stalest_queue(&self.replay.plan).await?;
        let since = self.row.progress.round.began_at - CLOCK_SKEW;
        let Some(read) = self.look(LOOK_EVERY, Some(since)).await? else { return Ok(None) };
        if is_over {
            self.return_finder.look_among_earlier_deaths(self.replayer, &self.replay).await;
        }
        let possible_returns = self.possible_returns(read.as_ref().map_or(&[], |look| &look.strangers)).await?;
        let returned = self.journal.returns_in_round(&self.row).await?;
        let by_pattern =
            if returned > 0 { self.journal.returns_in_round_by_pattern(&self.row).await? } else { Vec::new() };
        let evidence = Evidence {
            watch_until: due_at,
            began_at,
            succeeded: self.journal.successes_in_round(&self.row).await?,
            unfinished: read.as_ref().map_or(0, |look| look.unfinished),
            read: read.map(|look| look.gaps),
            blind_spot: self.replay.plan.watch.blind_spot.clone(),
            possible_returns,
            unattended,
            unreadable_before: self.row.progress.round.unreadable_before.unwrap_or(0),
            stalest_queue,
            sent: self.row.sent_in_round(),
            returned,
            by_pattern,
        };
        let halt_over_percent = self.row.progress.rollout.halt_over_percent;
        let is_untried = evidence.undecided(halt_over_percent).is_some();
        if replace(&mut self.is_canary_untried, is_untried) && !is_untried {
            // The tasks have only now been taken up, and need their time to fail.
            return self.report(Report::WatchUntil(self.end_of_a_watch_from_now())).await.map(|()| None);
        }
        match evidence.judge(halt_over_percent, &self.replay.plan.patterns) {
            Verdict::Failed(why) => return Ok(Some(Ending::Halt(why))),
            Verdict::CannotTell(why) => {
                let cause = self.collecting.failure.as_ref().map(|cause| format!(" {cause}")).unwrap_or_default();
                self.note(Some(why + &cause)).await?;
            }
            Verdict::NotYet => self.note(None).await?,
            Verdict::Passed(why) => {
                let silence = self.describe_silence().await.unwrap_or_default();
                self.report(Report::CanaryPassed(why + &silence)).await?;
                self.next_look = Instant::now() + breaker::LOOK_EVERY;
            }
        }
        Ok(None)
    }

    /// The new deaths that might be this canary's tasks, come back without what they would be known by.
    async fn possible_returns(&self, strangers: &[Stranger]) -> Result<u64> {
        let before: HashSet<_> = self.row.progress.round.deaths_before.iter().collect();
        let new: Vec<_> = strangers.iter().filter(|stranger| !before.contains(&stranger.hash)).collect();
        if new.is_empty() {
            return Ok(0);
        }
        let sent = self.journal.fingerprints_in_round(&self.row).await?;
        let may_be_any = self.replay.plan.watch.unmarked > 0;
        let may_be_ours = |stranger: &&Stranger| may_be_any || !stranger.has_id || sent.contains(&stranger.fingerprint);
        Ok(new.into_iter().filter(may_be_ours).map(|stranger| stranger.count).sum())
    }

    /// Nothing tells a quiet source from one that nothing writes to, so the operator gets the date.
    async fn describe_silence(&self) -> Option<String> {
        let written = self.replayer.last_written(&self.replay.plan).await?;
        let is_silent = written < self.row.progress.round.began_at - LONG_SILENCE;
        is_silent.then(|| format!(" The source was last written {} UTC.", written.format("%F %T")))
    }
}
