use chrono::TimeDelta;
use clap::{
    Args,
    builder::{PossibleValuesParser, TypedValueParser},
};
use dlqx_model::{Class, Reason, TriageAction, time::parse_duration};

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
    /// Count it as this other pattern, with any later one that fits the template of the two
    #[arg(long, value_name = "PATTERN")]
    pub merge_into: Option<String>,
    /// Merge all that the triage shows to be probably one with it
    #[arg(long)]
    pub merge_lookalikes: bool,
    /// Take it out of the pattern that it was merged into, or undo the merges into it
    #[arg(long)]
    unmerge: bool,
    /// Make a pattern for each value of this variable part of its message, counted from 1. With 0, list the parts
    #[arg(long, value_name = "NUMBER")]
    pub split_by: Option<usize>,
    /// Join the parts of a split again
    #[arg(long)]
    unsplit: bool,
    /// Correct its class
    #[arg(long, value_name = "CLASS", value_parser = class_parser())]
    pub set_class: Option<Class>,
}

fn class_parser() -> impl TypedValueParser<Value = Class> {
    let named = |name: String| Class::ALL.into_iter().find(|class| class.key() == name).unwrap_or(Class::Unknown);
    PossibleValuesParser::new(Class::ALL.map(Class::key)).map(named)
}

impl Triage {
    pub fn action(&self) -> Option<TriageAction> {
        let decision = &self.decision;
        let given = [
            (decision.acknowledge, TriageAction::Acknowledge),
            (decision.mute.is_some(), TriageAction::Mute),
            (decision.resolve, TriageAction::Resolve),
            (decision.reopen, TriageAction::Reopen),
            (decision.merge_into.is_some() || decision.merge_lookalikes, TriageAction::Merge),
            (decision.unmerge, TriageAction::Unmerge),
            (decision.split_by.is_some(), TriageAction::Split),
            (decision.unsplit, TriageAction::Unsplit),
            (decision.set_class.is_some(), TriageAction::Classify),
            (self.note.is_some(), TriageAction::Note),
        ];
        given.into_iter().find_map(|(is_given, action)| is_given.then_some(action))
    }
}
