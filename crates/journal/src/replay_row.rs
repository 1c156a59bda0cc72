//! The part of a replay that its runner and its operators both change, always under the journal's write lock.

use dlqx_model::{Control, Error, Removal, ReplayId, ReplayState, Result, Rollout, Time};
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use crate::{
    Json, row, sql,
    stage::{Event, Stage, Standing},
};

/// Stored as JSON, so a new field needs a default.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReplayProgress {
    pub stage: Stage,
    pub rollout: Rollout,
    /// When the delay or the watch is over.
    pub due_at: Option<Time>,
    pub round: Round,
    /// Why it stopped, or what it waits for.
    pub note: Option<String>,
    pub canary_note: Option<String>,
    /// The last failure that stopped its runner.
    #[serde(default)]
    pub interruption: Option<String>,
    #[serde(default)]
    pub removal: Option<Removal>,
    pub cancelled_by: Option<String>,
    pub ended_at: Option<Time>,
}

/// The canary and the circuit breaker judge only what was sent since the last halt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Round {
    pub began_at: Time,
    pub sent_before: u64,
    pub unsent_before: u64,
    /// Records that were unreadable before the canary went out, and so are not its returns.
    pub unreadable_before: Option<u64>,
    /// The same for the latest deaths, by a hash of each. A clock that is behind could date a return among them.
    #[serde(default)]
    pub deaths_before: Vec<u64>,
    /// Until when the canary of the round before was to be watched.
    #[serde(default)]
    pub earlier_watch_until: Option<Time>,
}

impl ReplayProgress {
    pub fn may_go_on(&self) -> bool {
        self.stage.standing == Standing::Active && self.cancelled_by.is_none()
    }

    /// False, with nothing changed, when the event does not fit.
    pub(crate) fn apply(&mut self, event: Event) -> bool {
        let Some(next) = self.stage.after(event, self.rollout.canary > 0) else { return false };
        if next.phase != self.stage.phase {
            self.due_at = None;
        }
        self.stage = next;
        self.note = None;
        true
    }

    /// What the history says of it.
    pub(crate) fn whole_note(&self) -> Option<String> {
        let removal = self.removal.as_ref().filter(|_| self.stage.standing != Standing::Active).map(Removal::describe);
        let latest = self.note.as_deref().or(self.canary_note.as_deref());
        let parts = [latest, removal.as_deref(), self.interruption.as_deref()];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        (!parts.is_empty()).then(|| parts.join(" "))
    }

    pub(crate) fn controls(&self, state: ReplayState, has_failures: bool) -> Vec<Control> {
        let is_cancelling = self.cancelled_by.is_some() && self.ended_at.is_none();
        let is_offered = |control: &Control| match control {
            Control::Cancel if is_cancelling => !state.is_active(),
            _ if is_cancelling => false,
            Control::Resume if state.is_active() => false,
            Control::Retry if !has_failures => false,
            _ => self.stage.after(Event::Operator(*control), false).is_some(),
        };
        Control::ALL.into_iter().filter(is_offered).collect()
    }
}

/// A replay's progress and the counts that steer it.
#[derive(Clone, Debug, PartialEq)]
pub struct ReplayRow {
    pub(crate) number: i64,
    pub(crate) plan: i64,
    pub(crate) epoch: i64,
    pub progress: ReplayProgress,
    pub(crate) sent: u64,
    /// Failed, or in doubt.
    pub(crate) unsent: u64,
}

row! {
    struct Stored {
        number: i64,
        plan: i64,
        epoch: i64,
        course: Json<ReplayProgress>,
        sent: i64,
        unsent: i64,
    }
}

impl ReplayRow {
    pub fn sent_in_round(&self) -> u64 {
        self.sent.saturating_sub(self.progress.round.sent_before)
    }

    pub fn unsent_in_round(&self) -> u64 {
        self.unsent.saturating_sub(self.progress.round.unsent_before)
    }

    pub(crate) fn id(&self) -> ReplayId {
        ReplayId(self.number)
    }

    pub(crate) async fn read(connection: &mut AnyConnection, id: ReplayId) -> Result<Self> {
        let select =
            "SELECT number, plan, epoch, course, sent, failed + in_doubt AS unsent FROM replays WHERE number = $1";
        let found: Option<Stored> = sql(select).bind(id.0).optional(connection).await?;
        let Stored { number, plan, epoch, course: Json(progress), sent, unsent } =
            found.ok_or_else(|| no_such_replay(id))?;
        Ok(Self { number, plan, epoch, progress, sent: sent as u64, unsent: unsent as u64 })
    }

    pub(crate) async fn save(&self, connection: &mut AnyConnection) -> Result<()> {
        let update = sql("UPDATE replays SET epoch = $2, course = $3, is_active = $4 WHERE number = $1");
        let update = update.bind(self.number).bind(self.epoch).bind(Json(&self.progress));
        update.bind(self.progress.stage.standing == Standing::Active).run(connection).await?;
        Ok(())
    }
}

pub(crate) fn no_such_replay(id: ReplayId) -> Error {
    Error::not_found(format!("There is no replay {id} in this journal."))
}
