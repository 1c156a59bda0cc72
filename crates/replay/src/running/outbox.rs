//! The next tasks of a replay, read ahead from their sources and made into messages.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    time::Duration,
};

use bytes::Bytes;
use dlqx_cell::{
    Target,
    destination::{DeathId, Health, Limits, Message, Packed},
};
use dlqx_journal::{Lease, PendingTask, Sending, Settled};
use dlqx_model::{BodyKind, Error, ErrorKind, Purpose, Replay, Result, format::count};
use dlqx_query::Parcel;
use dlqx_records::conventions;
use futures::future::join_all;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::delivery::{Outgoing, deliver, no_longer_dead};
use crate::{Replayer, batching::first_batch, envelope, planning::is_too_old};

/// Bodies are read this many at a time, since neighbours in sending order lie in different objects.
const READ_AHEAD: u32 = 1000;
const READ_AHEAD_BYTES: usize = 16 << 20;
const PROBE_EVERY: Duration = Duration::from_secs(5);

struct Loaded {
    task: PendingTask,
    parcel: Result<Parcel>,
    edited_body: Option<Bytes>,
}

pub struct Outbox<'a> {
    replayer: &'a Replayer,
    replay: Replay,
    /// For each of the plan's routes.
    outlets: Vec<Outlet<'a>>,
    loaded: VecDeque<Loaded>,
    next_seq: i64,
}

struct Outlet<'a> {
    target: &'a Target,
    limits: Limits,
    /// What it last told, plus what was sent to it since. Or why it told none.
    backlog: Result<u64>,
    probed_at: Instant,
}

impl<'a> Outbox<'a> {
    pub async fn new(replayer: &'a Replayer, replay: &Replay) -> Result<Self> {
        let mut outlets = Vec::new();
        for target in replayer.targets(&replay.plan)? {
            // A destination that does not answer is for the sends to find, and to record.
            let health = target.destination.probe().await;
            outlets.push(Outlet {
                target,
                limits: health.as_ref().map_or(target.destination.usual_limits(), |health| health.limits),
                backlog: backlog_in(health),
                probed_at: Instant::now(),
            });
        }
        Ok(Self { replayer, replay: replay.clone(), outlets, loaded: VecDeque::new(), next_seq: 0 })
    }

    pub fn is_empty(&self) -> bool {
        self.loaded.is_empty()
    }

    pub fn revives_all_in_place(&self) -> bool {
        self.outlets.iter().all(|outlet| outlet.target.destination.revives_in_place())
    }

    pub fn go_back_to(&mut self, seq: i64) {
        self.loaded.clear();
        self.next_seq = seq;
    }

    pub async fn load(&mut self, lease: &Lease) -> Result<()> {
        let plan = &self.replay.plan;
        let mut tasks = self.replayer.journal.pending(lease, self.next_seq, READ_AHEAD).await?;
        tasks.truncate(first_batch(&tasks, READ_AHEAD_BYTES, |task| task.bytes));
        let Some(positions) = tasks.first().zip(tasks.last()).map(|(first, last)| first.seq..=last.seq) else {
            self.loaded.clear();
            return Ok(());
        };
        let mut edited_bodies = if plan.edited {
            self.replayer.journal.edited_bodies(lease, positions.clone()).await?
        } else {
            HashMap::new()
        };
        self.next_seq = positions.end() + 1;
        let mut loaded = Vec::new();
        for kind in [BodyKind::Payload, BodyKind::Record] {
            let alike: Vec<_> = tasks.extract_if(.., |task| plan.routes[task.route as usize].body == kind).collect();
            let locators: Vec<_> = alike.iter().map(|task| task.locator.clone()).collect();
            let parcels = self.replayer.engine.parcels(plan.query.scope.environment(), &locators, kind).await;
            for (task, parcel) in alike.into_iter().zip(parcels) {
                loaded.push(Loaded { edited_body: edited_bodies.remove(&task.seq).map(Into::into), task, parcel });
            }
        }
        loaded.sort_by_key(|loaded| loaded.task.seq);
        self.loaded = loaded.into();
        Ok(())
    }

    /// A window holds one task of an order key at most, so that not even a crash can reorder the key.
    pub fn next_window(&self, most: usize) -> Vec<i64> {
        let mut keys = HashSet::new();
        let tasks = self.loaded.iter().map(|loaded| &loaded.task).take(most);
        tasks.take_while(|task| task.order_key.is_none_or(|key| keys.insert(key))).map(|task| task.seq).collect()
    }

