//! The three ways to start the dashboard.

use std::sync::Arc;

use anyhow::Result;
use dlqx_model::page::Page;
use dlqx_server::{Config, Explorer, Listener};

use crate::{
    arguments::{DEFAULT_ADDRESS, Dashboard, Open, Serve},
    terminal,
};

pub async fn demo(dashboard: Dashboard, page: Page) -> Result<()> {
    let folder = tempfile::Builder::new().prefix("dlqx-demo-").tempdir()?;
    terminal::note("Generating five days of dead tasks…");
    let config = dlqx_demo::start(folder.path()).await?;
    terminal::note(format!("Until you stop the demo, other commands can use --config {}", config.display()));
    run(Config::load(&config)?, dashboard, false, page).await
}

pub async fn open(open: Open, page: Page) -> Result<()> {
    let mut config = Config::for_source(&open.source, None, open.destination)?;
    if open.snapshot {
        config.make_snapshot();
    }
    open.errors.add_to(&mut config)?;
    run(config, open.dashboard, open.read_only, page).await
}

pub async fn serve(serve: Serve, page: Page) -> Result<()> {
    let dashboard = Dashboard { listen: Some(serve.listen), no_browser: true, no_cache: serve.no_cache };
    run(Config::load(&serve.config)?, dashboard, serve.read_only, page).await
}

async fn run(mut config: Config, dashboard: Dashboard, read_only: bool, page: Page) -> Result<()> {
    if read_only {
        config.make_read_only();
    }
    if dashboard.no_cache {
        config.turn_disk_cache_off();
    }
    let explorer = Arc::new(Explorer::open(config).await?);
    let listener = match Listener::bind(dashboard.listen.as_deref().unwrap_or(DEFAULT_ADDRESS), explorer.clone()).await
    {
        Err(_) if dashboard.listen.is_none() => Listener::bind("127.0.0.1:0", explorer).await?,
        bound => bound?,
    };
    let stop = stop_signal()?;
    terminal::line(format!("DLQ Explorer is at {}", listener.url()))?;
    if !dashboard.no_browser && open::that_detached(listener.url()).is_err() {
        terminal::note("No browser could be started. Open the address yourself.");
    }
    Ok(listener.serve(page, stop).await?)
}

/// Listens from now on, not from when it is first awaited.
#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> std::io::Result<impl Future> {
    Ok(tokio::signal::ctrl_c())
}
