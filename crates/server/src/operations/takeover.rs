//! Carries on with the replays whose runner is gone.

use std::{collections::HashMap, sync::Arc, time::Duration};

use dlqx_journal::Location;
use dlqx_model::{Replay, ReplayId, Result};
use tokio::time::{Instant, sleep};

use super::Explorer;

const LOOK_EVERY: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_secs(600);

impl Explorer {
    /// Returns those that now run. One that cannot be resumed stays interrupted, and the log says why.
    pub async fn resume_interrupted(&self) -> Result<Vec<Replay>> {
        self.resume_those(|_| true).await
    }

    /// With a journal that several servers share, takes over from any that dies, until shut down.
    pub(crate) fn stand_by(self: &Arc<Self>) {
        if !matches!(self.journal.location(), Location::Postgres(_)) {
            return;
        }
        let explorer = self.clone();
        let mut tried = HashMap::<ReplayId, (Instant, Duration)>::new();
        let standing_by = async move {
            loop {
                sleep(LOOK_EVERY).await;
                // A replay that fails at once, every time, must not fill the audit.
                let is_due = |id| {
                    let (next, rest) = tried.entry(id).or_insert((Instant::now(), LOOK_EVERY));
                    let is_due = *next <= Instant::now();
                    if is_due {
                        *next = Instant::now() + *rest;
                        *rest = LONGEST_REST.min(*rest * 2);
                    }
                    is_due
                };
                if let Err(error) = explorer.resume_those(is_due).await {
                    tracing::warn!("No replay can be taken over: {error}");
                }
            }
        };
        self.background.run_until_stopped(standing_by);
    }

    async fn resume_those(&self, mut is_due: impl FnMut(ReplayId) -> bool) -> Result<Vec<Replay>> {
        let Some(journal) = self.journal.existing().await?.filter(|_| !self.server.read_only) else {
            return Ok(Vec::new());
        };
        let mut resumed = Vec::new();
        for id in journal.interrupted().await?.into_iter().filter(|id| is_due(*id)) {
            let resume = async {
                self.replayer().await?.check_unchanged(&journal.replay(id).await?.plan)?;
                self.launch(|replayer| async move { Ok((id, replayer.journal.take_over(id).await?)) }).await
            };
            match resume.await {
                Ok(replay) => resumed.push(replay),
                Err(error) => tracing::warn!("{id} stays interrupted: {error}"),
            }
        }
        Ok(resumed)
    }
}
