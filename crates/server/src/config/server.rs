//! The `[server]` and `[auth]` sections.

use std::net::IpAddr;

use chrono::TimeDelta;
use dlqx_model::time::optional_duration;
use ipnet::IpNet;
use serde::{Deserialize, Deserializer, de::Error};
use url::{Host, Url};

const SHORTEST_SECRET: usize = 16;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct ServerConfig {
    pub(super) base_path: String,
    pub public_url: Option<Url>,
    pub(super) frame_ancestors: Vec<Url>,
    pub read_only: bool,
    pub max_request_mb: u16,
    #[serde(deserialize_with = "optional_duration")]
    pub max_range: Option<TimeDelta>,
    pub max_scans: u16,
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            base_path: String::new(),
            public_url: None,
            frame_ancestors: Vec::new(),
            read_only: false,
            // Room for about 100,000 tasks picked one by one.
            max_request_mb: 16,
            max_range: None,
            max_scans: 64,
        }
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AuthConfig {
    pub oidc: Option<OidcConfig>,
    pub proxy: Option<ProxyConfig>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct OidcConfig {
    /// Text, not a `Url`: it must equal the tokens' `iss` to the letter.
    pub issuer: String,
    /// Without one there is no sign-in page, and only bearer tokens are taken.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    #[serde(default)]
    pub audiences: Vec<String>,
    pub scopes: Option<Vec<String>>,
    pub groups_claim: Option<String>,
    pub name_claim: Option<String>,
    /// The Google Workspace domain that an account must belong to.
    pub hosted_domain: Option<String>,
    #[serde(default, deserialize_with = "optional_duration")]
    pub session: Option<TimeDelta>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProxyConfig {
    #[serde(default, deserialize_with = "networks")]
    pub addresses: Vec<IpNet>,
    pub secret: Option<String>,
    pub user_header: Option<String>,
    pub groups_header: Option<String>,
}

impl AuthConfig {
    pub fn is_on(&self) -> bool {
        self.oidc.is_some() || self.proxy.is_some()
    }

    pub fn has_sign_in(&self) -> bool {
        self.oidc.as_ref().is_some_and(|oidc| oidc.client_id.is_some())
    }
}

impl ServerConfig {
    /// Empty, or with a slash before and none after. It defaults to the path of `public_url`.
    pub fn base_path(&self) -> String {
        let of_public_url = self.public_url.as_ref().map_or("", Url::path);
        let written = if self.base_path.is_empty() { of_public_url } else { &self.base_path };
        written.split('/').filter(|part| !part.is_empty()).flat_map(|part| ["/", part]).collect()
    }

    pub fn public_origin(&self) -> Option<String> {
        self.public_url.as_ref().map(|url| url.origin().ascii_serialization())
    }

    pub fn frame_origins(&self) -> Vec<String> {
        self.frame_ancestors.iter().map(|url| url.origin().ascii_serialization()).collect()
    }

    pub(super) fn check(&self, auth: &AuthConfig) -> Result<(), String> {
        let is_plain = |text: &str, others: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c));
        let is_web =
            |url: &Url| matches!(url.scheme(), "http" | "https") && is_plain(url.host_str().unwrap_or("?"), "-._:[]");
        let is_safe_issuer =
            |oidc: &OidcConfig| Url::parse(&oidc.issuer).is_ok_and(|url| url.scheme() == "https" || is_loopback(&url));
        let oidc = auth.oidc.as_ref();
        let proxy = auth.proxy.as_ref();
        let rules = [
            (is_plain(&self.base_path(), "/-._~"), "`base_path` may hold only letters, digits and / - . _ ~"),
            (self.public_url.iter().all(is_web), "`public_url` must start with https:// or http://"),
            (
                self.frame_ancestors.iter().all(is_web),
                "`frame_ancestors` takes exact origins, such as https://portal.example.com",
            ),
            (self.max_request_mb > 0 && self.max_scans > 0, "`max_request_mb` and `max_scans` must be above zero"),
            (oidc.is_none_or(is_safe_issuer), "`auth.oidc.issuer` must be an https:// URL"),
            (
                oidc.is_none_or(|oidc| oidc.client_id.is_some() || !oidc.audiences.is_empty()),
                "[auth.oidc] needs `client_id` or `audiences`",
            ),
            (
                !auth.has_sign_in() || self.public_url.is_some(),
                "sign-in needs `server.public_url`, which the issuer sends users back to",
            ),
            (
                proxy.is_none_or(|proxy| proxy.secret.is_some() || !proxy.addresses.is_empty()),
                "[auth.proxy] needs `addresses` or `secret`, or anyone could claim any name",
            ),
            (
                proxy.and_then(|proxy| proxy.secret.as_ref()).is_none_or(|secret| secret.len() >= SHORTEST_SECRET),
                "`auth.proxy.secret` needs at least 16 characters",
            ),
        ];
        rules.into_iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(format!("{rule}.")))
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

fn networks<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<IpNet>, D::Error> {
    let network = |text: String| {
        let parsed = text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from));
        parsed.ok_or_else(|| D::Error::custom(format!("{text:?} is not an address or a network such as 10.0.0.0/24")))
    };
    Vec::deserialize(deserializer)?.into_iter().map(network).collect()
}
