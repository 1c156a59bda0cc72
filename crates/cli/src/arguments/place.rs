//! Where the tasks are.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::Args;
use dlqx_model::Environment;
use dlqx_server::{Actor, Client, Config, Explorer};
use url::Url;

use super::{Errors, WHERE_HELP};
use crate::{backend::Backend, terminal::note};

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Place {
    #[arg(value_name = "PATH_OR_URL", help = WHERE_HELP)]
    source: Option<String>,
    /// The configuration file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A team server; its token is read from DLQX_TOKEN
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    #[arg(from_global)]
    no_cache: bool,
}

#[derive(Args)]
pub struct CellChoice {
    /// The environment [default: the only one]
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// A cell, or a broker's queue; repeat it, or separate names with commas [default: all]
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    cell: Vec<String>,
}

/// What a command adds to the configuration.
#[derive(Default)]
pub struct Additions<'a> {
    pub destination: Option<Url>,
    pub is_snapshot: bool,
    pub errors: Option<&'a Errors>,
}

pub struct Chosen {
    pub environment: Environment,
    pub cells: Vec<String>,
    /// By `--cell` or by the URL, and not by default.
    pub are_named: bool,
}

impl Place {
    pub async fn open(&self, additions: Additions<'_>) -> Result<Backend> {
        let backend = self.connect(additions)?;
        // A configuration has other cells to go on with, and the warnings say what is missing.
        if let Err(error) = backend.discover().await
            && self.source.is_some()
        {
            return Err(error.into());
        }
        Ok(backend)
    }

    /// The history does not need a broker to answer.
    pub async fn open_for_history(&self) -> Result<Backend> {
        let backend = self.connect(Additions::default())?;
        _ = backend.discover().await;
        Ok(backend)
    }

    pub async fn choose(&self, CellChoice { env, cell }: &CellChoice, backend: &Backend) -> Result<Chosen> {
        let mut known = backend.setup().await?.environments;
        let environment = match env {
            // One that is not known is for the operation to refuse, which tells a missing role from a wrong name.
            Some(name) if !cell.is_empty() || known.iter().any(|known| known.name == *name) => {
                let found = known.into_iter().find(|known| known.name == *name);
                found.unwrap_or(Environment { name: name.clone(), ..Environment::default() })
            }
            None if known.len() == 1 => known.remove(0),
            _ => {
                let choices: Vec<_> = known.iter().map(|known| format!("--env {}", known.name)).collect();
                bail!("Choose an environment. Add {}.", choices.join(", or "))
            }
        };
        for unseen in &environment.unseen {
            note(format!("warning: {unseen}"));
        }
        Ok(Chosen {
            cells: if cell.is_empty() { environment.cells.clone() } else { cell.clone() },
            are_named: !cell.is_empty() || (self.source.is_some() && !environment.discovers),
            environment,
        })
    }

    fn connect(&self, Additions { destination, is_snapshot, errors }: Additions) -> Result<Backend> {
        let mut config = match (&self.server, &self.config) {
            (Some(url), _) => {
                ensure!(
                    !errors.is_some_and(Errors::is_given),
                    "A server's `errors` are in its configuration. Leave --errors out."
                );
                // Not a flag, which other users could read in the process list.
                return Ok(Backend::Remote(Client::new(url, std::env::var("DLQX_TOKEN").ok())?));
            }
            (None, Some(path)) => Config::load(path)?.without_server(),
            (None, None) => Config::for_source(self.source.as_deref().unwrap_or_default(), None, destination)?,
        };
        if self.no_cache {
            config.turn_disk_cache_off();
        }
        if is_snapshot {
            config.make_snapshot();
        }
        if let Some(errors) = errors {
            errors.add_to(&mut config)?;
        }
        Ok(Backend::Local(Box::new(Explorer::new(config)?), Actor::os_user()))
    }
}

impl Chosen {
    pub fn check_has_cells(&self) -> Result<()> {
        ensure!(!self.cells.is_empty(), "No dead-letter queue was found. To read a queue anyway, name it in the URL.");
        Ok(())
    }
}
