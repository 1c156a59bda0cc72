//! Gets one window of messages to one destination: batching and retries, for every kind of connector.

use std::{
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use backon::{BackoffBuilder, ExponentialBuilder};
use dlqx_cell::destination::{Delivery, Destination, Limits, Message};
use dlqx_journal::{Sending, Settled};
use dlqx_model::SendFailure;
use futures::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

/// In a row, with nothing getting through.
const RETRIES: usize = 4;
/// Each attempt without an answer may be a duplicate.
const MOST_UNANSWERED: u32 = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const CONCURRENT_REQUESTS: usize = 16;

pub struct Outgoing {
    pub message: Message,
    /// Filled in as the attempts go.
    pub settled: Settled,
    pub unanswered: u32,
    /// Otherwise an attempt that may have run is the last.
    pub is_idempotent: bool,
}

impl Outgoing {
    fn confirmed_once(&mut self) -> Sending {
        self.settled.doubted = false;
        Sending::Confirmed
    }
}

/// `is_doubted` if an attempt of ours got no answer.
pub fn no_longer_dead(is_doubted: bool) -> Sending {
    let why = if is_doubted {
        "It is no longer dead, probably through the attempt that got no answer. It cannot run twice"
    } else {
        "That death is no longer in the store: the job was retried or removed by someone else"
    };
    Sending::Skipped(why.to_owned())
}

/// After `interrupt`, requests that are under way are awaited and the other tasks are postponed.
pub async fn deliver(
    destination: &dyn Destination,
    limits: Limits,
    mut tasks: Vec<Outgoing>,
    interrupt: &CancellationToken,
) -> Vec<Settled> {
    let backoff =
        ExponentialBuilder::new().with_min_delay(Duration::from_millis(200)).with_jitter().with_max_times(RETRIES);
    let mut delays = backoff.build();
    let mut settled = Vec::new();
    loop {
        let deliveries = send_once(destination, limits, &tasks, interrupt).await;
        // A destination that takes some is throttling, not failing.
        if deliveries.contains(&Delivery::Confirmed) {
            delays = backoff.build();
        }
        let delay = delays.next();
        let mut asked_for = Duration::ZERO;
        let mut again = Vec::new();
        for (mut task, delivery) in tasks.into_iter().zip(deliveries) {
            match delivery {
                Delivery::InDoubt(_) => {
                    task.settled.doubted = true;
                    task.unanswered += 1;
                }
                Delivery::Errored(_, wait) => {
                    task.settled.errored = true;
                    asked_for = asked_for.max(wait.min(LONGEST_WAIT));
                }
                Delivery::Throttled(_, wait) => asked_for = asked_for.max(wait.min(LONGEST_WAIT)),
                _ => {}
            }
            task.settled.result = match delivery {
                // An attempt without an answer has then either done nothing, or done just this.
                Delivery::Confirmed if destination.revives_in_place() => task.confirmed_once(),
                Delivery::NoLongerDead { was_revived: true } if task.settled.doubted => task.confirmed_once(),
                Delivery::Confirmed => Sending::Confirmed,
                Delivery::NoLongerDead { .. } => no_longer_dead(task.settled.doubted),
                Delivery::Refused(cause) => Sending::Failed { cause, temporary: false },
                Delivery::InDoubt(cause) | Delivery::Errored(cause, _) if !task.is_idempotent => {
                    task.settled.doubted = true;
                    // Not even resuming sends it again, only an operator's retry.
                    Sending::Failed { cause, temporary: false }
                }
                _ if interrupt.is_cancelled() || (delay.is_some() && task.unanswered < MOST_UNANSWERED) => {
                    again.push(task);
                    continue;
                }
                Delivery::TryAgain(cause)
                | Delivery::Throttled(cause, _)
                | Delivery::Errored(cause, _)
                | Delivery::InDoubt(cause) => Sending::Failed { cause, temporary: true },
            };
            settled.push(task.settled);
        }
        let wait = tokio::time::sleep(delay.unwrap_or_default().max(asked_for));
        if again.is_empty() || interrupt.run_until_cancelled(wait).await.is_none() {
            settled.extend(again.into_iter().map(|task| Settled { result: Sending::Postponed, ..task.settled }));
            return settled;
        }
        tasks = again;
    }
}

async fn send_once(
    destination: &dyn Destination,
    limits: Limits,
    tasks: &[Outgoing],
    interrupt: &CancellationToken,
) -> Vec<Delivery> {
    let batches = batches(limits, tasks);
    let silences = &AtomicUsize::new(0);
    let sends = batches.iter().map(|batch| async move {
        // More requests to a destination that has gone silent would only add waiting, and tasks in doubt.
        if interrupt.is_cancelled() || silences.load(Relaxed) >= CONCURRENT_REQUESTS {
            return vec![
                Delivery::TryAgain(
                    SendFailure::new("Not tried").because("the destination had stopped answering")
                );
                batch.len()
            ];
        }
        let deliveries = destination.send(batch).await;
        if deliveries.iter().all(|delivery| matches!(delivery, Delivery::InDoubt(_))) {
            silences.fetch_add(1, Relaxed);
        } else {
            silences.store(0, Relaxed);
        }
        deliveries
    });
    stream::iter(Vec::from_iter(sends)).buffered(CONCURRENT_REQUESTS).concat().await
}

fn batches(limits: Limits, tasks: &[Outgoing]) -> Vec<Vec<&Message>> {
    let mut batches: Vec<Vec<&Message>> = Vec::new();
    let mut bytes = 0;
    for Outgoing { message, .. } in tasks {
        let size = message.size();
        bytes += size;
        match batches.last_mut().filter(|batch| batch.len() < limits.batch_messages && bytes <= limits.batch_bytes) {
            Some(batch) => batch.push(message),
            None => {
                batches.push(vec![message]);
                bytes = size;
            }
        }
    }
    batches
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    const LIMITS: Limits =
        Limits { batch_messages: 3, batch_bytes: 10, message_bytes: 10, headers: 10, ordered: false };

    /// Answers each message by the next letter of its body, and notes the keys of every batch.
    #[derive(Default)]
    struct Scripted(Mutex<Vec<String>>);

    #[async_trait::async_trait]
    impl Destination for Scripted {
        fn label(&self) -> String {
            "scripted".to_owned()
        }

        fn usual_limits(&self) -> Limits {
            LIMITS
        }

        async fn probe(&self) -> dlqx_model::Result<dlqx_cell::destination::Health> {
            Ok(LIMITS.into())
        }

        fn carries(&self, _: &dlqx_model::Header) -> bool {
            false
        }

        fn carries_property(&self, _: dlqx_model::Broker, _: &str) -> bool {
            false
        }

        async fn send(&self, batch: &[&Message]) -> Vec<Delivery> {
            let mut batches = self.0.lock().unwrap();
            let earlier = batches.concat();
            batches.push(batch.iter().map(|message| message.key.as_str()).collect());
            let answer = |message: &&Message| match message.body[earlier.matches(&message.key).count()] {
                b'y' => Delivery::Confirmed,
                b'n' => Delivery::Refused("no".into()),
                b'w' => Delivery::Throttled("wait".into(), Duration::from_secs(20)),
                b'r' => Delivery::TryAgain("later".into()),
                _ => Delivery::InDoubt("silence".into()),
            };
            batch.iter().map(answer).collect()
        }
    }

    async fn run(scripts: &[&'static str]) -> (Vec<(Sending, bool)>, Vec<String>) {
        let outgoing = (0..).zip(scripts).map(|(seq, script)| Outgoing {
            message: Message { body: (*script).into(), key: seq.to_string(), ..Message::default() },
            settled: Settled { seq, result: Sending::Postponed, doubted: false, errored: false, holds_back: None },
            unanswered: 0,
            is_idempotent: true,
        });
        let destination = Scripted::default();
        let mut settled = deliver(&destination, LIMITS, outgoing.collect(), &CancellationToken::new()).await;
        settled.sort_by_key(|task| task.seq);
        (settled.into_iter().map(|task| (task.result, task.doubted)).collect(), destination.0.into_inner().unwrap())
    }

    fn failed(cause: &str, temporary: bool) -> Sending {
        Sending::Failed { cause: cause.into(), temporary }
    }

    #[tokio::test(start_paused = true)]
    async fn only_the_unconfirmed_are_tried_again_and_doubt_is_never_forgotten() {
        let (results, batches) = run(&["y", "n", "ry", "?y", "?n", "????"]).await;
        let sent = |doubted| (Sending::Confirmed, doubted);
        let expected = [
            sent(false),
            (failed("no", false), false),
            sent(false),
            sent(true),
            (failed("no", false), true),
            (failed("silence", true), true),
        ];
        assert_eq!(results, expected);
        assert_eq!(batches, ["012", "345", "234", "5", "5", "5"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_batch_stays_under_the_byte_limit() {
        assert_eq!(run(&["yyyyyy", "yyyyy", "yyyyy"]).await.1, ["0", "12"]);
    }

    #[tokio::test(start_paused = true)]
    async fn tries_run_out_only_while_nothing_gets_through() {
        assert_eq!(run(&["rrrrry"]).await.0, [(failed("later", true), false)]);
        assert_eq!(run(&["rrry", "rrrrrrry"]).await.0, [(Sending::Confirmed, false), (Sending::Confirmed, false)]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_destination_that_names_a_wait_gets_it() {
        let started = tokio::time::Instant::now();
        run(&["wy"]).await;
        assert_eq!(started.elapsed().as_secs(), 20);
    }
}
