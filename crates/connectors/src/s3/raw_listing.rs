//! ListObjectsV2 as S3 answers it. object_store's own listing fails whole on one key that it cannot name, such as one
//! with `//`, and does not tell an object's storage class.

use dlqx_model::{Error, Time};
use object_store::{
    aws::{AwsAuthorizer, AwsCredentialProvider},
    client::{HttpClient, HttpRequest, HttpRequestBody},
};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;

/// The classes whose objects must be restored before they can be read.
const COLD_CLASSES: [&str; 2] = ["GLACIER", "DEEP_ARCHIVE"];

pub(super) struct RawLister {
    pub client: HttpClient,
    pub credentials: AwsCredentialProvider,
    pub region: String,
    pub bucket_url: String,
    pub requester_pays: bool,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase", default)]
pub(super) struct RawListing {
    pub contents: Vec<RawObject>,
    pub common_prefixes: Vec<RawPrefix>,
    next_continuation_token: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct RawObject {
    pub key: String,
    pub size: u64,
    pub last_modified: Time,
    pub e_tag: Option<String>,
    storage_class: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct RawPrefix {
    pub prefix: String,
}

impl RawObject {
    pub fn cold_class(&self) -> Option<&str> {
        self.storage_class.as_deref().filter(|class| COLD_CLASSES.contains(class))
    }
}

impl RawLister {
    pub async fn list(&self, prefix: &str, at_any_depth: bool) -> object_store::Result<RawListing> {
        let encoded = |text: &str| utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
        let delimiter = if at_any_depth { "" } else { "&delimiter=%2F" };
        let first = format!("{}?list-type=2&prefix={}{delimiter}", self.bucket_url, encoded(prefix));
        let mut all = self.page(&first).await?;
        while let Some(token) = all.next_continuation_token.take() {
            let page = self.page(&format!("{first}&continuation-token={}", encoded(&token))).await?;
            all.contents.extend(page.contents);
            all.common_prefixes.extend(page.common_prefixes);
            all.next_continuation_token = page.next_continuation_token;
        }
        Ok(all)
    }

    async fn page(&self, url: &str) -> object_store::Result<RawListing> {
        let mut request = HttpRequest::new(HttpRequestBody::empty());
        *request.uri_mut() = url.parse().map_err(|_| failed(Error::invalid("the bucket's address is no URL")))?;
        let credential = self.credentials.get_credential().await?;
        let authorizer = AwsAuthorizer::new(&credential, "s3", &self.region).with_request_payer(self.requester_pays);
        authorizer.try_authorize(&mut request, None)?;
        let answer = self.client.execute(request).await.map_err(failed)?;
        let status = answer.status();
        let body = answer.into_body().bytes().await.map_err(failed)?;
        if !status.is_success() {
            return Err(failed(Error::unavailable(format!("{status}: {}", String::from_utf8_lossy(&body)))));
        }
        quick_xml::de::from_reader(&body[..]).map_err(failed)
    }
}

fn failed(source: impl std::error::Error + Send + Sync + 'static) -> object_store::Error {
    object_store::Error::Generic { store: "S3", source: Box::new(source) }
}
