//! One window: its turn, its journalling and its send.

use std::{mem::take, pin::pin, time::Duration};

use dlqx_journal::{Ending, Phase, Sending};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Runner, Step, next_change};

/// The most tasks that a crash can leave in doubt.
const LARGEST_WINDOW: u64 = 100;
/// A job that is revived in place cannot run twice, and each window costs a write of its records that waits for the disk.
const LARGEST_WINDOW_IN_PLACE: u64 = 1000;
const WINDOWS_PER_SECOND: f64 = 5.0;
const BACKLOG_WAIT: Duration = Duration::from_secs(1);

impl Runner<'_> {
    /// Sends `most` tasks at most. A step that had to wait for something else sends none.
    pub(super) async fn send_window(&mut self, most: u64) -> Step {
        if self.outbox.is_empty() {
            self.flush().await?;
            self.outbox.load(&self.lease).await?;
        }
        let mut rollout = self.row.progress.rollout;
        let planned = self.replay.planned;
        if self.row.progress.stage.phase == Phase::Canary {
            rollout.jitter_seconds = 0;
        }
        let usual = (1.0 / rollout.seconds_to_send(1, planned) / WINDOWS_PER_SECOND).round() as u64;
        let largest = if self.outbox.revives_all_in_place() { LARGEST_WINDOW_IN_PLACE } else { LARGEST_WINDOW };
        let seqs = self.outbox.next_window(usual.clamp(1, largest).min(most) as usize);
        if seqs.is_empty() {
            return Ok(Some(Ending::RanOutOfTasks));
        }

        // Each window has a turn, and with jitter goes at a random moment of it.
        let now = Instant::now();
        let tasks = seqs.len() as f64;
        let turn = self.next_turn.max(now);
        let jitter =
            Duration::from_secs_f64(tasks * f64::from(rollout.jitter_seconds) / planned as f64 * rand::random::<f64>());
        if turn + jitter > now && !self.rest(turn + jitter - now).await? {
            return Ok(None);
        }
        if let Some(backlog) = self.outbox.backlog_in_the_way(seqs.len()).await {
            self.backlog_note = Some(backlog.clone());
            self.note(Some(backlog)).await?;
            return self.rest(BACKLOG_WAIT).await.map(|_| None);
        }
        if self.backlog_note.take().is_some_and(|note| self.row.progress.note == Some(note)) {
            self.note(None).await?;
        }
        self.next_turn = turn + Duration::from_secs_f64(rollout.seconds_to_send(seqs.len() as u64, planned));

        let opened;
        (self.row, opened) = self.journal.advance(&self.lease, &take(&mut self.settled), &seqs).await?;
        if !self.row.progress.may_go_on() {
            return Ok(None);
        }
        let interrupt = CancellationToken::new();
        self.settled = {
            let mut sending = pin!(self.outbox.send(seqs.len(), &opened, &interrupt));
            tokio::select! {
                settled = &mut sending => settled,
                _ = next_change(self.journal, &self.lease, &self.row, &self.stop) => {
                    interrupt.cancel();
                    sending.await
                }
            }
        };
        if self.settled.iter().any(|task| task.result == Sending::Postponed) {
            self.outbox.go_back_to(seqs[0]);
        }
        let Some(why) = self.breaker.judge(&self.settled) else { return Ok(None) };
        // With nothing left to protect, the failures speak for themselves.
        self.flush().await?;
        let has_more = !self.journal.pending(&self.lease, seqs[0], 1).await?.is_empty();
        Ok(has_more.then_some(Ending::Halt(why)))
    }
}
