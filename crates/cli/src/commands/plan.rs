//! Shows a plan and gets the operator's word on it.

use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};
use dlqx_model::{
    Action, ConfirmRequest, Labels, Locator, Plan, PreviewRequest, Query, TasksRequest, Verdict,
    format::{count, duration, plural},
};

use crate::{
    arguments::Confirmation,
    backend::Backend,
    terminal::{self, agrees, note},
};

/// `None` when there is nothing to do. `with_rollout` adds the command's own flags.
pub async fn preview_and_ask(
    backend: &Backend,
    mut request: PreviewRequest,
    confirmation: Confirmation,
    json: bool,
    with_rollout: impl FnOnce(ConfirmRequest) -> ConfirmRequest,
) -> Result<Option<ConfirmRequest>> {
    let Confirmation { reason, dry_run, yes, mut accept, override_reason, task } = confirmation;
    let reason = if dry_run {
        "A dry run".parse()?
    } else {
        reason.context("A reason is required. Add --reason, or --dry-run.")?
    };
    if !task.is_empty() {
        request.tasks = Some(find(backend, &request.query, &task).await?);
    }
    let plan = terminal::while_scanning(backend, backend.preview(request)).await?;
    let request = with_rollout(ConfirmRequest::new(&plan, reason));
    let mut lines = describe(&plan, &backend.setup().await?.labels);
    lines.extend(plan.notes.iter().flat_map(super::history::describe_entry));
    let rollout = request.rollout(&plan)?;
    if plan.action != Action::Dismiss && plan.to_send > 0 {
        lines.push(rollout.describe(&plan));
        let suggestion = duration(plan.watch.suggested_seconds.into());
        lines
            .extend((rollout.canary > 0).then(|| format!("The suggested watch is {suggestion}. {}", plan.watch.basis)));
    }
    if json {
        for line in &lines {
            note(line);
        }
    } else {
        lines.iter().try_for_each(terminal::line)?;
    }
    terminal::warn_of(&plan.gaps);
    let (verb, nothing) = if plan.action == Action::Dismiss {
        ("Dismiss", "Nothing was dismissed.")
    } else {
        ("Send", "Nothing was sent.")
    };
    if dry_run || plan.to_send == 0 {
        return if json { terminal::json_line(&plan) } else { Ok(terminal::line(nothing)?) }.map(|()| None);
    }

    let obstacles = plan.obstacles(&accept, override_reason.is_some());
    let needed = obstacles.iter().map(|check| match check.verdict {
        Verdict::No => "--override REASON".to_owned(),
        _ => format!("--accept {}", check.name.key()),
    });
    let refusal = format!("{nothing} The pre-flight needs {}", Vec::from_iter(needed).join(" "));
    for check in obstacles {
        let may_ask = !yes && check.verdict == Verdict::Caution;
        ensure!(may_ask && agrees(&format!("{} Accept that?", check.detail))?, refusal);
        accept.push(check.name);
    }
    if !yes && !agrees(&format!("{verb} {} in {}?", plural(plan.to_send, "task"), plan.query.scope.environment()))? {
        bail!("{nothing} Answer y, or pass --yes.");
    }
    Ok(Some(ConfirmRequest { accept, override_reason, ..request }))
}

/// The latest death of each of these ids.
async fn find(backend: &Backend, query: &Query, ids: &[String]) -> Result<Vec<Locator>> {
    let query = Query { listed_since: Some(backend.setup().await?.now), ..query.clone() };
    let mut missing = HashSet::<_>::from_iter(ids);
    let mut found = Vec::new();
    let mut after = None;
    while let Some(id) = missing.iter().next().copied() {
        let request = TasksRequest::new(query.clone(), after, usize::MAX);
        let page = terminal::while_scanning(backend, backend.tasks(request)).await?;
        for row in page.tasks {
            if missing.remove(&row.id) || row.framework_id.is_some_and(|id| missing.remove(&id)) {
                found.push(row.locator);
            }
        }
        after = page.next;
        let id = missing.iter().next().copied().unwrap_or(id);
        if after.is_none() && !missing.is_empty() {
            terminal::warn_of(&page.gaps);
            bail!(
                "No task in this range and filter has the id {id}. To go on without those that are missing, use --ids."
            );
        }
    }
    Ok(found)
}

fn describe(plan: &Plan, labels: &Labels) -> Vec<String> {
    let counted = |tasks: u64, what: String| format!("{:>9}  {what}", count(tasks));
    let verb = if plan.action == Action::Dismiss { "dismiss" } else { "send" };
    let mut lines = vec![counted(plan.selected, "selected".into())];
    lines.extend(plan.skipped().into_iter().map(|(tasks, why)| counted(tasks, format!("skipped: {why}"))));
    let reach = (plan.workspaces > 0).then(|| labels.reword(&format!(", in {}", plural(plan.workspaces, "workspace"))));
    lines.push(counted(plan.to_send, format!("to {verb}{}", reach.unwrap_or_default())));
    lines.extend(plan.routes.iter().map(|route| {
        let to = if route.destination.is_empty() { String::new() } else { format!(" to {}", route.destination) };
        counted(route.tasks, format!("from {} ({}){to}", route.cell, route.lane.describe()))
    }));
    lines.extend(
        plan.envelopes
            .describe(plan.to_send)
            .into_iter()
            .map(|(heading, names)| format!("{:9}  {heading}: {names}", "")),
    );
    lines.extend(
        plan.first_body.iter().map(|body| format!("{:9}  First body ({}): {}", "", body.describe(), body.text)),
    );
    lines.extend(
        plan.patterns
            .iter()
            .map(|pattern| counted(pattern.count, format!("{} ({})", pattern.label, pattern.class.key()))),
    );
    let other = plan.other_patterns;
    lines.extend(
        (other.count > 0).then(|| counted(other.count, format!("in {}", plural(other.values, "more pattern")))),
    );
    lines.extend(
        plan.checks.iter().map(|check| format!("{:>9}  {}: {}", check.verdict.key(), check.name.key(), check.detail)),
    );
    let better = plan.choices.iter().find(|choice| choice.recommended && choice.action != plan.action);
    lines.extend(better.map(|choice| {
        let flag = match choice.action {
            Action::ErrorChannel => "--error-channel",
            Action::DelayedResend => "--delay or --jitter",
            _ => "a plain resend, with --canary",
        };
        format!("{:>9}  The playbook recommends {flag}.", "advice")
    }));
    lines.extend(describe_edits(plan));
    lines.extend(plan.warnings.iter().map(|warning| format!("{:>9}  {warning}", "warning")));
    if plan.already_replayed + plan.already_dismissed > 0 && plan.action != Action::Dismiss {
        lines.push("To send replayed or dismissed tasks too, add --include-replayed.".to_owned());
    }
    if plan.spent_retries > 0 && !plan.reset_retries {
        lines.push("To give the tasks their retries anew, add --reset-retries.".to_owned());
    }
    lines
}

fn describe_edits(plan: &Plan) -> Vec<String> {
    let mut lines = Vec::from_iter(plan.transformed.iter().map(|counts| format!("transform  {}", counts.describe())));
    for diff in &plan.diffs {
        lines.push(format!("{:>9}  {}", "edit", diff.task_id));
        lines.extend(diff.lines().iter().map(|line| format!("{:9}    {line}", "")));
    }
    let failures = plan.transformed.iter().flat_map(|counts| &counts.failures);
    lines.extend(failures.map(|failure| format!("{:>9}  {}: {}", "failed", failure.task_id, failure.cause)));
    lines
}
