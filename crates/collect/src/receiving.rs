//! One pass over the queue: to copy it, to move it, or to take its settled messages out.

use std::mem::take;

use dlqx_cell::source::{Hold, Receipt, Received, RemovableHold};
use dlqx_model::{
    CollectAction::{Copy, Move, RemoveSettled},
    Depth, Error, ErrorKind, Result, Time,
    format::{count, duration, plural},
};
use dlqx_records::{Letter, can_be_read_back};
use serde_json::json;

use crate::{
    Pass, claim_archive,
    inventory::{Inventory, Sighting},
    ledger::Change,
    writing::Unwritten,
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
        self.report.archived_in_queue = Some(0);
        let is_announced = depth.waiting > 0 || self.report.actor.is_some();
        // The count of open tasks goes by the checkpoint, however long the queue stays empty.
        if is_announced || queue.estimates_depth() || self.checkpoints().last().await?.is_none() {
            claim_archive(self.collect).await?;
            let mut inventory = self.take_inventory().await?;
            if is_announced {
                self.announce(&depth).await?;
            }
            let mut held = if action == Copy {
                Held::ToLook(queue.hold().await?)
            } else {
                Held::ToRemove(self.removal()?.hold_to_remove().await?)
            };
            let outcome = self.drain(&mut held, &mut inventory, &depth, is_announced).await;
            let failure = outcome.and(held.release().await).err().map(|error| error.message);
            self.report.incomplete = failure.or(self.report.incomplete.take());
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

    async fn announce(&mut self, depth: &Depth) -> Result<()> {
        self.leave_mark().await?;
        self.audit(self.report.action.event(), json!({"queue": self.collect.queue.label(), "depth": depth.waiting}))
            .await
    }

    /// Fails with why the pass ended early. A pass that is not announced leaves no trace unless it finds a message.
    async fn drain(
        &mut self,
        held: &mut Held,
        inventory: &mut Inventory,
        depth: &Depth,
        is_announced: bool,
    ) -> Result<()> {
        let elapsed = self.collector.clock.stopwatch();
        let longest = held.hold().longest();
        let holds_on = self.report.action != Move;
        let is_estimate = self.collect.queue.estimates_depth();
        // What arrives meanwhile is for the next pass, or a busy queue would keep this one going for ever.
        let most = depth.waiting + BATCH;
        while self.report.seen < most || is_estimate {
            if self.report.seen >= most && elapsed() > longest / 2 {
                return Err(Error::unavailable("The queue holds more than it told of. The rest is for the next pass."));
            }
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
            if !is_announced && self.report.seen == 0 {
                self.announce(depth).await.inspect_err(|_| self.is_stuck = true)?;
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
            seen if seen < depth.waiting && !is_estimate => Err(Error::unavailable(format!(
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
        let keys = Vec::from_iter(taken.iter().map(|received| &*received.letter.message.identity));
        self.complete_inventory(inventory, keys.clone()).await?;
        if action != RemoveSettled {
            self.checkpoints().add_messages(keys).await?;
        }
        let mut unwritten = Unwritten::default();
        let mut leaving = Vec::new();
        let mut changes = Vec::new();
        let mut added = 0;
        let mut possible_duplicates = 0;
        let mut staying = 0;
        for Received { receipt, mut letter } in taken {
            let sighting = inventory.meet(&letter.message.identity);
            let is_settled = matches!(&sighting, Sighting::Archived(entry) if entry.is_settled);
            let leaves = action == Move || (action == RemoveSettled && is_settled);
            if !leaves {
                self.report.expires_at = self.report.expires_at.into_iter().chain(letter.expires_at).min();
            }
            match sighting {
                Sighting::Archived(entry) if leaves => {
                    changes.push(Change { identity: entry.identity, in_queue: false, new_id: None })
                }
                Sighting::Archived(_) => {}
                Sighting::New { .. } if action == RemoveSettled => continue,
                Sighting::New { identity, has_gone_twin } => {
                    let is_possible_duplicate = has_gone_twin && letter.is_redelivered;
                    letter.message.identity = identity;
                    letter.message.moved = leaves;
                    letter.message.possible_duplicate = is_possible_duplicate;
                    if !self.add_record(letter, now, &mut unwritten).await? {
                        continue;
                    }
                    added += 1;
                    possible_duplicates += u64::from(is_possible_duplicate);
                }
            }
            if leaves {
                leaving.push(receipt);
            } else {
                staying += 1;
            }
        }
        self.write(unwritten).await?;
        *self.report.archived_in_queue.get_or_insert(0) += staying;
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

    /// False for a message that could not be read back from its record, and so must stay in the queue.
    async fn add_record(&mut self, letter: Letter, now: Time, unwritten: &mut Unwritten) -> Result<bool> {
        let mut line = Vec::new();
        let dead_at = letter.write_record(now, &self.cell.source.mapping.conventions, &mut line);
        if !can_be_read_back(&line, &self.cell.source.mapping) {
            let why = "A message could not be read back from the archive, so it stays in the queue. \
                Its headers may be nested too deeply.";
            self.report.incomplete = Some(why.to_owned());
            self.is_stuck = true;
            return Ok(false);
        }
        unwritten.add(dead_at, &line);
        if unwritten.is_full() {
            self.write(take(unwritten)).await?;
        }
        Ok(true)
    }
}
