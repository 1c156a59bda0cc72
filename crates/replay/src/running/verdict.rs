//! The verdict on a canary, which is never a guess. It follows from the evidence alone.

use dlqx_journal::PatternReturns;
use dlqx_model::{
    Gaps, PlanPattern, Result, Time,
    format::{count, plural},
};

use crate::plan_cells::CollectedCell;

/// A pattern halts the canary by itself only when over this share of its tasks return.
const LEAST_PERCENT_OF_A_PATTERN: u8 = 50;

/// What one look at the source found out about the canary.
pub struct Evidence {
    pub watch_until: Time,
    /// When the look began.
    pub began_at: Time,
    /// What the look could not read, or why it failed.
    pub read: Result<Gaps>,
    /// Records that were unreadable before the canary went out, and so are not its returns.
    pub unreadable_before: u64,
    pub stalest_queue: Option<CollectedCell>,
    /// Why a return might not show at all.
    pub blind_spot: Option<String>,
    /// Messages that wait in the destination with no consumer at work.
    pub unattended: u64,
    pub sent: u64,
    pub returned: u64,
    /// Those that their framework shows as completed.
    pub succeeded: u64,
    /// Those that it shows as waiting, running or cancelled.
    pub unfinished: u64,
    /// New deaths that cannot be told from returns.
    pub possible_returns: u64,
    pub by_pattern: Vec<PatternReturns>,
}

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Passed(String),
    Failed(String),
    CannotTell(String),
    /// All is well so far, and the watch goes on.
    NotYet,
}

impl Evidence {
    /// `patterns` give the labels.
    pub fn judge(&self, halt_over_percent: u8, patterns: &[PlanPattern]) -> Verdict {
        let fault = too_many_returns(self.returned, self.sent, halt_over_percent)
            .or_else(|| self.unfixed_pattern(halt_over_percent, patterns));
        if let Some(why) = fault {
            Verdict::Failed(format!("Canary: {why}"))
        } else if self.succeeded > 0 && self.succeeded + self.returned >= self.sent {
            Verdict::Passed(format!("Canary passed: {} of {} succeeded.", count(self.succeeded), count(self.sent)))
        } else if let Some(cause) = self.doubt(halt_over_percent) {
            Verdict::CannotTell(format!("Cannot tell how the canary fared, so it waits for you. {cause}"))
        } else if self.is_final() {
            Verdict::Passed(format!("Canary passed: {} of {} died again.", count(self.returned), count(self.sent)))
        } else {
            Verdict::NotYet
        }
    }

    /// Only a read that begins after the watch can clear the canary.
    fn is_final(&self) -> bool {
        self.began_at >= self.watch_until
    }

    /// One unfixed pattern must not hide among several that are fixed.
    fn unfixed_pattern(&self, halt_over_percent: u8, patterns: &[PlanPattern]) -> Option<String> {
        let limit = halt_over_percent.max(LEAST_PERCENT_OF_A_PATTERN);
        let unfixed = self.by_pattern.iter().find(|one| is_over_limit(one.returned, one.sent, limit))?;
        let named = patterns.iter().find(|named| named.id == unfixed.pattern);
        let label = named.map_or(&unfixed.pattern, |named| &named.label);
        Some(format!("{} of {} with {label} died again.", count(unfixed.returned), count(unfixed.sent)))
    }

    fn doubt(&self, halt_over_percent: u8) -> Option<String> {
        let unseen = self.blind_spot.clone().or_else(|| self.unread()).or_else(|| self.uncollected());
        unseen.or_else(|| self.unrecognised(halt_over_percent)).or_else(|| self.undecided(halt_over_percent))
    }

    /// Says so if too many of its tasks have yet to meet a worker, or to end.
    pub fn undecided(&self, halt_over_percent: u8) -> Option<String> {
        if self.unattended > 0 && self.unattended + self.returned >= self.sent {
            return Some("Its tasks may all still wait in their queue, where no consumer is at work.".to_owned());
        }
        let may_yet_fail =
            self.unfinished > 0 && is_over_limit(self.returned + self.unfinished, self.sent, halt_over_percent);
        (self.is_final() && may_yet_fail)
            .then(|| format!("{} of its jobs still wait or run, or were cancelled.", count(self.unfinished)))
    }

