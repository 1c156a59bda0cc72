//! What only the management API tells: a queue's type, its delivery limit, its retention, a super stream's partitions.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use dlqx_model::{Error, Result};
use reqwest::{Certificate, Client, StatusCode, redirect::Policy};
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};
use url::Url;

use super::{Link, read_pem};
use crate::{
    shared::Shared,
    urls::{decoded, is_web, public},
};

/// Of each queue in a list. The rest is statistics, which take the broker long to gather.
const COLUMNS: &str =
    "name,type,exclusive,arguments,effective_policy_definition,consumers,delivery_limit,head_message_timestamp";
const OVERVIEW: &str = "overview";
const RECENT: Duration = Duration::from_secs(5);

static APIS: Shared<Management> = Shared::new();

/// By name.
pub type Queues = BTreeMap<String, Value>;

pub struct Management {
    url: Url,
    client: OnceCell<Client>,
    last_list: Mutex<Option<(Instant, Result<Arc<Queues>>)>>,
}

impl Management {
    pub fn new(url: &Option<Url>) -> Result<Option<Self>> {
        url.as_ref().map(Self::at).transpose()
    }

    pub(super) fn shared(url: &Url, link: &Link) -> Result<Arc<Self>> {
        Ok(APIS.share(format!("{url} {:?} {:?}", link.uri, link.tls), Self::at(url)?))
    }

    fn at(url: &Url) -> Result<Self> {
        if !is_web(url) {
            return Err(Error::invalid("`management_url` must start with https:// or http://."));
        }
        Ok(Self { url: url.clone(), client: OnceCell::new(), last_list: Mutex::default() })
    }

    /// Every queue and stream of the virtual host.
    pub(super) async fn queues(&self, link: &Link) -> Result<Arc<Queues>> {
        *self.last_list.lock().await = None;
        self.recent_queues(link).await
    }

    /// The same, or as they were a moment ago.
    pub(super) async fn recent_queues(&self, link: &Link) -> Result<Arc<Queues>> {
        let mut last_list = self.last_list.lock().await;
        if let Some((_, queues)) = last_list.as_ref().filter(|(listed_at, _)| listed_at.elapsed() < RECENT) {
            return queues.clone();
        }
        let queues = self.get(link, "queues", &[]).await.map(|list| {
            let named = |queue: &Value| Some((queue["name"].as_str()?.to_owned(), queue.clone()));
            Arc::new(list.as_array().into_iter().flatten().filter_map(named).collect())
        });
        last_list.insert((Instant::now(), queues)).1.clone()
    }

    /// Nothing if the broker does not tell it.
    pub(super) async fn major_version(&self, link: &Link) -> Option<u32> {
        self.get(link, OVERVIEW, &[]).await.ok()?["rabbitmq_version"].as_str()?.split('.').next()?.parse().ok()
    }

    /// `kind` is `queues`, `exchanges`, `bindings` or the overview, and `path` follows the virtual host.
    /// Without a login of its own it uses the link's.
    pub(super) async fn get(&self, link: &Link, kind: &str, path: &[&str]) -> Result<Value> {
        let failed =
            |cause: String| Error::unavailable(format!("The management API at {} {cause}.", public(&self.url)));
        let unanswered = |error: reqwest::Error| {
            failed(format!("does not answer: {}. Check `management_url`", Error::root_cause(&error.without_url())))
        };
        let mut url = self.url.clone();
        url.set_query(None);
        url.set_path(self.url.path().trim_end_matches('/').trim_end_matches("/api"));
        _ = url.set_username("");
        _ = url.set_password(None);
        if let Ok(mut segments) = url.path_segments_mut() {
            segments
                .pop_if_empty()
                .extend(["api", kind])
                .extend((kind != OVERVIEW).then_some(&link.uri.vhost))
                .extend(path);
        }
        if kind == "queues" && path.is_empty() {
            url.query_pairs_mut().append_pair("columns", COLUMNS);
        }
        let own_login = self.url.password().map(|password| (decoded(self.url.username()), decoded(password)));
        let amqp_login = &link.uri.authority.userinfo;
        let (user, password) = own_login.unwrap_or_else(|| (amqp_login.username.clone(), amqp_login.password.clone()));

        let build = || async {
            let authorities = Certificate::from_pem_bundle(read_pem(&link.tls.ca_file)?.unwrap_or_default().as_bytes());
            let client = Client::builder().redirect(Policy::none()).timeout(Duration::from_secs(10));
            // The broker closes idle connections, and looks are far apart.
            client
                .pool_max_idle_per_host(0)
                .tls_certs_merge(authorities.map_err(unanswered)?)
                .build()
                .map_err(unanswered)
        };
        let client = self.client.get_or_try_init(build).await?;
        let answer = client.get(url).basic_auth(user, Some(password)).send().await.map_err(unanswered)?;
        match answer.status() {
            StatusCode::OK => {
                answer.json().await.map_err(|_| failed("does not answer like RabbitMQ. Check `management_url`".into()))
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(failed(
                "refuses the login. Its user needs the `management` tag and access to the virtual host".into(),
            )),
            status if path.is_empty() => {
                Err(failed(format!("answered {status} for the virtual host {}", link.uri.vhost)))
            }
            status => Err(failed(format!("answered {status} for {}", path.join("/")))),
        }
    }
}
