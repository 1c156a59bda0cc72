//! Finds AWS credentials and settings the way the AWS CLI does: environment, profiles, SSO, then roles.

use aws_config::{
    Region, SdkConfig, default_provider::region::DefaultRegionChain, meta::region::RegionProviderChain,
    profile::ProfileFileCredentialsProvider, provider_config::ProviderConfig, sts::AssumeRoleProvider,
};
use aws_credential_types::provider::{SharedCredentialsProvider, error::CredentialsError};
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use aws_types::{
    os_shim_internal::{Env, Fs},
    service_config::ServiceConfigKey,
};
use dlqx_model::{Error, SendFailure};

pub const CREDENTIALS_HELP: &str = "Set `profile` or AWS_PROFILE (after `aws login` or `aws sso login`, for such a profile), \
    or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.";

/// `role` is assumed with the credentials that are found.
pub async fn load(profile: Option<&str>, region: Option<&str>, role: Option<&str>) -> SdkConfig {
    let mut configured_region = DefaultRegionChain::builder();
    if let Some(profile) = profile {
        configured_region = configured_region.profile_name(profile);
    }
    let region = RegionProviderChain::first_try(region.map(|name| Region::new(name.to_owned())));
    let region = region.or_else(configured_region.build()).or_else("us-east-1").region().await;
    let mut loader = aws_config::from_env().region(region.clone());
    if let Some(profile) = profile {
        // Left to the default chain, keys in the environment would win over the profile that was asked for.
        // A profile that assumes a role needs the region to reach STS.
        let settings = ProviderConfig::without_region().with_region(region);
        let credentials = ProfileFileCredentialsProvider::builder().configure(&settings).profile_name(profile).build();
        loader = loader.profile_name(profile).credentials_provider(credentials);
    }
    let own = loader.load().await;
    let Some(role) = role else { return own };
    let assumed = AssumeRoleProvider::builder(role).session_name("dlq-explorer").configure(&own).build().await;
    own.into_builder().credentials_provider(SharedCredentialsProvider::new(assumed)).build()
}

/// The service's own code and message, or why it gave none.
pub fn cause(service: &str, error: &(impl ProvideErrorMetadata + std::error::Error + 'static)) -> SendFailure {
    match error.code() {
        Some(code) => SendFailure::new(code).because(error.message().unwrap_or_default()),
        None if lacks_credentials(error) => {
            SendFailure::new(format!("No usable AWS credentials ({}). {CREDENTIALS_HELP}", Error::root_cause(error)))
        }
        None => SendFailure::new(format!("No answer from {service}")).because(Error::root_cause(error)),
    }
}

pub fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |error| error.source())
}

pub fn lacks_credentials(error: &(dyn std::error::Error + 'static)) -> bool {
    causes(error).any(|cause| cause.is::<CredentialsError>())
}

/// The endpoint that the environment or the profile sets for a service, such as `AWS_ENDPOINT_URL_S3`.
pub fn endpoint(config: &SdkConfig, service: &str) -> Option<String> {
    let key = ServiceConfigKey::builder().service_id(service).env("AWS_ENDPOINT_URL").profile("endpoint_url").build();
    let for_service = key.ok().and_then(|key| config.service_config()?.load_config(key));
    for_service.or_else(|| config.endpoint_url().map(str::to_owned))
}

/// The profiles in the user's AWS files, for choosing one.
pub async fn profile_names() -> Vec<String> {
    let profiles = aws_config::profile::load(&Fs::real(), &Env::real(), &Default::default(), None).await;
    let mut names: Vec<_> = profiles.iter().flat_map(|all| all.profiles().map(str::to_owned)).collect();
    names.sort();
    names
}
