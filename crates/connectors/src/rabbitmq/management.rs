//! What only the management API tells: a queue's type, its delivery limit, its retention, a super stream's partitions.

use std::time::Duration;

use dlqx_model::{Error, Result};
use reqwest::{Certificate, Client, StatusCode, redirect::Policy};
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use super::{Link, read_pem};
use crate::urls::{decoded, is_web, public};

pub struct Management {
    url: Url,
    client: OnceCell<Client>,
}

impl Management {
    pub fn new(url: &Option<Url>) -> Result<Option<Self>> {
        match url {
            Some(url) if !is_web(url) => Err(Error::invalid("`management_url` must start with https:// or http://.")),
            _ => Ok(url.clone().map(|url| Self { url, client: OnceCell::new() })),
        }
    }

    /// `kind` is `queues` or `exchanges`, and `path` follows the virtual host. Without a login of its own it uses the link's.
    pub(super) async fn get(&self, link: &Link, kind: &str, path: &[&str]) -> Result<Value> {
        let failed =
            |cause: String| Error::unavailable(format!("The management API at {} {cause}.", public(&self.url)));
        let unanswered =
            |error: reqwest::Error| failed(format!("does not answer: {}", Error::root_cause(&error.without_url())));
        let mut url = self.url.clone();
        url.set_query(None);
        url.set_path(self.url.path().trim_end_matches('/').trim_end_matches("/api"));
        _ = url.set_username("");
        _ = url.set_password(None);
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(["api", kind, &link.uri.vhost]).extend(path);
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
            status => Err(failed(format!("answered {status} for {}", path.join("/")))),
        }
    }
}
