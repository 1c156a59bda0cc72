//! The operations, free of any transport. Each takes the actor and checks their role itself.

mod alerts;
mod collecting;
mod csv;
mod doctor;
mod export;
mod history;
mod investigate;
mod outcomes;
mod replays;
mod scans;
mod standings;
mod takeover;
mod triage;
mod veil;
mod watching;

use std::{collections::HashMap, sync::Arc};

use chrono::{TimeDelta, Utc};
use dlqx_journal::{Journal, Location};
use dlqx_model::{AuditEvent, Environment, Error, Result, Setup};
use dlqx_query::{Engine, Masks};
use dlqx_replay::{CellRoutes, Replayer, Routing, Statuses};
use tokio::sync::{Mutex, OnceCell};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use url::Url;

use crate::{
    Actor,
    access::{Policy, Role},
    auth::Signer,
    config::{AuthConfig, Config, LinkConfig, ServerConfig, Source, TriageConfig, WebhookConfig},
};
use collecting::QueueCell;
pub use export::{Export, tasks_file};
pub use history::{File, FileFormat};
use outcomes::Outcomes;
use scans::Scans;

/// For a server that others share. On their own machine, users may scan what they like.
const SHARED_MAX_RANGE: TimeDelta = TimeDelta::days(92);
const LARGEST_HISTORY_PAGE: u32 = 1000;

pub struct Explorer {
    pub(crate) server: ServerConfig,
    pub(crate) auth: AuthConfig,
    pub(crate) policy: Policy,
    engine: Arc<Engine>,
    masks: Arc<Masks>,
    routing: Arc<Routing>,
    statuses: Statuses,
    outcomes: Outcomes,
    triage: TriageConfig,
    /// Whether the cells are looked at unasked.
    keeps_watch: bool,
    /// Held during a look, so that two cannot both take a pattern for new.
    looking: Mutex<()>,
    webhooks: Vec<WebhookConfig>,
    links: Vec<LinkConfig>,
    /// By environment and cell.
    team_servers: HashMap<(String, String), Url>,
    queues: Vec<QueueCell>,
    journal_location: Location,
    journal: OnceCell<Journal>,
    signer: OnceCell<Signer>,
    scans: Scans,
    runners: TaskTracker,
    /// Alerts on their way, and passes over a queue.
    errands: TaskTracker,
    stop: CancellationToken,
}

impl Explorer {
    /// Checks the configuration, but reads and creates nothing yet.
    pub fn new(config: Config) -> Result<Self> {
        let (cache_bytes, masks) = (config.cache_bytes(), Arc::new(Masks::new(&config.masking)?));
        let (mut archives, mut routing, mut environments) =
            (Vec::new(), Routing::new(config.events), Vec::<Environment>::new());
        let (mut team_servers, mut queues) = (HashMap::new(), Vec::new());
        for cell in config.cells {
            let (environment, name) = (cell.environment, cell.name);
            let in_cell = |error: Error| Error::new(error.kind, format!("{name} in {environment}: {error}"));
            let Source { archive, is_broker, queue, move_every } = cell.source.open(&name).map_err(in_cell)?;
            let mut routes = CellRoutes::new(cell.destination, cell.routes, cell.error_channel, !config.is_ad_hoc)
                .map_err(in_cell)?;
            routes.is_collected = queue.is_some();
            routing.add(&environment, &name, routes);
            team_servers.extend(cell.replay_through.map(|url| ((environment.clone(), name.clone()), url)));
            archives.push((environment.clone(), name.clone(), archive));
            queues.extend(queue.map(|queue| (environment.clone(), name.clone(), queue, move_every)));

            let known = environments.iter().position(|known| known.name == environment).unwrap_or_else(|| {
                environments.push(Environment { name: environment, ..Environment::default() });
                environments.len() - 1
            });
            environments[known].editable_cells.extend(cell.allow_edit.then(|| name.clone()));
            environments[known].broker_cells.extend(is_broker.then(|| name.clone()));
            environments[known].cells.push(name);
        }
        let engine = Arc::new(Engine::new(archives, masks.clone(), config.patterns, cache_bytes));
        let queues = queues.into_iter().map(|(environment, cell, queue, move_every)| {
            let collector = dlqx_collect::Collector { environment, cell, queue, engine: engine.clone() };
            QueueCell::new(collector, move_every, !config.is_personal && !config.server.read_only)
        });
        let queues = queues.collect();
        let max_range = config.server.max_range.or(config.auth.is_on().then_some(SHARED_MAX_RANGE));
        Ok(Self {
            scans: Scans::new(config.server.max_scans.into(), max_range),
            server: config.server,
            auth: config.auth,
            policy: Policy { environments, grants: config.roles },
            engine,
            queues,
            masks,
            routing: Arc::new(routing),
            statuses: Statuses::default(),
            outcomes: Outcomes::default(),
            keeps_watch: config.triage.watch.unwrap_or(!config.is_ad_hoc),
            triage: config.triage,
            looking: Mutex::default(),
            webhooks: config.webhooks,
            links: config.links,
            team_servers,
            journal_location: config.journal,
            journal: OnceCell::new(),
            signer: OnceCell::new(),
            runners: TaskTracker::new(),
            errands: TaskTracker::new(),
            stop: CancellationToken::new(),
        })
    }

    pub fn setup(&self, actor: &Actor) -> Result<Setup> {
        Ok(Setup {
            actor: actor.name.clone(),
            environments: self.policy.visible_to(actor)?,
            read_only: self.server.read_only,
            has_sign_in: self.auth.has_sign_in(),
            now: Utc::now(),
            horizon_seconds: self.scans.within_limit(self.triage.horizon()).num_seconds(),
        })
    }

    pub async fn audit_events(&self, actor: &Actor, before: Option<i64>, limit: u32) -> Result<Vec<AuditEvent>> {
        self.policy.require_everywhere(actor, Role::Admin)?;
        self.journal().await?.audit_events(before, limit.min(LARGEST_HISTORY_PAGE)).await
    }

    /// The statement that creates the cell's table. For whoever holds the configuration, so it takes no role.
    pub fn ddl(&self, environment: &str, cell: &str) -> Result<String> {
        let no_table = || Error::invalid(format!("{cell} has no table: its source is neither `athena` nor `trino`."));
        self.engine.archive(environment, cell)?.ddl().ok_or_else(no_table)
    }

    pub fn running_replays(&self) -> usize {
        self.runners.len()
    }

    /// Lets each running replay settle its window and stop, so that it resumes with nothing in doubt.
    pub async fn shut_down(&self) {
        self.stop.cancel();
        for tasks in [&self.runners, &self.errands] {
            tasks.close();
            tasks.wait().await;
        }
    }

    pub(crate) async fn signer(&self) -> Result<&Signer> {
        self.signer.get_or_try_init(|| async { Signer::new(&self.journal().await?.secret().await?) }).await
    }

    async fn journal(&self) -> Result<&Journal> {
        self.journal.get_or_try_init(|| Journal::open(&self.journal_location)).await
    }

    async fn replayer(&self) -> Result<Replayer> {
        Ok(Replayer {
            engine: self.engine.clone(),
            journal: self.journal().await?.clone(),
            routing: self.routing.clone(),
        })
    }

    /// For operations that only look, and so must not create a journal.
    async fn existing_journal(&self) -> Result<Option<&Journal>> {
        if self.journal_location.may_exist() { self.journal().await.map(Some) } else { Ok(None) }
    }
}
