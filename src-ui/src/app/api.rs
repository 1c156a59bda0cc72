//! The page's one transport: JSON over reqwest, against its own base URL.

use dlqx_model::{Error, ErrorKind, Result};
use reqwest::{Client, Method, RequestBuilder, StatusCode};
use serde::{Serialize, de::DeserializeOwned};

use super::browser;
use crate::shell::portal;

pub const AWAY: &str = "The server does not answer. Check that dlqx is still running.";

pub async fn get<T: DeserializeOwned>(route: &str) -> Result<T> {
    send(|| request(Method::GET, &format!("api/v1/{route}"))).await
}

pub async fn get_text(route: &str) -> Result<String> {
    Ok(String::from_utf8_lossy(&bytes(|| request(Method::GET, &format!("api/v1/{route}"))).await?).into())
}

pub async fn post_for_text(route: &str, body: &impl Serialize) -> Result<String> {
    Ok(String::from_utf8_lossy(&bytes(|| request(Method::POST, &format!("api/v1/{route}")).json(body)).await?).into())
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

pub async fn sign_out() -> Result<()> {
    send(|| request(Method::POST, "auth/logout")).await
}

fn request(method: Method, path: &str) -> RequestBuilder {
    Client::new().request(method, browser::base_url() + path)
}

async fn send<T: DeserializeOwned>(request: impl Fn() -> RequestBuilder) -> Result<T> {
    serde_json::from_slice(&bytes(request).await?).map_err(|_| not_understood(StatusCode::OK))
}

/// A refused token is renewed and the request repeated, so that whatever is on screen survives its expiry.
async fn bytes(request: impl Fn() -> RequestBuilder) -> Result<Vec<u8>> {
    let token = portal::token();
    match send_once(request()).await {
        Err(error) if error.kind == ErrorKind::Unauthenticated && portal::renew_token(token).await => {
            send_once(request()).await
        }
        result => result,
    }
}

async fn send_once(mut request: RequestBuilder) -> Result<Vec<u8>> {
    if let Some(token) = portal::token() {
        request = request.bearer_auth(token);
    }
    let unreachable = |_| Error::unavailable(AWAY);
    let response = request.send().await.map_err(unreachable)?;
    let status = response.status();
    let body = response.bytes().await.map_err(unreachable)?;
    if status.is_success() {
        Ok(body.into())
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
