//! The next tasks of a replay, read ahead from their sources and made into messages.

use std::{
    collections::{HashSet, VecDeque},
    time::Duration,
};

use bytes::Bytes;
use dlqx_cell::{
    Target,
    destination::{DeathId, Limits, Message, Packed},
};
use dlqx_journal::{Lease, PendingTask, Sending, Settled};
use dlqx_model::{BodyKind, ErrorKind, Purpose, Replay, Result, format::count};
use dlqx_query::Parcel;
use futures::future::join_all;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::delivery::{Outgoing, deliver};
use crate::{Replayer, envelope, planning::is_too_old};

/// Bodies are read this many at a time, since neighbours in sending order lie in different objects.
const READ_AHEAD: u32 = 1000;
const PROBE_EVERY: Duration = Duration::from_secs(5);

type Loaded = (PendingTask, Result<Parcel>);

pub struct Outbox<'a> {
    replayer: &'a Replayer,
    replay: Replay,
    /// For each of the plan's routes.
    outlets: Vec<Outlet<'a>>,
    edited_body: Option<Bytes>,
    loaded: VecDeque<Loaded>,
    next_seq: i64,
}

struct Outlet<'a> {
    target: &'a Target,
    limits: Limits,
    /// What it last told, plus what was sent to it since.
    backlog: u64,
    probed_at: Instant,
}

impl<'a> Outbox<'a> {
    pub async fn new(replayer: &'a Replayer, replay: &Replay, edited_body: Option<Vec<u8>>) -> Result<Self> {
        let mut outlets = Vec::new();
        for target in replayer.targets(&replay.plan)? {
            // A destination that does not answer is for the sends to find, and to record.
            let health = target.destination.probe().await.unwrap_or_else(|_| target.destination.usual_limits().into());
            outlets.push(Outlet {
                target,
                limits: health.limits,
                backlog: health.backlog.unwrap_or(0),
                probed_at: Instant::now(),
            });
        }
        let edited_body = edited_body.map(Into::into);
        Ok(Self { replayer, replay: replay.clone(), outlets, edited_body, loaded: VecDeque::new(), next_seq: 0 })
    }

    pub fn is_empty(&self) -> bool {
        self.loaded.is_empty()
    }

    pub fn go_back_to(&mut self, seq: i64) {
        self.loaded.clear();
        self.next_seq = seq;
    }

    pub async fn load(&mut self, lease: &Lease) -> Result<()> {
        let plan = &self.replay.plan;
        let mut tasks = self.replayer.journal.pending(lease, self.next_seq, READ_AHEAD).await?;
        self.next_seq = tasks.last().map_or(self.next_seq, |last| last.seq + 1);
        let mut loaded = Vec::new();
        for kind in [BodyKind::Payload, BodyKind::Record] {
            let alike: Vec<_> = tasks.extract_if(.., |task| plan.routes[task.route as usize].body == kind).collect();
            let locators: Vec<_> = alike.iter().map(|task| task.locator.clone()).collect();
            loaded.extend(
                alike
                    .into_iter()
                    .zip(self.replayer.engine.parcels(plan.query.scope.environment(), &locators, kind).await),
            );
        }
        loaded.sort_by_key(|(task, _)| task.seq);
        self.loaded = loaded.into();
        Ok(())
    }

    /// A window holds one task of an order key at most, so that not even a crash can reorder the key.
    pub fn next_window(&self, most: usize) -> Vec<i64> {
        let mut keys = HashSet::new();
        let tasks = self.loaded.iter().map(|(task, _)| task).take(most);
        tasks.take_while(|task| task.order_key.is_none_or(|key| keys.insert(key))).map(|task| task.seq).collect()
    }

    /// Says why, if a destination of the next `tasks` has more waiting than its limit.
    pub async fn backlog_in_the_way(&mut self, tasks: usize) -> Option<String> {
        let routes: HashSet<_> = self.loaded.iter().take(tasks).map(|(task, _)| task.route as usize).collect();
        for route in routes {
            let outlet = &mut self.outlets[route];
            let Some(most) = outlet.target.max_backlog else { continue };
            if outlet.backlog > most || outlet.probed_at.elapsed() > PROBE_EVERY {
                outlet.backlog =
                    outlet.target.destination.probe().await.ok().and_then(|health| health.backlog).unwrap_or(0);
                outlet.probed_at = Instant::now();
            }
            if outlet.backlog > most {
                let cell = &self.replay.plan.routes[route].cell;
                return Some(format!(
                    "Waiting for the backlog of {cell} to fall from {} to {}.",
                    count(outlet.backlog),
                    count(most)
                ));
            }
        }
        None
    }

    /// Takes the next `tasks`, and sends those that the journal has `opened`.
    pub async fn send(&mut self, tasks: usize, opened: &[i64], interrupt: &CancellationToken) -> Vec<Settled> {
        let mut settled = Vec::new();
        let mut by_route = Vec::from_iter(self.outlets.iter().map(|_| Vec::new()));
        for (task, loaded) in Vec::from_iter(self.loaded.drain(..tasks).filter(|(task, _)| opened.contains(&task.seq)))
        {
            let route = task.route as usize;
            let is_read_lane = self.replay.plan.routes[route].lane.purpose == Purpose::Read;
            let holds_back = if is_read_lane { task.order_key } else { None };
            let unsettled = Settled { seq: task.seq, result: Sending::Postponed, doubted: task.doubted, holds_back };
            match self.message(&task, loaded) {
                Ok(message) => by_route[route].push(Outgoing { message, settled: unsettled, unanswered: 0 }),
                Err(result) => settled.push(Settled { result, ..unsettled }),
            }
        }
        let mut deliveries = Vec::new();
        for (outlet, outgoing) in self.outlets.iter_mut().zip(by_route) {
            outlet.backlog += outgoing.len() as u64;
            deliveries.push(deliver(&*outlet.target.destination, outlet.limits, outgoing, interrupt));
        }
        settled.extend(join_all(deliveries).await.into_iter().flatten());
        settled
    }

    fn message(&self, task: &PendingTask, loaded: Result<Parcel>) -> Result<Message, Sending> {
        let Parcel { death, body: stored, original } = loaded.map_err(|error| match error.kind {
            ErrorKind::Unavailable => Sending::Failed { cause: error.into(), temporary: true },
            _ => Sending::Unsendable(error.message),
        })?;
        let cell = self.replayer.engine.cells.find(self.replay.plan.query.scope.environment(), &task.locator.cell);
        if cell.is_some_and(|cell| is_too_old(cell, &death, self.replayer.clock.now())) {
            return Err(Sending::Skipped("It passed its max_age while it waited".to_owned()));
        }
        let body = self.edited_body.clone().unwrap_or(stored);
        let key = envelope::idempotency_key(&self.replay.plan.plan_id, &task.locator.cell, &task.death_key);
        let Outlet { target, limits, .. } = self.outlets[task.route as usize];
        let packed =
            target.destination.pack(limits, body.len(), original, envelope::attributes(&death, self.replay.id, &key));
        let Packed { attributes, original, .. } = packed.map_err(|why| Sending::Unsendable(why.to_string()))?;
        let group = match envelope::order_group(&death) {
            "" => death.id.clone(),
            group => group.to_owned(),
        };
        let death = Some(DeathId { task_id: death.id, dead_at: death.dead_at });
        Ok(Message { body, key, group, attributes, original, death })
    }
}
