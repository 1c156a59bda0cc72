//! Who did what, and how it ended.

use dlqx_model::{
    AuditEvent, Error, HistoryFilter, Replay, ReplayId, ReplayState, ReplayTasksRequest, Result, Role, TaskReplay,
    Time, time::rfc3339,
};
use serde::Serialize;

use super::{Explorer, LARGEST_HISTORY_PAGE, csv};
use crate::Actor;

const DEFAULT_PAGE: u32 = 100;
const LARGEST_TASK_PAGE: u32 = 5000;

#[derive(Clone, Copy, PartialEq)]
pub enum FileFormat {
    Csv,
    JsonLines,
}

/// An answer that is a file, not JSON.
pub struct File {
    pub format: FileFormat,
    pub text: String,
}

impl Explorer {
    /// Only the replays whose every cell the actor may see.
    pub async fn history(&self, actor: &Actor, filter: HistoryFilter) -> Result<Vec<Replay>> {
        let limit = filter.limit.unwrap_or(DEFAULT_PAGE).min(LARGEST_HISTORY_PAGE);
        self.matching_replays(actor, filter, limit as usize).await
    }

    /// Every entry that matches, unless the filter has a limit.
    pub async fn history_file(&self, actor: &Actor, filter: HistoryFilter, format: FileFormat) -> Result<File> {
        let limit = filter.limit.map_or(usize::MAX, |limit| limit as usize);
        let replays = self.matching_replays(actor, filter, limit).await?;
        let text = match format {
            FileFormat::Csv => csv::write(Some(HEADINGS), replays.iter().map(csv_row))?,
            FileFormat::JsonLines => replays.iter().map(|replay| json(replay) + "\n").collect(),
        };
        Ok(File { format, text })
    }

    pub async fn replay(&self, actor: &Actor, id: ReplayId) -> Result<Replay> {
        let replay = self.visible_replay(actor, id).await?;
        // A runner looks for returns itself.
        if replay.state.is_active() {
            return Ok(replay);
        }
        self.freshen_outcomes().await?;
        let mut replay = self.journal.open().await?.replay(id).await?;
        self.add_leftovers(&mut replay).await?;
        Ok(replay)
    }

    async fn add_leftovers(&self, replay: &mut Replay) -> Result<()> {
        let may_have_any = replay.died_again_same + replay.died_again_other + replay.skipped > 0;
        if matches!(replay.state, ReplayState::Done | ReplayState::Cancelled) && may_have_any {
            replay.left = self.journal.open().await?.count_leftovers(replay.id).await?;
        }
        Ok(())
    }

    pub async fn replay_tasks(
        &self,
        actor: &Actor,
        id: ReplayId,
        request: ReplayTasksRequest,
    ) -> Result<Vec<TaskReplay>> {
        self.replay(actor, id).await?;
        let limit = request.limit.unwrap_or(DEFAULT_PAGE).min(LARGEST_TASK_PAGE);
        let mut tasks = self.journal.open().await?.replay_tasks(id, request.outcome, request.after, limit).await?;
        let redactor = self.redactor().await?;
        for task in tasks.iter_mut() {
            redactor.replay(task);
        }
        Ok(tasks)
    }

    /// Oldest first. What an edit changed is for admins, like the payload that it may reveal.
    pub async fn replay_events(&self, actor: &Actor, id: ReplayId) -> Result<Vec<AuditEvent>> {
        let is_admin = self.has_in(actor, Role::Admin, &self.visible_replay(actor, id).await?.plan.query.scope);
        let mut events = self.journal.open().await?.replay_events(id).await?;
        let hides_edits = !is_admin || !self.engine.masks.is_empty();
        for event in events.iter_mut().filter(|event| hides_edits && event.action == "payload.edited") {
            event.detail = None;
        }
        Ok(events)
    }

    pub(super) async fn visible_replay(&self, actor: &Actor, id: ReplayId) -> Result<Replay> {
        self.policy.visible_to(actor)?;
        let replay = self.journal.open().await?.replay(id).await?;
        if !self.has_in(actor, Role::Viewer, &replay.plan.query.scope) {
            return Err(Error::forbidden(format!("{id} is in a cell that {} has no role for.", actor.name)));
        }
        Ok(replay)
    }

    async fn matching_replays(&self, actor: &Actor, mut filter: HistoryFilter, limit: usize) -> Result<Vec<Replay>> {
        self.policy.visible_to(actor)?;
        let mut found = Vec::new();
        let Some(journal) = self.journal.existing().await? else { return Ok(found) };
        self.freshen_outcomes().await?;
        let who = filter.actor.as_deref().unwrap_or_default().to_lowercase();
        let text = filter.text.as_deref().unwrap_or_default().to_lowercase();
        let matches = |replay: &Replay| {
            replay.actor.to_lowercase().contains(&who)
                && (replay.reason.to_lowercase().contains(&text) || replay.id.to_string().eq_ignore_ascii_case(&text))
                && self.has_in(actor, Role::Viewer, &replay.plan.query.scope)
        };
        while found.len() < limit {
            let page = journal.history(&filter, DEFAULT_PAGE).await?;
            let Some(oldest) = page.last() else { break };
            filter.before = Some(oldest.id);
            found.extend(page.into_iter().filter(matches));
        }
        found.truncate(limit);
        for replay in &mut found {
            self.add_leftovers(replay).await?;
        }
        Ok(found)
    }
}

const HEADINGS: [&str; 27] = [
    "id",
    "action",
    "state",
    "actor",
    "reason",
    "accepted",
    "override_reason",
    "environment",
    "cells",
    "events",
    "started_at",
    "ended_at",
    "planned",
    "sent",
    "failed",
    "in_doubt",
    "skipped",
    "possibly_duplicated",
    "died_again_same",
    "died_again_other",
    "not_seen_again",
    "note",
    "died_again_unexplained",
    "checked_at",
    "is_check_behind",
    "left",
    "succeeded",
];

fn csv_row(replay: &Replay) -> [String; HEADINGS.len()] {
    let time = |time: Option<Time>| time.map(rfc3339).unwrap_or_default();
    [
        replay.id.to_string(),
        json(&replay.action).replace('"', ""),
        json(&replay.state).replace('"', ""),
        replay.actor.clone(),
        replay.reason.clone(),
        Vec::from_iter(replay.accepted.iter().map(|check| check.key())).join(" "),
        replay.override_reason.clone().unwrap_or_default(),
        replay.plan.query.scope.environment().to_owned(),
        replay.plan.cells().join(","),
        replay.plan.describe_events(),
        time(Some(replay.started_at)),
        time(replay.ended_at),
        replay.planned.to_string(),
        replay.sent.to_string(),
        replay.failed.to_string(),
        replay.in_doubt.to_string(),
        replay.skipped.to_string(),
        replay.possibly_duplicated.to_string(),
        replay.died_again_same.to_string(),
        replay.died_again_other.to_string(),
        replay.not_seen_again.to_string(),
        replay.note.clone().unwrap_or_default(),
        replay.died_again_unexplained.to_string(),
        time(replay.checked_at),
        replay.is_check_behind.to_string(),
        replay.left.total().to_string(),
        replay.succeeded.to_string(),
    ]
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("wire types are plain data")
}
