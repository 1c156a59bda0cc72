//! A made-up company having a bad night: an archive with incidents in it, and the worker that they died in.
//!
//! It writes files and answers HTTP like any real system. The product has no idea that it is a demo.

mod archive;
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
    archive::append(folder, &tasks).with_context(|| format!("Cannot write the demo into {}", folder.display()))?;

    let listener = TcpListener::bind("127.0.0.1:0").await.context("The demo's worker cannot listen")?;
    let address = listener.local_addr()?;
    let cells =
        CELLS.map(|cell| include_str!("cell.toml").replace("{cell}", cell).replace("{worker}", &address.to_string()));
    let config = folder.join("dlqx.toml");
    fs::write(&config, format!("{}\n{}", include_str!("site.toml"), cells.join("\n")))?;
    worker::spawn(listener, folder.to_owned(), tasks, random);
    Ok(config)
}
