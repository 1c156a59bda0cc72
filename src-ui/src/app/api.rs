//! The page's one transport: JSON over reqwest, against its own base URL.

use dlqx_model::{ACTOR_HEADER, Error, ErrorKind, GAPS_HEADER, Result, Setup};
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use serde::{Serialize, de::DeserializeOwned};

use super::{browser, session};
use crate::shell::portal;

pub const AWAY: &str = "The server does not answer. Check that dlqx is still running.";

/// An answer, with what the scan behind it left out.
pub struct Scanned<T> {
    pub answer: T,
    pub gaps: Option<String>,
}

pub async fn get<T: DeserializeOwned>(route: &str) -> Result<T> {
    send(|| request(Method::GET, &format!("api/v1/{route}"))).await
}

pub async fn get_file(route: &str) -> Result<Scanned<Vec<u8>>> {
    bytes(|| request(Method::GET, &format!("api/v1/{route}"))).await
}

pub async fn post_for_file(route: &str, body: &impl Serialize) -> Result<Scanned<Vec<u8>>> {
    bytes(|| request(Method::POST, &format!("api/v1/{route}")).json(body)).await
}

/// For a route that names its gaps in a header.
pub async fn post_for_gaps<T: DeserializeOwned>(route: &str, body: &impl Serialize) -> Result<Scanned<T>> {
    let Scanned { answer, gaps } = post_for_file(route, body).await?;
    Ok(Scanned { answer: parse(&answer)?, gaps })
}

pub fn with_query(route: &str, query: &impl Serialize) -> String {
    format!("{route}?{}", serde_urlencoded::to_string(query).unwrap_or_default())
}

pub async fn post<T: DeserializeOwned>(route: &str, body: &impl Serialize) -> Result<T> {
    send(|| request(Method::POST, &format!("api/v1/{route}")).json(body)).await
}

pub async fn delete(route: &str) -> Result<()> {
    send(|| request(Method::DELETE, &format!("api/v1/{route}"))).await
}

pub async fn setup_without_renewal() -> Result<Setup> {
    parse(&send_once(request(Method::GET, "api/v1/setup")).await?.answer)
}

pub async fn sign_out() -> Result<()> {
    send(|| request(Method::POST, "auth/logout")).await
}

fn request(method: Method, path: &str) -> RequestBuilder {
    Client::new().request(method, browser::base_url() + path)
}

async fn send<T: DeserializeOwned>(request: impl Fn() -> RequestBuilder) -> Result<T> {
    parse(&bytes(request).await?.answer)
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|_| not_understood(StatusCode::OK))
}

/// A refused token is renewed and the request repeated, so that whatever is on screen survives its expiry.
async fn bytes(request: impl Fn() -> RequestBuilder) -> Result<Scanned<Vec<u8>>> {
    let token = portal::token();
    let result = match send_once(request()).await {
        Err(error) if error.kind == ErrorKind::Unauthenticated && portal::renew_token(token).await => {
            send_once(request()).await
        }
        result => result,
    };
    let failure = result.as_ref().err().map(|error| error.kind);
    session::set_expired(failure == Some(ErrorKind::Unauthenticated));
    if failure == Some(ErrorKind::Conflict) {
        session::check_user();
    }
    result
}

async fn send_once(mut request: RequestBuilder) -> Result<Scanned<Vec<u8>>> {
    if let Some(token) = portal::token() {
        request = request.bearer_auth(token);
    }
    if let Some(actor) = session::actor() {
        request = request.header(ACTOR_HEADER, String::from(js_sys::encode_uri_component(&actor)));
    }
    let unreachable = |_| Error::unavailable(AWAY);
    let response = request.send().await.map_err(unreachable)?;
    let status = response.status();
    let gaps = response.headers().get(GAPS_HEADER).and_then(|gaps| gaps.to_str().ok()).map(Into::into);
    let body = response.bytes().await.map_err(unreachable)?;
    if status.is_success() {
        Ok(Scanned { answer: body.into(), gaps })
    } else {
        Err(serde_json::from_slice(&body).map_err(|_| not_understood(status))?)
    }
}

fn not_understood(status: StatusCode) -> Error {
    // A proxy answers these in words of its own while the server is gone.
    if matches!(status, StatusCode::BAD_GATEWAY | StatusCode::SERVICE_UNAVAILABLE) {
        return Error::unavailable(AWAY);
    }
    Error::unavailable(format!("The server's answer ({status}) was not understood. Reload the page."))
}
