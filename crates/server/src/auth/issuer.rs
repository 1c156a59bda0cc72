//! An OpenID Connect issuer: its keys, its tokens, and its half of the code flow.

use std::time::{Duration, Instant};

use dlqx_model::{Error, Result};
use jsonwebtoken::{DecodingKey, Validation, errors::ErrorKind, jwk::Jwk};
use reqwest::{Client, RequestBuilder};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};
use url::Url;

use super::challenge_of;
use crate::{Actor, config::OidcConfig};

const KEYS_LIFETIME: Duration = Duration::from_secs(600);
/// A token with an unknown key may mean a rotation, but must not let anyone make us hammer the issuer.
const KEYS_COOL_DOWN: Duration = Duration::from_secs(2);

const GOOGLE: &str = "https://accounts.google.com";

pub struct Issuer {
    pub config: OidcConfig,
    client: Client,
    endpoints: OnceCell<Endpoints>,
    keys: Mutex<Keys>,
}

#[derive(Deserialize)]
struct Endpoints {
    jwks_uri: Url,
    authorization_endpoint: Option<Url>,
    token_endpoint: Option<Url>,
    #[serde(default)]
    token_endpoint_auth_methods_supported: Vec<String>,
}

impl Endpoints {
    /// Basic authentication is the default, where the issuer names no method.
    fn wants_secret_in_form(&self) -> bool {
        let supports = |method: &str| self.token_endpoint_auth_methods_supported.iter().any(|own| own == method);
        supports("client_secret_post") && !supports("client_secret_basic")
    }
}

/// How an issuer says no, in a redirect or in an answer.
#[derive(Default, Deserialize)]
pub struct Refusal {
    error: Option<String>,
    error_description: Option<String>,
}

impl Refusal {
    pub fn describe(&self) -> String {
        let parts = [&self.error, &self.error_description].into_iter().flatten();
        parts.map(|part| part.trim_end_matches('.')).collect::<Vec<_>>().join(": ")
    }
}

struct Keys {
    keys: Vec<Jwk>,
    asked_at: Option<Instant>,
    failure: Option<Error>,
}

impl Issuer {
    pub fn new(config: OidcConfig) -> Result<Self> {
        if config.issuer == GOOGLE && config.hosted_domain.is_none() {
            tracing::warn!("Google may sign in any account. Set `hosted_domain` in [auth.oidc]");
        }
        let client = Client::builder()
            .timeout(Duration::from_secs(10))
            .build()
            .map_err(|error| Error::unavailable(error.to_string()))?;
        Ok(Self {
            config,
            client,
            endpoints: OnceCell::new(),
            keys: Mutex::new(Keys { keys: Vec::new(), asked_at: None, failure: None }),
        })
    }

    pub async fn bearer(&self, token: &str) -> Result<Actor> {
        let audiences: Vec<_> = self.config.audiences.iter().chain(&self.config.client_id).collect();
        self.actor(&self.verify(token, &audiences).await?)
    }

    pub async fn sign_in_url(&self, callback: &str, state: &str, nonce: &str, verifier: &str) -> Result<Url> {
        let mut url = self
            .endpoints()
            .await?
            .authorization_endpoint
            .clone()
            .ok_or_else(|| self.failed("it has no sign-in page"))?;
        let scopes = self.config.scopes.as_ref().map_or("openid email profile".to_owned(), |scopes| scopes.join(" "));
        url.query_pairs_mut().extend_pairs([
            ("response_type", "code"),
            ("client_id", self.client_id()),
            ("redirect_uri", callback),
            ("scope", &scopes),
            ("state", state),
            ("nonce", nonce),
            ("code_challenge", &challenge_of(verifier)),
            ("code_challenge_method", "S256"),
        ]);
        Ok(url)
    }

