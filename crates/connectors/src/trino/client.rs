use std::time::Duration;

use async_trait::async_trait;
use dlqx_cell::sql::{Execution, Limits, Row, Service, Statement, quoted};
use dlqx_model::{Error, Result, format::shortened};
use reqwest::{Client, Method, RequestBuilder, StatusCode, redirect::Policy};
use serde::Deserialize;
use url::Url;

use crate::urls::{decoded, is_web};

const ATTEMPTS_OF_A_REQUEST: u32 = 8;

#[derive(Clone)]
pub(super) struct Trino {
    http: Client,
    url: Url,
    user: String,
    password: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    next_uri: Option<Url>,
    #[serde(default)]
    data: Vec<Row>,
    stats: Stats,
    error: Option<Failure>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stats {
    physical_input_bytes: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Failure {
    message: String,
    error_name: String,
}

impl Trino {
    pub fn new(mut url: Url) -> Result<Self> {
        if !is_web(&url) {
            return Err(Error::invalid("Trino's `url` must start with https:// or http://."));
        }

        let user = if url.username().is_empty() { "dlq-explorer".to_owned() } else { decoded(url.username()) };
        let password = url.password().map(decoded);
        _ = url.set_username("");
        _ = url.set_password(None);
        url.set_path(&format!("{}/v1/statement", url.path().trim_end_matches('/')));
        let http = Client::builder().redirect(Policy::none()).connect_timeout(Duration::from_secs(5));
        let http = http.read_timeout(Duration::from_secs(60)).build();
        Ok(Self { http: http.map_err(|error| Error::unavailable(error.to_string()))?, url, user, password })
    }

    fn request(&self, method: Method, url: &Url) -> RequestBuilder {
        let request = self.http.request(method, url.clone()).header("x-trino-user", &self.user);
        // The server chooses the later addresses.
        match &self.password {
            Some(password) if url.origin() == self.url.origin() => request.basic_auth(&self.user, Some(password)),
            _ => request,
        }
    }

    async fn ask(&self, request: impl Fn() -> RequestBuilder) -> Result<Reply> {
        let silent = |error: reqwest::Error| Error::unavailable(format!("no answer: {}.", Error::root_cause(&error)));
        let mut attempt = 1;
        loop {
            let answer = request().send().await.map_err(silent)?;
            match answer.status() {
                StatusCode::OK => return answer.json().await.map_err(silent),
                status if matches!(status.as_u16(), 429 | 502..=504) && attempt < ATTEMPTS_OF_A_REQUEST => {
                    tokio::time::sleep(Duration::from_millis(25 << attempt)).await;
                }
                status => {
                    let said = answer.text().await.unwrap_or_default();
                    return Err(Error::unavailable(format!("it answered {status}: {}", shortened(&said, 200))));
                }
            }
            attempt += 1;
        }
    }
}

#[async_trait]
impl Service for Trino {
    async fn start(&self, Statement { text, parameters }: &Statement, limits: &Limits) -> Result<Box<dyn Execution>> {
        let body = match parameters.as_slice() {
            [] => text.clone(),
            all => format!("EXECUTE IMMEDIATE {} USING {}", quoted(text), all.join(", ")),
        };
        let session = format!("query_max_scan_physical_bytes={}B", limits.bytes);
        let post = || self.request(Method::POST, &self.url).header("x-trino-session", &session).body(body.clone());
        Ok(Box::new(Query { trino: self.clone(), limits: *limits, reply: self.ask(post).await? }))
    }
}

struct Query {
    trino: Trino,
    limits: Limits,
    reply: Reply,
}

#[async_trait]
impl Execution for Query {
    async fn next(&mut self) -> Result<Option<Vec<Row>>> {
        match &self.reply {
            Reply { error: Some(error), .. } if error.error_name == "EXCEEDED_SCAN_LIMIT" => {
                return Err(self.limits.exceeded());
            }
            Reply { error: Some(Failure { message, error_name }), .. } => {
                return Err(Error::unavailable(format!("{error_name}: {}", shortened(message, 600))));
            }
            Reply { data, .. } if !data.is_empty() => {}
            Reply { next_uri: Some(url), .. } => {
                self.reply = self.trino.ask(|| self.trino.request(Method::GET, url)).await?
            }
            _ => return Ok(None),
        }
        Ok(Some(std::mem::take(&mut self.reply.data)))
    }

    fn bytes_scanned(&self) -> u64 {
        self.reply.stats.physical_input_bytes
    }

    async fn stop(&mut self) {
        if let Some(url) = &self.reply.next_uri {
            _ = self.trino.request(Method::DELETE, url).send().await;
        }
    }
}
