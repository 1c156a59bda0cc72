//! Planning, confirming and steering replays.

use std::num::NonZeroU32;

use dlqx_journal::{LazyJournal, Location};
use dlqx_model::{
    ConfirmRequest, Control, Error, GoOnRequest, Plan, PreviewRequest, Replay, ReplayId, Result, Role, Scope,
    TimeRange, Verdict, Wait,
};
use serde_json::json;

use super::Explorer;
use crate::{Actor, config::AD_HOC_ENVIRONMENT};

impl Explorer {
    pub async fn preview(&self, actor: &Actor, mut request: PreviewRequest) -> Result<Plan> {
        let scope = request.query.scope.clone();
        let scan = self.start_scan(actor, Role::Operator, &request.query)?;
        self.check_may_replay(actor, &scope)?;
        let redactor = self.redactor().await?;
        for locator in request.tasks.iter_mut().flatten().chain(&mut request.except) {
            redactor.toggle_seal(locator);
        }
        if request.edits_payloads() {
            self.check_may_edit(actor, &request)?;
        }
        if let Some(id) = request.left_of {
            self.visible_replay(actor, id).await?;
        }
        let replayer = self.replayer().await?;
        self.freshen_outcomes().await?;
        let mut plan = scan.unless_cancelled(replayer.preview(request, scan.progress())).await?;
        plan.warnings.extend(self.warn_of_other_journals(&plan).await);
        plan.notes = self.entries_in(actor, &scope).await?;
        plan.notes.retain(|entry| entry.note.is_some() && plan.pattern_ids.contains(&entry.pattern));
        if plan.edited && !self.engine.masks.is_empty() {
            // The diff shows the stored text.
            let what = json!({"environment": scope.environment(), "plan_id": plan.plan_id});
            replayer.journal.record(Some(&actor.name), "task.revealed", &what.to_string()).await?;
        }
        Ok(plan)
    }

    /// A queue that is opened by its own URL has a journal of its own, whose replays this one knows nothing of.
    async fn warn_of_other_journals(&self, plan: &Plan) -> Vec<String> {
        let mut warnings = Vec::new();
        for name in plan.cells() {
            let cell = self.engine.cells.find(plan.query.scope.environment(), &name);
            let Some(path) = cell.and_then(|cell| cell.policy.other_journal.clone()) else { continue };
            let consequence = "These tasks may have been sent already: see `dlqx history` with that URL.";
            match has_replays(Location::Sqlite(path)).await {
                Ok(false) => {}
                Ok(true) => warnings.push(format!("{name} has replays in the journal of its own URL. {consequence}")),
                Err(error) => {
                    warnings.push(format!("The journal of the URL of {name} cannot be read. {consequence} {error}"))
                }
            }
        }
        warnings
    }

    pub async fn confirm(&self, actor: &Actor, request: ConfirmRequest) -> Result<Replay> {
        self.policy.visible_to(actor)?;
        let plan = self.journal.open().await?.plan(&request.plan_id).await?;
        self.check_may_replay(actor, &plan.query.scope)?;
        let is_overridden = request.override_reason.is_some() && plan.checks_with(Verdict::No).next().is_some();
        if is_overridden || plan.edited {
            self.policy.require(actor, Role::Admin, plan.query.scope.environment(), &plan.cells())?;
        }
        plan.check_has_tasks()?;
        let obstacles = plan.obstacles(&request.accept, is_overridden).into_iter().map(|check| match check.verdict {
            Verdict::No => format!("The playbook says no. {} An admin may give an `override_reason`.", check.detail),
            _ => format!("{} To go on, accept the caution \"{}\".", check.detail, check.name.key()),
        });
        let obstacles: Vec<_> = obstacles.collect();
        if !obstacles.is_empty() {
            return Err(Error::conflict(obstacles.join("\n")));
        }
        self.replayer().await?.check_unchanged(&plan)?;
        let name = actor.name.clone();
        self.launch(|replayer| async move { replayer.journal.confirm(&plan, &request, &name).await }).await
    }

    /// After a pause or a cancellation the window in flight still settles, so the counts may grow a little.
    pub async fn control(&self, actor: &Actor, id: ReplayId, control: Control) -> Result<Replay> {
        self.control_during(None, actor, id, control).await
    }

    pub async fn go_on(&self, actor: &Actor, id: ReplayId, request: GoOnRequest) -> Result<Replay> {
        self.control_during(request.phase, actor, id, Control::GoOn).await
    }

    async fn control_during(
        &self,
        phase: Option<Wait>,
        actor: &Actor,
        id: ReplayId,
        control: Control,
    ) -> Result<Replay> {
        let replay = self.visible_replay(actor, id).await?;
        self.check_may_change(actor, &replay.plan.query.scope)?;
        if control.may_send() {
            self.check_may_replay(actor, &replay.plan.query.scope)?;
            self.replayer().await?.check_unchanged(&replay.plan)?;
        }
        let actor = actor.name.clone();
        self.launch(
            |replayer| async move { Ok((id, replayer.journal.control_during(phase, id, control, &actor).await?)) },
        )
        .await
    }

    pub async fn set_rate(&self, actor: &Actor, id: ReplayId, rate: NonZeroU32) -> Result<Replay> {
        self.check_may_change(actor, &self.visible_replay(actor, id).await?.plan.query.scope)?;
        self.journal.open().await?.set_rate(id, rate, &actor.name).await?;
        self.journal.open().await?.replay(id).await
    }

    /// Unlike `Policy::require`, this holds for cells that have since left the configuration.
    pub(super) fn has_in(&self, actor: &Actor, role: Role, scope: &Scope) -> bool {
        scope.cells().iter().all(|cell| self.policy.has(actor, role, scope.environment(), cell))
    }

    pub(super) fn check_may_change(&self, actor: &Actor, scope: &Scope) -> Result<()> {
        if self.server.read_only {
            return Err(Error::forbidden("This server is read-only, so it replays and changes nothing."));
        }
        if self.has_in(actor, Role::Operator, scope) {
            Ok(())
        } else {
            self.policy.require(actor, Role::Operator, scope.environment(), scope.cells())
        }
    }

    pub(super) fn check_may_replay(&self, actor: &Actor, scope: &Scope) -> Result<()> {
        self.check_may_change(actor, scope)?;
        if !actor.is_local {
            return Ok(());
        }
        for cell in scope.cells().iter().filter_map(|name| self.engine.cells.find(scope.environment(), name)) {
            if let Some(url) = &cell.policy.replay_through {
                return Err(Error::forbidden(format!(
                    "Replays in {} must go through the team server. Connect to {url}",
                    cell.name
                )));
            }
        }
        Ok(())
    }

    fn check_may_edit(&self, actor: &Actor, request: &PreviewRequest) -> Result<()> {
        let scope = &request.query.scope;
        let cells = match &request.tasks {
            Some(tasks) => tasks.iter().map(|locator| locator.cell.clone()).collect(),
            None => scope.cells().to_vec(),
        };
        self.policy.require(actor, Role::Admin, scope.environment(), &cells)?;
        for cell in &cells {
            if !self.engine.cells.get(scope.environment(), cell)?.policy.allow_edit {
                return Err(Error::forbidden(format!(
                    "{cell} does not allow editing payloads. It needs `allow_edit = true`."
                )));
            }
        }
        Ok(())
    }
}

async fn has_replays(location: Location) -> Result<bool> {
    let journal = LazyJournal::new(location);
    let Some(journal) = journal.existing().await? else { return Ok(false) };
    Ok(!journal.active_since(AD_HOC_ENVIRONMENT, TimeRange::EVER.from()).await?.is_empty())
}
