use chrono::TimeDelta;
use clap::Args;
use dlqx_model::{Reason, TriageAction, time::parse_duration};

use super::Look;

#[derive(Args)]
pub struct Triage {
    #[command(flatten)]
    pub look: Look,
    #[command(flatten)]
    pub decision: Decision,
    /// Add a note to the pattern, alone or with a decision
    #[arg(
        long,
        value_name = "TEXT",
        requires = "pattern",
        allow_hyphen_values = true,
        help_heading = "Deciding on a --pattern"
    )]
    pub note: Option<Reason>,
}

#[derive(Args)]
#[group(multiple = false, requires = "pattern")]
#[command(next_help_heading = "Deciding on a --pattern")]
pub struct Decision {
    /// Someone is on it
    #[arg(long)]
    acknowledge: bool,
    /// Leave it out of the triage and of alerts for this long, such as 24h
    #[arg(long, value_name = "LENGTH", value_parser = parse_duration)]
    pub mute: Option<TimeDelta>,
    /// It is fixed, so that another death is a regression
    #[arg(long)]
    resolve: bool,
    /// Take any of those back
    #[arg(long)]
    reopen: bool,
}

impl Triage {
    pub fn action(&self) -> Option<TriageAction> {
        let Decision { acknowledge, mute, resolve, reopen } = self.decision;
        let given = [
            (acknowledge, TriageAction::Acknowledge),
            (mute.is_some(), TriageAction::Mute),
            (resolve, TriageAction::Resolve),
            (reopen, TriageAction::Reopen),
            (self.note.is_some(), TriageAction::Note),
        ];
        given.into_iter().find_map(|(is_given, action)| is_given.then_some(action))
    }
}
