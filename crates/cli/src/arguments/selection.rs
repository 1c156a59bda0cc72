//! Where the tasks are, and which of them are meant.

use std::path::PathBuf;

use anyhow::{Result, bail};
use chrono::{TimeDelta, Utc};
use clap::Args;
use dlqx_model::{Filter, Narrowing, Query, Scope, Status, Time, TimeRange, time::parse_duration};
use dlqx_server::{Actor, Client, Config, Explorer};
use url::Url;

use super::{parse_name, parse_time};
use crate::backend::Backend;

#[derive(Args)]
pub struct Look {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    /// Nothing writes new deaths to this source, so a canary cannot be judged by it
    #[arg(long, conflicts_with = "server")]
    snapshot: bool,
    #[command(flatten)]
    pub place: Place,
    #[command(flatten)]
    pub selection: Selection,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Place {
    /// A folder, a file, s3://bucket/prefix, amqp://host?stream=NAME or ?queue=NAME, kafka://host/topic, or an SQS queue's URL
    #[arg(value_name = "PATH_OR_URL")]
    source: Option<String>,
    /// The configuration file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// A team server; its token is read from DLQX_TOKEN
    #[arg(long, value_name = "URL")]
    server: Option<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Which tasks")]
pub struct Selection {
    /// The environment in the configuration
    #[arg(long, value_name = "NAME", conflicts_with = "source")]
    env: Option<String>,
    /// A cell in the configuration; repeat it, or separate names with commas
    #[arg(long, value_name = "NAME", value_delimiter = ',', conflicts_with = "source")]
    cell: Vec<String>,
    /// The start of the range, such as 2026-12-01T10:00:00Z
    #[arg(long, value_name = "TIME", value_parser = parse_time, requires = "to")]
    from: Option<Time>,
    /// The end of the range, which is excluded
    #[arg(long, value_name = "TIME", value_parser = parse_time, requires = "from")]
    to: Option<Time>,
    /// A range that ends now, such as 6h
    #[arg(long, value_name = "LENGTH", value_parser = parse_duration, conflicts_with_all = ["from", "to"])]
    since: Option<TimeDelta>,
    /// Only events that start with this
    #[arg(long, value_name = "PREFIX")]
    event_prefix: Option<String>,
    /// Only this workspace
    #[arg(long, value_name = "ID")]
    workspace: Option<String>,
    /// Only tasks with this text in their error, stack or payload, in any case
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,
    /// Only this pattern
    #[arg(long, value_name = "ID")]
    pub pattern: Option<String>,
    /// Only these of open, replayed, died-again and dismissed; separate them with commas
    #[arg(long, value_delimiter = ',', value_parser = parse_name::<Status>)]
    status: Vec<Status>,
}

impl Place {
    /// The environment and its cells, as named or as a path or URL implies.
    pub async fn cells(
        &self,
        env: &Option<String>,
        cells: &[String],
        backend: &Backend,
    ) -> Result<(String, Vec<String>)> {
        let mut known = backend.setup().await?.environments;
        match env {
            Some(environment) if !cells.is_empty() => Ok((environment.clone(), cells.to_vec())),
            _ if self.source.is_some() => Ok(known.pop().map(|only| (only.name, only.cells)).unwrap_or_default()),
            _ => {
                let choices: Vec<_> =
                    known.iter().map(|env| format!("--env {} --cell {}", env.name, env.cells.join(","))).collect();
                bail!("An environment and at least one cell are required. Add {}.", choices.join(", or "))
            }
        }
    }

    pub fn open(&self) -> Result<Backend> {
        self.open_with(None, false)
    }

    fn open_with(&self, destination: Option<Url>, is_snapshot: bool) -> Result<Backend> {
        let mut config = match (&self.server, &self.config) {
            // Not a flag, which other users could read in the process list.
            (Some(url), _) => return Ok(Backend::Remote(Client::new(url, std::env::var("DLQX_TOKEN").ok())?)),
            (None, Some(path)) => Config::load(path)?.without_server(),
            (None, None) => Config::for_source(self.source.as_deref().unwrap_or_default(), None, destination)?,
        };
        if is_snapshot {
            config.make_snapshot();
        }
        Ok(Backend::Local(Box::new(Explorer::new(config)?), Actor::os_user()))
    }
}

impl Look {
    pub fn open(&self, destination: Option<Url>) -> Result<Backend> {
        self.place.open_with(destination, self.snapshot)
    }
    pub async fn query(&self, backend: &Backend) -> Result<Query> {
        self.query_or_since(None, backend).await
    }

    /// `usual` is how far back to go when no range is given.
    pub async fn query_or_since(&self, usual: Option<TimeDelta>, backend: &Backend) -> Result<Query> {
        let Selection { env, cell, from, to, since, event_prefix, workspace, text, pattern, status } = &self.selection;
        let range = match (since.or(usual.filter(|_| from.is_none())), from.zip(*to)) {
            (Some(length), _) => TimeRange::ending_at(Utc::now(), length)?,
            (None, Some((from, to))) => TimeRange::new(from, to)?,
            (None, None) => bail!("A time range is required. Add --since 6h, or --from and --to."),
        };
        let (environment, cells) = self.place.cells(env, cell, backend).await?;
        // An unset shell variable must not quietly turn one workspace's replay into everyone's.
        if [event_prefix, workspace, text, pattern].iter().any(|option| option.as_deref() == Some("")) {
            bail!("A filter's value is empty. Give it a value, or leave the flag out.");
        }
        let mut filter = Filter::from_options(event_prefix.clone(), workspace.clone(), text.clone(), pattern.clone());
        let unwanted = Status::ALL.into_iter().filter(|other| !status.is_empty() && !status.contains(other));
        filter.0.extend(unwanted.map(Narrowing::hiding));
        Ok(Query {
            scan_id: Some(crate::terminal::scan_id()),
            ..Query::new(Scope::new(environment, cells, range)?, filter)
        })
    }
}
