use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;

use crate::Time;

/// Tells the time to code whose decisions depend on it, so that a test can set it.
#[derive(Clone)]
pub struct Clock {
    /// Stands in for the system's clock.
    fake: Option<Arc<dyn Fn() -> Time + Send + Sync>>,
}

impl Clock {
    pub fn system() -> Self {
        Self { fake: None }
    }

    pub fn reading(now: impl Fn() -> Time + Send + Sync + 'static) -> Self {
        Self { fake: Some(Arc::new(now)) }
    }

    pub fn now(&self) -> Time {
        self.fake.as_ref().map_or_else(Utc::now, |now| now())
    }

    /// Tells how long ago it was started, even if the system's clock is set in between.
    pub fn stopwatch(&self) -> impl Fn() -> Duration {
        let instant = Instant::now();
        let started = self.now();
        move || match &self.fake {
            Some(now) => (now() - started).to_std().unwrap_or_default(),
            None => instant.elapsed(),
        }
    }
}
