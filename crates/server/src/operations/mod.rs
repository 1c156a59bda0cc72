//! The operations, free of any transport. Each takes the actor and checks their role itself.

mod alerts;
mod background;
mod collecting;
mod corrections;
mod csv;
mod discovering;
mod doctor;
mod export;
mod fields;
mod history;
mod investigate;
mod outcomes;
mod overview;
mod redaction;
mod replays;
mod retention;
mod runners;
mod scans;
mod takeover;
mod triage;
mod triage_states;
mod watching;

use std::sync::Arc;

use chrono::{TimeDelta, Utc};
use dlqx_cell::{Cells, EventRules};
use dlqx_journal::{Journal, LazyJournal, Location};
use dlqx_model::{AuditEvent, Clock, Error, Labels, Result, Role, Setup};
use dlqx_query::{Engine, EngineOptions};
use dlqx_records::Masks;
use dlqx_replay::{JournalStatuses, Replayer};
use serde_json::json;
use tokio::sync::OnceCell;

use crate::{
    Actor,
    access::Policy,
    auth::Signer,
    config::{AuthConfig, Config, LinkConfig, ServerConfig},
};
use background::Background;
use discovering::Discoverer;
pub use export::{Export, StreamedFile, tasks_file};
pub use fields::values_csv;
pub use history::{File, FileFormat};
use outcomes::Outcomes;
pub use scans::Scanned;
use scans::Scans;
use watching::Watcher;

/// For a server that others share. On their own machine, users may scan what they like.
const SHARED_MAX_RANGE: TimeDelta = TimeDelta::days(92);
const LARGEST_HISTORY_PAGE: u32 = 1000;

pub struct Explorer {
    pub(crate) server: ServerConfig,
    pub(crate) auth: AuthConfig,
    pub(crate) policy: Policy,
    engine: Arc<Engine>,
    journal: Arc<LazyJournal>,
    retention: Option<TimeDelta>,
    signer: OnceCell<Signer>,
    /// Signs until the journal's secret can be read.
    stand_in_signer: Signer,
    links: Vec<LinkConfig>,
    labels: Labels,
    discoverers: Vec<Discoverer>,
    scans: Scans,
    outcomes: Outcomes,
    watcher: Watcher,
    background: Background,
}

impl Explorer {
    /// Checks the configuration, but reads and creates nothing yet.
    pub fn new(mut config: Config) -> Result<Self> {
        let cache_bytes = config.cache_bytes();
        let disk_cache = config.disk_cache();
        let masks = Masks::new(&config.masking)?;
        let event_rules = Arc::new(EventRules::new(std::mem::take(&mut config.events)));
        let mut cells = Vec::new();
        for cell in &config.cells {
            let opened = cell.open(event_rules.clone());
            cells.push(opened.map_err(|error| error.within(format!("{} in {}", cell.name, cell.environment)))?);
        }
        let cells = Arc::new(Cells::new(cells));
        let watcher = Watcher::new(&config);
        let discovering = config.discover.iter().map(|broker| broker.environment.clone()).collect();
        let mut discoverers = Vec::new();
        for broker in config.discover {
            discoverers.push(Discoverer::new(broker.open()?, event_rules.clone()));
        }
        let journal = Arc::new(LazyJournal::new(config.journal));
        let statuses = Arc::new(JournalStatuses::new(journal.clone()));
        let options = EngineOptions { masks, rules: config.patterns, statuses, cache_bytes, disk_cache };
        let max_range = config.server.max_range.or(config.auth.is_on().then_some(SHARED_MAX_RANGE));
        Ok(Self {
            scans: Scans::new(config.server.max_scans.into(), max_range),
            server: config.server,
            auth: config.auth,
            policy: Policy { cells: cells.clone(), grants: config.roles, discovering },
            engine: Arc::new(Engine::new(cells, options)),
            journal,
            retention: config.retention,
            signer: OnceCell::new(),
            stand_in_signer: Signer::new(&rand::random::<[u8; 32]>())?,
            links: config.links,
            labels: config.labels,
            discoverers,
            outcomes: Outcomes::default(),
            watcher,
            background: Background::default(),
        })
    }

    pub fn setup(&self, actor: &Actor) -> Result<Setup> {
        let mut environments = self.policy.visible_to(actor)?;
        for environment in &mut environments {
            environment.unseen = self.unseen_in(actor, &environment.name);
        }
        Ok(Setup {
            actor: actor.name.clone(),
            environments,
            labels: self.labels.clone(),
            read_only: self.server.read_only,
            has_sign_in: self.auth.has_sign_in(),
            now: Utc::now(),
            max_range_seconds: self.scans.max_range.map(|limit| limit.num_seconds()),
            horizon_seconds: self.scans.within_limit(self.watcher.triage.horizon()).num_seconds(),
        })
    }

    pub async fn audit_events(&self, actor: &Actor, before: Option<i64>, limit: u32) -> Result<Vec<AuditEvent>> {
        self.policy.require_everywhere(actor, Role::Admin)?;
        let journal = self.journal.open().await?;
        let events = journal.audit_events(before, limit.min(LARGEST_HISTORY_PAGE)).await?;
        // An edit's diff shows the stored text, and no masking rule can be applied to it.
        let edits: Vec<_> =
            events.iter().filter(|event| event.action == "payload.edited").map(|event| event.replay).collect();
        if !edits.is_empty() && !self.engine.masks.is_empty() {
            journal.record(Some(&actor.name), "task.revealed", &json!({"edits_of": edits}).to_string()).await?;
        }
        Ok(events)
    }

    /// The statement that creates the cell's table. For whoever holds the configuration, so it takes no role.
    pub fn ddl(&self, environment: &str, cell: &str) -> Result<String> {
        let no_table = || Error::invalid(format!("{cell} has no table: its source is neither `athena` nor `trino`."));
        let table = self.engine.cells.get(environment, cell)?.source.abilities.count_in_sql.as_ref();
        Ok(table.ok_or_else(no_table)?.ddl.clone())
    }

    pub(crate) async fn signer(&self) -> Result<&Signer> {
        if let Some(signer) = self.signer.get() {
            return Ok(signer);
        }
        let load = self.signer.get_or_try_init(|| async { Signer::new(&self.journal.open().await?.secret().await?) });
        Ok(self.unless_database_is_away(load).await?.unwrap_or(&self.stand_in_signer))
    }

    /// For answers that are whole without it, or that say so in their gaps.
    async fn journal_if_reachable(&self) -> Option<&Journal> {
        self.journal.reachable().await.ok().flatten()
    }

    /// Leaves the work undone while a shared journal does not answer. That may pass, unlike a file that cannot be opened.
    async fn unless_database_is_away<T>(&self, work: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        if matches!(self.journal.location(), Location::Postgres(_))
            && let Err(error) = self.journal.reachable().await
        {
            tracing::warn!("Going on without the journal: {error}");
            return Ok(None);
        }
        work.await.map(Some)
    }

    async fn replayer(&self) -> Result<Replayer> {
        Ok(Replayer {
            engine: self.engine.clone(),
            journal: self.journal.open().await?.clone(),
            clock: Clock::system(),
        })
    }
}
