//! What operators do to a replay. Its runner, in whichever process, finds the change in the journal.

use std::num::NonZeroU32;

use chrono::Utc;
use dlqx_model::{Control, Error, ReplayId, Result, Time, Wait};

use crate::{
    Journal, Lease, ReplayRow, Round, Transaction, audit, claims, failed,
    stage::{Event, Phase, Standing},
};

impl Journal {
    /// Yields a lease when the replay now needs a runner.
    pub async fn control(&self, id: ReplayId, control: Control, actor: &str) -> Result<Option<Lease>> {
        self.control_during(None, id, control, actor).await
    }

    /// As `control`, and refused unless the replay is in the given phase.
    pub async fn control_during(
        &self,
        phase: Option<Wait>,
        id: ReplayId,
        control: Control,
        actor: &str,
    ) -> Result<Option<Lease>> {
        let mut transaction = self.write().await?;
        let mut row = ReplayRow::read(&mut transaction, id).await?;
        let before = row.progress.stage;
        let watch_until = row.progress.due_at.filter(|_| before.phase == Phase::Watching);
        if let Some(named) = phase.filter(|_| phase != before.phase.wait()) {
            let named = if named == Wait::Delay { "delay" } else { "canary" };
            return Err(Error::conflict(format!("{id} is not waiting for its {named} now, so nothing was skipped.")));
        }
        // A runner lets go of a paused replay inside a transaction, so one that still holds it will see this change.
        let mut lock = match (control, before.standing) {
            (Control::Pause | Control::Restore, _) => None,
            (_, Standing::Active | Standing::Paused) => self.try_lock(id).await?,
            _ => Some(self.wait_for_lock(id).await?),
        };
        let state = before.state(lock.is_none());
        // Resuming a replay whose runner died while it was being cancelled ends it.
        let finishes_cancelling = control == Control::Resume && lock.is_some() && before.standing == Standing::Active;
        if !finishes_cancelling && !row.progress.controls(state, row.unsent > 0).contains(&control) {
            let now =
                if state.is_active() { format!("still running ({})", state.label()) } else { state.label().into() };
            let refusal =
                format!("{id} is {}, and has nothing to {}.", now.to_lowercase(), control.key().replace('-', " "));
            return Err(Error::conflict(refusal));
        }
        let action = format!("replay.{}", control.key().replace('-', "_"));
        audit(&mut transaction, id, &action, Some(actor), None).await?;

        if lock.is_some() {
            row.epoch += 1;
            claims::doubt_in_flight(&mut transaction, row.plan).await?;
        }
        if control == Control::Cancel {
            row.progress.cancelled_by.get_or_insert_with(|| actor.to_owned());
            if lock.is_some() {
                cancel(&mut transaction, &mut row).await?;
            }
        } else {
            row.progress.apply(Event::Operator(control));
        }
        match control {
            Control::Pause => row.progress.note = Some(format!("By {actor}.")),
            Control::GoOn if before.phase != Phase::Scheduled => {
                row.progress.canary_note = Some(format!("{actor} went on without the canary's verdict."));
            }
            Control::Retry => (row.progress.cancelled_by, row.progress.ended_at) = (None, None),
            Control::Restore => {
                claims::restore(&mut transaction, row.plan).await?;
                row.progress.note = Some(format!("By {actor}."));
            }
            _ => {}
        }
        if !control.may_send()
            && let Some(idle) = lock.take()
        {
            idle.release().await;
        }
        if lock.is_some() {
            take_up(&mut transaction, &mut row, before.standing, control == Control::Retry, watch_until).await?;
        }
        row.save(&mut transaction).await?;
        transaction.commit().await.map_err(failed)?;
        Ok(lock.map(|lock| Lease { replay: id, plan: row.plan, epoch: row.epoch, lock }))
    }

    /// `None` unless the replay is still interrupted: it may have been paused, or taken over, since it was found so.
    pub async fn take_over(&self, id: ReplayId) -> Result<Option<Lease>> {
        self.take_over_after(None, id).await
    }

    /// As `take_over`. The failure that stopped its runner is audited, and stays in its note.
    pub async fn take_over_after(&self, failure: Option<&str>, id: ReplayId) -> Result<Option<Lease>> {
        let mut transaction = self.write().await?;
        let mut row = ReplayRow::read(&mut transaction, id).await?;
        let lock = if row.progress.stage.standing == Standing::Active { self.try_lock(id).await? } else { None };
        let Some(lock) = lock else { return Ok(None) };
        row.epoch += 1;
        audit(&mut transaction, id, "replay.taken_over", None, failure).await?;
        if let Some(failure) = failure {
            row.progress.interruption = Some(format!("It was interrupted, and taken up again. {failure}"));
        }
        claims::doubt_in_flight(&mut transaction, row.plan).await?;
        claims::recount(&mut transaction, row.plan).await?;
        row.save(&mut transaction).await?;
        transaction.commit().await.map_err(failed)?;
        Ok(Some(Lease { replay: id, plan: row.plan, epoch: row.epoch, lock }))
    }

    pub async fn set_rate(&self, id: ReplayId, rate: NonZeroU32, actor: &str) -> Result<()> {
        let mut transaction = self.write().await?;
        let mut row = ReplayRow::read(&mut transaction, id).await?;
        if row.progress.ended_at.is_some() {
            return Err(Error::conflict(format!("{id} has already ended.")));
        }
        let change = format!("From {} to {rate} a second", row.progress.rollout.rate);
        row.progress.rollout.rate = rate;
        row.save(&mut transaction).await?;
        audit(&mut transaction, id, "replay.rate_changed", Some(actor), Some(&change)).await?;
        transaction.commit().await.map_err(failed)
    }
}

/// A replay that had nothing left to give up is done.
pub(crate) async fn cancel(transaction: &mut Transaction, row: &mut ReplayRow) -> Result<()> {
    let had_tasks_left = claims::abandon(transaction, row.plan).await?;
    claims::recount(transaction, row.plan).await?;
    let is_done = !had_tasks_left && row.progress.apply(Event::RanOutOfTasks);
    if !is_done {
        let was_halted = row.progress.stage.standing == Standing::Halted;
        let why_it_halted = if was_halted { row.progress.note.take() } else { None };
        row.progress.apply(Event::Operator(Control::Cancel));
        row.progress.note = why_it_halted;
    }
    row.progress.ended_at = Some(Utc::now());
    audit(transaction, row.id(), "replay.ended", None, Some(if is_done { "done" } else { "cancelled" })).await
}

/// Readies the tasks for a new runner. `watch_until` is of the canary that it was stopped in, if any.
async fn take_up(
    transaction: &mut Transaction,
    row: &mut ReplayRow,
    was: Standing,
    retry: bool,
    watch_until: Option<Time>,
) -> Result<()> {
    // A canary is judged on all that it tried, so only a halt or an end reopens failures.
    let is_new_round = !matches!(was, Standing::Active | Standing::Paused);
    if is_new_round {
        claims::reopen(transaction, row.plan, retry).await?;
        claims::claim(transaction, row.plan).await?;
    }
    claims::recount(transaction, row.plan).await?;
    if is_new_round {
        let ReplayRow { sent, unsent, .. } = ReplayRow::read(transaction, row.id()).await?;
        row.progress.round = Round {
            began_at: Utc::now(),
            sent_before: sent,
            unsent_before: unsent,
            earlier_watch_until: watch_until,
            ..Round::default()
        };
    }
    Ok(())
}
