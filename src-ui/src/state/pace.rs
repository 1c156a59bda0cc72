//! How a running replay gets on, by what the page has seen of it.

use dlqx_model::{Time, format::duration};

/// Below this, a wait says nothing about the destination.
const LEAST_STALL_SECONDS: f64 = 3.0;

/// A time, and how many tasks were settled by then.
type Sighting = (Time, u64);

#[derive(Clone, Copy)]
pub struct Pace {
    first: Sighting,
    last_change: Sighting,
}

impl Pace {
    pub fn new(now: Time, settled: u64) -> Self {
        Self { first: (now, settled), last_change: (now, settled) }
    }

    pub fn observe(&mut self, now: Time, settled: u64) {
        if settled != self.last_change.1 {
            self.last_change = (now, settled);
        }
    }

    /// `planned_seconds` is the time for one task at the replay's rate. Nothing until there is evidence either way.
    pub fn describe(self, now: Time, left: u64, planned_seconds: f64) -> Option<String> {
        let (changed_at, settled) = self.last_change;
        let stalled = now - changed_at;
        if stalled.as_seconds_f64() > LEAST_STALL_SECONDS.max(3.0 * planned_seconds) {
            return Some(format!("Nothing has got through for {}.", duration(stalled.num_seconds())));
        }
        let done = settled.checked_sub(self.first.1).filter(|done| *done > 0)?;
        let seen_seconds = (changed_at - self.first.0).as_seconds_f64() / done as f64;
        Some(format!("About {} left.", duration((seen_seconds.max(planned_seconds) * left as f64).ceil() as i64)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_estimate_needs_progress_and_goes_by_the_slower_of_the_rate_and_what_was_seen() {
        let at = |seconds| Time::from_timestamp(seconds, 0).unwrap();
        let mut pace = Pace::new(at(0), 0);
        assert_eq!(pace.describe(at(1), 30, 0.01), None);
        pace.observe(at(2), 10);
        assert_eq!(pace.describe(at(2), 20, 0.01).unwrap(), "About 4 s left.");
        assert_eq!(pace.describe(at(2), 20, 1.0).unwrap(), "About 20 s left.");
        pace.observe(at(14), 10);
        assert_eq!(pace.describe(at(14), 20, 0.01).unwrap(), "Nothing has got through for 12 s.");
    }
}
