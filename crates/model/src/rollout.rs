//! How a plan is confirmed, and at what pace it then goes out.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use crate::{
    Action, CheckName, Error, Plan, Reason, Result, Watch,
    format::{count, duration},
};

/// Tasks per second, unless the operator says otherwise.
pub const DEFAULT_RATE: NonZeroU32 = NonZeroU32::new(100).unwrap();
pub const DEFAULT_HALT_OVER_PERCENT: u8 = 10;
pub const DEFAULT_JITTER_SECONDS: u32 = 30;
/// So many tasks at the start of a plan are spread over its patterns.
pub const LARGEST_CANARY: u32 = 1000;
/// A replay waits this long at most for its last tasks to come back, unless it is told to.
const LONGEST_CLOSING_SECONDS: u32 = 60;
/// Enough to see a task that fails at once, where waiting for any other would take too long.
const BRIEF_CLOSING_SECONDS: u32 = 5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct ConfirmRequest {
    pub plan_id: String,
    pub reason: Reason,
    /// The cautions that the operator acknowledges.
    #[serde(default)]
    pub accept: Vec<CheckName>,
    /// Why the playbook's "no" should not hold. It takes an admin, and is audited.
    pub override_reason: Option<Reason>,
    /// Tasks per second; 100 by default.
    pub rate: Option<NonZeroU32>,
    /// Tasks to try first; none by default.
    pub canary: Option<u32>,
    /// The plan's suggestion by default.
    pub watch_seconds: Option<u32>,
    /// How late the sources may show a death; the plan's by default.
    pub delivery_lag_seconds: Option<u32>,
    /// 10 by default. At 100, returns never halt the replay.
    pub halt_over_percent: Option<u8>,
    /// Only for a delayed resend; 0 by default.
    pub delay_seconds: Option<u32>,
    /// Only for a delayed resend; 30 by default.
    pub jitter_seconds: Option<u32>,
    /// How long a replay that collects its queue goes on watching after its last task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closing_seconds: Option<u32>,
    /// Afterwards takes the messages of replayed and dismissed tasks out of the queues that it collects.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub remove_settled: bool,
}

#[derive(Clone, Debug, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Rollout {
    pub rate: NonZeroU32,
    pub canary: u32,
    pub watch_seconds: u32,
    /// Set where the operator knew better than the plan.
    #[serde(default)]
    pub delivery_lag_seconds: Option<u32>,
    /// The share of sent tasks that may die again.
    pub halt_over_percent: u8,
    /// Nothing is sent for this long.
    pub delay_seconds: u32,
    /// The tasks go at random times within this long, unless the rate needs longer.
    pub jitter_seconds: u32,
    /// How long it goes on watching after its last task.
    #[serde(default)]
    pub closing_seconds: u32,
    #[serde(default)]
    pub remove_settled: bool,
}

impl ConfirmRequest {
    pub fn new(plan: &Plan, reason: Reason) -> Self {
        Self {
            plan_id: plan.plan_id.clone(),
            reason,
            accept: Vec::new(),
            override_reason: None,
            rate: None,
            canary: None,
            watch_seconds: None,
            delivery_lag_seconds: None,
            halt_over_percent: None,
            delay_seconds: None,
            jitter_seconds: None,
            closing_seconds: None,
            remove_settled: false,
        }
    }

