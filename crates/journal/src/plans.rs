//! Freezing a plan, and turning it into a replay.

use std::{
    collections::{BTreeSet, HashMap},
    ops::RangeInclusive,
};

use chrono::{TimeDelta, Utc};
use dlqx_model::{Action, ConfirmRequest, Error, Locator, Plan, Reason, ReplayId, Result, Time, Verdict};

use crate::{
    Journal, Json, Lease, ReplayProgress, Round, audit, claims, failed, name_of, row, sql,
    stage::{Phase, Stage, Standing},
    task_key,
};

/// An older preview says too little about the present to be confirmed.
const PLAN_LIFETIME: TimeDelta = TimeDelta::hours(1);
const ROWS_PER_INSERT: usize = 500;
/// Short transactions leave the journal free for the replays that are running.
const ROWS_PER_TRANSACTION: usize = 20_000;

pub struct PlannedTask<'a> {
    pub locator: Locator,
    pub task_id: &'a str,
    pub event: &'a str,
    pub dead_at: Time,
    pub death_key: String,
    pub pattern: String,
    /// Of its event and its payload.
    pub fingerprint: u64,
    /// An index into the plan's routes.
    pub route: u32,
    /// Shared by tasks that must keep their order.
    pub order_key: Option<i64>,
    /// To send in place of the stored one.
    pub body: Option<&'a [u8]>,
    pub record_bytes: usize,
}

row! {
    struct FrozenPlan {
        number: i64,
        frozen_at: i64,
        edit_summary: Option<String>,
        replay: Option<i64>,
    }
}

