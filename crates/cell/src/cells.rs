//! The only table of cells. Discovery changes it while it is in use.

use std::{
    collections::HashMap,
    sync::{Arc, RwLock, RwLockReadGuard, RwLockWriteGuard},
};

use dlqx_model::{Error, Result, Scope};

use crate::Cell;

#[derive(Default)]
pub struct Cells {
    /// None is ever dropped, so a scan or a replay can hold on to a cell that is replaced or withdrawn.
    kept: boxcar::Vec<Arc<Cell>>,
    /// In the order in which they were first added.
    environments: RwLock<Vec<Environment>>,
}

struct Environment {
    name: Arc<str>,
    /// In the order in which they were first added.
    entries: Vec<Entry>,
    positions: HashMap<Arc<str>, usize>,
}

struct Entry {
    /// Into `kept`.
    index: usize,
    is_listed: bool,
}

impl Cells {
    pub fn new(cells: impl IntoIterator<Item = Cell>) -> Self {
        let table = Self::default();
        for cell in cells {
            table.put(cell);
        }
        table
    }

    /// Lists the cell, in place of any that has its name.
    pub fn put(&self, cell: Cell) {
        let mut environments = self.write();
        let known = environments.iter().position(|known| known.name == cell.environment);
        let position = known.unwrap_or_else(|| {
            let name = cell.environment.clone();
            environments.push(Environment { name, entries: Vec::new(), positions: HashMap::new() });
            environments.len() - 1
        });
        let Environment { entries, positions, .. } = &mut environments[position];
        let position = *positions.entry(cell.name.clone()).or_insert(entries.len());
        let entry = Entry { index: self.kept.push(Arc::new(cell)), is_listed: true };
        match entries.get_mut(position) {
            Some(replaced) => *replaced = entry,
            None => entries.push(entry),
        }
    }

    /// A cell that is not listed can still be found by its name.
    pub fn set_listed(&self, environment: &str, name: &str, is_listed: bool) {
        for known in self.write().iter_mut().filter(|known| *known.name == *environment) {
            if let Some(position) = known.positions.get(name) {
                known.entries[*position].is_listed = is_listed;
            }
        }
    }

    /// Those that are listed now, with each environment's together.
    pub fn iter(&self) -> impl Iterator<Item = &Arc<Cell>> {
        let environments = self.read();
        let listed = environments.iter().flat_map(|known| &known.entries).filter(|entry| entry.is_listed);
        Vec::from_iter(listed.map(|entry| &self.kept[entry.index])).into_iter()
    }

    /// A plan or a link may name a cell that has since left the configuration.
    pub fn find(&self, environment: &str, name: &str) -> Option<&Arc<Cell>> {
        self.look_up(environment, name).map(|(cell, _)| cell)
    }

    pub fn find_listed(&self, environment: &str, name: &str) -> Option<&Arc<Cell>> {
        self.look_up(environment, name).and_then(|(cell, is_listed)| is_listed.then_some(cell))
    }

    pub fn get(&self, environment: &str, name: &str) -> Result<&Arc<Cell>> {
        let cell = self.find(environment, name);
        cell.ok_or_else(|| Error::invalid(format!("There is no cell {name:?} in {environment:?}.")))
    }

    pub fn in_scope(&self, scope: &Scope) -> Result<Vec<&Arc<Cell>>> {
        scope.cells().iter().map(|name| self.get(scope.environment(), name)).collect()
    }

    fn look_up(&self, environment: &str, name: &str) -> Option<(&Arc<Cell>, bool)> {
        let environments = self.read();
        let known = environments.iter().find(|known| *known.name == *environment)?;
        let entry = &known.entries[*known.positions.get(name)?];
        Some((&self.kept[entry.index], entry.is_listed))
    }

    fn read(&self) -> RwLockReadGuard<'_, Vec<Environment>> {
        self.environments.read().expect("nothing panics under this lock")
    }

    fn write(&self) -> RwLockWriteGuard<'_, Vec<Environment>> {
        self.environments.write().expect("nothing panics under this lock")
    }
}