    pub fn rollout(&self, plan: &Plan) -> Result<Rollout> {
        let is_delayed = plan.action == Action::DelayedResend;
        let collects = !plan.watch.collects.is_empty();
        let may_halt = self.halt_over_percent.is_none_or(|percent| percent < 100);
        let usual_closing = match plan.watch.suggested_seconds {
            seconds @ ..=LONGEST_CLOSING_SECONDS => seconds,
            _ => BRIEF_CLOSING_SECONDS,
        };
        let rollout = Rollout {
            rate: self.rate.unwrap_or(DEFAULT_RATE),
            canary: u64::from(self.canary.unwrap_or(0)).min(plan.to_send) as u32,
            watch_seconds: self.watch_seconds.unwrap_or(plan.watch.suggested_seconds),
            delivery_lag_seconds: self.delivery_lag_seconds,
            halt_over_percent: self.halt_over_percent.unwrap_or(DEFAULT_HALT_OVER_PERCENT),
            delay_seconds: self.delay_seconds.unwrap_or(0),
            jitter_seconds: self.jitter_seconds.unwrap_or(if is_delayed { DEFAULT_JITTER_SECONDS } else { 0 }),
            closing_seconds: if collects && may_halt { self.closing_seconds.unwrap_or(usual_closing) } else { 0 },
            remove_settled: self.remove_settled,
        };
        let fault = match rollout {
            Rollout { halt_over_percent: 101.., .. } => "The share at which to halt is a percentage, so 100 at most.",
            _ if rollout.canary > LARGEST_CANARY => "A canary has 1,000 tasks at most.",
            _ if !is_delayed && (rollout.delay_seconds, rollout.jitter_seconds) != (0, 0) => {
                "Only a delayed resend takes a delay or jitter."
            }
            _ if rollout.remove_settled && !collects && plan.to_send > 0 => {
                "Settled messages can be removed only from a queue that the replay can copy, and this plan has none."
            }
            _ => return Ok(rollout),
        };
        Err(Error::invalid(fault))
    }
}

impl Rollout {
    /// How long a canary waits on top of its watch.
    pub fn lag_seconds(&self, plan: &Plan) -> u32 {
        self.delivery_lag_seconds.unwrap_or(plan.watch.delivery_lag_seconds)
    }

    /// For `tasks` of the `planned`.
    pub fn seconds_to_send(&self, tasks: u64, planned: u64) -> f64 {
        let spread = f64::from(self.jitter_seconds) / planned.max(1) as f64;
        tasks as f64 * spread.max(1.0 / f64::from(self.rate.get()))
    }

    /// What will happen, in a sentence or two.
    pub fn describe(&self, plan: &Plan) -> String {
        let rest = plan.to_send.saturating_sub(self.canary.into());
        let takes = duration(self.seconds_to_send(rest, plan.to_send).ceil() as i64);
        let mut steps = Vec::new();
        if self.delay_seconds > 0 {
            steps.push(format!("waits {}", duration(self.delay_seconds.into())));
        }
        if self.canary > 0 {
            let watch = duration(self.watch_seconds.into());
            let lag = self.lag_seconds(plan);
            let lag = if lag > 0 {
                format!(" plus {} for the source's delivery_lag", duration(lag.into()))
            } else {
                String::new()
            };
            steps.push(format!("sends {}, watches for {watch}{lag}", count(self.canary.into())));
        }
        if rest > 0 {
            steps.push(format!(
                "sends {}{} in about {takes}",
                if self.canary > 0 { "the other " } else { "" },
                count(rest)
            ));
        }
        if self.closing_seconds > 0 {
            steps.push(format!("watches until {} after the last", duration(self.closing_seconds.into())));
        }
        if self.remove_settled {
            steps.push("takes the settled messages out of the queue".to_owned());
        }
        format!("It {}. {}", steps.join(", then "), self.describe_halting(&plan.watch))
    }

    fn describe_halting(&self, watch: &Watch) -> String {
        let percent = self.halt_over_percent;
        if percent >= 100 {
            "Returns never halt it.".to_owned()
        } else if watch.cannot_collect.is_some() {
            "It is blind: tasks that die again halt it only if someone collects their queue meanwhile.".to_owned()
        } else if watch.collects.is_empty() {
            format!("It halts if over {percent}% die again.")
        } else {
            let queues = watch.collects.join(", ");
            let pause = duration(watch.collect_every_seconds.into());
            let is_brief = self.canary == 0 && self.closing_seconds < watch.suggested_seconds;
            let late = if is_brief {
                " Tasks that take longer to fail are missed: a canary or a longer watch would see them."
            } else {
                ""
            };
            format!(
                "It collects {queues} as it goes, every {pause} at most. It halts if over {percent}% die again.{late}"
            )
        }
    }
}
