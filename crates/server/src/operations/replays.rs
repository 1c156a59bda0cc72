//! Replaying, and the history of replays.

use dlqx_journal::Lease;
use dlqx_model::{
    ConfirmRequest, DEFAULT_RATE, Error, Plan, PreviewRequest, Replay, ReplayId, ReplayState, Result, Scope, TaskReplay,
};
use dlqx_replay::Replayer;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Explorer, LARGEST_HISTORY_PAGE};
use crate::{Actor, access::Role};

const TROUBLED_TASKS_NAMED: u32 = 1000;

/// Starts replays, which go on in the background whether or not anyone waits for them.
struct Launcher {
    replayer: Replayer,
    runners: TaskTracker,
    stop: CancellationToken,
}

impl Launcher {
    async fn launch(self, id: ReplayId, lease: Option<Lease>) -> Result<Replay> {
        let Self { replayer, runners, stop } = self;
        let journal = replayer.journal.clone();
        if let Some(lease) = lease {
            runners.spawn(async move {
                replayer.run(lease, stop).await.inspect_err(|error| tracing::error!("{id} is interrupted: {error}"))
            });
        }
        journal.replay(id).await
    }
}

impl Explorer {
    pub async fn preview(&self, actor: &Actor, mut request: PreviewRequest) -> Result<Plan> {
        let scan = self.start_scan(actor, Role::Operator, &request.query)?;
        self.check_may_replay(actor, &request.query.scope)?;
        let veil = self.veil().await?;
        request.tasks.iter_mut().flatten().chain(&mut request.except).for_each(|locator| veil.flip(locator));
        scan.unless_cancelled(self.launcher().await?.replayer.preview(request, scan.progress())).await
    }

    pub async fn confirm(&self, actor: &Actor, request: ConfirmRequest) -> Result<Replay> {
        self.policy.visible_to(actor)?;
        let (launcher, name) = (self.launcher().await?, actor.name.clone());
        let plan = launcher.replayer.journal.plan(&request.plan_id).await?;
        self.check_may_replay(actor, &plan.query.scope)?;
        if plan.to_send == 0 {
            return Err(Error::invalid(
                "The plan has no task to send. Widen the selection, or include replayed tasks.",
            ));
        }
        self.targets.check_unchanged(&plan)?;
        // In a task of its own: a client that hangs up must not leave a confirmed replay without its runner.
        let confirming = tokio::spawn(async move {
            let rate = request.rate.unwrap_or(DEFAULT_RATE);
            let (id, lease) = launcher.replayer.journal.confirm(&request.plan_id, &name, &request.reason, rate).await?;
            launcher.launch(id, lease).await
        });
        confirming.await.map_err(|error| Error::unavailable(error.to_string()))?
    }

    pub async fn resume(&self, actor: &Actor, id: ReplayId) -> Result<Replay> {
        self.check_may_replay(actor, &self.replay(actor, id).await?.plan.query.scope)?;
        self.take_over(&actor.name, id).await
    }

    /// Returns those that now run. One that cannot be resumed stays interrupted, and the log says why.
    pub async fn resume_interrupted(&self) -> Result<Vec<ReplayId>> {
        let Some(journal) = self.existing_journal().await?.filter(|_| !self.server.read_only) else {
            return Ok(Vec::new());
        };
        let mut resumed = Vec::new();
        for id in journal.interrupted().await? {
            match self.take_over(&Actor::os_user().name, id).await {
                Ok(_) => resumed.push(id),
                Err(error) => tracing::warn!("{id} stays interrupted: {error}"),
            }
        }
        Ok(resumed)
    }

    /// The window in flight still settles, so the replay may run a moment longer.
    pub async fn cancel(&self, actor: &Actor, id: ReplayId) -> Result<Replay> {
        let (replay, journal) = (self.replay(actor, id).await?, self.journal().await?);
        self.check_may_change(actor, &replay.plan.query.scope)?;
        journal.request_cancel(id, &actor.name).await?;
        if replay.state == ReplayState::Interrupted {
            journal.finish(journal.take_over(id, &actor.name).await?, &[]).await?;
        }
        journal.replay(id).await
    }

