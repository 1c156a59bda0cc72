//! The replay dialog's numbers, as they are typed.

use dlqx_model::{
    Action, ConfirmRequest, DEFAULT_HALT_OVER_PERCENT, DEFAULT_JITTER_SECONDS, DEFAULT_RATE, Plan, time::parse_duration,
};

/// A replay of more tasks than this starts with a canary.
const LARGE: u64 = 200;
const USUAL_CANARY: u32 = 50;
/// A few tasks are no herd, and should not wait for the whole of the usual jitter.
const TASKS_A_SECOND_OF_JITTER: u64 = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    Canary,
    Watch,
    Lag,
    Rate,
    HaltOver,
    Delay,
    Jitter,
}

/// By `Field`. What was never touched follows the plan.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Typed(pub [Option<String>; Field::ALL.len()]);

impl Field {
    pub const ALL: [Self; 7] =
        [Self::Canary, Self::Watch, Self::Lag, Self::Rate, Self::HaltOver, Self::Delay, Self::Jitter];

    pub fn label_and_unit(self) -> (&'static str, &'static str) {
        match self {
            Self::Canary => ("Canary size", "tasks"),
            Self::Watch => ("Watch time", "s"),
            Self::Lag => ("Source lag", "s"),
            Self::Rate => ("Rate", "tasks/s"),
            Self::HaltOver => ("Halt over", "% returns"),
            Self::Delay => ("Delay", "s"),
            Self::Jitter => ("Jitter", "s"),
        }
    }

    pub fn applies_to(self, action: Action) -> bool {
        action != Action::Dismiss && (action == Action::DelayedResend || !matches!(self, Self::Delay | Self::Jitter))
    }

    pub fn suggested(self, plan: &Plan) -> u32 {
        match self {
            Self::Canary if plan.to_send > LARGE => USUAL_CANARY,
            Self::Canary | Self::Delay => 0,
            Self::Watch => plan.watch.suggested_seconds,
            Self::Lag => plan.watch.delivery_lag_seconds,
            Self::Rate => DEFAULT_RATE.get(),
            Self::HaltOver => DEFAULT_HALT_OVER_PERCENT.into(),
            Self::Jitter => (plan.to_send / TASKS_A_SECOND_OF_JITTER).min(DEFAULT_JITTER_SECONDS.into()) as u32,
        }
    }

    /// Seconds may also be written with a unit, such as `5m`.
    pub fn read(self, text: &str) -> Result<u32, String> {
        let (label, unit) = self.label_and_unit();
        let with_unit = || parse_duration(text).ok().filter(|_| unit == "s")?.num_seconds().try_into().ok();
        let number = text.trim().parse().ok().or_else(with_unit).filter(|number| self != Self::Rate || *number > 0);
        number.ok_or_else(|| {
            format!("{label} must be a whole number{}.", if self == Self::Rate { " above zero" } else { "" })
        })
    }
}

impl Typed {
    pub fn fill(&self, plan: &Plan, request: ConfirmRequest) -> Result<ConfirmRequest, String> {
        let value = |field: Field| match &self.0[field as usize] {
            _ if !field.applies_to(plan.action) => Ok(None),
            Some(text) => field.read(text).map(Some),
            None => Ok(Some(field.suggested(plan))),
        };
        let canary = value(Field::Canary)?;
        let is_watch_typed = self.0[Field::Watch as usize].is_some();
        Ok(ConfirmRequest {
            canary,
            closing_seconds: value(Field::Watch)?.filter(|_| is_watch_typed && canary == Some(0)),
            watch_seconds: value(Field::Watch)?,
            delivery_lag_seconds: value(Field::Lag)?,
            rate: value(Field::Rate)?.and_then(|rate| rate.try_into().ok()),
            halt_over_percent: value(Field::HaltOver)?.map(|percent| percent.try_into().unwrap_or(u8::MAX)),
            delay_seconds: value(Field::Delay)?,
            jitter_seconds: value(Field::Jitter)?,
            ..request
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_times_take_a_unit_and_a_rate_is_never_zero() {
        assert_eq!(
            [Field::Watch.read(" 90 "), Field::Watch.read("5m"), Field::Canary.read("0")],
            [Ok(90), Ok(300), Ok(0)]
        );
        assert!([Field::Canary.read("5m"), Field::Rate.read("0"), Field::Delay.read("")].iter().all(Result::is_err));
    }
}
