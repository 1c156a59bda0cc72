//! Serves the page from inside the binary.

use axum::{
    http::{HeaderMap, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};
use rust_embed::Embed;
use xxhash_rust::xxh3::xxh3_64;

const POLICY: &str = "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; base-uri 'none'; \
                      form-action 'none'; frame-ancestors 'none'";

#[derive(Embed)]
#[folder = "$OUT_DIR/page"]
struct Files;

pub async fn serve(uri: Uri, request: HeaderMap) -> Response {
    let name = match uri.path() {
        "/" | "/tasks" | "/history" => "index.html",
        path => path.trim_start_matches('/'),
    };
    let Some(file) = Files::get(name) else {
        return (StatusCode::NOT_FOUND, "There is no such page.\n").into_response();
    };
    let tag = format!("\"{:x}\"", xxh3_64(&file.metadata.sha256_hash()));
    let is_cached = request.get(header::IF_NONE_MATCH).is_some_and(|known| *known == *tag);
    let headers = [
        (header::CONTENT_TYPE, file.metadata.mimetype()),
        (header::ETAG, &tag),
        (header::CACHE_CONTROL, "no-cache"),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    if is_cached { (StatusCode::NOT_MODIFIED, headers).into_response() } else { (headers, file.data).into_response() }
}
