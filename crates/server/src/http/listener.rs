//! Listens on loopback, and keeps other websites in the user's browser from using the API.

use std::{net::SocketAddr, sync::Arc};

use axum::{
    extract::Request,
    http::{HeaderMap, header},
    middleware::{self, Next},
    response::{IntoResponse, Response},
    serve::ListenerExt,
};
use dlqx_model::{Error, ErrorKind, Result};
use tokio::net::TcpListener;
use url::{Host, Url};

use super::{reply::Failure, router};
use crate::{Actor, Explorer};

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
}

impl Listener {
    pub async fn bind(address: &str) -> Result<Self> {
        let cannot = |cause: &dyn std::fmt::Display, fix: &str| {
            Error::invalid(format!("Cannot listen on {address}: {cause}. {fix}"))
        };
        let resolved =
            tokio::net::lookup_host(address).await.map_err(|error| cannot(&error, "Write it as 127.0.0.1:7350."))?;
        let resolved: Vec<_> = resolved.collect();
        if !resolved.iter().all(|address| address.ip().is_loopback()) {
            return Err(cannot(&"the server has no sign-in, so it serves this machine only", "Use 127.0.0.1."));
        }
        let in_use = |error| cannot(&error, "Choose another port with --listen.");
        let socket = TcpListener::bind(&resolved[..]).await.map_err(in_use)?;
        Ok(Self { address: socket.local_addr().map_err(in_use)?, socket })
    }

    pub fn url(&self) -> String {
        format!("http://{}/", self.address)
    }

    /// Resumes interrupted replays, then answers requests until it is dropped.
    pub async fn serve(self, explorer: Arc<Explorer>) -> Result<()> {
        explorer.resume_interrupted(&Actor::os_user()).await?;
        let guarded = router(explorer).layer(middleware::from_fn(guard));
        let socket = self.socket.tap_io(|connection| _ = connection.set_nodelay(true));
        axum::serve(socket, guarded).await.map_err(|error| Error::unavailable(format!("The server stopped: {error}.")))
    }
}

async fn guard(request: Request, next: Next) -> Response {
    match check(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(cause) => Failure(Error::new(ErrorKind::Forbidden, cause)).into_response(),
    }
}

/// The Host check stops DNS rebinding. It allows any port, so that an SSH tunnel works.
fn check(headers: &HeaderMap) -> Result<(), &'static str> {
    let own_origin =
        format!("http://{}", headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default());
    let is_loopback = Url::parse(&own_origin).is_ok_and(|url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    });
    if !is_loopback {
        return Err("The Host header does not name this machine. Open the page at 127.0.0.1 or localhost.");
    }
    match headers.get(header::ORIGIN) {
        Some(origin) if *origin != *own_origin => Err("Requests from other websites are refused (the Origin differs)."),
        _ => Ok(()),
    }
}
