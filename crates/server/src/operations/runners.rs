//! Gives a replay its runner, and another if that one fails.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use dlqx_journal::{Ending, Lease};
use dlqx_model::{Error, Replay, ReplayId, Result};
use dlqx_replay::Replayer;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{Explorer, background::caught};

const PAUSE: Duration = Duration::from_secs(2);
/// In a row, with no task settled in between.
const MOST_FAILURES: u32 = 3;

impl Explorer {
    /// Makes a change that may yield a lease, whose replay then goes on whether or not anyone waits for it.
    pub(super) async fn launch<Change>(&self, change: impl FnOnce(Replayer) -> Change) -> Result<Replay>
    where
        Change: Future<Output = Result<(ReplayId, Option<Lease>)>> + Send + 'static,
    {
        let replayer = self.replayer().await?;
        let runners = self.background.runners.clone();
        let change = change(replayer.clone());
        let stop = self.background.stop.clone();
        let supervisor = Supervisor { replayer, stop, tries_again: self.background.is_resident.load(Relaxed) };
        // In a task of its own: a client that hangs up must not leave a replay without its runner.
        let launching = tokio::spawn(async move {
            let (id, lease) = change.await?;
            if let Some(lease) = lease {
                runners.spawn(supervisor.run(lease));
            }
            Ok::<_, Error>(id)
        });
        let id = launching.await.map_err(|error| Error::unavailable(error.to_string()))??;
        self.journal.open().await?.replay(id).await
    }
}

struct Supervisor {
    replayer: Replayer,
    stop: CancellationToken,
    /// A command does not: it ends, and tells its user how to resume.
    tries_again: bool,
}

impl Supervisor {
    async fn run(self, mut lease: Lease) {
        let id = lease.replay();
        let journal = &self.replayer.journal;
        let mut failures = 0;
        let mut settled = None;
        while let Err(error) = caught(self.replayer.run(lease, self.stop.clone())).await {
            tracing::error!("{id} is interrupted: {error}");
            let Some(next) = self.take_over(id, &error).await else { return };
            lease = next;
            let settled_now = journal.replay(id).await.ok().map(|replay| replay.settled());
            failures = if settled_now > settled { 1 } else { failures + 1 };
            settled = settled.max(settled_now);
            if failures >= MOST_FAILURES {
                let why = format!("Its runner failed {failures} times in a row.");
                if let Err(error) = journal.leave(lease, &[], Ending::Halt(why)).await {
                    tracing::error!("{id} stays interrupted: {error}");
                }
                return;
            }
        }
    }

    /// Waits for as long as the journal fails. Nothing if the replay needs no runner of ours any more.
    async fn take_over(&self, id: ReplayId, failure: &Error) -> Option<Lease> {
        if !self.tries_again {
            return None;
        }
        loop {
            self.stop.run_until_cancelled(sleep(PAUSE)).await?;
            if let Ok(lease) = self.replayer.journal.take_over_after(Some(&failure.message), id).await {
                return lease;
            }
        }
    }
}
