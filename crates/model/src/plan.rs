//! The frozen plan that an operator is shown before anything is sent.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use crate::{
    Action, Change, Class, Gaps, Lane, Locator, Query, Remainder, ReplayId, TaskDiff, Time, Transformed, TriageEntry,
    ValueCount, Verdict,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct PreviewRequest {
    pub query: Query,
    #[serde(default)]
    pub action: Action,
    /// Limits the plan to these of the query's tasks.
    pub tasks: Option<Vec<Locator>>,
    /// Leaves these out of the plan.
    #[serde(default)]
    pub except: Vec<Locator>,
    /// Also sends tasks that were replayed or dismissed before.
    #[serde(default)]
    pub include_replayed: bool,
    /// JSON text to send in place of the payload of the one selected task. It takes an admin, and is audited.
    pub payload: Option<String>,
    /// A jq program that edits the payload of every task. It takes an admin, and is audited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub transform: Option<String>,
    /// Leaves out the tasks that have been replayed this often.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_replays: Option<NonZeroU32>,
    /// Limits the plan to the tasks that this replay has left dead.
    pub left_of: Option<ReplayId>,
    /// Sets a framework's count of retries back to zero, so that each task gets its retries anew.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reset_retries: bool,
}

impl PreviewRequest {
    pub fn edits_payloads(&self) -> bool {
        self.payload.is_some() || self.transform.is_some()
    }
}

impl From<Query> for PreviewRequest {
    fn from(query: Query) -> Self {
        Self {
            query,
            action: Action::Resend,
            tasks: None,
            except: Vec::new(),
            include_replayed: false,
            payload: None,
            transform: None,
            max_replays: None,
            left_of: None,
            reset_retries: false,
        }
    }
}

/// A frozen plan. `selected` is `to_send` plus the counts between them, and those that a transform failed on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Plan {
    pub plan_id: String,
    pub frozen_at: Time,
    pub query: Query,
    pub action: Action,
    /// Whether the tasks were picked or left out one by one, not by the query alone.
    pub picked: bool,
    pub include_replayed: bool,
    pub selected: u64,
    /// Earlier deaths of tasks that are sent from their latest one.
    pub earlier_deaths: u64,
    pub already_replayed: u64,
    pub already_dismissed: u64,
    /// Tasks that an unfinished replay is about to send.
    pub in_other_replay: u64,
    /// Tasks past their event's `max_age`.
    pub too_old: u64,
    /// Tasks that have reached `max_replays`, or may have.
    #[serde(default)]
    pub replayed_too_often: u64,
    /// Or to dismiss.
    pub to_send: u64,
    pub workspaces: u64,
    pub routes: Vec<Route>,
    pub events: Vec<ValueCount>,
    pub other_events: Remainder,
    pub patterns: Vec<PlanPattern>,
    pub other_patterns: Remainder,
    #[serde(default)]
    pub envelopes: Envelopes,
    /// The tasks whose message counts retries that it has used.
    #[serde(default)]
    pub spent_retries: u64,
    #[serde(default)]
    pub reset_retries: bool,
    /// The playbook on each way of sending these tasks.
    pub choices: Vec<Choice>,
    pub checks: Vec<Check>,
    /// Worth knowing, but nothing to acknowledge.
    pub warnings: Vec<String>,
    pub gaps: Gaps,
    pub watch: Watch,
    /// By `payload` or by `transform`.
    pub edited: bool,
    /// What `payload` changes, word by word. Only the answer to the preview has it, since the history is open to viewers.
    pub changes: Vec<Change>,
    /// What changes in a few of the tasks, field by field. Only the answer to the preview has it.
    #[serde(default)]
    pub diffs: Vec<TaskDiff>,
    #[serde(default)]
    pub transformed: Option<Transformed>,
    /// The start of the first body, as it will be sent. Only the answer to the preview has it.
    #[serde(default)]
    pub first_body: Option<BodySample>,
    /// On its patterns, newest first. Only the answer to the preview has them.
    #[serde(default)]
    pub notes: Vec<TriageEntry>,
    /// Every id that its tasks' patterns have or have had. Only a fresh preview knows them.
    #[serde(skip)]
    pub pattern_ids: Vec<String>,
}

impl Plan {
    /// Fails if there is nothing to confirm.
    pub fn check_has_tasks(&self) -> crate::Result<()> {
        let why = match (self.to_send, self.action) {
            (1.., _) => return Ok(()),
            (0, Action::Dismiss) => "The plan has no task in it. Only one that is open or died again can be dismissed.",
            (0, _) => "The plan has no task in it. Widen the selection, or include replayed tasks.",
        };
        Err(crate::Error::invalid(why))
    }

    /// The skipped counts that are not zero, each with its reason.
    pub fn skipped(&self) -> Vec<(u64, &'static str)> {
        let all = [
            (self.earlier_deaths, "earlier deaths of the same tasks"),
            (self.already_replayed, "already replayed"),
            (self.already_dismissed, "already dismissed"),
            (self.in_other_replay, "held by an unfinished replay"),
            (self.too_old, "past their max_age"),
            (self.replayed_too_often, "at the limit of replays, or not known to be below it"),
            (self.transformed.as_ref().map_or(0, |transformed| transformed.failed), "the transform failed"),
        ];
        all.into_iter().filter(|(count, _)| *count > 0).collect()
    }

