//! The commands and their flags.

mod collect;
mod errors;
mod place;
mod replaying;
mod selection;
mod triage;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
pub use collect::Collect;
use dlqx_model::{TaskField, Time};
pub use errors::Errors;
pub use place::{Additions, CellChoice, Chosen, Place};
pub use replaying::{Confirmation, Dismiss, History, Replay};
pub use selection::Look;
use serde::de::DeserializeOwned;
pub use triage::Triage;
use url::Url;

const WHERE_HELP: &str = "A whole broker: amqp://host/vhost, sqs://REGION or kafka://host. \
    A job framework's store: redis://host/0 or postgres://host/database. One queue: \
    amqp://host?queue=NAME or ?stream=NAME, kafka://host/topic, or an SQS queue's URL. Or a folder, a file or s3://bucket/prefix";

#[derive(Parser)]
#[command(name = "dlqx", version, about)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Neither read nor write the cache on disk
    #[arg(long, global = true)]
    pub no_cache: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Open the dashboard on a generated incident, with a live worker to replay to
    Demo(Dashboard),
    /// Open the dashboard on a broker, a queue or an archive, without a configuration
    Open(Open),
    /// List a broker's dead-letter queues. No message is received
    Queues(Queues),
    /// Print a configuration for a broker's dead-letter queues
    Init(Init),
    /// Serve the dashboard and the API
    Serve(Serve),
    /// Show the histogram, the patterns and what stands out
    Summary(Summary),
    /// List every matching task, newest first
    Tasks(Tasks),
    /// Count the matching tasks by any field, with every value
    Count(Count),
    /// Show which recovery fits each pattern, and where to rewind a stream to
    Advise(Look),
    /// Plan a replay, ask, send, and wait for the end
    Replay(Box<Replay>),
    /// Mark tasks as needing no replay. Nothing is deleted
    Dismiss(Dismiss),
    /// List the patterns that are still open, or decide on one
    Triage(Triage),
    /// List replays and dismissals, newest first, or the tasks of one
    History(History),
    /// Bring a queue's messages into its archive, by default leaving the queue as it is
    Collect(Collect),
    /// Print the SQL that creates a cell's table for Athena or Trino
    Ddl(Ddl),
    /// Check every source, destination and permission
    Doctor(Doctor),
    /// Print a shell's completions
    Completions { shell: clap_complete::Shell },
    /// Write a man page for each command into a folder
    Man { folder: PathBuf },
}

#[derive(Args)]
pub struct Ddl {
    /// The configuration file
    #[arg(long, value_name = "FILE")]
    pub config: PathBuf,
    /// The environment in the configuration
    #[arg(long, value_name = "NAME")]
    pub env: String,
    /// A cell in the configuration; repeat it, or separate names with commas
    #[arg(long, value_name = "NAME", value_delimiter = ',', required = true)]
    pub cell: Vec<String>,
}

#[derive(Args)]
pub struct Doctor {
    #[arg(value_name = "PATH_OR_URL", help = WHERE_HELP, required_unless_present = "config")]
    pub source: Option<String>,
    /// The configuration file
    #[arg(long, value_name = "FILE", conflicts_with = "source")]
    pub config: Option<PathBuf>,
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub errors: Errors,
}

#[derive(Args)]
pub struct Queues {
    /// Print JSON Lines
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub place: Place,
    #[command(flatten)]
    pub cells: CellChoice,
}

#[derive(Args)]
pub struct Init {
    /// amqp://user:password@host/vhost, sqs://REGION, kafka://host:9092, redis://host/0 or postgres://host/database
    #[arg(value_name = "URL")]
    pub broker: String,
    /// The environment that its cells are in
    #[arg(long, value_name = "NAME", default_value = "local")]
    pub env: String,
    #[command(flatten)]
    pub errors: Errors,
}

#[derive(Args)]
pub struct Summary {
    /// Print an incident summary as Markdown
    #[arg(long, conflicts_with = "json")]
    pub markdown: bool,
    #[command(flatten)]
    pub look: Look,
}

