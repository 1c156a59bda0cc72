//! The operations, in this process or on a team server.

use dlqx_model::{
    ConfirmRequest, Plan, PreviewRequest, Query, Replay, ReplayId, Result, ScanProgress, Setup, Summary, TaskReplay,
};
use dlqx_server::{Actor, Client, Explorer};

pub enum Backend {
    Local(Box<Explorer>, Actor),
    Remote(Client),
}

use Backend::{Local, Remote};

impl Backend {
    pub async fn setup(&self) -> Result<Setup> {
        match self {
            Local(explorer, actor) => explorer.setup(actor),
            Remote(server) => server.get("setup").await,
        }
    }

    pub async fn summary(&self, query: &Query) -> Result<Summary> {
        match self {
            Local(explorer, actor) => explorer.summary(actor, query).await,
            Remote(server) => server.post("summary", query).await,
        }
    }

    pub async fn scan_progress(&self, id: &str) -> Result<Option<ScanProgress>> {
        match self {
            Local(explorer, actor) => explorer.scan_progress(actor, id),
            Remote(server) => server.get(&format!("scans/{id}")).await,
        }
    }

    pub async fn preview(&self, request: PreviewRequest) -> Result<Plan> {
        match self {
            Local(explorer, actor) => explorer.preview(actor, request).await,
            Remote(server) => server.post("plans", &request).await,
        }
    }

    pub async fn confirm(&self, request: ConfirmRequest) -> Result<Replay> {
        match self {
            Local(explorer, actor) => explorer.confirm(actor, request).await,
            Remote(server) => server.post("replays", &request).await,
        }
    }

    pub async fn resume(&self, id: ReplayId) -> Result<Replay> {
        match self {
            Local(explorer, actor) => explorer.resume(actor, id).await,
            Remote(server) => server.post(&format!("replays/{id}/resume"), &()).await,
        }
    }

    pub async fn cancel(&self, id: ReplayId) -> Result<Replay> {
        match self {
            Local(explorer, actor) => explorer.cancel(actor, id).await,
            Remote(server) => server.post(&format!("replays/{id}/cancel"), &()).await,
        }
    }

    pub async fn replay(&self, id: ReplayId) -> Result<Replay> {
        match self {
            Local(explorer, actor) => explorer.replay(actor, id).await,
            Remote(server) => server.get(&format!("replays/{id}")).await,
        }
    }

    pub async fn troubled_tasks(&self, id: ReplayId) -> Result<Vec<TaskReplay>> {
        match self {
            Local(explorer, actor) => explorer.troubled_tasks(actor, id).await,
            Remote(server) => server.get(&format!("replays/{id}/troubled")).await,
        }
    }

    pub async fn history(&self, before: Option<ReplayId>) -> Result<Vec<Replay>> {
        match self {
            Local(explorer, actor) => explorer.history(actor, before, u32::MAX).await,
            Remote(server) => server.get(&format!("replays?before={}", before.unwrap_or(ReplayId(i64::MAX)))).await,
        }
    }
}
