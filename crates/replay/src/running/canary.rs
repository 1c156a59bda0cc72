//! A few tasks first, and a verdict on them that is never a guess.

use std::time::Duration;

use chrono::{TimeDelta, Utc};
use dlqx_journal::{Ending, Report};
use dlqx_model::{Gaps, Result, format::count};
use tokio::time::Instant;

use super::{Runner, Step};

const LOOK_EVERY: Duration = Duration::from_secs(1);

impl Runner<'_> {
    pub(super) async fn send_canary(&mut self) -> Step {
        self.flush().await?;
        if self.orders.course.round.unreadable_before.is_none() {
            if let Some(read) = self.look(Duration::ZERO).await? {
                self.report(Report::UnreadableBeforeCanary(read.map_or(0, |gaps| gaps.records))).await?;
            }
            return Ok(None);
        }
        let (rollout, sent, unsent) =
            (self.orders.course.rollout, self.orders.sent_in_round(), self.orders.unsent_in_round());
        let left = u64::from(rollout.canary).saturating_sub(sent + unsent);
        if left > 0 {
            match self.send_window(left).await? {
                Some(Ending::RanOutOfTasks) => {}
                other => return Ok(other),
            }
        }
        if unsent > 0 && (sent == 0 || unsent * 100 > (sent + unsent) * u64::from(rollout.halt_over_percent)) {
            return Ok(Some(Ending::Halt(format!(
                "Canary: {} of {} could not be sent.",
                count(unsent),
                count(sent + unsent)
            ))));
        }
        let lag = self.replay.plan.watch.delivery_lag_seconds;
        let wait = if sent == 0 { 0 } else { i64::from(rollout.watch_seconds) + i64::from(lag) };
        self.report(Report::CanarySent { watch_until: Utc::now() + TimeDelta::seconds(wait) }).await?;
        self.next_look = Instant::now();
        Ok(None)
    }

    pub(super) async fn watch_canary(&mut self) -> Step {
        let due_at = self.orders.course.due_at.unwrap_or_default();
        let until_look = self.next_look.saturating_duration_since(Instant::now());
        if !self.rest((due_at - Utc::now()).to_std().map_or(until_look, |left| left.min(until_look))).await? {
            return Ok(None);
        }
        // Only a read that begins after the watch can clear the canary.
        let is_final = Utc::now() >= due_at;
        let uncollected =
            self.replayer.stalest_queue(&self.replay.plan).await?.filter(|(_, until)| is_final && *until < due_at);
        let Some(read) = self.look(LOOK_EVERY).await? else { return Ok(None) };
        let returned = self.journal.returns_in_round(&self.orders).await?;
        if let Some(why) = self.fault(returned).await? {
            return Ok(Some(Ending::Halt(format!("Canary: {why}"))));
        }
        let uncollected =
            uncollected.map(|(cell, _)| format!("The queue of {cell} has not been collected since the watch ended."));
        match self.blind_spot(read).or(uncollected) {
            Some(cause) => {
                self.note(Some(format!("Cannot tell how the canary fared, so it waits for you. {cause}"))).await?
            }
            None if is_final => {
                let evidence =
                    format!("Canary passed: {} of {} died again.", count(returned), count(self.orders.sent_in_round()));
                self.report(Report::CanaryPassed(evidence)).await?;
                self.next_look = Instant::now() + super::breaker::LOOK_EVERY;
            }
            None => self.note(None).await?,
        }
        Ok(None)
    }

    /// One unfixed pattern must not hide among several that are fixed.
    async fn fault(&self, returned: u64) -> Result<Option<String>> {
        let percent = u64::from(self.orders.course.rollout.halt_over_percent);
        if returned == 0 || percent == 100 || self.too_many(returned).is_some() {
            return Ok(self.too_many(returned));
        }
        let patterns = self.journal.returns_in_round_by_pattern(&self.orders).await?;
        Ok(patterns.into_iter().find(|one| one.returned * 100 > one.sent * percent.max(50)).map(|one| {
            let named = self.replay.plan.patterns.iter().find(|named| named.id == one.pattern);
            let label = named.map_or(&one.pattern, |named| &named.label);
            format!("{} of {} with {label} died again.", count(one.returned), count(one.sent))
        }))
    }

    fn blind_spot(&self, read: Result<Gaps>) -> Option<String> {
        let unreadable_before = self.orders.course.round.unreadable_before.unwrap_or(0);
        match read {
            Err(error) => Some(error.message),
            Ok(gaps) => {
                let new = Gaps { records: gaps.records.saturating_sub(unreadable_before), ..gaps };
                new.describe().map(|unread| format!("{unread} of the source could not be read."))
            }
        }
    }
}