    fn unrecognised(&self, halt_over_percent: u8) -> Option<String> {
        is_over_limit(self.returned + self.possible_returns, self.sent, halt_over_percent).then(|| {
            let deaths = plural(self.possible_returns, "new death");
            format!("It cannot recognise a return: {deaths} may be its tasks, without their ids or the replay's.")
        })
    }

    fn unread(&self) -> Option<String> {
        match &self.read {
            Err(error) => Some(error.message.clone()),
            Ok(gaps) => {
                let new = Gaps { records: gaps.records.saturating_sub(self.unreadable_before), ..gaps.clone() };
                new.unread().map(|unread| format!("{unread} of the source could not be read."))
            }
        }
    }

    fn uncollected(&self) -> Option<String> {
        let CollectedCell { name, until } = self.stalest_queue.as_ref()?;
        let is_behind = self.is_final() && *until < self.watch_until;
        is_behind.then(|| format!("The queue of {name} has not been collected since the watch ended."))
    }
}

/// Says so if more than the limit died again.
pub fn too_many_returns(returned: u64, sent: u64, halt_over_percent: u8) -> Option<String> {
    is_over_limit(returned, sent, halt_over_percent)
        .then(|| format!("{} of {} died again (limit {halt_over_percent}%).", count(returned), count(sent)))
}

/// Says so if none of a canary, or too little of it, went out.
pub fn too_many_unsent(unsent: u64, sent: u64, halt_over_percent: u8) -> Option<String> {
    let tried = sent + unsent;
    let is_too_many = unsent > 0 && (sent == 0 || is_over_limit(unsent, tried, halt_over_percent));
    is_too_many.then(|| format!("Canary: {} of {} could not be sent.", count(unsent), count(tried)))
}

