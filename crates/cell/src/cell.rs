//! One place where tasks die.

use std::{path::PathBuf, sync::Arc};

use dlqx_model::{Result, Scope, TimeRange};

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
    /// The journal that its queue has when that is opened by its own URL. This one does not know what was replayed there.
    pub other_journal: Option<PathBuf>,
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
