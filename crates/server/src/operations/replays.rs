//! Replaying, and the history of replays.

use dlqx_journal::Lease;
use dlqx_model::{
    ConfirmRequest, DEFAULT_RATE, Error, Plan, PreviewRequest, Replay, ReplayId, ReplayState, Result, TaskReplay,
};
use dlqx_replay::Replayer;
use tokio::task::JoinHandle;

use super::{Actor, Explorer};

const LARGEST_HISTORY_PAGE: u32 = 1000;
const TROUBLED_TASKS_NAMED: u32 = 1000;

/// A replay that goes on in the background, whether or not anyone waits for it.
pub struct Started {
    pub replay: Replay,
    /// Nothing if the plan had been confirmed before.
    pub runner: Option<JoinHandle<Result<()>>>,
}

impl Explorer {
    pub async fn preview(&self, request: PreviewRequest) -> Result<Plan> {
        let scan = self.scans.start(request.query.scan_id.clone());
        scan.unless_cancelled(self.replayer().await?.preview(request, scan.progress())).await
    }

    pub async fn confirm(&self, actor: &Actor, request: ConfirmRequest) -> Result<Started> {
        let (replayer, actor) = (self.replayer().await?, actor.clone());
        let plan = replayer.journal.plan(&request.plan_id).await?;
        if plan.to_send == 0 {
            return Err(Error::invalid(
                "The plan has no task to send. Widen the selection, or include replayed tasks.",
            ));
        }
        self.targets.check_unchanged(&plan)?;
        // In a task of its own: a client that hangs up must not leave a confirmed replay without its runner.
        let confirming = tokio::spawn(async move {
            let rate = request.rate.unwrap_or(DEFAULT_RATE);
            let (id, lease) = replayer.journal.confirm(&request.plan_id, &actor.0, &request.reason, rate).await?;
            start(replayer, id, lease).await
        });
        confirming.await.map_err(|error| Error::unavailable(error.to_string()))?
    }

    pub async fn resume(&self, actor: &Actor, id: ReplayId) -> Result<Started> {
        let replayer = self.replayer().await?;
        self.targets.check_unchanged(&replayer.journal.replay(id).await?.plan)?;
        let lease = replayer.journal.take_over(id, &actor.0).await?;
        start(replayer, id, Some(lease)).await
    }

    /// A replay that cannot be resumed stays interrupted, and the log says why.
    pub async fn resume_interrupted(&self, actor: &Actor) -> Result<()> {
        let Some(journal) = self.existing_journal().await? else { return Ok(()) };
        for id in journal.interrupted().await? {
            match self.resume(actor, id).await {
                Ok(_) => tracing::warn!("{id} was interrupted and is now resumed"),
                Err(error) => tracing::warn!("{id} stays interrupted: {error}"),
            }
        }
        Ok(())
    }

    /// The window in flight still settles, so the replay may run a moment longer.
    pub async fn cancel(&self, actor: &Actor, id: ReplayId) -> Result<Replay> {
        let journal = self.journal().await?;
        let was_interrupted = journal.replay(id).await?.state == ReplayState::Interrupted;
        journal.request_cancel(id, &actor.0).await?;
        if was_interrupted {
            journal.finish(journal.take_over(id, &actor.0).await?, &[]).await?;
        }
        journal.replay(id).await
    }

    pub async fn history(&self, before: Option<ReplayId>, limit: u32) -> Result<Vec<Replay>> {
        let Some(journal) = self.existing_journal().await? else { return Ok(Vec::new()) };
        journal.history(before, limit.min(LARGEST_HISTORY_PAGE)).await
    }

    pub async fn replay(&self, id: ReplayId) -> Result<Replay> {
        self.journal().await?.replay(id).await
    }

    /// The tasks that are in doubt or may have arrived twice, then those that failed.
    pub async fn troubled_tasks(&self, id: ReplayId) -> Result<Vec<TaskReplay>> {
        self.replay(id).await?;
        self.journal().await?.troubled_tasks(id, TROUBLED_TASKS_NAMED).await
    }

    async fn replayer(&self) -> Result<Replayer> {
        Ok(Replayer {
            engine: self.engine.clone(),
            journal: self.journal().await?.clone(),
            targets: self.targets.clone(),
        })
    }
}

async fn start(replayer: Replayer, id: ReplayId, lease: Option<Lease>) -> Result<Started> {
    let journal = replayer.journal.clone();
    let run = |lease| async move {
        replayer.run(lease).await.inspect_err(|error| tracing::error!("{id} is interrupted: {error}"))
    };
    let runner = lease.map(|lease| tokio::spawn(run(lease)));
    Ok(Started { replay: journal.replay(id).await?, runner })
}
