//! Keeps replays' outcomes fresh, whenever someone asks for them.

use std::{sync::Arc, time::Duration};

use dlqx_model::Result;
use tokio::{sync::Mutex, time::Instant};

use super::Explorer;

const FRESH_FOR: Duration = Duration::from_secs(1);
/// A slow source is looked at less often, so that looking takes about a tenth of the time.
const REST_AFTER_LOOK: u32 = 10;
/// A request then goes on with what is known, and the look ends by itself.
const PATIENCE: Duration = Duration::from_secs(1);

/// Holds when the next look is due, and is locked while one is under way.
#[derive(Default)]
pub struct Outcomes(Arc<Mutex<Option<Instant>>>);

impl Explorer {
    /// Matches new deaths to recent replays. The error says which source could not be read.
    pub async fn look_for_returns(&self) -> Result<()> {
        let mut due = self.outcomes.0.lock().await;
        if self.journal.existing().await?.is_none() {
            return Ok(());
        }
        let looked = self.replayer().await?.look_for_returns().await;
        *due = Some(Instant::now() + FRESH_FOR);
        looked
    }

    pub(super) async fn freshen_outcomes(&self) -> Result<()> {
        let Ok(mut due) = self.outcomes.0.clone().try_lock_owned() else { return Ok(()) };
        if due.is_some_and(|due| due > Instant::now()) || self.journal.existing().await?.is_none() {
            return Ok(());
        }
        let replayer = self.replayer().await?;
        let look = tokio::spawn(async move {
            let started = Instant::now();
            if let Err(error) = replayer.look_for_returns().await {
                tracing::debug!("Outcomes are behind: {error}");
            }
            *due = Some(Instant::now() + FRESH_FOR.max(started.elapsed() * REST_AFTER_LOOK));
        });
        _ = tokio::time::timeout(PATIENCE, look).await;
        Ok(())
    }
}
