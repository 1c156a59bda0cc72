//! A `[[cells]]` section, and the `Cell` that it opens as.

use std::{path::PathBuf, sync::Arc};

use dlqx_cell::{Cell, CellPolicy, EventRules, Routes};
use dlqx_connectors::{DestinationSpec, SourceSpec};
use dlqx_model::Result;
use serde::Deserialize;
use url::Url;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CellConfig {
    pub environment: String,
    pub name: String,
    pub source: SourceSpec,
    pub destination: Option<DestinationSpec>,
    #[serde(default)]
    pub routes: Vec<RouteConfig>,
    pub error_channel: Option<DestinationSpec>,
    #[serde(default)]
    pub allow_edit: bool,
    pub replay_through: Option<Url>,
    #[serde(skip)]
    pub has_made_up_name: bool,
    #[serde(skip)]
    pub other_journal: Option<PathBuf>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RouteConfig {
    event_prefix: String,
    destination: DestinationSpec,
}

impl CellConfig {
    /// Checks the keys of its source and its destinations, and makes no request.
    pub fn open(&self, rules: Arc<EventRules>) -> Result<Cell> {
        let source = self.source.open(&self.name)?;
        let mut by_prefix = Vec::new();
        for route in &self.routes {
            by_prefix.push((route.event_prefix.clone(), route.destination.open()?));
        }
        if let Some(destination) = &self.destination {
            by_prefix.push((String::new(), destination.open()?));
        }
        let error_channel = self.error_channel.as_ref().map(DestinationSpec::open).transpose()?;
        Ok(Cell {
            environment: self.environment.as_str().into(),
            name: self.name.as_str().into(),
            routes: Routes::new(&source, by_prefix, error_channel)?,
            source,
            rules,
            policy: CellPolicy {
                allow_edit: self.allow_edit,
                replay_through: self.replay_through.as_ref().map(Url::to_string),
                has_made_up_name: self.has_made_up_name,
                other_journal: self.other_journal.clone(),
            },
        })
    }
}
