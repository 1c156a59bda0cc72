//! Keeps the table of cells in step with the brokers' queues.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex, MutexGuard},
};

use dlqx_cell::{Cell, Cells, EventRules};
use dlqx_connectors::Found;
use dlqx_model::{Error, Result, Role, TimeRange};
use futures::future::join_all;

use super::Explorer;
use crate::{
    Actor,
    config::{Config, DiscoverConfig, Discovery},
};

pub(super) struct Discoverer {
    pub discovery: Discovery,
    rules: Arc<EventRules>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// What each of its cells was last found as, by the cell's name.
    own: HashMap<String, Found>,
    unseen: Vec<String>,
}

impl Discoverer {
    pub fn new(discovery: Discovery, rules: Arc<EventRules>) -> Self {
        Self { discovery, rules, state: Mutex::default() }
    }

    pub fn environment(&self) -> &str {
        &self.discovery.config.environment
    }

    pub fn unseen(&self) -> Vec<String> {
        self.state().unseen.clone()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }

    /// Returns how many queues it found. After a failure the cells stay as they were.
    pub async fn run(&self, cells: &Cells) -> Result<usize> {
        let discovered = self.discovery.finder.discover().await.inspect_err(|error| {
            self.state().unseen = vec![format!("Queues may be missing, since none could be discovered. {error}")];
        })?;
        let mut unseen = discovered.unseen;
        let in_environment = cells.iter().filter(|cell| *cell.environment == *self.environment());
        let taken: HashSet<_> = in_environment.map(|cell| label_of(cell)).collect();
        for found in &discovered.found {
            if let Err(error) = self.add(found, &taken, cells) {
                unseen.push(format!("{} is left out. {error}", found.name));
            }
        }
        self.withdraw_gone(&discovered.existing, cells).await;
        self.state().unseen = unseen;
        Ok(discovered.found.len())
    }

    /// `taken` are the labels of the queues that have a cell already.
    fn add(&self, found: &Found, taken: &HashSet<String>, cells: &Cells) -> Result<()> {
        let name = DiscoverConfig::cell_name(found);
        let mut state = self.state();
        let known = state.own.get(&name).filter(|known| known.name == found.name);
        if known.is_some_and(|known| (&known.source, &known.way_back) == (&found.source, &found.way_back)) {
            cells.set_listed(self.environment(), &name, true);
        } else {
            let cell = self.discovery.config.cell(found)?.open(self.rules.clone())?;
            if known.is_none() && taken.contains(&label_of(&cell)) {
                return Ok(());
            }
            if known.is_none() && cells.find(self.environment(), &name).is_some() {
                return Err(Error::conflict("Another cell has its name. Give it a [[cells]] section under another."));
            }
            cells.put(cell);
        }
        state.own.insert(name, found.clone());
        Ok(())
    }

    /// A queue that only looks live now stays: its workers may be down. So does one whose archive holds anything.
    async fn withdraw_gone(&self, existing: &HashSet<String>, cells: &Cells) {
        let mut gone = self.state().own.clone();
        gone.retain(|_, found| !existing.contains(&found.name));
        for (name, found) in gone {
            let Some(cell) = cells.find_listed(self.environment(), &name) else { continue };
            if !found.needs_archive || cell.source.list(TimeRange::EVER).await.is_ok_and(|all| all.objects.is_empty()) {
                cells.set_listed(self.environment(), &name, false);
            }
        }
    }
}

pub(super) fn label_of(cell: &Cell) -> String {
    cell.source.abilities.collect.as_ref().map_or_else(|| cell.source.label.clone(), |collect| collect.queue.label())
}

impl Explorer {
    /// With the cells that can be discovered now. Fails for a broker's URL that leads nowhere, but a configuration
    /// goes on without that broker.
    pub async fn open(config: Config) -> Result<Self> {
        let is_ad_hoc = config.is_ad_hoc;
        let explorer = Self::new(config)?;
        match explorer.discover().await {
            Err(error) if is_ad_hoc => return Err(error),
            Err(error) => tracing::warn!("Some queues cannot be discovered: {error}"),
            Ok(()) => {}
        }
        Ok(explorer)
    }

    /// Finds the queues of each broker once. One that fails does not hold up the others, and is named in the setup.
    pub async fn discover(&self) -> Result<()> {
        let runs: Vec<_> = self.discoverers.iter().map(|discoverer| discoverer.run(&self.engine.cells)).collect();
        join_all(runs).await.into_iter().try_for_each(|outcome| outcome.map(drop))
    }

    /// Goes on from the first discovery, and watches what it finds.
    pub(super) fn keep_discovering(self: &Arc<Self>) {
        for (index, discoverer) in self.discoverers.iter().enumerate() {
            let pause = discoverer.discovery.config.pause().to_std().unwrap_or_default();
            let failure = format!("The queues of {} cannot be discovered", discoverer.discovery.finder.label());
            self.repeat_after(pause, pause, failure, move |explorer| async move {
                explorer.discoverers[index].run(&explorer.engine.cells).await?;
                explorer.watch_new_cells();
                Ok(())
            });
        }
    }

    pub(super) fn found_as(&self, cell: &Cell) -> Option<Found> {
        let mut own = self.discoverers.iter().filter(|discoverer| discoverer.environment() == &*cell.environment);
        own.find_map(|discoverer| discoverer.state().own.get(&*cell.name).cloned())
    }

    /// It names queues, so it is only for those who may see any.
    pub(super) fn unseen_in(&self, actor: &Actor, environment: &str) -> Vec<String> {
        let may_see = self.policy.has_throughout(actor, Role::Viewer, environment);
        let own = self.discoverers.iter().filter(|discoverer| may_see && discoverer.environment() == environment);
        own.flat_map(Discoverer::unseen).collect()
    }
}
