//! Which recovery fits which channel and which error.

use serde::{Deserialize, Serialize};

use crate::{Class, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Channel {
    /// Reading removes a message.
    #[default]
    Queue,
    /// Readers keep offsets.
    Stream,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// Commands for one consumer group.
    #[default]
    Write,
    /// Builds a projection, so order and completeness matter.
    Read,
    /// Several groups read the same log.
    Shared,
}

/// What a destination declares about itself.
#[derive(Clone, Debug, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Lane {
    pub channel: Channel,
    pub purpose: Purpose,
    /// Its readers put up with gaps and repeats, as those of metrics do.
    pub lossy: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Ok,
    /// Needs an acknowledgement.
    Caution,
    /// Refused, short of an override.
    No,
}

impl Verdict {
    pub fn key(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Caution => "caution",
            Self::No => "no",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    InstantRetry,
    Release,
    Ignore,
    Resend,
    DelayedResend,
    ErrorChannel,
    DeadLetter,
}

impl Strategy {
    pub const ALL: [Self; 7] = [
        Self::InstantRetry,
        Self::Release,
        Self::Ignore,
        Self::Resend,
        Self::DelayedResend,
        Self::ErrorChannel,
        Self::DeadLetter,
    ];

    pub fn label(self) -> &'static str {
        match self {
            Self::InstantRetry => "Instant retry",
            Self::Release => "Release",
            Self::Ignore => "Ignore (dismiss)",
            Self::Resend => "Resend",
            Self::DelayedResend => "Delayed resend",
            Self::ErrorChannel => "Error channel",
            Self::DeadLetter => "Dead-letter",
        }
    }
}

/// The strategies that the product carries out itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Action {
    #[default]
    Resend,
    DelayedResend,
    ErrorChannel,
    Dismiss,
}

impl Action {
    pub const SENDING: [Self; 3] = [Self::Resend, Self::DelayedResend, Self::ErrorChannel];

    pub fn strategy(self) -> Strategy {
        match self {
            Self::Resend => Strategy::Resend,
            Self::DelayedResend => Strategy::DelayedResend,
            Self::ErrorChannel => Strategy::ErrorChannel,
            Self::Dismiss => Strategy::Ignore,
        }
    }

