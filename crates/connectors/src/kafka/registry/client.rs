//! The requests of Confluent's Schema Registry API, which Karapace, Redpanda and Apicurio answer too.

use std::time::Duration;

use dlqx_model::{Error, Result};
use dlqx_records::conventions::SchemaId;
use futures::{FutureExt, future::BoxFuture};
use reqwest::{Certificate, StatusCode, redirect::Policy};
use serde::Deserialize;
use url::Url;

use crate::{
    tls::TlsConfig,
    urls::{is_web, public},
};

const PATIENCE: Duration = Duration::from_secs(5);
/// Of one schema, which also ends a circle of them.
const MOST_REFERENCES: usize = 200;

pub struct Client {
    /// Without the login.
    pub label: String,
    url: Url,
    http: reqwest::Client,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Document {
    /// By which another refers to it.
    #[serde(skip)]
    pub name: String,
    pub schema: String,
    pub schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Deserialize)]
struct Reference {
    name: String,
    subject: String,
    version: i64,
}

impl Client {
    /// A login in the URL is sent as basic authentication. The brokers' private authority counts here too.
    pub fn new(url: &Url, tls: Option<&TlsConfig>) -> Result<Self> {
        if !is_web(url) {
            return Err(Error::invalid("`schema_registry` must start with https:// or http://."));
        }
        let unusable =
            |cause: &dyn std::error::Error| Error::invalid(format!("`tls.ca_file` cannot be used: {cause}."));
        let pem = tls.and_then(|tls| tls.ca_file.as_ref()).map(std::fs::read).transpose();
        let authorities = Certificate::from_pem_bundle(&pem.map_err(|error| unusable(&error))?.unwrap_or_default());
        let builder = reqwest::Client::builder().redirect(Policy::none()).timeout(PATIENCE);
        let http =
            authorities.and_then(|all| builder.tls_certs_merge(all).build()).map_err(|error| unusable(&error))?;
        Ok(Self { label: format!("the schema registry at {}", public(url)), url: url.clone(), http })
    }

    /// The schema's references, each after its own, and then the schema.
    pub async fn documents(&self, id: SchemaId) -> Result<Vec<Document>> {
        let kind = if matches!(id, SchemaId::Number(_)) { "ids" } else { "guids" };
        let own = self.get(&["schemas", kind, &id.to_string()], &format!("schema {id}")).await?;
        let mut documents = Vec::new();
        self.add(own, &mut Vec::new(), &mut documents).await?;
        Ok(documents)
    }

    fn add<'a>(
        &'a self,
        mut document: Document,
        met: &'a mut Vec<String>,
        all: &'a mut Vec<Document>,
    ) -> BoxFuture<'a, Result<()>> {
        async move {
            for Reference { name, subject, version } in document.references.take().unwrap_or_default() {
                if met.contains(&name) || met.len() >= MOST_REFERENCES {
                    continue;
                }
                met.push(name.clone());
                let path = ["subjects", &subject, "versions", &version.to_string()];
                let referred = self.get(&path, &format!("version {version} of {subject}")).await?;
                self.add(Document { name, ..referred }, met, all).await?;
            }
            all.push(document);
            Ok(())
        }
        .boxed()
    }

    async fn get(&self, path: &[&str], what: &str) -> Result<Document> {
        let label = &self.label;
        let mut url = self.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        let answer = self.http.get(url).send().await.map_err(|error| {
            Error::unavailable(format!("{label} does not answer ({})", Error::root_cause(&error.without_url())))
        })?;
        match answer.status() {
            StatusCode::OK => {
                answer.json().await.map_err(|_| Error::unavailable(format!("{label} does not answer like one")))
            }
            StatusCode::NOT_FOUND => Err(Error::not_found(format!("{label} has no {what}"))),
            StatusCode::UNAUTHORIZED => Err(Error::unavailable(format!("{label} refuses the login in its URL"))),
            StatusCode::FORBIDDEN => Err(Error::forbidden(format!("{label} does not let this login read {what}"))),
            status => Err(Error::unavailable(format!("{label} answered {status}"))),
        }
    }
}
