//! Serves each connection, and closes those that have gone silent: every one holds a file descriptor.

use std::{io, net::SocketAddr, pin::pin, time::Duration};

use axum::{
    Extension, Router,
    body::Body,
    extract::{ConnectInfo, Request},
    middleware::map_request,
    serve::Listener,
};
use futures::{StreamExt, stream};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use tower_layer::Layer;

/// Between requests, and within one. Those that waited for a descriptor meanwhile are then gone within a minute too.
const LONGEST_SILENCE: Duration = Duration::from_secs(25);

/// After `stop`, it lets the requests that are under way end.
pub(super) async fn serve(mut socket: TcpListener, router: Router, stop: CancellationToken) {
    let router = router.layer(map_request(async |request: Request| request.map(failing_when_silent)));
    let connections = TaskTracker::new();
    // This `accept` waits out a lack of descriptors.
    while let Some((stream, peer)) = stop.run_until_cancelled(Listener::accept(&mut socket)).await {
        connections.spawn(serve_one(stream, peer, router.clone(), stop.clone()));
    }
    drop(socket);
    connections.close();
    connections.wait().await;
}

async fn serve_one(stream: TcpStream, peer: SocketAddr, router: Router, stop: CancellationToken) {
    _ = stream.set_nodelay(true);
    let service = TowerToHyperService::new(Extension(ConnectInfo(peer)).layer(router));
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(LONGEST_SILENCE);
    let mut connection = pin!(http.serve_connection(TokioIo::new(stream), service));
    if stop.run_until_cancelled(connection.as_mut()).await.is_none() {
        connection.as_mut().graceful_shutdown();
        _ = connection.await;
    }
}

fn failing_when_silent(body: Body) -> Body {
    Body::from_stream(stream::try_unfold(body.into_data_stream(), async |mut chunks| {
        let chunk =
            tokio::time::timeout(LONGEST_SILENCE, chunks.next()).await?.transpose().map_err(io::Error::other)?;
        Ok::<_, io::Error>(chunk.map(|chunk| (chunk, chunks)))
    }))
}
