//! The state machine of a replay.

use dlqx_model::{Control, ReplayState, Wait};
use serde::{Deserialize, Serialize};

/// How far it has come, and whether it goes on. The phase outlasts a pause, a halt and a crash.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stage {
    pub phase: Phase,
    pub standing: Standing,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Scheduled,
    Canary,
    Watching,
    Running,
}

impl Phase {
    pub(crate) fn wait(self) -> Option<Wait> {
        match self {
            Self::Scheduled => Some(Wait::Delay),
            Self::Canary | Self::Watching => Some(Wait::Canary),
            Self::Running => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    Active,
    Paused,
    Halted,
    Done,
    Cancelled,
    Dismissed,
    Restored,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Event {
    Operator(Control),
    /// The delay is over, the canary is out, or it has passed.
    Completed(Phase),
    Halted,
    RanOutOfTasks,
}

impl Stage {
    /// `None` when the event does not fit this stage.
    pub(crate) fn after(self, event: Event, has_canary: bool) -> Option<Self> {
        use {Control::*, Event::Operator, Phase::*, Standing::*};
        let first = if has_canary { Canary } else { Running };
        let (standing, phase) = match (self.standing, event, self.phase) {
            (Active, Event::Completed(done), phase) if done != phase => return None,
            (Active, Event::Completed(_), Scheduled) => (Active, first),
            (Active, Event::Completed(_), Canary) => (Active, Watching),
            (Active, Event::Completed(_), Watching) => (Active, Running),
            (Active, Event::Halted, phase) => (Halted, phase),
            (Active, Event::RanOutOfTasks, Running) => (Done, Running),
            (Active, Operator(Pause), phase) => (Paused, phase),
            // A canary that failed proves nothing, so there is a new one.
            (Halted, Operator(Resume), Watching) => (Active, Canary),
            (Active | Paused | Halted, Operator(Resume), phase) => (Active, phase),
            (Active | Paused | Halted, Operator(GoOn), Scheduled) => (Active, first),
            (Active | Paused | Halted, Operator(GoOn), Canary | Watching) => (Active, Running),
            (Active | Paused | Halted, Operator(Cancel), phase) => (Cancelled, phase),
            (Done | Cancelled, Operator(Retry), _) => (Active, Running),
            (Dismissed, Operator(Restore), phase) => (Restored, phase),
            _ => return None,
        };
        Some(Self { phase, standing })
    }

    pub(crate) fn state(self, has_runner: bool) -> ReplayState {
        match (self.standing, self.phase) {
            (Standing::Active, _) if !has_runner => ReplayState::Interrupted,
            (Standing::Active, Phase::Scheduled) => ReplayState::Scheduled,
            (Standing::Active, Phase::Canary) => ReplayState::Canary,
            (Standing::Active, Phase::Watching) => ReplayState::Watching,
            (Standing::Active, Phase::Running) => ReplayState::Running,
            (Standing::Paused, _) => ReplayState::Paused,
            (Standing::Halted, _) => ReplayState::Halted,
            (Standing::Done, _) => ReplayState::Done,
            (Standing::Cancelled, _) => ReplayState::Cancelled,
            (Standing::Dismissed, _) => ReplayState::Dismissed,
            (Standing::Restored, _) => ReplayState::Restored,
        }
    }
}
