//! One pass over the queue: to copy it, to move it, or to take its settled messages out.

use std::{collections::BTreeMap, io::Write};

use dlqx_cell::source::{Hold, Receipt, Received, RemovableHold};
use dlqx_model::{
    CollectAction::{Copy, Move, RemoveSettled},
    Depth, Error, ErrorKind, Result,
    format::{count, duration, plural},
};
use flate2::{Compression, write::GzEncoder};
use serde_json::json;

use crate::{
    Pass, claim_archive,
    inventory::{Inventory, Sighting},
    ledger::Change,
};

/// The most messages that a crash can leave both in the archive and in the queue.
const BATCH: u64 = 1000;

/// A copy never gets a hold that could remove a message.
enum Held {
    ToLook(Box<dyn Hold>),
    ToRemove(Box<dyn RemovableHold>),
}

impl Held {
    fn hold(&mut self) -> &mut dyn Hold {
        match self {
            Self::ToLook(hold) => &mut **hold,
            Self::ToRemove(hold) => &mut **hold,
        }
    }

    async fn release(self) -> Result<()> {
        match self {
            Self::ToLook(hold) => hold.release().await,
            Self::ToRemove(hold) => hold.release().await,
        }
    }
}

impl Pass<'_> {
    pub(crate) async fn receive(&mut self) -> Result<()> {
        let queue = &self.collect.queue;
        let action = self.report.action;
        let depth = queue.depth().await?;
        if action != Move {
            queue.check_look_is_safe().await?;
        }
        // SQS only estimates its depth, so someone who asks gets a real look.
        if depth.waiting > 0 || self.report.actor.is_some() {
            claim_archive(self.collect).await?;
            let mut inventory = self.read_inventory().await?;
            self.audit(action.event(), json!({"queue": queue.label(), "depth": depth.waiting})).await?;
            let mut held = if action == Copy {
                Held::ToLook(queue.hold().await?)
            } else {
                Held::ToRemove(self.removal()?.hold_to_remove().await?)
            };
            let outcome = self.drain(&mut held, &mut inventory, &depth).await;
            self.report.incomplete = outcome.and(held.release().await).err().map(|error| error.message);
        }
        let held_by_others = match depth {
            Depth { consumers: 1.., .. } => {
                Some(format!("The queue has {}, whose messages cannot be seen.", plural(depth.consumers, "consumer")))
            }
            Depth { in_progress: 1.., .. } if self.report.seen < depth.waiting + depth.in_progress => Some(format!(
                "{} had been received by someone else, and could not be seen.",
                plural(depth.in_progress, "message")
            )),
            _ => None,
        };
        self.report.incomplete = self.report.incomplete.take().or(held_by_others);
        Ok(())
    }

    /// Fails with why the pass ended early.
    async fn drain(&mut self, held: &mut Held, inventory: &mut Inventory, depth: &Depth) -> Result<()> {
        let elapsed = self.collector.clock.stopwatch();
        let longest = held.hold().longest();
        let holds_on = self.report.action != Move;
        // What arrives meanwhile is for the next pass, or a busy queue would keep this one going for ever.
        let most = depth.waiting + BATCH;
        while self.report.seen < most {
            self.check_not_stopped()?;
            if holds_on && elapsed() > longest * 3 / 4 {
                let longest = duration(longest.as_secs() as i64);
                return Err(Error::unavailable(format!(
                    "The queue is too long to hold within {longest}. Move it, or for SQS raise `hold`."
                )));
            }
            let taken = held
                .hold()
                .take(BATCH as usize)
                .await
                .inspect_err(|error| self.is_stuck = error.kind == ErrorKind::Invalid)?;
            if taken.is_empty() {
                break;
            }
            self.report.seen += taken.len() as u64;
            let leaving = self.archive_batch(taken, inventory).await.inspect_err(|_| self.is_stuck = true)?;
            if let Held::ToRemove(hold) = held
                && !leaving.is_empty()
            {
                hold.remove(&leaving).await?;
                self.report.removed += leaving.len() as u64;
            }
        }
        match self.report.seen {
            seen if seen < depth.waiting => Err(Error::unavailable(format!(
                "The queue told of {} and gave {}. The others have expired, or someone else has received them.",
                plural(depth.waiting, "message"),
                count(seen)
            ))),
            _ => Ok(()),
        }
    }

    /// Returns the messages that may now leave the queue.
    async fn archive_batch(&mut self, taken: Vec<Received>, inventory: &mut Inventory) -> Result<Vec<Receipt>> {
        let action = self.report.action;
        let now = self.collector.clock.now();
        let mut by_hour = BTreeMap::<String, Vec<u8>>::new();
        let mut leaving = Vec::new();
        let mut changes = Vec::new();
        let mut added = 0;
        let mut possible_duplicates = 0;
        let mut line = Vec::new();
        for Received { receipt, mut letter } in taken {
            let sighting = inventory.meet(&letter.message.identity);
            let is_settled = matches!(&sighting, Sighting::Archived(entry) if entry.is_settled);
            let leaves = action == Move || (action == RemoveSettled && is_settled);
            if leaves {
                leaving.push(receipt);
            } else {
                self.report.expires_at = self.report.expires_at.into_iter().chain(letter.expires_at).min();
            }
            match sighting {
                Sighting::Archived(entry) if leaves => {
                    changes.push(Change { identity: entry.identity, in_queue: false, new_id: None })
                }
                Sighting::New { identity, has_gone_twin } if matches!(action, Copy | Move) => {
                    let message = &mut letter.message;
                    message.identity = identity;
                    message.moved = leaves;
                    message.possible_duplicate = has_gone_twin && letter.is_redelivered;
                    added += 1;
                    possible_duplicates += u64::from(message.possible_duplicate);
                    let hour = letter.write_record(now, &mut line).format("dt=%F/hour=%H").to_string();
                    by_hour.entry(hour).or_default().append(&mut line);
                }
                _ => {}
            }
        }
        for (hour, lines) in by_hour {
            let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
            let bytes = gzip.write_all(&lines).and_then(|()| gzip.finish()).expect("writing to memory cannot fail");
            self.collect.archive.put(&format!("{hour}/{}.jsonl.gz", self.new_name()), bytes).await?;
        }
        self.report.added += added;
        self.report.possible_duplicates += possible_duplicates;
        if action == RemoveSettled && !changes.is_empty() {
            self.audit("queue.messages_removed", json!(Vec::from_iter(changes.iter().map(|change| &change.identity))))
                .await?;
        }
        // First, or after a crash a later message that is identical would pass for one of these, and never be archived.
        self.add_to_ledger(&changes).await?;
        Ok(leaving)
    }
}