impl Journal {
    /// `tasks` are in sending order, and `edit_summary` is for the audit.
    /// The plan can be confirmed only once all of them are written.
    pub async fn freeze<'a>(
        &self,
        plan: &Plan,
        tasks: impl Iterator<Item = PlannedTask<'a>>,
        edit_summary: Option<&str>,
    ) -> Result<()> {
        let environment = plan.query.scope.environment();
        let mut transaction = self.write().await?;
        let expired = sql("DELETE FROM plans WHERE frozen_at < $1 AND number NOT IN (SELECT plan FROM replays)");
        expired.bind(oldest_valid()).run(&mut transaction).await?;
        let insert = "INSERT INTO plans (id, environment, frozen_at, include_replayed, edit_summary) \
                      VALUES ($1, $2, $3, $4, $5) RETURNING number";
        let insert = sql(insert).bind(&plan.plan_id).bind(environment);
        let insert = insert.bind(plan.frozen_at).bind(plan.include_replayed).bind(edit_summary);
        let (number,): (i64,) = insert.one(&mut transaction).await?;

        let mut tasks = tasks.enumerate().peekable();
        let mut kinds = BTreeSet::new();
        while let Some(&(written, _)) = tasks.peek() {
            if written > 0 && written % ROWS_PER_TRANSACTION == 0 {
                transaction.commit().await.map_err(failed)?;
                transaction = self.write().await?;
            }
            let insert = sql("INSERT INTO plan_tasks \
                 (plan, seq, task_key, task_id, dead_at, death_key, locator, pattern, route, order_key, fingerprint, bytes) VALUES ");
            let rows = tasks.by_ref().take(ROWS_PER_INSERT);
            let mut bodies = Vec::new();
            let insert = insert.each("(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows, |row, (seq, task)| {
                let row =
                    row.bind(number).bind(seq as i64).bind(task_key(environment, &task.locator.cell, task.task_id));
                let row = row.bind(task.task_id).bind(task.dead_at).bind(task.death_key).bind(task.locator.to_string());
                let row = row.bind(&task.pattern).bind(task.route).bind(task.order_key).bind(task.fingerprint as i64);
                let row = row.bind((task.record_bytes + task.body.map_or(0, <[u8]>::len)) as i64);
                kinds.insert((task.locator.cell, task.event, task.pattern));
                bodies.extend(task.body.map(|body| (seq as i64, body)));
                row
            });
            insert.run(&mut transaction).await?;
            if !bodies.is_empty() {
                let insert = sql("INSERT INTO plan_bodies VALUES ");
                let insert = insert.each("(?, ?, ?)", bodies, |row, (seq, body)| row.bind(number).bind(seq).bind(body));
                insert.run(&mut transaction).await?;
            }
        }
        for kinds in Vec::from_iter(kinds).chunks(ROWS_PER_INSERT) {
            let insert =
                sql("INSERT INTO plan_kinds VALUES ").each("(?, ?, ?, ?)", kinds, |row, (cell, event, pattern)| {
                    row.bind(number).bind(cell).bind(event).bind(pattern)
                });
            insert.run(&mut transaction).await?;
        }
        let finish = sql("UPDATE plans SET preview = $2 WHERE number = $1").bind(number).bind(Json(plan));
        finish.run(&mut transaction).await?;
        transaction.commit().await.map_err(failed)
    }

    pub async fn plan(&self, plan_id: &str) -> Result<Plan> {
        let select = sql("SELECT preview FROM plans WHERE id = $1 AND preview IS NOT NULL").bind(plan_id);
        let preview: Option<(Json<Plan>,)> = select.optional(&mut *self.read().await?).await?;
        preview.map(|(Json(plan),)| plan).ok_or_else(no_such_plan)
    }

    /// By their tasks' positions. A task without one is sent as it is stored.
    pub async fn edited_bodies(&self, lease: &Lease, positions: RangeInclusive<i64>) -> Result<HashMap<i64, Vec<u8>>> {
        let select = sql("SELECT seq, body FROM plan_bodies WHERE plan = $1 AND seq BETWEEN $2 AND $3");
        let select = select.bind(lease.plan).bind(positions.start()).bind(positions.end());
        Ok(select.all(&mut *self.read().await?).await?.into_iter().collect())
    }

    /// Claims the plan's tasks and starts its replay. A dismissal, or a plan that was confirmed before, yields no lease.
    pub async fn confirm(
        &self,
        plan: &Plan,
        request: &ConfirmRequest,
        actor: &str,
    ) -> Result<(ReplayId, Option<Lease>)> {
        let mut transaction = self.write().await?;
        let select = "SELECT plans.number, frozen_at, edit_summary, replays.number AS replay FROM plans \
                      LEFT JOIN replays ON plan = plans.number WHERE id = $1";
        let found: Option<FrozenPlan> = sql(select).bind(&plan.plan_id).optional(&mut transaction).await?;
        let (number, edit) = match found {
            Some(FrozenPlan { replay: Some(replay), .. }) => return Ok((ReplayId(replay), None)),
            Some(frozen) if frozen.frozen_at >= oldest_valid() => (frozen.number, frozen.edit_summary),
            _ => return Err(no_such_plan()),
        };

        let progress = first_progress(plan, request)?;
        let is_dismissal = plan.action == Action::Dismiss;
        let accepted: Vec<_> = plan.checks_with(Verdict::Caution).collect();
        let is_refused = plan.checks_with(Verdict::No).next().is_some();
        let overridden = if is_refused { request.override_reason.as_ref().map(Reason::as_str) } else { None };
        let insert = "INSERT INTO replays (plan, action, actor, reason, accepted, override_reason, started_at, course, is_active) \
                      VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) RETURNING number, epoch";
        let insert = sql(insert).bind(number).bind(name_of(plan.action)).bind(actor).bind(request.reason.as_str());
        let insert = insert.bind(Json(Vec::from_iter(accepted.iter().map(|check| check.name)))).bind(overridden);
        let insert = insert.bind(progress.round.began_at).bind(Json(&progress)).bind(!is_dismissal);
        let (replay, epoch) = insert.one(&mut transaction).await?;
        let replay = ReplayId(replay);
        claims::claim(&mut transaction, number).await?;
        if is_dismissal {
            claims::dismiss(&mut transaction, number).await?;
        }
        claims::recount(&mut transaction, number).await?;

        let confirmed = if is_dismissal { "tasks.dismissed" } else { "replay.confirmed" };
        let mut events = vec![(confirmed, request.reason.as_str().to_owned())];
        events.extend(
            accepted.iter().map(|check| ("caution.accepted", format!("{}: {}", check.name.key(), check.detail))),
        );
        events.extend(overridden.map(|why| ("playbook.overridden", why.to_owned())));
        events.extend(edit.map(|summary| ("payload.edited", summary)));
        for (action, detail) in events {
            audit(&mut transaction, replay, action, Some(actor), Some(&detail)).await?;
        }
        let lock = if is_dismissal { None } else { Some(self.wait_for_lock(replay).await?) };
        transaction.commit().await.map_err(failed)?;
        Ok((replay, lock.map(|lock| Lease { replay, plan: number, epoch, lock })))
    }
}

fn first_progress(plan: &Plan, request: &ConfirmRequest) -> Result<ReplayProgress> {
    let rollout = request.rollout(plan)?;
    let now = Utc::now();
    let is_dismissal = plan.action == Action::Dismiss;
    let phase = match (rollout.delay_seconds, rollout.canary) {
        (1.., _) => Phase::Scheduled,
        (_, 1..) => Phase::Canary,
        _ => Phase::Running,
    };
    Ok(ReplayProgress {
        stage: Stage { phase, standing: if is_dismissal { Standing::Dismissed } else { Standing::Active } },
        rollout,
        due_at: (phase == Phase::Scheduled).then(|| now + TimeDelta::seconds(rollout.delay_seconds.into())),
        round: Round { began_at: now, ..Round::default() },
        note: None,
        canary_note: None,
        interruption: None,
        removal: None,
        cancelled_by: None,
        ended_at: is_dismissal.then_some(now),
    })
}

fn oldest_valid() -> i64 {
    (Utc::now() - PLAN_LIFETIME).timestamp_micros()
}

fn no_such_plan() -> Error {
    Error::not_found("That plan is unknown or over an hour old. Preview the replay again.")
}
