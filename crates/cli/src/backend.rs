//! The operations, in this process or on a team server.

use std::num::NonZeroU32;

use dlqx_model::{
    Advice, AuditEvent, CollectRequest, Collection, ConfirmRequest, Control, FieldValues, GoOnRequest, HistoryFilter,
    Overview, OverviewRequest, Plan, PreviewRequest, Query, RateRequest, Replay, ReplayId, ReplayTasksRequest, Result,
    ScanProgress, Setup, SourceState, SourcesRequest, Summary, TaskPage, TaskReplay, TasksRequest, TriageEntry,
    TriageRequest, Triaged, ValuesRequest, Wording, ids::MissingIds,
};
use dlqx_server::{Actor, Client, Explorer, FileFormat};
use serde::Serialize;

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

    pub async fn values(&self, request: &ValuesRequest) -> Result<FieldValues> {
        match self {
            Local(explorer, actor) => explorer.values(actor, request).await,
            Remote(server) => server.post("values", request).await,
        }
    }

    /// The command's own scan, which follows, tells of any gaps.
    pub async fn missing_ids(&self, query: &Query) -> Result<MissingIds> {
        match self {
            Local(explorer, actor) => explorer.missing_ids(actor, query).await.map(|missing| missing.answer),
            Remote(server) => server.post("missing-ids", query).await,
        }
    }

    pub async fn open_patterns(&self, query: &Query) -> Result<Summary> {
        match self {
            Local(explorer, actor) => explorer.open_patterns(actor, query).await,
            Remote(server) => server.post("triage", query).await,
        }
    }

    pub async fn wording(&self, query: &Query) -> Result<Wording> {
        match self {
            Local(explorer, actor) => explorer.wording(actor, query).await,
            Remote(server) => server.post("wording", query).await,
        }
    }

    pub async fn triage(&self, request: TriageRequest) -> Result<Triaged> {
        match self {
            Local(explorer, actor) => explorer.triage(actor, request).await,
            Remote(server) => server.post("triage/entries", &request).await,
        }
    }

    pub async fn triage_history(&self, filter: HistoryFilter) -> Result<Vec<TriageEntry>> {
        match self {
            Local(explorer, actor) => explorer.triage_history(actor, filter).await,
            Remote(server) => server.get(&with_query("triage/entries", &filter)).await,
        }
    }

    pub async fn sources(&self, environment: &str, cells: &[String]) -> Result<Vec<SourceState>> {
        let request = SourcesRequest { environment: environment.to_owned(), cells: cells.to_vec() };
        match self {
            Local(explorer, actor) => explorer.sources(actor, request).await,
            Remote(server) => server.post("sources", &request).await,
        }
    }

    /// A server does this by itself.
    pub async fn discover(&self) -> Result<()> {
        match self {
            Local(explorer, _) => explorer.discover().await,
            Remote(_) => Ok(()),
        }
    }

    pub async fn queues(&self, request: OverviewRequest) -> Result<Overview> {
        match self {
            Local(explorer, actor) => explorer.queues(actor, request).await,
            Remote(server) => server.post("queues", &request).await,
        }
    }

    pub async fn overview(&self, request: OverviewRequest) -> Result<Overview> {
        match self {
            Local(explorer, actor) => explorer.overview(actor, request).await,
            Remote(server) => server.post("overview", &request).await,
        }
    }

    pub async fn collect(&self, request: CollectRequest) -> Result<Collection> {
        match self {
            Local(explorer, actor) => explorer.collect(actor, request).await,
            Remote(server) => server.post("collections", &request).await,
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

    /// With its gaps, in words.
    pub async fn advice(&self, query: &Query) -> Result<(Vec<Advice>, Option<String>)> {
        match self {
            Local(explorer, actor) => explorer.advice(actor, query).await.map(|all| (all.answer, all.gaps.describe())),
            Remote(server) => server.post_for_gaps("advice", query).await,
        }
    }

    pub async fn tasks(&self, request: TasksRequest) -> Result<TaskPage> {
        match self {
            Local(explorer, actor) => explorer.tasks(actor, request).await,
            Remote(server) => server.post("tasks", &request).await,
        }
    }

    pub async fn control(&self, id: ReplayId, control: Control) -> Result<Replay> {
        match self {
            Local(explorer, actor) => explorer.control(actor, id, control).await,
            Remote(server) => server.post(&format!("replays/{id}/{}", control.key()), &()).await,
        }
    }

    pub async fn go_on(&self, id: ReplayId, request: GoOnRequest) -> Result<Replay> {
        match self {
            Local(explorer, actor) => explorer.go_on(actor, id, request).await,
            Remote(server) => server.post(&format!("replays/{id}/go-on"), &request).await,
        }
    }

    pub async fn set_rate(&self, id: ReplayId, rate: NonZeroU32) -> Result<Replay> {
        match self {
            Local(explorer, actor) => explorer.set_rate(actor, id, rate).await,
            Remote(server) => server.post(&format!("replays/{id}/rate"), &RateRequest { rate }).await,
        }
    }

    pub async fn replay(&self, id: ReplayId) -> Result<Replay> {
        match self {
            Local(explorer, actor) => explorer.replay(actor, id).await,
            Remote(server) => server.get(&format!("replays/{id}")).await,
        }
    }

    pub async fn replay_tasks(&self, id: ReplayId, request: ReplayTasksRequest) -> Result<Vec<TaskReplay>> {
        match self {
            Local(explorer, actor) => explorer.replay_tasks(actor, id, request).await,
            Remote(server) => server.get(&with_query(&format!("replays/{id}/tasks"), &request)).await,
        }
    }

    pub async fn replay_events(&self, id: ReplayId) -> Result<Vec<AuditEvent>> {
        match self {
            Local(explorer, actor) => explorer.replay_events(actor, id).await,
            Remote(server) => server.get(&format!("replays/{id}/events")).await,
        }
    }

    pub async fn history(&self, filter: HistoryFilter) -> Result<Vec<Replay>> {
        match self {
            Local(explorer, actor) => explorer.history(actor, filter).await,
            Remote(server) => server.get(&with_query("replays", &filter)).await,
        }
    }

    pub async fn history_csv(&self, filter: HistoryFilter) -> Result<String> {
        match self {
            Local(explorer, actor) => Ok(explorer.history_file(actor, filter, FileFormat::Csv).await?.text),
            Remote(server) => server.get_text(&with_query("replays.csv", &filter)).await,
        }
    }

    /// A server does this by itself, and goes on with it after it has answered.
    pub async fn look_for_returns(&self) -> Result<()> {
        match self {
            Local(explorer, _) => explorer.look_for_returns().await,
            Remote(_) => Ok(()),
        }
    }

    /// Whether a replay's runner is in this process, and so ends with it.
    pub fn has_runner(&self) -> bool {
        matches!(self, Local(explorer, _) if explorer.running_replays() > 0)
    }

    pub async fn shut_down(&self) {
        if let Local(explorer, _) = self {
            explorer.shut_down().await;
        }
    }
}

fn with_query(route: &str, query: &impl Serialize) -> String {
    format!("{route}?{}", serde_urlencoded::to_string(query).expect("requests are flat"))
}