    pub async fn redeem(&self, callback: &str, code: &str, nonce: &str, verifier: &str) -> Result<Actor> {
        let endpoints = self.endpoints().await?;
        let endpoint = endpoints.token_endpoint.clone().ok_or_else(|| self.failed("it has no token endpoint"))?;
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("redirect_uri", callback),
            ("code", code),
            ("code_verifier", verifier),
        ];
        let mut request = self.client.post(endpoint);
        // Okta refuses a client that is named in two ways at once.
        match self.config.client_secret.as_deref() {
            None => form.push(("client_id", self.client_id())),
            Some(secret) if endpoints.wants_secret_in_form() => {
                form.extend([("client_id", self.client_id()), ("client_secret", secret)]);
            }
            Some(secret) => {
                let encoded = |text: &str| url::form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
                request = request.basic_auth(encoded(self.client_id()), Some(encoded(secret)));
            }
        }
        let tokens: Value = self.ask(request.form(&form)).await?;
        let claims = self.verify(tokens["id_token"].as_str().unwrap_or_default(), &[self.client_id()]).await?;
        if claims["nonce"] != nonce {
            return Err(Error::unauthenticated("The issuer answered for another sign-in. Sign in again."));
        }
        self.actor(&claims)
    }

    fn client_id(&self) -> &str {
        self.config.client_id.as_deref().unwrap_or_default()
    }

    async fn verify(&self, token: &str, audiences: &[impl ToString]) -> Result<Value> {
        let refused = |cause: &str| Error::unauthenticated(format!("The token {cause}."));
        let header = jsonwebtoken::decode_header(token).map_err(|_| refused("is not a signed JWT"))?;
        let key = self
            .key(header.kid.as_deref())
            .await?
            .ok_or_else(|| refused("is signed with a key that the issuer does not publish"))?;
        // The library refuses an algorithm of another family than the key's.
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.config.issuer]);
        validation.set_audience(audiences);
        validation.set_required_spec_claims(&["exp", "iss", "aud"]);
        validation.validate_nbf = true;
        validation.leeway = 30;
        jsonwebtoken::decode(token, &key, &validation).map(|token| token.claims).map_err(|error| match error.kind() {
            ErrorKind::ExpiredSignature => refused("has expired"),
            ErrorKind::InvalidAudience => refused("is meant for another audience"),
            ErrorKind::InvalidIssuer => refused("is from another issuer"),
            _ => refused(&format!("is not valid ({error})")),
        })
    }

    fn actor(&self, claims: &Value) -> Result<Actor> {
        if let Some(domain) = &self.config.hosted_domain
            && !claims["hd"].as_str().is_some_and(|own| own.eq_ignore_ascii_case(domain))
        {
            return Err(Error::unauthenticated(format!(
                "The account does not belong to {domain}. Sign in with one that does."
            )));
        }
        // Auth0's claims are named like URLs, and Keycloak nests its own.
        let claim = |name: &str| claims.get(name).or_else(|| claims.pointer(name));
        let names =
            self.config.name_claim.as_deref().map_or(vec!["email", "preferred_username", "sub"], |name| vec![name]);
        let name = names.iter().find_map(|name| claim(name)?.as_str().filter(|text| !text.is_empty()));
        let name =
            name.ok_or_else(|| Error::unauthenticated(format!("The token has no {} claim.", names.join(" or "))))?;
        let groups_claim = self.config.groups_claim.as_deref().unwrap_or("groups");
        let groups: Vec<_> = match claim(groups_claim) {
            Some(Value::Array(groups)) => groups.iter().collect(),
            one => Vec::from_iter(one),
        };
        let is_overage = !claims["_claim_names"][groups_claim].is_null() || claims["hasgroups"] == true;
        let has_too_many_groups = groups.is_empty() && is_overage;
        let groups = groups.into_iter().filter_map(Value::as_str).map(str::to_owned).collect();
        Ok(Actor { has_too_many_groups, ..Actor::signed_in(name.to_owned(), groups) })
    }

    /// While the issuer is down, the keys that it last published still serve.
    async fn key(&self, id: Option<&str>) -> Result<Option<DecodingKey>> {
        let mut known = self.keys.lock().await;
        let find = |keys: &[Jwk]| {
            keys.iter()
                .filter(|key| id.is_none() || key.common.key_id.as_deref() == id)
                .find_map(|key| DecodingKey::from_jwk(key).ok())
        };
        let patience = if find(&known.keys).is_some() { KEYS_LIFETIME } else { KEYS_COOL_DOWN };
        if known.asked_at.is_none_or(|at| at.elapsed() > patience) {
            known.failure = self.fetch_keys().await.map(|keys| known.keys = keys).err();
            known.asked_at = Some(Instant::now());
        }
        match (find(&known.keys), &known.failure) {
            (None, Some(failure)) => Err(failure.clone()),
            (key, _) => Ok(key),
        }
    }

    /// One key of a kind that we cannot use must not spoil the others.
    async fn fetch_keys(&self) -> Result<Vec<Jwk>> {
        let set: Value = self.ask(self.client.get(self.endpoints().await?.jwks_uri.clone())).await?;
        Ok(set["keys"].as_array().into_iter().flatten().filter_map(|key| Jwk::deserialize(key).ok()).collect())
    }

    async fn endpoints(&self) -> Result<&Endpoints> {
        let url = format!("{}/.well-known/openid-configuration", self.config.issuer.trim_end_matches('/'));
        self.endpoints.get_or_try_init(|| self.ask(self.client.get(url))).await
    }

    async fn ask<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let unreachable = |error: reqwest::Error| self.failed(&Error::root_cause(&error));
        let response = request.send().await.map_err(unreachable)?;
        let status = response.status();
        if status.is_success() {
            return response.json().await.map_err(unreachable);
        }
        let refusal: Refusal = response.json().await.unwrap_or_default();
        Err(self.failed(&format!("{status} {}", refusal.describe())))
    }

    fn failed(&self, cause: &str) -> Error {
        Error::unavailable(format!("The issuer {} failed: {}. Check [auth.oidc].", self.config.issuer, cause.trim()))
    }
}
