//! The listening socket, from start to clean stop.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use axum::middleware;
use dlqx_model::{Error, Result, page::Page};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use super::{connections, guard::guard, router};
use crate::Explorer;

/// Under the 30 seconds that Kubernetes and others allow before they kill.
const TIME_TO_STOP: Duration = Duration::from_secs(20);

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    explorer: Arc<Explorer>,
}

impl Listener {
    pub async fn bind(address: &str, explorer: Arc<Explorer>) -> Result<Self> {
        let cannot = |cause: &dyn std::fmt::Display, fix: &str| {
            Error::invalid(format!("Cannot listen on {address}: {cause}. {fix}"))
        };
        let resolved =
            tokio::net::lookup_host(address).await.map_err(|error| cannot(&error, "Write it as 127.0.0.1:7350."))?;
        let resolved: Vec<_> = resolved.collect();
        if !explorer.auth.is_on() && !resolved.iter().all(|address| address.ip().is_loopback()) {
            return Err(cannot(
                &"without sign-in the server serves this machine only",
                "Use 127.0.0.1, or configure [auth].",
            ));
        }
        if !explorer.auth.is_on() && explorer.server.public_url.is_some() {
            tracing::warn!("There is a public_url but no [auth]: whoever reaches it can read and replay everything");
        }
        let in_use = |error| cannot(&error, "Choose another port with --listen.");
        let socket = TcpListener::bind(&resolved[..]).await.map_err(in_use)?;
        Ok(Self { address: socket.local_addr().map_err(in_use)?, socket, explorer })
    }

    pub fn url(&self) -> String {
        format!("http://{}{}/", self.address, self.explorer.server.base_path())
    }

    /// Resumes interrupted replays, keeps watch and answers requests. After `stop`, it lets requests and replay windows end.
    pub async fn serve(self, page: Page, stop: impl Future) -> Result<()> {
        let own_url = self.url();
        let Self { socket, explorer, .. } = self;
        let public_url = explorer.server.public_origin().map(|origin| origin + &explorer.server.base_path());
        explorer.keep_watch(&public_url.unwrap_or(own_url)).await?;
        explorer.resume_interrupted().await?;
        explorer.stand_by();
        let guarded = router(explorer.clone(), page)?
            .layer(middleware::from_fn_with_state(explorer.server.public_url.clone(), guard));
        let stopping = CancellationToken::new();
        let serving = tokio::spawn(connections::serve(socket, guarded, stopping.clone()));

        stop.await;
        tracing::info!("stopping");
        let close = async {
            stopping.cancel();
            serving.await
        };
        if tokio::time::timeout(TIME_TO_STOP, async { tokio::join!(explorer.shut_down(), close) }).await.is_err() {
            tracing::warn!("stopped with work under way; a replay's last window will be in doubt");
        }
        Ok(())
    }
}
