//! Packs each task as the runner will, to tell beforehand what will go out and what cannot.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use dlqx_cell::{Target, destination::Limits, in_place};
use dlqx_model::{
    BodyKind, BrokerMessage, Check, CheckName, Envelopes, Plan, ReplayId, Time, ValueCount, Verdict,
    format::{bytes, plural},
};
use dlqx_query::{Death, Parcel};
use dlqx_records::{
    Masks,
    conventions::{self, Deadline},
};

use super::{Routed, preflight::check};
use crate::{Replayer, batching::first_batch, envelope};

const BYTES_READ_AT_ONCE: usize = 8 << 20;
const MOST_LISTED: usize = 200;

#[derive(Default)]
pub struct Packing {
    /// By why they cannot be sent.
    unsendable: Counts,
    added: Counts,
    removed: Counts,
    /// With their routes.
    addresses: HashMap<(usize, String), u64>,
    /// Those that tasks are to keep, with their routes.
    routing_keys: BTreeSet<(usize, String)>,
    /// Tasks that may die again with neither their id nor the replay's.
    pub unmarked: u64,
    pub spent_retries: u64,
    largest: Option<usize>,
    bare: u64,
    possible_duplicates: u64,
    /// By the deadline that they have missed.
    expired: BTreeMap<Deadline, u64>,
    /// What conventions and destinations say about the tasks.
    remarks: Counts,
}

#[derive(Default)]
struct Counts(HashMap<String, u64>);

impl Counts {
    fn add(&mut self, value: String, tasks: u64) {
        *self.0.entry(value).or_default() += tasks;
    }

    fn ranked(&self) -> Vec<ValueCount> {
        ValueCount::rank(self.0.iter().map(|(value, tasks)| (value.as_str(), *tasks)), MOST_LISTED).0
    }
}

impl Replayer {
    /// `targets` and `limits` are those of the plan's routes. Only the messages from a broker are read again.
    pub(super) async fn pack(
        &self,
        plan: &Plan,
        tasks: &[Routed<'_>],
        targets: &[&Target],
        limits: &[Limits],
    ) -> Packing {
        let mut packing = Packing::default();
        let key = envelope::idempotency_key("", "", "");
        for (route, (target, limits)) in targets.iter().zip(limits).enumerate() {
            let kind = plan.routes[route].body;
            let mut packer = Packer {
                packing: &mut packing,
                route,
                target,
                limits: *limits,
                key: &key,
                now: self.clock.now(),
                added: HashMap::new(),
            };
            let size = |task: &Routed, stored: usize| task.edited.map_or(stored, |edited| edited.body.len());
            let mut from_brokers = Vec::new();
            in_place(|| {
                for task in tasks.iter().filter(|task| task.route as usize == route) {
                    if task.death.origin().message.is_some() {
                        from_brokers.push(task);
                        continue;
                    }
                    let death = task.death.to_death();
                    let stored = if kind == BodyKind::Payload { death.payload_bytes } else { death.record_bytes };
                    packer.add(&death, size(task, stored), None);
                }
                from_brokers.sort_by_key(|task| task.death.place());
            });
            let mut unread = &from_brokers[..];
            while !unread.is_empty() {
                let tasks;
                (tasks, unread) =
                    unread.split_at(first_batch(unread, BYTES_READ_AT_ONCE, |task| task.death.record_bytes()));
                let locators = Vec::from_iter(tasks.iter().map(|task| task.death.locator()));
                let parcels = self.engine.parcels(plan.query.scope.environment(), &locators, kind).await;
                for (task, parcel) in tasks.iter().zip(parcels) {
                    match parcel {
                        Ok(parcel) => packer.add_parcel(size(task, parcel.body.len()), parcel),
                        Err(error) => packer.packing.unsendable.add(error.message, 1),
                    }
                }
            }
            for (name, tasks) in packer.added {
                packing.added.add(target.destination.header_name(name), tasks);
            }
        }
        packing
    }
}

struct Packer<'a> {
    packing: &'a mut Packing,
    route: usize,
    target: &'a Target,
    limits: Limits,
    key: &'a str,
    now: Time,
    added: HashMap<&'static str, u64>,
}

