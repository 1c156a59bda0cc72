//! The circuit breaker: a replay halts when its sends fail or its tasks die again.

use std::{collections::VecDeque, time::Duration};

use dlqx_journal::{Ending, Sending, Settled};
use dlqx_model::{Result, Time};
use tokio::time::Instant;

use super::{Runner, Step, next_change, verdict::too_many_returns};
use crate::returns::{Look, METERED_REST};

pub const LOOK_EVERY: Duration = Duration::from_secs(5);
const SENDS_REMEMBERED: usize = 100;
const FEWEST_FAILURES: usize = 10;
const FEWEST_RETURNS: u64 = 5;
/// A slow source is looked at less often, so that looking takes about a tenth of the time.
const REST_AFTER_LOOK: u32 = 10;

/// Whether each of the latest sends failed.
#[derive(Default)]
pub struct SendBreaker(VecDeque<bool>);

impl SendBreaker {
    /// Says why, if most of the latest sends have failed.
    pub fn judge(&mut self, window: &[Settled]) -> Option<String> {
        let mut last_cause = None;
        for task in window {
            match &task.result {
                Sending::Confirmed => self.0.push_back(false),
                Sending::Failed { cause, .. } => {
                    self.0.push_back(true);
                    last_cause = Some(cause);
                }
                _ => {}
            }
        }
        self.0.drain(..self.0.len().saturating_sub(SENDS_REMEMBERED));
        let failures = self.0.iter().filter(|failed| **failed).count();
        let in_a_row = self.0.iter().rev().take_while(|failed| **failed).count();
        let (failures, of) = if failures * 2 > self.0.len() { (failures, self.0.len()) } else { (in_a_row, in_a_row) };
        // Only the headline: the rest may quote a payload, and the history is open to viewers.
        let cause = last_cause?.headline.trim_end_matches('.');
        (failures >= FEWEST_FAILURES).then(|| format!("{failures} of the last {of} sends failed ({cause})."))
    }
}

impl Runner<'_> {
    /// Reads the source for returns. `None` if an operator cut that short.
    pub(super) async fn look(
        &mut self,
        least_rest: Duration,
        strangers_since: Option<Time>,
    ) -> Result<Option<Result<Look>>> {
        self.flush().await?;
        let started = Instant::now();
        let replays = [&self.replay];
        let read = tokio::select! {
            read = self.return_finder.look(self.replayer, &replays, strangers_since) => read,
            row = next_change(self.journal, &self.lease, &self.row, &self.stop) => {
                self.row = row?;
                return Ok(None);
            }
        };
        let is_metered = self.replayer.is_metered(&self.replay.plan);
        let least_rest = if is_metered { METERED_REST.to_std().unwrap_or_default() } else { least_rest };
        self.next_look = Instant::now() + least_rest.max(started.elapsed() * REST_AFTER_LOOK).min(LOOK_EVERY * 12);
        Ok(Some(read))
    }

    pub(super) async fn check_returns(&mut self) -> Step {
        self.collect(None).await?;
        let Some(read) = self.look(LOOK_EVERY, None).await? else { return Ok(None) };
        let returned = self.journal.returns_in_round(&self.row).await?;
        let limit = self.row.progress.rollout.halt_over_percent;
        if returned >= FEWEST_RETURNS
            && let Some(why) = too_many_returns(returned, self.row.sent_in_round(), limit)
        {
            return Ok(Some(Ending::Halt(why)));
        }
        let watch = &self.replay.plan.watch;
        let collects_all =
            !watch.collects.is_empty() && watch.cannot_collect.is_none() && self.collecting.failure.is_none();
        let blindness = match read.map(|look| look.gaps) {
            Ok(gaps) if gaps.queues > 0 && !collects_all => Some("the queue holds more than was collected"),
            Ok(gaps) if gaps.cells + gaps.objects == 0 => {
                (watch.unmarked > 0 || watch.blind_spot.is_some()).then_some("not all of them could be recognised")
            }
            _ => Some("the source cannot be read whole"),
        };
        self.note(blindness.map(|why| format!("Returns may go unnoticed: {why}."))).await?;
        Ok(None)
    }
}

#[cfg(test)]
mod tests {
    use dlqx_model::SendFailure;

    use super::*;

    fn window(results: &str) -> Vec<Settled> {
        let result = |letter| match letter {
            'y' => Sending::Confirmed,
            'u' => Sending::Unsendable("no payload".into()),
            _ => Sending::Failed {
                cause: SendFailure { quote: Some("secret".into()), ..SendFailure::new("HTTP 500") },
                temporary: true,
            },
        };
        results
            .chars()
            .map(|letter| Settled { seq: 0, result: result(letter), doubted: false, errored: false, holds_back: None })
            .collect()
    }

    #[test]
    fn scattered_failures_and_unsendable_tasks_pass_but_a_run_of_failures_halts() {
        let mut breaker = SendBreaker::default();
        assert_eq!(breaker.judge(&window(&"ynyuu".repeat(40))), None);
        assert_eq!(breaker.judge(&window("nnnnnnnnn")), None);
        assert_eq!(breaker.judge(&window("n")).unwrap(), "10 of the last 10 sends failed (HTTP 500).");
    }

    #[test]
    fn a_headline_is_kept_whole_and_its_explanation_is_left_out() {
        let cause = SendFailure::new("RabbitMQ amqp://mq does not answer.").because("order 17");
        let failed = Settled {
            seq: 0,
            result: Sending::Failed { cause, temporary: true },
            doubted: false,
            errored: false,
            holds_back: None,
        };
        let note = SendBreaker::default().judge(&vec![failed; 10]).unwrap();
        assert_eq!(note, "10 of the last 10 sends failed (RabbitMQ amqp://mq does not answer).");
    }
}
