//! Joins tasks that carry no error with the errors that their workers left elsewhere.
//!
//! What is found is laid over the stored record as that is decoded, so the record, its id and its locator never change.

mod found;
mod keeping;
mod searching;
mod unexplained;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use dlqx_cell::{Cell, CellId};
use dlqx_model::MissingErrors;

use crate::Engine;
pub(crate) use found::FoundErrors;
use keeping::Kept;
use unexplained::Unexplained;

#[derive(Default)]
pub(crate) struct Join {
    cells: Mutex<HashMap<CellId, Arc<CellJoin>>>,
    /// Held during a search, so that questions which need the same one share it.
    searching: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct CellJoin {
    state: Mutex<State>,
    kept: tokio::sync::Mutex<Kept>,
}

#[derive(Default)]
struct State {
    found: Arc<FoundErrors>,
    /// By the name of their object.
    unexplained: HashMap<Arc<str>, Unexplained>,
    /// Of the last search.
    search_problems: Vec<String>,
    keeping_problem: Option<String>,
}

impl Join {
    fn of(&self, cell: &Cell) -> Arc<CellJoin> {
        self.cells.lock().expect("nothing panics under this lock").entry(cell.id()).or_default().clone()
    }

    /// What has been found for the cell's tasks so far.
    pub fn found(&self, cell: &Cell) -> Arc<FoundErrors> {
        self.of(cell).state().found.clone()
    }
}

impl CellJoin {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }
}

impl Engine {
    /// How the search stands in these cells, of whose tasks so many have no error.
    pub(crate) fn missing_errors(&self, cells: &[&Arc<Cell>], tasks: u64) -> MissingErrors {
        let mut missing = MissingErrors { tasks, ..MissingErrors::default() };
        for cell in cells {
            missing.looked_in.extend(cell.source.abilities.find_errors.iter().map(|source| source.label()));
            let join = self.join.of(cell);
            let state = join.state();
            let problems = state.search_problems.iter().chain(&state.keeping_problem);
            missing.problems.extend(problems.map(|problem| self.masks.text(problem).into_owned()));
        }
        for texts in [&mut missing.looked_in, &mut missing.problems] {
            texts.sort();
            texts.dedup();
        }
        missing
    }
}