#[derive(Args)]
pub struct Tasks {
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    pub csv: bool,
    #[command(flatten)]
    pub look: Look,
}

#[derive(Args)]
pub struct Count {
    /// Such as workspace_id, payload.currency or headers.x-tenant
    #[arg(long, value_name = "FIELD")]
    pub by: TaskField,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    pub csv: bool,
    #[command(flatten)]
    pub look: Look,
}

#[derive(Args)]
pub struct Dashboard {
    /// A loopback address [default: 127.0.0.1:7350, or any free port]
    #[arg(long, value_name = "ADDR")]
    pub listen: Option<String>,
    /// Only print the address
    #[arg(long)]
    pub no_browser: bool,
    #[arg(from_global)]
    pub no_cache: bool,
}

#[derive(Args)]
pub struct Open {
    #[arg(value_name = "PATH_OR_URL", help = WHERE_HELP)]
    pub source: String,
    /// Where to replay to: an SQS queue's URL, an amqp:// or kafka:// URL, or any other to POST to
    #[arg(long, value_name = "URL", value_parser = parse_url)]
    pub destination: Option<Url>,
    /// Nothing writes new deaths to this source, so a canary cannot be judged by it
    #[arg(long)]
    pub snapshot: bool,
    /// Refuse every replay
    #[arg(long)]
    pub read_only: bool,
    #[command(flatten)]
    pub dashboard: Dashboard,
    #[command(flatten)]
    pub errors: Errors,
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
    /// Accepted as for `open` and `demo`; a server opens no browser anyway
    #[arg(long)]
    pub no_browser: bool,
    /// The log's format
    #[arg(long, value_name = "FORMAT", default_value = "json")]
    pub log: LogFormat,
    #[arg(from_global)]
    pub no_cache: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LogFormat {
    Json,
    Text,
}

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7350";

fn parse_time(text: &str) -> Result<Time, &'static str> {
    let time = text.parse().ok().filter(|_| dlqx_model::time::has_whole_year(text));
    time.ok_or("write a date, a time and a zone, such as 2026-12-01T10:00:00Z")
}

fn parse_url(text: &str) -> Result<Url, &'static str> {
    text.parse().map_err(|_| "write a URL that starts with https://, http://, amqp:// or kafka://")
}

/// Reads one of the API's own names, with dashes or underscores.
fn parse_name<T: DeserializeOwned>(text: &str) -> Result<T, serde_json::Error> {
    serde_json::from_value(text.replace('-', "_").into()).or_else(|_| serde_json::from_value(text.into()))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use clap::CommandFactory;

    use super::*;

    const MANUAL: &str = include_str!("../../../../docs/interface.md");

    fn flags_of(command: &clap::Command) -> impl Iterator<Item = &str> {
        command.get_arguments().filter_map(clap::Arg::get_long)
    }

    fn flags_in(text: &str) -> BTreeSet<&str> {
        let words = text.split(|c: char| !c.is_ascii_lowercase() && c != '-');
        words.filter_map(|word| word.strip_prefix("--")).filter(|flag| flag.starts_with(char::is_alphabetic)).collect()
    }

    #[test]
    fn the_manual_has_every_command_and_flag_and_no_other() {
        let cli = Cli::command();
        let rows =
            Vec::from_iter(MANUAL.lines().filter_map(|line| line.strip_prefix("| `dlqx ")?.split_once([' ', '`'])));
        let commands = BTreeSet::from_iter(cli.get_subcommands().map(clap::Command::get_name));
        assert_eq!(BTreeSet::from_iter(rows.iter().map(|(name, _)| *name)), commands);
        assert_eq!(flags_in(MANUAL), cli.get_subcommands().chain([&cli]).flat_map(flags_of).collect());
        for (name, row) in rows {
            let own = flags_of(cli.find_subcommand(name).unwrap()).collect();
            assert_eq!(flags_in(row).difference(&own).next(), None, "{name}");
        }
    }
}
