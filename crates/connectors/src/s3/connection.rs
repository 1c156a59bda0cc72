//! Connects to S3 with the AWS CLI's credentials.

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use aws_credential_types::{
    Credentials,
    provider::{ProvideCredentials, SharedCredentialsProvider},
};

use dlqx_model::{Error, Result};
use object_store::{
    ClientOptions, CredentialProvider, ObjectStore, RetryConfig,
    aws::{AmazonS3Builder, AwsCredential},
    client::{HttpConnector, ReqwestConnector},
};
use tokio::sync::Mutex;

use super::raw_listing::RawLister;
use crate::{archive::ArchiveConfig, aws};

pub(super) struct Connection {
    pub store: Arc<dyn ObjectStore>,
    /// Nothing for a store that is not S3.
    pub raw_lister: Option<RawLister>,
}

pub(super) async fn connect(config: &ArchiveConfig, bucket: &str) -> Result<Connection> {
    let shared = aws::load(config.profile.as_deref(), config.region.as_deref(), config.role_arn.as_deref()).await;
    let endpoint = config.endpoint.clone().or_else(|| aws::endpoint(&shared, "S3"));
    let unusable = |cause: String| Error::unavailable(format!("Cannot read {}: {cause}.", config.url));
    if let Some(profile) = &config.profile {
        let known = aws::profile_names().await;
        if !known.contains(profile) {
            return Err(unusable(format!(
                "there is no AWS profile {profile:?}. Add it to ~/.aws/config, or choose from [{}]",
                known.join(", ")
            )));
        }
    }
    let provider = shared.credentials_provider().ok_or_else(|| unusable("no AWS credentials".into()))?;

    // A limit on silence, not on the whole download, which may be large.
    let client = ClientOptions::new().with_timeout_disabled().with_read_timeout(Duration::from_secs(20));
    let client = client.with_allow_http(true);
    let region = shared.region().map(ToString::to_string).unwrap_or_default();
    let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
    let endpoint = endpoint.unwrap_or_else(|| format!("https://s3.{region}.{domain}"));
    if !url::Url::parse(&endpoint).is_ok_and(|url| crate::urls::is_web(&url)) {
        return Err(unusable(format!("the endpoint {endpoint:?} must start with http:// or https://")));
    }
    let unbuilt = |error: object_store::Error| unusable(error.to_string()).with_source(error);
    let raw_lister = RawLister {
        client: ReqwestConnector::default().connect(&client).map_err(unbuilt)?,
        credentials: Arc::new(CachedCredentials { provider, current: Mutex::default() }),
        region,
        bucket_url: format!("{}/{bucket}", endpoint.trim_end_matches('/')),
        requester_pays: config.requester_pays,
    };
    let builder = AmazonS3Builder::new()
        .with_bucket_name(bucket)
        .with_region(&raw_lister.region)
        .with_endpoint(endpoint)
        .with_credentials(raw_lister.credentials.clone())
        .with_request_payer(config.requester_pays)
        .with_client_options(client)
        // Someone is waiting: a cell that is down should be named soon.
        .with_retry(RetryConfig { max_retries: 4, retry_timeout: Duration::from_secs(10), ..Default::default() });
    Ok(Connection { store: Arc::new(builder.build().map_err(unbuilt)?), raw_lister: Some(raw_lister) })
}

/// Asks the provider again only when credentials are about to expire: SSO and roles cost a request each time.
#[derive(Debug)]
struct CachedCredentials {
    provider: SharedCredentialsProvider,
    current: Mutex<Option<(Credentials, SystemTime)>>,
}

#[async_trait]
impl CredentialProvider for CachedCredentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        let mut current = self.current.lock().await;
        let credentials = match current.as_ref().filter(|(_, renew_at)| SystemTime::now() < *renew_at) {
            Some((credentials, _)) => credentials.clone(),
            None => {
                let provided = self.provider.provide_credentials().await;
                let fresh =
                    provided.map_err(|error| object_store::Error::Generic { store: "S3", source: error.into() })?;
                // Keys without an expiry are read again too, as tools rewrite the credentials file.
                let expiry = fresh.expiry().unwrap_or(SystemTime::now() + Duration::from_secs(360));
                *current = Some((fresh.clone(), expiry - Duration::from_secs(60)));
                fresh
            }
        };
        Ok(Arc::new(AwsCredential {
            key_id: credentials.access_key_id().to_owned(),
            secret_key: credentials.secret_access_key().to_owned(),
            token: credentials.session_token().map(str::to_owned),
        }))
    }
}
