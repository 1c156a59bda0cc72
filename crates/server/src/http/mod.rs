//! The HTTP face of the operations, and the page.

mod api;
mod connections;
mod guard;
mod listener;
mod observe;
mod page;
mod reply;
pub(crate) mod sign_in;
mod table;

use std::{net::SocketAddr, sync::Arc};

use axum::{
    Router,
    extract::ConnectInfo,
    http::{Uri, request::Parts},
    middleware,
    response::Redirect,
    routing::get,
};
use dlqx_model::{Result, page::Page};

use crate::{Actor, Explorer, auth::Authenticator};
pub use listener::Listener;
pub use reply::Failure;

/// What the handlers share.
struct Site {
    explorer: Arc<Explorer>,
    authenticator: Authenticator,
    metrics: observe::Metrics,
}

impl Site {
    async fn identify(&self, request: &Parts) -> Result<Actor> {
        let peer = request.extensions.get::<ConnectInfo<SocketAddr>>().map(|peer| peer.ip());
        self.authenticator.identify(&self.explorer, &request.headers, peer).await
    }
}

/// Checks neither Host nor Origin: `Listener` does, around it.
pub fn router(explorer: Arc<Explorer>, page: Page) -> Result<Router> {
    let base = explorer.server.base_path();
    let hosts = explorer.server.frame_origins();
    let site =
        Arc::new(Site { authenticator: Authenticator::new(&explorer)?, explorer, metrics: observe::Metrics::new() });
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(observe::show_readiness))
        .route("/metrics", get(observe::show_metrics))
        .nest("/auth", sign_in::routes())
        .nest("/api/v1", api::routes())
        .route_layer(middleware::from_fn_with_state(site.clone(), observe::record))
        .with_state(site.clone())
        .merge(page::routes(page, hosts).layer(middleware::from_fn_with_state(site, sign_in::invite)));
    if base.is_empty() {
        return Ok(routes);
    }
    // Answering with and without the prefix suits a proxy that strips it and one that does not.
    let with_slash = format!("{base}/");
    let prefixed = Router::new().nest_service(&with_slash, routes.clone()).fallback_service(routes);
    let add_slash = move |uri: Uri| {
        std::future::ready(Redirect::permanent(&format!("{with_slash}?{}", uri.query().unwrap_or_default())))
    };
    Ok(Router::new().route(&base, get(add_slash)).fallback_service(prefixed))
}

/// The page alone, for a shell that answers the API itself.
pub fn page_router(page: Page) -> Router {
    page::routes(page, Vec::new())
}
