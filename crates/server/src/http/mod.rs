//! The HTTP face of the operations, and the page.

mod api;
mod listener;
mod page;
mod reply;

use std::sync::Arc;

use axum::{Router, routing::get};

use crate::Explorer;
pub use listener::Listener;

/// Checks neither Host nor Origin: `Listener` does, around it.
pub fn router(explorer: Arc<Explorer>) -> Router {
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .nest("/api/v1", api::routes().with_state(explorer))
        .fallback(get(page::serve))
}
