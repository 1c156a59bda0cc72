//! Gets one window of messages to one destination: batching, order and retries, for every kind of connector.

use std::{collections::HashSet, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use dlqx_connectors::{Delivery, Destination, Limits, Message};
use dlqx_journal::{Outcome, Settled};
use futures::{StreamExt, stream};

const RETRIES: usize = 3;
const CONCURRENT_REQUESTS: usize = 16;

pub struct Outgoing {
    pub seq: i64,
    pub message: Message,
    /// Whether some attempt may have arrived.
    pub doubted: bool,
}

/// A task that may have arrived is never called failed.
pub fn not_sent(cause: String, doubted: bool) -> Outcome {
    if doubted { Outcome::InDoubt(cause) } else { Outcome::Failed(cause) }
}

pub async fn deliver(destination: &dyn Destination, limits: Limits, mut waiting: Vec<Outgoing>) -> Vec<Settled> {
    let mut settled = Vec::new();
    while !waiting.is_empty() {
        let mut groups = HashSet::new();
        let may_go = |task: &Outgoing| !limits.ordered || groups.insert(task.message.group.clone());
        let wave;
        (wave, waiting) = waiting.into_iter().partition(may_go);
        settled.extend(send_with_retries(destination, limits, wave).await);
    }
    settled
}

async fn send_with_retries(destination: &dyn Destination, limits: Limits, mut tasks: Vec<Outgoing>) -> Vec<Settled> {
    let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(200)).with_jitter();
    let mut delays = backoff.with_max_times(RETRIES).build();
    let mut settled = Vec::new();
    loop {
        let deliveries = send_once(destination, limits, &tasks).await;
        let delay = delays.next();
        let mut again = Vec::new();
        for (mut task, delivery) in tasks.into_iter().zip(deliveries) {
            task.doubted |= matches!(delivery, Delivery::InDoubt(_));
            let outcome = match delivery {
                Delivery::Confirmed => Outcome::Sent { possibly_duplicated: task.doubted },
                Delivery::TryAgain(_) | Delivery::InDoubt(_) if delay.is_some() => {
                    again.push(task);
                    continue;
                }
                Delivery::Refused(cause) | Delivery::TryAgain(cause) | Delivery::InDoubt(cause) => {
                    not_sent(cause, task.doubted)
                }
            };
            settled.push(Settled { seq: task.seq, outcome });
        }
        let Some(delay) = delay.filter(|_| !again.is_empty()) else { return settled };
        tokio::time::sleep(delay).await;
        tasks = again;
    }
}

async fn send_once(destination: &dyn Destination, limits: Limits, tasks: &[Outgoing]) -> Vec<Delivery> {
    let batches = batches(limits, tasks);
    let sends: Vec<_> = batches.iter().map(|batch| destination.send(batch)).collect();
    stream::iter(sends).buffered(CONCURRENT_REQUESTS).concat().await
}

fn batches(limits: Limits, tasks: &[Outgoing]) -> Vec<Vec<&Message>> {
    let mut batches: Vec<Vec<&Message>> = Vec::new();
    let mut bytes = 0;
    for Outgoing { message, .. } in tasks {
        let size = message.body.len() + message.attributes.size();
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

    const LIMITS: Limits = Limits { batch_messages: 3, batch_bytes: 10, message_bytes: 10, ordered: false };

    /// Answers each message by the next letter of its body, and notes the keys of every batch.
    #[derive(Default)]
    struct Scripted(Mutex<Vec<String>>);

    #[async_trait::async_trait]
    impl Destination for Scripted {
        fn usual_limits(&self) -> Limits {
            LIMITS
        }

        async fn send(&self, batch: &[&Message]) -> Vec<Delivery> {
            let mut batches = self.0.lock().unwrap();
            let earlier = batches.concat();
            batches.push(batch.iter().map(|message| message.key.as_str()).collect());
            let answer = |message: &&Message| match message.body[earlier.matches(&message.key).count()] {
                b'y' => Delivery::Confirmed,
                b'n' => Delivery::Refused("no".into()),
                b'r' => Delivery::TryAgain("later".into()),
                _ => Delivery::InDoubt("silence".into()),
            };
            batch.iter().map(answer).collect()
        }
    }

    async fn run(limits: Limits, tasks: &[(&str, &'static str)]) -> (Vec<Outcome>, Vec<String>) {
        let outgoing = (0..).zip(tasks).map(|(seq, &(group, script))| {
            let message = Message {
                body: script.into(),
                key: seq.to_string(),
                group: group.into(),
                attributes: Default::default(),
            };
            Outgoing { seq, message, doubted: false }
        });
        let destination = Scripted::default();
        let mut settled = deliver(&destination, limits, outgoing.collect()).await;
        settled.sort_by_key(|task| task.seq);
        (settled.into_iter().map(|task| task.outcome).collect(), destination.0.into_inner().unwrap())
    }

    #[tokio::test(start_paused = true)]
    async fn only_the_unconfirmed_are_tried_again_and_doubt_is_never_forgotten() {
        let (outcomes, batches) =
            run(LIMITS, &[("", "y"), ("", "n"), ("", "ry"), ("", "?y"), ("", "?n"), ("", "rrrr")]).await;
        let sent = |possibly_duplicated| Outcome::Sent { possibly_duplicated };
        let failed = |cause: &str| Outcome::Failed(cause.into());
        assert_eq!(
            outcomes,
            [sent(false), failed("no"), sent(false), sent(true), Outcome::InDoubt("no".into()), failed("later")]
        );
        assert_eq!(batches, ["012", "345", "234", "5", "5", "5"]);
    }

    #[tokio::test(start_paused = true)]
    async fn a_batch_stays_under_the_byte_limit() {
        assert_eq!(run(LIMITS, &[("", "yyyyyy"), ("", "yyyyy"), ("", "yyyyy")]).await.1, ["0", "12"]);
    }

    #[tokio::test(start_paused = true)]
    async fn an_ordered_group_waits_for_its_earlier_message_retries_included() {
        let ordered = Limits { ordered: true, ..LIMITS };
        assert_eq!(run(ordered, &[("a", "ry"), ("b", "y"), ("a", "y")]).await.1, ["01", "0", "2"]);
    }
}
