//! Keeps other websites in a user's browser from using the server.

use axum::{
    extract::{Request, State},
    http::{HeaderMap, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use dlqx_model::Error;
use url::Url;

use super::{Failure, observe::PROBES};
use crate::config::is_loopback;

pub async fn guard(State(public_url): State<Option<Url>>, request: Request, next: Next) -> Response {
    // Probes and scrapers come by address, and learn nothing about tasks.
    let is_probe = PROBES.contains(&request.uri().path());
    match check(request.headers(), public_url.as_ref()) {
        Err(cause) if !is_probe => Failure(Error::forbidden(cause)).into_response(),
        _ => next.run(request).await,
    }
}

/// The Host check stops DNS rebinding. It allows any port, so that an SSH tunnel works.
fn check(headers: &HeaderMap, public_url: Option<&Url>) -> Result<(), &'static str> {
    let asked_for =
        format!("http://{}", headers.get(header::HOST).and_then(|host| host.to_str().ok()).unwrap_or_default());
    let url = Url::parse(&asked_for).ok();
    let is_local = url.as_ref().is_some_and(is_loopback);
    if !is_local && url.zip(public_url).is_none_or(|(url, public)| url.host() != public.host()) {
        return Err("The Host header names neither this machine nor the configured `server.public_url`.");
    }
    let is_own = |origin: &str| {
        (is_local && origin == asked_for)
            || public_url.is_some_and(|public| origin == public.origin().ascii_serialization())
    };
    match headers.get(header::ORIGIN) {
        Some(origin) if !origin.to_str().is_ok_and(is_own) => {
            Err("Requests from other websites are refused. Behind a proxy, set `server.public_url`.")
        }
        _ => Ok(()),
    }
}
