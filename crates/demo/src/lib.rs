//! A made-up company having a bad night: an archive with incidents in it, and the worker that they died in.
//!
//! It writes files and answers HTTP like any real system. The product has no idea that it is a demo.

mod archive;
mod billing;
mod faults;
mod schedule;
mod task;
mod worker;

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use chrono::Utc;
use rand::{SeedableRng, rngs::SmallRng};
use tokio::net::TcpListener;

const CELLS: [&str; 3] = ["cell-1", "cell-2", "cell-3"];

/// Fills `folder` and starts the worker, which runs as long as the runtime. Returns the path of the configuration.
pub async fn start(folder: &Path) -> Result<PathBuf> {
    let mut random = SmallRng::seed_from_u64(7);
    let tasks = schedule::past_days(Utc::now(), &mut random);
    let written = archive::append(folder, &tasks).and_then(|()| billing::write(folder, Utc::now(), &mut random));
    written.with_context(|| format!("Cannot write the demo into {}", folder.display()))?;

    let listener = TcpListener::bind("127.0.0.1:0").await.context("The demo's worker cannot listen")?;
    let address = listener.local_addr()?;
    let cells = CELLS.map(|cell| include_str!("cell.toml").replace("{cell}", cell));
    let sections = [include_str!("site.toml"), &cells.join("\n"), include_str!("billing.toml")];
    let config = folder.join("dlqx.toml");
    fs::write(&config, sections.join("\n").replace("{worker}", &address.to_string()))?;
    worker::spawn(listener, folder.to_owned(), tasks, random);
    Ok(config)
}
