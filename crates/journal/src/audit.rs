//! Who did what. Every event goes to the journal and to the log.

use dlqx_model::{AuditEvent, ReplayId, Result, time::from_micros};
use sqlx::AnyConnection;

use crate::{Journal, now, row, sql};

row! {
    struct Row {
        number: i64,
        at: i64,
        actor: Option<String>,
        action: String,
        replay: Option<i64>,
        detail: Option<String>,
    }
}

impl Journal {
    /// For an action that is no part of a replay. It must be recorded before it is carried out.
    /// What the server does by itself has no actor.
    pub async fn record(&self, actor: Option<&str>, action: &str, detail: &str) -> Result<()> {
        audit(&mut *self.autocommit().await?, None, action, actor, Some(detail)).await
    }

    /// Newest first, starting with the one before `before`.
    pub async fn audit_events(&self, before: Option<i64>, limit: u32) -> Result<Vec<AuditEvent>> {
        let select = sql("SELECT * FROM audit_events WHERE number < $1 ORDER BY number DESC LIMIT $2");
        let rows = select.bind(before.unwrap_or(i64::MAX)).bind(limit).all(&mut *self.read().await?).await?;
        Ok(rows.into_iter().map(Row::into_event).collect())
    }

    /// Oldest first.
    pub async fn replay_events(&self, id: ReplayId) -> Result<Vec<AuditEvent>> {
        let select = sql("SELECT * FROM audit_events WHERE replay = $1 ORDER BY number").bind(id.0);
        Ok(select.all(&mut *self.read().await?).await?.into_iter().map(Row::into_event).collect())
    }
}

impl Row {
    fn into_event(self) -> AuditEvent {
        let Self { number, at, actor, action, replay, detail } = self;
        AuditEvent { number, at: from_micros(at), actor, action, replay: replay.map(ReplayId), detail }
    }
}

pub(crate) async fn audit(
    connection: &mut AnyConnection,
    replay: impl Into<Option<ReplayId>>,
    action: &str,
    actor: Option<&str>,
    detail: Option<&str>,
) -> Result<()> {
    let replay = replay.into();
    let insert = sql("INSERT INTO audit_events (at, actor, action, replay, detail) VALUES ($1, $2, $3, $4, $5)");
    let insert = insert.bind(now()).bind(actor).bind(action).bind(replay.map(|id| id.0)).bind(detail);
    insert.run(connection).await?;
    // Without the detail: a reason or a search is free text, and logs travel further than the journal.
    tracing::info!(target: "dlqx_audit", action, actor, replay = replay.map(|id| id.to_string()), "audit");
    Ok(())
}
