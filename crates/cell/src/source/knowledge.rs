//! What a source knows about its dead tasks, stated once and as data, so that no check need ask which kind it is.

use chrono::TimeDelta;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Knowledge {
    pub time_of_death: TimeOfDeath,
    pub errors: Errors,
    pub return_mark: ReturnMark,
    pub freshness: Freshness,
    pub delivery_lag: DeliveryLag,
    pub after_replay: AfterReplay,
    /// Whether it shows that a replayed task succeeded.
    pub shows_success: bool,
    /// That nothing writes new deaths to it. Unless this is declared, its records' shape tells.
    pub is_snapshot: Option<bool>,
}

/// What a task's `dead_at` is worth, unless its record says otherwise in `dead_at_basis`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeOfDeath {
    Exact,
    /// In a retry loop it is the first death.
    ToTheSecond,
    /// The timestamp of the record, which its writer may have copied from the original.
    OfTheRecord,
    /// It lies between the send and our first sight of the message.
    Unknown,
}

/// Whether a task carries the error that killed it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Errors {
    Always,
    Usually,
    IfAFrameworkWroteOne,
    Rarely,
}

/// How a replayed task is recognised when it dies again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReturnMark {
    /// Its id or its `replay_id`, if it has one.
    IdOrReplayId,
    OurHeader,
    /// The message may have had no room for it.
    OurAttributeIfRoom,
    /// The same id, dead later.
    SameId,
}

/// As of when a look at the source is complete, before the delivery lag is taken off.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Freshness {
    Listing,
    LastCollection,
    Now,
}

/// How long a death may take to show.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeliveryLag {
    Known(TimeDelta),
    /// This long, or longer if its objects were seen to arrive later.
    AtLeast(TimeDelta),
}

impl DeliveryLag {
    /// The lag of a source that shows a death as soon as it is written.
    pub const BRIEF: TimeDelta = TimeDelta::seconds(5);

    /// The lag before anything is known of the source's objects.
    pub fn least(self) -> TimeDelta {
        self.having_seen(TimeDelta::zero())
    }

    pub fn having_seen(self, seen: TimeDelta) -> TimeDelta {
        match self {
            Self::Known(lag) => lag,
            Self::AtLeast(lag) => lag.max(seen),
        }
    }
}

/// What becomes of the dead record of a task that was replayed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AfterReplay {
    Stays,
    StaysUntilRemoved,
    Gone,
}
