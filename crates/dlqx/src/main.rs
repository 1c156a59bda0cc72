//! The command line. It calls the same operations as the page, and prints users' text only through `terminal`.

mod arguments;
mod commands;
mod terminal;

use std::{io, process::ExitCode};

use arguments::{Cli, Command};
use clap::Parser;
use tracing_subscriber::EnvFilter;

#[tokio::main]
async fn main() -> ExitCode {
    // The AWS libraries warn about every credential source that they try; our own message says what matters.
    let levels = EnvFilter::try_from_env("DLQX_LOG").unwrap_or_else(|_| EnvFilter::new("dlqx=warn"));
    tracing_subscriber::fmt().with_env_filter(levels).with_writer(io::stderr).with_target(false).init();

    let result = match Cli::parse().command {
        Command::Demo(serving) => commands::serve::demo(serving).await,
        Command::Open(open) => commands::serve::open(open).await,
        Command::Serve(serve) => commands::serve::serve(serve).await,
        Command::Summary(look) => commands::summary::run(look).await,
        Command::Tasks(look) => commands::tasks::run(look).await,
        Command::Replay(replay) => commands::replay::run(replay).await,
        Command::History(history) => commands::history::run(history).await,
    };
    // A reader such as `head` that has seen enough is no failure.
    let is_closed_pipe = |error: &anyhow::Error| {
        error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    };
    match result {
        Err(error) if !is_closed_pipe(&error) => {
            format!("error: {error:#}").lines().for_each(|line| eprintln!("{}", terminal::printable(line)));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
