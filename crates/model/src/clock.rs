use std::sync::Arc;

use chrono::Utc;

use crate::Time;

/// Tells the time to code whose decisions depend on it, so that a test can set it.
#[derive(Clone)]
pub struct Clock(Arc<dyn Fn() -> Time + Send + Sync>);

impl Clock {
    pub fn system() -> Self {
        Self::reading(Utc::now)
    }

    pub fn reading(now: impl Fn() -> Time + Send + Sync + 'static) -> Self {
        Self(Arc::new(now))
    }

    pub fn now(&self) -> Time {
        self.0()
    }
}
