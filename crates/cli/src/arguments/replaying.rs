//! The flags of `replay`, `dismiss` and `history`.

use std::{num::NonZeroU32, path::PathBuf};

use chrono::{TimeDelta, Utc};
use clap::{Args, builder::NonEmptyStringValueParser};
use dlqx_model::{Action, CheckName, Control, HistoryFilter, Outcome, Reason, ReplayId, Time, time::parse_duration};
use url::Url;

use super::{Look, Place, parse_name, parse_time, parse_url};

#[derive(Args)]
pub struct Replay {
    #[command(flatten)]
    pub confirmation: Confirmation,
    /// Tasks per second [default: 100]
    #[arg(long, value_name = "N")]
    pub rate: Option<NonZeroU32>,
    #[command(flatten)]
    pub how: How,
    /// Where to replay to when there is no configuration: an SQS queue's URL, an amqp:// or kafka:// URL, or any other to POST to
    #[arg(long, value_name = "URL", value_parser = parse_url, conflicts_with_all = ["config", "server"])]
    pub destination: Option<Url>,
    #[command(flatten)]
    pub steering: Steering,
    #[command(flatten)]
    pub look: Look,
}

#[derive(Args)]
pub struct How {
    /// Try this many tasks first, and go on only if they do not die again; 0 for none [default: 0]
    #[arg(long, value_name = "N")]
    pub canary: Option<u32>,
    /// How long to watch the canary, or without one a queue's last tasks [default: as the plan suggests]
    #[arg(long, value_name = "LENGTH", value_parser = parse_seconds)]
    pub watch: Option<u32>,
    /// How late the source may show a death, which the canary waits on top [default: as the plan has it]
    #[arg(long, alias = "lag", value_name = "LENGTH", value_parser = parse_seconds, requires = "canary")]
    pub delivery_lag: Option<u32>,
    /// Halt when more than this share dies again; 100 for never [default: 10]
    #[arg(long, value_name = "PERCENT")]
    pub halt_over: Option<u8>,
    /// A delayed resend: send nothing for this long
    #[arg(long, value_name = "LENGTH", value_parser = parse_seconds)]
    pub delay: Option<u32>,
    /// A delayed resend: spread the tasks at random over this long [default with --delay: 30s]
    #[arg(long, value_name = "LENGTH", value_parser = parse_seconds)]
    pub jitter: Option<u32>,
    /// Send to the cell's error channel
    #[arg(long, conflicts_with_all = ["delay", "jitter"])]
    error_channel: bool,
    /// Also send tasks that were replayed or dismissed before
    #[arg(long)]
    pub include_replayed: bool,
    /// Afterwards take the messages of replayed and dismissed tasks out of the queue
    #[arg(long)]
    pub remove_settled: bool,
    /// Set Celery's count of retries back to 0
    #[arg(long)]
    pub reset_retries: bool,
    /// In place of a range and a filter: the tasks that this finished replay has left dead
    #[arg(long, value_name = "ID", conflicts_with_all = ["Selection", "CellChoice"])]
    pub left_of: Option<ReplayId>,
    /// Send the JSON in this file in place of the one selected task's payload
    #[arg(long, value_name = "FILE")]
    pub payload: Option<PathBuf>,
    /// Edit every payload with this jq program, such as '.currency = "CHF"'
    #[arg(long, value_name = "JQ", conflicts_with = "payload")]
    pub transform: Option<String>,
    /// Leave out the tasks that have been replayed this often
    #[arg(long, value_name = "N")]
    pub max_replays: Option<NonZeroU32>,
}

impl How {
    pub fn action(&self) -> Action {
        match (self.error_channel, self.delay.or(self.jitter)) {
            (true, _) => Action::ErrorChannel,
            (_, Some(_)) => Action::DelayedResend,
            _ => Action::Resend,
        }
    }
}

#[derive(Args)]
pub struct Confirmation {
    /// Why; kept in the history, and required unless this is a dry run
    #[arg(long)]
    pub reason: Option<Reason>,
    /// Show the plan and do nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask. This accepts no caution
    #[arg(long, short)]
    pub yes: bool,
    /// Acknowledge a caution of the pre-flight; repeat it, or separate names with commas
    #[arg(long, value_name = "CHECK", value_delimiter = ',', value_parser = parse_name::<CheckName>)]
    pub accept: Vec<CheckName>,
    /// Go against the playbook's "no", and say why
    #[arg(long = "override", value_name = "REASON")]
    pub override_reason: Option<Reason>,
    /// Only the task with this id; repeat it for more
    #[arg(long, value_name = "ID")]
    pub task: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "A replay that has begun")]
