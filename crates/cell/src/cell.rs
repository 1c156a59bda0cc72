//! One place where tasks die, and the only table of them.

use std::{collections::HashMap, sync::Arc};

use dlqx_model::{Error, Result, Scope, TimeRange};

use crate::{EventRules, Routes, source::Source};

pub struct Cell {
    pub environment: Arc<str>,
    pub name: Arc<str>,
    pub source: Source,
    pub routes: Routes,
    pub rules: Arc<EventRules>,
    pub policy: CellPolicy,
}

/// Stands for a cell in a cache's key.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct CellId {
    environment: Arc<str>,
    name: Arc<str>,
}

/// What the configuration allows in a cell.
#[derive(Default)]
pub struct CellPolicy {
    pub allow_edit: bool,
    /// The address of the team server that must run its replays, so that its history is the only one.
    pub replay_through: Option<String>,
    /// The source was opened without a configuration, so no record can know the cell's name.
    pub has_made_up_name: bool,
}

impl Cell {
    /// A cell with no rules and no destination but its source's own, if that can revive a task.
    pub fn new(environment: &str, name: &str, source: Source) -> Self {
        Self {
            environment: environment.into(),
            name: name.into(),
            routes: Routes::back_to(&source),
            source,
            rules: Arc::default(),
            policy: CellPolicy::default(),
        }
    }

    pub fn id(&self) -> CellId {
        CellId { environment: self.environment.clone(), name: self.name.clone() }
    }

    /// Everything that ever died in it.
    pub fn whole_scope(&self) -> Result<Scope> {
        Scope::new(self.environment.to_string(), vec![self.name.to_string()], TimeRange::EVER)
    }
}

/// In the order of the configuration, with each environment's cells together.
pub struct Cells {
    all: Vec<Arc<Cell>>,
    /// Indices into `all`, by environment and then by name.
    indices: HashMap<Arc<str>, HashMap<Arc<str>, usize>>,
}

impl Cells {
    pub fn new(cells: impl IntoIterator<Item = Cell>) -> Self {
        let mut all: Vec<_> = cells.into_iter().map(Arc::new).collect();
        let environments: Vec<_> = all.iter().map(|cell| cell.environment.clone()).collect();
        all.sort_by_cached_key(|cell| environments.iter().position(|name| *name == cell.environment));
        let mut indices: HashMap<_, HashMap<_, _>> = HashMap::new();
        for (index, cell) in all.iter().enumerate() {
            indices.entry(cell.environment.clone()).or_default().insert(cell.name.clone(), index);
        }
        Self { all, indices }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arc<Cell>> {
        self.all.iter()
    }

    /// A plan or a link may name a cell that has since left the configuration.
    pub fn find(&self, environment: &str, name: &str) -> Option<&Arc<Cell>> {
        Some(&self.all[*self.indices.get(environment)?.get(name)?])
    }

    pub fn get(&self, environment: &str, name: &str) -> Result<&Arc<Cell>> {
        let cell = self.find(environment, name);
        cell.ok_or_else(|| Error::invalid(format!("There is no cell {name:?} in {environment:?}.")))
    }

    pub fn in_scope(&self, scope: &Scope) -> Result<Vec<&Arc<Cell>>> {
        scope.cells().iter().map(|name| self.get(scope.environment(), name)).collect()
    }
}
