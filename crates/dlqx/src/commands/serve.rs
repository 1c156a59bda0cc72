//! The three ways to start the dashboard.

use std::sync::Arc;

use anyhow::Result;
use dlqx_server::{Config, Explorer, Listener};

use crate::{
    arguments::{DEFAULT_ADDRESS, Dashboard, Open, Serve},
    terminal,
};

pub async fn demo(dashboard: Dashboard) -> Result<()> {
    let folder = tempfile::Builder::new().prefix("dlqx-demo-").tempdir()?;
    terminal::note("Generating five days of dead tasks…");
    let config = dlqx_demo::start(folder.path()).await?;
    terminal::note(format!("Until you stop the demo, other commands can use --config {}", config.display()));
    run(Config::load(&config)?, dashboard).await
}

pub async fn open(open: Open) -> Result<()> {
    run(Config::for_source(&open.source, open.destination)?, open.dashboard).await
}

pub async fn serve(serve: Serve) -> Result<()> {
    run(Config::load(&serve.config)?, Dashboard { listen: Some(serve.listen), no_browser: true }).await
}

async fn run(config: Config, dashboard: Dashboard) -> Result<()> {
    let explorer = Arc::new(Explorer::new(config)?);
    let listener = match Listener::bind(dashboard.listen.as_deref().unwrap_or(DEFAULT_ADDRESS)).await {
        Err(_) if dashboard.listen.is_none() => Listener::bind("127.0.0.1:0").await?,
        bound => bound?,
    };
    terminal::line(format!("DLQ Explorer is at {}", listener.url()))?;
    if !dashboard.no_browser && open::that_detached(listener.url()).is_err() {
        terminal::note("No browser could be started. Open the address yourself.");
    }
    tokio::select! {
        served = listener.serve(explorer) => Ok(served?),
        stopped = stop_signal() => Ok(stopped?),
    }
}

async fn stop_signal() -> std::io::Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut terminate = signal(SignalKind::terminate())?;
        tokio::select! {
            _ = terminate.recv() => Ok(()),
            interrupted = tokio::signal::ctrl_c() => interrupted,
        }
    }
    #[cfg(not(unix))]
    tokio::signal::ctrl_c().await
}