    /// Says why, if a destination of the next `tasks` has more waiting than its limit, or might have.
    pub async fn backlog_in_the_way(&mut self, tasks: usize) -> Option<String> {
        let routes: HashSet<_> = self.loaded.iter().take(tasks).map(|loaded| loaded.task.route as usize).collect();
        for route in routes {
            let outlet = &mut self.outlets[route];
            let Some(most) = outlet.target.max_backlog else { continue };
            let is_within = |outlet: &Outlet| outlet.backlog.as_ref().is_ok_and(|backlog| *backlog <= most);
            if !is_within(outlet) || outlet.probed_at.elapsed() > PROBE_EVERY {
                outlet.backlog = backlog_in(outlet.target.destination.probe().await);
                outlet.probed_at = Instant::now();
            }
            if !is_within(outlet) {
                let cell = &self.replay.plan.routes[route].cell;
                return Some(match &outlet.backlog {
                    Ok(backlog) => format!(
                        "Waiting for the backlog of {cell} to fall from {} to {}.",
                        count(*backlog),
                        count(most)
                    ),
                    Err(error) => {
                        format!("Waiting: cannot tell whether the backlog of {cell} is within {}. {error}", count(most))
                    }
                });
            }
        }
        None
    }

    /// Takes the next `tasks`, and sends those that the journal has `opened`.
    pub async fn send(&mut self, tasks: usize, opened: &[i64], interrupt: &CancellationToken) -> Vec<Settled> {
        let mut settled = Vec::new();
        let mut by_route = Vec::from_iter(self.outlets.iter().map(|_| Vec::new()));
        for loaded in Vec::from_iter(self.loaded.drain(..tasks).filter(|loaded| opened.contains(&loaded.task.seq))) {
            let task = &loaded.task;
            let route = task.route as usize;
            let is_read_lane = self.replay.plan.routes[route].lane.purpose == Purpose::Read;
            let holds_back = if is_read_lane { task.order_key } else { None };
            let unsettled = Settled {
                seq: task.seq,
                result: Sending::Postponed,
                doubted: task.doubted,
                errored: task.errored,
                holds_back,
            };
            match self.outgoing(loaded, &unsettled) {
                Ok(outgoing) => by_route[route].push(outgoing),
                Err(result) => settled.push(Settled { result, ..unsettled }),
            }
        }
        let mut deliveries = Vec::new();
        for (outlet, outgoing) in self.outlets.iter_mut().zip(by_route) {
            if let Ok(backlog) = &mut outlet.backlog {
                *backlog += outgoing.len() as u64;
            }
            deliveries.push(deliver(&*outlet.target.destination, outlet.limits, outgoing, interrupt));
        }
        settled.extend(join_all(deliveries).await.into_iter().flatten());
        settled
    }

    fn outgoing(&self, Loaded { task, parcel, edited_body }: Loaded, unsettled: &Settled) -> Result<Outgoing, Sending> {
        let Outlet { target, limits, .. } = self.outlets[task.route as usize];
        let revives = target.destination.revives_in_place();
        let Parcel { death, body: stored, mut original, .. } = parcel.map_err(|error| match error.kind {
            ErrorKind::Unavailable => Sending::Failed { cause: error.into(), temporary: true },
            ErrorKind::NotFound if revives => no_longer_dead(task.doubted),
            _ => Sending::Unsendable(error.message),
        })?;
        let cell = self.replayer.engine.cells.find(self.replay.plan.query.scope.environment(), &task.locator.cell);
        let now = self.replayer.clock.now();
        if cell.is_some_and(|cell| is_too_old(cell, death.routing_event(), death.enqueued_at, death.dead_at, now)) {
            return Err(Sending::Skipped("It passed its max_age while it waited".to_owned()));
        }
        let is_idempotent = revives || cell.is_none_or(|cell| cell.rules.is_idempotent(death.routing_event()));
        if task.cut_off && !is_idempotent {
            let why = "It was in flight when its runner stopped, and its event is not idempotent";
            return Err(Sending::Unsendable(why.to_owned()));
        }
        if let Some(original) = original.as_mut().filter(|_| self.replay.plan.reset_retries) {
            conventions::reset_retries(original);
        }
        let is_edited = edited_body.is_some();
        let body = edited_body.unwrap_or(stored);
        let key = envelope::idempotency_key(&self.replay.plan.plan_id, &task.locator.cell, &task.death_key);
        let packed = target.pack(limits, body.len(), original, envelope::attributes(&death, self.replay.id, &key));
        let Packed { attributes, original, routing_key, .. } =
            packed.map_err(|why| Sending::Unsendable(why.to_string()))?;
        let group = match death.order_group() {
            "" => death.id.clone(),
            group => group.to_owned(),
        };
        let death = Some(DeathId { task_id: death.id, dead_at: death.dead_at });
        let message = Message { body, is_edited, key, group, attributes, original, routing_key, death };
        Ok(Outgoing { message, settled: unsettled.clone(), unanswered: 0, is_idempotent })
    }
}

fn backlog_in(health: Result<Health>) -> Result<u64> {
    health?.backlog.ok_or_else(|| Error::forbidden("These credentials may not ask the destination for it."))
}
