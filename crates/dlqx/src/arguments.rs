//! The commands and their flags.

use std::{num::NonZeroU32, path::PathBuf};

use anyhow::{Result, bail};
use chrono::{TimeDelta, Utc};
use clap::{Args, Parser, Subcommand, ValueEnum};
use dlqx_model::{DEFAULT_RATE, Filter, Query, Reason, ReplayId, Scope, Time, TimeRange, time::parse_duration};
use dlqx_server::{Actor, Client, Config, Explorer};
use url::Url;

use crate::backend::Backend;

#[derive(Parser)]
#[command(name = "dlqx", version, about)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Open the dashboard on a generated incident, with a live worker to replay to
    Demo(Dashboard),
    /// Open the dashboard on one folder, file or S3 prefix, without a configuration
    Open(Open),
    /// Serve the dashboard and the API
    Serve(Serve),
    /// Show the histogram, the patterns and what stands out
    Summary(Look),
    /// List every matching task, newest first
    Tasks(Look),
    /// Plan a replay, ask, send, and wait for the end
    Replay(Replay),
    /// List replays, newest first
    History(History),
}

#[derive(Args)]
pub struct Dashboard {
    /// A loopback address [default: 127.0.0.1:7350, or any free port]
    #[arg(long, value_name = "ADDR")]
    pub listen: Option<String>,
    /// Only print the address
    #[arg(long)]
    pub no_browser: bool,
}

#[derive(Args)]
pub struct Open {
    /// A folder, a file or s3://bucket/prefix
    #[arg(value_name = "PATH_OR_URL")]
    pub source: String,
    /// Where to replay to: an SQS queue's URL, or any other URL to POST to
    #[arg(long, value_name = "URL", value_parser = parse_url)]
    pub destination: Option<Url>,
    /// Refuse every replay
    #[arg(long)]
    pub read_only: bool,
    #[command(flatten)]
    pub dashboard: Dashboard,
}

#[derive(Args)]
pub struct Serve {
    /// The configuration file
    #[arg(long, value_name = "FILE")]
    pub config: PathBuf,
    /// The address; one beyond loopback needs [auth] in the configuration
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_ADDRESS)]
    pub listen: String,
    /// Refuse every replay
    #[arg(long)]
    pub read_only: bool,
    /// The log's format
    #[arg(long, value_name = "FORMAT", default_value = "json")]
    pub log: LogFormat,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Json,
    Text,
}

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7350";

#[derive(Args)]
pub struct Look {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub place: Place,
    #[command(flatten)]
    pub selection: Selection,
}

#[derive(Args)]
pub struct Replay {
    /// Why these tasks should run again; kept in the history
    #[arg(long, required_unless_present_any = ["dry_run", "resume", "cancel"])]
    pub reason: Option<Reason>,
    /// Show the plan and send nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Do not ask before sending
    #[arg(long, short)]
    pub yes: bool,
    /// Tasks per second
    #[arg(long, value_name = "N", default_value_t = DEFAULT_RATE)]
    pub rate: NonZeroU32,
    /// Also send tasks that an earlier replay has sent
    #[arg(long)]
    pub include_replayed: bool,
    /// Carry on with an interrupted replay
    #[arg(long, value_name = "ID", conflicts_with_all = ["Selection", "reason", "dry_run", "rate", "include_replayed"])]
    pub resume: Option<ReplayId>,
    /// Cancel a running or interrupted replay
    #[arg(long, value_name = "ID", conflicts_with_all = ["Selection", "reason", "dry_run", "resume"])]
    pub cancel: Option<ReplayId>,
    /// Where to replay to when there is no configuration: an SQS queue's URL, or any other URL to POST to
    #[arg(long, value_name = "URL", value_parser = parse_url, conflicts_with_all = ["config", "server"])]
    pub destination: Option<Url>,
    #[command(flatten)]
    pub look: Look,
}

#[derive(Args)]
pub struct History {
    /// Print a line of JSON for each replay
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub place: Place,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
pub struct Place {
    /// A folder, a file or s3://bucket/prefix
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
    pattern: Option<String>,
}

fn parse_time(text: &str) -> Result<Time, &'static str> {
    text.parse().map_err(|_| "write a date, a time and a zone, such as 2026-12-01T10:00:00Z")
}

fn parse_url(text: &str) -> Result<Url, &'static str> {
    text.parse().map_err(|_| "write a URL that starts with http:// or https://")
}

impl Place {
    pub fn open(&self, destination: Option<Url>) -> Result<Backend> {
        let config = match (&self.server, &self.config) {
            // Not a flag, which other users could read in the process list.
            (Some(url), _) => return Ok(Backend::Remote(Client::new(url, std::env::var("DLQX_TOKEN").ok())?)),
            (None, Some(path)) => Config::load(path)?.without_server(),
            (None, None) => Config::for_source(self.source.as_deref().unwrap_or_default(), None, destination)?,
        };
        Ok(Backend::Local(Box::new(Explorer::new(config)?), Actor::os_user()))
    }
}

impl Look {
    pub async fn query(&self, backend: &Backend) -> Result<Query> {
        let Selection { env, cell, from, to, since, event_prefix, workspace, text, pattern } = &self.selection;
        let range = match (*since, from.zip(*to)) {
            (Some(length), _) => TimeRange::ending_at(Utc::now(), length)?,
            (None, Some((from, to))) => TimeRange::new(from, to)?,
            (None, None) => bail!("A time range is required. Add --since 6h, or --from and --to."),
        };
        let mut known = backend.setup().await?.environments;
        let (environment, cells) = match env {
            Some(environment) if !cell.is_empty() => (environment.clone(), cell.clone()),
            _ if self.place.source.is_some() => known.pop().map(|only| (only.name, only.cells)).unwrap_or_default(),
            _ => {
                let choices: Vec<_> =
                    known.iter().map(|env| format!("--env {} --cell {}", env.name, env.cells.join(","))).collect();
                bail!("An environment and at least one cell are required. Add {}.", choices.join(", or "))
            }
        };
        // An unset shell variable must not quietly turn one workspace's replay into everyone's.
        if [event_prefix, workspace, text, pattern].iter().any(|option| option.as_deref() == Some("")) {
            bail!("A filter's value is empty. Give it a value, or leave the flag out.");
        }
        let filter = Filter::from_options(event_prefix.clone(), workspace.clone(), text.clone(), pattern.clone());
        Ok(Query {
            scan_id: Some(crate::terminal::scan_id()),
            ..Query::new(Scope::new(environment, cells, range)?, filter)
        })
    }
}
