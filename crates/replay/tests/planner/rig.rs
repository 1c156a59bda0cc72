use std::sync::{Arc, Mutex};

use chrono::{SubsecRound, TimeDelta, Utc};
use dlqx_cell::{Cell, Cells};
use dlqx_journal::{LazyJournal, Lease, Location};
use dlqx_model::{
    Check, CheckName, Clock, ConfirmRequest, Filter, Plan, PreviewRequest, Query, Replay, ReplayId, Scope, Time,
    TimeRange, time::rfc3339,
};
use dlqx_query::{Engine, EngineOptions, Progress};
use dlqx_replay::{JournalStatuses, Replayer};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::dead_set::DeadSet;

pub struct Rig {
    pub replayer: Replayer,
    pub dead_set: Arc<DeadSet>,
    now: Arc<Mutex<Time>>,
    _folder: TempDir,
}

impl Rig {
    pub async fn new() -> Self {
        Self::with(|_| {}).await
    }

    pub async fn with(configure: impl FnOnce(&mut Cell)) -> Self {
        let dead_set = Arc::new(DeadSet::default());
        let mut cell = Cell::new("prod", "jobs", dead_set.source());
        configure(&mut cell);
        let folder = TempDir::new().unwrap();
        let journal = Arc::new(LazyJournal::new(Location::Sqlite(folder.path().join("journal.db"))));
        let options = EngineOptions {
            masks: Default::default(),
            rules: Default::default(),
            statuses: Arc::new(JournalStatuses::new(journal.clone())),
            cache_bytes: 1 << 20,
            disk_cache: None,
        };
        // It starts at the real time, by which the journal lets plans expire.
        let now = Arc::new(Mutex::new(Utc::now().trunc_subsecs(0)));
        let read_by_clock = now.clone();
        let replayer = Replayer {
            engine: Arc::new(Engine::new(Arc::new(Cells::new([cell])), options)),
            journal: journal.open().await.unwrap().clone(),
            clock: Clock::reading(move || *read_by_clock.lock().unwrap()),
        };
        Self { replayer, dead_set, now, _folder: folder }
    }

    pub fn let_pass(&self, seconds: i64) {
        *self.now.lock().unwrap() += TimeDelta::seconds(seconds);
    }

    pub fn ago(&self, seconds: i64) -> String {
        rfc3339(self.replayer.clock.now() - TimeDelta::seconds(seconds))
    }

    /// `fields` are added to the record, or replace its own.
    pub fn kill(&self, id: &str, seconds_ago: i64, fields: Value) {
        let mut task = json!({
            "id": id,
            "event": "mail.send",
            "dead_at": self.ago(seconds_ago),
            "error": {"type": "TimeoutError", "message": "timed out"},
            "payload": {"to": id},
        });
        task.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.dead_set.contents().dead.push(task);
    }

    pub fn query(&self) -> Query {
        let scope = Scope::new("prod".to_owned(), vec!["jobs".to_owned()], TimeRange::EVER).unwrap();
        Query { listed_since: Some(Utc::now()), ..Query::new(scope, Filter::default()) }
    }

    pub async fn plan(&self) -> Plan {
        self.preview(self.query().into()).await
    }

    pub async fn preview(&self, request: PreviewRequest) -> Plan {
        self.replayer.preview(request, &Progress::default()).await.unwrap()
    }

    pub async fn confirm(&self, plan: &Plan) -> (ReplayId, Option<Lease>) {
        let request = ConfirmRequest::new(plan, "The mail server is back".parse().unwrap());
        self.replayer.journal.confirm(plan, &request, "on-call").await.unwrap()
    }

    pub async fn run(&self, plan: &Plan) -> Replay {
        let (id, lease) = self.confirm(plan).await;
        if let Some(lease) = lease {
            self.replayer.run(lease, CancellationToken::new()).await.unwrap();
        }
        self.replayer.journal.replay(id).await.unwrap()
    }

    /// The ids of a new plan's tasks, in the order in which they would be sent.
    pub async fn sending_order(&self) -> Vec<String> {
        let (id, _lease) = self.confirm(&self.plan().await).await;
        let tasks = self.replayer.journal.replay_tasks(id, None, None, 1000).await.unwrap();
        tasks.into_iter().map(|task| task.task_id).collect()
    }
}

pub fn check(plan: &Plan, name: CheckName) -> &Check {
    plan.checks.iter().find(|check| check.name == name).unwrap()
}
