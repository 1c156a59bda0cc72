//! The watch after the last task. Without it a short replay would end before any of its tasks could come back.

use std::time::Duration;

use chrono::TimeDelta;
use dlqx_journal::Ending;

use super::{Runner, Step, verdict::too_many_returns};

const LOOK_EVERY: Duration = Duration::from_secs(1);

impl Runner<'_> {
    pub(super) async fn watch_last_tasks(&mut self) -> Step {
        let rollout = self.row.progress.rollout;
        if rollout.closing_seconds == 0 {
            return Ok(Some(Ending::RanOutOfTasks));
        }
        self.flush().await?;
        let sent = self.row.sent_in_round();
        let last_sent_at = self.journal.replay(self.replay.id).await?.last_sent_at.filter(|_| sent > 0);
        let Some(last_sent_at) = last_sent_at else { return Ok(Some(Ending::RanOutOfTasks)) };
        let until = last_sent_at + TimeDelta::seconds(rollout.closing_seconds.into());
        loop {
            let left = (until - self.replayer.clock.now()).to_std().ok();
            self.collect(left.is_none().then_some(until)).await?;
            if self.look(LOOK_EVERY, None).await?.is_none() {
                return Ok(None);
            }
            let returned = self.journal.returns_in_round(&self.row).await?;
            if let Some(why) = too_many_returns(returned, sent, rollout.halt_over_percent) {
                return Ok(Some(Ending::Halt(why)));
            }
            let Some(left) = left else { return Ok(Some(Ending::RanOutOfTasks)) };
            self.note(Some("All are sent. Watching whether they die again.".to_owned())).await?;
            if !self.rest(left.min(LOOK_EVERY)).await? {
                return Ok(None);
            }
        }
    }
}
