//! A team server, as the command line and the desktop app reach it.

use std::time::Duration;

use axum::body::Bytes;
use dlqx_model::{Error, ErrorKind, GAPS_HEADER, Result};
use reqwest::{Method, StatusCode, header::HeaderMap, redirect::Policy};
use serde::{Serialize, de::DeserializeOwned};
use url::Url;

use crate::{
    auth::{challenge_of, random_token},
    config::is_loopback,
    http::sign_in::Handover,
};

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: Url,
    token: Option<String>,
}

/// A successful answer.
#[derive(Default)]
pub struct Answer {
    pub body: Bytes,
    /// What the scan behind it left out, in words.
    pub gaps: Option<String>,
}

impl Answer {
    pub fn new(headers: &HeaderMap, body: Bytes) -> Self {
        Self { body, gaps: headers.get(GAPS_HEADER).and_then(|gaps| gaps.to_str().ok()).map(Into::into) }
    }
}

/// A sign-in that is under way in the user's browser.
pub struct PendingSignIn {
    pub server: Client,
    verifier: String,
}

impl Client {
    pub fn new(url: &str, token: Option<String>) -> Result<Self> {
        let base = Url::parse(url.trim())
            .ok()
            .filter(|url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url)));
        let mut base = base.ok_or_else(|| {
            Error::invalid(format!("{url:?} must start with https://, since a token will travel to it."))
        })?;
        // People paste the address of the screen that they are on.
        let path = ["/overview", "/tasks", "/triage", "/history", "/"]
            .iter()
            .fold(base.path(), |path, end| path.trim_end_matches(end))
            .to_owned();
        base.set_path(&format!("{path}/"));
        base.set_query(None);
        base.set_fragment(None);
        // A redirect leads to a sign-in page, which is no answer.
        let http = reqwest::Client::builder().redirect(Policy::none()).connect_timeout(Duration::from_secs(10)).build();
        let token =
            token.map(|token| token.trim().trim_start_matches("Bearer ").to_owned()).filter(|token| !token.is_empty());
        Ok(Self { http: http.map_err(|error| Error::unavailable(error.to_string()))?, base, token })
    }

    pub fn url(&self) -> &str {
        self.base.as_str()
    }

    pub async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        self.call(Method::GET, &format!("api/v1/{route}"), &()).await
    }

    pub async fn get_text(&self, route: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.send(Method::GET, &format!("api/v1/{route}"), Bytes::new()).await?.body)
            .into())
    }

    pub async fn post<T: DeserializeOwned>(&self, route: &str, body: &impl Serialize) -> Result<T> {
        self.call(Method::POST, &format!("api/v1/{route}"), body).await
    }

    /// For a route that names its gaps in a header.
    pub async fn post_for_gaps<T: DeserializeOwned>(
        &self,
        route: &str,
        body: &impl Serialize,
    ) -> Result<(T, Option<String>)> {
        self.call_for_gaps(Method::POST, &format!("api/v1/{route}"), body).await
    }

    /// `path` is relative to the server's own.
    pub async fn send(&self, method: Method, path: &str, body: Bytes) -> Result<Answer> {
        let failed = |error: reqwest::Error| {
            Error::unavailable(format!("{} does not answer: {}.", self.base, Error::root_cause(&error)))
        };
        let mut request = self.http.request(method.clone(), format!("{}{path}", self.base));
        if method == Method::POST {
            request = request.header("content-type", "application/json").body(body);
        }
        if let Some(token) = &self.token {
            request = request.bearer_auth(token);
        }
        let response = request.send().await.map_err(failed)?;
        let status = response.status();
        let headers = response.headers().clone();
        let body = response.bytes().await.map_err(failed)?;
        if status.is_success() {
            return Ok(Answer::new(&headers, body));
        }
        // A proxy in front of the server refuses in words of its own.
        let wants_sign_in =
            status.is_redirection() || matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        let kind = if wants_sign_in { ErrorKind::Unauthenticated } else { ErrorKind::Unavailable };
        Err(serde_json::from_slice(&body).unwrap_or_else(|_| {
            Error::new(kind, format!("{} answered {status}. Check the address and the token.", self.base))
        }))
    }

    /// The address to open in the browser. The server ends there with a `dlqx://signed-in?code=…` link.
    pub fn begin_sign_in(self) -> (String, PendingSignIn) {
        let verifier = random_token();
        (
            format!("{}auth/login?desktop={}", self.base, challenge_of(&verifier)),
            PendingSignIn { server: self, verifier },
        )
    }

    async fn call<T: DeserializeOwned>(&self, method: Method, path: &str, body: &impl Serialize) -> Result<T> {
        Ok(self.call_for_gaps(method, path, body).await?.0)
    }

    async fn call_for_gaps<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
    ) -> Result<(T, Option<String>)> {
        let body = serde_json::to_vec(body).map_err(|error| Error::invalid(error.to_string()))?;
        let not_ours =
            |_| Error::unavailable(format!("{} does not answer like DLQ Explorer. Check the address.", self.base));
        let answer = self.send(method, path, body.into()).await?;
        Ok((serde_json::from_slice(&answer.body).map_err(not_ours)?, answer.gaps))
    }
}

impl PendingSignIn {
    /// The token. The code is useless to any other program that sees the link, which lacks the verifier.
    pub async fn finish(&self, code: String) -> Result<String> {
        self.server.call(Method::POST, "auth/token", &Handover { code, verifier: self.verifier.clone() }).await
    }
}
