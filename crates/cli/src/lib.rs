//! The command line. It calls the same operations as the page, and prints users' text only through `terminal`.

mod arguments;
mod backend;
mod commands;
mod input;
mod interrupt;
mod logging;
mod terminal;

use std::{io, process::ExitCode};

use arguments::{Cli, Command};
use clap::Parser;
use dlqx_cell::sql::stop_statements;
use dlqx_model::{Error, ErrorKind, page::Page};

pub fn run(page: Page) -> ExitCode {
    dlqx_server::serve_transform_if_asked();
    run_command(page)
}

#[tokio::main]
async fn run_command(page: Page) -> ExitCode {
    let command = Cli::parse().command;
    logging::start(&command);
    if !matches!(command, Command::Demo(_) | Command::Open(_) | Command::Serve(_)) {
        tokio::spawn(interrupt::exit_when_pressed());
    }
    let result = match command {
        Command::Demo(serving) => commands::serve::demo(serving, page).await,
        Command::Open(open) => commands::serve::open(open, page).await,
        Command::Queues(queues) => commands::queues::list(queues).await,
        Command::Init(init) => commands::queues::print_configuration(init).await,
        Command::Serve(serve) => commands::serve::serve(serve, page).await,
        Command::Summary(look) => commands::summary::run(look).await,
        Command::Tasks(look) => commands::tasks::run(look).await,
        Command::Count(count) => commands::count::run(count).await,
        Command::Advise(look) => commands::advise::run(look).await,
        Command::Replay(replay) => commands::replay::run(*replay).await,
        Command::Dismiss(dismiss) => commands::replay::dismiss(dismiss).await,
        Command::Triage(triage) => commands::triage::run(triage).await,
        Command::History(history) => commands::history::run(history).await,
        Command::Collect(collect) => commands::collect::run(collect).await,
        Command::Ddl(ddl) => commands::ddl::run(ddl),
        Command::Doctor(doctor) => commands::doctor::run(doctor).await,
        Command::Completions { shell } => commands::manuals::completions(shell),
        Command::Man { folder } => commands::manuals::man(&folder),
    };
    stop_statements().await;
    // A reader such as `head` that has seen enough is no failure.
    let is_closed_pipe = |error: &anyhow::Error| {
        error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
    };
    match result {
        Err(error) if !is_closed_pipe(&error) => {
            for line in format!("error: {}", Error::with_causes(error.as_ref())).lines() {
                eprintln!("{}", terminal::printable(line));
            }
            if error.downcast_ref::<Error>().is_some_and(|error| error.kind == ErrorKind::Unauthenticated) {
                eprintln!("Put a token for the server in DLQX_TOKEN.");
            }
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
