//! Sends a confirmed plan, one journalled window at a time.

use std::{collections::HashMap, mem::take, num::NonZeroU32};

use bytes::Bytes;
use dlqx_connectors::{Attributes, Fit, Limits, Message};
use dlqx_journal::{Lease, PendingTask, Settled};
use dlqx_model::{Error, Replay, Result};
use dlqx_query::Death;
use futures::future::join_all;
use governor::{Quota, RateLimiter};
use tokio_util::sync::CancellationToken;

use crate::{
    Replayer, Target,
    delivery::{Outgoing, deliver, not_sent},
    envelope,
};

/// The most tasks that a crash can leave in doubt.
const LARGEST_WINDOW: u32 = 100;
const WINDOWS_PER_SECOND: u32 = 5;
/// Bodies are read this many at a time, since neighbours in sending order lie in different objects.
const READ_AHEAD: u32 = 500;

type Loaded = (PendingTask, Result<(Death, Bytes)>);

struct Run<'a> {
    replay: Replay,
    routes: HashMap<String, (&'a Target, Limits)>,
}

impl Replayer {
    /// Returns when the replay has ended. After an error or `stop` it is interrupted, and can be resumed.
    pub async fn run(&self, lease: Lease, stop: CancellationToken) -> Result<()> {
        let run = self.prepare(&lease).await?;
        let window = (run.replay.rate.get() / WINDOWS_PER_SECOND).min(LARGEST_WINDOW);
        let window = NonZeroU32::new(window).unwrap_or(NonZeroU32::MIN);
        let pace = RateLimiter::direct(Quota::per_second(run.replay.rate).allow_burst(window));

        let (mut settled, mut next_seq) = (Vec::new(), 0);
        'replay: loop {
            let tasks = self.load(&run, &lease, next_seq).await?;
            let Some((last, _)) = tasks.last() else { break };
            next_seq = last.seq + 1;
            for tasks in tasks.chunks(window.get() as usize) {
                if pace.check_n(window) != Ok(Ok(())) {
                    // What is confirmed should not look in flight for the length of the wait.
                    self.journal.advance(&lease, &take(&mut settled), &[]).await?;
                    pace.until_n_ready(window).await.map_err(|error| Error::invalid(error.to_string()))?;
                }
                if stop.is_cancelled() {
                    return self.journal.hand_back(lease, &settled).await;
                }
                let seqs: Vec<_> = tasks.iter().map(|(task, _)| task.seq).collect();
                if !self.journal.advance(&lease, &take(&mut settled), &seqs).await? {
                    break 'replay;
                }
                settled = run.send(tasks).await;
            }
        }
        self.journal.finish(lease, &settled).await
    }

    async fn prepare(&self, lease: &Lease) -> Result<Run<'_>> {
        let replay = self.journal.replay(lease.replay()).await?;
        self.targets.check_unchanged(&replay.plan)?;
        let mut routes = HashMap::new();
        for route in &replay.plan.routes {
            let target = self.targets.get(replay.plan.query.scope.environment(), &route.cell)?;
            // The right to send does not include the right to ask for limits.
            let limits = target.destination.limits().await.unwrap_or_else(|_| target.destination.usual_limits());
            routes.insert(route.cell.clone(), (target, limits));
        }
        Ok(Run { replay, routes })
    }

    async fn load(&self, run: &Run<'_>, lease: &Lease, from: i64) -> Result<Vec<Loaded>> {
        let tasks = self.journal.pending(lease, from, READ_AHEAD).await?;
        let locators: Vec<_> = tasks.iter().map(|task| task.locator.clone()).collect();
        let environment = run.replay.plan.query.scope.environment();
        let bodies = self.engine.bodies(environment, &locators, |cell| run.routes[cell].0.config.body()).await;
        Ok(tasks.into_iter().zip(bodies).collect())
    }
}

impl Run<'_> {
    async fn send(&self, tasks: &[Loaded]) -> Vec<Settled> {
        let mut settled = Vec::new();
        let mut by_cell: HashMap<&str, Vec<Outgoing>> = HashMap::new();
        for (task, loaded) in tasks {
            let PendingTask { seq, doubted, .. } = *task;
            match self.message(task, loaded) {
                Ok(message) => by_cell.entry(&task.locator.cell).or_default().push(Outgoing { seq, message, doubted }),
                Err(cause) => settled.push(Settled { seq, outcome: not_sent(cause, doubted) }),
            }
        }
        let mut deliveries = Vec::new();
        for (cell, outgoing) in by_cell {
            let (target, limits) = self.routes[cell];
            deliveries.push(deliver(&*target.destination, limits, outgoing));
        }
        settled.extend(join_all(deliveries).await.into_iter().flatten());
        settled
    }

    fn message(&self, task: &PendingTask, loaded: &Result<(Death, Bytes)>) -> Result<Message, String> {
        let (death, body) = loaded.as_ref().map_err(Error::to_string)?;
        if body.is_empty() {
            return Err("The record has no payload".to_owned());
        }
        let key = envelope::idempotency_key(&self.replay.plan.plan_id, &task.locator.cell, &task.death_key);
        let attributes = envelope::attributes(death, self.replay.id, &key);
        let (_, limits) = self.routes[&task.locator.cell];
        let attributes = match limits.fit(body.len(), &attributes) {
            Fit::Whole => attributes,
            Fit::WithoutAttributes => Attributes::default(),
            Fit::TooLarge => {
                return Err(format!("The body is over the destination's limit of {} bytes", limits.message_bytes));
            }
        };
        let group = Some(envelope::lane(death)).filter(|lane| !lane.is_empty()).unwrap_or(&death.id).to_owned();
        Ok(Message { body: body.clone(), key, group, attributes })
    }
}