impl Packer<'_> {
    fn add_parcel(&mut self, size: usize, Parcel { death, original, removed_headers, warning, .. }: Parcel) {
        let remark = original.as_ref().and_then(|original| self.target.destination.remark_on(original));
        for remark in warning.into_iter().chain(remark.map(Into::into)) {
            self.packing.remarks.add(remark, 1);
        }
        for name in BTreeSet::from_iter(removed_headers) {
            self.packing.removed.add(name, 1);
        }
        self.add(&death, size, original);
    }
    fn add(&mut self, death: &Death, size: usize, original: Option<BrokerMessage>) {
        let packing = &mut *self.packing;
        if let Some(original) = &original {
            packing.possible_duplicates += u64::from(original.possible_duplicate);
            packing.spent_retries += u64::from(conventions::has_spent_retries(original));
            if let Some(deadline) = conventions::missed_deadline(original, self.now) {
                *packing.expired.entry(deadline).or_default() += 1;
            }
        }
        // The replay has no id or keys yet, so these stand in with at least their length.
        let attributes = envelope::attributes(death, ReplayId(9_999_999), self.key);
        let packed = match self.target.pack(self.limits, size, original, attributes) {
            Ok(packed) => packed,
            Err(why) => return packing.unsendable.add(why.to_string(), 1),
        };
        for (name, _) in packed.attributes.iter() {
            *self.added.entry(name).or_default() += 1;
        }
        for name in BTreeSet::from_iter(packed.removed) {
            packing.removed.add(name, 1);
        }
        if let Some(address) = packed.address {
            *packing.addresses.entry((self.route, address)).or_default() += 1;
        }
        packing.routing_keys.extend(packed.routing_key.map(|key| (self.route, key)));
        packing.bare += u64::from(packed.is_bare);
        packing.unmarked += u64::from(packed.is_bare || death.has_made_up_id());
        if self.limits.message_bytes < usize::MAX {
            packing.largest = packing.largest.max(Some(size));
        }
    }
}

impl Packing {
    /// `None` where there is neither a limit nor a fault.
    pub fn check(&self) -> Option<Check> {
        let faults = self.unsendable.ranked().into_iter().take(3);
        let faults = faults
            .map(|fault| format!("{} will fail. {}.", plural(fault.count, "task"), fault.value.trim_end_matches('.')));
        match Vec::from_iter(faults).join(" ") {
            none if none.is_empty() => Some(check(
                CheckName::Messages,
                Verdict::Ok,
                format!("All fit. The largest is {}.", bytes(self.largest? as u64)),
            )),
            faults => Some(check(CheckName::Messages, Verdict::Caution, faults)),
        }
    }

    /// Why the queues and topics that tasks go back to cannot take them.
    pub async fn missing_addresses(&self, targets: &[&Target]) -> Vec<String> {
        let mut faults = Vec::new();
        for (route, address) in BTreeSet::from_iter(self.addresses.keys()).into_iter().take(MOST_LISTED) {
            faults.extend(targets[*route].destination.probe_address(address).await.err().map(|error| error.message));
        }
        faults
    }

    /// Why some tasks cannot keep their routing keys.
    pub async fn lost_routing_keys(&self, targets: &[&Target], masks: &Masks) -> Vec<String> {
        let mut faults = Vec::new();
        for (route, key) in self.routing_keys.iter().take(MOST_LISTED) {
            let fault = targets[*route].destination.probe_routing_key(key).await.err();
            faults.extend(fault.map(|error| masks.text(&error.message).into_owned()));
        }
        faults
    }

    pub fn warnings(&self, resets_retries: bool) -> Vec<String> {
        let mut warnings = Vec::new();
        let mut warn = |tasks: u64, what: &str| {
            if tasks > 0 {
                warnings.push(format!("{} {what}.", plural(tasks, "task")));
            }
        };
        warn(self.bare, "will be sent without attributes of ours, to stay within the destination's limits");
        warn(self.possible_duplicates, "may be a second copy, from a move that was interrupted");
        if resets_retries {
            warn(self.spent_retries, "will be sent with `retries` reset to 0");
        } else {
            warn(
                self.spent_retries,
                "will be sent with `retries` already spent, and may get no retry unless that is reset",
            );
        }
        for remark in self.remarks.ranked() {
            warn(remark.count, &remark.value);
        }
        for (Deadline { framework, header, .. }, tasks) in &self.expired {
            warn(*tasks, &format!("will be dropped by {framework}, being past `{header}`"));
        }
        warnings
    }

    pub fn envelopes(&self) -> Envelopes {
        let mut addresses = Counts::default();
        for ((_, address), tasks) in self.addresses.iter() {
            addresses.add(address.clone(), *tasks);
        }
        Envelopes {
            addresses: addresses.ranked(),
            headers_added: self.added.ranked(),
            headers_removed: self.removed.ranked(),
        }
    }
}