#[group(multiple = false, conflicts_with_all = ["Selection", "Confirmation", "How"])]
pub struct Steering {
    /// Stop after the window in flight
    #[arg(long, value_name = "ID")]
    pause: Option<ReplayId>,
    /// Carry on after a crash, a pause or a halt
    #[arg(long, value_name = "ID")]
    resume: Option<ReplayId>,
    /// Skip the rest of the delay, or the canary
    #[arg(long, value_name = "ID")]
    go_on: Option<ReplayId>,
    /// Send only the tasks that failed, are in doubt or were held back
    #[arg(long, value_name = "ID")]
    retry: Option<ReplayId>,
    /// Give up the tasks that are not sent yet
    #[arg(long, value_name = "ID")]
    cancel: Option<ReplayId>,
    /// Change its rate to --rate
    #[arg(long, value_name = "ID", requires = "rate")]
    change: Option<ReplayId>,
}

impl Steering {
    /// No control when only the rate changes.
    pub fn chosen(&self) -> Option<(ReplayId, Option<Control>)> {
        let all = [
            (self.pause, Some(Control::Pause)),
            (self.resume, Some(Control::Resume)),
            (self.go_on, Some(Control::GoOn)),
            (self.retry, Some(Control::Retry)),
            (self.cancel, Some(Control::Cancel)),
            (self.change, None),
        ];
        all.into_iter().find_map(|(id, control)| Some((id?, control)))
    }
}

#[derive(Args)]
pub struct Dismiss {
    #[command(flatten)]
    pub confirmation: Confirmation,
    /// Take a dismissal back
    #[arg(long, value_name = "ID", conflicts_with_all = ["Selection", "Confirmation"])]
    pub restore: Option<ReplayId>,
    #[command(flatten)]
    pub look: Look,
}

#[derive(Args)]
pub struct History {
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
    /// Print CSV
    #[arg(long, conflicts_with_all = ["json", "replay"])]
    pub csv: bool,
    /// List the decisions and notes of the triage instead
    #[arg(long, conflicts_with_all = ["csv", "replay"])]
    pub triage: bool,
    /// Show this replay's events and tasks instead
    #[arg(long, value_name = "ID", conflicts_with = "Entries")]
    pub replay: Option<ReplayId>,
    /// Only its tasks that are failed, in-doubt, possibly-duplicated, died-again-same, died-again-other,
    /// not-seen-again, skipped or waiting
    #[arg(long, requires = "replay", value_parser = parse_name::<Outcome>)]
    pub outcome: Option<Outcome>,
    #[command(flatten)]
    pub place: Place,
    #[command(flatten)]
    pub entries: Entries,
}

#[derive(Args)]
#[command(next_help_heading = "Which entries")]
pub struct Entries {
    /// Part of the name of who confirmed it
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    actor: Option<String>,
    /// Only this environment
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// Only those with tasks of this cell
    #[arg(long, value_name = "NAME")]
    cell: Option<String>,
    /// Only those with an event that starts with this
    #[arg(long, value_name = "PREFIX")]
    event_prefix: Option<String>,
    /// Part of the reason
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,
    /// Started at or after this, such as 2026-12-01T10:00:00Z
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    from: Option<Time>,
    /// Started before this
    #[arg(long, value_name = "TIME", value_parser = parse_time)]
    to: Option<Time>,
    /// Started within this long, such as 6h
    #[arg(long, value_name = "LENGTH", value_parser = parse_duration, conflicts_with_all = ["from", "to"])]
    since: Option<TimeDelta>,
}

impl From<Entries> for HistoryFilter {
    fn from(Entries { actor, env, cell, event_prefix, text, from, to, since }: Entries) -> Self {
        let from = from.or(since.and_then(|length| Utc::now().checked_sub_signed(length)));
        Self { actor, environment: env, cell, event_prefix, text, from, to, before: None, limit: None }
    }
}

fn parse_seconds(text: &str) -> anyhow::Result<u32> {
    Ok(((parse_duration(text)?.num_milliseconds() + 999) / 1000).try_into()?)
}