/// A limit of 100 is none.
fn is_over_limit(part: u64, whole: u64, percent: u8) -> bool {
    percent < 100 && part * 100 > whole * u64::from(percent)
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;
    use dlqx_model::{Class, Error};

    use super::*;

    /// So many seconds after the watch ends.
    fn at(seconds: i64) -> Time {
        "2026-12-01T10:00:00Z".parse::<Time>().unwrap() + TimeDelta::seconds(seconds)
    }

    /// A whole read of a canary of twenty, with no return.
    fn look(seconds: i64) -> Evidence {
        Evidence {
            watch_until: at(0),
            began_at: at(seconds),
            read: Ok(Gaps::default()),
            unreadable_before: 0,
            stalest_queue: None,
            blind_spot: None,
            possible_returns: 0,
            unattended: 0,
            sent: 20,
            returned: 0,
            succeeded: 0,
            unfinished: 0,
            by_pattern: Vec::new(),
        }
    }

    fn passed(returned: u64) -> Verdict {
        Verdict::Passed(format!("Canary passed: {returned} of 20 died again."))
    }

    fn cannot_tell(cause: &str) -> Verdict {
        Verdict::CannotTell(format!("Cannot tell how the canary fared, so it waits for you. {cause}"))
    }

    #[test]
    fn only_a_look_that_began_after_the_watch_passes() {
        assert_eq!(look(-1).judge(10, &[]), Verdict::NotYet);
        assert_eq!(look(0).judge(10, &[]), passed(0));
    }

    #[test]
    fn returns_at_the_limit_pass_and_one_more_halts_before_the_watch_ends() {
        assert_eq!(Evidence { returned: 2, ..look(0) }.judge(10, &[]), passed(2));
        let halted = Verdict::Failed("Canary: 3 of 20 died again (limit 10%).".into());
        assert_eq!(Evidence { returned: 3, ..look(-60) }.judge(10, &[]), halted);
    }

    #[test]
    fn one_unfixed_pattern_halts_unless_returns_never_do() {
        let evidence = |returned| Evidence {
            returned,
            by_pattern: vec![PatternReturns { pattern: "p1-a".into(), sent: 2, returned }],
            ..look(0)
        };
        let labels = [PlanPattern { id: "p1-a".into(), label: "KeyError".into(), class: Class::Permanent, count: 2 }];
        assert_eq!(evidence(1).judge(10, &labels), passed(1));
        assert_eq!(evidence(2).judge(10, &labels), Verdict::Failed("Canary: 2 of 2 with KeyError died again.".into()));
        assert_eq!(evidence(2).judge(100, &labels), passed(2));
    }

    #[test]
    fn what_cannot_be_read_never_passes_but_what_was_seen_still_halts() {
        let failed = || Evidence { read: Err(Error::unavailable("It is down.")), ..look(0) };
        assert_eq!(failed().judge(10, &[]), cannot_tell("It is down."));
        assert!(matches!(Evidence { returned: 5, ..failed() }.judge(10, &[]), Verdict::Failed(_)));
        let partly = Evidence { read: Ok(Gaps { objects: 1, ..Gaps::default() }), ..look(0) };
        assert_eq!(partly.judge(10, &[]), cannot_tell("1 object of the source could not be read."));
    }

    #[test]
    fn only_records_that_became_unreadable_since_the_canary_count_against_it() {
        let with =
            |records| Evidence { read: Ok(Gaps { records, ..Gaps::default() }), unreadable_before: 3, ..look(0) };
        assert_eq!(with(3).judge(10, &[]), passed(0));
        assert_eq!(with(4).judge(10, &[]), cannot_tell("1 record of the source could not be read."));
    }

    #[test]
    fn a_queue_must_be_collected_after_the_watch() {
        let collected = |until, now| Evidence {
            stalest_queue: Some(CollectedCell { name: "a".into(), until: at(until) }),
            ..look(now)
        };
        assert_eq!(collected(-30, -10).judge(10, &[]), Verdict::NotYet);
        let behind = cannot_tell("The queue of a has not been collected since the watch ended.");
        assert_eq!(collected(-1, 3600).judge(10, &[]), behind);
        assert_eq!(collected(0, 5).judge(10, &[]), passed(0));
    }

    #[test]
    fn deaths_that_may_be_returns_count_against_passing_but_never_halt() {
        let with = |returned, possible_returns| Evidence { returned, possible_returns, ..look(0) }.judge(10, &[]);
        assert_eq!(with(1, 1), passed(1));
        assert!(matches!(with(1, 2), Verdict::CannotTell(why) if why.contains("2 new deaths may be its tasks")));
        assert!(matches!(with(0, 500), Verdict::CannotTell(_)));
    }

    #[test]
    fn a_canary_that_no_consumer_has_taken_does_not_pass() {
        let with = |unattended| Evidence { unattended, ..look(0) }.judge(10, &[]);
        assert_eq!(with(19), passed(0));
        assert!(matches!(with(20), Verdict::CannotTell(why) if why.contains("no consumer is at work")));
    }

    #[test]
    fn a_canary_passes_as_soon_as_its_jobs_have_and_not_while_they_may_yet_fail() {
        let with =
            |succeeded, seconds| Evidence { succeeded, unfinished: 20 - succeeded, ..look(seconds) }.judge(10, &[]);
        assert_eq!(with(20, -60), Verdict::Passed("Canary passed: 20 of 20 succeeded.".into()));
        assert_eq!(with(19, -60), Verdict::NotYet);
        assert_eq!(with(17, 0), cannot_tell("3 of its jobs still wait or run, or were cancelled."));
        assert_eq!(with(18, 0), passed(0));
    }

    #[test]
    fn a_canary_that_hardly_went_out_halts() {
        assert_eq!(too_many_unsent(1, 9, 10), None);
        assert_eq!(too_many_unsent(2, 8, 10).unwrap(), "Canary: 2 of 10 could not be sent.");
        assert_eq!(too_many_unsent(9, 1, 100), None);
        assert!(too_many_unsent(10, 0, 100).is_some());
    }
}
