//! Serves the page from inside the binary.

use axum::{
    Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode, header},
    response::{AppendHeaders, Html, IntoResponse, Response},
    routing::get,
};
use dlqx_model::page::Page;

const POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; img-src 'self'; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'";

/// `hosts` are the origins that may frame the page and talk to it.
pub fn routes(page: Page, hosts: Vec<String>) -> Router {
    let hosts = hosts.join(" ");
    let policy = format!("{POLICY}; frame-ancestors {}", if hosts.is_empty() { "'none'" } else { &hosts });
    let headers = [
        (header::CONTENT_SECURITY_POLICY, policy),
        (header::CACHE_CONTROL, "no-cache".to_owned()),
        // The URL holds what someone searched for.
        (header::REFERRER_POLICY, "same-origin".to_owned()),
    ];
    let index = get((headers, Html(page.index.replace("{hosts}", &hosts))));
    Router::new()
        .route("/", index.clone())
        .route("/overview", index.clone())
        .route("/tasks", index.clone())
        .route("/triage", index.clone())
        .route("/history", index)
        .route("/assets/{*name}", get(asset))
        .with_state(page)
}

async fn asset(State(page): State<Page>, Path(name): Path<String>, request: HeaderMap) -> Response {
    let Some(plain) = (page.asset)(&name) else { return StatusCode::NOT_FOUND.into_response() };
    let accepted = request.get(header::ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let is_accepted = |encoding: &&str| accepted.split(',').any(|offer| offer.trim() == *encoding);
    let compressed = ["br", "gzip"]
        .into_iter()
        .filter(is_accepted)
        .find_map(|encoding| Some((encoding, (page.asset)(&format!("{name}.{encoding}"))?)));
    let headers = [
        (header::CONTENT_TYPE, plain.content_type.as_str()),
        (header::CACHE_CONTROL, "public, max-age=31536000, immutable"),
        (header::VARY, "Accept-Encoding"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    let encoding = AppendHeaders(compressed.as_ref().map(|(encoding, _)| (header::CONTENT_ENCODING, *encoding)));
    (headers, encoding, compressed.map_or(plain.bytes, |(_, file)| file.bytes)).into_response()
}
