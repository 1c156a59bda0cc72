//! A few tasks first: sending them, and gathering the evidence for their verdict.

use std::time::Duration;

use chrono::TimeDelta;
use dlqx_journal::{Ending, Report};
use tokio::time::Instant;

use super::{
    Runner, Step, breaker,
    verdict::{self, Evidence, Verdict},
};

const LOOK_EVERY: Duration = Duration::from_secs(1);

impl Runner<'_> {
    pub(super) async fn send_canary(&mut self) -> Step {
        self.flush().await?;
        if self.row.progress.round.unreadable_before.is_none() {
            if let Some(read) = self.look(Duration::ZERO).await? {
                self.report(Report::UnreadableBeforeCanary(read.map_or(0, |gaps| gaps.records))).await?;
            }
            return Ok(None);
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
        let lag = self.replay.plan.watch.delivery_lag_seconds;
        let wait = if sent == 0 { 0 } else { i64::from(rollout.watch_seconds) + i64::from(lag) };
        self.report(Report::CanarySent { watch_until: self.replayer.clock.now() + TimeDelta::seconds(wait) }).await?;
        self.next_look = Instant::now();
        Ok(None)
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
        let stalest_queue = self.replayer.stalest_queue(&self.replay.plan).await?;
        let Some(read) = self.look(LOOK_EVERY).await? else { return Ok(None) };
        let returned = self.journal.returns_in_round(&self.row).await?;
        let by_pattern =
            if returned > 0 { self.journal.returns_in_round_by_pattern(&self.row).await? } else { Vec::new() };
        let evidence = Evidence {
            watch_until: due_at,
            began_at,
            read,
            unreadable_before: self.row.progress.round.unreadable_before.unwrap_or(0),
            stalest_queue,
            sent: self.row.sent_in_round(),
            returned,
            by_pattern,
        };
        match evidence.judge(self.row.progress.rollout.halt_over_percent, &self.replay.plan.patterns) {
            Verdict::Failed(why) => return Ok(Some(Ending::Halt(why))),
            Verdict::CannotTell(why) => self.note(Some(why)).await?,
            Verdict::NotYet => self.note(None).await?,
            Verdict::Passed(why) => {
                self.report(Report::CanaryPassed(why)).await?;
                self.next_look = Instant::now() + breaker::LOOK_EVERY;
            }
        }
        Ok(None)
    }
}
