//! Carries on with the replays whose runner is gone.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use dlqx_journal::Location;
use dlqx_model::{Replay, ReplayId, Result};
use tokio::time::Instant;

use super::Explorer;
use crate::Actor;

const LOOK_EVERY: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_secs(600);

impl Explorer {
    /// Returns those that now run. One that cannot be resumed stays interrupted, and the log says why.
    pub async fn resume_interrupted(&self) -> Result<Vec<Replay>> {
        self.unless_database_is_away(self.resume_those(|_| true)).await.map(Option::unwrap_or_default)
    }

    /// With a journal that several servers share, takes over from any that dies, until shut down.
    pub(crate) fn stand_by(self: &Arc<Self>) {
        if !matches!(self.journal.location(), Location::Postgres(_)) {
            return;
        }
        let tries = Arc::new(Tries::default());
        self.repeat(LOOK_EVERY, "No replay can be taken over".to_owned(), move |explorer| {
            let tries = tries.clone();
            async move { explorer.resume_those(|id| tries.is_due(id)).await.map(drop) }
        });
    }

    async fn resume_those(&self, is_due: impl Fn(ReplayId) -> bool) -> Result<Vec<Replay>> {
        let Some(journal) = self.journal.existing().await?.filter(|_| !self.server.read_only) else {
            return Ok(Vec::new());
        };
        let mut resumed = Vec::new();
        for id in journal.interrupted().await?.into_iter().filter(|id| is_due(*id)) {
            let resume = async {
                let plan = journal.replay(id).await?.plan;
                // Without sign-in this is no team server, whatever file it was given.
                if !self.auth.is_on() {
                    self.check_may_replay(&Actor::os_user(), &plan.query.scope)?;
                }
                self.replayer().await?.check_unchanged(&plan)?;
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

/// When each replay may next be tried, and the rest after that. One that fails at once, every time, must not fill the audit.
#[derive(Default)]
struct Tries(Mutex<HashMap<ReplayId, (Instant, Duration)>>);

impl Tries {
    fn is_due(&self, id: ReplayId) -> bool {
        let mut tries = self.0.lock().expect("nothing panics under this lock");
        let (next, rest) = tries.entry(id).or_insert((Instant::now(), LOOK_EVERY));
        let is_due = *next <= Instant::now();
        if is_due {
            *next = Instant::now() + *rest;
            *rest = LONGEST_REST.min(*rest * 2);
        }
        is_due
    }
}
