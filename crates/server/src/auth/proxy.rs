//! Identity headers, which are unsigned and so count only from a proxy that is trusted.

use std::net::IpAddr;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::http::HeaderMap;
use dlqx_model::{Error, Result};

use crate::{Actor, config::ProxyConfig};

const SECRET_HEADER: &str = "dlqx-proxy-secret";

/// `None` when the request names no user. Where both an address and a secret are configured, both must hold.
pub fn identify(proxy: &ProxyConfig, headers: &HeaderMap, peer: Option<IpAddr>) -> Option<Result<Actor>> {
    let values = |name: &str| {
        headers
            .get_all(name)
            .iter()
            .map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
            .collect::<Vec<_>>()
    };
    let mut users = values(proxy.user_header.as_deref().unwrap_or("x-forwarded-email"));
    let name = users.pop().filter(|name| !name.trim().is_empty())?;

    let is_listed = |peer: IpAddr| proxy.addresses.iter().any(|network| network.contains(&peer.to_canonical()));
    let offered = headers.get(SECRET_HEADER).map(|value| value.as_bytes()).unwrap_or_default();
    let is_trusted = (proxy.addresses.is_empty() || peer.is_some_and(is_listed))
        && proxy.secret.as_ref().is_none_or(|secret| verify_slices_are_equal(secret.as_bytes(), offered).is_ok());
    if !is_trusted {
        return Some(Err(Error::unauthenticated("The identity headers did not come from the trusted proxy.")));
    }
    if !users.is_empty() {
        return Some(Err(Error::unauthenticated(
            "The request names two users. The proxy must replace that header, not add to it.",
        )));
    }
    let groups = values(proxy.groups_header.as_deref().unwrap_or("x-forwarded-groups")).join(",");
    Some(Ok(Actor::signed_in(name, groups.split(',').map(|group| group.trim().to_owned()).collect())))
}