    /// Only the replays whose every cell the actor may see.
    pub async fn history(&self, actor: &Actor, mut before: Option<ReplayId>, limit: u32) -> Result<Vec<Replay>> {
        self.policy.visible_to(actor)?;
        let (mut visible, limit) = (Vec::new(), limit.min(LARGEST_HISTORY_PAGE));
        let Some(journal) = self.existing_journal().await? else { return Ok(visible) };
        while visible.len() < limit as usize {
            let page = journal.history(before, limit).await?;
            let Some(oldest) = page.last() else { break };
            before = Some(oldest.id);
            visible
                .extend(page.into_iter().filter(|replay| self.has_in(actor, Role::Viewer, &replay.plan.query.scope)));
        }
        visible.truncate(limit as usize);
        Ok(visible)
    }

    pub async fn replay(&self, actor: &Actor, id: ReplayId) -> Result<Replay> {
        self.policy.visible_to(actor)?;
        let replay = Some(self.journal().await?.replay(id).await?)
            .filter(|replay| self.has_in(actor, Role::Viewer, &replay.plan.query.scope));
        replay.ok_or_else(|| Error::forbidden(format!("{id} is in a cell that {} has no role for.", actor.name)))
    }

    /// The tasks that are in doubt or may have arrived twice, then those that failed.
    pub async fn troubled_tasks(&self, actor: &Actor, id: ReplayId) -> Result<Vec<TaskReplay>> {
        self.replay(actor, id).await?;
        let (mut tasks, veil) =
            (self.journal().await?.troubled_tasks(id, TROUBLED_TASKS_NAMED).await?, self.veil().await?);
        tasks.iter_mut().for_each(|task| veil.replay(task));
        Ok(tasks)
    }

    /// Unlike `Policy::require`, this holds for cells that have since left the configuration.
    fn has_in(&self, actor: &Actor, role: Role, scope: &Scope) -> bool {
        scope.cells().iter().all(|cell| self.policy.has(actor, role, scope.environment(), cell))
    }

    fn check_may_change(&self, actor: &Actor, scope: &Scope) -> Result<()> {
        if self.server.read_only {
            return Err(Error::forbidden("This server is read-only, so it replays nothing."));
        }
        if self.has_in(actor, Role::Operator, scope) {
            Ok(())
        } else {
            self.policy.require(actor, Role::Operator, scope.environment(), scope.cells())
        }
    }

    fn check_may_replay(&self, actor: &Actor, scope: &Scope) -> Result<()> {
        self.check_may_change(actor, scope)?;
        let team_server = |cell: &String| {
            Some((cell.clone(), self.team_servers.get(&(scope.environment().to_owned(), cell.clone()))?))
        };
        match scope.cells().iter().find_map(team_server).filter(|_| actor.is_local) {
            Some((cell, url)) => {
                Err(Error::forbidden(format!("Replays in {cell} must go through the team server. Connect to {url}")))
            }
            None => Ok(()),
        }
    }

    async fn take_over(&self, actor: &str, id: ReplayId) -> Result<Replay> {
        let launcher = self.launcher().await?;
        self.targets.check_unchanged(&launcher.replayer.journal.replay(id).await?.plan)?;
        let lease = launcher.replayer.journal.take_over(id, actor).await?;
        launcher.launch(id, Some(lease)).await
    }

    async fn launcher(&self) -> Result<Launcher> {
        let replayer = Replayer {
            engine: self.engine.clone(),
            journal: self.journal().await?.clone(),
            targets: self.targets.clone(),
        };
        Ok(Launcher { replayer, runners: self.runners.clone(), stop: self.stop.clone() })
    }
}
