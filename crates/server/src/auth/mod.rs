//! Who a request is from. What they may do is for `access` to say.

mod issuer;
mod proxy;
mod signer;

use std::net::IpAddr;

use axum::http::{HeaderMap, header};
use cookie::Cookie;
use dlqx_model::{Error, Result};

use crate::{Actor, Explorer, config::ProxyConfig};
pub use issuer::{Issuer, Refusal};
pub use signer::{Purpose, Signer, challenge_of, random_token};

pub const SESSION_COOKIE: &str = "dlqx_session";

pub struct Authenticator {
    pub issuer: Option<Issuer>,
    proxy: Option<ProxyConfig>,
}

impl Authenticator {
    pub fn new(explorer: &Explorer) -> Result<Self> {
        Ok(Self {
            issuer: explorer.auth.oidc.clone().map(Issuer::new).transpose()?,
            proxy: explorer.auth.proxy.clone(),
        })
    }

    /// A credential that is offered and wrong fails the request; the next kind is not tried.
    pub async fn identify(&self, explorer: &Explorer, headers: &HeaderMap, peer: Option<IpAddr>) -> Result<Actor> {
        if !explorer.auth.is_on() {
            return Ok(Actor::os_user());
        }
        if let Some((issuer, token)) = self.issuer.as_ref().zip(bearer_token(headers)) {
            if Signer::may_have_signed(token) {
                return explorer.signer().await?.open(Purpose::Session, token);
            }
            return issuer.bearer(token).await;
        }
        if let Some(actor) = self.proxy.as_ref().and_then(|proxy| proxy::identify(proxy, headers, peer)) {
            return actor;
        }
        match cookie(headers, SESSION_COOKIE).filter(|_| explorer.auth.has_sign_in()) {
            Some(session) => explorer.signer().await?.open(Purpose::Session, &session),
            None if self.issuer.is_some() => Err(Error::unauthenticated("Sign in, or send a bearer token.")),
            None => Err(Error::unauthenticated("The request names no user. Reach this server through its proxy.")),
        }
    }
}

fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

pub fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let lines = headers.get_all(header::COOKIE).iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    lines
        .flat_map(Cookie::split_parse)
        .flatten()
        .find(|cookie| cookie.name() == name)
        .map(|cookie| cookie.value().to_owned())
}