    /// Those that have tasks in the plan.
    pub fn cells(&self) -> Vec<String> {
        let mut cells: Vec<_> = self.routes.iter().map(|route| route.cell.clone()).collect();
        cells.dedup();
        cells
    }

    pub fn checks_with(&self, verdict: Verdict) -> impl Iterator<Item = &Check> {
        self.checks.iter().filter(move |check| check.verdict == verdict)
    }

    /// The checks that stand in the way of confirming.
    pub fn obstacles(&self, accepted: &[CheckName], overridden: bool) -> Vec<&Check> {
        let cautions = self.checks_with(Verdict::Caution).filter(|check| !accepted.contains(&check.name));
        self.checks_with(Verdict::No).filter(|_| !overridden).chain(cautions).collect()
    }

    /// The three largest events, and how many more there are.
    pub fn describe_events(&self) -> String {
        let (named, rest) = self.events.split_at(self.events.len().min(3));
        let named = named.iter().map(|event| if event.value.is_empty() { "no event" } else { &event.value });
        let named = named.collect::<Vec<_>>().join(", ");
        match rest.len() as u64 + self.other_events.values {
            0 => named,
            more => format!("{named} and {more} more"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Route {
    pub cell: String,
    /// Empty for the cell's own destination and for its error channel.
    pub event_prefix: String,
    /// The destination's kind and address, without credentials. Empty for a dismissal.
    pub destination: String,
    /// Of the parts of its address that are not shown, such as a URL's parameters.
    #[serde(default)]
    pub address_digest: Option<String>,
    pub body: BodyKind,
    pub lane: Lane,
    pub tasks: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum BodyKind {
    #[default]
    Payload,
    Record,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct PlanPattern {
    pub id: String,
    pub label: String,
    pub class: Class,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Choice {
    pub action: Action,
    /// Nothing when a cell is not set up for it.
    pub verdict: Option<Verdict>,
    pub why: String,
    pub recommended: bool,
}

/// One finding of the pre-flight.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Check {
    pub name: CheckName,
    pub verdict: Verdict,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
pub enum CheckName {
    Strategy,
    Destination,
    Backlog,
    Messages,
    StillFailing,
    Permanent,
    NonIdempotent,
    WrongCell,
    ReplayedBefore,
    Framework,
}

impl CheckName {
    /// The name in JSON and after `--accept`, then the one in the dialog.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Strategy => ("strategy", "Playbook"),
            Self::Destination => ("destination", "Destination"),
            Self::Backlog => ("backlog", "Backlog"),
            Self::Messages => ("messages", "Messages"),
            Self::StillFailing => ("still-failing", "Still failing?"),
            Self::Permanent => ("permanent", "Permanent error"),
            Self::NonIdempotent => ("non-idempotent", "Side effects"),
            Self::WrongCell => ("wrong-cell", "Another cell"),
            Self::ReplayedBefore => ("replayed-before", "Replayed before"),
            Self::Framework => ("framework", "Framework"),
        }
    }

    pub fn key(self) -> &'static str {
        self.names().0
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct BodySample {
    /// The whole body's size.
    pub bytes: u64,
    pub form: SampleForm,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum SampleForm {
    Text,
    Hex,
    /// As the task is shown, since masking hides some of it.
    Masked,
}

impl BodySample {
    pub fn describe(&self) -> String {
        let form = match self.form {
            SampleForm::Text => "",
            SampleForm::Hex => ", in hex",
            SampleForm::Masked => ", masked here",
        };
        format!("{}{form}", crate::format::bytes(self.bytes))
    }
}

/// What travels with the bodies, each with the number of its tasks.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Envelopes {
    /// The queues and topics that tasks go back to, where the destination names none.
    pub addresses: Vec<ValueCount>,
    pub headers_added: Vec<ValueCount>,
    /// Also properties, as `property NAME`.
    pub headers_removed: Vec<ValueCount>,
}

impl Envelopes {
    /// Each part that is not empty, under its heading. A count shows where not all `tasks` are meant.
    pub fn describe(&self, tasks: u64) -> Vec<(&'static str, String)> {
        let name = |entry: &ValueCount| match entry.count {
            all if all == tasks => entry.value.clone(),
            some => format!("{} ({})", entry.value, crate::format::count(some)),
        };
        let parts = [
            ("Back to", &self.addresses),
            ("Headers added", &self.headers_added),
            ("Headers removed", &self.headers_removed),
        ];
        let parts = parts.into_iter().filter(|(_, entries)| !entries.is_empty());
        parts.map(|(heading, entries)| (heading, Vec::from_iter(entries.iter().map(name)).join(", "))).collect()
    }
}

/// How long a canary of these tasks needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Watch {
    pub suggested_seconds: u32,
    /// Where the suggestion comes from.
    pub basis: String,
    /// How late the sources may show a death. A canary waits this long on top.
    pub delivery_lag_seconds: u32,
    /// Tasks that may die again without anything to know them by. Any new death may then be one of them.
    #[serde(default)]
    pub unmarked: u64,
    /// Why a return might not show at all. A canary then never passes by itself.
    #[serde(default)]
    pub blind_spot: Option<String>,
    /// The cells whose queues the replay copies while it watches.
    #[serde(default)]
    pub collects: Vec<String>,
    /// The least time between two copies.
    #[serde(default)]
    pub collect_every_seconds: u32,
    /// Why it cannot copy one of its queues, and so sees no return there until someone collects that.
    #[serde(default)]
    pub cannot_collect: Option<String>,
}
