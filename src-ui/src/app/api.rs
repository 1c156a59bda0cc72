//! The page's one transport: JSON over reqwest, against its own base URL.

use dlqx_model::{Error, Result};
use reqwest::{Client, Method, RequestBuilder};
use serde::{Serialize, de::DeserializeOwned};

use super::browser;

pub async fn get<T: DeserializeOwned>(path: &str) -> Result<T> {
    send(request(Method::GET, path)).await
}

pub async fn post<T: DeserializeOwned>(path: &str, body: &impl Serialize) -> Result<T> {
    send(request(Method::POST, path).json(body)).await
}

pub async fn delete(path: &str) -> Result<()> {
    send(request(Method::DELETE, path)).await
}

fn request(method: Method, path: &str) -> RequestBuilder {
    Client::new().request(method, format!("{}api/v1/{path}", browser::base_url()))
}

async fn send<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    let unreachable = |_| Error::unavailable("The server does not answer. Check that dlqx is still running.");
    let response = request.send().await.map_err(unreachable)?;
    let status = response.status();
    let body = response.bytes().await.map_err(unreachable)?;
    let unexpected =
        |_| Error::unavailable(format!("The server's answer ({status}) was not understood. Reload the page."));
    if status.is_success() {
        serde_json::from_slice(&body).map_err(unexpected)
    } else {
        Err(serde_json::from_slice(&body).map_err(unexpected)?)
    }
}