    pub fn label(self) -> &'static str {
        if self == Self::Dismiss { "Dismissal" } else { self.strategy().label() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Judgement {
    pub strategy: Strategy,
    pub verdict: Verdict,
    pub why: String,
}

impl Lane {
    /// Such as "a read stream".
    pub fn describe(self) -> String {
        format!("a {}{:?} {:?}", if self.lossy { "lossy " } else { "" }, self.purpose, self.channel).to_lowercase()
    }

    /// By the channel alone, whatever the error.
    pub fn judge(self, strategy: Strategy) -> Judgement {
        use {Purpose::*, Strategy::*, Verdict::*};
        let (verdict, why) = match (strategy, self.purpose) {
            (InstantRetry, _) => (Ok, "Two or three tries in the worker get past a short fault."),
            (Release, Write) => (Caution, "Blocks the lane: the tasks behind it wait."),
            (Release, Read) if self.channel == Channel::Stream => (Ok, "Rewinding the offset keeps the order."),
            (Release, Read) => (Ok, "Requeueing keeps the order."),
            (Release, Shared) => (Caution, "Blocks the whole group."),
            (Ignore, Read) => (No, "Ignoring a task leaves the projection wrong."),
            (Ignore, _) => (Caution, "These tasks' work will never be done."),
            (Resend, Write) => (Ok, "Sends each task again under its own id."),
            (DelayedResend, Write) => (Ok, "Waits, then spreads the tasks out with jitter."),
            (Resend | DelayedResend, Read) => (Caution, "Reorders: they arrive after newer tasks of their key."),
            (Resend | DelayedResend, Shared) => (No, "The other groups on this channel get every task twice."),
            (ErrorChannel, Shared) => (Ok, "Recovers in a lane that must be private to this group."),
            (ErrorChannel, _) => (Ok, "Recovers in a private lane, out of fresh work's way."),
            (DeadLetter, Read) => (Caution, "Parking leaves a gap in the projection, which needs a backfill."),
            (DeadLetter, _) => (Ok, "Parks the tasks until someone replays them."),
        };
        if verdict == No && self.lossy {
            return Judgement { strategy, verdict: Caution, why: format!("{why} It is declared lossy.") };
        }
        Judgement { strategy, verdict, why: why.to_owned() }
    }

    /// By the channel and the error's class.
    pub fn judge_for(self, strategy: Strategy, class: Class) -> Judgement {
        let by_channel = self.judge(strategy);
        let (verdict, why) = match (strategy, class) {
            (Strategy::InstantRetry, Class::Permanent) => (Verdict::No, "Only for transient errors."),
            (Strategy::InstantRetry, Class::Unknown) => (Verdict::Caution, "Only if the error is transient."),
            (Strategy::Ignore | Strategy::DeadLetter, _) | (_, Class::Transient | Class::Unknown) => return by_channel,
            (_, Class::Permanent) => (Verdict::Caution, "The error is permanent: they die again unless it is fixed."),
        };
        match by_channel.verdict {
            Verdict::Ok => Judgement { strategy, verdict, why: why.to_owned() },
            _ => Judgement { why: format!("{} {why}", by_channel.why), ..by_channel },
        }
    }

    pub fn recommend(self, class: Class) -> (Strategy, String) {
        let (strategy, how) = match (self.purpose, self.channel, class) {
            (Purpose::Write, _, Class::Transient) => (Strategy::DelayedResend, "resend with a delay"),
            (Purpose::Write, ..) => (Strategy::Resend, "replay with a canary"),
            (Purpose::Read, Channel::Stream, _) => (Strategy::Release, "rewind the reader, which keeps the order"),
            (Purpose::Read, Channel::Queue, _) => (Strategy::Release, "requeue the tasks, which keeps the order"),
            (Purpose::Shared, ..) => (Strategy::ErrorChannel, "send them to the group's own error channel"),
        };
        let first = match class {
            Class::Transient => "Once the fault has passed,",
            Class::Permanent => "Fix the cause first, then",
            Class::Unknown => "Find and fix the cause first, then",
        };
        (strategy, format!("{first} {how}."))
    }
}

/// The playbook for one pattern on one kind of channel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Advice {
    pub pattern: String,
    pub label: String,
    pub class: Class,
    pub count: u64,
    pub lane: Lane,
    pub recommended: Strategy,
    pub summary: String,
    pub strategies: Vec<Judgement>,
    /// Anti-patterns that these tasks show.
    pub findings: Vec<String>,
    /// Empty unless the channel is a stream.
    pub rewind: Vec<Rewind>,
}

/// Where a stream's reader must go back to, to get these tasks again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Rewind {
    pub cell: String,
    /// Empty when the records name none.
    pub partition: String,
    /// Nothing when a record lacks its offset. `time` then stands in.
    pub offset: Option<u64>,
    /// The earliest enqueue time, or time of death for records without one.
    pub time: Time,
    pub tasks: u64,
}

impl Rewind {
    pub fn describe(&self) -> String {
        let partition =
            if self.partition.is_empty() { String::new() } else { format!(", partition {}", self.partition) };
        let place = match self.offset {
            Some(offset) => format!("offset {offset}"),
            None => format!("before {} (no offsets are recorded)", crate::time::rfc3339(self.time)),
        };
        format!("{}{partition}: rewind to {place}, for {}", self.cell, crate::format::plural(self.tasks, "task"))
    }
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};

    fn column(purpose: Purpose, lossy: bool, class: Class) -> [Verdict; 7] {
        Strategy::ALL.map(|strategy| Lane { purpose, lossy, ..Lane::default() }.judge_for(strategy, class).verdict)
    }

    #[test]
    fn each_purpose_has_its_own_verdicts() {
        assert_eq!(column(Purpose::Write, false, Class::Transient), [Ok, Caution, Caution, Ok, Ok, Ok, Ok]);
        assert_eq!(column(Purpose::Read, false, Class::Transient), [Ok, Ok, No, Caution, Caution, Ok, Caution]);
        assert_eq!(column(Purpose::Shared, false, Class::Transient), [Ok, Caution, Caution, No, No, Ok, Ok]);
    }

    #[test]
    fn a_lossy_channel_refuses_nothing_and_a_permanent_error_softens_nothing() {
        assert_eq!(column(Purpose::Read, true, Class::Transient)[2], Caution);
        assert_eq!(column(Purpose::Shared, false, Class::Permanent), [No, Caution, Caution, No, No, Caution, Ok]);
    }
}
